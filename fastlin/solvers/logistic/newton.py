"""Newton's method with a line search, and a stopping rule that has no units."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastlin.arrays import Floats
from fastlin.solvers.logistic.log_loss import LogLoss, Point
from fastlin.solvers.logistic.steering import Steering
from fastlin_ext import compiled

MOST_PROBES = 40


@dataclass(slots=True)
class Probe:
    length: float
    point: Point
    slope: float


def _between(short: Probe, long: Probe) -> float:
    """A guess at the length with the lowest cost."""
    width = long.length - short.length
    rise = long.point.cost - short.point.cost
    bend = long.slope - short.slope
    if not 0 < bend < math.inf:
        return short.length + 0.01 * width
    # The two tangents meet at a kink, such as one far-out row makes; or halfway, on a parabola.
    share = (long.slope - rise / width) / bend
    if 0.4 < share < 0.6 or not 0 < share < 1:
        share = min(max(-short.slope / bend, 0.01), 0.9)
    return short.length + share * width


def line_search(
    problem: LogLoss, start: Point, step: Floats, gain: float, noise: float
) -> tuple[Probe, int]:
    """A lower, flatter point along -step, and the passes that it took. The first slope is -gain."""
    slack = 1e-12 * start.cost + 10 * noise * math.sqrt(start.cost)
    short, long = Probe(0.0, start, -gain), None
    length = min(1.0, 8 * start.cost / gain)  # the cost cannot fall by more than itself
    for passes in range(1, MOST_PROBES + 1):
        point = problem.at(start.parameters - length * step)
        probe = Probe(length, point, -float(np.vdot(point.gradient, step)))
        lower = point.cost <= min(start.cost - 1e-4 * length * gain, short.point.cost) + slack
        # Where the loss decays like an exponential, Newton's steps are far too short.
        steep = probe.slope < -gain * (0.3 / length**2 if long is None and length >= 1 else 0.7)
        if not lower or probe.slope > 0.9 * gain:
            long = probe
        elif steep and length < 8:
            short = probe
        else:
            return probe, passes
        if long is not None and short.length >= 1 and short.slope > -0.7 * gain:
            break
        length = 2 * length if long is None else _between(short, long)
    return short, passes


class Newton:
    """The iteration. `advance` takes one step."""

    def __init__(
        self,
        problem: LogLoss,
        steering: Steering,
        start: Point,
        tolerance: float,
        enough: float = 0.0,
    ) -> None:
        """A step that promises to gain less than `enough` is the last."""
        self.problem, self.point, self.enough = problem, start, enough
        # With an exact Hessian, two more digits take at most one more step.
        self.tolerance = tolerance * (1e-2 if steering.is_cheap else 1.0)
        self.steering, self.best = steering, start.parameters
        self.converged = self.stuck = False
        self.gain = self.length = math.inf
        self.shrinkage, self.leftover = 0.0, 1.0

    def with_penalty(self, penalty: Floats, tolerance: float) -> "Newton":
        """Go on from here with another penalty, which needs no new pass and no new Hessian."""
        point = self.point
        change = penalty - self.problem.penalty
        gradient = point.gradient.copy()
        problem = replace(self.problem, penalty=penalty)
        cost = point.cost + compiled.add_penalty(
            gradient, point.parameters, change, len(change), len(gradient)
        )
        self.steering.adopt(problem)
        return Newton(problem, self.steering, Point(point.parameters, cost, gradient), tolerance)

    def _remaining(self) -> float:
        if self.shrinkage >= 0.9:
            return math.inf
        return math.log(self.tolerance / self.length + 1e-16) / math.log(self.shrinkage + 1e-16)

    def advance(self) -> None:
        problem, point, steering = self.problem, self.point, self.steering
        accuracy = min(max(math.sqrt(self.length), 0.01), 0.3)
        step = steering.step(point, self._remaining(), accuracy)
        gain = float(np.vdot(step, point.gradient))
        length = compiled.relative_length(
            step, point.parameters, problem.reach, step.shape[1], len(step)
        )
        rate = min(max(length / min(self.length, 1.0), self.leftover), 1.0)
        noise = steering.noise(point)
        close = length * max(rate, 0.1 if steering.sampler.gap > 1 else 0.0) <= self.tolerance
        spent = not gain > self.enough or length < 1e-14
        in_the_noise = gain <= 100 * noise * noise and rate > 0.5
        if close or spent or in_the_noise:
            self.best = point.parameters - step
            self.converged = True
            return
        probe, passes = line_search(problem, point, step, gain, noise)
        self.point, self.best, self.stuck = probe.point, probe.point.parameters, not probe.length
        steering.learn(point, self.point, passes)
        self.leftover = 1.0 if passes > 1 else abs(probe.slope) / gain
        self.shrinkage = max(self.leftover, math.sqrt(gain / self.gain))
        self.gain, self.length = gain, length
