"""Array types."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

EPS = float(np.finfo(np.float64).eps)


def is_sparse(value: Any) -> bool:
    return issparse(value)
