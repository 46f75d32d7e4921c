"""Ridge's leave-one-out residuals for many penalties, from one decomposition (Rifkin, 2007).

A row's residual under the fit without it is its ordinary residual over 1 - its leverage.
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.solvers.column_spectrum import ColumnSpectrum
from fastlin.solvers.row_spectrum import RowSpectrum
from fastlin_ext import compiled

LARGEST_SIDE = 8000
LEAST_ROOM = 1e-7  # 1 - leverage below this has lost too many digits: the row must be refitted


@dataclass
class Probes:
    """Rows whose prediction also gets direction @ coef * factor, with coef fitted without them."""

    rows: Array
    directions: Floats  # one for each row
    factors: Floats


def rotated_fits(spectrum: ColumnSpectrum, strengths: Floats) -> Floats:
    """Coefficients along the spectrum's basis, with a column for each target and strength."""
    shrink = spectrum.shrinkage(strengths)
    coef = np.multiply(spectrum.cross.T[:, :, None], shrink[:, None], order="C")
    return np.asarray(coef.reshape(len(shrink), len(spectrum.cross) * len(strengths)))


def by_columns(
    spectrum: ColumnSpectrum, block: MemoryRows, probes: Probes, strengths: Floats, coef: Floats
) -> Floats:
    """For any block of the rows, an array (rows, targets, strengths). NaN asks for a refit.

    `coef` is from `rotated_fits`, which all blocks share.
    """
    shrink, centre = spectrum.shrinkage(strengths), spectrum.centre
    rotated = block.X.times(centre, spectrum.basis)
    out = (rotated @ coef).reshape(block.count, block.targets, len(strengths))
    along = probes.directions @ spectrum.basis
    pull = (rotated[probes.rows] * along) @ shrink
    if block.weights is not None:
        pull *= block.weights[probes.rows, None]
    leverages = np.square(rotated, out=rotated) @ shrink, spectrum.least_leverage
    targets = block.y, block.weights, centre[block.columns :]
    compiled.left_out_residuals(*targets, *leverages, len(strengths), LEAST_ROOM, out)
    if len(probes.rows):
        own = out[probes.rows]
        moved = (along @ coef).reshape(own.shape) - pull[:, None] * own
        np.subtract.at(out, probes.rows, moved * probes.factors[:, None, None])
    return out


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
