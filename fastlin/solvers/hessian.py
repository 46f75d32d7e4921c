"""The Hessian of a loss, as a matrix and as its factor."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs
from fastlin.linalg.cholesky import Cholesky
from fastlin.linalg.qr import r_factor
from fastlin.linalg.tolerances import LEAST_RCOND, SINGULAR_RCOND
from fastlin.solvers.basis import TILE_ROWS, Basis, Combinations
from fastlin.solvers.normal_equations import NormalEquations, factorise
from fastlin_ext.threads import fold, job_threads

LEAST_PAIR_WORK = (
    3e6  # products in the Gram matrix of a pair of classes, for it to be worth a thread
)


def hessian_effort(rows: Rows, outputs: int) -> float:
    """What a Hessian costs, in loss passes over the same rows."""
    return 1 + rows.X.gram_effort() * max(outputs - 1, 2) / 2


def sum_over_pairs(
    rows: Rows,
    outputs: int,
    shift: Floats,
    pairs: Callable[[MemoryRows], Pairs],
    basis: Basis | None = None,
    columns: Array | None = None,
    float32: bool = False,
) -> Floats:
    """Each pair of outputs adds its weighted Gram matrix, along the difference of their scores.

    The result is in the flattened parameters of some `columns`, or in the coordinates of a basis.
    """
    if columns is not None and len(columns) == rows.columns:
        columns = None
    centre = shift[: rows.columns] if columns is None else shift[columns]
    size = basis.size if basis else len(centre) + 1

    def task(block: MemoryRows) -> Floats:
        part = block if columns is None else block.with_features(block.X.take_columns(columns))
        mixed = basis.values(part) if basis else None

        def gram_of(pair: tuple[int, int, Array | None]) -> list[tuple[int, int, Floats]]:
            a, b, factors = pair
            weights = block.weights if factors is None else block.weighted_by(factors).weights
            if basis:
                return [(a, b, basis.gram(part, mixed, weights))]
            return [(a, b, part.X.gram(None, weights, centre, float32))]

        if outputs == 1:
            return gram_of(next(pairs(block)))[0][2]
        whole = np.zeros((outputs, size, outputs, size))
        threads = job_threads() if block.count * size * size > LEAST_PAIR_WORK else 1
        for a, b, gram in fold(gram_of, pairs(block), operator.iadd, threads):
            whole[a, :, b] = whole[b, :, a] = -gram
            whole[a, :, a] += gram
            whole[b, :, b] += gram
        return whole.reshape(outputs * size, -1)

    effort = outputs * (1 + hessian_effort(rows, outputs) * (size / rows.columns) ** 2)
    # Each pair of classes costs some Python too, which counts as a larger result.
    return rows.reduce(task, effort=effort, size=(4 * size * size + 5000) * outputs * outputs)


def hessian(
    rows: Rows,
    family: Family,
    shift: Floats,
    parameters: Floats,
    basis: Basis | None = None,
    columns: Array | None = None,
    float32: bool = False,
) -> Floats:
    def pairs(block: MemoryRows) -> Pairs:
        return family.curvature(block, shift, parameters)

    return sum_over_pairs(rows, len(parameters), shift, pairs, basis, columns, float32)


def hessian_root(
    rows: Rows,
    family: Family,
    shift: Floats,
    parameters: Floats,
    basis: Basis,
    columns: Array | None = None,
) -> Floats:
    """The R factor of the same Hessian, by TSQR, for curvatures that differ too much for a sum."""
    unit = np.eye(len(parameters))

    def part(tile: MemoryRows) -> Floats:
        taken = tile if columns is None else tile.with_features(tile.X.take_columns(columns))
        cells = basis.cells(taken)
        roots = []
        for a, b, factors in family.curvature(tile, shift, parameters):
            weights = tile.row_weights * (1.0 if factors is None else factors)
            own = r_factor(cells * np.sqrt(weights)[:, None])
            roots.append(np.kron(unit[a] - (a != b) * unit[b], own))
        return r_factor(*roots)

    def task(block: MemoryRows) -> Floats:
        return reduce(r_factor, map(part, block.tiles(max(TILE_ROWS, 4 * basis.size))))

    return rows.reduce(task, r_factor, len(unit) ** 2 * basis.size, (len(unit) * basis.size) ** 3)


def find_basis(
    rows: Rows,
    fit_intercept: bool,
    l2: Floats,
    metric: Floats,
    allowed: Array | None = None,
) -> Basis:
    """For these rows' weights. It is the columns that vary, if those are well conditioned."""
    equations = NormalEquations.of_moments(rows.moments(), rows.columns, fit_intercept)
    factor = factorise(rows, equations, l2, metric, allowed, 1e3 * LEAST_RCOND)
    if factor.basis:
        return factor.basis
    columns, none = rows.columns, np.zeros((0, rows.columns + 1))
    found = Combinations(none, none[:, 1:], np.zeros(0, np.intp))
    centring = equations.shift[:columns], equations.offset[:columns]
    return Basis(np.arange(columns)[factor.kept], found, *centring, np.zeros(columns), metric)


