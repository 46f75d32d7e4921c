"""Least squares: the loss is (score - y)**2 / 2, for each of any number of targets."""

import math

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs
from fastlin_ext.codes import SQUARED


class Gaussian(Family):
    loss = SQUARED
    most_curvature = 1.0
    quadratic = True
    r_squared_name = "R²"

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        spread, targets = rows.spread(), slice(rows.columns, None)
        sizes = spread.size(fit_intercept)[targets]
        return spread.mean[targets] * fit_intercept, 0.5 * rows.total_weight() * float(
            sizes @ sizes
        )

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        yield 0, 0, None

    def r_squared(self, rows: Rows, loss: float, implied_constant: bool) -> float:
        null = self.null_model(rows, implied_constant)[1]
        return 1 - loss / null if null > 0 else math.nan

    def log_likelihood(self, rows: Rows, loss: float, n: float) -> float:
        variance = 2 * loss / rows.total_weight()
        return -n / 2 * (math.log(2 * math.pi * variance) + 1) if variance else math.inf
