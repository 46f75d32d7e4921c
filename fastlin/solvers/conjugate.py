"""Newton-CG (Lin, Weng and Keerthi, 2008): the Hessian only ever multiplies a vector."""

import math

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.rows import Rows
from fastlin.linalg.cg import Product, conjugate_gradients
from fastlin.linalg.tolerances import (
    CG_ACCURACY,
    EPS,
    GRAM_NOISE,
    HIDDEN_COST,
    LEAST_RCOND,
    NULL_SPACE_ACCURACY,
)
from fastlin.solvers.inner import InnerSolver
from fastlin.solvers.objective import Objective, Point
from fastlin.solvers.preconditioner import Preconditioner
from fastlin_ext import codes, compiled

MOST_PASSES = 10_000  # of one solve that must be exact
MOST_INEXACT_PASSES = 500
MOST_TIES = 100


def _product(rows: Rows, loss: int, objective: Objective) -> Product:
    origin, l2 = np.append(objective.shift[:-1], np.zeros(objective.family.outputs)), objective.l2

    def times(vector: Floats) -> Floats:
        image = rows.loss_gradient(loss, origin, vector)[1]
        compiled.add_penalty(image, vector, l2, len(l2), len(vector))
        return image

    return times


class ConjugateGradients(InnerSolver):
    def __init__(self, objective: Objective, most_passes: int = MOST_PASSES) -> None:
        self.objective, self.most_passes = objective, most_passes
        self.precondition: Preconditioner | None = None
        self.passes = self.least_steps = 0
        self.in_doubt = False  # whether a loose solve may have missed a weak direction
        self.enough, self.residual = math.inf, math.inf  # squared lengths

    @property
    def route(self) -> str:
        quadratic = self.objective.family.quadratic
        return "conjugate gradients" if quadratic else "Newton with conjugate gradients"

    def adopt(self, objective: Objective) -> None:
        self.objective, self.precondition, self.least_steps = objective, None, 0

    def _renew(self, point: Point, working: Rows) -> None:
        objective = self.objective
        self.precondition = Preconditioner(working, objective)
        self.then, self.cost_then = point.parameters, point.cost
        if self.precondition.rcond < LEAST_RCOND and not objective.precise:
            objective.precise = True
            objective.refresh(point)

    @property
    def _hidden(self) -> float:
        """A squared residual below which the weakest direction cannot hide anything that counts."""
        assert self.precondition
        return HIDDEN_COST * self.objective.baseline * self.precondition.least_eigenvalue

    def step(self, point: Point, state: Floats) -> Floats:
        objective, family = self.objective, self.objective.family
        where = objective.shift, point.parameters
        rows = objective.rows.derived(lambda block: family.product_rows(block, *where))
        if not self.precondition or (not family.quadratic and point.cost < 0.6 * self.cost_then):
            working = rows
            if family.outputs > 1:
                working = objective.rows.derived(lambda block: family.working_rows(block, *where))
            self._renew(point, working)
        assert self.precondition
        forcing = min(max(math.sqrt(state[codes.LENGTH]), 0.01), 0.3)
        exact = family.quadratic or self.in_doubt

        def goal(first: float) -> float:
            if family.quadratic:  # later steps only check the first
                self.enough = (
                    min(self.enough, CG_ACCURACY**2 * first) if not self.passes else self.enough
                )
                return min(self.enough, self._hidden)
            return min(forcing**2 * first, self._hidden if exact else math.inf)

        times, most = _product(rows, family.product_loss, objective), self.most_passes
        limits = (most, 0) if exact else (MOST_INEXACT_PASSES, self.least_steps)
        found = conjugate_gradients(times, self.precondition, point.gradient, goal, *limits)
        # A few steps remove only the steepest directions, and would pass for a short Newton step.
        self.least_steps = max(self.least_steps, found.steps // 2)
        self.passes += found.steps + 2
        self.residual, self.exhausted = found.last, found.steps >= most
        state[codes.NOISE] = EPS * math.sqrt(objective.baseline / self.precondition.rcond)
        step = found.solution
        return step - step.mean(axis=0) if family.outputs > 1 else step

    def confirm(self, point: Point, decrement: float) -> bool:
        if self.objective.has_moved(self.then, point.parameters):
            self.precondition = None
            return False
        self.in_doubt |= self.residual > self._hidden
        return self.residual <= self._hidden

    def escalate(self, point: Point) -> bool:
        if self.objective.precise and self.in_doubt:
            return False
        self.objective.precise = self.in_doubt = True
        self.precondition = None
        self.objective.refresh(point)
        return True

    def minimum_norm(self, parameters: Floats) -> Floats | None:
        assert self.precondition
        if not self.precondition.may_tie.any():
            return None
        known = self.precondition if self.objective.family.quadratic else None
        return shortest(self.objective, parameters, known)


def _level_by_level(objective: Objective, parameters: Floats, may_tie: Floats) -> Floats:
    """A categorical column's levels sum to the intercept, which takes what they share."""
    categories, parameters = objective.rows.X.categories(), parameters.copy()
    for category in np.unique(categories[categories >= 0]) if objective.fit_intercept else ():
        levels = np.flatnonzero((categories == category) & (may_tie > 0))
        if abs(objective.rows.spread().mean[levels].sum() - 1) < GRAM_NOISE * 1e-3:
            weights = objective.problem.metric[levels] ** 2
            shared = parameters[:, levels] @ weights / weights.sum()
            parameters[:, levels] -= shared[:, None]
            parameters[:, -1] += shared * (1 - objective.shift[levels].sum())
    return parameters


def shortest(
    objective: Objective, parameters: Floats, known: Preconditioner | None = None
) -> Floats:
    """The minimum-norm parameters with the same scores. It takes about one solve for each tie."""
    rows = objective.rows.features()
    precondition = known or Preconditioner(rows, objective)
    times = _product(rows, codes.SQUARED, objective)
    metric = np.append(objective.problem.metric**2 * precondition.may_tie, 0.0)
    size = np.append(precondition.squares, precondition.weight)

    def tie_near(gradient: Floats) -> Floats:
        """The part of a step along `gradient` that changes no score."""
        step = precondition.probe(gradient)
        tie = (
            step
            - conjugate_gradients(
                times, precondition, times(step), lambda first: CG_ACCURACY**2 * first, MOST_PASSES
            ).solution
        )
        real = np.vdot(tie, size * tie) > NULL_SPACE_ACCURACY**2 * np.vdot(step, size * step)
        return tie if real else 0 * tie

    def shortened(row: Floats) -> Floats:
        return (
            row
            - conjugate_gradients(
                lambda vector: metric * vector,
                tie_near,
                metric * row,
                lambda first: NULL_SPACE_ACCURACY**2 * first,
                MOST_TIES,
            ).solution
        )

    parameters = _level_by_level(objective, parameters, precondition.may_tie)
    return np.vstack([shortened(row[None]) for row in parameters])
