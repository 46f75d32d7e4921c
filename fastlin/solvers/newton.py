"""The one Newton loop, for every family and penalty. With an L1 penalty its steps are proximal
(Lee, Sun and Saunders, 2014).

An inner solver finds each step. `kernels/newton.py` has the line search and the stopping rule.
"""

import math
from itertools import islice

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.tolerances import COST_ROUNDING, EPS, GAP_SHARE, MOST_BLUR, MOST_EXCESS, SETTLED
from fastlin.solvers import certificate as certificates
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.inner import InnerSolver
from fastlin.solvers.objective import Point, new_state
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.separation import no_optimum, separating_direction
from fastlin.solvers.solution import Coefficients, Solution
from fastlin_ext import codes, compiled

LONG_STEP = 1e-3  # without units. One that gains nothing is going along a separating direction
IDLE_DECREMENT = 1e-9  # of the null model's cost
CREEPING_RATE = 1e-4  # a step that is cut to this, and gains nothing, is no step
MOST_WANDERING = 8  # steps that lower neither the cost nor the decrement, and so follow rounding
FEW_STEPS = 8  # a fit along a separating direction always takes more
LEAST_GAP_ERROR = 1e-6  # the error in a score down to which a small gap may end a fit


class Newton:
    def __init__(
        self, inner: InnerSolver, start: Point, limits: Limits, sharpen: float = 1.0
    ) -> None:
        """`sharpen` multiplies the tolerance on steps."""
        self.inner, self.point, self.limits, self.sharpen = inner, start, limits, sharpen
        self.steps = 0
        self._reset()

    def _reset(self) -> None:
        self.state = new_state(self.inner.objective, self.limits.tolerance * self.sharpen)
        self.best, self.projected = self.point.parameters, False
        self.wandering, self.least_decrement = 0, math.inf
        self.certificate: Certificate | None = None
        self.direction: Coefficients | None = None  # along which the cost falls for ever

    def pose(self, problem: Problem) -> None:
        """Go on from here with another penalty, which needs no new pass and no new Hessian."""
        earlier = self.inner.objective
        self.inner.adopt(earlier.with_penalty_of(problem))
        self.point, self.steps = self.inner.objective.moved_from(earlier, self.point), 0
        self._reset()

    def _keep_within_bounds(self, trial: Floats, step: Floats) -> None:
        if bounds := self.inner.objective.problem.bounds:
            bounds.snap(trial[:, :-1], step[:, :-1])
            start, longest = self.point.parameters[:, :-1], self.state[codes.LONGEST_RATE]
            share = bounds.share_inside(start, start - longest * step[:, :-1])
            self.state[codes.LONGEST_RATE] = max(share * longest, 1.0)

    def _search(self, step: Floats, trial: Floats) -> bool:
        """Move to a lower, flatter point along the step, if there is one."""
        objective, start, state, searching = self.inner.objective, self.point, self.state, True
        while searching:
            self._keep_within_bounds(trial, step)
            point, trial = objective.at(trial), trial.copy()
            vectors = start.parameters, step, trial, point.gradient, objective.l1
            searching = compiled.judge_trial(state, *vectors, *step.shape[::-1], point.cost)
            if state[codes.IMPROVED]:
                self.point = point
        self.best = self.point.parameters
        self.inner.learn(start, self.point, int(state[codes.TRIES]))
        gained = self.point.cost < (1 - COST_ROUNDING) * start.cost
        self.wandering += 1
        if gained or state[codes.DECREMENT] < self.least_decrement / 2:
            self.wandering, self.least_decrement = 0, state[codes.DECREMENT]
        going = state[codes.SHORT_RATE] > CREEPING_RATE and self.wandering < MOST_WANDERING
        return self.point is not start and (gained or going)

    def _finish(self, parameters: Floats, certificate: Certificate) -> None:
        """The certificate is for what the user gets: after the minimum norm, and after rounding."""
        objective, point = self.inner.objective, self.point
        least = None if self.projected else self.inner.minimum_norm(parameters)
        self.best, self.projected = parameters if least is None else least, True
        if least is not None:
            self.point, self.state[codes.LEFTOVER] = objective.at(least), 1.0
            return
        excess = 0.0
        if objective.precise:
            excess = max(
                objective.exact_cost(objective.coefficients_of(parameters))
                - point.cost
                + certificate.gap,
                0.0,
            )
        # Rounding can hide the steps between two classes that are still far from their optimum.
        blurred = (
            len(parameters) > 1 and EPS * (np.abs(parameters) * objective.reach).max() > MOST_BLUR
        )
        lost = (
            excess > certificate.gap + MOST_EXCESS * objective.baseline
            and not objective.family.quadratic
        )
        if blurred or lost:
            self.best, self.certificate = (
                point.parameters,
                certificates.failed(certificates.UNSETTLED),
            )
        else:
            self.certificate = Certificate(
                True, max(certificate.gap, excess, objective.precise * self.state[codes.NOISE] ** 2)
            )

    def advance(self) -> None:
        inner, point, state = self.inner, self.point, self.state
        step = np.ascontiguousarray(inner.step(point, state))
        objective, trial = inner.objective, np.empty(step.shape)
        state[codes.COST] = point.cost
        vectors = point.parameters, step, trial, point.gradient, objective.l1
        status = compiled.propose_step(state, *vectors, *step.shape[::-1], objective.reach)
        decrement = state[codes.DECREMENT]
        self.steps += 1
        if status == codes.CONVERGED and objective.lifts_a_row(point.parameters, step):
            status = codes.RUNNING
        if status == codes.CONVERGED and not inner.exhausted and inner.confirm(point, decrement):
            self._keep_within_bounds(trial, step)
            self._finish(trial, Certificate(True, max(decrement, 0.0)))
            return
        if status == codes.CONVERGED:  # the inner solver has changed, so its last pace says nothing
            state[codes.COST] = point.cost
            if decrement > 0 and point.parameters is vectors[0]:  # or it has moved the point too
                self._search(step, trial)
            state[codes.LEFTOVER] = 1.0
        elif status == codes.STALLED and state[codes.EPSILON]:
            self.best, self.certificate = trial, certificates.failed(None)
        elif status == codes.STALLED or not self._search(step, trial):
            state[codes.LEFTOVER], point = 1.0, self.point
            self.wandering, self.least_decrement = 0, math.inf
            if not inner.escalate(point):
                gap = inner.gap(point)
                # Along a straight piece of the cost, steps can stall beside the optimum.
                straight = objective.problem.has_l1 or not objective.family.is_strictly_convex
                level = abs(decrement) < COST_ROUNDING * point.cost
                if level and not objective.family.is_strictly_convex:
                    gap = abs(decrement)  # what slope is left is too faint for the cost to show
                share = max(COST_ROUNDING, straight * GAP_SHARE * self.limits.tolerance)
                rounding = share * point.cost + SETTLED * objective.baseline
                unsettled = certificates.failed(certificates.UNSETTLED, gap)
                self.certificate = certificates.by_gap(gap, rounding) or unsettled
        # A small gap leaves room for a coefficient that few rows bear on to be far off.
        error = state[codes.LENGTH] * max(state[codes.LEFTOVER], LONG_STEP)
        near = objective.family.quadratic or error < 5 * max(self.limits.tolerance, LEAST_GAP_ERROR)
        if near and (found := inner.certify(self.point, self.limits.tolerance)):
            self._finish(*found)
        elif inner.exhausted:
            warning = "Conjugate gradients had not converged. Add a penalty, or scale X."
            self.certificate = certificates.failed(warning)

    def _look_for_separation(self) -> None:
        objective = self.inner.objective
        self.direction = separating_direction(
            objective.problem, objective.coefficients_of(self.best)
        )

    def _report(self) -> None:
        if self.limits.report:
            self.limits.report(
                self.steps, self.point.cost / self.inner.objective.rows.total_weight()
            )

    def _approach(self) -> None:
        inner, start, limits = self.inner, self.point, self.limits
        allowed = max(limits.most_steps - self.steps, 0) // 2
        for self.point in islice(inner.approach(start, limits.tolerance), allowed):
            self.steps += 1
            self._report()
        if self.point is not start:
            self.point = inner.objective.at(self.point.parameters)
            self.best = self.point.parameters
            self.try_to_finish()

    def try_to_finish(self) -> None:
        """For a point that was found by other means, and may need no step."""
        if found := self.inner.certify(self.point, self.limits.tolerance):
            self._finish(*found)

    def run(self) -> Solution:
        inner, limits, state = self.inner, self.limits, self.state
        problem = inner.objective.problem
        self._approach()
        while self.steps < limits.most_steps * inner.patience and not self.certificate:
            self.advance()
            self._report()
            # Steps that stay long while they gain nothing are the sign of separation.
            idle = state[codes.DECREMENT] < IDLE_DECREMENT * inner.objective.baseline
            if idle and state[codes.LENGTH] > LONG_STEP and state[codes.SHRINKAGE] > 0.2:
                self._look_for_separation()
            if self.direction:
                break
        certificate = self.certificate
        easy = (
            certificate
            and certificate.holds
            and self.steps < FEW_STEPS
            and inner.is_well_conditioned()
        )
        if not (easy or self.direction):
            self._look_for_separation()
        if self.direction:
            certificate = no_optimum(problem, self.direction)
        elif not certificate:
            what = (
                "The fit had not converged"
                if problem.is_smooth
                else "The duality gap had not closed"
            )
            warning = f"{what} after {self.steps} steps. Raise max_iter."
            certificate = certificates.failed(warning, inner.gap(self.point), final=True)
        found = inner.objective.coefficients_of(self.best)
        regular = inner.is_well_conditioned() and not inner.objective.basis
        return Solution(found, certificate, inner.route, self.steps, regular=regular)
