"""L1 penalties for any loss: proximal Newton steps on a working set (Massias et al., 2018).

A pass gives the gradient in every column. The nonzero coefficients, and the zeros that most want
to move, form a small quadratic that is minimised exactly. The duality gap says when to stop.
"""

import itertools
import math

import numpy as np

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.matrix.sparse import Sparse
from fastlin.solvers.basis import Centred
from fastlin.solvers.lasso.bowl import Bowl, nearly_tied, root_of
from fastlin.solvers.lasso.by_columns import sweep_sparse
from fastlin.solvers.lasso.quadratic import Quadratic
from fastlin.solvers.logistic.separation import (
    report_separation,
    separating_direction,
)
from fastlin.solvers.problem import Coefficients, Limits, Objective, Solution, best_constant
from fastlin_ext import compiled
from fastlin_ext.codes import SQUARED

MOST_GRAM_COLUMNS = 600
MOST_CHEAP_COLUMNS, MOST_CHEAP_WORK = 220, 5e8
LARGEST_WORKING_SET = 2500
LEAST_WORKING_SET = 100
MOST_CHEAP_FACTOR = 1500
MOST_UNSWEPT = 300  # nonzero coefficients; past this, sparse columns are swept before the next step
SETTLED = 1e-24  # of the cost: a coordinate that would gain less has 12 digits
UNFINISHED = "The duality gap had not closed after max_iter steps. Raise max_iter, or the penalty."


def fits_on_gram(design: Rows) -> bool:
    """Whether one Gram matrix of all the columns is cheaper than working sets."""
    tall = design.columns <= design.rows or not isinstance(design.X, Dense)
    return design.columns <= (MOST_GRAM_COLUMNS if tall else LEAST_WORKING_SET)


