"""What a family must answer. Its loss and gradient are a kernel, in `kernels/losses.py`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
lazy from scipy.optimize import minimize_scalar

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.losses import SQUARED, Loss
from fastlin_ext.codes import SCORES

Pairs = Iterator[tuple[int, int, Array | None]]
"""Row weights for each pair of outputs (a, b), along the difference of their scores. A family
with one output has the one pair (0, 0), along that score. None is a weight of one."""


class Family(ABC):
    """It holds no rows, so it can travel to a worker. Scores include the offset."""

    loss: Loss  # it is never negative
    mean_kind = SCORES  # the prediction that gives the expected y
    most_curvature: ClassVar[float] = math.inf
    product_loss: ClassVar[Loss] = SQUARED  # its gradient on `product_rows` is a Hessian product
    quadratic: ClassVar[bool] = False  # if so, the outputs are separate targets
    of_residuals = False  # whether the loss depends on y - score alone
    no_optimum: str | None = None  # the message for {columns} along which the loss falls for ever
    has_dispersion = False  # whether the variance has a factor that the residuals must tell
    has_likelihood = True
    is_strictly_convex: ClassVar[bool] = True
    is_smooth: ClassVar[bool] = True  # if not, its optimum is that of a linear program
    is_canonical = True  # whether the curvature does not depend on y
    nuisance: float | None = None  # a number in the loss that is fitted with the coefficients
    deviance_name: str | None = None  # if the loss is half a deviance that scores fits
    tuning_score: ClassVar[str] = "neg_mean_deviance"
    r_squared_name: ClassVar[str] = "D²"
    classes: Array | None = None
    class_weight: Any = None  # as it was asked for
    class_weights: Floats | None = None

    def __init__(self, outputs: int = 1) -> None:
        self.outputs = outputs  # the number of scores a row

    def weigh(self, rows: Rows) -> tuple[Rows, Family]:
        """The rows as the objective counts them, and the family for what they hold."""
        return rows, self

    def require_valid(self, block: MemoryRows) -> None:
        """Raise, and name the row, if some y is outside the family's range."""
        return

    @abstractmethod
    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        """The intercepts of the fit with no features, and its loss. An offset may make it rough."""

    def constant_fit(self, rows: Rows, intercept: float) -> tuple[Floats, float]:
        """This one intercept, and its loss."""
        intercepts = np.array([intercept])
        return intercepts, rows.labels_alone().loss_of(self.loss, np.zeros((1, 0)), intercepts)

    def null_loss(self, rows: Rows) -> float:
        """The least loss of an intercept alone."""
        (start, *_), loss = self.null_model(rows, True)
        if not (rows.has_offset and 0 < loss < math.inf):
            return loss
        bracket = start, start + 0.01 * self.score_unit(rows)
        return float(minimize_scalar(lambda b: self.constant_fit(rows, b)[1], bracket).fun)

    def score_unit(self, rows: Rows) -> float:
        """A change in a score that matters as much as one of 1 does in a logarithm."""
        return 1.0

    def typical_curvature(self, rows: Rows) -> float:
        """Of a row's loss in its score, near the null model."""
        return self.most_curvature

    def strata(self, rows: Rows) -> Floats | None:
        """The weight of each class, if a sample must keep them all."""
        return None

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        """The working weights, apart from the rows' own."""
        yield 0, 0, block.curvatures(self.loss, shift, parameters)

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
        null = self.null_loss(rows)
        return 1 - loss / null if null > 0 else math.nan

    # A family with a `nuisance` answers these too

    def with_nuisance(self, value: float) -> Family:
        raise NotImplementedError

    def first_nuisance(self, rows: Rows) -> tuple[float, float]:
        """A value to start from, and the least that differs from zero."""
        raise NotImplementedError

    def better_nuisance(self, rows: Rows, coef: Floats, intercept: Floats) -> float:
        """A step towards the best for these coefficients, from one pass."""
        raise NotImplementedError

    # For the coefficient table

    def ties_with_y(self, rows: Rows, coef: Floats, intercept: Floats) -> bool:
        """Whether the residuals have an atom at zero, where standard errors assume a density."""
        return False

    def for_errors(
        self, rows: Rows, coef: Floats, intercept: Floats, n: float, robust: bool
    ) -> Family:
        """With the curvature that standard errors take, for `n` observations."""
        return self

    def dispersion(self, rows: Rows, coef: Floats, intercept: Floats, freedom: float) -> float:
        """The factor by which the residuals' variance exceeds what their means imply, or NaN."""
        return math.nan

    def log_likelihood(self, rows: Rows, loss: float, dispersion: float, counts: bool) -> float:
        """Of a fit with this loss. Weights are `counts` of rows, or else precisions."""
        return -loss


def weighted_sum(rows: Rows, values: Callable[[MemoryRows], Array]) -> float:
    """Of a number for each row."""

    def task(block: MemoryRows) -> float:
        if block.weights is None:
            return float(values(block).sum(dtype=np.float64))
        return float(block.weights @ np.where(block.weights > 0, values(block), 0.0))

    return rows.reduce(task)


def mean_offset(rows: Rows) -> float:
    if not rows.has_offset:
        return 0.0
    return weighted_sum(rows, lambda block: np.asarray(block.offset)) / rows.total_weight()


def total_y(rows: Rows) -> float:
    return weighted_sum(rows, lambda block: block.labelled[:, 0])
