"""What a pass learns about columns. Sums are taken about a shift near the mean, to keep digits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.linalg.tolerances import EPS
from fastlin_ext.codes import HIGHEST, LOWEST, MOST_CANCELLED, SQUARES, SUM, WEIGHT


class Spread:
    """Each column's weighted mean and variance."""

    weight: Any
    evenness = 1.0  # the weight of typical rows over all the weight: tiny if a few rows are pinned

    def __init__(
        self, shift: Floats, weight: Floats | float, sums: Floats, squares: Floats
    ) -> None:
        self.shift, self.sums, self.squares = shift, sums, squares
        self.offset = sums / weight  # mean - shift, with digits that the mean itself cannot hold
        self._moved = self.offset * self.offset
        self.variance = squares / weight - self._moved

    @property
    def mean(self) -> Floats:
        return self.shift + self.offset

    @cached_property
    def deviation(self) -> Floats:
        """The standard deviation, or zero where values differ by no more than their rounding."""
        return np.asarray(np.sqrt(np.maximum(self.variance, 0.0)) * self.varies)

    def size(self, centred: bool) -> Floats:
        """The root mean square of each column, about its mean or about zero."""
        return self.deviation if centred else np.asarray(np.hypot(self.deviation, self.mean))

    def magnitude(self) -> Floats:
        """Each column's length before centring, which is what its rounding errors scale with."""
        squares = np.maximum(self.variance, 0.0) + self.evenness * np.square(self.mean)
        return np.asarray(np.sqrt(self.weight * squares))

    @cached_property
    def varies(self) -> Array:
        return np.asarray(self.variance > np.square(2 * EPS * self.evenness**0.5 * self.shift))

    def lost_digits(self) -> bool:
        """Whether some shift was so far from its mean that the variance has cancelled."""
        return bool(np.count_nonzero(self._moved > MOST_CANCELLED * self.variance))


class ColumnSummary(Spread):
    """The spread and the extremes of each column, over the values that are not NaN."""

    def __init__(self, shift: Floats, table: Floats) -> None:
        self.table = table
        self.weight, self.lowest, self.highest = table[WEIGHT], table[LOWEST], table[HIGHEST]
        with np.errstate(all="ignore"):
            super().__init__(shift, self.weight, table[SUM], table[SQUARES])

    def reach(self, shift: Floats) -> Floats:
        """How far each column strays from `shift`."""
        return np.asarray(np.maximum(self.highest - shift, shift - self.lowest))

    def about(self, shift: Floats) -> Floats:
        """The table that a pass with another shift would have returned."""
        table, change = self.table.copy(), self.shift - shift
        table[SUM] += self.weight * change
        table[SQUARES] += change * (self.sums + table[SUM])
        return table

    def merged(self, other: ColumnSummary) -> ColumnSummary:
        """The summary of both sets of rows."""
        both = self.weight + other.weight
        start = np.where(self.weight > 0, self.shift, other.shift)
        change = np.where(other.weight > 0, other.shift - start, 0.0)
        shift = start + change * np.divide(
            other.weight, both, out=np.zeros_like(both), where=both > 0
        )
        return ColumnSummary(shift, merge_tables(self.about(shift), other.about(shift)))


def merge_tables(first: Floats, second: Floats) -> Floats:
    """Combine two summary tables that share a shift, into the first."""
    first[:LOWEST] += second[:LOWEST]
    np.minimum(first[LOWEST], second[LOWEST], out=first[LOWEST])
    np.maximum(first[HIGHEST], second[HIGHEST], out=first[HIGHEST])
    return first


class Moments(Spread):
    """The weighted Gram matrix of [X - shift, y - shift, 1]."""

    def __init__(self, shift: Floats, gram: Floats, evenness: float = 1.0) -> None:
        self.gram, self.evenness = gram, evenness
        self.weight = float(gram[-1, -1])
        super().__init__(shift, self.weight or 1.0, gram[-1, :-1], gram.diagonal()[:-1])

    def _change(self, shift: Floats) -> tuple[Floats, Floats]:
        """(a, b), such that another shift adds the outer products ab and ba."""
        change = np.concatenate((self.shift - shift, (0.0,)))
        return change, self.gram[-1] + 0.5 * self.weight * change

    def about(self, shift: Floats) -> Floats:
        """The Gram matrix that a pass with another shift would have returned."""
        return _total(shift, self)

    def part(self, columns: Array) -> Moments:
        """The moments of some of the columns of [X, y]."""
        kept = np.append(columns, -1)
        return Moments(self.shift[columns], self.gram.take(kept, 0).take(kept, 1), self.evenness)

    def merged(self, other: Moments) -> Moments:
        """The moments of both sets of rows."""
        if not (self.weight and other.weight):
            return self if self.weight else other
        both = self.weight + other.weight
        shift = self.shift + (other.shift - self.shift) * (other.weight / both)
        evenness = (self.evenness * self.weight + other.evenness * other.weight) / both
        return Moments(shift, _total(shift, self, other), evenness)


def _total(shift: Floats, *parts: Moments) -> Floats:
    """The sum of the parts' Gram matrices about `shift`, with no temporary of that size."""
    changes = np.array([part._change(shift) for part in parts])
    size = changes.shape[-1]
    gram: Floats = changes.reshape(-1, size).T @ changes[:, ::-1].reshape(-1, size)
    for part in parts:
        gram += part.gram
    return gram


@dataclass(frozen=True)
class Scaling:
    """A scaled value is (x - centre) / scale."""

    centre: Floats
    scale: Floats


def usable(scale: Floats) -> Floats:
    """A constant column is divided by one."""
    return np.where(scale == 0, 1.0, scale)


def by_max(summary: ColumnSummary) -> Scaling:
    size = np.where(summary.weight > 0, np.maximum(-summary.lowest, summary.highest), np.nan)
    return Scaling(np.zeros_like(size), usable(size))


def by_range(summary: ColumnSummary) -> Scaling:
    span = np.where(summary.deviation > 0, summary.highest - summary.lowest, summary.deviation)
    return Scaling(summary.mean, usable(span))


def by_deviation(spread: Spread) -> Scaling:
    return Scaling(spread.mean, usable(spread.deviation))


def scale_by(name: str, summary: ColumnSummary) -> Scaling:
    return {"max": by_max, "mean": by_range, "zscore": by_deviation}[name](summary)
