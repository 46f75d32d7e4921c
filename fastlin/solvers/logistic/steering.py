"""Newton's steps, with as little work on the Hessian as progress allows.

Gradients always come from all the rows, so they alone fix the answer. The Hessian only steers: it
may come from a sample, or from an earlier point, and is renewed when steps stop shrinking fast.
"""

import math

import numpy as np

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.rows import Rows
from fastlin.solvers.basis import LEAST_RCOND, Basis, Centred, find_basis
from fastlin.solvers.factor import Factor
from fastlin.solvers.logistic.curvature import (
    Coordinates,
    Factored,
    hessian,
    hessian_effort,
)
from fastlin.solvers.logistic.log_loss import LogLoss, Point
from fastlin.solvers.logistic.products import Products
from fastlin.solvers.squares.normal import LEAST_ROUGH_RCOND

LARGEST_HESSIAN = 6000
FIRST_HESSIAN_BUDGET = 16  # in passes; a dearer one waits until products have cost as much


class Sampler:
    """About one row in `gap`. Sums over `rows`, times `inflation`, estimate sums over all."""

    def __init__(self, design: Rows, totals: Floats, gap: int) -> None:
        self.design, self.totals = design, totals
        self._draw(gap)

    def widen(self, factor: int) -> None:
        self._draw(self.gap // factor)

    @staticmethod
    def usable(gap: int) -> int:
        """A denser sample saves less than it costs to draw."""
        return gap if gap >= 3 else 1

    def _draw(self, gap: int) -> None:
        self.rows, self.gap, self.inflation = self.design, 1, 1.0
        rows = self.design.sample(gap, self.totals) if self.usable(gap) > 1 else None
        if rows and (sampled := rows.class_totals(len(self.totals))).all():
            self.rows = rows
            self.gap = gap
            self.inflation = self.totals.sum() / sampled.sum()


class NearlyDependent(Exception):
    """The columns are too nearly dependent for a Hessian in their own coordinates."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis


class Steering:
    """Supplies Newton's steps, and decides when a better Hessian is worth its cost."""

    def __init__(self, problem: LogLoss, sampler: Sampler, start: Point) -> None:
        self.problem = problem
        self.sampler = sampler
        self.outputs = len(start.parameters)
        self.basis: Basis | None = None
        self.coordinates = self._coordinates(problem.reach > 0)
        self.factored: Factored | None = None
        self.rough, self.sampled = True, sampler.gap > 1
        self.damped = self.widened = False
        self.passes = 0.0  # since the last Hessian
        self.products = Products()
        self.cost_then = start.cost

    def _coordinates(self, moving: Array) -> Coordinates:
        return Coordinates(
            moving, self.problem.penalty, self.outputs, int(self.problem.totals.argmax())
        )

    @property
    def is_cheap(self) -> bool:
        """Whether the exact Hessian costs so little that steps converge quadratically."""
        return self.sampler.gap == 1 and self._price(1) < 8

    def _price(self, gap: int) -> float:
        """Of a Hessian on one row in `gap`, and its factor, in passes."""
        design = self.problem.design
        size = self.outputs * len(self.problem.reach)
        if size > LARGEST_HESSIAN:
            return math.inf
        # A pass is never cheaper than the Python around it.
        values = design.work() * self.outputs
        forming = hessian_effort(design, self.outputs) * values / gap
        return (forming + size**3 / 60 + 20 * size**2 + 100_000) / (values + 80_000)

    def _factor(self, point: Point, damping: float = 0.0) -> Factor:
        matrix = point.hessian
        if matrix is None:
            matrix = hessian(
                self.sampler.rows, self.problem.shift, point.parameters, rough=self.rough
            )
            matrix *= self.sampler.inflation
        self.matrix = matrix
        return self.coordinates.factor(
            matrix.copy(), damping, self.rough and self.problem.design.rough_differs
        )

    def adopt(self, problem: LogLoss) -> None:
        """Steer on the same loss with another penalty."""
        change = problem.penalty - self.problem.penalty
        self.problem = problem
        self.coordinates = self._coordinates(problem.reach > 0)
        self.products.precondition, self.products.least_steps = None, 0
        if self.factored:
            renewed = Factored(self.coordinates, self.coordinates.factor(self.matrix.copy()))
            for step, slope_change, _ in self.factored.memory[-6:]:
                renewed.learn(step, slope_change + change * step)
            self.factored = renewed if renewed.factor.rcond > LEAST_ROUGH_RCOND else None

    def _hold_dependent_columns(self) -> None:
        problem, design = self.problem, self.problem.design
        centred = Centred.of(design.moments(), design.columns, bool(problem.reach[-1]))
        self.basis = find_basis(design, centred, 4 * problem.penalty[:-1])
        if self.basis.by_qr:
            raise NearlyDependent(self.basis)
        moving = np.zeros(len(problem.reach), bool)
        moving[:-1][self.basis.kept] = moving[-1] = True
        self.coordinates = self._coordinates(moving & (problem.reach > 0))

    def _renew(self, point: Point) -> None:
        """Factor a new Hessian. If it is singular, go through the causes from cheap to dear."""
        problem = self.problem
        factor = self._factor(point)
        if self.rough and not factor.rcond > LEAST_ROUGH_RCOND and problem.design.rough_differs:
            self.rough = False
            factor = self._factor(point)
        if factor.rcond < LEAST_RCOND and self.basis is None and not problem.independent:
            self._hold_dependent_columns()
            factor = self._factor(point)
        if factor.rcond < 1e-14 and self.sampler.gap > 1:
            self.sampler.widen(self.sampler.gap)
            factor = self._factor(point)
        self.damped = factor.rcond < 1e-15  # rows that are certain of their class bend nothing
        for damping in 1e-15, 1e-12, 1e-6:
            if factor.rcond < 1e-17 or factor.size.min(initial=1.0) < 1e-120:
                factor = self._factor(point, damping)
        if self.sampled and self.sampler.gap == 1:  # the sample may have missed a far-out value
            self.sampled = False
            self.widened = True
            summary = problem.design.summary()
            wider = summary.reach(problem.shift)[:-1] * (problem.reach[:-1] > 0)
            problem.reach = np.append(wider, problem.reach[-1])
        problem.with_hessian |= problem.design.slow_to_read and self.sampler.gap == 1
        self.factored = Factored(self.coordinates, factor)
        self.passes = 0.0
        self.cost_then = point.cost

    def _improve(self, point: Point, remaining: float) -> None:
        """Buy a better Hessian if it costs less than the `remaining` passes that it would save."""
        gap, factor = self.sampler.gap, 1
        # If the cost has hardly moved then neither has the Hessian, and the sample is to blame.
        if gap > 1 and point.cost > 0.9 * self.cost_then:
            factor = gap if self._price(1) < 8 else 4
        price = self._price(self.sampler.usable(gap // factor))
        if remaining - 2 > price and self.passes >= min(price / 4, 8):
            if factor > 1:
                self.sampler.widen(factor)
            self._renew(point)

    def step(self, point: Point, remaining: float, accuracy: float) -> Floats:
        """What to subtract from the parameters. At the present pace, `remaining` steps are left."""
        if point.hessian is not None:
            self._renew(point)
        elif self.factored is not None:
            self._improve(point, remaining)
        else:
            spent = self.products.passes if remaining > 3 else 0
            if self._price(self.sampler.gap) <= max(FIRST_HESSIAN_BUDGET, spent):
                self._renew(point)
        if self.factored is not None:
            return self.factored.solve(point.gradient)
        return self.products.solve(self.problem, point, accuracy)

    def learn(self, start: Point, end: Point, passes: int) -> None:
        self.passes += passes
        if self.factored:
            self.factored.learn(end.parameters - start.parameters, end.gradient - start.gradient)

    def noise(self, point: Point) -> float:
        """About how much rounding shakes the scores, in the Hessian's own measure."""
        rcond = self.factored.factor.rcond if self.factored else 1.0
        return EPS * math.sqrt(point.cost / max(rcond, 1e-16))
