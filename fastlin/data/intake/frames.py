"""Columns out of pandas, Polars and Arrow tables.

narwhals does the work, apart from the steps that it lacks or that cost more than a prediction.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse

from fastlin.arrays import Array
from fastlin.data.intake.containers import is_pandas, native_table, plain_column
from fastlin.data.intake.values import NUMBER_TYPES, is_missing


class Kind(Enum):
    NUMBER = "numbers"
    TEXT = "text"
    CATEGORY = "declared categories"


def plain(value: Any) -> Any:
    """A level as text, a number or a truth value, which any table and any file can hold."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if type(value) in (str, int, float, bool) else str(value)


class Frame:
    def __init__(self, native: Any) -> None:
        self.native = native_table(native)
        self.pandas = is_pandas(self.native)
        self.arrow = not self.pandas and nw.dependencies.is_pyarrow_table(self.native)
        labels = self.native.column_names if self.arrow else self.native.columns
        self.labels: list[Any] = (
            np.asarray(labels, object).tolist() if self.pandas else list(labels)
        )
        self.named = self.labels != list(range(len(self.labels)))
        self.keys = [str(label) for label in self.labels]
        self.names = self.keys if self.named else [f"x{key}" for key in self.keys]
        self.rows = len(self.native)
        self.place = {key: j for j, key in enumerate(self.keys)}

    def require_unique(self, names: Sequence[str]) -> None:
        if len(self.place) < len(self.names):
            counts = Counter(self.names)
            for name in filter(lambda name: counts[name] > 1, names):
                raise ValueError(f"X has more than one column named {name!r}. Rename or drop one.")

    def series(self, j: int) -> Any:
        """One column, as the table's own library holds it."""
        if self.pandas:
            return self.native.iloc[:, j]
        return plain_column(self.native.column(j) if self.arrow else self.native.to_series(j))

    def _wrapped(self, j: int) -> Any:
        return nw.from_native(self.series(j), series_only=True)

    @cached_property
    def _dtypes(self) -> list[Any]:
        return list(self.native.dtypes.tolist() if self.pandas else [None] * len(self.names))

    @cached_property
    def _numpy_numbers(self) -> list[Any]:
        """For each column, its dtype if pandas holds it as NumPy numbers, densely or not."""
        dtypes = (d.subtype if hasattr(d, "fill_value") else d for d in self._dtypes)
        return [d if isinstance(d, np.dtype) and d.kind in "biuf" else None for d in dtypes]

    def kind(self, j: int) -> Kind:
        if self._numpy_numbers[j] is not None:
            return Kind.NUMBER
        dtype = self._wrapped(j).dtype
        if dtype.is_numeric() or dtype == nw.Boolean:
            return Kind.NUMBER
        if dtype in (nw.Categorical, nw.Enum):
            return Kind.CATEGORY
        if dtype in (nw.String, nw.Object, nw.Unknown):
            # narwhals takes pandas' objects for text if the first hundred are missing.
            objects = isinstance(self._dtypes[j], np.dtype) and self.rows
            text = isinstance(self.series(j).iloc[0], str) if objects else dtype == nw.String
            return Kind.TEXT if text else self._kind_of_objects(j)
        raise self._unusable(
            j, "dates or times" if dtype.is_temporal() else f"values of type {dtype}"
        )

    def is_empty(self, j: int) -> bool:
        """A column with no values has no true type, though libraries often call it text."""
        return bool(self._wrapped(j).null_count() == self.rows)

    def _kind_of_objects(self, j: int) -> Kind:
        types = set(map(type, self._wrapped(j).drop_nulls().to_list()))
        if types and all(issubclass(kind, NUMBER_TYPES) for kind in types):
            return Kind.NUMBER
        for kind in types:
            if not issubclass(kind, (str, *NUMBER_TYPES)):
                dated = any(hasattr(kind, part) for part in ("year", "hour", "days"))
                raise self._unusable(
                    j, "dates or times" if dated else f"values of type {kind.__name__}"
                )
        return Kind.TEXT

    def _unusable(self, j: int, what: str) -> ValueError:
        return ValueError(
            f"Column {self.names[j]!r} holds {what}. Turn it into numbers (such as a count, or the "
            "days since a start) or categories, or drop it."
        )

    def _floats(self, j: int) -> Any:
        series = self._wrapped(j)
        if series.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Unknown) and self.is_empty(j):
            return np.nan
        if self.pandas:
            return series.to_native().to_numpy(np.float64, na_value=np.nan)
        if series.dtype == nw.Object:
            return [np.nan if is_missing(value) else value for value in series.to_list()]
        ready = series.dtype.is_float() or series.dtype.is_integer()
        return (series if ready else series.cast(nw.Float64)).to_numpy()

    def numbers(self, columns: list[int]) -> Array:
        """These columns as floats, with NaN where a value is missing. A copy only if it must be."""
        dtypes = [self._numpy_numbers[j] for j in columns]
        if dtypes and all(dtype is not None for dtype in dtypes):
            whole = columns == list(range(len(self.names)))
            part = self.native if whole else self.native.iloc[:, columns]
            single = all(dtype == np.float32 for dtype in dtypes)
            return np.asarray(part.to_numpy(np.float32 if single else np.float64))
        single = all(self._wrapped(j).dtype == nw.Float32 for j in columns)
        out = np.empty((self.rows, len(columns)), np.float32 if single else np.float64, order="F")
        for k, j in enumerate(columns):
            out[:, k] = self._floats(j)
        return out

    def sparse(self, columns: Sequence[int]) -> Any:
        """These columns as a sparse matrix, if all are numbers and pandas holds most of them so."""
        fills = (
            [getattr(self._dtypes[j], "fill_value", None) for j in columns] if self.pandas else []
        )
        zeros = [not is_missing(fill) and fill == 0 for fill in fills]
        if 2 * sum(zeros) <= len(zeros) or any(self._numpy_numbers[j] is None for j in columns):
            return None
        arrays = [column.array for _, column in self.native.iloc[:, list(columns)].items()]
        rows, values = [], []
        for array, is_sparse in zip(arrays, zeros, strict=True):
            rows.append(array.sp_index.indices if is_sparse else np.arange(self.rows))
            values.append(np.asarray(array.sp_values if is_sparse else array, np.float64))
        entries = np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        return scipy.sparse.csc_array(entries, shape=(self.rows, len(columns)))

    def codes(self, j: int) -> tuple[Array, list[Any], bool]:
        """Each row's place among a column's values, or -1 if it has none; those values; and
        whether the user declared their order."""
        series, declared = self.series(j), False
        if self.pandas:
            declared = series.dtype.name == "category"
            try:
                codes, values = (
                    (series.array.codes, series.array.categories)
                    if declared
                    else series.factorize()
                )
            except TypeError:
                raise self._unusable(j, "lists or other collections") from None
            return codes, [plain(value) for value in values.tolist()], declared
        wrapped = self._wrapped(j)
        if nw.dependencies.is_pyarrow_chunked_array(series):
            declared = wrapped.dtype == nw.Categorical and series.type.ordered
            if wrapped.dtype == nw.Categorical and not declared:
                series = series.cast(series.type.value_type)
            encoded = series.dictionary_encode().unify_dictionaries().combine_chunks()
            codes = encoded.indices.cast("int32").fill_null(-1).to_numpy()
            values = encoded.dictionary.to_pylist()
        elif wrapped.dtype in (nw.String, nw.Categorical, nw.Enum):
            declared = wrapped.dtype == nw.Enum
            values = (
                list(wrapped.dtype.categories)
                if declared
                else sorted(wrapped.unique().drop_nulls().to_list())
            )
            physical = nw.from_native(
                wrapped.cast(nw.Enum(values)).to_native().to_physical(), series_only=True
            )
            codes = physical.cast(nw.Int32).fill_null(-1).to_numpy()
        else:
            places: dict[Any, int] = {None: -1}
            codes = np.array([places.setdefault(v, len(places) - 1) for v in wrapped.to_list()])
            values = list(places)[1:]
        return (
            codes,
            [None if value is None or value != value else plain(value) for value in values],
            declared,
        )

    def cells(self, columns: Sequence[int]) -> list[Any]:
        """The rows as Python values: for a few of them, far quicker than going by columns."""
        if self.pandas:
            return [[row[j] for j in columns] for row in self.native.to_numpy(object).tolist()]
        series = [self.series(j) for j in columns]
        lists = (s.to_pylist() if hasattr(s, "to_pylist") else s.to_list() for s in series)
        return list(zip(*lists, strict=True))

    def without(self, labels: list[Any]) -> Any:
        if self.pandas:
            return self.native.drop(columns=labels)
        return self.native.drop_columns(labels) if self.arrow else self.native.drop(labels)

    def take(self, rows: Array) -> Any:
        if self.arrow:
            columns = [self.series(j) for j in range(len(self.labels))]
            return type(self.native).from_arrays(columns, self.labels).take(rows)
        return self.native.take(rows) if self.pandas else self.native[rows]


def require_same_order(X: Any, other: Any, name: str) -> None:
    """Rows are paired by position. If pandas would pair them otherwise, that is a mistake."""
    if other is None or not (is_pandas(X) and (is_pandas(other, "Series") or is_pandas(other))):
        return
    ours, theirs = X.index, other.index
    differ = not ours.equals(theirs) and len(ours) == len(theirs)
    if differ and ours.isin(theirs).all() and theirs.isin(ours).all():
        raise ValueError(
            f"X and {name} have the same row labels in another order. Pass {name}.loc[X.index] "
            f"to pair them by label, or {name}.to_numpy() to pair them by position."
        )


def is_declared(column: Any) -> bool:
    """Whether this is a table's column of a categorical type."""
    if type(column) is np.ndarray:
        return False
    series = nw.from_native(plain_column(column), series_only=True, pass_through=True)
    return isinstance(series, nw.Series) and series.dtype in (nw.Categorical, nw.Enum)
