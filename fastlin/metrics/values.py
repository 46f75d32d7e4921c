"""Scores of predicted numbers."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.intake.values import read_targets, read_weights
from fastlin.metrics.checks import read_rows, require_finite, warn_undefined
from fastlin_ext import compiled
from fastlin_ext.codes import MOST_CANCELLED

TILE_VALUES = 2048  # of each argument, which stay in the first-level cache


class _Means(NamedTuple):
    """For each target, over so many `rows`."""

    squared_error: Floats
    absolute_error: Floats
    variance: Floats  # of the truth
    rows: int


def read_pair(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Floats | None]:
    """With a column for each target."""
    truth = read_rows(y_true, "y_true", wide=True)
    guess = read_rows(y_pred, "y_pred", rows := len(truth), wide=True)
    if truth.shape != guess.shape:
        raise ValueError(f"y_true has shape {truth.shape}, but y_pred {guess.shape}.")
    truth, guess = (read_targets(part, rows, True).reshape(rows, -1) for part in (truth, guess))
    return truth, guess, read_weights(sample_weight, rows)


def _means(y_true: Any, y_pred: Any, sample_weight: Any) -> _Means:
    truth, guess, weights = read_pair(y_true, y_pred, sample_weight)
    rows, targets = truth.shape
    block = min(max(TILE_VALUES // targets & -8, 8), 512)
    work, zeros = np.empty((2 * targets + 2) * block), np.zeros(targets)

    def about(centres: Floats) -> Floats:
        sums = np.zeros((4, targets))
        compiled.error_sums(truth, guess, weights, centres, zeros, sums, block, work)
        return sums / (rows if weights is None else weights.sum())

    # About one of the values, a constant has exactly no variance.
    centres = truth[0 if weights is None else weights.argmax()].astype(np.float64)
    squared, absolute, offset, spread = about(centres)
    if not np.isfinite(absolute).all():
        require_finite(truth, "y_true")
        require_finite(guess, "y_pred")
    with np.errstate(all="ignore"):
        if (offset * offset > MOST_CANCELLED * (spread - offset * offset)).any():
            offset, spread = about(centres + offset)[2:]
        return _Means(squared, absolute, np.maximum(spread - offset * offset, 0.0), rows)


def over_targets(scores: Floats, multioutput: Any) -> Any:
    if not isinstance(multioutput, str):
        return float(np.average(scores, weights=multioutput))
    if multioutput not in ("raw_values", "uniform_average"):
        raise ValueError(
            f"multioutput must be 'raw_values', 'uniform_average' or weights, not {multioutput!r}."
        )
    return scores if multioutput == "raw_values" else float(scores.sum()) / len(scores)


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of the squared errors."""
    return over_targets(_means(y_true, y_pred, sample_weight).squared_error, multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of `mean_squared_error`, in the units of y."""
    squares = mean_squared_error(
        y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values"
    )
    return over_targets(np.sqrt(squares), multioutput)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of |y_true - y_pred|."""
    return over_targets(_means(y_true, y_pred, sample_weight).absolute_error, multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - the squared error over the variance. For a constant y_true, 1 if exact and else 0."""
    unexplained, _, variance, rows = _means(y_true, y_pred, sample_weight)
    if rows < 2:
        warn_undefined("R² is undefined for fewer than two rows.")
        return math.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = 1 - unexplained / variance
    if unexplained[variance == 0].any():
        warn_undefined("R² is undefined, as y_true is constant.")
    if force_finite:
        scores = np.where(variance > 0, scores, 1.0 * (unexplained == 0))
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = variance if variance.any() else "uniform_average"
    return over_targets(scores, multioutput)
