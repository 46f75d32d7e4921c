"""Shares of trials: the score is their log odds, and a row's weight is its number of trials."""

import math

import numpy as np
from scipy import special

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import mean_offset, total_y, weighted_sum
from fastlin.families.glm import ExponentialFamily, NoEventsError, require_rows
from fastlin.matrix.losses import shaped
from fastlin_ext import codes


class Binomial(ExponentialFamily):
    loss, mean_kind = shaped(codes.BINOMIAL), codes.SHARES
    most_curvature, deviance_name = 0.25, "binomial"
    no_optimum = (
        "The rows that {columns} can single out have only y = 0 or y = 1: the cost keeps falling "
        "as those coefficients grow, so there is no optimum and their size means nothing. "
        "Add a penalty, or merge rare levels."
    )

    def require_valid(self, block: MemoryRows) -> None:
        y, need = block.labelled[:, 0], "A binomial model needs a share from 0 to 1"
        require_rows(block, y < 0, need, "Drop that row, or fit LinearRegression.")
        cure = (
            "Divide percentages by 100. Divide successes by their trials, and pass the trials as "
            "sample_weight. For counts with no limit, fit PoissonRegressor."
        )
        require_rows(block, (y > 1) & (y < np.inf), need, cure)

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        if not fit_intercept:
            return self.constant_fit(rows, 0.0)
        won, lost = total_y(rows), _failures(rows)
        if not (won > 0 and lost > 0):
            rows.require_finite()
            raise NoEventsError(
                f"y is {int(won > 0)} in every row that has a weight, so it has no log odds."
            )
        return self.constant_fit(rows, math.log(won / lost) - mean_offset(rows))

    def null_loss(self, rows: Rows) -> float:
        return super().null_loss(rows) if _failures(rows) else 0.0

    def margins(self, y: Array, scores: Floats) -> Floats:
        return np.where(y == 1, scores, super().margins(y, scores))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def log_likelihood(self, rows: Rows, loss: float, dispersion: float, counts: bool) -> float:
        @np.errstate(all="ignore")  # in rows of no weight
        def saturated(block: MemoryRows) -> Floats:
            y, n = block.labelled[:, 0].astype(np.float64), 1.0 if counts else block.row_weights
            ways = -np.log1p(n) - special.betaln(n * y + 1, n * (1 - y) + 1)
            return np.asarray(ways / n - special.entr(y) - special.entr(1 - y))

        return weighted_sum(rows, saturated) - loss


def _failures(rows: Rows) -> float:
    return weighted_sum(rows, lambda block: 1.0 - block.labelled[:, 0])
