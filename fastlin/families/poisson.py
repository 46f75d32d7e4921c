"""Counts: the mean is exp(score), and the loss is half the Poisson deviance."""

import math

import numpy as np
from scipy import special

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin_ext import codes

EXACT_FIT = 1e-24  # a loss, for each event, that rounding the log rate can cause


def _total(rows: Rows) -> float:
    return rows.reduce(lambda block: float(block.row_weights @ block.labelled[:, 0]))


def _log_exposure(block: MemoryRows) -> float:
    assert block.offset is not None
    return float(special.logsumexp(block.offset, b=block.weights))


class Poisson(Family):
    loss = codes.POISSON
    mean_kind = codes.EXPONENTIAL
    curvature_kind = codes.POISSON_CURVATURE
    deviance_name = "poisson"
    no_optimum = (
        "The rows that {columns} can single out all have y = 0: the cost keeps falling as their "
        "mean goes to zero, so there is no optimum and the size of those coefficients means "
        "nothing. Add a penalty, or merge rare levels."
    )

    @classmethod
    def require_valid(cls, block: MemoryRows) -> None:
        y = block.labelled[:, 0]
        if (negative := y < 0).any():
            row = int(negative.argmax())
            raise ValueError(
                f"A Poisson model needs y >= 0, but y is {y[row]:g} at row {row}. Drop that row, "
                "or fit LinearRegression."
            )

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        intercept = np.zeros(1)
        if fit_intercept:
            if not (total := _total(rows)):
                raise ValueError("y is 0 in every row that has a weight, so it has no log rate.")
            exposure = math.log(rows.total_weight())
            if rows.has_offset:
                exposure = rows.reduce(_log_exposure, np.logaddexp)
            intercept += np.log(total) - exposure
        return intercept, rows.loss_of(self.loss, np.zeros((1, rows.columns)), intercept)

    def typical_curvature(self, rows: Rows) -> float:
        return float(rows.spread().mean[-1]) or 1.0

    def margins(self, y: Array, scores: Floats) -> Floats:
        return np.where(y == 0, -scores, -np.abs(scores))

    def r_squared(self, rows: Rows, loss: float, implied_constant: bool) -> float:
        """NaN if one common rate is exact, as it is for one row or for no events."""
        null = self.null_model(rows, True)[1] if (total := _total(rows)) else 0.0
        return 1 - loss / null if null > EXACT_FIT * total else math.nan

    def log_likelihood(self, rows: Rows, loss: float, n: float) -> float:
        def saturated(block: MemoryRows) -> float:
            y = block.labelled[:, 0].astype(np.float64)
            return float(block.row_weights @ (special.xlogy(y, y) - y - special.gammaln(y + 1)))

        return super().log_likelihood(rows, loss - rows.reduce(saturated), n)
