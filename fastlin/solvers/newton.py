"""Newton's method on the log loss, with as little work on the Hessian as progress allows.

Gradients always come from all the rows, so they alone fix the answer. The Hessian only steers: it
may come from a sample, or from an earlier point, and is renewed when steps stop shrinking fast.
"""

import math
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import EPS, Floats
from fastlin.data.design import Design
from fastlin.solvers.basis import LEAST_RCOND, Basis, Centred, find_basis
from fastlin.solvers.curvature import Coordinates, Factored, hessian, hessian_effort, solve_by_products
from fastlin.solvers.factor import Factor
from fastlin.solvers.normal import LEAST_ROUGH_RCOND
from fastlin.solvers.sampling import Sampler

LARGEST_HESSIAN = 6000
FIRST_HESSIAN_BUDGET = 40  # in passes; a dearer one waits until products have cost as much
FAST = 0.1  # steps that shrink by this factor need no better Hessian


@dataclass(slots=True)
class Point:
    parameters: Floats
    cost: float
    gradient: Floats


@dataclass(slots=True)
class LogLoss:
    """The penalised loss in the parameters of a pass about `shift`."""

    design: Design
    loss: int
    shift: Floats
    penalty: Floats  # on each parameter of a class, the intercept included
    reach: Floats  # the most that a unit of each moves a score; zero if it is held
    scale: Floats
    totals: Floats  # the weight of each class

    def at(self, parameters: Floats) -> Point:
        loss, gradient = self.design.loss_gradient(self.loss, self.shift, parameters)
        pull = self.penalty * parameters
        return Point(parameters, loss + 0.5 * float(np.vdot(pull, parameters)), gradient + pull)


class Steering:
    """Supplies Newton's steps, and decides when a better Hessian is worth its cost."""

    def __init__(self, problem: LogLoss, sampler: Sampler, outputs: int) -> None:
        self.problem, self.sampler, self.outputs = problem, sampler, outputs
        self.basis: Basis | None = None
        self.coordinates: Coordinates | None = None
        self.factored: Factored | None = None
        self.rough = True
        self.damped = False
        self.passes = 0.0  # since the last Hessian
        self.travel = 0.0  # how far the steps since then have moved the scores
        self.products = 0

    def _price(self) -> float:
        """Of a new Hessian and its factor, in passes."""
        design, size = self.problem.design, self.outputs * len(self.problem.reach)
        if size > LARGEST_HESSIAN:
            return math.inf
        # A pass is never cheaper than the Python around it.
        values = design.rows * design.columns * self.outputs
        forming = hessian_effort(design.columns, self.outputs) * values / self.sampler.gap
        return (forming + size**3 / 60 + 20 * size**2) / (values + 50_000)

    def _factor(self, parameters: Floats, damping: float = 0.0) -> Factor:
        problem = self.problem
        if self.coordinates is None:
            held = int(problem.totals.argmax())
            self.coordinates = Coordinates(problem.reach > 0, problem.penalty, self.outputs, held, self.basis)
        rows, whitening = self.sampler.rows, self.coordinates.whitening
        matrix = hessian(rows, problem.shift, parameters, whitening=whitening, rough=self.rough)
        if self.sampler.gap > 1:
            matrix *= self.sampler.inflation
        return self.coordinates.factor(matrix, damping)

    def _renew(self, parameters: Floats) -> None:
        problem, design = self.problem, self.problem.design
        factor = self._factor(parameters)
        if self.rough and not factor.rcond > LEAST_ROUGH_RCOND and design.rough_differs:
            self.rough = False
            factor = self._factor(parameters)
        if factor.rcond < LEAST_RCOND and self.basis is None:
            centred = Centred.of(design.moments(), design.columns, bool(problem.reach[-1]))
            self.basis, self.coordinates = find_basis(design, centred, 4 * problem.penalty[:-1]), None
            factor = self._factor(parameters)
        if factor.rcond < 1e-14 and self.sampler.gap > 1:
            self.sampler.widen(self.sampler.gap)
            factor = self._factor(parameters)
        self.damped = factor.rcond < 1e-15  # rows that are certain of their class bend nothing
        if self.damped:
            factor = self._factor(parameters, damping=1e-12)
        assert self.coordinates is not None
        self.factored, self.passes, self.travel = Factored(self.coordinates, factor), 0.0, 0.0

    def step(self, point: Point, shrinkage: float, accuracy: float) -> Floats:
        """What to subtract from the parameters. `shrinkage` is the last step over the one before."""
        if self.factored is None:
            if self._price() > max(FIRST_HESSIAN_BUDGET, self.products):
                problem = self.problem
                step, passes = solve_by_products(
                    problem.design, problem.shift, point.parameters, point.gradient, problem.penalty,
                    problem.scale, problem.reach > 0, accuracy,
                )
                self.products += passes
                return step
            self._renew(point.parameters)
        elif shrinkage > FAST and self.passes >= min(self._price(), 25) * (1 if self.travel > 0.3 else 2) - 1:
            if self.travel < 0.3:  # the Hessian has hardly changed, so the sample is to blame
                self.sampler.widen(4)
            self._renew(point.parameters)
        assert self.factored is not None
        return self.factored.solve(point.gradient)

    def learn(self, start: Point, end: Point, passes: int, moved: float) -> None:
        self.passes += passes
        self.travel += moved
        if self.factored:
            self.factored.learn(end.parameters - start.parameters, end.gradient - start.gradient)

    def noise(self, point: Point) -> float:
        """About how much rounding shakes the scores, in the Hessian's own measure."""
        if self.factored is None:
            return EPS * math.sqrt(point.cost)
        rcond = self.factored.factor.rcond * (self.basis.factor.rcond if self.basis and self.basis.by_qr else 1)
        return EPS * math.sqrt(point.cost / max(rcond, 1e-28))


