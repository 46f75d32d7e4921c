"""Least squares from the normal equations, refined against the rows where that gains digits.

One pass and a p x p factor. Each refinement (Bjorck, 1987) is one more pass.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.summaries import Moments
from fastlin.solvers.basis import Basis, Centred, find_basis, tie_metric
from fastlin.solvers.factor import Factor, plus_diagonal
from fastlin.solvers.problem import Coefficients, Solution
from fastlin_ext import compiled
from fastlin_ext.codes import SQUARED

ACCURACY = 2e-11  # of each coefficient, unless noise in y blurs it far more
LEAST_ROUGH_RCOND = 1e-6


def _scales(centred: Centred, parameters: Floats, targets: Array) -> Floats:
    """For each target, what errors grow with, and the least coefficient whose digits matter."""
    out = np.empty((len(targets), 2))
    columns = parameters.shape[1] - 1
    moments = centred.scatter, len(centred.scatter), centred.shift, centred.weight
    for k, target in enumerate(targets.tolist()):
        compiled.least_squares_scales(*moments, columns, target, parameters[k], out[k])
    return out


def _refine(
    gradient_at: Callable[[Floats], Floats],
    centred: Centred,
    basis: Basis,
    l2: Floats,
    parameters: Floats,
    targets: Array,
) -> tuple[Floats, Floats]:
    """Newton's steps with a fixed factor. The last is returned apart, with all its digits."""
    size = np.sqrt(np.abs(centred.scatter.diagonal()[: len(l2)]))
    before, least = _scales(centred, parameters, targets).T
    allowed = np.maximum(0.1 * ACCURACY * least, EPS * EPS * before)
    for attempt in range(16):
        gradient = gradient_at(parameters)
        change = basis.solve(centred.projected(gradient) + l2 * parameters[:, :-1])
        step = centred.completed(change, gradient[:, -1] / centred.weight * centred.fit_intercept)
        length = (np.abs(change) * size).max(axis=1)
        # The error shrinks by about length / before a step, until rounding stops it.
        settled = (length * length <= allowed * before) | ((length > 0.5 * before) & (attempt > 2))
        if settled.all() or attempt == 15:
            break
        parameters, before = parameters - step, length
    return parameters, step


def _exact_intercepts(parameters: Floats, step: Floats, shift: Floats, y_shift: Floats) -> Floats:
    """A small intercept is the difference of large numbers, so it is summed without rounding."""
    factors = [Fraction(-value) for value in shift.tolist()] + [Fraction(1)]

    def intercept(point: list[float], last: list[float], centre: float) -> float:
        terms = zip(point, last, factors, strict=True)
        return float(Fraction(centre) + sum((Fraction(a) - Fraction(b)) * f for a, b, f in terms))

    return np.array(list(map(intercept, parameters.tolist(), step.tolist(), y_shift.tolist())))


def _only(design: Rows, centred: Centred, targets: Array) -> tuple[Rows, Floats]:
    """The design and shift for a pass over some of the targets."""
    if len(targets) == design.targets:
        return design, centred.shift
    shift = np.concatenate((centred.shift[: design.columns], centred.shift[targets]))
    return design.take_targets(targets - design.columns), shift


def solve_normal(
    design: Rows,
    centred: Centred,
    l2: Floats,
    scale: Floats,
    targets: Array,
    allowed: Array | None = None,
) -> Solution:
    """The fit on the `allowed` columns for `targets`, which index the moments."""
    columns = design.columns
    basis = find_basis(design, centred, l2, allowed)
    route = "QR, as columns are nearly dependent" if basis.by_qr else "Cholesky"
    parameters = centred.completed(
        basis.solve(centred.scatter[targets, :columns]), centred.offset[targets]
    )
    design, shift = _only(design, centred, targets)
    line = Coefficients.of(parameters, shift)
    error = 2 * EPS / basis.factor.rcond
    scales = _scales(centred, parameters, targets).tolist()
    if any(error * most > ACCURACY * least for most, least in scales):
        route += ", refined in double-double to keep its digits"
        gradient_at = partial(design.precise_gradient, shift)
        parameters, step = _refine(gradient_at, centred, basis, l2, parameters, targets)
        line.coef = (parameters - step)[:, :-1].copy()
        line.intercept = _exact_intercepts(parameters, step, shift[:columns], shift[columns:])
    if basis.ties is not None:
        coef = basis.shortest(line.coef, tie_metric(l2, scale))
        means = centred.centre[:columns]
        line = Coefficients(coef, line.intercept + (line.coef - coef) @ means)
        route += "; the shortest of the solutions that tie"
    return Solution(line, scale, route, root=partial(basis.root, scale), by_moments=not basis.by_qr)


def _rough_moments(design: MemoryRows, fit_intercept: bool) -> Centred | None:
    """From float32 products; None if some column is out of their range."""
    shift = design.typical_values()
    gram = design.gram(shift, rough=True)
    squares = gram.diagonal()
    least = squares[(gram[-1] != 0) | (squares != 0)].min(initial=np.inf)
    if not 1e-25 < least <= squares.max() < 1e30 or (moments := Moments(shift, gram)).lost_digits():
        return None
    centred = Centred.of(moments, design.columns, fit_intercept)
    flat = np.flatnonzero(~centred.varies)
    flushed_to_zero = len(flat) and design.take_columns(flat).summary().varies[: len(flat)].any()
    return None if flushed_to_zero else centred


def solve_rough(
    design: MemoryRows, l2: Floats, scale: Floats, fit_intercept: bool
) -> Solution | None:
    """With a float32 Gram matrix, twice as fast, and float64 passes to restore every digit.

    None if that matrix is too coarse for these columns.
    """
    if not (centred := _rough_moments(design, fit_intercept)):
        return None
    columns, scatter, shift = design.columns, centred.scatter, centred.shift
    kept = np.flatnonzero(centred.varies)
    matrix = scatter[:columns, :columns] if len(kept) == columns else scatter[np.ix_(kept, kept)]
    basis = Basis(kept, Factor.of(plus_diagonal(matrix, l2[kept]), rough=True))
    if basis.factor.rcond < LEAST_ROUGH_RCOND:
        return None

    def gradient_at(point: Floats) -> Floats:
        return design.loss_gradient(SQUARED, shift, point)[1]

    start = centred.completed(basis.solve(scatter[columns:, :columns]), centred.offset[columns:])
    targets = np.arange(columns, len(shift))
    parameters, step = _refine(gradient_at, centred, basis, l2, start, targets)
    route = "Cholesky on float32 products, as there are many columns, refined in float64"
    return Solution(
        Coefficients.of(parameters - step, shift), scale, route, root=partial(basis.root, scale)
    )
