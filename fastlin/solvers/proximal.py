"""L1 penalties for any loss: proximal Newton steps on a working set (Massias et al., 2018).

A pass gives the gradient in every column. The nonzero coefficients, and the zeros that most want
to move, form a small quadratic that is minimised exactly. The duality gap says when to stop.
"""

import math

import numpy as np

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.dense import Dense
from fastlin.data.design import Design, stacked_triangle
from fastlin.solvers.basis import Centred
from fastlin.solvers.curvature import hessian
from fastlin.solvers.problem import Limits, Line, Objective, Solution, best_constant
from fastlin.solvers.quadratic import Quadratic
from fastlin.solvers.separation import separating_direction, separation_message
from fastlin_ext import compiled
from fastlin_ext.codes import SQUARED

MOST_GRAM_COLUMNS = 600
LARGEST_WORKING_SET = 2500
LEAST_WORKING_SET = 100
SETTLED = 1e-24  # of the cost: a coordinate that would gain less has 12 digits


def fits_on_gram(design: Design) -> bool:
    """Whether one Gram matrix of all the columns is cheaper than working sets."""
    tall = design.columns <= design.rows or not isinstance(design.X, Dense)
    return design.columns <= (MOST_GRAM_COLUMNS if tall else LEAST_WORKING_SET)


