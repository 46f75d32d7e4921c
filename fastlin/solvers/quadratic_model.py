"""The loss to second order in a working set of columns, as a Hessian or as its R factor.

A model's coefficients are those of the working columns, for one output after another.
"""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.linalg.active_set import ActiveSet
from fastlin.linalg.bounds import Bounds, loose
from fastlin.linalg.null_space import NullSpace
from fastlin.linalg.quadratic import Quadratic
from fastlin.linalg.tolerances import (
    EDGE,
    GRAM_NOISE,
    GRAM_ZERO,
    LEAST_RCOND,
    ROUNDING,
)
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.hessian import HessianFactor, find_basis, hessian, hessian_root
from fastlin.solvers.objective import Objective, Point
from fastlin.solvers.sampler import Sampler
from fastlin_ext import compiled

LEAST_EXTENDED = 300  # columns. Fewer are as quickly multiplied anew


class QuadraticModel:
    """The intercepts are kept at their best, so the Hessian is their Schur complement."""

    def __init__(
        self,
        objective: Objective,
        point: Point,
        working: Array,
        sampler: Sampler,
        earlier: QuadraticModel | None = None,
    ) -> None:
        self.working, self.then = working, point.parameters
        self.outputs = outputs = len(point.parameters)
        if equations := objective.equations:
            self.matrix = equations.gram.take(working, 0).take(working, 1)
            self.per_intercept = np.array([[objective.fit_intercept / equations.weight]])
            self.coupling = np.zeros((1, len(working)))
            return
        if earlier and objective.family.quadratic and self._extend(objective, earlier):
            return
        where = objective.family, objective.shift, point.parameters
        size = len(working) + 1
        blocks = hessian(sampler.rows, *where, columns=working).reshape(
            outputs, size, outputs, size
        )
        blocks *= sampler.inflation
        own = blocks[:, -1, :, -1] * objective.fit_intercept
        cross = blocks[:, -1, :, :-1].reshape(outputs, -1)
        if outputs == 1:
            self.per_intercept = np.divide(1.0, own, out=np.zeros((1, 1)), where=own > 0)
        else:
            self.per_intercept = np.linalg.pinv(own, 1e-13, hermitian=True)
        self.coupling = self.per_intercept @ cross  # how far they fall as each coefficient rises
        self.matrix = np.dot(cross.T, -self.coupling)
        self.matrix += blocks[:, :-1, :, :-1].reshape(self.matrix.shape)

    def _extend(self, objective: Objective, earlier: QuadraticModel) -> bool:
        """A Hessian that never changes needs only the products of the columns that are new."""
        working, rows = self.working, objective.rows
        _, kept, places = np.intersect1d(working, earlier.working, True, True)
        new = np.delete(np.arange(len(working)), kept)
        worthwhile = LEAST_EXTENDED <= len(working) > 2.5 * len(new) > 0
        if not (worthwhile and rows.X.is_filled):
            return False
        shift, added = objective.shift, working[new]
        part = rows.derived(
            lambda b: (
                b.alone()
                .with_features(b.X.take_columns(working))
                .with_targets(b.X.take_columns(added).cells())
            )
        )
        zeros = np.zeros((len(new), len(working) + 1))
        cross = -part.loss_gradient(SQUARED, np.append(shift[working], shift[added]), zeros)[1]
        self.per_intercept, self.coupling = earlier.per_intercept, np.empty((1, len(working)))
        self.coupling[0, kept] = earlier.coupling[0, places]
        self.coupling[0, new] = self.per_intercept[0] * cross[:, -1]
        cross = cross[:, :-1] - cross[:, -1:] * self.coupling
        sources = np.zeros(len(working), np.intp)
        sources[kept] = places
        self.matrix = earlier.matrix.take(sources, 0).take(sources, 1)
        cross[:, new] = (cross[:, new] + cross[:, new].T) / 2
        self.matrix[new], self.matrix[:, new] = cross, cross.T
        return True

    def for_each(self, values: Floats) -> Floats:
        """From a value for each column of X, one for each of these coefficients."""
        return np.concatenate([values[self.working]] * self.outputs)

    def own(self, values: Array) -> Array:
        """From an array in the shape of the parameters."""
        return values.take(self.working, 1).ravel()

    def quadratic(self, objective: Objective, point: Point) -> Quadratic:
        coef = self.own(point.parameters)
        slope = self.own(point.gradient) - point.gradient[:, -1] @ self.coupling
        slope -= self.for_each(objective.l2) * coef
        bounds = objective.problem.bounds
        bounds = bounds and bounds.take(np.tile(self.working, self.outputs))
        return Quadratic(self.matrix, coef, slope, bounds)

    def learn(self, objective: Objective, start: Point, end: Point) -> None:
        """Correct a sample's Hessian by what a step has shown of the true one."""
        before, after = self.quadratic(objective, start), self.quadratic(objective, end)
        step, change = after.coef - before.coef, after.slope - before.slope
        compiled.update_by_bfgs(self.matrix, len(step), step, change, np.empty(len(step)))

    def move(self, change: Floats, columns: int) -> Floats:
        """A change in these coefficients, with the one in the intercepts that suits it."""
        move = np.zeros((self.outputs, columns + 1))
        move[:, self.working] = change.reshape(self.outputs, -1)
        move[:, -1] = -self.coupling @ change
        return move

    def step(self, point: Point, coef: Floats) -> Floats:
        """To these coefficients and their best intercepts."""
        step = self.move(self.own(point.parameters) - coef, point.parameters.shape[1] - 1)
        step[:, -1] += self.per_intercept @ point.gradient[:, -1]
        return step


