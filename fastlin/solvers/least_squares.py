"""Least squares from the normal equations, refined against the rows where that gains digits.

One pass and a p x p factor. Each refinement is one more pass.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.summaries import Moments
from fastlin.linalg.cholesky import Cholesky, plus_diagonal
from fastlin.linalg.refine import refine
from fastlin.linalg.tolerances import ACCURACY, EPS, LEAST_FLOAT32_RCOND, LEAST_RCOND
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.certificate import Certificate, by_error_bound, by_refinement
from fastlin.solvers.normal_equations import GramFactor, NormalEquations, factorise
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution
from fastlin_ext import compiled

FLOAT32_SQUARES = 1e-25, 1e30  # sums of squares that neither underflow nor overflow in float32


def _scales(equations: NormalEquations, parameters: Floats) -> tuple[Floats, float]:
    """For each target, what errors grow with and the least coefficient that matters; the ratio."""
    out = np.empty((len(parameters), 2))
    cross = np.ascontiguousarray(equations.cross)
    moments = equations.gram, cross, equations.squares, equations.shift, equations.weight
    return out, compiled.least_squares_scales(*moments, parameters, out)


def _refined(
    factor: GramFactor, gradient_at: Callable[[Floats], Floats], parameters: Floats
) -> tuple[Coefficients, Certificate]:
    equations = factor.equations
    lengths = equations.lengths
    size, least = _scales(equations, parameters)[0].T
    step = np.zeros(parameters.shape)  # the last is kept apart, with all its digits

    def correct() -> Floats:
        parameters[:] -= step
        gradient = gradient_at(parameters)
        gradient[:, :-1] += factor.l2 * parameters[:, :-1]
        step[:] = factor.step(gradient)
        return np.asarray((np.abs(step[:, :-1]) * lengths).max(axis=1))

    allowed = np.maximum(0.1 * ACCURACY * least, EPS * EPS * size)
    error = refine(correct, size, allowed, EPS / np.sqrt(factor.rcond))
    size = np.maximum(size, _scales(equations, parameters)[0][:, 0])
    coefficients = Coefficients.precisely_of(parameters, equations.shift, -step)
    return coefficients, by_refinement(error, allowed, size, factor.rcond)


def _solution(
    problem: Problem, factor: GramFactor, found: tuple[Coefficients, Certificate], route: str
) -> Solution:
    scale = None if problem.penalty.scaling is None else problem.scale
    root = partial(_scaled_root, factor, scale)
    return Solution(*found, route, factor=factor, root=root, regular=not factor.basis)


def _scaled_root(factor: GramFactor, scale: Floats | None) -> Floats:
    return factor.root() if scale is None else factor.root() / scale


def solve_normal(problem: Problem, precise: bool = False) -> Solution:
    rows, least_rcond = problem.rows, np.inf if precise else LEAST_RCOND
    equations = NormalEquations.of(rows, problem.fit_intercept)
    factor = factorise(rows, equations, problem.l2, lambda: problem.metric, None, least_rcond)
    parameters = factor.solve(equations.cross, equations.offset[rows.columns :])
    route, spread = "Cholesky", _scales(equations, parameters)[1]
    if basis := factor.basis:
        route += " on orthogonalised columns, as some are nearly collinear" * bool(len(basis.mixed))
        route += "; the minimum-norm solution" * bool(len(basis.null))
        # The minimum-norm solution may cancel far more than one on the kept columns.
        effects = np.abs(parameters[:, :-1]) @ equations.lengths
        spread *= max(
            float(np.max(effects / np.sqrt(equations.squares * rows.columns + 1e-300))), 1
        )
    if not precise and (certificate := by_error_bound(factor.rcond, spread)):
        found = Coefficients.of(parameters, equations.shift), certificate
        return _solution(problem, factor, found, route)
    found = _refined(factor, partial(rows.precise_gradient, equations.shift), parameters)
    return _solution(problem, factor, found, f"{route}, refined in double-double")


def _float32_equations(problem: Problem) -> NormalEquations | None:
    """None if some column is out of float32's range."""
    rows = problem.rows
    assert rows.at_hand
    shift = rows.at_hand.typical_values()
    gram = rows.gram(shift, float32=True)
    squares = gram.diagonal()
    least = squares[(gram[-1] != 0) | (squares != 0)].min(initial=np.inf)
    in_range = FLOAT32_SQUARES[0] < least <= squares.max() < FLOAT32_SQUARES[1]
    if not in_range or (moments := Moments(shift, gram)).lost_digits():
        return None
    equations = NormalEquations.of_moments(moments, rows.columns, problem.fit_intercept)
    flat = np.flatnonzero(~equations.varies)
    flushed_to_zero = len(flat) and rows.take_columns(flat).summary().varies[: len(flat)].any()
    return None if flushed_to_zero else equations


def solve_float32(problem: Problem) -> Solution | None:
    """With a float32 Gram matrix, twice as fast, and float64 passes to restore every digit.

    None if that matrix is too coarse for these columns.
    """
    if not (equations := _float32_equations(problem)):
        return None
    rows, l2, kept = problem.rows, problem.l2, np.flatnonzero(equations.varies)
    matrix = equations.gram if len(kept) == rows.columns else equations.gram[np.ix_(kept, kept)]
    factor = GramFactor(equations, l2, kept, Cholesky.of(plus_diagonal(matrix, l2[kept]), True))
    if factor.rcond < LEAST_FLOAT32_RCOND:
        return None
    start = factor.solve(equations.cross, equations.offset[rows.columns :])
    found = _refined(
        factor, lambda point: rows.loss_gradient(SQUARED, equations.shift, point)[1], start
    )
    return _solution(problem, factor, found, "Cholesky on float32 products, refined in float64")
