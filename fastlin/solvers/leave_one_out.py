"""Ridge's leave-one-out residuals for many penalties, from one decomposition (Rifkin, 2007).

A row's residual under the fit without it is its ordinary residual over 1 - its leverage.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from fastlin.arrays import Array, Floats
from fastlin.data.dense import TILE_ROWS, Dense
from fastlin.data.design import Design
from fastlin.solvers.basis import Centred, find_basis
from fastlin.solvers.least_squares import LARGEST_SPARSE_MATRIX
from fastlin_ext import compiled

LARGEST_SIDE = 8000
LEAST_ROOM = 1e-7  # 1 - leverage below this has lost too many digits: the row must be refitted


@dataclass
class Probes:
    """Rows whose prediction also gets direction @ coef * factor, with coef fitted without them."""

    rows: Array
    directions: Floats  # one for each row
    factors: Floats


Residuals = Callable[[Floats], Floats]
"""From penalty strengths, an array (rows, targets, strengths); NaN where a refit is needed."""


def _by_columns(
    design: Design, l2: Floats, fit_intercept: bool, probes: Probes, anchor: float
) -> Residuals:
    columns = design.columns
    centred = Centred.of(design.moments(), columns, fit_intercept)
    turn, bends = find_basis(design, centred, anchor * l2).diagonaliser(l2)
    centre = centred.shift + centred.offset
    cross = centred.scatter[columns:, :columns] @ turn

    def residuals(strengths: Floats) -> Floats:
        shrink = 1 / (1 + np.outer(bends, strengths - anchor))
        coef = (cross.T[:, :, None] * shrink[:, None]).reshape(len(bends), -1)
        out = np.empty((design.rows, design.targets, len(strengths)))

        def task(block: slice) -> int:
            for start in range(block.start, block.stop, TILE_ROWS):
                rows = slice(start, min(start + TILE_ROWS, block.stop))
                part = design.take(rows)
                turned = part.X.times(centre, turn)
                np.matmul(turned, coef, out=out[rows].reshape(part.rows, -1))
                leverages = np.square(turned, out=turned) @ shrink
                base = fit_intercept / centred.weight
                compiled.left_out_residuals(
                    part.y,
                    part.weights,
                    centre[columns:],
                    leverages,
                    base,
                    len(strengths),
                    LEAST_ROOM,
                    out[rows],
                )
            return 0

        design.over_blocks(task, max, 4 * design.X.gram_effort())
        if len(probes.rows):
            part, along = design.take(probes.rows), probes.directions @ turn
            pull = (
                (part.X.times(centre, turn) * along)
                @ shrink
                * (1.0 if part.weights is None else part.weights[:, None])
            )
            moved = (along @ coef).reshape(out[probes.rows].shape) - pull[:, None] * out[
                probes.rows
            ]
            np.subtract.at(out, probes.rows, moved * probes.factors[:, None, None])
        return out

    return residuals


def _by_rows(
    design: Design, l2: Floats, fit_intercept: bool, probes: Probes, anchor: float
) -> Residuals:
    """In the space of the rows, 1 - leverage is a sum of positive terms, so it keeps its digits."""
    assert design.y is not None
    design.require_finite()
    centre = design.summary().mean * fit_intercept
    roots = np.ones(design.rows) if design.weights is None else np.sqrt(design.weights)

    def panel(columns: Array) -> Floats:
        return design.X.take_columns(columns).shifted(
            None, design.weights, centre[columns], np.float64
        )[:, :-1]

    free = np.column_stack((roots * fit_intercept, panel(np.flatnonzero(l2 == 0))))
    room = scipy.linalg.null_space((free / (np.linalg.norm(free, axis=0) + 1e-300)).T)
    penalised = np.flatnonzero(l2)
    parts = np.array_split(penalised, len(penalised) // max(design.rows, 512) + 1)
    products, lifts = (
        np.zeros((design.rows, design.rows)),
        np.zeros((design.rows, len(probes.rows))),
    )
    for part in parts:
        scaled = panel(part) / np.sqrt(l2[part])
        products += scaled @ scaled.T
        lifts += scaled @ (probes.directions[:, part] / np.sqrt(l2[part])).T
    values, vectors = np.linalg.eigh(room.T @ products @ room)
    if len(values) and values[0] + anchor < 1e-8 * values[-1]:  # squaring has lost the small ones
        upper = np.zeros((len(values), len(values)))
        for part in parts:
            upper = np.asarray(
                np.linalg.qr(
                    np.vstack((upper, (panel(part) / np.sqrt(l2[part])).T @ room)), mode="r"
                )
            )
        vectors, singular, _ = np.linalg.svd(upper.T)
        values = singular**2
    vectors = room @ vectors
    targets = vectors.T @ ((design.y - centre[design.columns :]) * roots[:, None])

    def residuals(strengths: Floats) -> Floats:
        shrink = 1 / (np.maximum(values, 0.0)[:, None] + strengths)
        spare = np.square(vectors) @ shrink
        spare[np.square(vectors).sum(axis=1) < LEAST_ROOM] = np.nan
        duals = np.tensordot(vectors, targets[:, :, None] * shrink[:, None], 1) / spare[:, None]
        out = duals / roots[:, None, None]
        along = lifts.T @ vectors
        moved = np.tensordot(along, targets[:, :, None] * shrink[:, None], 1)
        moved -= ((along * vectors[probes.rows]) @ shrink)[:, None] * duals[probes.rows]
        np.subtract.at(out, probes.rows, moved * probes.factors[:, None, None])
        return np.asarray(out)

    return residuals


def leave_one_out(
    design: Design, l2: Floats, fit_intercept: bool, probes: Probes, anchor: float
) -> Residuals:
    """For the penalties strength * l2, with strengths near or above `anchor`. No weight is zero."""
    most_columns = LARGEST_SIDE if isinstance(design.X, Dense) else LARGEST_SPARSE_MATRIX
    if design.columns <= most_columns and (1.2 * design.columns + 2 < design.rows or not anchor):
        return _by_columns(design, l2, fit_intercept, probes, anchor)
    if design.rows > LARGEST_SIDE:
        raise ValueError(
            f"Leave-one-out takes at most {most_columns} columns or {LARGEST_SIDE} rows, and X has "
            f"{design.columns} and {design.rows}. Use folds instead, such as cv=5."
        )
    return _by_rows(design, l2, fit_intercept, probes, anchor)
