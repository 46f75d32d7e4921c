"""The exact quantile fit, from linear programs on a part of the rows and of the columns.

A sample's fit shows which rows lie far to one side. Their loss is linear, so only a band near the
fit needs solving, and a pass checks that no other has changed sides (Portnoy and Koenker, 1997).
Of many columns with an L1 penalty, only those come in whose slopes exceed it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.capacity import require_memory
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.quantile import Quantile
from fastlin.families.residuals import centre_and_spread
from fastlin.linalg.bounds import Bounds
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.certificate import UNSETTLED, Certificate, failed
from fastlin.solvers.hessian import HessianFactor, find_basis
from fastlin.solvers.interior_point import Kinks, Program, Vertex
from fastlin.solvers.objective import Objective
from fastlin.solvers.plan import LARGEST_HESSIAN
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.sampler import LEAST_STRIDE, Sampler
from fastlin.solvers.solution import Coefficients, Solution

BAND_DEVIATIONS = 3.0  # of a score in the sample's fit
LEAST_BANDED_ROWS = 3000
PROBES = 6  # random directions, which give each row's leverage to about a half
MOST_WHOLE_COLUMNS, LEAST_ENTERING = 300, 100
MOST_ROUNDS = 40
TIE = 1e-11  # of a typical residual


@dataclass(slots=True)
class _Band:
    """The rows that are left in the program: those whose residuals at `start` are within `width`
    of their spread, and those that have changed sides at some `later` parameters."""

    shift: Floats
    start: Floats
    probes: Floats
    width: float
    tie: float
    later: tuple[Floats, ...] = ()

    def errors(self, block: MemoryRows, parameters: Floats) -> Floats:
        scores = block.scores(self.shift, parameters)[:, 0]
        return np.subtract(block.labelled[:, 0] - self.shift[-1:], scores, out=scores)

    def distances(self, block: MemoryRows, errors: Floats) -> Floats:
        moves = block.alone().scores(self.shift, self.probes)
        return np.asarray(np.abs(errors) / np.sqrt(np.einsum("ik,ik->i", moves, moves) + 1e-300))

    def sides(self, block: MemoryRows) -> tuple[Floats, Array]:
        """The residuals at the start, and which rows are in."""
        errors = self.errors(block, self.start)
        if self.width == math.inf:
            return errors, block.row_weights > 0
        inside = self.distances(block, errors) <= self.width
        for parameters in self.later:
            inside |= self.errors(block, parameters) * np.sign(errors) < -self.tie
        return errors, inside & (block.row_weights > 0)


class QuantileFit:
    def __init__(self, problem: Problem, limits: Limits) -> None:
        assert isinstance(problem.family, Quantile)
        self.problem, self.share, self.limits = problem, problem.family.share, limits
        rows, intercept = problem.rows, problem.fit_intercept
        if rows.columns > LARGEST_HESSIAN:
            raise ValueError(
                f"A quantile fit takes at most {LARGEST_HESSIAN:,} coefficients that may be "
                f"nonzero, but has {rows.columns:,}. Raise alpha, or merge rare levels."
            )
        require_memory(8 * rows.columns**2, f"{rows.columns:,} coefficients", "Raise alpha.")
        moments = rows.moments()  # which serve the basis too
        self.start, self.shift = np.zeros((1, rows.columns + 1)), moments.shift * intercept
        self.start[0, -1] = problem.family.null_model(rows, intercept)[0][0] - self.shift[-1]
        if problem.bounds:
            self.start[:, :-1] = problem.bounds.clipped(self.start[:, :-1])
        self.origin = np.append(self.shift[:-1], 0.0)
        self.lengths = math.sqrt(moments.weight) * moments.size(intercept)[:-1]
        self.moving, self.steps = np.append(self.lengths > 0, intercept), 0
        # A kink keeps its column apart from the others, as a ridge would.
        self.kinks = self._kinks(1.0)
        ridge = np.zeros(rows.columns)
        ridge[self.kinks.columns] = self.lengths[self.kinks.columns] ** 2
        basis = find_basis(rows, intercept, ridge, problem.metric)
        self.basis = basis if len(basis.mixed) or len(basis.null) else None

    def _kinks(self, share: float) -> Kinks:
        """For rows that have this share of the weight."""
        problem, moving = self.problem, self.lengths > 0
        low, high = (problem.bounds or Bounds.open(len(moving))).ends
        steep = 2 * (self.lengths * math.sqrt(problem.rows.total_weight()) + problem.l1)
        kinds = (0 * steep, 2 * problem.l1, 0.5), (low, steep, 1.0), (high, steep, 0.0)
        parts = []
        for places, weights, own in kinds:
            at = np.flatnonzero(moving & (weights > 0) & np.isfinite(places))
            parts.append((at, places[at], share * weights[at], np.full(len(at), own)))
        return Kinks(*map(np.concatenate, zip(*parts, strict=True)))

    def _probes(self) -> Floats:
        rows, zeros = self.problem.rows, np.zeros(len(self.shift))
        chosen = np.append(np.arange(rows.columns), -1)
        matrix = rows.moments().about(self.shift)[np.ix_(chosen, chosen)]
        factor = HessianFactor(matrix, zeros, self.moving, self.origin)
        factor.damp()
        root = factor.inverse_root()[0]
        return np.asarray(np.random.default_rng(0).normal(size=(PROBES, root.shape[1])) @ root.T)

    def _band(self, rows: Rows) -> _Band:
        """About the fit of a sample, if that leaves out most of the rows."""
        whole, size = _Band(self.shift, self.start, self.start, math.inf, 0.0), len(self.shift)
        wanted = (BAND_DEVIATIONS * rows.count * math.sqrt(size)) ** (2 / 3)
        tail = min(self.share, 1 - self.share)
        stride = rows.sampling_stride(int(rows.count / max(wanted, 5 * size / tail)))
        if rows.count < LEAST_BANDED_ROWS or stride < LEAST_STRIDE:
            return whole
        if (sample := Sampler(rows, None, stride).rows) is rows:
            return whole
        sample = sample.at_hand or MemoryRows.stacked(sample.reduce(lambda block: [block]))
        band = _Band(self.shift, self.fit(sample).parameters, self._probes(), 0.0, 0.0)
        distances = band.distances(sample, band.errors(sample, band.start))
        share = 2 * BAND_DEVIATIONS * math.sqrt(tail * (1 - tail) * size / sample.count)
        band.width = float(np.quantile(distances, min(share + size / sample.count, 1.0)))
        return band

    def _program(self, rows: Rows, band: _Band) -> Program:
        share, origin, zeros = self.share, self.origin, 0 * self.start

        def split(block: MemoryRows) -> tuple[list[MemoryRows], Floats]:
            errors, inside = band.sides(block)
            own = MemoryRows(block.X, errors[:, None], block.weights, n_jobs=block.n_jobs)
            if inside.all():
                return [own], zeros
            slopes = own.with_targets((~inside * (share - (errors < 0)))[:, None])
            return [own.take(np.flatnonzero(inside))], slopes.loss_gradient(SQUARED, origin, zeros)[
                1
            ]

        if band.width == math.inf and rows.at_hand:
            parts, gradient = split(rows.at_hand)
        else:
            parts, gradient = rows.reduce(split, lambda a, b: (a[0] + b[0], a[1] + b[1]), PROBES)
        inside = MemoryRows.stacked(parts)
        probed = inside.take(np.arange(0, inside.count, inside.count // 2000 + 1))
        unit = centre_and_spread(probed.labelled[:, 0], probed.row_weights)[1]
        kinks = self._kinks(rows.total_weight() / self.problem.rows.total_weight())
        return Program(
            inside, share, kinks, gradient, band.start, origin, self.moving, self.basis, unit
        )

    def fit(self, rows: Rows) -> Vertex:
        """Of all the rows, or of a sample."""
        band = self._band(rows)
        program = self._program(rows, band)
        for _ in range(MOST_ROUNDS):
            found = program.minimise(self.limits)
            self.steps += found.steps
            if band.width == math.inf:
                break
            band.tie, before = TIE * program.unit, program.rows.count
            if found.gap < math.inf:
                band.later += (found.parameters,)
                program = self._program(rows, band)
                if program.rows.count == before:
                    break
            if found.gap == math.inf or program.rows.count > 2 * before:
                wider = 3 * band.width if band.width and 6 * before < rows.count else math.inf
                program = self._program(rows, band := replace(band, width=wider, later=()))
        else:
            found.gap = math.inf
        self.band, self.inside = band, program.rows
        return found

    def solution(self, found: Vertex) -> Solution:
        if self.problem.bounds:
            self.problem.bounds.snap(found.parameters[:, :-1])
        settled = found.gap < math.inf
        certificate = Certificate(True, found.gap) if settled else failed(UNSETTLED, final=True)
        route = "interior points" + f", on {self.inside.count:,} of the rows" * (
            self.band.width < math.inf
        )
        return Solution(
            Coefficients.of(found.parameters, self.shift), certificate, route, self.steps
        )


def _by_working_sets(problem: Problem, rows: MemoryRows, limits: Limits) -> Solution:
    objective = Objective(problem)
    slopes = objective.at(objective.null_parameters).gradient[0, :-1]
    working, steps = problem.free | (objective.null_parameters[0, :-1] != 0), 0
    rows, origin = rows.with_weight(), np.append(objective.shift[:-1], 0.0)
    while True:
        excess = problem.feasible_slopes(slopes) - problem.l1 * (1 + 1e-9)
        urgency = np.where(working | (objective.lengths == 0), -np.inf, excess / objective.lengths)
        entering = np.argsort(-urgency, kind="stable")[: max(LEAST_ENTERING, working.sum() // 2)]
        working[entering[urgency[entering] > 0] if steps else entering] = True
        fit = QuantileFit(problem.take_columns(columns := np.flatnonzero(working)), limits)
        found = fit.fit(part := fit.problem.rows)
        steps += fit.steps
        assert part.at_hand
        errors, inside = fit.band.sides(part.at_hand.with_weight())
        duals = fit.share - (errors < 0)
        duals[inside] = found.slopes
        zeros = np.zeros((1, len(origin)))
        pulled = MemoryRows(rows.X, duals[:, None], rows.weights, n_jobs=rows.n_jobs)
        slopes = pulled.loss_gradient(SQUARED, origin, zeros)[1][0, :-1]
        wanting = problem.feasible_slopes(slopes) > problem.l1 * (1 + 1e-9)
        if found.gap == math.inf or not (wanting & ~working & (objective.lengths > 0)).any():
            return replace(fit.solution(found).widened(columns, rows.columns), steps=steps)


def solve_quantile(problem: Problem, limits: Limits) -> Solution:
    rows = problem.rows.at_hand
    if rows and problem.has_l1 and rows.columns > MOST_WHOLE_COLUMNS:
        return _by_working_sets(problem, rows, limits)
    fit = QuantileFit(problem, limits)
    return fit.solution(fit.fit(problem.rows))
