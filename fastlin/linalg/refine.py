"""Iterative refinement (Bjorck, 1987): corrections from one factor, until they stop mattering."""

from collections.abc import Callable

import numpy as np

from fastlin.arrays import Floats

MOST_CORRECTIONS = 16


def refine(
    correct: Callable[[], Floats], size: Floats, allowed: Floats, least_pace: float
) -> Floats:
    """The error that is left in each of several solutions, whose lengths are `size`.

    `correct` makes one correction and returns its lengths. Each leaves at least `least_pace` of
    the error.
    """
    before = size
    for attempt in range(MOST_CORRECTIONS):
        length = correct()
        pace = np.divide(length, before, out=np.ones(len(size)), where=length < before)
        error: Floats = length * np.maximum(pace, least_pace)
        if ((error <= allowed) | ((pace > 0.5) & (attempt > 2))).all():  # or rounding stops it
            break
        before = length
    return error
