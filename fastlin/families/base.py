"""What a family must answer. Its loss and gradient are a kernel, in `kernels/losses.py`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin_ext.codes import SCORES, SQUARED

Pairs = Iterator[tuple[int, int, Array | None]]
"""Row weights for each pair of outputs (a, b), along the difference of their scores. A family
with one output has the one pair (0, 0), along that score. None is a weight of one."""


class Family(ABC):
    """It holds no rows, so it can travel to a worker. Scores include the offset."""

    loss: ClassVar[int]  # its kernel, whose loss is never negative
    mean_kind: ClassVar[int] = SCORES  # the prediction that gives the expected y
    curvature_kind: ClassVar[int]  # and the one that gives the loss's curvature in one score
    most_curvature: ClassVar[float] = math.inf
    product_loss: ClassVar[int] = SQUARED  # its gradient on `product_rows` is a Hessian product
    quadratic: ClassVar[bool] = False  # if so, the outputs are separate targets
    no_optimum: ClassVar[str]  # the message for {columns} along which the loss falls for ever
    deviance_name: ClassVar[str | None] = None  # if the loss is half a deviance that scores fits
    r_squared_name: ClassVar[str] = "D²"
    classes: Array | None = None
    class_weights: Floats | None = None

    def __init__(self, outputs: int = 1) -> None:
        self.outputs = outputs  # the number of scores a row

    def weigh(self, rows: Rows) -> tuple[Rows, Family]:
        """The rows as the objective counts them, and the family for what they hold."""
        return rows, self

    @classmethod
    def require_valid(cls, block: MemoryRows) -> None:
        """Raise, and name the row, if some y is outside the family's range."""
        return

    @abstractmethod
    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        """The intercepts of the fit with no features, and its loss."""

    def typical_curvature(self, rows: Rows) -> float:
        """Of a row's loss in its score, near the null model."""
        return self.most_curvature

    def strata(self, rows: Rows) -> Floats | None:
        """The weight of each class, if a sample must keep them all."""
        return None

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        """The working weights, apart from the rows' own."""
        yield 0, 0, block.scores(shift, parameters, self.curvature_kind)[:, 0]

    def product_rows(self, block: MemoryRows, shift: Floats, parameters: Floats) -> MemoryRows:
        """X, with what a product with the Hessian needs to know of each row."""
        weights = next(self.curvature(block, shift, parameters))[2]
        return block.alone() if weights is None else block.alone().weighted_by(weights)

    def working_rows(self, product_rows: MemoryRows, output: int | None = None) -> MemoryRows:
        """X, weighted by the curvature of one output, or of a typical one."""
        return product_rows

    def with_curvatures(self, product_rows: MemoryRows) -> MemoryRows:
        """With a y that, times the weights, is each output's own curvature."""
        return product_rows.with_targets(np.broadcast_to(1.0, (product_rows.count, 1)))

    def margins(self, y: Array, scores: Floats) -> Floats:
        """Numbers that must not fall if a row's loss is not to rise for ever; NaN is none.

        Where one is large, its loss has nearly vanished.
        """
        return -np.abs(scores)

    def margin_pairs(self, y: Array, chosen: Array) -> Pairs:
        """A weight of one along each of the `chosen` margins."""
        yield 0, 0, chosen[:, 0]

    def r_squared(self, rows: Rows, loss: float, implied_constant: bool) -> float:
        """The share of the null model's loss that a fit explains."""
        null = self.null_model(rows, fit_intercept=True)[1]
        return 1 - loss / null if null > 0 else math.nan

    def log_likelihood(self, rows: Rows, loss: float, n: float) -> float:
        """Of a fit with this loss, if the rows count as `n`."""
        return -loss * n / rows.total_weight()