class HessianFactor:
    """Of a loss's Hessian plus an L2 penalty.

    Adding one vector to every class changes no probability, so one class is `held` at zero in each
    coordinate. The one with the most curvature leaves the others best conditioned.
    """

    def __init__(
        self,
        matrix: Floats,
        l2: Floats,
        moving: Array,
        shift: Floats,
        basis: Basis | None = None,
        held: int | None = None,
        float32: bool = False,
    ) -> None:
        """`l2` and `moving` have an entry for each parameter of one output."""
        size = basis.size if basis else len(l2)
        self.outputs = outputs = len(matrix) // size
        self.shift, self.basis, self.l2 = shift, basis, l2
        curvature = matrix.diagonal().reshape(outputs, size)
        self.held = curvature.argmax(axis=0) if held is None else np.full(size, held)
        self.lengths = np.sqrt(curvature)  # of the weighted columns; with a basis, bounds on them
        if basis:
            self.lengths = self.lengths @ np.abs(basis.coordinates(shift))
        matrix, centring = matrix.copy(), np.eye(outputs) - (1 / outputs if outputs > 1 else 0)
        if basis:
            moving = np.append(np.ones(size - 1, bool), moving[-1])
            matrix += np.kron(centring, basis.penalty(l2[:-1])) if l2.any() else 0.0
        elif outputs == 1:
            matrix.ravel()[:: size + 1] += l2
        else:
            same = np.einsum("ajbj->abj", matrix.reshape(outputs, size, outputs, size))
            same += centring[:, :, None] * l2
        self.free = None if outputs == 1 and moving.all() else moving
        if outputs > 1:
            self.free = ((np.arange(outputs)[:, None] != self.held) & moving).ravel()
        self._matrix = (
            matrix if self.free is None else matrix[self.free].compress(self.free, axis=1)
        )
        self.cholesky = Cholesky.of(self._matrix.copy(), float32)
        self.rcond = self.cholesky.rcond if self.cholesky.size.min(initial=1.0) > 1e-120 else 0.0

    def damp(self) -> None:
        """Make a singular factor usable."""
        if self.rcond < SINGULAR_RCOND:
            self.cholesky = Cholesky.damped(self._matrix)

    def sharpen(self, root: Floats) -> None:
        """Factor the loss's `hessian_root` instead."""
        assert self.basis
        centring = np.eye(self.outputs) - (self.outputs > 1) / self.outputs
        columns = self.basis.expanded(np.eye(self.basis.size), self.shift) * np.sqrt(self.l2)
        whole = np.vstack((root, np.kron(centring, columns.T[self.l2 > 0])))
        self.cholesky = Cholesky.of_root(whole if self.free is None else whole[:, self.free])

    def _packed(self, gradient: Floats) -> Floats:
        gradient = self.basis.reduced(gradient, self.shift) if self.basis else gradient
        return gradient.ravel() if self.free is None else gradient.ravel()[self.free]

    def _unpacked(self, values: Floats) -> Floats:
        """An array (..., outputs, coordinates)."""
        if self.free is not None:
            whole = np.zeros((*values.shape[:-1], len(self.free)))
            whole[..., self.free] = values
            values = whole
        return values.reshape(*values.shape[:-1], self.outputs, -1)

    def solve(self, gradient: Floats) -> Floats:
        step = self._unpacked(self.cholesky.solve(self._packed(gradient)))
        if self.basis:
            step = self.basis.minimum_norm(self.basis.expanded(step, self.shift), self.shift)
        return step - step.sum(axis=0) / self.outputs if self.outputs > 1 else step

    def whitened(self, gradient: Floats) -> Floats:
        """u with root().T @ u = gradient. Its squared length is the Newton decrement."""
        return self.cholesky.whitened(self._packed(gradient))

    def inverse_root(self) -> Floats:
        """An array (outputs, coordinates, rank)."""
        return self._unpacked(self.cholesky.inverse_root().T).transpose(1, 2, 0)

    def root(self) -> Floats:
        """R with R.T @ R = the Hessian, in the flattened parameters of a pass."""
        assert self.basis
        unit = np.eye(self.outputs)
        differences = unit[:, None] - unit[self.held] * (self.outputs > 1)
        whole = differences[..., None] * self.basis.coordinates(self.shift)[:, None]
        whole = whole.reshape(self.outputs * self.basis.size, -1)
        return np.asarray(self.cholesky.root() @ (whole if self.free is None else whole[self.free]))
