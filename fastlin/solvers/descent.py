"""Batch gradient descent: set-up, and the choice of who evaluates the loss.

The update and the stopping rule are the `advance` kernel.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastlin.arrays import Floats, aligned
from fastlin.data.memory import MemoryRows
from fastlin.matrix.dense import LEAST_BLAS_OUTPUTS
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.certificate import Certificate, failed
from fastlin.solvers.problem import Limits, Problem, Report
from fastlin.solvers.running import running
from fastlin.solvers.separation import no_optimum, separating_direction
from fastlin.solvers.solution import Coefficients, Solution
from fastlin.solvers.solve import require_room, solve
from fastlin_ext import codes, compiled

Burst = Callable[[Floats], int]
"""Evaluates at most once for each entry of an array, and returns how many costs it put there."""

BURST_SECONDS = 0.02  # how long Ctrl-C and the progress bar may wait
BURST_WORK, STEP_WORK = 3e7, 500  # values that a first burst reads in that time, and a step's own
PATIENCE = 500  # automatic steps, after which an exact solver takes the last one
MOST_GRAM_COLUMNS = 1500
# A packed copy is twice as quick to read, if it fits the cache. It costs a few passes to make.
MOST_PACKED_COLUMNS, MOST_PACKED_VALUES, LEAST_PACKED_STEPS = 200, 2_000_000, 15
EXACT_LIMITS = Limits(1e-8, 200)


@dataclass(frozen=True)
class Schedule:
    rate: float | None  # None chooses the rate and a momentum at each step
    max_steps: int
    tolerance: float
    epsilon: float | None


def ladder_rung(index: int) -> float:
    """..., 0.1, 0.3, 1, 3, 10, ...: index 0 is 1."""
    return float(f"{3 if index % 2 else 1}e{index // 2}")


class Descent:
    """One problem, in the coordinates that steps are taken in."""

    def __init__(self, problem: Problem, schedule: Schedule) -> None:
        rows = problem.rows
        self.rows, self.problem, self.schedule = rows, problem, schedule
        columns = rows.columns
        squared = problem.family.quadratic
        # A Gram matrix costs as much as one pass for every 24 columns, and then replaces them all.
        affordable = min(rows.count, MOST_GRAM_COLUMNS, 24 * schedule.max_steps)
        on_gram = squared and columns <= affordable
        self.moments = rows.moments() if on_gram else None
        scaling = problem.given.scaling(problem.penalty.scaling, problem.fit_intercept)
        spread = rows.spread()
        self.total_weight = rows.total_weight()

        # Passes subtract the means of X and y. Without an intercept, nothing can absorb them.
        self.shift = spread.mean if problem.fit_intercept else np.zeros(columns + 1)
        size = spread.size(problem.fit_intercept)
        if not squared:
            self.shift[-1], size[-1] = 0.0, 1.0
        self.target_size = float(size[-1] or abs(self.shift[-1]) or 1.0)
        # Centring changes the textbook's steps but not the optimum, so it is free when automatic.
        centre = scaling.centre if schedule.rate else self.shift[:columns]
        self.centre = np.append(centre, self.shift[-1])
        self.scale = np.append(scaling.scale, 1.0)
        self.penalty = np.append(problem.strengths() / self.total_weight, 0.0)
        self.size = np.append(size[:columns], float(problem.fit_intercept))

    def _metric(self, rate: float | None) -> Floats:
        """Automatic steps even out the columns' curvatures. The textbook's treat all alike."""
        if rate:
            return np.append(np.ones(self.rows.columns), self.problem.fit_intercept)
        curvature = (
            self.problem.family.most_curvature * (self.size / self.scale) ** 2 + self.penalty
        )
        return np.asarray(
            np.divide(1.0, curvature, out=np.zeros_like(curvature), where=curvature > 0)
        )

    def _prepare(self, start: Coefficients, rate: float | None) -> None:
        outputs, columns = start.coef.shape
        self.vectors = vectors = np.zeros((codes.VECTORS, outputs, columns + 1))
        vectors[codes.POINT] = start.at(self.centre) * self.scale
        vectors[codes.FLOOR], vectors[codes.CEILING] = -np.inf, np.inf
        if bounds := self.problem.bounds:
            vectors[[codes.FLOOR, codes.CEILING], :, :-1] = (bounds.ends * self.scale[:-1])[:, None]
        vectors[codes.SCALE] = self.scale
        vectors[codes.OFFSET] = self.shift - self.centre
        vectors[codes.PENALTY] = self.penalty
        vectors[codes.METRIC] = self._metric(rate)
        idle = np.where(self.penalty > 0, self.scale, np.inf)  # a column with nothing to fit
        vectors[codes.YARDSTICK] = np.where(self.size > 0, self.size, idle) * self.target_size
        compiled.place_trial(vectors, columns, outputs, 0.0)

        self.state = state = np.zeros(codes.SCALARS)
        state[codes.RATE] = rate or 1.0
        state[codes.AUTOMATIC] = rate is None
        state[codes.TOLERANCE] = self.schedule.tolerance
        state[codes.MAX_STEPS] = self.schedule.max_steps
        state[codes.EPSILON] = self.schedule.epsilon or -np.inf
        state[codes.TOTAL_WEIGHT] = self.total_weight
        state[codes.COST_UNIT] = self.target_size**2

    def _evaluate(self) -> float:
        vectors = self.vectors
        loss, vectors[codes.RAW_GRADIENT] = self.rows.loss_gradient(
            self.problem.family.loss, self.shift, vectors[codes.RAW_TRIAL]
        )
        return loss

    def _python_burst(self, costs: Floats) -> int:
        shape = self.rows.columns, self.problem.family.outputs
        return int(compiled.advance(self.state, self.vectors, *shape, self._evaluate(), costs))

    def _gram_burst(self, whole: Floats) -> Burst:
        columns = self.rows.columns
        kept = np.r_[:columns, columns + 1]
        gram = whole[np.ix_(kept, kept)]
        work = np.empty(columns + 1)
        # The first anchor is the constant model, whose gradient and loss the Gram matrix holds.
        anchor = np.r_[np.zeros(columns + 1), -whole[columns, kept], whole[columns, columns] / 2]

        def burst(costs: Floats) -> int:
            if anchor[-1] < 0:
                anchor[-1] = self._evaluate()
                anchor[:-1] = self.vectors[[codes.RAW_TRIAL, codes.RAW_GRADIENT]].ravel()
            arguments = columns, costs, len(costs), gram, anchor, work
            return int(compiled.descend_on_gram(self.state, self.vectors, *arguments))

        return burst

    def _crew_burst(self, rows: MemoryRows) -> Burst:
        X, outputs, loss = rows.X.cells(), self.problem.family.outputs, self.problem.family.loss
        crew = rows.crew(outputs, multiple=codes.TILE)
        # Rows of whole cache lines, and a spare one, so that threads never write to the same.
        sums = np.zeros((crew.blocks, self.vectors[0].size // 8 * 8 + 16))
        tiles, room = None, compiled.pass_workspace(X, outputs)
        values = (rows.count + codes.TILE) * (rows.columns + 2)
        few = rows.columns <= MOST_PACKED_COLUMNS and values <= MOST_PACKED_VALUES
        if few and self.schedule.max_steps >= LEAST_PACKED_STEPS:
            tiles, room = aligned(values), outputs * (codes.TILE + 8 * rows.columns + 16) + 24

        def burst(costs: Floats) -> int:
            steps = self.state, self.vectors, outputs, costs, len(costs), loss
            shared = X, rows.y, rows.weights, self.shift, sums, tiles, None
            return int(crew.run(compiled.descend_on_rows, room, *steps, *shared)[codes.TALLY])

        return burst

    def _burst(self) -> Burst:
        if self.moments:
            return self._gram_burst(self.moments.about(self.shift))
        rows = self.rows.at_hand
        few = self.problem.family.outputs < LEAST_BLAS_OUTPUTS
        if rows and rows.X.is_filled and few and not rows.has_offset:
            return self._crew_burst(rows)
        return self._python_burst

    def run(self, start: Coefficients, rate: float | None, report: Report | None = None) -> Floats:
        """Descend until the kernel stops. Returns the cost at the start and after each step."""
        self._prepare(start, rate)
        burst, history = self._burst(), []
        work = self.rows.work() * self.problem.family.outputs + STEP_WORK
        budget = 1 if report else max(int(BURST_WORK / work), 1)
        while self.status == codes.RUNNING:
            costs, began = np.empty(budget), time.perf_counter()
            history.append(costs[: burst(costs)])
            if not math.isfinite(self.state[codes.COST]):
                self.rows.require_finite()
                raise ValueError("The cost at the starting point is not finite. Start nearer zero.")
            if budget < 2**16 and time.perf_counter() - began < BURST_SECONDS / 4:
                budget *= 4
            if report:
                report(max(int(self.state[codes.RECORDED]) - 1, 0), self.state[codes.COST])
        if self.status == codes.STALLED and not self.schedule.tolerance:
            # All the steps were asked for, and rounding leaves the rest nowhere to go.
            remaining = self.schedule.max_steps + 1 - int(self.state[codes.RECORDED])
            history.append(np.full(remaining, self.state[codes.COST]))
        return np.concatenate(history)

    @property
    def status(self) -> int:
        return int(self.state[codes.STATUS])

    def coefficients(self) -> Coefficients:
        parameters = self.vectors[codes.POINT] / self.scale
        if self.problem.bounds:
            self.problem.bounds.snap(parameters[:, :-1])
        return Coefficients.of(parameters, self.centre)

    def cost(self, fit: Coefficients) -> float:
        loss = self.rows.loss(self.problem.family.loss, self.shift, fit.at(self.shift))
        return loss / self.total_weight + 0.5 * float(
            np.sum((fit.coef * self.scale[:-1]) ** 2 * self.penalty[:-1])
        )

    def stable_rung(self) -> int:
        """The highest rung at most 1 / L, where L bounds the cost's curvature.

        Rates up to 2 / L cannot raise the cost, which leaves room for the power method's error.
        """
        rows = self.rows.features()
        offset = self.shift - self.centre
        moving = np.append(np.ones(rows.columns), self.size[-1])
        curvature = self.problem.family.most_curvature / self.total_weight
        vector = np.random.default_rng(0).normal(size=len(moving)) * moving
        for _ in range(25):
            raw = vector / self.scale
            raw[-1] += raw @ offset
            gradient = curvature * rows.loss_gradient(SQUARED, self.shift, raw[None])[1][0]
            vector = (gradient + offset * gradient[-1]) / self.scale + self.penalty * vector
            largest = math.hypot(*(vector * moving)) or 1.0
            vector *= moving / largest
        index = math.ceil(-2 * math.log10(largest)) + 1
        while ladder_rung(index) * largest > 1 + 1e-9:
            index -= 1
        return index


def _checked(descent: Descent, costs: Floats) -> Solution:
    """Compare automatic descent with the optimum, and take one last step there if it fell short.

    Along a narrow valley momentum is slow, and a gradient can be tiny far from the bottom.
    """
    found = descent.coefficients()
    solution = solve(descent.problem, EXACT_LIMITS, found)
    errors = (
        np.abs(solution.coefficients.coef - found.coef) * descent.size[:-1] / descent.target_size
    )
    both_converged = descent.status == codes.CONVERGED and solution.certificate.holds
    if both_converged and errors.max() <= 1000 * descent.schedule.tolerance:
        solution.coefficients = found
    else:
        costs = np.append(costs, min(descent.cost(solution.coefficients), costs[-1]))
    return replace(solution, steps=len(costs) - 1, costs=costs)


def _own_certificate(descent: Descent, steps: int) -> Certificate:
    """By the stopping rule that the user gave, unless there is no optimum to converge to."""
    problem, schedule, found = descent.problem, descent.schedule, descent.coefficients()
    converged = descent.status == codes.CONVERGED
    unfinished = not converged and (schedule.tolerance or schedule.epsilon)
    if direction := separating_direction(problem, found):
        return no_optimum(problem, direction)
    if not unfinished:
        return Certificate(converged)
    if not problem.family.quadratic and problem.free.any():
        # Descent goes too slowly to show a separation, and more steps would be no cure for one.
        further = solve(problem, EXACT_LIMITS, found)
        if not further.certificate.holds and (
            direction := separating_direction(problem, further.coefficients)
        ):
            return no_optimum(problem, direction)
    cures = ["Raise max_iter"]
    if schedule.rate:
        cures.append("set learning_rate='auto'")
        if problem.penalty.scaling != "zscore":
            cures.append("set scaling='zscore'")
    return failed(f"Descent had not converged after {steps} steps. {', or '.join(cures)}.")


def _descend(
    problem: Problem, schedule: Schedule, start: Coefficients, report: Report | None
) -> Solution:
    to_optimum = schedule.rate is None and schedule.tolerance > 0
    patience = min(schedule.max_steps, PATIENCE) if to_optimum else schedule.max_steps
    descent = Descent(problem, replace(schedule, max_steps=patience))
    costs = descent.run(start, schedule.rate, report)
    steps = len(costs) - 1
    if descent.status == codes.ROSE:
        raise ValueError(
            f"learning_rate={schedule.rate:g} is too large: the cost rose from {costs[-2]:.9g} "
            f"to {costs[-1]:.9g} at step {steps}. "
            f"learning_rate={ladder_rung(descent.stable_rung()):g} is stable for this data, "
            "and 'auto' needs no tuning."
        )
    stopped_by_epsilon = schedule.epsilon and descent.status == codes.CONVERGED
    if to_optimum and steps < schedule.max_steps and not stopped_by_epsilon:
        return _checked(descent, costs)
    certificate = _own_certificate(descent, steps)
    return Solution(descent.coefficients(), certificate, "descent", steps, costs=costs)


def descend(
    problem: Problem, schedule: Schedule, start: Coefficients | None, report: Report | None
) -> Solution:
    rows, outputs = problem.rows, problem.family.outputs
    if (occupied := problem.occupied()) is not None and start is None:
        solution = descend(problem.take_columns(occupied), schedule, None, report)
        return solution.widened(occupied, rows.columns)
    require_room(problem)
    begin = start or Coefficients.zeros(outputs, rows.columns)
    begin = begin.centred() if outputs > 1 else begin
    return running(lambda: _descend(problem, schedule, begin, report), rows, outputs)
