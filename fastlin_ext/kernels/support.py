"""A Cholesky factor of the nonzero coefficients' Hessian, kept up to date as they come and go.

The factor is the upper triangle of the first `count` rows of `upper`, which lie `size` apart.
`members` names the coefficient that each of its columns belongs to. A change costs count**2.
"""

from fastlin_ext.kernels.pieces import highest_of, lowest_of
from fastlin_ext.kernels.vectors import dot
from fastlin_ext.primitives import Doubles, Longs, kernel, sqrt


@kernel
def solve_transposed(upper: Doubles, size: int, count: int, values: Doubles) -> None:
    """Four rows at a time, so that `values` is read and written a quarter as often."""
    for first in range(0, count, 4):
        stop = min(first + 4, count)
        for i in range(first, stop):
            values[i] /= upper[i * size + i]
            for j in range(i + 1, stop):
                values[j] -= values[i] * upper[i * size + j]
        if stop < count:
            row = upper + first * size
            a, b, c, d = values[first], values[first + 1], values[first + 2], values[first + 3]
            for j in range(stop, count):
                pairs = (a * row[j] + b * row[size + j]) + (
                    c * row[2 * size + j] + d * row[3 * size + j]
                )
                values[j] -= pairs


@kernel
def solve_factored(upper: Doubles, size: int, count: int, values: Doubles) -> None:
    solve_transposed(upper, size, count, values)
    for i in range(count - 1, -1, -1):
        row = upper + i * size
        values[i] = (values[i] - dot(row + i + 1, values + i + 1, count - i - 1)) / row[i]


@kernel
def cholesky_insert(
    upper: Doubles,
    size: int,
    members: Longs,
    count: int,
    row: Doubles,
    curvature: float,
    work: Doubles,
) -> bool:
    """Add a column for the Hessian's `row` and its diagonal `curvature`. False if singular."""
    for i in range(count):
        work[i] = row[members[i]]
    solve_transposed(upper, size, count, work)
    pivot = curvature - dot(work, work, count)
    for i in range(count):
        upper[i * size + count] = work[i]
    upper[count * size + count] = sqrt(max(pivot, 0.0))
    return pivot > 0.0


@kernel
def cholesky_delete(
    upper: Doubles, size: int, members: Longs, count: int, place: int, work: Doubles
) -> None:
    """Remove a column, and rotate what was its row into those below."""
    for j in range(place, count - 1):
        work[j] = upper[place * size + j + 1]
        members[j] = members[j + 1]
    for i in range(place):
        row = upper + i * size
        for j in range(place, count - 1):
            row[j] = row[j + 1]
    for i in range(place, count - 1):
        row, below = upper + i * size, upper + (i + 1) * size + 1
        length = sqrt(below[i] * below[i] + work[i] * work[i])
        cosine, sine = below[i] / length, work[i] / length
        for j in range(i, count - 1):
            row[j], work[j] = cosine * below[j] + sine * work[j], cosine * work[j] - sine * below[j]


@kernel
def least_eigenvalue(
    upper: Doubles, size: int, count: int, lengths: Doubles, rounds: int, work: Doubles
) -> float:
    """Of the factored matrix over `lengths`**2: its least pivot, lowered by inverse iteration."""
    least = 1.0
    for i in range(count):
        pivot = upper[i * size + i] / lengths[i]
        least = min(least, pivot * pivot)
        work[i] = (1.0 if i & 1 else -1.0) / pivot
    for _ in range(rounds if count else 0):
        unit = 1.0 / sqrt(dot(work, work, count))
        for i in range(count):
            work[i] *= unit * lengths[i]
        solve_factored(upper, size, count, work)
        for i in range(count):
            work[i] *= lengths[i]
        least = min(least, 1.0 / sqrt(dot(work, work, count)))
    return least


@kernel
def newton_on_support(
    upper: Doubles,
    size: int,
    members: Longs,
    count: int,
    coef: Doubles,
    slope: Doubles,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    work: Doubles,
) -> int:
    """Move the members to their best values with the present signs, and return how many are left.

    One that would pass a kink stops there and leaves. `slope` is not kept in step.
    `work` has room for three vectors.
    """
    pull, step, signs = work, work + size, work + 2 * size
    for i in range(count):
        j = members[i]
        sign = 1.0 if coef[j] > 0.0 else -1.0
        pull[i] = slope[j] + l2[j] * coef[j] + sign * l1[j]
        signs[j] = sign if l1[j] > 0.0 else 0.0
    while count:
        for i in range(count):
            step[i] = pull[i]
        solve_factored(upper, size, count, step)
        share, first, stop = 1.0, -1, 0.0
        for i in range(count):
            j = members[i]
            kink = lowest_of(bounds, j) if step[i] > 0.0 else highest_of(bounds, size, j)
            if signs[j] * step[i] > 0.0 and signs[j] * kink < 0.0:
                kink = 0.0
            if step[i] != 0.0 and (coef[j] - kink) / step[i] < share:
                share, first, stop = max((coef[j] - kink) / step[i], 0.0), i, kink
        for i in range(count):
            coef[members[i]] -= share * step[i]
        if first < 0:
            break
        coef[members[first]] = stop
        cholesky_delete(upper, size, members, count, first, step)
        count -= 1
        for i in range(count):
            pull[i] = (1.0 - share) * pull[i if i < first else i + 1]
    return count
