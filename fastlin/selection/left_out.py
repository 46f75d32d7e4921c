"""Exact leave-one-out residuals of least squares and ridge, for arrays and tables alike."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.layout import Layout
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import TILE_ROWS
from fastlin.selection.folds import Fold
from fastlin.solvers.column_spectrum import ColumnSpectrum
from fastlin.solvers.leave_one_out import Probes, RotatedFits, by_columns, by_rows, goes_by_columns
from fastlin.solvers.path import Spectrum, solve_path
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.row_spectrum import RowSpectrum
from fastlin.solvers.solution import Path
from fastlin.solvers.solve import solve
from fastlin_ext.codes import SCORES


def _lone_levels(rows: Rows, layout: Layout | None) -> Callable[[MemoryRows], Probes]:
    """Without its row, a level that one row alone has is unseen, so it scores as the average."""
    none = Probes(np.empty(0, np.intp), np.empty((0, rows.columns)), np.empty(0))
    if not (layout and layout.categorical):
        return lambda block: none

    def levels_of(block: MemoryRows) -> tuple[Array, Array]:
        return layout.levels_of(block.X), block.row_weights > 0

    def count(block: MemoryRows) -> Array:
        levels, weighted = levels_of(block)
        return np.bincount(levels[weighted].ravel(), minlength=block.columns)

    lone = rows.reduce(count) == 1
    shares = rows.spread().mean
    averages = np.zeros((len(layout.categorical), rows.columns))
    for average, part in zip(averages, layout.levels(), strict=True):
        average[part] = shares[part]

    def probes(block: MemoryRows) -> Probes:
        levels, weighted = levels_of(block)
        places, columns = np.nonzero(lone[levels] & weighted[:, None])
        return Probes(places, averages[columns], 1 / (1 - shares[levels[places, columns]]))

    return probes


class LeftOut:
    """Scales are taken once, from all the rows. `unit` is the problem at strength 1."""

    def __init__(self, unit: Problem, layout: Layout | None) -> None:
        if unit.rows.weighted_count() < 2:
            raise ValueError("Leave-one-out needs at least 2 rows, but X has 1 sample.")
        self.unit, self.rows, self.layout = unit, unit.rows, layout
        self.spectrum: Spectrum | None = None

    @cached_property
    def probes(self) -> Callable[[MemoryRows], Probes]:
        return _lone_levels(self.rows, self.layout)

    def _spectrum(self, strengths: Floats) -> Spectrum:
        """The last one, if it serves these strengths too."""
        known, anchor, unit = self.spectrum, float(strengths.min()), self.unit
        if goes_by_columns(self.rows, anchor):
            if not (isinstance(known, ColumnSpectrum) and known.anchor == anchor):
                known = ColumnSpectrum(unit, anchor)
        elif not isinstance(known, RowSpectrum):
            known = RowSpectrum(self.in_memory().with_weight(), unit.l2, unit.fit_intercept)
        self.spectrum = known
        return known

    def mean_squares(self, strengths: Floats) -> Floats:
        """The weighted mean of the squared residuals, for each target and strength."""
        if len(strengths) > 1 and not strengths.all():
            return _singly(self.mean_squares, strengths)
        spectrum, probes = self._spectrum(strengths), self.probes
        if isinstance(spectrum, ColumnSpectrum):
            fits = RotatedFits.of(spectrum, strengths, rough=True)

            def squares(tile: MemoryRows) -> Floats:
                parts = by_columns(spectrum, tile, probes(tile), strengths, fits)
                return np.vstack([_squares(tile, part) for part in parts])

            count = self.rows.targets * len(strengths)
            sums = self.rows.reduce(
                lambda block: np.asarray(sum(map(squares, block.tiles(TILE_ROWS)))),
                effort=4 * self.rows.X.gram_effort() + count / 24,
                size=count * self.rows.columns // 5,
            )
            if not np.isnan(sums).any():
                return np.asarray(sums / self.rows.total_weight())
        return _squares(self.in_memory(), self.residuals(strengths)) / self.rows.total_weight()

    def path(self, strengths: Floats) -> Path:
        """The fits on all the rows."""
        return solve_path(self.unit, strengths, Limits(), self.spectrum)

    def in_memory(self) -> MemoryRows:
        if not (at_hand := self.rows.at_hand):
            raise ValueError(
                "On Dask input, leave-one-out gives only the mean squared error, and only if there "
                "are more rows than columns and none has a leverage of 1. Use folds, such as cv=5."
            )
        return at_hand

    def residuals(self, strengths: Floats) -> Floats:
        """An array (rows, targets, strengths). A row of no weight has zeros."""
        if len(strengths) > 1 and not strengths.all():
            return _singly(self.residuals, strengths)
        rows = self.in_memory()
        weighted = np.arange(rows.count) if rows.weights is None else np.flatnonzero(rows.weights)
        out = np.zeros((rows.count, rows.targets, len(strengths)))
        spectrum = self._spectrum(strengths)
        if isinstance(spectrum, RowSpectrum):
            out[weighted] = by_rows(spectrum, self.probes(spectrum.rows), strengths)
        else:
            fits = RotatedFits.of(spectrum, strengths)

            def task(block: MemoryRows) -> list[Floats]:
                return [
                    np.hstack(list(by_columns(spectrum, tile, self.probes(tile), strengths, fits)))
                    for tile in block.tiles(TILE_ROWS)
                ]

            out[weighted] = np.concatenate(rows.reduce(task))[weighted]
        for row, k in np.argwhere(np.isnan(out).any(axis=1)).tolist():
            fold = Fold(rows, self.layout, np.delete(np.arange(rows.count), row), np.array([row]))
            fold.source = rows  # gaps stay filled as they are
            problem = self.unit.with_strength(strengths[k]).on(fold.train)
            problem.known_scale = self.unit.scale
            fit = solve(problem).coefficients
            fit.coef = fold.completed(fit.coef)
            out[row, :, k] = rows.labelled[row] - fold.predictions(SCORES, fit, fold.test_rows)
        return out


def _singly(measure: Callable[[Floats], Floats], strengths: Floats) -> Floats:
    """With no penalty, collinear columns have a null space that any penalty removes."""
    return np.concatenate([measure(strength) for strength in strengths[:, None]], axis=-1)


def _squares(block: MemoryRows, residuals: Floats) -> Floats:
    squares = np.square(residuals, out=residuals).swapaxes(1, 2)
    return np.tensordot(block.row_weights, squares, 1).T
