"""Coordinate descent on sparse columns, with no matrix (Friedman, Hastie and Tibshirani, 2010).

Column j has `values` in the rows[starts[j] : starts[j + 1]]. The model is weighted least squares
with an intercept. Subtracting the columns' means would fill them, so that goes through sums.
"""

from fastlin_ext.kernels.coordinate import soft_threshold
from fastlin_ext.primitives import Doubles, Ints, Longs, entry, inline

LEAST_VARIANCE = 1e-12  # of the mean square: what their difference can resolve


@inline
def column_product(rows: Ints, values: Doubles, start: int, stop: int, vector: Doubles) -> float:
    a = b = c = d = 0.0
    for at in range(start, stop - 3, 4):
        a += values[at] * vector[rows[at]]
        b += values[at + 1] * vector[rows[at + 1]]
        c += values[at + 2] * vector[rows[at + 2]]
        d += values[at + 3] * vector[rows[at + 3]]
    for at in range(stop - ((stop - start) & 3), stop):
        a += values[at] * vector[rows[at]]
    return (a + b) + (c + d)


@inline
def weigh_column(
    rows: Ints, values: Doubles, start: int, stop: int, weights: Doubles, moments: Doubles
) -> None:
    """Its weighted sum and sum of squares."""
    a = b = aa = bb = 0.0
    for at in range(start, stop - 1, 2):
        x, y = values[at] * weights[rows[at]], values[at + 1] * weights[rows[at + 1]]
        a, b, aa, bb = a + x, b + y, aa + x * values[at], bb + y * values[at + 1]
    if (stop - start) & 1:
        x = values[stop - 1] * weights[rows[stop - 1]]
        a, aa = a + x, aa + x * values[stop - 1]
    moments[0], moments[1] = a + b, aa + bb


@entry
def sweep_columns(
    starts: Longs,
    rows: Ints,
    values: Doubles,
    chosen: Longs,
    count: int,
    weights: Doubles,
    moments: Doubles,
    per_weight: float,
    errors: Doubles,
    total: Doubles,
    coef: Doubles,
    l1: Doubles,
    l2: Doubles,
    positive: bool,
    zeros_too: bool,
) -> float:
    """One sweep of the `chosen` columns, which keeps the rows' weighted `errors` and their `total`
    in step. Returns about twice what it gained.

    `moments` starts negative, and gets two for each column that is visited. `per_weight` is zero
    if there is no intercept.
    """
    gain = 0.0
    for k in range(count):
        j, own = chosen[k], moments + 2 * k
        start, stop = starts[j], starts[j + 1]
        if not zeros_too and coef[j] == 0.0:
            continue
        if own[1] < 0.0:
            weigh_column(rows, values, start, stop, weights, own)
        mean = own[0] * per_weight
        square = own[1] - mean * own[0]
        if square + l2[j] > LEAST_VARIANCE * own[1]:
            slope = column_product(rows, values, start, stop, errors) - mean * total[0]
            value = soft_threshold(coef[j], slope, square, l1[j], l2[j], positive)
            change = value - coef[j]
            if change != 0.0:
                coef[j] = value
                total[0] += change * own[0]
                for at in range(start, stop):
                    errors[rows[at]] += change * values[at] * weights[rows[at]]
                gain += (square + l2[j]) * change * change
    return gain
