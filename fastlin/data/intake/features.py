"""X in any form, as a storage and the layout that describes its columns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats, is_sparse
from fastlin.data.columns import Column
from fastlin.data.intake import learning, mistakes
from fastlin.data.intake.containers import is_table
from fastlin.data.intake.frames import Frame, require_same_order
from fastlin.data.intake.scipy_input import read_sparse
from fastlin.data.intake.values import FLOAT32, FLOAT64, as_array, as_numbers, read_weights
from fastlin.data.layout import Layout
from fastlin.data.source import is_dask
from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import Dense


@dataclass(slots=True)
class Encoding:
    """What the user asked to be done with columns that are not plain numbers."""

    ordinal: Mapping[str, list[Any]] = field(default_factory=dict)
    fill: bool = False
    numbers_only: bool = False


_whole_table = ContextVar("whole_table", default=True)


@contextmanager
def part_of_a_table() -> Iterator[None]:
    """For fits on a fold or a chunk, which cannot show that a column is an identifier."""
    token = _whole_table.set(False)
    try:
        yield
    finally:
        _whole_table.reset(token)


def _require_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must have two dimensions (rows and columns), but its shape is {shape}. Reshape "
            "your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
        )
    if 0 in shape:
        empty = "0 feature(s)" if shape[0] else "no rows: 0 sample(s)"
        raise ValueError(f"X has {empty} (shape={shape}) while a minimum of 1 is required.")


def _open(X: Any, for_fit: bool) -> Matrix | Frame:
    if type(X) is not np.ndarray:
        if is_table(X):
            frame = Frame(X)
            _require_shape((frame.rows, len(frame.names)))
            return frame
        if is_sparse(X):
            _require_shape(X.shape)
            return read_sparse(X, for_fit)
        kind, X = type(X).__name__, as_array(X, "X")
        if X.dtype == object and not X.ndim:
            raise TypeError(f"X must be an array, a sparse matrix or a table, not a {kind}.")
    if X.ndim != 2 or not X.size:
        _require_shape(X.shape)
    if not ((X.dtype is FLOAT64 or X.dtype is FLOAT32) and X.flags.aligned):
        X = as_numbers(X, "X")
    return Dense(X)


def numbered_layout(columns: int) -> Layout:
    return Layout([Column(f"x{j}") for j in range(columns)], named=False)


def _learn_layout(
    source: Matrix | Frame,
    weights: Floats | None,
    encoding: Encoding,
    kinds: Layout | None,
    n_jobs: int | None,
) -> tuple[Layout, Array, Array] | None:
    """The layout of these rows alone, their numbers and levels; None for a plain matrix."""
    if isinstance(source, Frame):
        kinds = kinds or learning.outline(source, encoding.ordinal)
        return learning.learn(
            kinds, source, kinds.places_in(source), weights, encoding.fill, n_jobs
        )
    if encoding.ordinal:
        raise ValueError("`ordinal` names columns of a table, but X is not a table.")
    if not (encoding.fill and isinstance(source, Dense)):
        return None
    layout = learning.with_means(
        kinds or numbered_layout(source.columns), source.values, weights, n_jobs
    )
    return layout, source.values, np.empty(0, np.int32)


def numeric_layout(frame: Frame) -> Layout:
    frame.require_unique(frame.names)
    return Layout([Column(name) for name in frame.names], frame.named)


def learn_features(
    X: Any, sample_weight: Any, encoding: Encoding, n_jobs: int | None
) -> tuple[Matrix, Layout | None, Floats | None]:
    """Training rows, their layout if they are more than an array of numbers, and their weights."""
    source, weights = _open(X, for_fit=True), None
    if type(source) is Dense and sample_weight is None and not (encoding.fill or encoding.ordinal):
        return source, None, None
    if sample_weight is not None:
        require_same_order(X, sample_weight, "sample_weight")
        weights = read_weights(sample_weight, source.rows)
    if isinstance(source, Frame):
        plain = not (encoding.fill or encoding.ordinal)
        if plain and (matrix := source.sparse(range(len(source.names)))) is not None:
            return read_sparse(matrix, True), learning.outline(source, {}), weights
    if isinstance(source, Frame) and encoding.numbers_only:
        layout = numeric_layout(source)
        return layout.encode(source, range(len(source.names)), False, n_jobs), layout, weights
    learnt = (
        None
        if is_sparse(X) and not encoding.ordinal
        else _learn_layout(source, weights, encoding, None, n_jobs)
    )
    if learnt is None:
        assert isinstance(source, Matrix)
        return source, None, weights
    layout, numbers, indices = learnt
    rows = source.rows if weights is None else np.count_nonzero(weights)
    learning.require_sensible(layout, int(rows) * _whole_table.get())
    return layout.assemble(numbers, indices, False), layout, weights


def part_layout(
    X: Any, weights: Floats | None, encoding: Encoding, kinds: Layout, n_jobs: int | None
) -> Layout:
    """The layout of one chunk or partition, to be merged with the others'."""
    source = _open(X, for_fit=False)
    width = len(kinds.places_in(source)) if isinstance(source, Frame) else source.columns
    if width != len(kinds.columns):
        return kinds  # reading the rows will say what is wrong
    if not isinstance(source, Frame) and any(column.levels is not None for column in kinds.columns):
        return kinds
    learnt = _learn_layout(source, weights, encoding, kinds, n_jobs)
    return learnt[0] if learnt else kinds


