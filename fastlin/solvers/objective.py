"""A problem's cost, as Newton's method sees it: in the parameters of a pass about a shift."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastlin.arrays import Floats, shallow_copy
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.linalg.tolerances import STALE_SCORES
from fastlin.solvers.basis import Basis
from fastlin.solvers.hessian import hessian
from fastlin.solvers.normal_equations import NormalEquations
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients
from fastlin_ext import codes, compiled

PLATEAU_STEP = 0.1  # down an exponential, each of Newton's steps adds about 1 to a margin
LAST_MARGIN = 200.0  # past this, not even a value 1e40 times the others gives a row any curvature


@dataclass(slots=True)
class Point:
    parameters: Floats
    cost: float
    gradient: Floats  # of the loss and the L2 penalty
    hessian: Floats | None = None  # of the loss, if the same read gave it


def _to_second_order(
    family: Family, shift: Floats, parameters: Floats, block: MemoryRows
) -> tuple[Any, ...]:
    matrix = hessian(block, family, shift, parameters)
    return *block.loss_gradient(family.loss, shift, parameters), matrix


class Objective:
    """Vectors have an entry for each column and then one for the intercept."""

    unit = 1.0  # of a score, unless the loss is quadratic
    precise = False  # whether passes take twice the working precision
    with_hessian = False  # where a read costs more than the arithmetic, each gives one
    basis: Basis | None = None  # if the columns have proved too collinear for a Hessian

    def __init__(self, problem: Problem, sample: Rows | None = None, on_gram: bool = False) -> None:
        """`sample` may stand in for the rows in describing the columns."""
        rows, family, intercept = problem.rows, problem.family, problem.fit_intercept
        self.rows, self.family, self.fit_intercept = rows, family, intercept
        self.equations = NormalEquations.of(rows, intercept) if on_gram else None
        self.reach: Floats  # the most that a unit of each parameter moves a score; zero holds it
        if family.quadratic:  # its curvature never changes, so a typical move says enough
            spread = rows.spread()
            self.spread = spread
            self.shift, self.reach = spread.mean * intercept, spread.size(intercept).copy()
            unit = float(self.reach[-1] or abs(self.shift[-1]) or 1.0)
            self.reach[-1] = intercept
            self.reach /= unit
        else:
            summary = rows.known[1] or (sample or rows).summary()
            if sample is not rows and not summary.deviation[:-1].all():
                summary = rows.summary()  # a column may be constant in the sample alone
            self.spread, self.shift = summary, summary.shift * intercept
            self.reach = summary.reach(self.shift) * (summary.deviation > 0 if intercept else 1)
            self.shift[-1] *= family.of_residuals
            self.reach[-1], self.unit = intercept, family.score_unit(rows)
            self.reach /= self.unit
        self.null_parameters = np.zeros((family.outputs, rows.columns + 1))
        intercepts, self.baseline = family.null_model(rows, intercept)
        self.null_parameters[:, -1] = intercepts - self.shift[-1]
        if problem.bounds:
            self.null_parameters[:, :-1] = problem.bounds.clipped(np.zeros(rows.columns))
        self._adopt(problem)

    def _adopt(self, problem: Problem) -> None:
        self.problem = problem
        self.l2 = np.concatenate((problem.l2, (0.0,)))
        self.l1 = None if problem.is_smooth else np.concatenate((problem.l1, (0.0,)))

    def with_penalty_of(self, problem: Problem) -> Objective:
        other = shallow_copy(self)
        other._adopt(problem)
        return other

    @cached_property
    def lengths(self) -> Floats:
        """Of the columns, at a typical curvature."""
        weight = self.rows.total_weight() * self.family.typical_curvature(self.rows)
        return math.sqrt(weight) * self.spread.size(self.fit_intercept)[:-1]

    def measure_all_rows(self) -> None:
        """A sample may have missed a far-out value."""
        self.spread = summary = self.rows.summary()
        self.reach = np.append(
            summary.reach(self.shift)[:-1] / self.unit * (self.reach[:-1] > 0), self.reach[-1]
        )
        self.__dict__.pop("lengths", None)

    def _loss_on_gram(self, equations: NormalEquations, parameters: Floats) -> tuple[float, Floats]:
        """The shift is the centre, so the intercept has no part in the slopes."""
        coef, score, gradient = parameters[0, :-1], parameters[0, -1], np.empty(parameters.shape)
        gradient[0, :-1] = slopes = equations.gram @ coef - equations.cross[0]
        gradient[0, -1] = equations.weight * score
        squares = float(equations.squares[0] + (slopes - equations.cross[0]) @ coef)
        return 0.5 * (max(squares, 0.0) + equations.weight * score * score), gradient

    def at(self, parameters: Floats) -> Point:
        loss, matrix = self.family.loss, None
        if self.precise:
            cost, gradient = self.rows.precise_loss_gradient(loss, self.shift, parameters)
        elif self.equations:
            cost, gradient = self._loss_on_gram(self.equations, parameters)
        elif self.with_hessian and not self.basis:
            task = partial(_to_second_order, self.family, self.shift, parameters)
            cost, gradient, matrix = self.rows.reduce(
                task, lambda a, b: tuple(map(operator.add, a, b, strict=False))
            )
        else:
            cost, gradient = self.rows.loss_gradient(loss, self.shift, parameters)
        cost += compiled.add_penalty(gradient, parameters, self.l2, len(self.l2), len(parameters))
        if self.l1 is not None:
            gradient *= self.reach > 0
            cost += sum(np.abs(parameters).dot(self.l1).tolist())
        return Point(parameters, cost, gradient, matrix)

    def moved_from(self, earlier: Objective, point: Point) -> Point:
        """A point of the same loss under another penalty, with no new pass."""
        parameters, gradient, change = point.parameters, point.gradient.copy(), self.l2 - earlier.l2
        cost = compiled.add_penalty(gradient, parameters, change, len(change), len(parameters))
        if self.l1 is not None and earlier.l1 is not None:
            cost += float(np.abs(parameters).sum(axis=0) @ (self.l1 - earlier.l1))
        return Point(parameters, point.cost + cost, gradient)

    def refresh(self, point: Point, parameters: Floats | None = None) -> None:
        """Evaluate a point again in place, after a change in how that is done."""
        new = self.at(point.parameters if parameters is None else parameters)
        point.parameters, point.cost = new.parameters, new.cost
        point.gradient, point.hessian = new.gradient, new.hessian

    def start(self, guess: Floats | None) -> Point:
        """At the guess, unless the model with no features is better."""
        point = None if guess is None else self.at(guess)
        if point is None or not point.cost <= self.baseline:
            point = self.at(self.null_parameters)
        if not math.isfinite(point.cost):
            self.rows.require_finite()
        return point

    def parameters_of(self, start: Coefficients) -> Floats:
        parameters = (start if len(start.coef) == 1 else start.centred()).at(self.shift)
        if self.l1 is not None:
            parameters[:, :-1] = start.coef
        parameters *= self.reach > 0
        if self.problem.bounds:
            parameters[:, :-1] = self.problem.bounds.clipped(parameters[:, :-1])
        return parameters

    def coefficients_of(self, parameters: Floats) -> Coefficients:
        """With many classes, the best of those that differ by the same amount in every class."""
        unshift = Coefficients.precisely_of if self.precise else Coefficients.of
        if len(parameters) == 1:
            return unshift(parameters, self.shift)
        shared = parameters.mean(axis=0)
        if self.l1 is not None:  # the least penalty is at a median (Li and Osher, 2009)
            shares = np.linspace(-1, 1, len(parameters) + 1).round(12)[:, None]
            pulls = np.where(shares * self.l1 != 0, shares * self.l1 / self.l2, 0.0)
            shared = np.sort(np.vstack((parameters, shared + pulls)), axis=0)[len(parameters)]
        if bounds := self.problem.bounds:
            coef = parameters[:, :-1]
            shared[:-1] = shared[:-1].clip(
                coef.max(axis=0) - bounds.high, coef.min(axis=0) - bounds.low
            )
        found = unshift(parameters - shared, self.shift)
        if bounds:
            bounds.snap(found.coef, shared[:-1])
        return Coefficients(found.coef, found.intercept - found.intercept.mean())

    def exact_cost(self, found: Coefficients) -> float:
        """Of the coefficients just as they are, which a shift would round."""
        unshifted = shallow_copy(self)
        unshifted.shift, unshifted.precise = 0 * self.shift, True
        return unshifted.at(found.at(unshifted.shift)).cost

    def lifts_a_row(self, parameters: Floats, step: Floats) -> bool:
        """Whether a step adds to some row's margin, however little it does to the coefficients.

        Giants that cancel make such a plateau, and much may be gained at its end.
        """
        family, shift = self.family, self.shift

        def task(block: MemoryRows) -> bool:
            scores, change = (block.X.precise_scores(shift, one) for one in (parameters, step))
            now, then = (family.margins(block.labelled, one) for one in (scores, scores - change))
            lifted = (then - now > PLATEAU_STEP) & (now < LAST_MARGIN)
            return bool(lifted[block.row_weights > 0].any())

        return self.precise and not family.quadratic and self.rows.reduce(task, operator.or_, 12)

    def has_moved(self, then: Floats, now: Floats) -> bool:
        """Whether the curvature at one point may say little about that at the other."""
        far = (np.abs(now - then) * self.reach).max() > STALE_SCORES
        return bool(far) and not self.family.quadratic


def new_state(objective: Objective, tolerance: float) -> Floats:
    """The scalars of Newton's method."""
    state = np.zeros(codes.SCALARS)
    state[codes.TOLERANCE], state[codes.COST_UNIT] = tolerance, objective.baseline or 1.0
    state[codes.LENGTH] = state[codes.DECREMENT] = math.inf
    state[codes.LEFTOVER] = 1.0
    return state
