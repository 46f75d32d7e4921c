"""Standard errors: the inverse Hessian, or the sandwich of White (1980) and MacKinnon (1985).

The covariance is kept as a product of roots in whitened coordinates, so that it loses no more
digits than the columns' own conditioning does.
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.linalg.tolerances import GRAM_NOISE
from fastlin.matrix.dense import TILE_ROWS
from fastlin.solvers.basis import Basis
from fastlin.solvers.hessian import HessianFactor, find_basis, hessian
from fastlin.solvers.separation import unsettled_directions
from fastlin.solvers.small import is_small, workspace
from fastlin.solvers.solution import Coefficients
from fastlin_ext import compiled

UNMOVED = 1e-7  # of a direction's largest term: what rounding leaves in its others
EXACTLY_FITTED = 1e-3  # of a typical residual. Only such rows can have a leverage of 1
LEAST_ROOM = 1e-7  # of 1 - leverage


def _collinear(basis: Basis, allowed: Array) -> tuple[list[Array], Array]:
    """The groups of collinear columns, and which coefficients and intercept they leave open."""
    constant, means = allowed.copy(), basis.shift + basis.offset
    constant[basis.kept] = constant[basis.own] = False
    null = np.vstack((np.eye(len(means))[constant], basis.null))
    moves_intercept = np.abs(null @ means) > GRAM_NOISE * (np.abs(null) @ np.abs(means))
    return [np.flatnonzero(one) for one in null], np.append(null.any(axis=0), moves_intercept.any())


def implies_a_constant(rows: Rows) -> bool:
    """Whether some combination of the columns is constant, as a full set of dummies is."""
    ones = np.ones(rows.columns)
    return bool(_collinear(find_basis(rows, True, 0 * ones, ones), ones > 0)[1][-1])


def _moved_by(directions: Floats, basis: Basis, sizes: Floats) -> Array:
    """Which coefficients and intercepts change along some directions in a basis."""
    origin, sizes = np.zeros(len(sizes)), np.append(sizes[:-1], 1.0)
    moves = np.abs([basis.expanded(one, origin) * sizes for one in directions])
    return np.asarray((moves > UNMOVED * moves.max(axis=(1, 2), keepdims=True)).any(axis=0))


@dataclass
class Information:
    """What some rows say about one model. With many classes, the first is held at zero."""

    family: Family
    basis: Basis
    shift: Floats
    parameters: Floats
    root: Floats  # of the inverse Hessian in the basis: a block for each class but the first
    collinear: list[Array]  # the groups of columns that cannot be told apart
    unclear: Array  # for each coefficient and the intercept, whether those leave it open
    separated: Array  # the same for each score, whether a separation does
    total_loss: float
    decrement: float  # twice what the loss would fall by, on the way to its unpenalised optimum
    score_size: float  # of the terms that a score is summed from

    @staticmethod
    def of(
        rows: Rows,
        family: Family,
        fit: Coefficients,
        fit_intercept: bool,
        allowed: Array,
        direction: Coefficients | None = None,
    ) -> Information:
        """`fit` must be zero outside the `allowed` columns. It may have gone far along a
        separating `direction`."""
        columns, moments = rows.columns, rows.moments()
        zeros = np.zeros(columns + 1)
        basis = find_basis(rows, fit_intercept, zeros[:-1], zeros[:-1] + 1, allowed)
        shift = np.append(basis.shift, moments.shift[-1] * (family.of_residuals and fit_intercept))
        parameters = fit.at(shift)
        if family.quadratic and not len(basis.mixed):
            chosen = np.append(basis.kept, -1)
            matrix = moments.about(shift)[np.ix_(chosen, chosen)]
        else:
            matrix = hessian(rows, family, shift, parameters, basis)
        separated = np.zeros(parameters.shape, bool)
        if direction:
            free = np.ones((len(parameters), basis.size), bool)
            free[:, -1] = fit_intercept
            free[0] &= len(parameters) == 1
            flat = unsettled_directions(rows, family, direction, basis, free.ravel())
            separated = _moved_by(flat.reshape(len(flat), *free.shape), basis, moments.size(False))
            # Any curvature along them makes the Hessian regular, and leaves the other errors alone.
            lengths = np.sqrt(rows.total_weight()) * moments.size(fit_intercept)[basis.kept]
            lengths = np.r_[lengths, np.ones(len(basis.mixed)), np.sqrt(rows.total_weight())]
            lengths = np.tile(lengths, len(parameters))
            flat = np.linalg.qr((flat * lengths).T)[0].T * lengths
            matrix += flat.T @ flat
        factor = HessianFactor(matrix, zeros, np.append(allowed, fit_intercept), shift, basis, 0)
        evaluate = rows.precise_loss_gradient if len(basis.mixed) else rows.loss_gradient
        total, gradient = evaluate(family.loss, shift, parameters)
        decrement = float(np.sum(factor.whitened(gradient) ** 2)) if factor.rcond else np.nan
        root = factor.inverse_root()[len(parameters) > 1 :]
        terms = np.abs(fit.coef) @ (
            np.abs(basis.shift + basis.offset) + moments.deviation[:columns]
        )
        size = float(np.max(terms + np.abs(fit.intercept)))
        where = family, basis, shift, parameters
        open_terms = *_collinear(basis, allowed), separated[len(parameters) > 1 :]
        return Information(*where, root, *open_terms, total, decrement, size)

    @property
    def rank(self) -> int:
        return int(self.root.shape[2])

    def _derivatives(self, block: MemoryRows) -> Floats:
        """Of each row's loss, by its scores."""
        single = MemoryRows(block.X, block.y, None, offset=block.offset)
        derivatives = block.alone().scores(self.shift, self.parameters)
        single.loss_at(self.family.loss, self.shift[-1:], derivatives)
        return derivatives[:, len(self.parameters) > 1 :]

    def _whitened(self, block: MemoryRows, mixed: Floats | None) -> Floats:
        """For each row and score, its gradient by the whitened parameters."""
        kept, root = self.basis.kept, self.root.transpose(1, 0, 2).reshape(self.basis.size, -1)
        coef = np.zeros((block.columns, root.shape[1]))
        coef[kept] = root[: len(kept)]
        values: Floats = block.X.times(self.shift, coef) + root[-1]
        values += 0.0 if mixed is None else mixed @ root[len(kept) : -1]
        return values.reshape(block.count, len(self.root), -1)

    def _leverages(self, block: MemoryRows, whitened: Floats, weights: Floats) -> Floats:
        own: Floats = np.einsum("ika,ila->ikl", whitened, whitened) * weights[:, None, None]
        if len(self.parameters) == 1:
            curvature = next(self.family.curvature(block, self.shift, self.parameters))[2]
            return own if curvature is None else own * curvature[:, None, None]
        means = block.scores(self.shift, self.parameters, self.family.mean_kind)[:, 1:]
        return np.asarray(means[:, :, None] * (own - np.einsum("ik,ikl->il", means, own)[:, None]))

    def meat(self, rows: Rows, sampled: bool, jackknife: bool) -> Floats:
        """The sum of the rows' squared gradients, in whitened coordinates.

        Weights are counts unless `sampled`. `jackknife` inflates each residual by its leverage.
        """
        single = len(self.root) == 1

        def part(block: MemoryRows) -> Floats:
            residuals = self._derivatives(block)
            weights = block.row_weights
            mixed = self.basis.values(block)
            if jackknife or not single:
                whitened = self._whitened(block, mixed)
            if jackknife:
                own = weights if sampled else (weights > 0).astype(np.float64)
                residuals = _inflated(residuals, self._leverages(block, whitened, own))
            residuals = residuals * (weights if sampled else np.sqrt(weights))[:, None]
            if single:
                return self.basis.gram(block, mixed, np.square(residuals[:, 0]))
            gradients = np.einsum("ik,ika->ia", residuals, whitened)
            return np.asarray(gradients.T @ gradients)

        def task(block: MemoryRows) -> Floats:
            step = 4 * TILE_ROWS if jackknife or not single else block.count
            return np.asarray(sum(map(part, block.tiles(step))))

        total = rows.reduce(task, effort=2 * rows.X.gram_effort(), size=4 * self.rank**2)
        return np.asarray(self.root[0].T @ total @ self.root[0]) if single else total

    def lone_rows(self, rows: Rows, sampled: bool) -> Floats:
        """The part of the whitened covariance that rests on rows with a leverage of 1.

        Their residuals are zero whatever their variance, so robust errors leave that out.
        """
        typical = np.sqrt(2 * self.total_loss / rows.total_weight()) + 1e-12 * self.score_size

        def part(block: MemoryRows) -> list[Floats]:
            scale = typical + (0.0 if self.family.of_residuals else block.labelled[:, 0])
            exact = np.abs(self._derivatives(block)[:, 0]) <= EXACTLY_FITTED * scale
            chosen = np.flatnonzero(exact & (block.row_weights > 0))
            found = [np.zeros((0, self.rank))]
            for tile in block.take(chosen).tiles(TILE_ROWS):
                whitened = self._whitened(tile, self.basis.values(tile))
                weights = tile.row_weights if sampled else np.ones(tile.count)
                alone = self._leverages(tile, whitened, weights)[:, 0, 0] > 1 - LEAST_ROOM
                found.append(whitened[alone, 0])
            return found

        # A row that alone fixes a class's score is separated.
        found = np.vstack(rows.reduce(part) if self.family.classes is None else [self.root[0, :0]])
        found /= np.linalg.norm(found, axis=1, keepdims=True)
        return np.asarray(found.T @ found)

    def errors(self, meat: Floats | None) -> Floats:
        """Of each score's coefficients and intercept. With no `meat`, from the Hessian alone."""
        origin = np.zeros(len(self.shift))
        roots = np.array([self.basis.expanded(block.T, origin).T for block in self.root])
        variances = np.sum(roots * (roots if meat is None else roots @ meat), axis=2)
        return np.where(self.unclear | self.separated, np.nan, np.sqrt(np.maximum(variances, 0.0)))


