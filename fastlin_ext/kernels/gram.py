"""Sums of products of columns, from which least squares needs no second look at the rows."""

from fastlin_ext.kernels.tiles import (
    aligned,
    fill,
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
    Floats,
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
    sqrt,
    store,
    total,
)

LEAST_ROW_COLUMNS = 16  # shorter rows leave too much of their registers empty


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
def add_outer_products(
    left: Doubles, right: Doubles, stride: int, count: int, out: Doubles, registers: int
) -> None:
    """out[:4] += left[:, :4].T @ right, for one to three registers of each row of `right`."""
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(0.0)
    for i in range(count):
        at = i * stride
        x = y = z = load(right, at)
        if registers > 1:
            y = z = load(right, at + WIDTH)
        if registers > 2:
            z = load(right, at + 2 * WIDTH)
        factor = splat(left[at])  # one at a time, so that it all fits sixteen registers
        a0, a1, a2 = fma(factor, x, a0), fma(factor, y, a1), fma(factor, z, a2)
        factor = splat(left[at + 1])
        b0, b1, b2 = fma(factor, x, b0), fma(factor, y, b1), fma(factor, z, b2)
        factor = splat(left[at + 2])
        c0, c1, c2 = fma(factor, x, c0), fma(factor, y, c1), fma(factor, z, c2)
        factor = splat(left[at + 3])
        d0, d1, d2 = fma(factor, x, d0), fma(factor, y, d1), fma(factor, z, d2)
    add_down(out, stride, a0, b0, c0, d0)
    if registers > 1:
        add_down(out + WIDTH, stride, a1, b1, c1, d1)
    if registers > 2:
        add_down(out + 2 * WIDTH, stride, a2, b2, c2, d2)


@inline
def add_down(out: Doubles, stride: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(out, 0, load(out, 0) + a)
    store(out, stride, load(out, stride) + b)
    store(out, 2 * stride, load(out, 2 * stride) + c)
    store(out, 3 * stride, load(out, 3 * stride) + d)


@kernel
def add_row_products(
    tile: Doubles, stride: int, count: int, size: int, sums: Doubles, ahead: Bytes, length: int
) -> None:
    """To the upper triangle. Meanwhile it fetches `length` bytes, which are to be read next."""
    stop, fetched = (size + WIDTH - 1) & -WIDTH, 0
    pace = length * 24 * WIDTH // (size * size) + 64
    for j in range(0, size, 4):
        k = j & -WIDTH
        while k < stop:
            for at in range(fetched, min(fetched + pace, length), 64):
                prefetch(ahead, at)
            fetched, left, out = fetched + pace, (stop - k) // WIDTH, sums + j * stride + k
            if left == 1:
                add_outer_products(tile + j, tile + k, stride, count, out, 1)
            elif left % 3:
                add_outer_products(tile + j, tile + k, stride, count, out, 2)
            else:
                add_outer_products(tile + j, tile + k, stride, count, out, 3)
            k += (2 if left % 3 else 3) * WIDTH


@inline
def shift_row(values: Floats, columns: int, shift: Doubles, factor: float, line: Doubles) -> Lanes:
    """Returns the sum of what it stores."""
    stored = splat(0.0)
    for j in range(0, columns, WIDTH):
        at = min(j, columns - WIDTH)
        x = (load(values, at) - load(shift, at)) * factor
        store(line, at, x)
        stored += x
    return stored


@kernel
def gram_of_rows(
    X: Matrix, y: Matrix, weights: Matrix, shift: Doubles, sums: Doubles, stride: int, tile: Doubles
) -> None:
    """For rows that lie together. They need no transposing, and most that weigh nothing no work."""
    columns, size, count = X.columns, X.columns + y.columns + 1, 0
    block, check, length = max(4096 // stride, 64), splat(0.0), X.row_step * X.itemsize
    for i in range(X.rows):
        weight, line = (
            weights.doubles[i * weights.row_step] if weights.rows else 1.0,
            tile + count * stride,
        )
        factor = sqrt(weight)
        if X.itemsize == 8:
            stored = shift_row(X.doubles + i * X.row_step, columns, shift, factor, line)
        else:
            stored = shift_row(X.singles + i * X.row_step, columns, shift, factor, line)
        for j in range(columns, size - 1):
            line[j] = (value_at(y, i, j - columns) - shift[j]) * factor
            stored += splat(line[j])
        line[size - 1] = factor
        check = fma(stored, 0.0, check)  # a NaN must show, whatever it weighs
        count += 1 if weight != 0.0 else 0
        if count == block or i == X.rows - 1:
            ahead = row_address(X, i + 1)
            add_row_products(tile, stride, count, size, sums, ahead, block * length)
            count = 0
    sums[0] += total(check)


@entry
def gram_workspace(size: int) -> int:
    return (size + 19) * (size + 4 + 264)


@kernel
def gram_of_columns(
    X: Matrix,
    chosen: Longs,
    columns: int,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    sums: Doubles,
    room: int,
    tile: Doubles,
) -> None:
    size, block = columns + y.columns + 1, min(256, padded(X.rows))
    stride = block + 8  # lines a power of two apart would collide in the cache
    fill(tile + size * stride, 3 * stride, 0.0)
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
    size = columns + y.columns + 1
    room, sums = padded(size + 3) | 8, aligned(work)  # an odd number of cache lines
    tile = sums + room * (size + 3)
    fill(sums, room * (size + 3), 0.0)
    if X.column_step == 1 and X.itemsize > 1 and LEAST_ROW_COLUMNS <= columns == X.columns:
        fill(tile, room * min(X.rows, max(4096 // room, 64)), 0.0)
        gram_of_rows(X, y, weights, shift, sums, room, tile)
    else:
        gram_of_columns(X, chosen, columns, y, weights, shift, sums, room, tile)
    for top in range(0, size, 8):  # so that whole cache lines are written
        for k in range(top, size):
            for j in range(top, min(top + 8, k + 1)):
                out[j * size + k] = out[k * size + j] = sums[j * room + k]


@entry
def mirror(lower: Matrix, start: int, stop: int, out: Doubles) -> None:
    """Copy some rows of a lower triangle to both sides of `out`, in squares that fit the cache."""
    size = lower.rows
    for top in range(start, stop, 32):
        for left in range(0, top + 32, 32):
            for j in range(top, min(top + 32, stop)):
                for k in range(left, min(left + 32, j + 1)):
                    out[j * size + k] = out[k * size + j] = value_at(lower, j, k)
