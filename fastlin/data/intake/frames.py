"""Columns out of pandas, Polars and Arrow tables.

narwhals does the work, apart from the steps that it lacks or that cost more than a prediction.
"""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from enum import Enum
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastlin.arrays import Array, is_sparse

NUMBER_TYPES = Real, Decimal, np.bool_


def is_table(X: Any) -> bool:
    if nw.dependencies.is_pandas_dataframe(X):
        return True
    return not is_sparse(X) and nw.dependencies.is_into_dataframe(X)  # which is slow to say no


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
        self.native = native.to_native() if isinstance(native, nw.DataFrame) else native
        self.pandas = nw.dependencies.is_pandas_dataframe(self.native)
        if self.pandas:
            self.labels: list[Any] = self.native.columns.tolist()
        else:
            arrow = nw.dependencies.is_pyarrow_table(self.native)
            self.labels = list(self.native.column_names if arrow else self.native.columns)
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
        return self.native.iloc[:, j] if self.pandas else self.native[self.labels[j]]

    def _wrapped(self, j: int) -> Any:
        return nw.from_native(self.series(j), series_only=True)

    @cached_property
    def _numpy_numbers(self) -> list[Any]:
        """For each column, its dtype if pandas holds it as plain NumPy numbers."""
        dtypes = self.native.dtypes.tolist() if self.pandas else [None] * len(self.names)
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
            return self._kind_of_objects(j) if dtype != nw.String else Kind.TEXT
        raise self._unusable(
            j, "dates or times" if dtype.is_temporal() else f"values of type {dtype}"
        )

    def is_empty(self, j: int) -> bool:
        """A column with no values has no true type, though libraries often call it text."""
        return bool(self._wrapped(j).null_count() == self.rows)

    def _kind_of_objects(self, j: int) -> Kind:
        series = self._wrapped(j)
        types = set(map(type, series.drop_nulls().to_list()))
        if all(issubclass(kind, NUMBER_TYPES) for kind in types):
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

    def numbers(self, columns: list[int]) -> Array:
        """These columns as floats, with NaN where a value is missing. A copy only if it must be."""
        dtypes = [self._numpy_numbers[j] for j in columns]
        if dtypes and all(dtype is not None for dtype in dtypes):
            whole = columns == list(range(len(self.names)))
            part = self.native if whole else self.native.iloc[:, columns]
            single = all(dtype == np.float32 for dtype in dtypes)
            return np.asarray(part.to_numpy(np.float32 if single else np.float64))
        wrapped = [self._wrapped(j) for j in columns]
        single = all(series.dtype == nw.Float32 for series in wrapped)
        out = np.empty((self.rows, len(columns)), np.float32 if single else np.float64, order="F")
        for k, series in enumerate(wrapped):
            textual = series.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Unknown)
            if textual and self.is_empty(columns[k]):
                out[:, k] = np.nan
            elif self.pandas:
                out[:, k] = series.to_native().to_numpy(np.float64, na_value=np.nan)
            else:
                ready = series.dtype.is_float() or series.dtype.is_integer()
                out[:, k] = (series if ready else series.cast(nw.Float64)).to_numpy()
        return out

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

    def without(self, j: int) -> Any:
        if self.pandas:
            return self.native.drop(columns=[self.labels[j]])
        return nw.from_native(self.native, eager_only=True).drop(self.labels[j]).to_native()


def require_same_order(X: Any, other: Any, name: str) -> None:
    """Rows are paired by position. If pandas would pair them otherwise, that is a mistake."""
    is_frame = nw.dependencies.is_pandas_dataframe
    if not (is_frame(X) and (nw.dependencies.is_pandas_series(other) or is_frame(other))):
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
    series = nw.from_native(column, series_only=True, pass_through=True)
    return isinstance(series, nw.Series) and series.dtype in (nw.Categorical, nw.Enum)
