"""Rows that have gone by, kept as an R factor: all that least squares needs of them.

Unlike a Gram matrix, the factor does not square the condition, so no second read is needed.
"""

import math
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.precision import merge_digits, rounded_to_float32
from fastlin.data.summaries import ColumnSummary, scale_by
from fastlin.linalg.qr import r_factor
from fastlin.linalg.tolerances import EPS_FLOAT32, ROUNDING
from fastlin.matrix.dense import Dense

MERGE_BLUR = (
    300.0  # how much more rounding the factor gathers, over many merges, than one QR leaves
)


@dataclass
class Stream:
    """root.T @ root has the products of X with [X, y], about their means: shift + offset."""

    root: Floats
    count: int
    weight: float
    shift: Floats
    offset: Floats
    evenness: float
    extremes: Floats | None  # the lowest and highest of each column of X, if they are known
    digits: Array  # as `digits_in_use` gives them
    blur: Floats | float = 0.0  # the length of each column's error, if it came from a Gram matrix

    @property
    def columns(self) -> int:
        return int(self.digits.shape[1])

    def has_shape(self, targets: int, columns: int) -> bool:
        size = columns + targets
        arrays = [self.root, self.shift[None], self.offset[None], self.extremes, self.digits]
        fit = all(
            a is None or (a.shape[1:] == (width,) and np.isfinite(a).all())
            for a, width in zip(arrays, [size] * 3 + [columns] * 2, strict=True)
        )
        floats = all(a is None or a.dtype == np.float64 for a in arrays[:4])
        pairs = all(a is None or len(a) == 2 for a in arrays[3:]) and self.digits.dtype == bool
        return (
            fit and floats and pairs and np.shape(self.blur) in ((), (columns,)) and self.weight > 0
        )

    def merged(self, other: Stream) -> Stream:
        weight = self.weight + other.weight
        share = other.weight / weight
        change = (other.shift - self.shift) + (other.offset - self.offset)
        link = math.sqrt(self.weight * share) * change
        shift = self.shift + (other.shift - self.shift) * share
        extremes = None
        if self.extremes is not None and other.extremes is not None:
            lowest, highest = np.stack((self.extremes, other.extremes), axis=1)
            extremes = np.array([lowest.min(axis=0), highest.max(axis=0)])
        return Stream(
            r_factor(self.root, other.root, link, columns=self.columns),
            self.count + other.count,
            weight,
            shift,
            (self.shift - shift) + self.offset + share * change,
            self.evenness + (other.evenness - self.evenness) * share,
            extremes,
            merge_digits(self.digits, other.digits),
            np.hypot(self.blur, other.blur),
        )

    def mixed(self, mixture: Floats) -> Stream:
        """With X @ mixture for X. A column keeps what was known of its main part."""
        main, columns = mixture == 1, self.columns

        def changed(values: Floats) -> Floats:
            return np.concatenate((values[..., :columns] @ mixture, values[..., columns:]), axis=-1)

        return Stream(
            changed(self.root),
            self.count,
            self.weight,
            changed(self.shift),
            changed(self.offset),
            self.evenness,
            None if self.extremes is None else self.extremes @ main,
            self.digits @ main,
            np.broadcast_to(self.blur, self.columns) @ main,
        )

    def summary(self) -> ColumnSummary:
        columns, weight = self.columns, np.full(self.columns, self.weight)
        offset, squares = self.offset[:columns], np.square(self.root[:, :columns]).sum(axis=0)
        extremes = np.zeros((2, columns)) if self.extremes is None else self.extremes
        table = np.vstack((weight, weight * offset, squares + weight * offset**2, extremes))
        summary = ColumnSummary(self.shift[:columns], table)
        summary.evenness = self.evenness
        return summary

    def scale(self, scaling: str | None) -> Floats:
        if self.extremes is None and scaling not in (None, "zscore"):
            raise ValueError(
                "The earlier fit kept no ranges, which this scaling needs. Start again with a "
                "new model."
            )
        return np.ones(self.columns) if scaling is None else scale_by(scaling, self.summary()).scale

    def as_rows(self, centred: bool) -> MemoryRows:
        """A few rows whose fit with no intercept has the coefficients of all that have gone by."""
        summary, columns = self.summary(), self.columns
        means = math.sqrt(self.weight) * (self.shift + self.offset)
        values = np.vstack((self.root, means * (not centred)))
        values[:-1, :columns] *= summary.varies
        rows = MemoryRows(Dense(values[:, :columns]), values[:, columns:])
        precision = np.where(rounded_to_float32(self.digits), EPS_FLOAT32, ROUNDING)
        merging = ROUNDING * MERGE_BLUR * math.sqrt(self.weight) * summary.deviation
        rows.inherited_rounding = precision * summary.magnitude() + merging + self.blur
        return rows
