"""Ridge's leave-one-out residuals for many penalties, from one decomposition (Rifkin, 2007).

A row's residual under the fit without it is its ordinary residual over 1 - its leverage.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.solvers.column_spectrum import ColumnSpectrum
from fastlin.solvers.row_spectrum import RowSpectrum
from fastlin_ext import compiled

LARGEST_SIDE = 8000
FITS_AT_ONCE = 500  # whose residuals on a tile of rows stay in the cache
MOST_EXACT_TARGETS = 64  # with more, their fitted values take most of the time
LEAST_ROOM = 1e-7  # 1 - leverage below this has lost too many digits: the row must be refitted


@dataclass
class Probes:
    """Rows whose prediction also gets direction @ coef * factor, with coef fitted without them."""

    rows: Array
    directions: Floats  # one for each row
    factors: Floats


class RotatedFits:
    """Coefficients along the spectrum's basis for some targets: the anchor's, and their changes.

    The change in a fit is no larger than its residuals. So if it is multiplied in float32, those
    keep seven digits.
    """

    def __init__(self, cross: Floats, shrink: Floats, targets: slice, dtype: type) -> None:
        self.targets, self.anchored = targets, cross[targets].T
        self.units = np.abs(self.anchored).max(axis=0, initial=1e-300)
        changes = (shrink - 1)[:, :, None] * (self.anchored / self.units)[:, None]
        self.changes = changes.astype(dtype, order="C").reshape(
            len(shrink), math.prod(changes.shape[1:])
        )

    @staticmethod
    def of(spectrum: ColumnSpectrum, strengths: Floats, rough: bool = False) -> list[RotatedFits]:
        shrink, cross, step = (
            spectrum.shrinkage(strengths),
            spectrum.cross,
            FITS_AT_ONCE // len(strengths) + 1,
        )
        dtype = np.float32 if rough and len(cross) > MOST_EXACT_TARGETS else np.float64
        return [
            RotatedFits(cross, shrink, slice(t, t + step), dtype)
            for t in range(0, len(cross), step)
        ]

    def residuals(self, rotated: Floats, y: Floats, factors: Floats) -> Floats:
        """An array (rows, targets, strengths), times the `factors` of each row and strength."""
        out = np.empty((*factors.shape, len(self.units)))
        changes = rotated.astype(self.changes.dtype, copy=False) @ self.changes
        errors = np.ascontiguousarray(y - rotated @ self.anchored)
        compiled.changed_residuals(errors, changes, self.units, len(self.units), factors, out)
        return out.swapaxes(1, 2)


def by_columns(
    spectrum: ColumnSpectrum,
    block: MemoryRows,
    probes: Probes,
    strengths: Floats,
    fits: list[RotatedFits],
) -> Iterator[Floats]:
    """For any block of the rows, an array (rows, targets, strengths) for each of `fits`.

    NaN asks for a refit.
    """
    shrink, centre = spectrum.shrinkage(strengths), spectrum.centre
    rotated = block.X.times(centre, spectrum.basis)
    along = probes.directions @ spectrum.basis
    pull = (rotated[probes.rows] * along) @ shrink
    if block.weights is not None:
        pull *= block.weights[probes.rows, None]
    inflation = np.square(rotated) @ shrink
    compiled.inflations(inflation, block.weights, spectrum.least_leverage, LEAST_ROOM)
    for some in fits:
        y = block.labelled[:, some.targets] - centre[block.columns :][some.targets]
        out = some.residuals(rotated, y, inflation)
        if len(probes.rows):
            moved = some.residuals(along, 0 * y[probes.rows], -np.ones(pull.shape))
            moved -= pull[:, None] * out[probes.rows]
            np.subtract.at(out, probes.rows, moved * probes.factors[:, None, None])
        yield out


def by_rows(spectrum: RowSpectrum, probes: Probes, strengths: Floats) -> Floats:
    """The same for all the rows. Here 1 - leverage is a sum of squares, so it keeps its digits."""
    spectrum.sharpen(strengths.min())
    vectors = spectrum.vectors
    duals = spectrum.duals(strengths)
    spare = spectrum.spare(strengths)
    spare[:, np.einsum("ki,ki->i", vectors, vectors) < LEAST_ROOM] = np.nan
    inflated = duals / spare[:, None]
    out = (inflated / spectrum.roots).T
    if len(probes.rows):
        directions = probes.directions / np.sqrt(np.where(spectrum.l2 > 0, spectrum.l2, 1.0))
        lifts = sum(panel @ directions[:, part].T for part, panel in spectrum.panels())
        along, own = vectors @ lifts, vectors[:, probes.rows]
        pulls = np.array([np.einsum("kp,kp->p", spectrum.solve(along, s), own) for s in strengths])
        moved = duals @ lifts - pulls[:, None] * inflated[:, :, probes.rows]
        np.subtract.at(out, probes.rows, (moved * probes.factors).T)
    return np.asarray(out)


def goes_by_columns(rows: Rows, anchor: float) -> bool:
    most_columns = min(LARGEST_SIDE, rows.X.most_gram_columns)
    in_memory = rows.at_hand is not None
    tall = 1.2 * rows.columns + 2 < rows.count
    if rows.columns <= most_columns and (tall or not anchor or not in_memory):
        return True
    if rows.count > LARGEST_SIDE or not in_memory:
        raise ValueError(
            f"Leave-one-out takes at most {most_columns} columns or {LARGEST_SIDE} rows, and X has "
            f"{rows.columns} and {rows.count}. Use folds instead, such as cv=5."
        )
    return False
