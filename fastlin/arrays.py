"""Array types, and small helpers that every layer uses."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

type Array = NDArray[Any]
type Floats = NDArray[np.float64]


def as_indices(numbers: Array) -> Array:
    """Class numbers, which are kept as bytes or floats for the kernels, as an index."""
    return numbers if numbers.dtype == np.uint8 else numbers.astype(np.intp)


def aligned(count: int, make: Callable[[int], Floats] = np.empty) -> Floats:
    """Starting at a cache line, so that no register's worth lies across two."""
    room = make(count + 7)
    return room[-room.__array_interface__["data"][0] % 64 // 8 :][:count]


def filled(count: int, value: float) -> Floats:
    """A third of what `np.full` costs."""
    array = np.empty(count)
    array.fill(value)
    return array


def is_sparse(value: Any) -> bool:
    return issparse(value)


def shallow_copy[Value](value: Value) -> Value:
    """A tenth of what `copy.copy` costs, which shows in small fits."""
    other = object.__new__(type(value))
    other.__dict__.update(value.__dict__)
    return other
