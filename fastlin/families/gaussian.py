"""Least squares: the loss is (score - y)**2 / 2, for each of any number of targets."""

import math

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs
from fastlin.matrix.losses import SQUARED


class Gaussian(Family):
    loss = SQUARED
    most_curvature = 1.0
    quadratic = of_residuals = has_dispersion = True
    tuning_score = "neg_mean_squared_error"
    r_squared_name = "R²"

    def weigh(self, rows: Rows) -> tuple[Rows, Family]:
        return rows.derived(MemoryRows.less_offset) if rows.has_offset else rows, self

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        spread, targets = rows.spread(), slice(rows.columns, None)
        sizes = spread.size(fit_intercept)[targets]
        return spread.mean[targets] * fit_intercept, 0.5 * rows.total_weight() * float(
            sizes @ sizes
        )

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        yield 0, 0, None

    def r_squared(self, rows: Rows, loss: float, implied_constant: bool) -> float:
        null = self.null_model(self.weigh(rows)[0], implied_constant)[1]
        return 1 - loss / null if null > 0 else math.nan

    def log_likelihood(self, rows: Rows, loss: float, dispersion: float, counts: bool) -> float:
        return normal_likelihood(rows, loss, counts)


def normal_likelihood(rows: Rows, loss: float, counts: bool) -> float:
    """At the variance that makes it greatest."""
    n, logs = rows.total_weight(), 0.0
    if not counts:
        n = rows.weighted_count()
        logs = rows.reduce(lambda block: np.log(block.row_weights[block.row_weights > 0]).sum())
    return (logs - n * (math.log(4 * math.pi * loss / n) + 1)) / 2 if loss else math.inf