def known_features(
    X: Any,
    layout: Layout | None,
    count: int,
    owner: str,
    unseen_allowed: bool | Array,
    n_jobs: int | None,
    for_fit: bool = False,
) -> Matrix:
    """New rows, with the `count` columns that `owner` was fitted on."""
    source = _open(X, for_fit)
    if isinstance(source, Frame):
        layout = layout or numbered_layout(count)
        places = layout.places_in(source)
        if len(places) == count:
            if layout.is_plain and (matrix := source.sparse(places)) is not None:
                return read_sparse(matrix, for_fit)
            return layout.encode(source, places, unseen_allowed, n_jobs)
        given = len(places)
    elif layout and (coded := [c.name for c in layout.columns if c.levels is not None]):
        raise ValueError(f"X must be a table, as in training: the columns {coded} have levels.")
    elif (given := source.columns) == count:
        if layout and isinstance(source, Dense):
            return Dense(layout.filled(source.values))
        if layout and len(layout.owners) > count:
            raise ValueError("X must not be sparse: this model has indicators of missing values.")
        return source
    raise ValueError(f"X has {given} features, but {owner} is expecting {count} features as input.")


def split_column(X: Any, given: Any, name: str, purpose: str) -> tuple[Any, Any]:
    """If the argument `name` names a column of X: the other columns, and that one."""
    if is_dask(X) and isinstance(given, str) and hasattr(X, "columns"):
        split_column(X._meta, given, name, purpose)  # for its errors
        return X.drop(columns=[given]), X[given]
    if type(X) is np.ndarray or not is_table(X):
        return X, given
    if not isinstance(given, str):
        require_same_order(X, given, name)
        return X, given
    frame = Frame(X)
    frame.require_unique([given])
    if f"{given}.1" in frame.place:
        raise ValueError(
            f"The table has {given + '.1'!r} beside {given!r}, as pandas names a column that a "
            "file has twice. Drop or rename it."
        )
    if given not in frame.place:
        why = mistakes.why_no_column(frame, given)
        raise ValueError(f"The table has no column {given!r} {purpose}. {why}")
    return frame.without([frame.labels[frame.place[given]]]), frame.series(frame.place[given])


def split_target(X: Any, y: Any) -> tuple[Any, Any]:
    return (X, y) if type(X) is np.ndarray else split_column(X, y, "y", "to predict")
