"""Residuals, for the families that go by their ranks and not by their sums."""

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin_ext.codes import SCORES

PROBED_ROWS = 2000  # which give a median to a few percent of the spread


def residuals(block: MemoryRows, coef: Floats, intercept: Floats) -> Floats:
    scores = block.predict(SCORES, coef, intercept)[:, 0]
    return np.subtract(block.labelled[:, 0], scores, out=scores)


def gathered(rows: Rows, coef: Floats, intercept: Floats, stride: int = 1) -> tuple[Floats, Floats]:
    """The residuals and weights of one in `stride` of the rows that have weight."""

    def task(block: MemoryRows) -> list[Floats]:
        if block.weights is not None:
            block = block.take(np.flatnonzero(block.weights)[::stride])
        elif stride > 1:
            block = block.take(np.arange(0, block.count, stride))
        return [np.array([residuals(block, coef, intercept), block.row_weights])]

    values, weights = np.hstack(rows.reduce(task, effort=1 / stride))
    return values, weights


def probed_targets(rows: Rows) -> tuple[Floats, Floats]:
    """y - offset in a few rows, and their weights."""
    stride = rows.weighted_count() // PROBED_ROWS + 1
    values, weights = gathered(rows.labels_alone(), np.zeros((1, 0)), np.zeros(1), stride)
    if not np.isfinite(values).all():
        rows.require_finite()
    return values, weights


def quantile_of(values: Floats, weights: Floats, share: float) -> float:
    """A value with the least pinball loss."""
    even = weights.min() == weights.max()
    return float(
        np.quantile(values, share, weights=None if even else weights, method="inverted_cdf")
    )


def centre_and_spread(values: Floats, weights: Floats, share: float = 0.5) -> tuple[float, float]:
    """A quantile, and the median distance from it of the values that differ."""
    centre = quantile_of(values, weights, share)
    if not (apart := values != centre).any():
        return centre, abs(centre) or 1.0
    return centre, quantile_of(np.abs(values[apart] - centre), weights[apart], 0.5)
