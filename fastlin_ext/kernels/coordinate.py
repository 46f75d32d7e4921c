"""Coordinate descent on a quadratic with an L1 penalty (Friedman, Hastie and Tibshirani, 2010)."""

from fastlin_ext.kernels.sparse import add_multiple
from fastlin_ext.primitives import Doubles, entry, fabs


@entry
def duality_gap(
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    size: int,
    loss: float,
    positive: bool,
    squared: bool,
) -> float:
    """A bound on how far the cost is above its minimum. `slope` is the gradient of `loss` alone.

    The residuals, shrunk until no slope exceeds its L1 penalty, are a point of the dual problem.
    That needs a slope of zero in features with no L1 penalty, so theirs counts in full.
    """
    shrink, smooth, product, gap = 1.0, loss, 0.0, 0.0
    for j in range(size):
        pull = slope[j] + l2[j] * coef[j]
        smooth += 0.5 * l2[j] * coef[j] * coef[j]
        if l1[j] > 0.0:
            excess = -pull if positive else fabs(pull)
            shrink = min(shrink, l1[j] / max(excess, l1[j]))
            product += pull * coef[j]
            gap += l1[j] * fabs(coef[j])
        else:
            gap += fabs(pull * coef[j])
    return max(
        gap + shrink * product + (1.0 - shrink) * (1.0 - shrink if squared else 1.0) * smooth, 0.0
    )


@entry
def sweep_coordinates(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    positive: bool,
    enough: float,
    most_sweeps: int,
) -> int:
    """Minimise along each coordinate in turn, keeping `slope` in step, until none gains `enough`.

    Returns the number of sweeps, or zero if `most_sweeps` were too few.
    """
    for sweep in range(most_sweeps):
        largest = 0.0
        for j in range(size):
            bend = matrix[j * size + j] + l2[j]
            aim = matrix[j * size + j] * coef[j] - slope[j]
            shrunk = max(aim - l1[j], 0.0) + (0.0 if positive else min(aim + l1[j], 0.0))
            value = shrunk / bend if bend > 0.0 else 0.0
            change = value - coef[j]
            if change != 0.0:
                coef[j] = value
                add_multiple(slope, change, matrix + j * size, size)
                largest = max(largest, bend * change * change)
        if largest <= enough:
            return sweep + 1
    return 0


@entry
def follow_path(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    positive: bool,
    enough: float,
    count: int,
    out: Doubles,
) -> int:
    """Solve for `count` rows of penalties, each from the last answer. Stops at one that is slow."""
    for k in range(count):
        if not sweep_coordinates(
            matrix, size, coef, slope, l1 + k * size, l2 + k * size, positive, enough, 200
        ):
            return k
        for j in range(size):
            out[k * size + j] = coef[j]
    return count