class Proximal:
    """One data set. Each `solve` starts from the last, so a path of penalties is cheap."""

    def __init__(
        self, design: Rows, objective: Objective, warm: Coefficients | None = None
    ) -> None:
        self.design, self.objective = design, objective
        self.squared = objective.loss == SQUARED
        columns, intercept = design.columns, objective.fit_intercept
        self.centred = None
        # If only a few columns count, as is usual with L1, working sets cost less.
        large = columns > MOST_CHEAP_COLUMNS and design.rows * columns**2 > MOST_CHEAP_WORK
        dear = large and isinstance(design.X, Dense) and not design.known[0]
        if self.squared and fits_on_gram(design) and not dear:
            self.centred = Centred.of(design.moments(), columns, intercept)
        spread = design.spread()
        self.weight = design.total_weight()
        self.scale = design.scaling(objective.scaling).scale
        self.shift = spread.mean * intercept
        # The lengths of the columns, and of the residuals of the model with no features.
        self.size = math.sqrt(self.weight) * spread.size(intercept)
        self.usable = self.size[:-1] > 0
        self.parameters = np.zeros((objective.outputs, columns + 1))
        if self.squared:
            self.baseline = 0.5 * float(self.size[-1]) ** 2
        else:
            totals = design.class_totals(max(objective.outputs, 2))
            self.parameters[:, -1], self.baseline = best_constant(totals, intercept)
            self.shift[-1] = 0.0
            self.size[-1] = math.sqrt(2 * self.baseline)
        if warm is not None:
            self.parameters = warm.at(self.shift) * np.append(self.usable, intercept)
            if objective.positive:
                self.coef.clip(min=0.0, out=self.coef)
        self.bowl: Bowl | None = None
        self.stale = True  # whether the bowl is too unlike the loss here
        self.needs_root = False
        self.promised = math.inf  # what the last step was to gain
        self.rcond = 0.0
        self.move_to(self.parameters)
        if not math.isfinite(self.loss):
            design.require_finite()

    @property
    def coef(self) -> Floats:
        return self.parameters[:, :-1]

    def _evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        if self.centred is None:
            loss, gradient = self.design.loss_gradient(self.objective.loss, self.shift, parameters)
        else:
            point, score = parameters.copy(), parameters[0, -1]
            point[0, -1] = -1.0
            gradient = point @ self.centred.scatter
            loss = 0.5 * (max(float(np.vdot(point, gradient)), 0.0) + self.weight * score**2)
            gradient[0, -1] = self.weight * score
        gradient[:, :-1] *= self.usable
        gradient[:, -1] *= self.objective.fit_intercept
        return loss, gradient

    def move_to(self, parameters: Floats) -> None:
        self.parameters = parameters
        self.loss, self.gradient = self._evaluate(parameters)

    def most_urgent(self, eagerness: Floats, count: int) -> Array:
        """The working set: the nonzero coefficients, and the zeros that would gain the most."""
        most = min(max(LARGEST_WORKING_SET // len(self.parameters), 10), int(self.usable.sum()))
        support = self.coef.any(axis=0)
        nonzero = np.count_nonzero(support)
        count = max(count, int(1.6 * nonzero))
        columns = self.design.columns
        if self.squared and 0.55 * columns < count and columns < self.design.rows:
            count = most  # one last Gram matrix, rather than several nearly as large
        count = min(count, most)
        urgency = np.where(self.usable, eagerness / self.size[:-1], -np.inf)
        if 1.1 * nonzero < most:  # otherwise the support is taken in turns
            urgency[support] = np.inf
        return np.sort(np.argpartition(-urgency, count - 1)[:count])

    def _choose(self, l1: Floats, l2: Floats) -> tuple[Array, bool]:
        """The working set, and whether any zero outside the present one wants to move."""
        if self.bowl and len(self.bowl.working) == np.count_nonzero(self.usable):
            return self.bowl.working, False
        if self.centred or len(self.usable) <= LEAST_WORKING_SET // len(self.parameters):
            return np.flatnonzero(self.usable), True
        coef = self.coef
        slope = self.gradient[:, :-1] + l2 * coef
        push = self.objective.push(slope)
        eagerness = np.where(coef != 0, np.abs(slope + l1 * np.sign(coef)), push - l1).max(axis=0)
        # Zeros on the edge of moving may tie with the others, so they join too if there is room.
        support, margin = coef.any(axis=0), 1e-7 * l1
        held = np.count_nonzero(self.usable & (support | (np.abs(eagerness) <= margin)))
        roomy = held * len(coef) < 0.8 * LARGEST_WORKING_SET
        wanted = self.usable & (support | (eagerness > (-margin if roomy else margin)))
        if self.bowl:
            wanted[self.bowl.working] = False
            if not wanted.any():
                return self.bowl.working, False
        count = max(LEAST_WORKING_SET, int(1.2 * held) if roomy else 0)
        return self.most_urgent(eagerness, count), bool(wanted.any())

    def bend(self, working: Array) -> Bowl:
        """The loss's second-order model here, in the working columns."""
        intercept = self.objective.fit_intercept
        if self.centred:
            self.bowl = Bowl.of_moments(self.centred, working)
        else:
            parameters = None if self.squared else self.parameters
            self.bowl = Bowl.of_rows(self.design, self.shift, parameters, working, intercept)
        if self.needs_root:
            self.bowl.root = root_of(self.design, self.shift, working, intercept)
        self.stale = False
        return self.bowl

    def quadratic(self, bowl: Bowl) -> Quadratic:
        return bowl.quadratic(self.parameters, self.gradient, self.objective.positive)

    def _step(self, bowl: Bowl, l1: Floats, l2: Floats, roughly: bool) -> None:
        """Move to the bottom of the bowl, or as far as lowers the cost."""

        def penalty(parameters: Floats) -> float:
            sizes = np.abs(parameters[:, :-1])
            return float(np.vdot(sizes, l1 + 0.5 * l2 * sizes))

        start = self.parameters
        quadratic = self.quadratic(bowl)
        penalties = bowl.for_each(l1), bowl.for_each(l2)
        if not (roughly and quadratic.approach(*penalties)):
            quadratic.minimise(*penalties, SETTLED * self.baseline)
        end = bowl.moved(start, self.gradient, quadratic.coef)
        self.rcond = quadratic.rcond
        if self.rcond < 1e-5:  # the Gram matrix's gradient has too few digits
            self.centred = None
        before = penalty(start)
        promise = before - penalty(end) - float(np.vdot(self.gradient, end - start))
        cost = self.loss + before
        for halvings in range(40):
            loss, gradient = self._evaluate(end)
            enough = cost * (1 + 1e-12) - 1e-4 * promise / 2**halvings
            if (self.squared and bowl.root is None) or loss + penalty(end) <= enough:
                self.parameters, self.loss, self.gradient = end, loss, gradient
                break
            end = (start + end) / 2
        self.stale |= not self.squared and (promise > 1e-4 * cost or promise > 0.01 * self.promised)
        self.promised = promise

    def _sweep(self, l1: Floats, l2: Floats) -> None:
        assert isinstance(self.design, MemoryRows)
        problem = self.size[:-1] ** 2, l1, l2, self.objective.positive, SETTLED * self.baseline
        self.move_to(sweep_sparse(self.design, self.shift, self.parameters, *problem))
        self.promised = math.inf

    def _gap(self, l1: Floats, l2: Floats) -> float:
        point = self.parameters, self.gradient, len(l1), len(self.parameters)
        kind = self.objective.positive, self.squared
        return float(compiled.duality_gap(*point, l1, l2, self.size, self.loss, *kind))

    def _gap_is_blind(self, l1: Floats) -> bool:
        """Whether the slopes' rounding is too near their penalties for the gap to show much."""
        if not (self.squared and self.rcond < 1e-5):
            return False
        terms = np.abs(self.coef[0]) @ self.size[:-1] + self.size[-1]
        return bool((EPS * terms * self.size[:-1] > 1e-5 * l1).any())

    def _outgrew_matrix(self) -> bool:
        """Whether to go on with QR: the bowl is singular, and not just from columns that tie."""
        if self.needs_root or not (self.squared and self.rcond < 1e-12 and self.coef.any()):
            return False
        support = np.flatnonzero(self.coef[0])
        return nearly_tied(root_of(self.design, self.shift, support, self.objective.fit_intercept))

    def _is_done(self, gap: float, allowed: float, wanting: bool, in_turns: bool) -> bool:
        if in_turns and gap <= allowed:
            return True
        # Rounding in the gradient can hold the gap open after the last step that gains.
        at_rest = self.promised <= 1e-15 * self.baseline and gap <= 1e-4 * self.baseline
        return not wanting and (at_rest or gap <= allowed * (1 if self.squared else 1e-3))

    def solve(self, l1: Floats, l2: Floats, limits: Limits) -> Solution:
        """For these penalties on the scaled weights."""
        l1, l2 = l1 * self.scale, l2 * self.scale**2
        self.promised = math.inf
        sparse = isinstance(self.design, MemoryRows) and isinstance(self.design.X, Sparse)
        may_sweep = self.squared and sparse and not self.centred and self.design.rows < 2**31
        for steps in itertools.count():
            working, wanting = self._choose(l1, l2)
            gap = self._gap(l1, l2)
            in_turns = int(np.count_nonzero(self.coef.any(axis=0))) > len(working)
            blind = steps > 0 and not wanting and self._gap_is_blind(l1)
            allowed = -1.0 if blind else limits.tolerance * self.baseline
            converged = not len(working) or (
                steps > 0 and self._is_done(gap, allowed, wanting, in_turns)
            )
            if steps and (blind or not (converged or wanting)) and self._outgrew_matrix():
                self.needs_root = self.stale = True
                converged = False
            out_of_steps = steps >= limits.most_steps * (10 if in_turns else 1)
            if converged or out_of_steps or not math.isfinite(gap):
                break
            if may_sweep and np.count_nonzero(self.coef) > MOST_UNSWEPT:
                self._sweep(l1, l2)
                may_sweep = False
                continue
            bowl = self.bowl
            if not bowl or self.stale or working is not bowl.working:
                bowl = self.bend(working)
            # A large factor is wasted on a working set that the next step will change.
            self._step(bowl, l1, l2, roughly=wanting and len(bowl.matrix) > MOST_CHEAP_FACTOR)
            if limits.report:
                limits.report(steps + 1, self.loss / self.weight)
        way = "one Gram matrix, as columns are few" if self.centred else "working sets"
        return Solution(
            Coefficients.of(self.parameters, self.shift),
            self.scale,
            f"coordinate descent and Newton on {way}",
            steps,
            converged,
            None if converged else UNFINISHED,
            gap=gap / self.weight,
        )

    def _may_tie(self, bowl: Bowl, l1: Floats) -> bool:
        """Whether the columns that are nonzero, or about to be, may depend on each other."""
        if bowl.root is not None:  # the Gram matrix must not take for tied what QR tells apart
            return not nearly_tied(bowl.root)
        on_edge = np.abs(self.gradient[:, :-1]) >= l1 * (1 - 1e-6)
        unfactored = len(bowl.matrix) > MOST_CHEAP_FACTOR
        return unfactored or self.rcond < 1e-9 or bool((on_edge & (self.coef == 0)).any())

    def shortest(self, line: Coefficients, l1: Floats, l2: Floats) -> Coefficients:
        """Of the solutions that tie with the last one, which is `line`, the shortest."""
        if (bowl := self.bowl) and self._may_tie(bowl, l1 * self.scale):
            quadratic = self.quadratic(bowl)
            quadratic.shorten(*map(bowl.for_each, (l1 * self.scale, l2, self.scale)))
            line = Coefficients.of(
                bowl.moved(self.parameters, self.gradient, quadratic.coef), self.shift
            )
        if len(line.coef) == 1:
            return line
        centred = line.centred()
        return Coefficients(np.where(l1 > 0, line.coef, centred.coef), centred.intercept)


def solve_sparse(
    design: Rows, objective: Objective, limits: Limits, warm: Coefficients | None = None
) -> Solution:
    """One target, or one classifier, with an L1 penalty."""
    assert objective.l1 is not None
    solver = Proximal(design, objective, warm)
    solution = solver.solve(objective.l1, objective.l2, limits)
    solution.line = solver.shortest(solution.line, objective.l1, objective.l2)
    direction = None if solver.squared else separating_direction(design, objective, solution.line)
    return report_separation(design, objective, solution, direction)
