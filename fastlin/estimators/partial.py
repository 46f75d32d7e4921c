"""`partial_fit` of least squares: a chunk of rows joins the stream of those before it."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlin.data.intake import learning
from fastlin.data.intake.features import part_layout, part_of_a_table, split_target
from fastlin.data.intake.frames import require_same_order
from fastlin.data.intake.offsets import Offsets, read_offset
from fastlin.data.intake.values import read_targets, read_weights
from fastlin.data.source import is_dask
from fastlin.data.stream import Stream
from fastlin.data.target import Target
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.running import running
from fastlin.solvers.small import SmallFit
from fastlin.solvers.streaming import MOST_COLUMNS, Remains, solve_stream, stream_of


def stream_in(model: Regressor) -> Stream | None:
    """The rows that a model has seen."""
    kept: Remains | SmallFit | Stream | None = model.__dict__.get("_stream")
    kept = Remains.after(kept) if isinstance(kept, SmallFit) else kept
    return kept.stream() if isinstance(kept, Remains) else kept


def state_with_stream(self: Regressor) -> Any:
    """For pickle and its like. A stream is several times smaller than what a fit leaves."""
    state: Any = Regressor.__getstate__(self)
    return state | {"_stream": stream_in(self)} if "_stream" in state else state


def _next_chunk(model: Regressor, earlier: Stream, X: Any, y: Any, sample_weight: Any) -> Data:
    """More rows, under a layout that takes in their new levels and their means."""
    X, y = split_target(X, y)
    require_same_order(X, sample_weight, "sample_weight")
    weights = read_weights(sample_weight, len(np.atleast_1d(y)), all_zero_allowed=True)
    columns, encoding = model._columns, model._encoding()
    weight = float(len(np.atleast_1d(y)) if weights is None else weights.sum())
    if (layout := columns.layout) and weight:
        read_targets(y, np.shape(X)[0], several=True)
        encoding.fill = any(column.mean is not None for column in layout.columns)
        own = part_layout(X, weights, encoding, layout, model.n_jobs)
        layout = learning.merged(layout, own, weight / (weight + earlier.weight))
        learning.require_sensible(layout, rows=0)
        columns = replace(columns, layout=layout)
    chunk = columns.read(X, model.n_jobs, weights is not None and weights == 0, for_fit=True)
    chunk.weights = weights
    flat = np.ndim(model.coef_) == 1 and not np.ndim(model.intercept_)
    return Data(model._match_target(chunk, y), columns, Target(flat))


def partial_fit[Model: Regressor](
    self: Model, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
) -> Model:
    """Add a chunk of rows. The model then equals one `fit` on all the rows so far.

    Memory does not grow with the rows. A chunk that is refused changes nothing.
    """
    if is_dask(X):
        raise TypeError("partial_fit takes chunks that are in memory. Pass Dask input to fit.")
    earlier, given = stream_in(self), self._given(offset, None)
    if earlier:
        X, y = split_target(X, y)
        X, values = self._with_offsets(X, given)
        data = _next_chunk(self, earlier, X, y, sample_weight)
        rows = data.rows.at_hand
        assert rows
        rows.offset = read_offset(rows.count, rows.weights, *values)
        data.offsets = self._offsets if offset is None else Offsets.of(given)
    elif "coef_" in self.__dict__:
        raise ValueError(
            "partial_fit cannot go on from this fit, which made no Gram matrix: its columns "
            "outnumbered its rows, or were too many for one to pay. Give the first rows to "
            "partial_fit too, of a new model."
        )
    else:
        with part_of_a_table():
            data = self._read(X, y, sample_weight, given)
    chunk = (problem := self._problem(data)).rows.at_hand
    assert chunk
    if chunk.columns > MOST_COLUMNS:
        raise ValueError(
            f"partial_fit takes at most {MOST_COLUMNS} coefficients, not {chunk.columns}. Use fit."
        )
    if not chunk.total_weight():
        return self
    old, new = self._columns.layout if earlier else None, data.columns.layout
    if earlier and old and new and old != new:
        earlier = earlier.mixed(learning.change_of_columns(old, new))
    stream = running(
        lambda: earlier.merged(stream_of(chunk)) if earlier else stream_of(chunk), chunk
    )
    problem.known_scale = stream.scale(problem.penalty.scaling)
    return self._land(Fit(data, problem, solve_stream(stream, problem), stream))