class SquareRootModel:
    """For columns that are too nearly collinear for a Hessian. Its intercepts are variables too."""

    def __init__(self, objective: Objective, point: Point, working: Array) -> None:
        rows, family, intercept = objective.rows, objective.family, objective.fit_intercept
        self.working, self.then = working, point.parameters
        self.places = np.append(working, [rows.columns] * intercept).astype(np.intp)
        self.chosen = np.append(working, rows.columns)
        where = objective.shift, point.parameters
        shift, zeros = objective.shift[self.chosen], np.zeros(len(working) + 1)
        moving, metric = np.append(zeros[:-1] == 0, intercept), objective.problem.metric[working]

        part = rows if len(working) == rows.columns else rows.take_columns(working)
        basis = find_basis(part, intercept, zeros[:-1], metric)
        matrix = hessian(rows, family, *where, basis, working)
        self.factor = HessianFactor(matrix, zeros, moving, shift, basis)
        if self.factor.rcond < LEAST_RCOND:
            self.factor.sharpen(hessian_root(rows, family, *where, basis, working))
        self.free = np.tile(moving, family.outputs)
        self.root = self.factor.root()[:, self.free]
        self.lengths = np.linalg.norm(self.root, axis=0)

    def _flat(self, values: Floats) -> Floats:
        shape = len(self.then), values.shape[-1]
        return np.broadcast_to(values, shape).take(self.places, 1).ravel()

    def _minimum_norm(self, objective: Objective, solver: ActiveSet, l2: Floats) -> Floats:
        """It moves along exact dependencies alone, which weak directions cannot blur."""
        basis, coef, outputs = self.factor.basis, solver.coef, len(self.then)
        assert basis
        if not len(basis.null):
            return coef
        columns, effects = basis.null_space.columns, basis.null_space.effects
        effects = effects * objective.lengths[self.working[columns[: len(effects)]], None]
        effects = np.asarray(np.kron(np.eye(outputs) - (outputs > 1) / outputs, effects))
        places = (np.arange(outputs)[:, None] * len(self.places) + columns).ravel()
        near = solver.violations() >= -EDGE * solver.l1 - 10 * solver.noise
        faint = l2 <= ROUNDING * solver.lengths**2  # rounding hides its pull from the solver
        edge = ((near | loose(coef, solver.bounds)) & faint)[places] & effects.any(axis=0)
        places = places[edge]
        if not (coef[places].any() and (on_edge := NullSpace.of_columns(effects[:, edge]))):
            return coef
        sure = solver.l1 > 10 * solver.noise
        forced = solver.bounds.signs()
        signs = np.where(forced, forced, np.where(sure, -np.sign(solver.slope), 0.0))
        metric, least = self._flat(np.append(objective.problem.metric, 1.0)), coef.copy()
        least[places] = on_edge.minimum_norm(coef[places], metric[places], signs[places])
        if (share := solver.bounds.share_inside(coef, least)) < 1:
            solver.bounds.snap(least := coef + share * (change := least - coef), change)
        growth, sizes = np.abs(least) - np.abs(coef), np.abs(least) + np.abs(coef)
        slopes = solver.l1 * solver.lengths + l2 * sizes / 2
        blur = EDGE * np.abs(growth) @ slopes + ROUNDING * slopes[places] @ sizes[places]
        if slopes @ growth > blur + solver.noise * (solver.lengths @ np.abs(least)):
            return coef  # an L2 penalty had already chosen among them
        if objective.fit_intercept:  # the scores at the centre stay as they are
            centre = (basis.shift - objective.shift[self.working]) + basis.offset
            change = (coef - least).reshape(outputs, -1)[:, :-1] @ centre
            least[len(self.working) :: len(self.places)] += change
        return least

    def is_in_null_space(self, step: Floats, cost: float) -> bool:
        """Whether a step leaves the scores as they are, though its terms would not."""
        flat = self._flat(step)
        length, terms = np.linalg.norm(self.root @ flat), np.abs(flat) @ self.lengths
        return bool(length < 1e3 * GRAM_NOISE * terms and length**2 <= GRAM_ZERO * cost)

    def step(self, objective: Objective, point: Point) -> tuple[Floats, bool]:
        """To the minimum-norm minimum, and whether that was reached."""
        assert objective.l1 is not None
        start, l1, l2 = map(self._flat, (point.parameters, objective.l1, objective.l2))
        slopes = (point.gradient - objective.l2 * point.parameters)[:, self.chosen]
        root = np.vstack((self.root, np.diag(np.sqrt(l2))[l2 > 0]))
        residual = np.append(self.factor.whitened(slopes), (np.sqrt(l2) * start)[l2 > 0])
        bounds = Bounds.open(objective.rows.columns + 1)
        if objective.problem.bounds:
            bounds.ends[:, :-1] = objective.problem.bounds.ends
        solver = ActiveSet(
            root, residual, start, l1, bounds.take(np.tile(self.places, len(self.then)))
        )
        reached = solver.minimise()
        step = np.zeros(point.parameters.shape)
        step[:, self.places] = (start - self._minimum_norm(objective, solver, l2)).reshape(
            len(step), -1
        )
        return step, reached
