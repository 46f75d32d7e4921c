"""Sparse rows: row i has the columns[starts[i] : starts[i + 1]], with values, or ones if None."""

from fastlin_ext.codes import HIGHEST, LOWEST, SQUARES, SUM, WEIGHT
from fastlin_ext.kernels.tiles import padded, value_at
from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Ints,
    Longs,
    Matrix,
    address,
    entry,
    fma,
    inline,
    load,
    prefetch_doubles,
    prefetch_ints,
    splat,
    store,
)

STREAM_AHEAD = 256  # entries. Among scattered reads, the processor does not fetch ahead by itself
LOOKUP_AHEAD = 24  # entries whose columns are on their way from memory


@entry
def is_ascending(starts: Longs, rows: int, columns: Ints) -> bool:
    """Whether the columns rise within every row."""
    falls = 0
    for at in range(starts[0] + 1, starts[rows]):
        falls += 1 if columns[at] <= columns[at - 1] else 0
    for i in range(rows):
        if starts[0] < starts[i] < starts[i + 1] and columns[starts[i]] <= columns[starts[i] - 1]:
            falls -= 1
    return falls == 0


@entry
def has_repeats(starts: Longs, rows: int, columns: Ints, last_row: Longs) -> bool:
    """Whether some row names a column twice. `last_row` starts as zeros."""
    repeats = 0
    for i in range(rows):
        for at in range(starts[i], starts[i + 1]):
            repeats += 1 if last_row[columns[at]] == i + 1 else 0
            last_row[columns[at]] = i + 1
    return repeats > 0


@inline
def sparse_dot(columns: Ints, values: Doubles, start: int, stop: int, vector: Doubles) -> float:
    a = b = c = d = 0.0
    if not address(values):
        for at in range(start, stop):
            a += vector[columns[at]]
        return a
    for at in range(start, stop - 3, 4):
        prefetch_doubles(values, at + STREAM_AHEAD)
        prefetch_ints(columns, at + STREAM_AHEAD)
        a += values[at] * vector[columns[at]]
        b += values[at + 1] * vector[columns[at + 1]]
        c += values[at + 2] * vector[columns[at + 2]]
        d += values[at + 3] * vector[columns[at + 3]]
    for at in range(stop - ((stop - start) & 3), stop):
        a += values[at] * vector[columns[at]]
    return (a + b) + (c + d)


@inline
def sparse_add(
    columns: Ints, values: Doubles, start: int, stop: int, factor: float, vector: Doubles
) -> None:
    if not address(values):
        for at in range(start, stop):
            vector[columns[at]] += factor
        return
    for at in range(start, stop - 3, 4):
        vector[columns[at]] += factor * values[at]
        vector[columns[at + 1]] += factor * values[at + 1]
        vector[columns[at + 2]] += factor * values[at + 2]
        vector[columns[at + 3]] += factor * values[at + 3]
    for at in range(stop - ((stop - start) & 3), stop):
        vector[columns[at]] += factor * values[at]


@entry
def sparse_scores(
    starts: Longs,
    rows: int,
    columns: Ints,
    values: Doubles,
    table: Doubles,
    outputs: int,
    out: Doubles,
) -> None:
    """out = X @ table. For several outputs, the table's rows and the end of out are padded."""
    if outputs == 1:
        for i in range(rows):
            out[i] = sparse_dot(columns, values, starts[i], starts[i + 1], table)
        return
    width, last = padded(outputs), starts[rows] - 1
    for i in range(rows):
        for k in range(0, outputs, WIDTH):
            even = odd = splat(0.0)
            for at in range(starts[i], starts[i + 1]):
                prefetch_doubles(table, columns[min(at + 2 * LOOKUP_AHEAD, last)] * width + k)
                value = values[at] if address(values) else 1.0
                even, odd = odd, fma(load(table, columns[at] * width + k), value, even)
            store(out, i * outputs + k, even + odd)


@entry
def sparse_gradient(
    starts: Longs,
    rows: int,
    columns: Ints,
    values: Doubles,
    errors: Doubles,
    outputs: int,
    table: Doubles,
) -> None:
    """table += X.T @ errors, padded in the same way. The table's padding means nothing."""
    if outputs == 1:
        for i in range(rows):
            sparse_add(columns, values, starts[i], starts[i + 1], errors[i], table)
        return
    width, last = padded(outputs), starts[rows] - 1
    for i in range(rows):
        for k in range(0, outputs, WIDTH):
            error = load(errors, i * outputs + k)
            for at in range(starts[i], starts[i + 1]):
                prefetch_doubles(table, columns[min(at + 2 * LOOKUP_AHEAD, last)] * width + k)
                value, place = values[at] if address(values) else 1.0, columns[at] * width + k
                store(table, place, fma(error, value, load(table, place)))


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
    whole, last = 0.0, starts[rows] - 1
    for i in range(rows):
        weight = value_at(weights, i, 0) if weights.rows else 1.0
        whole += weight
        for at in range(starts[i], starts[i + 1] if weight > 0.0 else 0):
            prefetch_doubles(work, 6 * columns[min(at + LOOKUP_AHEAD, last)])
            prefetch_doubles(values, at + STREAM_AHEAD)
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


@entry
def count_kept(starts: Longs, rows: int, columns: Ints, places: Ints, counts: Longs) -> None:
    """Each row's entries in the columns whose `places` are not negative."""
    for i in range(rows):
        count = 0
        for at in range(starts[i], starts[i + 1]):
            count += 1 if places[columns[at]] >= 0 else 0
        counts[i] = count


@entry
def copy_kept(
    start: int,
    columns: Ints,
    values: Doubles,
    places: Ints,
    count: int,
    new_columns: Ints,
    new_values: Doubles,
) -> None:
    """The first `count` such entries from `start` on. It has no branch to mispredict."""
    at, copied = start, 0
    while copied < count:
        prefetch_doubles(values, at + STREAM_AHEAD)
        place = places[columns[at]]
        new_columns[copied] = place
        if address(values):
            new_values[copied] = values[at]
        at, copied = at + 1, copied + (1 if place >= 0 else 0)