class Proximal:
    """One data set. Each `solve` starts from the last, so a path of penalties is cheap."""

    def __init__(self, design: Design, objective: Objective, warm: Line | None = None) -> None:
        self.design, self.objective = design, objective
        self.squared, columns = objective.loss == SQUARED, design.columns
        self.centred = None
        if self.squared and fits_on_gram(design):
            self.centred = Centred.of(design.moments(), columns, objective.fit_intercept)
        spread, self.weight = design.spread(), design.total_weight()
        self.scale = design.scaling(objective.scaling).scale
        self.shift = spread.mean * objective.fit_intercept
        self.size = math.sqrt(self.weight) * np.hypot(spread.deviation, spread.mean - self.shift)
        self.parameters = np.zeros((objective.outputs, columns + 1))
        if self.squared:
            self.baseline = 0.5 * float(self.size[-1]) ** 2
        else:
            self.shift[-1] = 0.0
            totals = design.class_totals(max(objective.outputs, 2))
            self.parameters[:, -1], self.baseline = best_constant(totals, objective.fit_intercept)
        if warm is not None:
            self.parameters = warm.at(self.shift) * np.append(
                self.size[:-1] > 0, objective.fit_intercept
            )
            if objective.positive:
                self.parameters[:, :-1].clip(min=0.0, out=self.parameters[:, :-1])
        self.working, self.matrix, self.lean = (
            np.empty(0, np.intp),
            np.empty((0, 0)),
            np.empty((0, 0)),
        )
        self.needs_root, self.promised = False, math.inf
        self.root: Floats | None = None
        self.per_intercept, self.stale = np.empty((0, 0)), True
        self.loss, self.gradient = self._evaluate(self.parameters)
        if not math.isfinite(self.loss):
            design.require_finite()

    def _evaluate(self, parameters: Floats) -> tuple[float, Floats]:
        if self.centred is None:
            loss, gradient = self.design.loss_gradient(self.objective.loss, self.shift, parameters)
        else:
            point = np.append(parameters[0, :-1], -1.0)
            pull = self.centred.scatter @ point
            loss = 0.5 * (max(float(point @ pull), 0.0) + self.weight * parameters[0, -1] ** 2)
            gradient = np.append(pull[:-1], self.weight * parameters[0, -1])[None]
        gradient[:, :-1] *= self.size[:-1] > 0
        return loss, gradient

    def _choose(self, l1: Floats, l2: Floats) -> tuple[Array, bool]:
        """The working set, and whether any zero outside the present one wants to move."""
        coef = self.parameters[:, :-1]
        slope = self.gradient[:, :-1] + l2 * coef
        push = -slope if self.objective.positive else np.abs(slope)
        eager = (np.where(coef != 0, np.abs(slope + l1 * np.sign(coef)), push - l1)).max(axis=0)
        usable, support = self.size[:-1] > 0, coef.any(axis=0)
        wanted = usable & (support | (eager > -1e-7 * l1))
        wanted[self.working] = False
        if len(self.working) and not wanted.any():
            return self.working, False
        urgency = np.where(usable, eager / np.where(usable, self.size[:-1], 1.0), -np.inf)
        most = max(LARGEST_WORKING_SET // len(coef), 10)
        count = max(LEAST_WORKING_SET, int(1.6 * np.count_nonzero(support)))
        if 1.1 * np.count_nonzero(support) < most:  # otherwise the support is taken in turns
            urgency[support] = np.inf
        count = min(len(usable) if self.centred else count, most, int(np.count_nonzero(usable)))
        return np.sort(np.argpartition(-urgency, count - 1)[:count]), bool(wanted.any())

    def _bend(self, working: Array) -> None:
        """The Hessian in the working columns, with the intercepts kept at their best."""
        outputs, count, shift = len(self.parameters), len(working), self.shift
        self.working, self.stale, self.root = working, False, None
        if self.needs_root:
            rows = self.design.take_columns(working).without_targets()
            upper = stacked_triangle(np.roll(rows.triangle(shift[working]), 1, axis=1))
            self.root = upper[1:, 1:] if self.objective.fit_intercept else upper[:, 1:]
        if self.centred:
            self.matrix, self.lean = (
                self.centred.scatter[np.ix_(working, working)],
                np.zeros((1, count)),
            )
            self.per_intercept = np.full((1, 1), self.objective.fit_intercept / self.weight)
            return
        whole = hessian(
            self.design, shift, None if self.squared else self.parameters, columns=working
        )
        is_intercept = np.tile(np.arange(count + 1) == count, outputs)
        ends = whole[is_intercept] * self.objective.fit_intercept
        self.per_intercept = np.linalg.pinv(ends[:, is_intercept], 1e-13, hermitian=True)
        self.lean = self.per_intercept @ ends[:, ~is_intercept]
        inner = whole[:-1, :-1] if outputs == 1 else whole[np.ix_(~is_intercept, ~is_intercept)]
        self.matrix = inner - ends[:, ~is_intercept].T @ self.lean

    def _quadratic(self) -> Quadratic:
        slope = self.gradient[:, self.working].ravel() - self.gradient[:, -1] @ self.lean
        return Quadratic(
            self.matrix,
            self.parameters[:, self.working].ravel().copy(),
            slope,
            self.objective.positive,
            self.root,
        )

    def _end_of(self, quadratic: Quadratic) -> Floats:
        end, change = (
            self.parameters.copy(),
            quadratic.coef - self.parameters[:, self.working].ravel(),
        )
        end[:, self.working] = quadratic.coef.reshape(len(end), -1)
        end[:, -1] -= self.per_intercept @ self.gradient[:, -1] + self.lean @ change
        return end

    def _step(self, l1: Floats, l2: Floats) -> None:
        """Move to the quadratic's minimum, or as far as lowers the cost."""

        def penalty(parameters: Floats) -> float:
            return float(
                np.sum(np.abs(parameters[:, :-1]) * (l1 + 0.5 * l2 * np.abs(parameters[:, :-1])))
            )

        quadratic, start, outputs = self._quadratic(), self.parameters, len(self.parameters)
        quadratic.minimise(
            np.tile(l1[self.working], outputs),
            np.tile(l2[self.working], outputs),
            SETTLED * self.baseline,
        )
        end = self._end_of(quadratic)
        if self.centred and quadratic.rcond < 1e-5:  # the Gram matrix's gradient has too few digits
            self.centred = None
        if (
            self.squared
            and quadratic.rcond < 1e-12
            and not self.needs_root
            and len(self.working) < self.design.rows
        ):
            self.needs_root = self.stale = True
        promise = penalty(start) - penalty(end) - float(np.vdot(self.gradient, end - start))
        cost = self.loss + penalty(start)
        for halvings in range(40):
            loss, gradient = self._evaluate(end)
            if (
                self.squared
                or loss + penalty(end) <= cost * (1 + 1e-12) - 1e-4 * promise / 2**halvings
            ):
                self.parameters, self.loss, self.gradient = end, loss, gradient
                break
            end = (start + end) / 2
        self.stale |= not self.squared and (promise > 1e-4 * cost or promise > 0.01 * self.promised)
        self.promised = promise

    def gap(self, l1: Floats, l2: Floats) -> float:
        outputs, intercept = len(self.parameters), self.objective.fit_intercept
        weights = [np.tile(np.append(part, 0.0), outputs) for part in (l1, l2)]
        gradient = self.gradient * np.append(np.ones(len(l1)), intercept)
        # In a column of huge values, the slope's rounding alone can exceed the penalty.
        coef, size = self.parameters[:, :-1], self.size[:-1]
        noise = 8 * EPS * size * (np.abs(coef) @ size + math.sqrt(2 * self.baseline))[:, None]
        ideal = np.where(
            coef != 0,
            -l1 * np.sign(coef) - l2 * coef,
            gradient[:, :-1].clip(-l1, np.inf if self.objective.positive else l1),
        )
        np.copyto(gradient[:, :-1], ideal, where=np.abs(gradient[:, :-1] - ideal) <= noise)
        settings = self.parameters.size, self.loss, self.objective.positive, self.squared
        return float(compiled.duality_gap(self.parameters, gradient, *weights, *settings))

    def solve(self, l1: Floats, l2: Floats, limits: Limits) -> Solution:
        """For these penalties on the scaled weights."""
        l1, l2, steps, self.promised = l1 * self.scale, l2 * self.scale**2, 0, math.inf
        while True:
            working, wanting = self._choose(l1, l2)
            gap = self.gap(l1, l2)
            in_turns = np.count_nonzero(self.parameters[:, :-1].any(axis=0)) > len(working)
            certified = gap <= limits.tolerance * self.baseline * (
                1 if self.squared or in_turns else 1e-3
            ) and (in_turns or not wanting)
            # Rounding in the gradient can hold the gap open after the last step that gains.
            at_rest = (
                not wanting
                and self.promised <= 1e-15 * self.baseline
                and gap <= 1e-4 * self.baseline
            )
            converged = bool(steps and (certified or at_rest)) or not len(working)
            if converged or steps >= limits.most_steps * (1 + 9 * in_turns):
                break
            if self.stale or working is not self.working:
                self._bend(working)
            self._step(l1, l2)
            steps += 1
            if limits.report:
                limits.report(steps, self.loss / self.weight)
        warning = (
            "The duality gap had not closed after max_iter steps. Raise max_iter, or the penalty."
        )
        route = "coordinate descent and Newton on " + (
            "one Gram matrix, as columns are few" if self.centred else "working sets"
        )
        line = Line.of(self.parameters, self.shift)
        return Solution(
            line,
            self.scale,
            route,
            steps,
            converged,
            None if converged else warning,
            gap=gap / self.weight,
        )

    def _nearly_tied(self) -> bool:
        """Whether the Gram matrix would take columns for tied that QR tells apart."""
        assert self.root is not None
        values = np.linalg.svd(self.root / self.size[self.working], compute_uv=False)
        return bool(((values > 1e-13) & (values < 1e-6)).any())

    def shortest(self, l1: Floats, l2: Floats) -> Line:
        """Of the solutions that tie with the last one, the shortest."""
        outputs, scale = len(self.parameters), self.scale
        quadratic = self._quadratic() if len(self.working) else None
        if quadratic and not (self.root is not None and self._nearly_tied()):
            quadratic.shorten(
                *(np.tile(part[self.working], outputs) for part in (l1 * scale, l2, scale))
            )
        line = Line.of(self._end_of(quadratic) if quadratic else self.parameters, self.shift)
        if outputs > 1:
            centred = line.centred()
            line = Line(np.where(l1 > 0, line.coef, centred.coef), centred.intercept)
        return line

    def path(self, l1: Floats, l2: Floats, limits: Limits) -> list[Solution]:
        """For each row of penalties. On one Gram matrix, a compiled loop takes the easy ones."""
        solutions: list[Solution] = []
        while len(solutions) < len(l1):
            if self.centred and len(self.working):
                quadratic, rest = self._quadratic(), slice(len(solutions), None)
                weights = (
                    (l1[rest] * self.scale).take(self.working, 1),
                    (l2[rest] * self.scale**2).take(self.working, 1),
                )
                found, enough = np.empty(weights[0].shape), 1e-20 * self.baseline
                state = quadratic.matrix, len(self.working), quadratic.coef, quadratic.slope
                count = compiled.follow_path(
                    *state, *weights, self.objective.positive, enough, len(found), found
                )
                coefs = np.zeros((count, 1, len(self.scale)))
                coefs[:, 0, self.working] = found[:count]
                intercepts = self.shift[-1] - coefs @ self.shift[:-1]
                solutions += [
                    Solution(Line(*pair), self.scale, "coordinate descent", 1)
                    for pair in zip(coefs, intercepts, strict=True)
                ]
                self.parameters = self._end_of(quadratic)
                self.loss, self.gradient = self._evaluate(self.parameters)
            if len(solutions) < len(l1):
                solutions.append(self.solve(l1[len(solutions)], l2[len(solutions)], limits))
        return solutions


def solve_sparse(
    design: Design, objective: Objective, limits: Limits, warm: Line | None = None
) -> Solution:
    """One target, or one classifier, with an L1 penalty."""
    assert objective.l1 is not None
    solver = Proximal(design, objective, warm)
    solution = solver.solve(objective.l1, objective.l2, limits)
    solution.line = solver.shortest(objective.l1, objective.l2)
    if not solver.squared and (direction := separating_direction(design, objective, solution.line)):
        solution.converged, solution.warning = (
            False,
            separation_message(design, objective.levels, direction),
        )
    return solution
