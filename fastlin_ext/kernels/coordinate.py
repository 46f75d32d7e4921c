"""Minimise a quadratic with an L1 penalty and bounds. `slope` is the quadratic's own gradient.

Coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds the nonzero coefficients quickly
but their values slowly, above all on correlated columns. Once their signs are known the problem
is linear, so Newton's step finishes it (Lee, Battle, Raina and Ng, 2007).
"""

from fastlin_ext.codes import EDGE
from fastlin_ext.kernels.pieces import highest_of, is_loose, lowest_of, piece_of, violation_of
from fastlin_ext.kernels.support import (
    cholesky_delete,
    cholesky_insert,
    least_eigenvalue,
    newton_on_support,
)
from fastlin_ext.kernels.vectors import add_multiple
from fastlin_ext.primitives import Doubles, Longs, entry, fabs, inline, kernel, sqrt

MOST_ROUNDS = 300
LEAST_DECIDING = 1e-8  # of the diagonal: an L2 penalty that leaves neither ties nor valleys
LEAST_DAMPING = 1e-13  # of the diagonal, so that dependent columns have a factor too


@inline
def soft_threshold(coef: float, slope: float, square: float, l1: float, l2: float) -> float:
    """The minimum along one coordinate, whose curvature is `square`."""
    aim = square * coef - slope
    return (max(aim - l1, 0.0) + min(aim + l1, 0.0)) / (square + l2) if square + l2 > 0.0 else 0.0


@entry
def sweep_coordinates(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    enough: float,
    entry_fee: float,
) -> float:
    """Minimise along each coordinate that gains `enough` or changes its sign. Returns the top gain.

    A zero moves only if it gains more than `entry_fee`.
    """
    largest = 0.0
    for j in range(size):
        if coef[j] == 0.0 and fabs(slope[j]) <= l1[j]:
            continue
        curvature = matrix[j * size + j] + l2[j]
        value = soft_threshold(coef[j], slope[j], matrix[j * size + j], l1[j], l2[j])
        value = min(max(value, lowest_of(bounds, j)), highest_of(bounds, size, j))
        change = value - coef[j]
        gain = curvature * change * change
        loose: bool = is_loose(coef[j], bounds, size, j)
        if gain > (enough if loose else entry_fee) or (
            loose and not is_loose(value, bounds, size, j)
        ):
            coef[j] = value
            add_multiple(slope, change, matrix + j * size, size)
            largest = max(largest, gain)
    return largest


@kernel
def factor_support(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    l2: Doubles,
    bounds: Doubles,
    damping: float,
    upper: Doubles,
    members: Longs,
    count: int,
    work: Doubles,
) -> int:
    """Make the members the loose coefficients. Returns how many, or -1 if there is no factor."""
    for place in range(count - 1, -1, -1):
        if not is_loose(coef[members[place]], bounds, size, members[place]):
            cholesky_delete(upper, size, members, count, place, work)
            count -= 1
    outside = work + size
    for j in range(size):
        outside[j] = 1.0 if is_loose(coef[j], bounds, size, j) else 0.0
    for i in range(count):
        outside[members[i]] = 0.0
    for j in range(size):
        if outside[j] != 0.0:
            curvature = (matrix[j * size + j] + l2[j]) * (1.0 + damping)
            if not cholesky_insert(upper, size, members, count, matrix + j * size, curvature, work):
                return -1
            members[count] = j
            count += 1
    return count


