"""Which columns have been through float32, going by their values, so that storage cannot matter.

Shares that sum to one do so only to 1e-7 in float32, and are still collinear. Whole numbers, and
fractions such as 3/16, lose nothing there.
"""

import numpy as np

from fastlin.arrays import Array
from fastlin.matrix.base import Matrix

PROBED_ROWS = 512
SHORT_BITS = 20  # rounding to 24 bits leaves this few in only one value of 16


def digits_in_use(X: Matrix) -> Array:
    """For each column, whether some value is beyond float32, and whether some fraction fills it."""
    probes = X.take(np.arange(0, X.rows, X.rows // PROBED_ROWS + 1))
    values, columns = probes.stored()
    mantissas = np.frexp(values.astype(np.float64))[0]
    long = (mantissas * 2.0**SHORT_BITS % 1 != 0) & (values % 1 != 0)
    beyond = mantissas.astype(np.float32) != mantissas
    return np.array(
        [np.bincount(columns[flags], minlength=X.columns) > 0 for flags in (beyond, long)]
    )


def merge_digits(first: Array, second: Array) -> Array:
    return np.asarray(first | second)


def rounded_to_float32(digits: Array) -> Array:
    return np.asarray(digits[1] & ~digits[0])
