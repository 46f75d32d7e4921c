"""The Hessian strategy: Newton's steps by Cholesky, with as little work as progress allows.

Gradients always come from all the rows, so they alone fix the answer. The Hessian only steers: it
may come from a sample, or from an earlier point with corrections by BFGS, and is renewed when steps
stop shrinking fast. One that is dear waits until conjugate gradients have cost as much.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.tolerances import EPS, LEAST_FLOAT32_STEERING_RCOND, LEAST_RCOND
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.conjugate import ConjugateGradients
from fastlin.solvers.hessian import HessianFactor, find_basis, hessian, hessian_root
from fastlin.solvers.inner import InnerSolver
from fastlin.solvers.objective import Objective, Point
from fastlin.solvers.plan import CHEAP_HESSIAN, hessian_price
from fastlin.solvers.sampler import LEAST_SAMPLE_RATE, LEAST_STRIDE, SAMPLE_PACE, Sampler
from fastlin_ext import codes

LEAST_WORKING_RCOND = 1e-12  # below this, a sum over the rows has lost those that weigh little
MOST_DAMPED_STEPS = 20  # a separation shows sooner. A fit that takes more is creeping


class HessianStrategy(InnerSolver):
    def __init__(
        self,
        objective: Objective,
        sampler: Sampler,
        products_first: bool,
        provisional: bool = False,
    ) -> None:
        """A `provisional` fit only gives a start, so nothing is spent on collinear columns."""
        self.objective, self.sampler, self.provisional = objective, sampler, provisional
        self.products = ConjugateGradients(objective) if products_first else None
        self.factor: HessianFactor | None = None
        self.memory: list[tuple[Floats, Floats, float]] = []  # steps, and how the gradient changed
        self.float32 = objective.rows.X.has_float32_gram() and not objective.precise
        self.products_only = self._price(1) == math.inf
        self.damped, self.then = False, objective.null_parameters
        self.damped_steps = 0
        self.careful = False  # whether a poor Hessian is factored by QR
        self.passes, self.cost_then = 0, math.inf  # since the last Hessian, and at it

    @property
    def route(self) -> str:
        if self.products and not self.factor:
            return self.products.route
        basis = self.objective.basis
        whose = "a sample's Hessian" if self.sampler.stride > 1 else "the exact Hessian"
        return f"Newton with {whose}" + " on orthogonalised columns" * bool(
            basis and len(basis.mixed)
        )

    def _price(self, stride: int) -> float:
        return hessian_price(self.objective.rows, self.objective.family.outputs, stride)

    @property
    def is_cheap(self) -> bool:
        """Whether the exact Hessian costs so little that steps converge quadratically."""
        return self.sampler.stride == 1 and self._price(1) < CHEAP_HESSIAN

    def is_well_conditioned(self) -> bool:
        return bool(self.factor) and not self.damped

    def _factor_of(self, matrix: Floats) -> HessianFactor:
        objective = self.objective
        layout = objective.l2, objective.reach > 0, objective.shift, objective.basis
        return HessianFactor(matrix, *layout, float32=self.float32)

    def _measure(self, point: Point) -> HessianFactor:
        objective, matrix = self.objective, point.hessian
        if matrix is None:
            where = objective.family, objective.shift, point.parameters, objective.basis
            matrix = hessian(self.sampler.rows, *where, float32=self.float32)
            matrix *= self.sampler.inflation
        self.matrix = matrix
        return self._factor_of(matrix)

    def _rebase(self, point: Point) -> None:
        objective = self.objective
        l2 = objective.l2[:-1] / objective.family.typical_curvature(objective.rows)
        basis = find_basis(objective.rows, objective.fit_intercept, l2, objective.problem.metric)
        objective.basis, self.float32, point.hessian = basis, False, None
        precise = not objective.precise and basis.rcond < LEAST_RCOND
        objective.precise |= precise
        if precise or len(basis.null):
            objective.refresh(point, basis.minimum_norm(point.parameters, objective.shift))

    def _use_all_rows(self) -> None:
        self.sampler.draw(1)
        self.objective.measure_all_rows()

    def _renew(self, point: Point) -> None:
        """Factor a new Hessian. If it is ill conditioned, go through the causes, cheapest first."""
        objective = self.objective
        if objective.precise and not objective.basis:
            self._rebase(point)
        factor = self._measure(point)
        if self.float32 and not factor.rcond > LEAST_FLOAT32_STEERING_RCOND:
            self.float32 = False
            factor = self._measure(point)
        if factor.rcond < LEAST_RCOND and not (objective.basis or self.provisional):
            self._rebase(point)
            factor = self._measure(point)
        if factor.rcond < LEAST_WORKING_RCOND and self.sampler.stride > 1:
            self._use_all_rows()
            factor = self._measure(point)
        self.damped = factor.rcond < LEAST_WORKING_RCOND
        if self.damped and self.careful and objective.basis:
            where = objective.family, objective.shift, point.parameters, objective.basis
            factor.sharpen(hessian_root(objective.rows, *where))
        else:
            factor.damp()  # rows that are certain of their class have no curvature
        objective.with_hessian |= objective.rows.slow_to_read and self.sampler.stride == 1
        self.factor, self.memory, self.passes = factor, [], 0
        self.cost_then, self.then = point.cost, point.parameters

    def _improve(self, point: Point, remaining: float) -> None:
        """Buy a better Hessian if it costs less than the `remaining` passes that it would save."""
        stride = self.sampler.stride
        # If the cost has hardly moved then neither has the Hessian, and the sample is to blame.
        if stride > 1 and point.cost > 0.9 * self.cost_then:
            stride = (
                1 if self._price(1) < CHEAP_HESSIAN or stride < 4 * LEAST_STRIDE else stride // 4
            )
        price = self._price(stride)
        if remaining - 2 > price and self.passes >= min(price / 4, 8):
            if stride != self.sampler.stride:
                self._use_all_rows() if stride == 1 else self.sampler.draw(stride)
            self._renew(point)

    def approach(self, point: Point, tolerance: float) -> Iterator[Point]:
        if self.products and not self.factor and point.hessian is None:
            for nearer in self.products.approach(point, tolerance):
                yield nearer
                if self.products.passes >= self._price(self.sampler.stride):
                    break

    def step(self, point: Point, state: Floats) -> Floats:
        self.damped_steps = (self.damped_steps + 1) * self.damped
        if self.damped_steps == MOST_DAMPED_STEPS:
            self.escalate(point)
        remaining, shrinkage = math.inf, state[codes.SHRINKAGE]
        if shrinkage < 0.9:  # the steps that are left at the present pace
            distance = math.log(state[codes.TOLERANCE] / (state[codes.LENGTH] or 1.0) + EPS)
            remaining = distance / math.log(shrinkage + EPS)
        state[codes.LEAST_PACE] = SAMPLE_PACE * (self.sampler.stride > 1)
        overshot = 0 < state[codes.SHORT_RATE] < LEAST_SAMPLE_RATE and not self.provisional
        if self.factor and overshot and self.sampler.stride > 1:
            self._use_all_rows()
            self._renew(point)
        elif self.factor and point.hessian is None and not self.careful:
            self._improve(point, remaining)
        elif (
            self.products
            and point.hessian is None
            and not self.factor
            and (
                self.products_only
                or remaining <= 3
                or self.products.passes < self._price(self.sampler.stride)
            )
        ):
            step = self.products.step(point, state)
            self.exhausted = self.products.exhausted
            return step
        else:
            self._renew(point)
        assert self.factor
        state[codes.NOISE] = self._noise(point)
        gradient, amounts = point.gradient, []
        for step, change, curvature in reversed(self.memory):
            amounts.append(np.vdot(step, gradient) / curvature)
            gradient = gradient - amounts[-1] * change
        result = self.factor.solve(gradient)
        for step, change, curvature in self.memory:
            result += (amounts.pop() - np.vdot(change, result) / curvature) * step
        return result

    def _noise(self, point: Point) -> float:
        """From rounding the gradient's sums, and from rounding the parameters."""
        objective, factor = self.objective, self.factor
        assert factor
        rcond = factor.cholesky.rcond * (objective.basis.rcond if objective.basis else 1)
        sums = math.sqrt(point.cost / (1.0 if objective.precise else max(rcond, EPS * EPS)))
        return EPS * (sums + float(np.vdot(np.abs(point.parameters), factor.lengths)))

    def _remember(self, step: Floats, change: Floats) -> None:
        if (curvature := float(np.vdot(step, change))) > 0:
            self.memory.append((step, change, curvature))

    def learn(self, start: Point, end: Point, passes: int) -> None:
        self.passes += passes
        if self.factor:
            self._remember(end.parameters - start.parameters, end.gradient - start.gradient)

    def adopt(self, objective: Objective) -> None:
        change, recent = objective.l2 - self.objective.l2, self.memory[-6:]
        self.objective, self.memory = objective, []
        if self.products:
            self.products.adopt(objective)
        if objective.basis:  # which columns are collinear depends on the penalty
            objective.basis, objective.precise, self.factor, self.careful = None, False, None, False
        if self.factor:
            factor = self._factor_of(self.matrix)
            self.factor = factor if factor.rcond > LEAST_FLOAT32_STEERING_RCOND else None
            for step, slope_change, _ in recent:
                self._remember(step, slope_change + change * step)

    def confirm(self, point: Point, decrement: float) -> bool:
        if self.products and not self.factor:
            confirmed = self.products.confirm(point, decrement)
            if confirmed or self.products_only or not self.products.careful:
                return confirmed
        elif not self.objective.has_moved(self.then, point.parameters):
            return self.careful or not (self.damped and self.escalate(point))
        self._renew(point)
        return False

    def escalate(self, point: Point) -> bool:
        if self.provisional:
            return False
        if self.products and self.products_only:
            return self.products.escalate(point)
        if self.careful:
            return False
        self._use_all_rows()
        self.objective.precise, self.careful, self.float32 = True, True, False
        self.objective.refresh(point)
        self._renew(point)
        return True

    def certify(self, point: Point, tolerance: float) -> tuple[Floats, Certificate] | None:
        return (
            self.products.certify(point, tolerance) if self.products and not self.factor else None
        )

    def minimum_norm(self, parameters: Floats) -> Floats | None:
        return self.products.minimum_norm(parameters) if self.products and not self.factor else None