@dataclass(slots=True)
class PlainInformation:
    """As much of that as classical errors need, from one compiled call."""

    roots: Floats
    deviation: Floats  # of X and y
    rank: int
    total_loss: float
    decrement: float
    score_size: float

    @staticmethod
    def of(
        rows: Rows, family: Family, fit: Coefficients, fit_intercept: bool
    ) -> PlainInformation | None:
        """None unless the rows are few, dense and well conditioned."""
        at_hand, columns = rows.at_hand, rows.columns
        if not (at_hand and is_small(at_hand) and family.outputs == 1) or rows.has_offset:
            return None
        if not family.is_canonical:
            return None
        out, record = np.empty(2 * columns + 5), np.empty((columns + 3) * (columns + 2) - 1)
        given = at_hand.X.cells(), at_hand.y, at_hand.weights
        model = fit.coef, float(fit.intercept[0]), fit_intercept, out, record
        room = None if family.quadratic else np.empty(rows.count)
        work = np.empty(workspace(columns) + compiled.pass_workspace(given[0], 1))
        if not compiled.small_information(family.loss, *given, *model, room, work, None, None):
            return None
        parts = out[None, : columns + 1], out[columns + 1 : -3], columns + fit_intercept
        return PlainInformation(*parts, *out[-3:].tolist())

    def errors(self, meat: None) -> Floats:
        return self.roots


def _inflated(residuals: Floats, leverages: Floats) -> Floats:
    """Each residual had its row been left out. Zero if that row alone fixes a score."""
    rest = np.eye(residuals.shape[1]) - leverages
    alone = (rest[:, 0, 0] if rest.shape[1] == 1 else np.linalg.det(rest)) < LEAST_ROOM
    rest[alone] = np.eye(residuals.shape[1])
    solved = (
        residuals / rest[:, 0]
        if rest.shape[1] == 1
        else np.linalg.solve(rest, residuals[:, :, None])[:, :, 0]
    )
    return np.where(alone[:, None], 0.0, solved)
