"""Every library's tables and columns, brought down to the few forms that intake reads."""

import sys
from importlib import import_module
from typing import Any

import narwhals
import narwhals.stable.v2 as nw
import numpy as np

from fastlin.arrays import Array, is_sparse

known = nw.dependencies


def is_pandas(values: Any, kind: str = "DataFrame") -> bool:
    """A tenth of what narwhals takes to tell, which shows in small fits."""
    return isinstance(values, getattr(sys.modules.get("pandas"), kind, ()))


def is_table(X: Any) -> bool:
    """Whatever names its columns is one, so that nothing is read by position unawares."""
    if is_pandas(X):
        return True
    if (
        isinstance(X, np.ndarray | list)
        or is_pandas(X, "Series")
        or is_sparse(X)
        or hasattr(type(X), "__dask_graph__")
    ):
        return False
    return any(hasattr(type(X), name) for name in ("columns", "column_names", "schema"))


def _is_arrow(values: Any, *kinds: str) -> bool:
    arrow = known.get_pyarrow()
    return bool(arrow) and isinstance(values, tuple(getattr(arrow, kind) for kind in kinds))


def native_table(X: Any) -> Any:
    """A pandas, Polars or Arrow table."""
    X = X.to_native() if isinstance(X, narwhals.DataFrame) else X
    if is_pandas(X) or known.is_polars_dataframe(X):
        return X
    if _is_arrow(X, "RecordBatch"):
        X = known.get_pyarrow().Table.from_batches([X])
    if _is_arrow(X, "Table"):  # row labels are no data, here as in the pandas table that had them
        index = (X.schema.pandas_metadata or {}).get("index_columns", [])
        saved = [name for name in index if name in X.column_names]
        return X.drop_columns(saved) if saved else X
    if known.is_into_dataframe(X) and not known.is_polars_lazyframe(X):
        return native_table(nw.from_native(X, eager_only=True).to_arrow())
    raise TypeError(
        f"X must be an array, a sparse matrix or a table in memory, not a {type(X).__name__}. "
        "Collect a lazy frame first, into a pandas, Polars or Arrow table."
    )


def _plain_chunk(chunk: Any) -> Any:
    arrow, kind = known.get_pyarrow(), chunk.type
    if arrow.types.is_dictionary(kind):
        values = _plain_chunk(chunk.dictionary)
        return arrow.DictionaryArray.from_arrays(
            chunk.indices.cast("int32"), values, ordered=kind.ordered
        )
    if str(kind).startswith("run_end_encoded"):
        return _plain_chunk(import_module("pyarrow.compute").run_end_decode(chunk))
    plainer = {"string_view": "large_string", "halffloat": "float32", "null": "float64"}
    return chunk.cast(plainer[str(kind)]) if str(kind) in plainer else chunk


def plain_column(column: Any) -> Any:
    """With the same values, in a type that its library can compute on and hand to NumPy."""
    if known.is_polars_series(column):
        rare = str(column.dtype) in ("Int128", "UInt128", "Float16")
        return column.cast(float) if rare else column
    if not _is_arrow(column, "Array", "ChunkedArray"):
        return column
    chunks = getattr(column, "chunks", [column]) or [column.combine_chunks()]
    return known.get_pyarrow().chunked_array([_plain_chunk(chunk) for chunk in chunks])


def is_series(values: Any) -> bool:
    """Whether this is a column that NumPy may misread if it is left to itself."""
    return known.is_polars_series(values) or _is_arrow(values, "Array", "ChunkedArray")


def series_values(column: Any) -> Array:
    """A missing value is None or NaN."""
    column = plain_column(column)
    if known.is_polars_series(column):
        return np.asarray(column.to_numpy())
    if known.get_pyarrow().types.is_dictionary(column.type):  # its nulls would take some label
        column = column.cast(column.type.value_type)
    return np.asarray(column.to_numpy())
