"""Scores of predicted numbers."""

import math
from typing import Any

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.intake.values import read_targets, read_weights
from fastlin.metrics.checks import read_rows, require_finite, warn_undefined


def _errors(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats | None]:
    """The truth and the errors with a row for each target, and the weights."""
    truth = read_rows(y_true, "y_true", wide=True)
    guess = read_rows(y_pred, "y_pred", len(truth), wide=True)
    if truth.shape != guess.shape:
        raise ValueError(f"y_true has shape {truth.shape}, but y_pred {guess.shape}.")
    truth, guess = (
        read_targets(part, len(truth), True).reshape(len(truth), -1) for part in (truth, guess)
    )
    require_finite(truth, "y_true")
    require_finite(guess, "y_pred")
    return (
        truth.T,
        np.subtract(truth.T, guess.T, dtype=np.float64, order="C"),
        read_weights(sample_weight, len(truth)),
    )


def _means(values: Floats, weights: Floats | None) -> Floats:
    return np.asarray(
        values.mean(axis=1, dtype=np.float64)
        if weights is None
        else np.einsum("tm,m->t", values, weights) / weights.sum()
    )


def _over_targets(scores: Floats, multioutput: Any) -> Any:
    if not isinstance(multioutput, str):
        return float(np.average(scores, weights=multioutput))
    if multioutput not in ("raw_values", "uniform_average"):
        raise ValueError(
            f"multioutput must be 'raw_values', 'uniform_average' or weights, not {multioutput!r}."
        )
    return scores if multioutput == "raw_values" else float(scores.mean())


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of the squared errors."""
    _, errors, weights = _errors(y_true, y_pred, sample_weight)
    return _over_targets(_means(np.square(errors, out=errors), weights), multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of `mean_squared_error`, in the units of y."""
    squares = mean_squared_error(
        y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values"
    )
    return _over_targets(np.sqrt(squares), multioutput)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of |y_true - y_pred|."""
    _, errors, weights = _errors(y_true, y_pred, sample_weight)
    return _over_targets(_means(np.abs(errors, out=errors), weights), multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - the squared error over the variance. For a constant y_true, 1 if exact and else 0."""
    truth, errors, weights = _errors(y_true, y_pred, sample_weight)
    if truth.shape[1] < 2:
        warn_undefined("R² is undefined for fewer than two rows.")
        return math.nan
    unexplained = _means(np.square(errors, out=errors), weights)
    first = 0 if weights is None else int(weights.argmax())
    deviations = np.subtract(truth, truth[:, first, None], out=errors, dtype=np.float64)
    deviations -= _means(deviations, weights)[:, None]
    variance = _means(np.square(deviations, out=deviations), weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = 1 - unexplained / variance
    if unexplained[variance == 0].any():
        warn_undefined("R² is undefined, as y_true is constant.")
    if force_finite:
        scores = np.where(variance > 0, scores, 1.0 * (unexplained == 0))
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = variance if variance.any() else "uniform_average"
    return _over_targets(scores, multioutput)
