"""SciPy's sparse matrices. Their indices are checked first, as SciPy's own loops trust them too."""

from typing import Any

import numpy as np
import scipy.sparse

from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import Dense
from fastlin.matrix.sparse import Sparse
from fastlin_ext import compiled

MOST_COLUMNS = 2**31 - 1
FULL = 0.9  # a column with more entries than this share of the rows is smaller stored dense


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"The sparse matrix X is malformed: {what}. Build it again.")


def _require_within(indices: Any, count: int, limit: int, axis: str) -> None:
    _require(
        indices.ndim == 1 and indices.dtype.kind == "i" and len(indices) >= count,
        f"its {axis} indices do not match its values",
    )
    if count:
        lowest = indices[:count].min()
        highest = indices[:count].max()
        wrong = lowest if lowest < 0 else highest
        _require(0 <= wrong < limit, f"{axis} index {wrong} is out of range for {limit} {axis}s")


def checked_csr(X: Any) -> Any:
    """X as a CSR matrix of real numbers. It may share memory with X, so is not to be changed."""
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
    if X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"X has {X.shape[1]} columns, and the limit is {MOST_COLUMNS}.")
    if X.format in ("csr", "csc"):
        lines, limit = X.shape if X.format == "csr" else X.shape[::-1]
        starts = X.indptr
        _require(
            starts.shape == (lines + 1,) and starts.dtype.kind == "i" and starts[0] == 0,
            "indptr does not match its shape",
        )
        _require((starts[1:] >= starts[:-1]).all(), "indptr must not decrease")
        _require(X.data.ndim == 1 and starts[-1] <= len(X.data), "indptr points past its values")
        _require_within(X.indices, starts[-1], limit, "column" if X.format == "csr" else "row")
    else:
        if X.format == "lil":
            _require(
                len(X.rows) == X.shape[0] and list(map(len, X.rows)) == list(map(len, X.data)),
                "its indices do not match its values",
            )
        X = X.tocoo()
        _require(X.data.shape == X.row.shape == X.col.shape, "its indices do not match its values")
        _require_within(X.row, len(X.data), X.shape[0], "row")
        _require_within(X.col, len(X.data), X.shape[1], "column")
    return X.tocsr()


def read_sparse(X: Any, for_fit: bool) -> Matrix:
    """Predictions take the entries as they come. Fits need each once, and full columns apart."""
    matrix = checked_csr(X)
    sparse = Sparse.of(matrix)
    if not for_fit and matrix.dtype.kind == "f":
        return sparse
    entries = sparse.starts, sparse.rows, sparse.indices
    marks = np.zeros(sparse.columns, np.int64)
    if not compiled.is_ascending(*entries) and compiled.has_repeats(*entries, marks):
        matrix = scipy.sparse.csr_array(
            (matrix.data, matrix.indices, matrix.indptr), matrix.shape, copy=True
        )
        matrix.sum_duplicates()
        return read_sparse(matrix, for_fit)
    # Only dense columns can be shifted before they are multiplied, as timestamps must be.
    # One that is full has over half of any rows that are twice as many as those that it lacks.
    probed = sparse.take(slice(int(2 * (1 - FULL) * sparse.rows) + 2))
    if (
        2 * probed.counts().max() < probed.rows
        or not (full := sparse.counts() > FULL * sparse.rows).any()
    ):
        return sparse
    places = np.flatnonzero(full)
    matrix = sparse.matrix()
    moved = full[matrix.indices]
    values = np.zeros((sparse.rows, len(places)))
    owners = np.repeat(np.arange(sparse.rows), np.diff(matrix.indptr))
    values[owners[moved], (np.cumsum(full) - 1)[matrix.indices[moved]]] = matrix.data[moved]
    if full.all():
        return Dense(values)
    starts = np.concatenate(([0], np.cumsum(~moved)))[matrix.indptr]
    return Sparse(
        starts,
        sparse.indices[: sparse.entries][~moved],
        matrix.data[~moved],
        sparse.columns,
        Dense(values),
        places,
    )