def line_search(problem: LogLoss, start: Point, step: Floats, gain: float, noise: float) -> tuple[Point, int]:
    """A lower point along -step, and the passes that it took. `gain` is the slope at the start."""
    slack = 1e-12 * start.cost + 10 * noise * math.sqrt(start.cost)
    length, end, passes = 1.0, problem.at(start.parameters - step), 1
    while not end.cost <= start.cost - 1e-4 * length * gain + slack:
        if passes > 60:
            return start, passes
        excess = end.cost - start.cost + length * gain
        length *= max(0.5 * length * gain / excess, 0.05) if excess < math.inf else 0.05
        end, passes = problem.at(start.parameters - length * step), passes + 1
    # Where the loss decays like an exponential, Newton's steps are far too short.
    while 1 <= length < 8 and np.vdot(end.gradient, step) > 0.3 * gain / length**2:
        further, passes = problem.at(start.parameters - 2 * length * step), passes + 1
        if not further.cost <= end.cost + slack or np.vdot(further.gradient, step) < -np.vdot(end.gradient, step):
            break
        length, end = 2 * length, further
    return end, passes


class Newton:
    """The iteration. `advance` takes one step."""

    def __init__(self, problem: LogLoss, sampler: Sampler, start: Point, tolerance: float) -> None:
        self.problem, self.point, self.tolerance = problem, start, tolerance
        self.steering = Steering(problem, sampler, len(start.parameters))
        self.converged = self.stuck = False
        self.gain = self.length = math.inf
        self.shrinkage = 0.0
        self._unit = 1.0 / np.maximum(problem.reach, 1e-300)

    def advance(self) -> None:
        problem, point, steering = self.problem, self.point, self.steering
        accuracy = min(max(math.sqrt(self.length), 0.01), 0.3)
        step = steering.step(point, self.shrinkage, accuracy)
        gain = float(np.vdot(step, point.gradient))
        # How far the step moves a score, beside what its parameter contributes already.
        length = float((np.abs(step) / np.maximum(np.abs(point.parameters), self._unit)).max())
        rate = min(length / self.length, 1.0) if self.length < math.inf else 1.0
        exact = steering.sampler.gap == 1 and steering.factored is not None
        noise = steering.noise(point)
        # With an exact Hessian, three more digits take at most one more step.
        close = length * rate <= 1e-3 * self.tolerance if exact else length * max(rate, FAST) <= self.tolerance
        if close or not gain > 0 or length < 1e-14 or (gain <= 100 * noise * noise and rate > 0.5):
            self.point, self.converged = Point(point.parameters - step, point.cost, point.gradient), True
            return
        self.point, passes = line_search(problem, point, step, gain, noise)
        self.stuck = self.point is point
        steering.learn(point, self.point, passes, math.sqrt(max(gain, 0.0) / max(point.cost, 1e-300)) + length / 4)
        leftover = abs(float(np.vdot(self.point.gradient, step))) / gain
        self.shrinkage = 1.0 if passes > 1 else max(leftover, length / self.length)
        self.gain, self.length = gain, length
