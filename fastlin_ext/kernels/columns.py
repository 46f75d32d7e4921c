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
    run_gap,
    value_at,
)
from fastlin_ext.primitives import (
    WIDTH,
    Bytes,
    Doubles,
    Floats,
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
PROBES = 16


@entry
def rough_means(X: Matrix, weights: Matrix, out: Doubles) -> None:
    """The means of a few spaced rows: exact for a constant column, and zero if none is finite."""
    gap = max(X.rows // PROBES, 1)
    for j in range(X.columns):
        mean, weight_so_far = 0.0, 0.0
        for probe in range(min(PROBES, X.rows)):
            value = value_at(X, probe * gap, j)
            weight = value_at(weights, probe * gap, 0) if weights.rows else 1.0
            if weight > 0.0 and isfinite(value):
                weight_so_far += weight
                mean += (value - mean) * (weight / weight_so_far)
        out[j] = mean


@kernel
def summarise_line(
    line: Doubles, weights: Doubles, count: int, shift: float, out: Doubles, ahead: Bytes, itemsize: int
) -> None:
    """Add to five registers at `out`, one for each statistic."""
    weight_sum = value_sum = squares = splat(0.0)
    lowest, highest = load(out, LOWEST * WIDTH), load(out, HIGHEST * WIDTH)
    for i in range(0, count, WIDTH):
        prefetch(ahead, i * itemsize)
        value = load(line, i)
        weight = where_less(-1.0, absolute(value), load(weights, i), 0.0)
        value = where_less(0.0, weight, value, INFINITY - INFINITY)
        lowest, highest = smaller(value, lowest), larger(value, highest)
        deviation = where_less(0.0, weight, value - shift, 0.0)
        weighted = weight * deviation
        weight_sum += weight
        value_sum += weighted
        squares = fma(weighted, deviation, squares)
    store(out, WEIGHT * WIDTH, load(out, WEIGHT * WIDTH) + weight_sum)
    store(out, SUM * WIDTH, load(out, SUM * WIDTH) + value_sum)
    store(out, SQUARES * WIDTH, load(out, SQUARES * WIDTH) + squares)
    store(out, LOWEST * WIDTH, lowest)
    store(out, HIGHEST * WIDTH, highest)


@inline
def summary_rows(X: Matrix) -> int:
    return min(min(max(16384 // X.columns, 32), 128) & -8, padded(X.rows))


@entry
def summary_workspace(X: Matrix) -> int:
    return (X.columns + 1) * (summary_rows(X) + 8 + 5 * WIDTH) + padded(X.columns) + 8


@entry
def summary_pass(X: Matrix, weights: Matrix, shift: Doubles, out: Doubles, work: Doubles) -> None:
    """Each column's weight, sum and sum of squares about `shift`, and its extremes."""
    columns, block = X.columns, summary_rows(X)
    stride, each = block + 8, 5 * WIDTH
    row_weights = aligned(work)
    tile = row_weights + stride
    zeros = tile + columns * stride
    partial = zeros + padded(columns)
    fill(zeros, padded(columns) + columns * each, 0.0)
    for j in range(columns):
        store(partial, j * each + LOWEST * WIDTH, splat(INFINITY))
        store(partial, j * each + HIGHEST * WIDTH, splat(-INFINITY))
    start = 0
    while start < X.rows:
        count = min(block, X.rows - start)
        pack(X, start, count, zeros, tile, stride)
        pack_weights(weights, start, count, row_weights)
        ahead, gap = row_address(X, start + count), run_gap(X, count)
        for j in range(columns):
            line, sums, run = tile + j * stride, partial + j * each, ahead + j * gap
            summarise_line(line, row_weights, count, shift[j], sums, run, X.itemsize)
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
    values: Floats, X: Matrix, out: Floats, result: Matrix, centre: Doubles, scale: Doubles, undo: bool
) -> float:
    across = by_rows(result)
    lines, length = (X.rows, X.columns) if across else (X.columns, X.rows)
    gap, step = (X.row_step, X.column_step) if across else (X.column_step, X.row_step)
    out_gap = result.row_step if across else result.column_step
    peak, peaks = 0.0, splat(0.0)
    for line in range(lines):
        source, target = values + line * gap, out + line * out_gap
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
