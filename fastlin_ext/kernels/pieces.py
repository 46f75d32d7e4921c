"""A coefficient's penalty is linear between its kinks, which are zero and its bounds.

`bounds` is None, or has the lowest values of `size` coefficients and then their highest.
"""

from fastlin_ext.primitives import Doubles, address, inline

AT_ZERO, AT_LOWEST, AT_HIGHEST = 0, 2, 3


@inline
def lowest_of(bounds: Doubles, j: int) -> float:
    return bounds[j] if address(bounds) else -1e999


@inline
def highest_of(bounds: Doubles, size: int, j: int) -> float:
    return bounds[size + j] if address(bounds) else 1e999


@inline
def piece_of(value: float, bounds: Doubles, size: int, j: int) -> int:
    """The kink that it is at, or else its sign."""
    if value == 0.0:
        return AT_ZERO
    if value <= lowest_of(bounds, j):
        return AT_LOWEST
    return AT_HIGHEST if value >= highest_of(bounds, size, j) else 1 if value > 0.0 else -1


@inline
def is_loose(value: float, bounds: Doubles, size: int, j: int) -> bool:
    return value != 0.0 and lowest_of(bounds, j) < value < highest_of(bounds, size, j)


@inline
def violation_of(value: float, slope: float, l1: float, lowest: float, highest: float) -> float:
    """How steeply the cost falls on the better of the sides that it may move to."""
    up = -slope - (l1 if value >= 0.0 else -l1) if value < highest else -1e999
    return max(up, slope - (l1 if value <= 0.0 else -l1) if value > lowest else -1e999)
