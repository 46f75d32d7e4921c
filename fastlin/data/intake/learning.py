"""Learn a layout from a table, or from its parts one at a time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.columns import MISSING, Column, is_blank
from fastlin.data.intake import mistakes
from fastlin.data.intake.frames import Frame, Kind
from fastlin.data.layout import Coded, Layout, over_levels
from fastlin.data.memory import MemoryRows
from fastlin.matrix.dense import Dense

MOST_LEVELS = 5_000_000


def outline(frame: Frame, ordinal: Mapping[str, list[Any]]) -> Layout:
    """What kind each column is, which a table with no rows shows too."""
    frame.require_unique(frame.names)
    mistakes.require_named(frame)
    for name in ordinal:
        if name not in frame.place:
            raise ValueError(
                f"`ordinal` names {name!r}, which X lacks. {mistakes.why_no_column(frame, name)}"
            )

    def column(j: int, name: str) -> Column:
        if frame.keys[j] in ordinal:
            return Column(name, ordinal[frame.keys[j]], ordinal=True)
        kind = frame.kind(j)
        return Column(
            name,
            None if kind is Kind.NUMBER else [],
            declared=[] if kind is Kind.CATEGORY else None,
        )

    return Layout([column(j, name) for j, name in enumerate(frame.names)], frame.named)


def _sort_key(level: Any) -> tuple[bool, Any]:
    return isinstance(level, str), level


def _with_levels(column: Column, shares: Mapping[Any, float], declared: list[Any] | None) -> Column:
    """In the declared order if there is one, and otherwise sorted. A missing level comes last."""
    if len(shares) > MOST_LEVELS:
        raise ValueError(
            f"Column {column.name!r} has over {MOST_LEVELS} levels, which is the limit."
        )
    place = {level: k for k, level in enumerate(declared or [])}
    levels = sorted(
        (level for level in shares if level is not None),
        key=lambda level: (place.get(level, len(place)), _sort_key(level)),
    )
    levels += [None] * (None in shares)
    return Column(column.name, levels, [shares[level] for level in levels], declared=declared)


def _tally(
    column: Column, codes: Array, values: list[Any], in_order: bool, weights: Floats | None
) -> Column:
    whole = len(codes) if weights is None else float(weights.sum()) or 1.0
    if column.ordinal:
        places = column.renumbered(codes, values, False if weights is None else weights == 0)
        totals = np.bincount(places - MISSING, weights, len(column.places) - MISSING)[-MISSING:]
        return replace(column, shares=(totals / whole).tolist())
    shares: dict[Any, float] = {}
    for value, total in zip(
        [None, *values],
        np.bincount(codes.astype(np.intp) + 1, weights, len(values) + 1).tolist(),
        strict=True,
    ):
        if total:
            level = None if is_blank(value) else value
            shares[level] = shares.get(level, 0.0) + total / whole
    return _with_levels(
        column, shares, values if in_order else None if column.declared is None else []
    )


@np.errstate(all="ignore")  # the summary checks its own range
def with_means(
    layout: Layout, numbers: Array, weights: Floats | None, n_jobs: int | None
) -> Layout:
    """Ready to fill missing values. An empty column's mean is NaN, until a later part has one."""
    columns = list(layout.columns)
    if layout.numeric:
        block = MemoryRows(
            Dense(numbers), None, weights, [layout.names[k] for k in layout.numeric], n_jobs
        )
        summary = block.summary()
        whole = block.total_weight() or 1.0
        missing = (
            np.isnan(numbers) if weights is None else np.isnan(numbers) & (weights > 0)[:, None]
        )
        for j, k in enumerate(layout.numeric):
            shares = columns[k].shares if columns[k].ordinal else [float(summary.weight[j] / whole)]
            columns[k] = replace(
                columns[k],
                shares=shares,
                mean=float(summary.mean[j]),
                flagged=bool(missing[:, j].any()),
            )
    return Layout(columns, layout.named)


def learn(
    kinds: Layout,
    frame: Frame,
    places: Sequence[int],
    weights: Floats | None,
    fill: bool,
    n_jobs: int | None,
) -> tuple[Layout, Array, Array]:
    """The layout of these rows alone, with columns of the given kinds; their numbers and levels."""
    kinds.require_numbers(frame, places)
    columns = [Column(column.name) for column in kinds.columns]

    def tally(k: int) -> Coded:
        coded = frame.codes(places[k])
        columns[k] = _tally(kinds.columns[k], *coded, weights)
        return {k: coded}

    coded = over_levels(kinds, frame, tally, n_jobs)
    layout = Layout(columns, kinds.named)
    numbers, indices, _ = layout.read(
        frame, places, coded, False if weights is None else weights == 0
    )
    return (with_means(layout, numbers, weights, n_jobs) if fill else layout), numbers, indices


def _merged_order(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    if first is None or second is None:
        return second if first is None else first
    both = list(dict.fromkeys(first + second))
    by_value = all(
        None not in order and order == sorted(order, key=_sort_key) for order in (first, second)
    )
    return sorted(both, key=_sort_key) if by_value else both


def merged(first: Layout, second: Layout, share: float) -> Layout:
    """The layout of two parts together, where the second has this `share` of the weight."""

    def column(a: Column, b: Column) -> Column:
        mine, theirs = np.multiply(a.shares, 1 - share), np.multiply(b.shares, share)
        if a.categorical:
            shares = Counter(dict(zip(a.places, mine.tolist(), strict=True)))
            shares.update(dict(zip(b.places, theirs.tolist(), strict=True)))
            return _with_levels(a, shares, _merged_order(a.declared, b.declared))
        mean = a.mean if not theirs.any() else b.mean
        if a.mean is not None and b.mean is not None and mine.any() and theirs.any():
            mean = a.mean + (b.mean - a.mean) * float(theirs.sum() / (mine.sum() + theirs.sum()))
        return replace(
            a, shares=(mine + theirs).tolist(), mean=mean, flagged=a.flagged or b.flagged
        )

    return Layout(
        [column(a, b) for a, b in zip(first.columns, second.columns, strict=True)], first.named
    )


def require_sensible(layout: Layout, rows: int) -> None:
    """Refuse columns that are surely mistakes. `rows` is zero for a fold or a chunk."""
    for column in layout.columns:
        if column.mean is not None and math.isnan(column.mean):
            raise ValueError(f"Column {column.name!r} is empty, so it has no mean. Drop it.")
        levels = [level for level in column.places if level is not None]
        if column.categorical and column.declared is None and levels:
            mistakes.require_categories(
                column.name, levels, np.array(column.shares[: len(levels)]), rows
            )


def change_of_columns(old: Layout, new: Layout) -> Floats:
    """M, such that rows encoded under `old`, times M are those under `new`."""

    def keys(layout: Layout) -> list[tuple[Any, ...]]:
        own = [
            (k, level)
            for k, c in enumerate(layout.columns)
            for level in (c.places if c.categorical else [None])
        ]
        return [
            *own,
            *((k,) for k, c in enumerate(layout.columns) if c.flagged),
        ]

    place = {key: j for j, key in enumerate(keys(new))}
    before = keys(old)
    mixture = np.zeros((len(before), len(place)))
    for i, key in enumerate(before):
        mixture[i, place[key]] = 1.0
        if len(key) == 1:  # where this indicator is one, the old mean stands for the new
            mixture[i, place[key[0], None]] = (new.columns[key[0]].mean or 0.0) - (
                old.columns[key[0]].mean or 0.0
            )
    return mixture
