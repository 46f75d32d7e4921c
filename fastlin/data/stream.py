"""Rows that have gone by, kept as a triangular factor: all that least squares needs of them.

Unlike a Gram matrix, the factor does not square the condition, so no second read is needed.
"""

import math
from typing import Any, NoReturn

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows, stacked_triangle
from fastlin.data.summaries import ColumnSummary, Moments
from fastlin.matrix.dense import Dense
from fastlin_ext.codes import HIGHEST, LOWEST, SQUARES, SUM, WEIGHT

BLUR = 300.0  # how much more rounding the factor gathers, over many merges, than one QR leaves


class Stream(Rows):
    """root.T @ root is the scatter of [X, y] about its mean, but for a constant in y's own part.

    `root` is None until it is needed, if the moments came from a fit. `extremes` may be unknown.
    """

    def __init__(
        self,
        root: Floats | None,
        moments: Moments,
        extremes: Floats | None,
        rows: int,
        columns: int,
    ) -> None:
        self.root, self._moments, self.extremes = root, moments, extremes
        self.rows, self.columns, self.names = rows, columns, None

    @property
    def X(self) -> Dense:  # type: ignore[override]
        return Dense(np.empty((0, self.columns)))

    @property
    def targets(self) -> int:
        return len(self.moments().shift) - self.columns

    def _gone(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError("the rows of a stream cannot be read again")

    reduce = derived = weighted_by = _gone

    def has_shape(self, targets: int, columns: int) -> bool:
        size, moments = columns + targets, self.moments()
        arrays = [
            (moments.shift[None], size),
            (moments.gram, size + 1),
            (self.root, size),
            (self.extremes, size),
        ]
        fit = all(
            a is None
            or (a.dtype == np.float64 and a.shape[1:] == (width,) and np.isfinite(a).all())
            for a, width in arrays
        )
        return (
            fit and self.columns == columns and len(moments.gram) == size + 1 and moments.weight > 0
        )

    def _factor(self) -> Floats:
        assert self.root is not None
        return self.root

    def merged(self, other: "Stream") -> "Stream":
        first, second = self.moments(), other.moments()
        both = first.merged(second)
        gap = (second.shift - first.shift) + (second.offset - first.offset)
        both.blur = BLUR
        link = math.sqrt(first.weight * (second.weight / both.weight)) * gap
        extremes = None
        if self.extremes is not None and other.extremes is not None:
            lowest, highest = np.stack((self.extremes, other.extremes), axis=1)
            extremes = np.array([lowest.min(axis=0), highest.max(axis=0)])
        root = stacked_triangle(self._factor(), other._factor(), link)
        return Stream(root, both, extremes, self.rows + other.rows, self.columns)

    def mixed(self, mixture: Floats, columns: int) -> "Stream":
        """With [X, y] @ mixture for [X, y]. A column keeps the range of its main part."""
        moments = self.moments()
        whole = np.zeros((len(mixture) + 1, mixture.shape[1] + 1))
        whole[:-1, :-1], whole[-1, -1] = mixture, 1.0
        main = mixture == 1
        changed = Moments(moments.shift @ mixture, whole.T @ moments.gram @ whole, moments.evenness)
        changed.blur = BLUR
        extremes = None if self.extremes is None else self.extremes @ main
        return Stream(self._factor() @ mixture, changed, extremes, self.rows, columns)

    def _part(self, columns: Array) -> "Stream":
        return self.mixed(np.eye(self.columns + self.targets)[:, columns], self.columns)

    def without_targets(self) -> "Stream":
        return self._part(np.arange(self.columns))

    def take_targets(self, targets: Array) -> "Stream":
        return self._part(np.append(np.arange(self.columns), self.columns + targets))

    def _measure_summary(self) -> ColumnSummary:
        if self.extremes is None:
            raise ValueError(
                "The earlier fit kept no ranges, which this scaling needs. Start again with a "
                "new model."
            )
        moments = self.moments()
        table = np.empty((HIGHEST + 1, self.extremes.shape[1]))
        table[WEIGHT] = moments.weight
        table[SUM] = moments.sums
        table[SQUARES] = moments.squares
        table[LOWEST:] = self.extremes
        return ColumnSummary(moments.shift, table)

    def _gap(self, shift: Floats) -> Floats:
        moments = self.moments()
        return (moments.shift - shift[: len(moments.shift)]) + moments.offset

    def triangle(self, shift: Floats) -> Floats:
        last = math.sqrt(self.total_weight()) * np.append(self._gap(shift), 1.0)
        return stacked_triangle(np.pad(self._factor(), ((0, len(last)), (0, 1))), last)

    def precise_gradient(self, shift: Floats, parameters: Floats) -> Floats:
        root = self._factor()
        gap = self._gap(shift)
        columns = self.columns
        coef = parameters[:, :-1]
        rows = MemoryRows(Dense(root[:, :columns]), root[:, columns:] if self.targets else None)
        gradient = rows.precise_gradient(
            np.zeros(len(gap)), np.column_stack((coef, np.zeros(len(coef))))
        )
        error = coef @ gap[:columns] + parameters[:, -1] - (gap[columns:] if self.targets else 0.0)
        gradient[:, -1] = self.total_weight() * error
        gradient[:, :-1] += gradient[:, -1:] * gap[:columns]
        return gradient

    def loss_gradient(self, loss: int, shift: Floats, parameters: Floats) -> tuple[float, Floats]:
        """The loss itself is not kept."""
        return math.nan, self.precise_gradient(shift, parameters)
