"""Dask input: its layout, and how a worker reads one partition."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin.data.intake import learning
from fastlin.data.intake.features import (
    Encoding,
    known_features,
    numbered_layout,
    numeric_layout,
    part_layout,
)
from fastlin.data.intake.frames import Frame
from fastlin.data.intake.offsets import read_offset
from fastlin.data.intake.values import NO_WEIGHT, read_weights
from fastlin.data.layout import Layout
from fastlin.data.memory import MemoryRows
from fastlin.data.source import Part, Source


def lazy_layout(X: Any, source: Source, encoding: Encoding) -> Layout | None:
    """From the column types alone or, if there are levels or means to find, from one read."""
    if hasattr(X, "columns"):
        frame = Frame(X._meta)
        kinds = (
            numeric_layout(frame)
            if encoding.numbers_only
            else learning.outline(frame, encoding.ordinal)
        )
    elif encoding.ordinal:
        raise ValueError("`ordinal` names columns of a table, but X is not a table.")
    elif not encoding.fill:
        return None
    else:
        kinds = numbered_layout(X.shape[1])
    if not encoding.fill and all(column.levels is None for column in kinds.columns):
        return kinds

    def learn(part: Part) -> tuple[Layout, float, int]:
        rows = part[0].shape[0]
        weights = read_weights(part[2], rows, all_zero_allowed=True)
        weight, rows = (
            (rows, rows) if weights is None else (weights.sum(), int(np.count_nonzero(weights)))
        )
        return part_layout(part[0], weights, encoding, kinds, 1) if weight else kinds, weight, rows

    def merge(
        a: tuple[Layout, float, int], b: tuple[Layout, float, int]
    ) -> tuple[Layout, float, int]:
        if not (a[1] and b[1]):
            return a if a[1] else b
        return learning.merged(a[0], b[0], float(b[1] / (a[1] + b[1]))), a[1] + b[1], a[2] + b[2]

    layout, _, rows = source.reduce(learn, merge)
    if not rows:
        raise ValueError(NO_WEIGHT)
    learning.require_sensible(layout, rows)
    return layout  # type: ignore[no-any-return]


@dataclass
class Reader:
    """Reads a partition on one thread, as each of a worker's cores has a partition of its own."""

    layout: Layout | None
    count: int
    owner: str
    unseen_allowed: bool = False

    def __call__(self, part: Part) -> MemoryRows:
        X, layout = part[0], self.layout
        weights = read_weights(part[2], X.shape[0], all_zero_allowed=True)
        allowed = self.unseen_allowed or (weights is not None and weights == 0)
        storage = known_features(X, layout, self.count, self.owner, allowed, 1, for_fit=True)
        if (
            self.unseen_allowed and layout and layout.categorical
        ):  # the same width in each partition
            storage.columns = len(layout.owners) + len(layout.categorical)
        offset = read_offset(storage.rows, weights, *part[3:5])
        return MemoryRows(storage, None, weights, layout.labels if layout else None, 1, offset)
