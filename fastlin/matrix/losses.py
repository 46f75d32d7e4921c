"""A loss, as the kernels take it. `kernels/losses.py` says what the numbers after its code mean."""

import numpy as np

from fastlin.arrays import Floats
from fastlin_ext import codes

type Loss = Floats


def shaped(code: int, first: float = 0.0, second: float = 0.0, third: float = 0.0) -> Loss:
    return np.array((code, first, second, third))


SQUARED = shaped(codes.SQUARED)
