"""Sparse rows: row i has the columns[starts[i] : starts[i + 1]], with values, or ones if None."""

from fastlin_ext.codes import HIGHEST, LOWEST, SQUARES, SUM, WEIGHT
from fastlin_ext.kernels.tiles import value_at
from fastlin_ext.kernels.vectors import add_multiple
from fastlin_ext.primitives import (
    Doubles,
    Ints,
    Longs,
    Matrix,
    address,
    entry,
)


@entry
def count_entries(starts: Longs, rows: int, columns: Ints, last_row: Longs, counts: Longs) -> bool:
    """Add each column's entries to `counts`. Returns whether some row names a column twice."""
    repeated = 0
    for i in range(rows):
        for at in range(starts[i], starts[i + 1]):
            if last_row[columns[at]] == i + 1:
                repeated = 1
            last_row[columns[at]] = i + 1
            counts[columns[at]] += 1
    return repeated > 0


@entry
def sparse_scores(
    starts: Longs, rows: int, columns: Ints, values: Doubles, coef: Matrix, out: Doubles
) -> None:
    """out = X @ coef, where coef is float64 with a row for each column."""
    outputs, step = coef.columns, coef.row_step
    if outputs > 1 and coef.column_step == 1:
        for i in range(rows):
            for k in range(outputs):
                out[i * outputs + k] = 0.0
            for at in range(starts[i], starts[i + 1]):
                value = values[at] if address(values) else 1.0
                add_multiple(out + i * outputs, value, coef.doubles + columns[at] * step, outputs)
        return
    for k in range(outputs):
        weights = coef.doubles + k * coef.column_step
        for i in range(rows):
            even, odd, stop = 0.0, 0.0, starts[i + 1]
            if address(values):
                for at in range(starts[i], stop - 1, 2):
                    even += values[at] * weights[columns[at] * step]
                    odd += values[at + 1] * weights[columns[at + 1] * step]
                if (stop - starts[i]) & 1:
                    even += values[stop - 1] * weights[columns[stop - 1] * step]
            else:
                for at in range(starts[i], stop):
                    even += weights[columns[at] * step]
            out[i * outputs + k] = even + odd


@entry
def sparse_gradient(
    starts: Longs,
    rows: int,
    columns: Ints,
    values: Doubles,
    errors: Doubles,
    outputs: int,
    out: Doubles,
) -> None:
    """out += X.T @ errors"""
    for i in range(rows):
        error, start, stop = errors[i * outputs], starts[i], starts[i + 1]
        if outputs > 1:
            for at in range(start, stop):
                value = values[at] if address(values) else 1.0
                add_multiple(out + columns[at] * outputs, value, errors + i * outputs, outputs)
        elif address(values):
            for at in range(start, stop):
                out[columns[at]] += values[at] * error
        else:
            for at in range(start, stop):
                out[columns[at]] += error


@entry
def sparse_pairs(
    starts: Longs,
    rows: int,
    columns: Ints,
    values: Doubles,
    weights: Matrix,
    size: int,
    out: Doubles,
) -> None:
    """Add each pair of a row's entries once, so that out + out.T is X.T W X off the diagonal."""
    for i in range(rows):
        weight, stop = value_at(weights, i, 0) if weights.rows else 1.0, starts[i + 1]
        for first in range(starts[i], stop - 1):
            line = out + columns[first] * size
            if address(values):
                weighted = weight * values[first]
                for second in range(first + 1, stop):
                    line[columns[second]] += weighted * values[second]
            else:
                for second in range(first + 1, stop):
                    line[columns[second]] += weight


@entry
def sparse_summary(
    starts: Longs,
    rows: int,
    columns: Ints,
    values: Doubles,
    weights: Matrix,
    shift: Doubles,
    size: int,
    out: Doubles,
    work: Doubles,
) -> None:
    """As `summary_pass`. The zeros are added last, from the weight that the entries leave."""
    missing = HIGHEST + 1
    for j in range(size):
        sums = work + 6 * j
        sums[WEIGHT] = sums[SUM] = sums[SQUARES] = sums[missing] = 0.0
        sums[LOWEST], sums[HIGHEST] = 1e999, -1e999
    whole = 0.0
    for i in range(rows):
        weight = value_at(weights, i, 0) if weights.rows else 1.0
        whole += weight
        for at in range(starts[i], starts[i + 1] if weight > 0.0 else 0):
            value, sums = values[at] if address(values) else 1.0, work + 6 * columns[at]
            sums[WEIGHT] += weight
            if value == value:
                deviation = value - shift[columns[at]]
                sums[SUM] += weight * deviation
                sums[SQUARES] += weight * deviation * deviation
                sums[LOWEST], sums[HIGHEST] = min(value, sums[LOWEST]), max(value, sums[HIGHEST])
            else:
                sums[missing] += weight
    for j in range(size):
        sums = work + 6 * j
        zeros = whole - sums[WEIGHT]  # both summed in one order, so exactly none in a full column
        out[WEIGHT * size + j] = whole - sums[missing]
        out[SUM * size + j] = sums[SUM] - zeros * shift[j]
        out[SQUARES * size + j] = sums[SQUARES] + zeros * shift[j] * shift[j]
        out[LOWEST * size + j] = min(sums[LOWEST], 0.0) if zeros > 0.0 else sums[LOWEST]
        out[HIGHEST * size + j] = max(sums[HIGHEST], 0.0) if zeros > 0.0 else sums[HIGHEST]
