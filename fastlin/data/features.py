"""X in any form, as a storage and the layout that describes its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastlin.arrays import Floats
from fastlin.data import mistakes
from fastlin.data.columns import Column
from fastlin.data.dense import Dense
from fastlin.data.frames import Frame, is_table, require_same_order
from fastlin.data.intake import FLOAT32, FLOAT64, as_array, as_numbers, read_weights
from fastlin.data.layout import Layout, learn_table
from fastlin.data.scipy_input import read_sparse
from fastlin.data.storage import Storage


@dataclass(slots=True)
class Encoding:
    """What the user asked to be done with columns that are not plain numbers."""

    ordinal: Mapping[str, list[Any]] = field(default_factory=dict)
    fill: bool = False
    numbers_only: bool = False
    whole: bool = True  # false for a fold or a chunk, which cannot show an identifier


def _require_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must have two dimensions (rows and columns), but its shape is {shape}. Reshape "
            "your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
        )
    if 0 in shape:
        empty = "0 feature(s)" if shape[0] else "no rows: 0 sample(s)"
        raise ValueError(f"X has {empty} (shape={shape}) while a minimum of 1 is required.")


def _open(X: Any, for_fit: bool) -> Storage | Frame:
    if type(X) is not np.ndarray:
        if is_table(X):
            frame = Frame(X)
            _require_shape((frame.rows, len(frame.names)))
            return frame
        if issparse(X):
            _require_shape(X.shape)
            return read_sparse(X, for_fit)
        kind, X = type(X).__name__, as_array(X, "X")
        if X.dtype == object and not X.ndim:
            raise TypeError(
                f"X must be an array, a sparse matrix or a table, not a {kind}. Collect a lazy frame first."
            )
    if X.ndim != 2 or not X.size:
        _require_shape(X.shape)
    if not ((X.dtype is FLOAT64 or X.dtype is FLOAT32) and X.flags.aligned):
        X = as_numbers(X, "X")
    return Dense(X)


def numbered_layout(columns: int) -> Layout:
    return Layout([Column(f"x{j}") for j in range(columns)], named=False)


def learn_features(
    X: Any, sample_weight: Any, encoding: Encoding, n_jobs: int | None
) -> tuple[Storage, Layout | None, Floats | None]:
    """Training rows, their layout if they are more than an array of numbers, and their weights."""
    source = _open(X, for_fit=True)
    weights = None if sample_weight is None else read_weights(sample_weight, source.rows)
    if isinstance(source, Frame):
        require_same_order(X, sample_weight, "sample_weight")
        if encoding.numbers_only:
            source.require_unique(source.names)
            layout = Layout([Column(name) for name in source.names], source.named)
            return layout.encode(source, range(len(source.names)), False, n_jobs), layout, weights
        layout, storage = learn_table(
            source, weights, encoding.ordinal, encoding.fill, n_jobs, encoding.whole
        )
        return storage, layout, weights
    if encoding.ordinal:
        raise ValueError("`ordinal` names columns of a table, but X is not a table.")
    if not (encoding.fill and isinstance(source, Dense) and not issparse(X)):
        return source, None, weights
    layout = numbered_layout(source.columns)
    layout.learn_means(source.values, weights, n_jobs)
    return Dense(layout.filled(source.values)), layout, weights


def known_features(
    X: Any,
    layout: Layout | None,
    count: int,
    owner: Any,
    unseen_allowed: bool,
    n_jobs: int | None,
    for_fit: bool = False,
) -> Storage:
    """New rows, with the `count` columns that `owner` was fitted on."""
    source = _open(X, for_fit)
    if isinstance(source, Frame):
        layout = layout or numbered_layout(count)
        places = layout.places_in(source)
        if len(places) == count:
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
    raise ValueError(
        f"X has {given} features, but {type(owner).__name__} is expecting {count} features as input."
    )


def split_target(X: Any, y: Any) -> tuple[Any, Any]:
    """If y is the name of a column of X: the other columns, and that one."""
    if type(X) is np.ndarray or not is_table(X):
        return X, y
    if not isinstance(y, str):
        require_same_order(X, y, "y")
        return X, y
    frame = Frame(X)
    frame.require_unique([y])
    if f"{y}.1" in frame.place:
        raise ValueError(
            f"The table has {y + '.1'!r} beside {y!r}, as pandas names a column that a file has twice. Drop or rename it."
        )
    if y not in frame.place:
        raise ValueError(
            f"The table has no column {y!r} to predict. {mistakes.why_no_column(frame, y)}"
        )
    return frame.without(frame.place[y]), frame.series(frame.place[y])
