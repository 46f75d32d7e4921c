"""Sums of products of columns, from which least squares needs no second look at the rows."""

from fastlin_ext.kernels.tiles import (
    aligned,
    pack,
    pack_weights,
    padded,
    pick,
    row_address,
    run_step,
    value_at,
)
from fastlin_ext.primitives import (
    WIDTH,
    Bytes,
    Doubles,
    Lanes,
    Longs,
    Matrix,
    entry,
    fma,
    inline,
    kernel,
    load,
    prefetch,
    root,
    splat,
    store,
    total,
)


@kernel
def gram_tile(
    X: Matrix,
    chosen: Longs,
    columns: int,
    y: Matrix,
    weights: Matrix,
    start: int,
    count: int,
    shift: Doubles,
    tile: Doubles,
    stride: int,
) -> None:
    """The lines of [X - shift, y - shift, 1], each row times the root of its weight."""
    lines = columns + y.columns
    roots = tile + lines * stride
    if columns == X.columns:
        pack(X, start, count, shift, tile, stride)
    else:
        pick(X, start, count, chosen, columns, shift, tile, stride)
    if y.rows:
        pack(y, start, count, shift + X.columns, tile + columns * stride, stride)
    pack_weights(weights, start, count, roots)
    if weights.rows:
        for i in range(0, count, WIDTH):
            store(roots, i, root(load(roots, i)))
        for j in range(lines):
            line = tile + j * stride
            for i in range(0, count, WIDTH):
                store(line, i, load(line, i) * load(roots, i))


@kernel
def add_products(
    left: Doubles,
    right: Doubles,
    stride: int,
    count: int,
    out: Doubles,
    size: int,
    ahead: Bytes,
    itemsize: int,
) -> None:
    """out[:3, :4] += left[:3] @ right[:4].T: twelve sums and four values fill sixteen registers."""
    s00 = s01 = s02 = s03 = s10 = s11 = s12 = s13 = s20 = s21 = s22 = s23 = splat(0.0)
    left1, left2 = left + stride, left + 2 * stride
    right1, right2, right3 = right + stride, right + 2 * stride, right + 3 * stride
    for i in range(0, count, WIDTH):
        prefetch(ahead, i * itemsize)
        a, b, c = load(left, i), load(left1, i), load(left2, i)
        x = load(right, i)
        s00, s10, s20 = fma(a, x, s00), fma(b, x, s10), fma(c, x, s20)
        x = load(right1, i)
        s01, s11, s21 = fma(a, x, s01), fma(b, x, s11), fma(c, x, s21)
        x = load(right2, i)
        s02, s12, s22 = fma(a, x, s02), fma(b, x, s12), fma(c, x, s22)
        x = load(right3, i)
        s03, s13, s23 = fma(a, x, s03), fma(b, x, s13), fma(c, x, s23)
    add_totals(out, s00, s01, s02, s03)
    add_totals(out + size, s10, s11, s12, s13)
    add_totals(out + 2 * size, s20, s21, s22, s23)


@inline
def add_totals(out: Doubles, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    out[0] += total(a)
    out[1] += total(b)
    out[2] += total(c)
    out[3] += total(d)


@inline
def gram_rows(X: Matrix) -> int:
    return min(256, padded(X.rows))


@entry
def gram_workspace(X: Matrix, size: int) -> int:
    return (size + 3) * (gram_rows(X) + 8) + (size + 3) * (size + 3) + 8


@entry
def gram_pass(
    X: Matrix,
    chosen: Longs,
    columns: int,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    out: Doubles,
    work: Doubles,
) -> None:
    """out = Z.T @ diag(weights) @ Z for Z = [X - shift, y - shift, 1].

    It takes the first `columns` of the `chosen`, which rise, and may be None if that is all.
    """
    size, block = columns + y.columns + 1, gram_rows(X)
    room, stride = size + 3, block + 8  # lines a power of two apart would collide in the cache
    tile = aligned(work)
    sums = tile + room * stride
    for i in range(size * stride, room * stride + room * room):
        tile[i] = 0.0
    for start in range(0, X.rows, 256):
        count = min(block, X.rows - start)
        gram_tile(X, chosen, columns, y, weights, start, count, shift, tile, stride)
        ahead, pitch, fetched = row_address(X, start + count), run_step(X, count), 0
        for j in range(0, size, 3):
            for k in range(j, size, 4):
                left, right, part = tile + j * stride, tile + k * stride, sums + j * room + k
                run = ahead + min(fetched, X.columns - 1) * pitch
                add_products(left, right, stride, count, part, room, run, X.itemsize)
                fetched += 1
    for j in range(size):
        for k in range(j, size):
            out[j * size + k] = out[k * size + j] = sums[j * room + k]


@entry
def mirror(lower: Matrix, out: Doubles) -> None:
    """The symmetric matrix with this lower triangle, copied in squares that fit the cache."""
    size = lower.rows
    for top in range(0, size, 32):
        for left in range(0, top + 1, 32):
            for j in range(top, min(top + 32, size)):
                for k in range(left, min(left + 32, j + 1)):
                    out[j * size + k] = out[k * size + j] = value_at(lower, j, k)
