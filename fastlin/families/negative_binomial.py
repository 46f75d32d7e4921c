"""Counts whose variance is mean + dispersion * mean**2, with the dispersion fitted too."""

import math

import numpy as np
from scipy import special

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, total_y
from fastlin.families.glm import NO_EVENTS, ExponentialFamily, log_exposure, require_rows
from fastlin.families.tweedie import FOR_ANY_SIGN, POISSON
from fastlin.matrix.losses import shaped
from fastlin_ext import codes

LEAST_EXCESS = 1e-8  # dispersion times mean: the share by which a variance exceeds Poisson's
LONGEST_STEP = 2.0  # in the logarithm of the dispersion
LEAST_SERIES = 40.0  # from here on, four terms give digamma(x) - log(x) to full precision
MOST_TALLIED = 100_000


def _digamma_less_log(x: Floats) -> Floats:
    """And its derivative. The difference itself would cancel."""
    u = 1 / x
    v = u * u
    value = -u / 2 - v * (1 / 12 - v * (1 / 120 - v * (1 / 252 - v / 240)))
    slope = v / 2 + u * v * (1 / 6 - v * (1 / 30 - v * (1 / 42 - v / 30)))
    near = np.flatnonzero(x < LEAST_SERIES)
    value[near] = special.digamma(x[near]) - np.log(x[near])
    slope[near] = special.zeta(2, x[near]) - u[near]
    return np.array((value, slope))


def _tallied(block: MemoryRows) -> tuple[Floats, Floats]:
    """Values of y and their weights, with equal counts merged, as special functions are slow."""
    y = block.labelled[:, 0]
    if y.max(initial=0) > MOST_TALLIED or ((whole := y.astype(np.intp)) != y).any():
        return y.astype(np.float64), block.row_weights
    totals = np.bincount(whole, block.weights)
    return np.flatnonzero(totals).astype(np.float64), totals[totals > 0].astype(np.float64)


class NegativeBinomial(ExponentialFamily):
    nuisance: float
    mean_kind, no_optimum, is_canonical = codes.EXPONENTIAL, NO_EVENTS, False
    deviance_name = "negative_binomial"
    tuning_score = "mean_log_likelihood"  # deviances at two dispersions cannot be compared

    def __init__(self, dispersion: float = 0.0) -> None:
        super().__init__()
        self.nuisance, self.loss = dispersion, POISSON.loss
        if dispersion:
            self.loss = shaped(codes.BINOMIAL, 1 / dispersion, math.log(dispersion))

    def require_valid(self, block: MemoryRows) -> None:
        need = "A negative binomial model needs y >= 0"
        require_rows(block, block.labelled[:, 0] < 0, need, FOR_ANY_SIGN)

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        rate = log_exposure(rows, 0.0, times_y=True) - log_exposure(rows) if fit_intercept else 0.0
        return self.constant_fit(rows, rate)

    def typical_curvature(self, rows: Rows) -> float:
        return 1 / (1 / POISSON.typical_curvature(rows) + self.nuisance)

    def variance(self, mean: Floats) -> Floats:
        return mean + self.nuisance * mean * mean

    def with_nuisance(self, value: float) -> Family:
        return NegativeBinomial(value)

    def first_nuisance(self, rows: Rows) -> tuple[float, float]:
        return 0.0, LEAST_EXCESS * rows.total_weight() / (total_y(rows) or 1.0)

    def better_nuisance(self, rows: Rows, coef: Floats, intercept: Floats) -> float:
        """From zero by the method of moments, and then by Newton's method on its logarithm."""
        size = 1 / self.nuisance if self.nuisance else 0.0

        def moments(block: MemoryRows) -> Floats:
            mean, y = block.predict(self.mean_kind, coef, intercept)[:, 0], block.labelled[:, 0]
            weights = block.row_weights
            return np.array([weights @ (np.square(y - mean) - y), weights @ np.square(mean)])

        def derivatives(block: MemoryRows) -> Floats:
            """Of the log-likelihood in size = 1 / dispersion."""
            mean, y = block.predict(self.mean_kind, coef, intercept)[:, 0], block.labelled[:, 0]
            values, totals = _tallied(block)
            both = _digamma_less_log(np.append(values + size, size))
            whole, weights = y + np.float64(size), block.row_weights
            ratio = (y - mean) / (mean + size)
            logs = np.log1p(np.maximum(ratio, -0.5))
            np.log(whole / (mean + size), out=logs, where=ratio < -0.5)
            own = weights @ (logs - ratio), weights @ (ratio * ratio / whole)
            return np.asarray((both[:, :-1] - both[:, -1:]) @ totals + own)

        if not size:
            excess, squares = rows.reduce(moments, effort=2).tolist()
            return float(max(excess / squares, 0.0))
        slope, curvature = rows.reduce(derivatives, effort=3).tolist()
        bend = -(slope + size * curvature)
        step = (
            slope / bend if abs(slope) < LONGEST_STEP * bend else math.copysign(LONGEST_STEP, slope)
        )
        return self.nuisance * math.exp(-step)

    def dispersion(self, rows: Rows, coef: Floats, intercept: Floats, freedom: float) -> float:
        return self.nuisance

    def log_likelihood(self, rows: Rows, loss: float, dispersion: float, counts: bool) -> float:
        if not self.nuisance:
            return POISSON.log_likelihood(rows, loss, dispersion, counts)
        size = 1 / self.nuisance

        def saturated(block: MemoryRows) -> float:
            y, totals = _tallied(block)
            ways = -np.log(y + size) - special.betaln(y + 1, size)
            return float(
                totals @ (ways + special.xlogy(y, y / (y + size)) - size * np.log1p(y / size))
            )

        return rows.reduce(saturated) - loss
