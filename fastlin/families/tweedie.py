"""Counts and costs, whose variance goes as mean**power (Jørgensen, 1987).

Poisson's power is 1 and the gamma's 2. Between them, y is a sum of a random number of costs.
"""

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import total_y, weighted_sum
from fastlin.families.gaussian import normal_likelihood
from fastlin.families.glm import (
    NO_EVENTS,
    ExponentialFamily,
    log_exposure,
    positive_total,
    require_rows,
)
from fastlin.matrix.losses import shaped
from fastlin_ext import codes

MOST_POWER = 20  # higher powers of ordinary numbers overflow
NAMES = {1.0: "Poisson", 2.0: "gamma"}
FOR_ANY_SIGN = "Drop that row, or fit LinearRegression or HuberRegressor."


def checked_power(power: Any) -> float:
    is_number = isinstance(power, Real) and not isinstance(power, bool)
    if not (is_number and abs(power) <= MOST_POWER) or 0 < power < 1:
        raise ValueError(
            f"The 'power' parameter must be a number from -{MOST_POWER} to 0 or from 1 to "
            f"{MOST_POWER}, not {power!r}."
        )
    return float(power)


class Tweedie(ExponentialFamily):
    def __init__(self, power: float, identity: bool = False, counts: bool = False) -> None:
        """The mean is exp(score), or with the `identity` link the score. For `counts`, the
        dispersion is known to be 1."""
        super().__init__()
        self.power, self.identity, self.name = power, identity, NAMES.get(power, "Tweedie")
        self.loss, self.deviance_name = shaped(codes.TWEEDIE, power, identity), self.name.lower()
        self.mean_kind = codes.SCORES if identity else codes.EXPONENTIAL
        self.no_optimum = None if identity or power >= 2 else NO_EVENTS
        self.has_dispersion, self.is_canonical = not counts, power == 1 and not identity

    def require_valid(self, block: MemoryRows) -> None:
        y, title = block.labelled[:, 0], f"A {self.name} model"
        title += f" of power {self.power:g}" * (self.power not in NAMES)
        if self.power >= 2:
            require_rows(block, y < 0, f"{title} needs y > 0", FOR_ANY_SIGN)
            cure = "Drop that row, or fit TweedieRegressor(power=1.5), which takes zeros."
            require_rows(block, y == 0, f"{title} needs y > 0", cure)
        elif self.power > 0:
            require_rows(block, y < 0, f"{title} needs y >= 0", FOR_ANY_SIGN)

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        if self.identity:
            return self._positive_start(rows, fit_intercept)
        if not fit_intercept:
            return self.constant_fit(rows, 0.0)
        events = log_exposure(rows, 1 - self.power, times_y=True)
        return self.constant_fit(rows, events - log_exposure(rows, 2 - self.power))

    def _positive_start(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        least = 0.0
        if rows.has_offset:
            least = rows.reduce(lambda b: float(np.min(b.offset, initial=np.inf)), min)  # type: ignore[arg-type]
        if not (fit_intercept or least > 0):
            raise ValueError(
                f"With link='identity' and power={self.power:g}, every mean must be above 0, which "
                "takes an intercept. Set fit_intercept=True, or link='log'."
            )
        mean = positive_total(rows) / rows.total_weight()
        return self.constant_fit(rows, (mean - least) * fit_intercept)

    def null_loss(self, rows: Rows) -> float:
        return super().null_loss(rows) if self.identity else self.null_model(rows, True)[1]

    def _mean(self, rows: Rows) -> float:
        return abs(total_y(rows)) / rows.total_weight() or 1.0

    def score_unit(self, rows: Rows) -> float:
        return self._mean(rows) if self.identity else 1.0

    def typical_curvature(self, rows: Rows) -> float:
        return float(np.power(self._mean(rows), 2 * (not self.identity) - self.power))

    def variance(self, mean: Floats) -> Floats:
        return mean if self.power == 1 else np.asarray(mean**self.power)

    def log_likelihood(self, rows: Rows, loss: float, dispersion: float, counts: bool) -> float:
        """NaN if the density has no closed form."""
        if self.power == 0:
            return normal_likelihood(rows, loss, counts)
        if self.power == 2 and dispersion > 0:
            saturated = partial(_saturated_gamma, dispersion, counts)
            return weighted_sum(rows, saturated) - loss / dispersion
        return math.nan if self.has_dispersion else weighted_sum(rows, saturated_poisson) - loss


def saturated_poisson(block: MemoryRows) -> Floats:
    y = block.labelled[:, 0].astype(np.float64)
    return np.asarray(special.xlogy(y, y) - y - special.gammaln(y + 1))


@np.errstate(all="ignore")  # in rows of no weight
def _saturated_gamma(dispersion: float, counts: bool, block: MemoryRows) -> Floats:
    precision = 1.0 if counts else block.row_weights
    shape, logs = precision / dispersion, np.log(block.labelled[:, 0], dtype=np.float64)
    return np.asarray((shape * (np.log(shape) - 1) - special.gammaln(shape) - logs) / precision)


POISSON, GAMMA = Tweedie(1.0, counts=True), Tweedie(2.0)
