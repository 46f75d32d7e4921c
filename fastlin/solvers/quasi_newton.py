"""Memoryless BFGS (Shanno, 1978), which goes ahead of Newton-CG with the same preconditioner.

A gradient costs what a product with the Hessian does, and far from the optimum it tells more. Near
the optimum the line's minimum is interpolated, which makes these the steps of conjugate gradients,
with no restart for each new Hessian.
"""

import math

from fastlin.linalg.cg import Product
from fastlin.linalg.tiled import combine, dot
from fastlin.solvers.objective import Objective, Point

NEARLY_QUADRATIC = 1e-2  # a step that promises less than this share of the cost
ARMIJO, BACKTRACK, MOST_BACKTRACKS = 1e-4, 0.3, 6
MOST_EXTRAPOLATION = 10.0
PATIENCE, LEAST_PROGRESS = 8, 30.0  # in so many steps, the decrement must fall by so much


class MemorylessBFGS:
    """The cost and gradient of its `point` may be interpolated."""

    def __init__(self, start: Point, precondition: Product) -> None:
        self.point, self.decrements = start, [math.inf] * PATIENCE
        self.restart(precondition)

    @property
    def decrement(self) -> float:
        return self.decrements[-1]

    @property
    def is_quick(self) -> bool:
        """Otherwise the Hessian is too ill conditioned, or rounding has taken over."""
        return 0 < LEAST_PROGRESS * self.decrement < max(self.decrements[-PATIENCE - 1 : -1])

    def restart(self, precondition: Product) -> None:
        self.precondition, self.steepest = precondition, precondition(self.point.gradient)
        self.step = self.steepest.copy()  # to be subtracted
        self.decrements.append(dot(self.step, self.point.gradient))

    def _search(self, objective: Objective, near: bool) -> tuple[Point, float] | None:
        """Shorten the step until it is safe. Returns where it leads, and what it promised."""
        point, promise = self.point, self.decrement
        rate = min(1.0, point.cost / promise)
        for _ in range(MOST_BACKTRACKS):
            if rate < 1:
                self.step *= rate
            trial, promise, rate = (
                objective.at(point.parameters - self.step),
                promise * rate,
                BACKTRACK,
            )
            allowed = NEARLY_QUADRATIC * point.cost if near else -ARMIJO * promise
            if trial.cost <= point.cost + allowed:
                return trial, promise
        return None

    def advance(self, objective: Objective) -> bool:
        """Returns whether it has moved."""
        point, step = self.point, self.step
        near = self.decrement < NEARLY_QUADRATIC * point.cost
        if not (found := self._search(objective, near)):
            return False
        trial, promise = found
        fall, steepest = point.gradient - trial.gradient, self.precondition(trial.gradient)
        curvature, steepest_fall = dot(step, fall), self.steepest
        combine(steepest_fall, 1.0, -1.0, steepest)
        if not curvature > 0:
            return False
        left = 1 - promise / curvature  # the slope at the trial, over its fall
        if near and left > 1 - MOST_EXTRAPOLATION:
            combine(trial.parameters, 1.0, left, step)
            combine(trial.gradient, 1.0, left, fall)
            combine(steepest, 1.0, left, steepest_fall)
            trial.cost, left = trial.cost - left * left * curvature / 2, 0.0
        squares = dot(fall, steepest_fall)
        scale = curvature / squares
        combine(step, -2 * left - dot(fall, steepest) / squares, scale, steepest)
        if left:
            combine(step, 1.0, scale * left, steepest_fall)
        self.point, self.steepest = trial, steepest
        self.decrements.append(dot(step, trial.gradient))
        return True