@kernel
def minimise_quadratic(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    enough: float,
    exact: bool,
    upper: Doubles,
    members: Longs,
    count: int,
    work: Doubles,
) -> int:
    """Returns how many members the factor then has, or -1 if rounding kept it from settling.

    If `exact`, only a Newton step that gains nothing ends it, as sweeps can miss a narrow valley.
    """
    before, damping, gained = work + 3 * size, LEAST_DAMPING, 1e999
    fee = 0.0 if exact else enough
    for _ in range(MOST_ROUNDS):
        if count:
            for j in range(size):
                before[j] = coef[j]
            count = newton_on_support(
                upper, size, members, count, coef, slope, l1, l2, bounds, work
            )
            gain = 0.0
            for j in range(size):
                if coef[j] != before[j]:
                    change = coef[j] - before[j]
                    add_multiple(slope, change, matrix + j * size, size)
                    gain += (matrix[j * size + j] + l2[j]) * change * change
            at_rest: bool = not exact or gain <= 1e6 * enough or gain > 0.25 * gained
            gained = gain
        else:
            at_rest = True
        for j in range(size):
            before[j] = coef[j]
        gain = sweep_coordinates(matrix, size, coef, slope, l1, l2, bounds, enough, fee)
        changed, nonzero = 0, 0
        for j in range(size):
            same: bool = piece_of(coef[j], bounds, size, j) == piece_of(before[j], bounds, size, j)
            changed += 0 if same else 1
            nonzero += 1 if is_loose(coef[j], bounds, size, j) else 0
        if at_rest and not changed and nonzero == count:
            return count
        gained = 1e999 if changed else gained
        # More sweeps are worth about what they may save in changes to the factor.
        for _sweep in range((nonzero - count) // 12):
            if gain <= enough * (1e14 if exact else 1.0):
                break
            gain = sweep_coordinates(matrix, size, coef, slope, l1, l2, bounds, enough, fee)
        if gain <= enough and not exact and not count:
            return 0
        count = factor_support(matrix, size, coef, l2, bounds, damping, upper, members, count, work)
        while count < 0 and damping < 1e-4:
            damping *= 100.0
            count = factor_support(matrix, size, coef, l2, bounds, damping, upper, members, 0, work)
        if count < 0:
            break
    return -1


@kernel
def support_condition(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    noise: float,
    rounds: int,
    upper: Doubles,
    members: Longs,
    count: int,
    work: Doubles,
) -> float:
    """About the least eigenvalue of the members' Hessian; or zero if the slope of a zero is within
    `noise` (times its column's length) of its penalty. A negative `noise` asks only for the former.
    """
    for j in range(size if noise >= 0.0 else 0):
        if (
            not is_loose(coef[j], bounds, size, j)
            and l2[j] <= LEAST_DECIDING * matrix[j * (size + 1)]
        ):
            lowest, highest = lowest_of(bounds, j), highest_of(bounds, size, j)
            pull = slope[j] + l2[j] * coef[j]
            room = -violation_of(coef[j], pull, l1[j], lowest, highest) - EDGE * l1[j]
            if room <= noise * sqrt(max(matrix[j * (size + 1)], 0.0)):
                return 0.0
    for i in range(count):
        work[i] = sqrt(matrix[members[i] * (size + 1)] + l2[members[i]])
    return least_eigenvalue(upper, size, count, work, rounds, work + size)


@entry
def follow_path(
    matrix: Doubles,
    size: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    enough: float,
    exact: bool,
    noise: float,
    strengths: Doubles,
    length: int,
    out: Doubles,
    conditions: Doubles,
    members: Longs,
    work: Doubles,
) -> int:
    """Minimise with each of `length` multiples of the penalties in turn, and return how many.

    `out` gets the coefficients, and `conditions` their `support_condition`.
    Unless `exact`, `enough` is a share of the penalty: that stays small with the cost, however
    much of y the fit explains.
    It stops before one that does not settle. `work` has room for size + 6 vectors.
    """
    own_l1, own_l2, upper = work + 4 * size, work + 5 * size, work + 6 * size
    count = 0
    for k in range(length):
        penalty = 0.0
        for j in range(size):
            own_l1[j], own_l2[j] = strengths[k] * l1[j], strengths[k] * l2[j]
            count = 0 if l2[j] else count  # the Hessian changes with the strength
            penalty += own_l1[j] * fabs(coef[j])
        settled = enough if exact else enough * penalty
        count = minimise_quadratic(
            matrix,
            size,
            coef,
            slope,
            own_l1,
            own_l2,
            bounds,
            settled,
            exact,
            upper,
            members,
            count,
            work,
        )
        if count < 0:
            return k
        blur, rounds = -1.0 if exact else noise, 2 if exact else 0
        conditions[k] = support_condition(
            matrix,
            size,
            coef,
            slope,
            own_l1,
            own_l2,
            bounds,
            blur,
            rounds,
            upper,
            members,
            count,
            work,
        )
        for j in range(size):
            out[k * size + j] = coef[j]
    return length
