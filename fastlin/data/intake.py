"""Turn what users pass into arrays that kernels can read unchecked, or say what is wrong."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from fastlin.arrays import Array, Floats
from fastlin.data.dense import Dense

FLOAT64, FLOAT32 = np.dtype(np.float64), np.dtype(np.float32)


def as_array(values: Any, name: str) -> Array:
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        row = np.argwhere(np.ma.getmaskarray(np.atleast_1d(values)))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}. Drop that row or fill it.")
    if issparse(values):
        raise TypeError(f"{name} is sparse, which is not supported. Pass {name}.toarray().")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} do not all have the same length.") from error


def as_numbers(array: Array, name: str, names: Sequence[str] | None = None) -> Array:
    """Native, aligned float32 or float64; a copy only if `array` is neither."""
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}.")
    if kind in "mMV":
        raise ValueError(f"{name} has dtype {array.dtype}. Convert it to numbers first.")
    if kind not in "biuf":
        _require_numbers(array, name, names)
    dtype = FLOAT32 if kind == "f" and array.itemsize <= 4 else FLOAT64
    return array.astype(dtype, copy=not array.flags.aligned)


def _require_numbers(array: Array, name: str, names: Sequence[str] | None) -> None:
    if set(map(type, array.flat)) <= {float, int, bool}:
        return
    for index, value in np.ndenumerate(array):
        try:
            if isinstance(value, str | bytes | complex):
                raise ValueError("convert it to a real number")
            float("nan" if value is None else value)
        except (TypeError, ValueError) as error:
            column = "".join(f"column {repr(names[j]) if names else j}, " for j in index[1:])
            shown = value.item() if isinstance(value, np.generic) else value
            place = f"{column}row {index[0] if index else 0}"
            raise type(error)(f"{name} holds {shown!r} at {place}: {error}.") from None


def _frame_values(X: Any, expected: Sequence[str] | None) -> tuple[Array, list[str] | None]:
    labels = list(X.column_names if hasattr(X, "column_names") else X.columns)
    names = [str(label) for label in labels] if any(isinstance(n, str) for n in labels) else None
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"X has more than one column named {repeated[0]!r}. Rename or drop one.")
    frame = nw.from_native(X, eager_only=True)
    if names and expected is not None and names != list(expected):
        if missing := [name for name in expected if name not in names]:
            raise ValueError(f"X lacks columns that the model was fitted on: {missing}.")
        frame, names = frame[:, [names.index(name) for name in expected]], list(expected)
    for label, dtype in frame.schema.items():
        if dtype == nw.Boolean or (dtype.is_numeric() and not dtype.is_float()):
            frame = frame.with_columns(frame.get_column(label).cast(nw.Float64))
        elif dtype.is_temporal():
            raise ValueError(f"Column {label!r} holds dates or times. Convert it to numbers first.")
    return frame.to_numpy(), names


def read_features(X: Any, expected: Sequence[str] | None = None) -> tuple[Dense, list[str] | None]:
    """X, and its column names if it has any. Named columns are put in the `expected` order."""
    names = None
    if type(X) is not np.ndarray:
        if nw.dependencies.is_into_dataframe(X):
            X, names = _frame_values(X, expected)
        X = as_array(X, "X")
    if X.ndim != 2:
        raise ValueError(
            f"X must have two dimensions (rows and columns), but its shape is {X.shape}. Reshape "
            "your data with X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row."
        )
    if not X.size:
        empty = "0 feature(s)" if len(X) else "no rows: 0 sample(s)"
        raise ValueError(f"X has {empty} (shape={X.shape}) while a minimum of 1 is required.")
    if not ((X.dtype is FLOAT64 or X.dtype is FLOAT32) and X.flags.aligned):
        X = as_numbers(X, "X", names)
    return Dense(X), names


def read_column(y: Any, rows: int, several: bool = False) -> Array:
    """y as an array with one entry for each row; or one row for each, if `several` is set."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    array = y if type(y) is np.ndarray else as_array(y, "y")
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
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    if highest and not 1e-40 <= highest <= 1e40:
        raise ValueError(
            f"The largest sample_weight must lie between 1e-40 and 1e40, not {highest:g}. "
            "Rescale the weights, and any penalty with them."
        )
    return weights
