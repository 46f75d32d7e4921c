"""Newton-CG (Lin, Weng and Keerthi, 2008): the Hessian only ever multiplies a vector."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from fastlin.arrays import Floats, shallow_copy
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.linalg.cg import Product, conjugate_gradients
from fastlin.linalg.tolerances import (
    CG_ACCURACY,
    EPS,
    HIDDEN_COST,
    LEAST_RCOND,
    NULL_SPACE_ACCURACY,
)
from fastlin.matrix.losses import SQUARED, Loss
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.class_blocks import ClassBlocks, principal_axes
from fastlin.solvers.inner import InnerSolver
from fastlin.solvers.objective import Objective, Point
from fastlin.solvers.preconditioner import Preconditioner
from fastlin.solvers.quasi_newton import MemorylessBFGS
from fastlin_ext import codes, compiled

MOST_PASSES = 10_000  # of one solve that must be exact
MOST_INEXACT_PASSES = 500
MOST_NULL_VECTORS = 100
PASSES_A_STEP = 4  # of quasi-Newton, that count as one of Newton's
# Of the cost:
STALE_SHARE, SETTLED_SHARE = 0.4, 0.95  # of what it was at the last preconditioner
SETTLING = 1e-3  # a decrement at which the curvature has all but stopped changing
ROUGH_NOISE = 1e-11  # a decrement that gradients in float32 can still resolve
SAFETY = 10.0  # by which a preconditioned gradient may understate the error, on word counts


def _product(rows: Rows, loss: Loss, objective: Objective) -> Product:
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
        self.blocks: ClassBlocks | None = None
        self.passes = self.least_steps = 0
        self.careful = False  # whether a loose solve may have missed a weak direction
        self.enough, self.residual = math.inf, math.inf  # squared lengths

    @property
    def route(self) -> str:
        quadratic = self.objective.family.quadratic
        return "conjugate gradients" if quadratic else "Newton with conjugate gradients"

    def adopt(self, objective: Objective) -> None:
        self.objective, self.precondition, self.least_steps = objective, None, 0

    @cached_property
    def _axes(self) -> Floats | None:
        return principal_axes(self.objective) if self.objective.family.outputs > 1 else None

    def _product_rows(self, point: Point) -> Rows:
        family, where = self.objective.family, (self.objective.shift, point.parameters)
        rough = not self.careful and self._axes is not None

        def at_point(block: MemoryRows) -> MemoryRows:
            X = block.X.roughly() if rough else block.X
            return family.product_rows(block.with_features(X), *where)

        return self.objective.rows.derived(at_point)

    def _renew(self, point: Point, product_rows: Rows) -> None:
        objective, family = self.objective, self.objective.family

        def preconditioner(output: int | None) -> Preconditioner:
            rows = product_rows.derived(lambda block: family.working_rows(block, output))
            return Preconditioner(rows, objective)

        self.precondition = preconditioner(None)
        # Rows that dominate the curvature of some classes may have none for the others.
        apart = range(family.outputs) if family.outputs > 1 and self.careful else ()
        self.by_class = list(map(preconditioner, apart))
        axes = None if self.careful else self._axes
        self.blocks = None if axes is None else ClassBlocks.of(product_rows, objective, axes)
        self.then, self.cost_then = point.parameters, point.cost
        self.rcond = min(one.rcond for one in (self.precondition, *self.by_class))
        if self.rcond < LEAST_RCOND and not objective.precise:
            objective.precise = True
            objective.refresh(point)

    def _preconditioned(self, gradient: Floats) -> Floats:
        assert self.precondition
        if not self.by_class:
            return (self.blocks or self.precondition)(gradient)
        return np.vstack([own(row[None]) for own, row in zip(self.by_class, gradient, strict=True)])

    @property
    def _hidden(self) -> float:
        """A squared residual below which the weakest direction cannot hide anything that counts."""
        assert self.precondition
        return HIDDEN_COST * self.objective.baseline * self.precondition.least_eigenvalue

    def _is_stale(self, point: Point, decrement: float) -> bool:
        """Whether the cost has fallen far since the last preconditioner, or will fall no more."""
        share = SETTLED_SHARE if decrement < SETTLING * point.cost else STALE_SHARE
        return point.cost < share * self.cost_then and not self.objective.family.quadratic

    def _error(self, steepest: Floats) -> float:
        """In a score, going by a preconditioned gradient."""
        return SAFETY * float((np.abs(steepest).max(axis=0) * self.objective.reach).max())

    def approach(self, point: Point, tolerance: float) -> Iterator[Point]:
        objective = rough = self.objective
        if objective.family.quadratic or self.careful or not objective.l2[:-1].all():
            return
        self._renew(point, self._product_rows(point))
        if not self.precondition or self.precondition.any_faint or objective.precise:
            return
        if self._axes is not None:
            rough = shallow_copy(objective)
            rough.rows = objective.rows.derived(lambda b: b.with_features(b.X.roughly()))
        walk, goal = MemorylessBFGS(point, self._preconditioned), HIDDEN_COST * point.cost
        while walk.is_quick and not self.precondition.any_faint:
            if walk.decrement < min(goal, HIDDEN_COST * point.cost):
                if (error := self._error(walk.steepest)) <= tolerance / 2:
                    break
                goal = walk.decrement * max((tolerance / error) ** 2, 1e-4)
            if not walk.advance(rough if walk.decrement > ROUGH_NOISE * point.cost else objective):
                break
            point, self.passes = walk.point, self.passes + 1
            if self._is_stale(point, walk.decrement):
                self._renew(point, self._product_rows(point))
                walk.restart(self._preconditioned)
            if self.passes % PASSES_A_STEP == 0:
                yield point
        yield point

    def step(self, point: Point, state: Floats) -> Floats:
        objective, family = self.objective, self.objective.family
        rows = self._product_rows(point)
        if not self.precondition or self._is_stale(point, state[codes.DECREMENT]):
            self._renew(point, rows)
        assert self.precondition
        forcing = min(max(state[codes.LENGTH], 0.01), 0.3)
        exact = family.quadratic or self.careful
        # Rounding leaves some of the gradient in the null space, where no step can remove it.
        floor = (100 * EPS) ** 2 * objective.baseline * self.precondition.unpenalised.any()

        def goal(first: float) -> float:
            if family.quadratic:  # later steps only check the first
                self.enough = (
                    min(self.enough, CG_ACCURACY**2 * first) if not self.passes else self.enough
                )
                return max(min(self.enough, self._hidden), floor)
            return max(min(forcing**2 * first, self._hidden if exact else math.inf), floor)

        times, most = _product(rows, family.product_loss, objective), self.most_passes
        limits = (most, 0) if exact else (MOST_INEXACT_PASSES, self.least_steps * (not floor))
        found = conjugate_gradients(times, self._preconditioned, point.gradient, goal, *limits)
        # A few steps remove only the steepest directions, and would pass for a short Newton step.
        self.least_steps = max(self.least_steps, found.steps // 2)
        self.passes += found.steps + 2
        self.exhausted = found.steps >= most
        by_penalty = self.precondition.bound(found.residual) * self.precondition.least_eigenvalue
        self.residual = min(found.last, by_penalty)
        state[codes.NOISE] = EPS * math.sqrt(objective.baseline / self.rcond)
        step = self.precondition.without_null(found.solution)
        # The residual's length hides errors in weak directions, which the next step would show.
        sizes = [(np.abs(one) * objective.reach).max() for one in (found.correction, step)]
        state[codes.LEAST_PACE] = sizes[0] / sizes[1] if sizes[1] else 0.0
        return step - step.mean(axis=0) if family.outputs > 1 else step

    def confirm(self, point: Point, decrement: float) -> bool:
        if self.objective.has_moved(self.then, point.parameters):
            self.precondition = None
            return False
        assert self.precondition
        faint = self.precondition.any_faint and self.objective.family.outputs > 1
        if self.careful or not (faint or self.residual > self._hidden):
            return self.residual <= self._hidden
        self.careful, self.precondition = True, None if faint else self.precondition
        return False

    def certify(self, point: Point, tolerance: float) -> tuple[Floats, Certificate] | None:
        """With a firm penalty, the new gradient shows the error, which saves a last solve."""
        objective = self.objective
        if objective.family.quadratic or self.careful:
            return None
        if not self.precondition or objective.has_moved(self.then, point.parameters):
            self._renew(point, self._product_rows(point))
        assert self.precondition
        if self.precondition.any_faint:
            return None
        error = self._error(self._preconditioned(point.gradient))
        decrement = self.precondition.bound(point.gradient)
        small = error <= tolerance and decrement <= HIDDEN_COST * point.cost
        return (point.parameters, Certificate(True, decrement)) if small else None

    def escalate(self, point: Point) -> bool:
        if self.objective.precise and self.careful:
            return False
        self.objective.precise = self.careful = True
        self.precondition = None
        self.objective.refresh(point)
        return True

    def minimum_norm(self, parameters: Floats) -> Floats | None:
        known = self.precondition
        assert known
        if known.unpenalised.any():
            reusable = known if self.objective.family.quadratic else None
            return minimum_norm(self.objective, known.without_null(parameters), reusable)
        return known.without_null(parameters) if known.null.size else None


def minimum_norm(
    objective: Objective, parameters: Floats, known: Preconditioner | None = None
) -> Floats:
    """The minimum-norm parameters with the same scores.

    Each null vector that the preconditioner does not know takes about one solve.
    """
    rows = objective.rows.features()
    precondition = known or Preconditioner(rows, objective)
    times = _product(rows, SQUARED, objective)
    metric = np.append(precondition.metric * precondition.unpenalised, 0.0)
    size = np.append(precondition.squares, precondition.weight)

    def null_part(gradient: Floats) -> Floats:
        """The part of a step along `gradient` that changes no score."""
        null = step = precondition.probe(gradient)
        length = float(np.vdot(step, size * step))
        # The first is mostly enough to find none. One solve's error would pass for null.
        for accuracy in NULL_SPACE_ACCURACY / 10, CG_ACCURACY, CG_ACCURACY:
            enough = partial(min, accuracy**2 * length)
            found = conjugate_gradients(times, precondition, times(null), enough, MOST_PASSES)
            null = precondition.without_null(null - found.solution)
            if not np.vdot(null, size * null) > NULL_SPACE_ACCURACY**2 * length:
                return 0 * null
        return null

    def projected(row: Floats) -> Floats:
        def goal(first: float) -> float:
            return NULL_SPACE_ACCURACY**2 * float(np.vdot(row, metric * row))

        return (
            row
            - conjugate_gradients(
                metric.__mul__, null_part, metric * row, goal, MOST_NULL_VECTORS
            ).solution
        )

    parameters = precondition.without_null(parameters)
    if not (precondition.unpenalised & ~precondition.explained).any():
        return parameters
    # Coefficients that are in no null vector may be far larger, and would drown the others.
    noise = np.random.default_rng(0).normal(size=(1, len(size)))
    null = np.square(null_part(noise * np.sqrt(size))[0]) * size
    metric *= null > NULL_SPACE_ACCURACY**2 * 1e-4 * null.sum()
    return np.vstack([projected(row[None]) for row in parameters])
