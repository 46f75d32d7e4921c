"""A dense matrix, and the kernels that read a block of its rows."""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin_ext import compiled
from fastlin_ext.codes import HIGHEST, SCORES


class Dense:
    """Wraps a two-dimensional, aligned array of native float64, float32 or bytes, of any strides."""

    __slots__ = ("columns", "rows", "values")

    def __init__(self, values: Array) -> None:
        self.values = values
        self.rows, self.columns = values.shape

    def take(self, rows: slice | Array) -> "Dense":
        return Dense(self.values[rows])

    def rough_means(self, weights: Floats | None) -> Floats:
        means = np.empty(self.columns)
        compiled.rough_means(self.values, weights, means)
        return means

    def summary(self, weights: Floats | None, shift: Floats) -> Floats:
        table = np.empty((HIGHEST + 1, self.columns))
        work = np.empty(compiled.summary_workspace(self.values))
        compiled.summary_pass(self.values, weights, shift, table, work)
        return table

    def gram(self, y: Array | None, weights: Floats | None, shift: Floats) -> Floats:
        size = len(shift) + 1
        gram = np.empty((size, size))
        work = np.empty(compiled.gram_workspace(self.values, size))
        compiled.gram_pass(self.values, y, weights, shift, gram, work)
        return gram

    def loss(
        self,
        loss: int,
        y: Array | None,
        weights: Floats | None,
        shift: Floats,
        parameters: Floats,
        gradient: Floats | None,
    ) -> float:
        X, outputs = self.values, len(parameters)
        work = np.empty(compiled.pass_workspace(X, outputs))
        value: float = compiled.loss_pass(
            loss, X, y, weights, shift, parameters, outputs, gradient, work
        )
        return value

    def predict(self, kind: int, coef: Floats, intercept: Floats, out: Floats) -> float:
        """Fill `out`. Returns zero, or NaN if a score is not finite."""
        X, outputs = self.values, len(intercept)
        work = np.empty(compiled.pass_workspace(X, outputs))
        check: float = compiled.prediction_pass(kind, X, coef, intercept, outputs, out, work)
        return check

    def first_not_finite(self, nan_allowed: bool = False) -> tuple[int, int, float] | None:
        """The row, column and value of the first NaN or infinity."""
        wrong = np.isinf(self.values) if nan_allowed else ~np.isfinite(self.values)
        if not wrong.any():
            return None
        row, column = divmod(int(wrong.argmax()), self.columns)
        return row, column, float(self.values[row, column])


def prediction_width(kind: int, outputs: int) -> int:
    """One score gives the probabilities of two classes."""
    return outputs if kind == SCORES else max(outputs, 2)
