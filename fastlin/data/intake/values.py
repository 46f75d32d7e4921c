"""Turn what users pass into arrays that kernels can read unchecked, or say what is wrong."""

import warnings
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from fastlin.arrays import Array, Floats, is_sparse
from fastlin.data.intake.containers import (
    is_pandas,
    is_series,
    is_table,
    native_table,
    series_values,
)

NUMBER_TYPES: Any = Real, Decimal, np.bool_
FLOAT64, FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)
NO_WEIGHT = "Every sample_weight is zero. Give at least one row a positive weight."
HINTS = {
    "X": ", or pass a pandas, Polars or Arrow table",
    "y": "; for a CSV file, see the reader's decimal=, thousands= and na_values=",
}


def as_array(values: Any, name: str) -> Array:
    """The one way from any container to NumPy. A gap becomes None or NaN, or is refused."""
    if is_pandas(values, "Series") and isinstance(values.dtype, np.dtype):
        return np.asarray(values.values)
    if is_series(values):
        return series_values(values)
    if is_table(values) and not hasattr(table := native_table(values), "iloc"):
        columns = table.itercolumns() if hasattr(table, "itercolumns") else table.iter_columns()
        return np.column_stack([series_values(column) for column in columns])
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        row = np.argwhere(np.ma.getmaskarray(np.atleast_1d(values)))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}. Drop that row or fill it.")
    if is_sparse(values):
        raise TypeError(f"{name} must not be sparse. Pass {name}.toarray().")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} do not all have the same length.") from error
    return array.astype(object) if array.dtype.kind == "T" else array  # text of any length


def as_numbers(array: Array, name: str) -> Array:
    """Native, aligned float32 or float64; a copy only if `array` is neither."""
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind in "mMV":
        raise ValueError(f"{name} has dtype {array.dtype}. Convert it to numbers first.")
    if kind not in "biuf" and not set(map(type, array.flat)) <= {float, int, bool}:
        array = _each_as_number(array, name)
    dtype = FLOAT32 if kind == "f" and array.itemsize <= 4 else FLOAT64
    return array.astype(dtype, copy=not array.flags.aligned)


def is_missing(value: Any) -> bool:
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA has no truth value
        return True


def _each_as_number(array: Array, name: str) -> Floats:
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        try:
            if isinstance(value, str | bytes | complex):
                raise ValueError(f"convert it to a real number{HINTS.get(name, '')}")
            numbers[index] = float("nan" if is_missing(value) else value)
        except (TypeError, ValueError) as error:
            column = "".join(f"column {j}, " for j in index[1:])
            shown = value.item() if isinstance(value, np.generic) else value
            place = f"{column}row {index[0] if index else 0}"
            raise type(error)(f"{name} holds {shown!r} at {place}: {error}.") from None
    return numbers


def read_column(y: Any, rows: int, several: bool = False) -> Array:
    """y as an array with one entry for each row; or one row for each, if `several` is set."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    array = y if type(y) is np.ndarray and y.dtype.kind != "T" else as_array(y, "y")
    if array.ndim == 2 and array.shape[1] == 1 and not several:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        array = array[:, 0]
    if array.ndim != 1 and not (several and array.ndim == 2 and array.shape[1]):
        raise ValueError(
            f"y should be a 1d array, one value a row, but its shape is {array.shape}."
        )
    if len(array) != rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {rows} rows and {len(array)} values."
        )
    return array


def read_targets(y: Any, rows: int, several: bool = False) -> Array:
    array = read_column(y, rows, several)
    return array if array.dtype is FLOAT64 and array.flags.aligned else as_numbers(array, "y")


def read_weights(sample_weight: Any, rows: int, all_zero_allowed: bool = False) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, str):
        raise ValueError(
            f"sample_weight takes numbers, not a name. Pass table[{sample_weight!r}], and drop "
            "that column from X."
        )
    weights = as_numbers(as_array(sample_weight, "sample_weight"), "sample_weight")
    weights = weights.astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, rows)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight must have one value for each of the {rows} rows, "
            f"but its shape is {weights.shape}."
        )
    lowest, highest = weights.min(), weights.max()
    if not (lowest >= 0 and highest < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {row} has {weights[row]}."
        )
    if highest == 0 and not all_zero_allowed:
        raise ValueError(NO_WEIGHT)
    if highest and not 1e-40 <= highest <= 1e40:
        raise ValueError(
            f"The largest sample_weight must lie between 1e-40 and 1e40, not {highest:g}. "
            "Rescale the weights, and any penalty with them."
        )
    return weights
