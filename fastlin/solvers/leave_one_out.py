"""Ridge's leave-one-out residuals for many penalties, from one decomposition (Rifkin, 2007).

A row's residual under the fit without it is its ordinary residual over 1 - its leverage.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from fastlin.arrays import Array, Floats
from fastlin.data.block import Block
from fastlin.data.dense import Dense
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


Residuals = Callable[[Block, Floats], Floats]
"""From rows and penalty strengths, an array (rows, targets, strengths); NaN asks for a refit."""


def by_columns(
    design: Design,
    l2: Floats,
    fit_intercept: bool,
    probes_of: Callable[[Block], Probes],
    anchor: float,
) -> Residuals:
    """For the penalties strength * l2, with strengths near or above `anchor`. Takes any block."""
    columns = design.columns
    centred = Centred.of(design.moments(), columns, fit_intercept)
    turn, bends = find_basis(design, centred, anchor * l2).diagonaliser(l2)
    centre, base = centred.shift + centred.offset, fit_intercept / centred.weight
    cross = centred.scatter[columns:, :columns] @ turn

    def residuals(block: Block, strengths: Floats) -> Floats:
        shrink = 1 / (1 + np.outer(bends, strengths - anchor))
        coef = (cross.T[:, :, None] * shrink[:, None]).reshape(
            len(bends), block.targets * len(strengths)
        )
        turned, probes = block.X.times(centre, turn), probes_of(block)
        along = probes.directions @ turn
        pull = (
            (turned[probes.rows] * along)
            @ shrink
            * (1.0 if block.weights is None else block.weights[probes.rows, None])
        )
        out = (turned @ coef).reshape(block.rows, block.targets, len(strengths))
        leverages = np.square(turned, out=turned) @ shrink
        compiled.left_out_residuals(
            block.y,
            block.weights,
            centre[columns:],
            leverages,
            base,
            len(strengths),
            LEAST_ROOM,
            out,
        )
        if len(probes.rows):
            moved = (along @ coef).reshape(out[probes.rows].shape) - pull[:, None] * out[
                probes.rows
            ]
            np.subtract.at(out, probes.rows, moved * probes.factors[:, None, None])
        return out

    return residuals


def by_rows(
    design: Block, l2: Floats, fit_intercept: bool, probes: Probes, anchor: float
) -> Residuals:
    """In the space of the rows, 1 - leverage is a sum of positive terms, so it keeps its digits.

    Takes all the rows at once, and none of them may weigh nothing.
    """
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

    def residuals(block: Block, strengths: Floats) -> Floats:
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


def goes_by_columns(design: Design, anchor: float) -> bool:
    most_columns = LARGEST_SIDE if isinstance(design.X, Dense) else LARGEST_SPARSE_MATRIX
    in_memory = isinstance(design, Block)
    if design.columns <= most_columns and (
        1.2 * design.columns + 2 < design.rows or not anchor or not in_memory
    ):
        return True
    if design.rows > LARGEST_SIDE or not in_memory:
        raise ValueError(
            f"Leave-one-out takes at most {most_columns} columns or {LARGEST_SIDE} rows, and X has "
            f"{design.columns} and {design.rows}. Use folds instead, such as cv=5."
        )
    return False
