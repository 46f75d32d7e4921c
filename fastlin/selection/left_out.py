"""Exact leave-one-out residuals of least squares and ridge, for arrays and tables alike."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.layout import Layout
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import TILE_ROWS
from fastlin.matrix.sparse import Sparse
from fastlin.selection.folds import Fold
from fastlin.solvers.paths import ridge_path
from fastlin.solvers.problem import Objective, Path
from fastlin.solvers.squares.column_spectrum import ColumnSpectrum
from fastlin.solvers.squares.leave_one_out import (
    Probes,
    by_columns,
    by_rows,
    goes_by_columns,
)
from fastlin.solvers.squares.routes import solve_least_squares
from fastlin.solvers.squares.row_spectrum import RowSpectrum
from fastlin_ext.codes import SCORES


def _lone_levels(design: Rows, layout: Layout | None) -> Callable[[MemoryRows], Probes]:
    """Without its row, a level that one row alone has is unseen, so it scores as the average."""
    none = Probes(np.empty(0, np.intp), np.empty((0, design.columns)), np.empty(0))
    if not (layout and layout.categorical):
        return lambda block: none

    def levels_of(block: MemoryRows) -> tuple[Array, Array]:
        assert isinstance(block.X, Sparse)
        levels = block.X.indices[block.X.starts[0] : block.X.starts[-1]].reshape(block.rows, -1)
        return levels, np.ones(block.rows, bool) if block.weights is None else block.weights > 0

    def count(block: MemoryRows) -> Array:
        levels, weighted = levels_of(block)
        return np.bincount(levels[weighted].ravel(), minlength=block.columns)

    lone = design.reduce(count) == 1
    shares = design.spread().mean
    averages = np.zeros((len(layout.categorical), design.columns))
    for average, part in zip(averages, layout.levels(), strict=True):
        average[part] = shares[part]

    def probes(block: MemoryRows) -> Probes:
        levels, weighted = levels_of(block)
        rows, columns = np.nonzero(lone[levels] & weighted[:, None])
        return Probes(rows, averages[columns], 1 / (1 - shares[levels[rows, columns]]))

    return probes


class LeftOut:
    """Scales are taken once, from all the rows. Penalties are strength * objective.l2."""

    def __init__(self, design: Rows, layout: Layout | None, objective: Objective) -> None:
        if design.weighted_rows() < 2:
            raise ValueError("Leave-one-out needs at least 2 rows, but X has 1 sample.")
        if design.columns < min(design.rows, 2000):
            design.moments()
        scale = design.scaling(objective.scaling).scale
        self.design = design
        self.layout = layout
        self.probes = _lone_levels(design, layout)
        self.objective = replace(objective, l2=objective.l2 * scale * scale, scaling=None)
        self.spectrum: ColumnSpectrum | RowSpectrum | None = None

    def _spectrum(self, strengths: Floats) -> ColumnSpectrum | RowSpectrum:
        """The last one, if it serves these strengths too."""
        known, anchor = self.spectrum, float(strengths.min())
        penalty = self.objective.l2, self.objective.fit_intercept
        if goes_by_columns(self.design, anchor):
            if not (isinstance(known, ColumnSpectrum) and known.anchor == anchor):
                known = ColumnSpectrum(self.design, *penalty, anchor)
        elif not isinstance(known, RowSpectrum):
            known = RowSpectrum(self.in_memory().with_weight(), *penalty)
        self.spectrum = known
        return known

    def mean_squares(self, strengths: Floats) -> Floats:
        """The weighted mean of the squared residuals, for each target and strength."""
        if len(strengths) > 1 and not strengths.all():
            return _singly(self.mean_squares, strengths)
        spectrum, probes = self._spectrum(strengths), self.probes
        if isinstance(spectrum, ColumnSpectrum):

            def squares(tile: MemoryRows) -> Floats:
                return _squares(tile, by_columns(spectrum, tile, probes(tile), strengths))

            sums = self.design.reduce(
                lambda block: np.asarray(sum(map(squares, block.tiles(TILE_ROWS)))),
                effort=4 * self.design.X.gram_effort(),
            )
            if not np.isnan(sums).any():
                return np.asarray(sums / self.design.total_weight())
        return _squares(self.in_memory(), self.residuals(strengths)) / self.design.total_weight()

    def path(self, strengths: Floats) -> Path:
        """The fits on all the rows."""
        return ridge_path(self.design, self.objective, strengths, self.spectrum)

    def in_memory(self) -> MemoryRows:
        if not isinstance(self.design, MemoryRows):
            raise ValueError(
                "On Dask input, leave-one-out gives only the mean squared error, and only if there "
                "are more rows than columns and none has a leverage of 1. Use folds, such as cv=5."
            )
        return self.design

    def residuals(self, strengths: Floats) -> Floats:
        """An array (rows, targets, strengths). A row of no weight has zeros."""
        if len(strengths) > 1 and not strengths.all():
            return _singly(self.residuals, strengths)
        design, objective = self.in_memory(), self.objective
        weighted = (
            np.arange(design.rows) if design.weights is None else np.flatnonzero(design.weights)
        )
        out = np.zeros((design.rows, design.targets, len(strengths)))
        spectrum = self._spectrum(strengths)
        if isinstance(spectrum, RowSpectrum):
            out[weighted] = by_rows(spectrum, self.probes(spectrum.design), strengths)
        else:

            def task(block: MemoryRows) -> list[Floats]:
                tiles = block.tiles(TILE_ROWS)
                return [by_columns(spectrum, tile, self.probes(tile), strengths) for tile in tiles]

            out[weighted] = np.concatenate(design.reduce(task))[weighted]
        for row, k in np.argwhere(np.isnan(out).any(axis=1)).tolist():
            fold = Fold(
                design, self.layout, np.delete(np.arange(design.rows), row), np.array([row])
            )
            fold.source = design  # gaps stay filled as they are
            line = solve_least_squares(
                fold.train, replace(objective, l2=strengths[k] * objective.l2)
            ).line
            line.coef = fold.completed(line.coef)
            out[row, :, k] = design.labelled[row] - fold.predictions(SCORES, line, fold.test_rows)
        return out


def _singly(measure: Callable[[Floats], Floats], strengths: Floats) -> Floats:
    """With no penalty, columns may tie that any penalty tells apart, so nothing can be shared."""
    return np.concatenate([measure(strength) for strength in strengths[:, None]], axis=-1)


def _squares(block: MemoryRows, residuals: Floats) -> Floats:
    weights = np.ones(block.rows) if block.weights is None else block.weights
    return np.tensordot(weights, np.square(residuals, out=residuals), 1)
