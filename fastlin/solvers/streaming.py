"""Least squares on rows that have gone by. A stream's R factor stands in for them."""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.stream import Stream
from fastlin.data.summaries import Moments
from fastlin.families.gaussian import Gaussian
from fastlin.linalg.cholesky import Cholesky
from fastlin.linalg.qr import r_factor
from fastlin.linalg.tolerances import LEAST_PIVOT, LEAST_RCOND, LEAST_UNREFINED_RCOND
from fastlin.solvers.normal_equations import GramFactor, NormalEquations, factorise
from fastlin.solvers.plan import TALL, Method, Route
from fastlin.solvers.problem import Problem
from fastlin.solvers.running import running
from fastlin.solvers.small import SmallFit
from fastlin.solvers.solution import Solution
from fastlin.solvers.solve import solve

MOST_COLUMNS = 2500  # the factor takes 50 MB, and each chunk a second
GRAM_BLUR = (
    1e-6  # of a column's length: what a damped factor of a Gram matrix cannot tell from zero
)


def _plain_factor(equations: NormalEquations, damped: bool = False) -> GramFactor:
    kept = np.flatnonzero(equations.varies)
    matrix = equations.gram[np.ix_(kept, kept)]
    cholesky = Cholesky.damped(matrix) if damped else Cholesky.of(matrix)
    return GramFactor(equations, np.zeros(len(equations.gram)), kept, cholesky)


def stream_of(chunk: MemoryRows) -> Stream:
    """By Cholesky, which is several times quicker, where that has the digits; and else by QR."""
    summary, columns, root = chunk.summary(), chunk.columns, None
    if np.ptp(summary.weight) or not np.isfinite(summary.squares).all():
        chunk.require_finite()
    if chunk.count > 4 * columns:
        equations = NormalEquations.of(chunk, fit_intercept=True)
        factor = _plain_factor(equations)
        if (
            factor.rcond > LEAST_PIVOT
            and (equations.varies | (summary.squares[:columns] == 0)).all()
        ):
            root = np.hstack((factor.root(), factor.whitened(equations.cross).T))
    if root is None:
        root = np.zeros((0, len(summary.shift) + 1))
        for tile in chunk.tiles(max(4 * columns, 512)):
            values = tile.X.shifted(tile.y, tile.weights, summary.shift, np.float64)
            root = r_factor(root, np.roll(values, 1, axis=1), columns=columns + 1)
        root = root[1:, 1:]  # the column of ones came first, and has centred the others
    extremes = np.array([summary.lowest, summary.highest])[:, :columns]
    centre = chunk.total_weight(), summary.shift, summary.offset
    return Stream(root, chunk.count, *centre, summary.evenness, extremes, chunk.digits())


def solve_stream(stream: Stream, asked: Problem) -> Solution:
    """With the penalty, scale and options of `asked`."""
    penalty, fit_intercept, bounds = asked.penalty, asked.fit_intercept, asked.bounds
    rows = stream.as_rows(fit_intercept)
    problem = Problem(rows, Gaussian(rows.targets), penalty, False, bounds)
    problem.known_scale = asked.scale
    solution = solve(problem, routes=[Route(Method.GRAM_COORDINATE_DESCENT) if bounds else TALL])
    solution.deviations = stream.summary().deviation
    if fit_intercept:
        found, columns = solution.coefficients, stream.columns
        for centre in stream.shift, stream.offset:
            found.intercept += centre[columns:] - found.coef @ centre[:columns]
    return solution


def _pull_of_the_mean(equations: NormalEquations, coef: Floats) -> Floats:
    """The part of the slopes of a fit with no intercept that centring takes away."""
    centre, columns = equations.centre, coef.shape[1]
    return equations.weight * np.outer(coef @ centre[:columns] - centre[columns:], centre[:columns])


@dataclass(slots=True)
class Remains:
    """What a fit leaves for `partial_fit`. Few fits go on, so the stream is made only if one does.

    y enters through the slopes at the fit, which are known to more digits than its products with X.
    """

    equations: NormalEquations
    factor: GramFactor | None  # of X alone, if its Gram matrix is too poor to give one later
    coef: Floats
    slopes: Floats
    count: int
    extremes: Floats | None

    @staticmethod
    def of(problem: Problem, solution: Solution) -> Remains | SmallFit | None:
        """None if the fit formed no Gram matrix of the columns."""
        if solution.small:
            return solution.small
        rows, factor, coef = problem.rows, solution.factor, solution.coefficients.coef
        if rows.columns > MOST_COLUMNS or not (factor or rows.known[0]):
            return None
        columns, zeros = rows.columns, np.zeros(rows.columns)
        if not factor or solution.parts:
            equations = running(lambda: NormalEquations.of(rows, True), rows)
            coef, slopes, trusted = np.zeros(coef.shape), -equations.cross, False
        else:
            equations, slopes = factor.equations, -factor.l2 * coef
            trusted = factor.rcond >= LEAST_UNREFINED_RCOND
        if not equations.fit_intercept:
            moments = equations.spread
            if isinstance(moments, Moments) and len(moments.shift) > columns:
                equations = NormalEquations.of_moments(moments, columns, True)
            else:
                equations = running(lambda: NormalEquations.of(rows, True), rows)
            slopes -= _pull_of_the_mean(equations, coef)
        if not (factor and equations is factor.equations and not factor.l2.any()):
            alone = rows, equations, zeros, problem.scale
            factor = None if trusted else running(lambda: factorise(*alone), rows)
        summary = rows.known[1]
        extremes = np.array([summary.lowest, summary.highest])[:, :columns] if summary else None
        return Remains(equations, factor, coef.copy(), slopes, rows.count, extremes)

    @staticmethod
    def after(small: SmallFit) -> Remains:
        factor, columns = small.factor(), len(small.l2)
        equations, coef = factor.equations, small.record[None, :columns]
        slopes = -small.l2 * coef
        if not small.fit_intercept:
            assert isinstance(equations.spread, Moments)
            equations = NormalEquations.of_moments(equations.spread, columns, True)
            slopes -= _pull_of_the_mean(equations, coef)
        return Remains(equations, None, coef, slopes, small.count, None)

    def stream(self) -> Stream:
        equations, columns = self.equations, len(self.equations.gram)
        factor, blur = self.factor or _plain_factor(equations), np.zeros(columns)
        if not self.factor and factor.rcond < LEAST_RCOND:
            factor = _plain_factor(equations, damped=True)
            blur = GRAM_BLUR * equations.lengths
        root = factor.root()
        root = np.hstack((root, root @ self.coef.T - factor.whitened(self.slopes).T))
        centre = equations.weight, equations.shift, equations.offset, equations.spread.evenness
        return Stream(root, self.count, *centre, self.extremes, np.zeros((2, columns), bool), blur)
