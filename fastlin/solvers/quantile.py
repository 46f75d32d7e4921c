"""The exact quantile fit, from linear programs on a part of the rows and of the columns.

A sample's fit shows which rows lie far to one side. Their loss is linear, so only a band near the
fit needs solving, and a pass checks that no other has changed sides (Portnoy and Koenker, 1997).
Of many columns with an L1 penalty, only those come in whose slopes exceed it.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.capacity import require_memory
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.quantile import Quantile
from fastlin.families.residuals import centre_and_spread
from fastlin.linalg.bounds import Bounds
from fastlin.linalg.tolerances import LEAST_RCOND
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.certificate import UNSETTLED, Certificate, failed
from fastlin.solvers.hessian import HessianFactor, find_basis
from fastlin.solvers.interior_point import Kinks, Program, Vertex
from fastlin.solvers.objective import Objective
from fastlin.solvers.plan import LARGEST_HESSIAN
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.sampler import LEAST_STRIDE, Sampler
from fastlin.solvers.solution import Coefficients, Solution

BAND_DEVIATIONS = 4.0  # of a score in the sample's fit
LEAST_BANDED_ROWS = 3000
PROBES = 6  # random directions, which give each row's leverage to about a half
MOST_WHOLE_COLUMNS, LEAST_ENTERING = 300, 100
MOST_ROUNDS = 40
WIDEST_BAND = 0.3  # of the rows, on each side. A copy of more would save little
# Of the spread of y:
TIE = 1e-12
LEAST_UNIT = 1e-4  # if most rows are fitted exactly, their residuals are only rounding


@dataclass(slots=True)
class _Band:
    """The rows that are left in the program: those whose residuals at `start`, over the spread of
    their scores, rank near zero in a sample; and those that change sides at `later` parameters."""

    shift: Floats
    start: Floats
    tie: float  # a residual that is all but zero
    share: float = 1.0  # of the rows, on each side
    probes: Floats | None = None
    sampled: Floats | None = None  # the sample's distances, sorted
    later: tuple[Floats, ...] = ()

    @property
    def is_whole(self) -> bool:
        return self.share >= WIDEST_BAND

    def errors(self, block: MemoryRows, parameters: Floats) -> Floats:
        scores = block.scores(self.shift, parameters)[:, 0]
        return np.subtract(block.labelled[:, 0] - self.shift[-1:], scores, out=scores)

    def distances(self, block: MemoryRows, errors: Floats) -> Floats:
        assert self.probes is not None
        moves = block.alone().scores(self.shift, self.probes)
        spread = np.sqrt(np.einsum("ik,ik->i", moves, moves) + PROBES / 2)  # some come out too low
        return np.asarray(errors * (np.abs(errors) > self.tie) / spread)

    def sides(self, block: MemoryRows) -> tuple[Floats, Array]:
        """The residuals at the start, and which rows are in."""
        errors, inside = self.errors(block, self.start), block.row_weights > 0
        if self.is_whole or (known := self.sampled) is None:
            return errors, inside
        reach, distances = int(self.share * len(known)), self.distances(block, errors)
        low, high = (
            np.searchsorted(known, 0.0) - reach,
            np.searchsorted(known, 0.0, "right") + reach,
        )
        near = distances >= (known[low] if low > 0 else -np.inf)
        near &= distances <= (known[high] if high < len(known) else np.inf)
        for parameters in self.later:
            near |= self.errors(block, parameters) * np.sign(errors) < -self.tie
        return errors, inside & near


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
        self.unit = problem.family.score_unit(rows)
        self.origin = np.append(self.shift[:-1], 0.0)
        self.lengths = math.sqrt(moments.weight) * moments.size(intercept)[:-1]
        self.sizes, self.steps = np.append(moments.size(intercept)[:-1], intercept), 0
        # A kink keeps its column apart from the others, as a ridge would.
        self.kinks = self._kinks(1.0)
        ridge = np.zeros(rows.columns)
        basis, self.by_qr = find_basis(rows, intercept, ridge, problem.metric), False
        if len(self.kinks.columns):
            ridge[self.kinks.columns] = self.lengths[self.kinks.columns] ** 2
            self.by_qr = basis.rcond < LEAST_RCOND
            basis = find_basis(rows, intercept, ridge, problem.metric)
        self.basis = basis if self.by_qr or len(basis.mixed) or len(basis.null) else None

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

    @cached_property
    def _probes(self) -> Floats:
        """Parameters whose scores have a mean square of 1, and go as the root of the leverage."""
        rows, zeros = self.problem.rows, np.zeros(len(self.shift))
        chosen = np.append(np.arange(rows.columns), -1)
        matrix = rows.moments().about(self.shift)[np.ix_(chosen, chosen)]
        factor = HessianFactor(matrix, zeros, self.sizes > 0, self.origin)
        factor.damp()
        root = factor.inverse_root()[0]
        directions = np.random.default_rng(0).normal(size=(PROBES, root.shape[1])) @ root.T
        return np.asarray(directions * math.sqrt(rows.total_weight() / max(root.shape[1], 1)))

    def _band(self, rows: Rows) -> _Band:
        """About the fit of a sample, if that leaves out most of the rows."""
        whole, size = _Band(self.shift, self.start, TIE * self.unit), len(self.shift)
        wanted = (BAND_DEVIATIONS * rows.count * math.sqrt(size)) ** (2 / 3)
        tail = min(self.share, 1 - self.share)
        stride = rows.sampling_stride(int(rows.count / max(wanted, 5 * size / tail)))
        if rows.count < LEAST_BANDED_ROWS or stride < LEAST_STRIDE:
            return whole
        if (sample := Sampler(rows, None, stride).rows) is rows:
            return whole
        sample = sample.at_hand or MemoryRows.stacked(sample.reduce(lambda block: [block]))
        sample = sample.with_weight()
        if (found := self.fit(sample)).gap == math.inf:
            return whole
        count = sample.total_weight() ** 2 / float(sample.row_weights @ sample.row_weights)
        share = BAND_DEVIATIONS * math.sqrt(tail * (1 - tail) * size / count) + 2 * size / count
        band = _Band(self.shift, found.parameters, whole.tie, share, self._probes)
        band.sampled = np.sort(band.distances(sample, band.errors(sample, band.start)))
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

        if band.is_whole and rows.at_hand:
            parts, gradient = split(rows.at_hand)
        else:
            parts, gradient = rows.reduce(split, lambda a, b: (a[0] + b[0], a[1] + b[1]), PROBES)
        inside = MemoryRows.stacked(parts)
        probed = inside.take(np.arange(0, inside.count, inside.count // 2000 + 1))
        unit = max(
            centre_and_spread(probed.labelled[:, 0], probed.row_weights)[1], LEAST_UNIT * self.unit
        )
        kinks = self._kinks(rows.total_weight() / self.problem.rows.total_weight())
        columns = origin, self.sizes, self.basis, self.by_qr
        return Program(inside, share, kinks, gradient, band.start, *columns, unit)

    def fit(self, rows: Rows) -> Vertex:
        """Of all the rows, or of a sample."""
        band = self._band(rows)
        program = self._program(rows, band)
        for _ in range(MOST_ROUNDS):
            found = program.minimise(self.limits)
            self.steps += found.steps
            if band.is_whole:
                break
            before = program.rows.count
            if found.gap < math.inf:
                band.later += (found.parameters,)
                program = self._program(rows, band)
                if program.rows.count == before:
                    break
            if found.gap == math.inf or program.rows.count > 2 * before:
                program = self._program(rows, band := replace(band, share=3 * band.share, later=()))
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
            not self.band.is_whole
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
