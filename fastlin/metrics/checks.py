"""What every score checks."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fastlin.arrays import Array, Floats
from fastlin.data.intake.values import as_array


def warn_undefined(what: str) -> None:
    warnings.warn(what, UndefinedMetricWarning, stacklevel=3)


def read_rows(values: Any, name: str, rows: int | None = None, wide: bool = False) -> Array:
    array = as_array(values, name)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim not in (1, 1 + wide) or not array.size:
        raise ValueError(f"{name} must have an entry for each row, but its shape is {array.shape}.")
    if rows not in (None, len(array)):
        raise ValueError(f"y_true has {rows} rows, but {name} has {len(array)}.")
    return array


def require_finite(values: Floats, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        raise ValueError(f"{name} contains NaN or infinity at row {np.argwhere(~finite)[0, 0]}.")
