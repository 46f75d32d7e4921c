"""Products with X in twice the working precision (Ogita, Rump and Oishi, 2005).

Every sum is kept as a high part and the low part that rounding took from it.
"""

from fastlin_ext.kernels.tiles import (
    aligned,
    fill,
    pack,
    pack_weights,
    padded,
    row_address,
    run_step,
)
from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Ints,
    Lanes,
    Longs,
    Matrix,
    address,
    entry,
    fma,
    inline,
    kernel,
    load,
    prefetch,
    splat,
    store,
    total,
)


@inline
def sum_error(a: Lanes, b: Lanes) -> Lanes:
    """What rounding takes from a + b."""
    taken = (a + b) - a
    return (a - ((a + b) - taken)) + (b - taken)


@inline
def upper_half(x: Lanes) -> Lanes:
    spread = x * 134217729.0
    return spread - (spread - x)


@inline
def split_product_error(a: Lanes, b: Lanes) -> Lanes:
    """Dekker's way, for processors without a fused multiply-add."""
    a_high, b_high = upper_half(a), upper_half(b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@inline
def product_error(a: Lanes, b: Lanes) -> Lanes:
    """What rounding takes from a * b."""
    return fma(a, b, 0.0 - a * b) if WIDTH > 2 else split_product_error(a, b)


@inline
def add_product(high: Doubles, low: Doubles, at: int, a: Lanes, b: Lanes) -> None:
    before = load(high, at)
    store(high, at, before + a * b)
    store(low, at, load(low, at) + (sum_error(before, a * b) + product_error(a, b)))


@kernel
def add_dot(line: Doubles, high: Doubles, low: Doubles, count: int, sums: Doubles) -> None:
    """Add line * (high + low) to the two registers at `sums`."""
    upper, lower = load(sums, 0), load(sums, WIDTH)
    for i in range(0, count, WIDTH):
        x, error = load(line, i), load(high, i)
        lower += fma(x, load(low, i), sum_error(upper, x * error) + product_error(x, error))
        upper += x * error
    store(sums, 0, upper)
    store(sums, WIDTH, lower)


@inline
def precise_rows(X: Matrix) -> int:
    return min(max(16384 // max(X.columns, 1), 16), 128) & -8


@entry
def precise_workspace(X: Matrix) -> int:
    return (X.columns + 5) * (precise_rows(X) + 8 + 2 * WIDTH) + padded(X.columns + 1) + 8


@entry
def precise_pass(
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    y_shift: float,
    parameters: Doubles,
    errors: Doubles,
    out: Doubles,
    work: Doubles,
) -> None:
    """The squared loss's gradient for one output: `out` gets a row of high parts and one of low.

    `errors`, if given, has two such rows with what other columns add to the scores, and gets the
    weighted residuals. `out` may be None.

    Subtracting the shift would round, so it is applied to the sums instead.
    """
    columns, block = X.columns, precise_rows(X)
    stride, each = block + 8, 2 * WIDTH
    high = aligned(work)
    low, line, tile = high + stride, high + 2 * stride, high + 3 * stride
    zeros = tile + (columns + 1) * stride
    base = zeros + padded(columns + 1)
    sums = base + each
    fill(zeros, padded(columns + 1) + (columns + 2) * each, 0.0)
    fill(tile + columns * stride, block, 1.0)
    store(base, 0, splat(y_shift))
    for j in range(columns + 1):
        add_product(
            base, base + WIDTH, 0, splat(parameters[j]), splat(-shift[j] if j < columns else 1.0)
        )

    start = 0
    while start < X.rows:
        count = min(block, X.rows - start)
        pack(X, start, count, zeros, tile, stride)
        fill(line, count, 0.0)
        if y.rows:
            pack(y, start, count, zeros, line, stride)
        for i in range(0, count, WIDTH):
            store(high, i, load(base, 0))
            store(low, i, load(base, WIDTH))
            add_product(high, low, i, load(line, i), splat(-1.0))
        for half in range(2 if address(errors) else 0):
            for i in range(count):
                line[i] = errors[half * X.rows + start + i]
            for i in range(0, count, WIDTH):
                add_product(high, low, i, load(line, i), splat(1.0))
        ahead, gap = row_address(X, start + count), run_step(X, count)
        for j in range(columns):
            coef = splat(parameters[j])
            for i in range(0, count if parameters[j] else 0, WIDTH):
                prefetch(ahead + j * gap, i * X.itemsize)
                add_product(high, low, i, load(tile, j * stride + i), coef)
        pack_weights(weights, start, count, line)
        for i in range(0, count, WIDTH):
            upper, lower, weight = load(high, i), load(low, i), load(line, i)
            store(high, i, (upper + lower) * weight)
            store(
                low, i, fma(sum_error(upper, lower), weight, product_error(upper + lower, weight))
            )
        for i in range(count if address(errors) else 0):
            errors[start + i], errors[X.rows + start + i] = high[i], low[i]
        for j in range(columns + 1 if address(out) else 0):
            add_dot(tile + j * stride, high, low, count, sums + j * each)
        start += count

    error_sum = sums + columns * each
    for j in range(columns + 1 if address(out) else 0):
        part = sums + j * each
        fill(line, WIDTH, -shift[j] if j < columns else 0.0)
        add_dot(line, error_sum, error_sum + WIDTH, WIDTH, part)
        upper = lower = splat(0.0)
        for lane in range(WIDTH):
            lower += sum_error(upper, splat(part[lane])) + part[WIDTH + lane]
            upper += part[lane]
        store(high, 0, upper)
        store(low, 0, lower)
        out[j], out[columns + 1 + j] = high[0], low[0]


@entry
def precise_sparse_product(
    starts: Longs,
    rows: int,
    columns: Ints,
    values: Doubles,
    transposed: bool,
    high: Doubles,
    low: Doubles,
    out_high: Doubles,
    out_low: Doubles,
) -> None:
    """out += X @ (high + low), or X.T @ that, for sparse rows. `low` may be None."""
    for i in range(rows):
        for at in range(starts[i], starts[i + 1]):
            source = i if transposed else columns[at] + 0
            target = columns[at] + 0 if transposed else i
            if high[source] != 0.0:
                value = values[at] if address(values) else 1.0
                x, factor, before = splat(value), splat(high[source]), splat(out_high[target])
                lost = sum_error(before, x * factor) + product_error(x, factor)
                out_high[target] += value * high[source]
                out_low[target] += total(lost) / WIDTH
                out_low[target] += value * low[source] if address(low) else 0.0
