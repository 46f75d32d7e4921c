"""Column statistics and column scaling. Both pass over NaN, which stands for a missing value."""

from fastlin_ext.codes import HIGHEST, LOWEST, SQUARES, SUM, WEIGHT
from fastlin_ext.kernels.tiles import (
    aligned,
    by_rows,
    fill,
    pack,
    pack_weights,
    padded,
    row_address,
    run_step,
    value_at,
)
from fastlin_ext.kernels.vectors import DOUBLE_WIDTH
from fastlin_ext.primitives import (
    WIDTH,
    Bytes,
    Doubles,
    Floats,
    Lanes,
    Matrix,
    absolute,
    entry,
    fabs,
    fma,
    inline,
    isfinite,
    kernel,
    larger,
    load,
    prefetch,
    smaller,
    splat,
    store,
    total,
    where_less,
)

INFINITY = 1e999
ROW_RUN = 16  # rows that are read side by side


@inline
def middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@entry
def typical_values(X: Matrix, weights: Matrix, probes: Doubles) -> None:
    """Fill the first of nine rows with a rough median of each column, from nine spaced rows.

    It is a value that the column holds, so a constant column shifts to exact zeros.
    """
    columns, found = X.columns, 0
    for probe in range(9):
        for row in range(probe * X.rows // 9, (probe + 1) * X.rows // 9):
            if not weights.rows or value_at(weights, row, 0) > 0.0:
                for j in range(columns):
                    value = value_at(X, row, j)
                    probes[found * columns + j] = value if isfinite(value) else 0.0
                found += 1
                break
    for at in range(found * columns, 9 * columns):
        probes[at] = probes[at - found * columns] if found else 0.0
    for pitch in range(3, 0, -2):
        for at in range(pitch * columns):
            probes[at] = middle(
                probes[at], probes[at + pitch * columns], probes[at + 2 * pitch * columns]
            )


@inline
def record(
    out: Doubles, weight: Lanes, sums: Lanes, squares: Lanes, low: Lanes, high: Lanes
) -> None:
    """Add to five registers at `out`, one for each statistic."""
    store(out, WEIGHT * WIDTH, load(out, WEIGHT * WIDTH) + weight)
    store(out, SUM * WIDTH, load(out, SUM * WIDTH) + sums)
    store(out, SQUARES * WIDTH, load(out, SQUARES * WIDTH) + squares)
    store(out, LOWEST * WIDTH, smaller(low, load(out, LOWEST * WIDTH)))
    store(out, HIGHEST * WIDTH, larger(high, load(out, HIGHEST * WIDTH)))


@inline
def summarise_plain(
    line: Doubles, count: int, shift: float, out: Doubles, ahead: Bytes, itemsize: int
) -> bool:
    """The quick way, for whole pairs of registers with no weights. Gives up if it meets NaN."""
    sums = squares = splat(0.0)
    lowest, highest = splat(INFINITY), splat(-INFINITY)
    for i in range(0, count, DOUBLE_WIDTH):
        prefetch(ahead, i * itemsize)
        a, b = load(line, i), load(line, i + WIDTH)
        lowest, highest = smaller(smaller(a, b), lowest), larger(larger(a, b), highest)
        a, b = a - shift, b - shift
        sums += a + b
        squares += fma(a, a, b * b)
    if not isfinite(total(sums)):
        return False
    record(out, splat(1.0 * count / WIDTH), sums, squares, lowest, highest)
    return True


@kernel
def summarise_weighted(
    line: Doubles,
    weights: Doubles,
    count: int,
    shift: float,
    out: Doubles,
    ahead: Bytes,
    itemsize: int,
) -> None:
    weight_sum = sums = squares = splat(0.0)
    lowest, highest = splat(INFINITY), splat(-INFINITY)
    for i in range(0, count, WIDTH):
        prefetch(ahead, i * itemsize)
        value = load(line, i)
        weight = where_less(-1.0, absolute(value), load(weights, i), 0.0)
        value = where_less(0.0, weight, value, INFINITY - INFINITY)
        lowest, highest = smaller(value, lowest), larger(value, highest)
        deviation = where_less(0.0, weight, value - shift, 0.0)
        weighted = weight * deviation
        weight_sum += weight
        sums += weighted
        squares = fma(weighted, deviation, squares)
    record(out, weight_sum, sums, squares, lowest, highest)


@kernel
def summarise_rows(
    values: Floats, X: Matrix, weights: Matrix, shift: Doubles, out: Doubles
) -> bool:
    """The table itself, for rows that lie together. Gives up if it meets NaN."""
    columns, step, check = X.columns, X.row_step, splat(0.0)
    for j in range(columns):
        out[SUM * columns + j] = out[SQUARES * columns + j] = 0.0
        out[LOWEST * columns + j], out[HIGHEST * columns + j] = INFINITY, -INFINITY
    whole = 0.0
    for start in range(0, X.rows, ROW_RUN):
        stop, ahead = min(start + ROW_RUN, X.rows), row_address(X, start + ROW_RUN)
        for i in range(start, stop):
            whole += weights.doubles[i * weights.row_step] if weights.rows else 1.0
        # The last register overlaps the one before it, so starts from what that one started from.
        last = columns - WIDTH
        last_sums, last_squares = (
            load(out, SUM * columns + last),
            load(out, SQUARES * columns + last),
        )
        for j in range(0, columns, WIDTH):
            at = min(j, last)
            centre, sums, squares = load(shift, at), splat(0.0), splat(0.0)
            lowest, highest = load(out, LOWEST * columns + at), load(out, HIGHEST * columns + at)
            for i in range(start, stop):
                prefetch(ahead, (j * ROW_RUN + (i - start) * WIDTH) * X.itemsize)
                x = load(values, i * step + at)
                weight = weights.doubles[i * weights.row_step] if weights.rows else 1.0
                if weight > 0.0:
                    lowest, highest = smaller(x, lowest), larger(x, highest)
                    weighted = (x - centre) * weight
                    sums, squares = sums + weighted, fma(weighted, x - centre, squares)
            check += sums * 0.0
            sums += last_sums if at == last else load(out, SUM * columns + at)
            squares += last_squares if at == last else load(out, SQUARES * columns + at)
            store(out, SUM * columns + at, sums)
            store(out, SQUARES * columns + at, squares)
            store(out, LOWEST * columns + at, lowest)
            store(out, HIGHEST * columns + at, highest)
        if total(check) != 0.0:
            return False
    for j in range(columns):
        out[WEIGHT * columns + j] = whole
    return True


@inline
def summary_rows(X: Matrix) -> int:
    if X.row_step == 1 and X.itemsize == 8:  # read in place, in long runs
        return min(512, padded(X.rows))
    return min(min(max(16384 // max(X.columns, 1), 32), 128) & -16, padded(X.rows))


@inline
def tile_stride(X: Matrix) -> int:
    """Columns that are read in place leave less than a register to pack."""
    return 8 if X.row_step == 1 and X.itemsize == 8 else summary_rows(X) + 8


@entry
def summary_workspace(X: Matrix) -> int:
    return X.columns * (tile_stride(X) + 5 * WIDTH) + summary_rows(X) + padded(X.columns) + 24


@entry
def summary_pass(X: Matrix, weights: Matrix, shift: Doubles, out: Doubles, work: Doubles) -> None:
    """Each column's weight, sum and sum of squares about `shift`, and its extremes."""
    if X.column_step == 1 and X.columns >= 8:
        if X.itemsize == 8 and summarise_rows(X.doubles, X, weights, shift, out):
            return
        if X.itemsize == 4 and summarise_rows(X.singles, X, weights, shift, out):
            return
    columns, block = X.columns, summary_rows(X)
    stride, each = tile_stride(X), 5 * WIDTH
    row_weights = aligned(work)
    tile = row_weights + block + 8
    zeros = tile + columns * stride
    partial = zeros + padded(columns)
    fill(zeros, padded(columns) + columns * each, 0.0)
    for j in range(columns):
        store(partial, j * each + LOWEST * WIDTH, splat(INFINITY))
        store(partial, j * each + HIGHEST * WIDTH, splat(-INFINITY))
    start = 0
    while start < X.rows:
        count = min(block, X.rows - start)
        in_place: bool = stride == 8 and count >= 8
        count = count & -8 if in_place else count
        if not in_place:
            pack(X, start, count, zeros, tile, stride)
        pack_weights(weights, start, count, row_weights)
        ahead, pitch = row_address(X, start + count), run_step(X, count)
        for j in range(columns):
            line, sums, run = tile + j * stride, partial + j * each, ahead + j * pitch
            line = X.doubles + j * X.column_step + start if in_place else line
            plain: bool = not weights.rows and not count & (DOUBLE_WIDTH - 1)
            if not (plain and summarise_plain(line, count, shift[j], sums, run, X.itemsize)):
                summarise_weighted(line, row_weights, count, shift[j], sums, run, X.itemsize)
        start += count
    for j in range(columns):
        for statistic in range(LOWEST):
            out[statistic * columns + j] = total(load(partial, j * each + statistic * WIDTH))
        lowest, highest = INFINITY, -INFINITY
        for lane in range(WIDTH):
            lowest = min(lowest, partial[j * each + LOWEST * WIDTH + lane])
            highest = max(highest, partial[j * each + HIGHEST * WIDTH + lane])
        out[LOWEST * columns + j] = lowest
        out[HIGHEST * columns + j] = highest


@kernel
def rescale_lines(
    values: Floats,
    X: Matrix,
    out: Floats,
    result: Matrix,
    centre: Doubles,
    scale: Doubles,
    undo: bool,
) -> float:
    across = by_rows(result)
    lines, length = (X.rows, X.columns) if across else (X.columns, X.rows)
    pitch, step = (X.row_step, X.column_step) if across else (X.column_step, X.row_step)
    out_step = result.row_step if across else result.column_step
    peak, peaks = 0.0, splat(0.0)
    for line in range(lines):
        source, target = values + line * pitch, out + line * out_step
        if step == 1 and length >= WIDTH:
            for i in range(0, length, WIDTH):
                at = min(i, length - WIDTH)
                x = load(source, at)
                shift = load(centre, at) if across else splat(centre[line])
                unit = load(scale, at) if across else splat(scale[line])
                peaks = larger(absolute(x), peaks)
                store(target, at, x * unit + shift if undo else (x - shift) / unit)
        else:
            for i in range(length):
                value, j = source[i * step], i if across else line
                peak = fabs(value) if fabs(value) > peak else peak
                target[i] = value * scale[j] + centre[j] if undo else (value - centre[j]) / scale[j]
    return total(peaks * 0.0) + peak * 0.0


@entry
def rescale_pass(X: Matrix, out: Matrix, centre: Doubles, scale: Doubles, undo: bool) -> float:
    """out = (X - centre) / scale, or its inverse. Returns NaN if X holds an infinity.

    `out` has the type of X, and either its rows or its columns are contiguous.
    """
    if X.itemsize == 8:
        return rescale_lines(X.doubles, X, out.doubles, out, centre, scale, undo)
    return rescale_lines(X.singles, X, out.singles, out, centre, scale, undo)
