"""Huber's loss (1964), with the scale fitted jointly as in Owen (2007).

A row's loss is scale * (1 + H(residual / scale)), where H(z) is z**2 up to epsilon and then linear.
"""

import math

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs
from fastlin.families.residuals import centre_and_spread, probed_targets, residuals
from fastlin.matrix.losses import shaped
from fastlin_ext import codes

LEAST_SCALE = 1e-9  # of y's spread. If most rows are fitted exactly, the best scale is zero
DAMPING = 1e-6


class Huber(Family):
    nuisance: float
    of_residuals = has_dispersion = True
    is_strictly_convex = False
    is_canonical = has_likelihood = False
    tuning_score = "neg_mean_huber_loss"
    mean_curvature: float | None = None  # if every row is to have it

    def __init__(self, epsilon: float, scale: float = 1.0, damping: float = DAMPING) -> None:
        super().__init__()
        self.epsilon, self.nuisance = epsilon, scale
        self.loss = shaped(codes.HUBER, scale, epsilon * scale, damping)

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        return self.constant_fit(rows, centre_and_spread(*probed_targets(rows))[0] * fit_intercept)

    def score_unit(self, rows: Rows) -> float:
        return self.nuisance

    def typical_curvature(self, rows: Rows) -> float:
        return 1 / self.nuisance

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        if self.mean_curvature is None:
            return super().curvature(block, shift, parameters)
        return iter([(0, 0, np.full(block.count, self.mean_curvature))])

    def with_nuisance(self, value: float) -> Family:
        return Huber(self.epsilon, value)

    def first_nuisance(self, rows: Rows) -> tuple[float, float]:
        spread = centre_and_spread(*probed_targets(rows))[1]
        return spread, LEAST_SCALE * spread

    def _inliers(self, rows: Rows, coef: Floats, intercept: Floats) -> tuple[float, float]:
        """Their share of the weight, and their part of the mean of (residual / scale)**2."""

        def task(block: MemoryRows) -> Floats:
            sizes = np.square(residuals(block, coef, intercept) / self.nuisance)
            inside = (sizes <= self.epsilon**2) * block.row_weights
            return np.array([inside.sum(), inside @ np.minimum(sizes, self.epsilon**2, out=sizes)])

        share, squares = (rows.reduce(task, effort=1.5) / rows.total_weight()).tolist()
        return share, squares

    def better_nuisance(self, rows: Rows, coef: Floats, intercept: Floats) -> float:
        """The best scale makes the mean of min(z**2, epsilon**2) one. This would reach it if the
        outliers stayed the same."""
        share, squares = self._inliers(rows, coef, intercept)
        room = 1 - self.epsilon**2 * (1 - share)
        floor = max(0.25 * squares, 0.05) - room  # with too many outliers, that step is too long
        ratio = (squares + max(floor, 0.0)) / (room + max(floor, 0.0))
        return self.nuisance * math.sqrt(ratio)

    def r_squared(self, rows: Rows, loss: float, implied_constant: bool) -> float:
        return math.nan

    def ties_with_y(self, rows: Rows, coef: Floats, intercept: Floats) -> bool:
        return self.nuisance < 2 * self.first_nuisance(rows)[1]

    def for_errors(
        self, rows: Rows, coef: Floats, intercept: Floats, n: float, robust: bool
    ) -> Family:
        other = Huber(self.epsilon, self.nuisance, 0.0)
        if not robust:
            other.mean_curvature = 2 / self.nuisance * self._inliers(rows, coef, intercept)[0]
        return other

    def dispersion(self, rows: Rows, coef: Floats, intercept: Floats, freedom: float) -> float:
        """What makes the inverse Hessian Huber's covariance (1981, equation 7.6.5)."""
        share, squares = self._inliers(rows, coef, intercept)
        weight = rows.total_weight()
        if not share:
            return math.nan
        correction = 1 + max(1 - freedom / weight, 0.0) * (1 - share) / share
        slopes = (squares + self.epsilon**2 * (1 - share)) * weight / freedom
        return 2 * self.nuisance * correction**2 * slopes / share
