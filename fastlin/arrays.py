"""Array types, and small helpers that every layer uses."""

from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Value = TypeVar("Value")


def as_indices(numbers: Array) -> Array:
    """Class numbers, which are kept as bytes or floats for the kernels, as an index."""
    return numbers if numbers.dtype == np.uint8 else numbers.astype(np.intp)


def is_sparse(value: Any) -> bool:
    return issparse(value)


class remembered(cached_property[Value]):
    """On Python 3.11, `cached_property` makes threads take turns, even on different objects."""

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()
