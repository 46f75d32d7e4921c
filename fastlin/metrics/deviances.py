"""Scores of predicted counts, costs and quantiles, by the losses that their models minimise."""

import math
from typing import Any

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.intake.values import read_targets, read_weights
from fastlin.data.memory import MemoryRows
from fastlin.families.base import Family, total_y
from fastlin.families.gaussian import Gaussian
from fastlin.families.quantile import Quantile
from fastlin.families.tweedie import Tweedie, checked_power
from fastlin.matrix.dense import Dense
from fastlin.metrics.checks import read_rows, require_finite, warn_undefined
from fastlin.metrics.values import over_targets, read_pair


def _loss(family: Family, rows: MemoryRows) -> float:
    """The one column of X holds the predictions."""
    loss = rows.loss(family.loss, np.zeros(2), np.array([[1.0, 0.0]]))
    if not math.isfinite(loss):
        require_finite(rows.labelled, "y_true")
        require_finite(rows.X.cells(), "y_pred")
    return loss


def _tweedie(y_true: Any, y_pred: Any, sample_weight: Any, power: Any) -> tuple[Family, MemoryRows]:
    count = len(truth := read_rows(y_true, "y_true"))
    guess = read_targets(read_rows(y_pred, "y_pred", count), count)[:, None]
    weights = read_weights(sample_weight, count)
    rows = MemoryRows(Dense(guess), read_targets(truth, count)[:, None], weights)
    if not (power := checked_power(power)):
        return Gaussian(), rows
    (family := Tweedie(power, identity=True)).require_valid(rows)
    if (wrong := guess <= 0).any():
        raise ValueError(
            f"A deviance of power {power:g} needs y_pred > 0, but it is "
            f"{guess[wrong.argmax(), 0]:g} at row {wrong.argmax()}."
        )
    return family, rows


def mean_tweedie_deviance(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, power: float = 0
) -> float:
    """For a variance that goes as the mean to this `power`. At 0 it is the squared error."""
    family, rows = _tweedie(y_true, y_pred, sample_weight, power)
    return 2 * _loss(family, rows) / rows.total_weight()


def mean_poisson_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean of 2 (y log(y / y_pred) - y + y_pred)."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean of 2 (log(y_pred / y) + y / y_pred - 1)."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def _explained(loss: float, null: float, rows: MemoryRows) -> float:
    if rows.count < 2:
        warn_undefined("D² is undefined for fewer than two rows.")
        return math.nan
    if loss and not null:
        warn_undefined("D² is undefined, as y_true is constant.")
    return 1 - loss / null if null else float(not loss)


def d2_tweedie_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, power: float = 0
) -> float:
    """1 - the deviance over that of the mean of y_true. At power 0 it is R²."""
    family, rows = _tweedie(y_true, y_pred, sample_weight, power)
    loss, weighted = _loss(family, rows), rows.with_weight().labelled
    if weighted.min() == weighted.max():
        return _explained(loss, 0.0, rows)
    if (mean := total_y(rows) / rows.total_weight()) <= 0 and power:
        raise ValueError(f"D² of power {power:g} needs y_true to have a positive mean.")
    return _explained(loss, family.constant_fit(rows, mean)[1], rows)


def _pinball(
    y_true: Any, y_pred: Any, sample_weight: Any, alpha: Any
) -> tuple[Quantile, list[MemoryRows]]:
    if not 0 <= alpha <= 1:
        raise ValueError(f"alpha is the quantile, from 0 to 1, not {alpha!r}.")
    truth, guess, weights = read_pair(y_true, y_pred, sample_weight)
    parts = (slice(k, k + 1) for k in range(truth.shape[1]))
    return Quantile(alpha), [MemoryRows(Dense(guess[:, k]), truth[:, k], weights) for k in parts]


def mean_pinball_loss(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """An error costs `alpha` a unit where y_true is the higher, and 1 - `alpha` where it is not."""
    family, targets = _pinball(y_true, y_pred, sample_weight, alpha)
    losses: Floats = np.array([_loss(family, rows) / rows.total_weight() for rows in targets])
    return over_targets(losses, multioutput)


def d2_pinball_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    alpha: float = 0.5,
    multioutput: Any = "uniform_average",
) -> Any:
    """1 - the pinball loss over that of the `alpha` quantile of y_true."""
    family, targets = _pinball(y_true, y_pred, sample_weight, alpha)
    scores = [_explained(_loss(family, rows), family.null_loss(rows), rows) for rows in targets]
    return over_targets(np.array(scores), multioutput)


def d2_absolute_error_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """1 - the absolute error over that of the median of y_true."""
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)
