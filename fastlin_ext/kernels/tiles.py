"""Copy a block of any matrix into a tile: float64, one padded line a column, in cache."""

from fastlin_ext.primitives import (
    WIDTH,
    Bytes,
    Doubles,
    Longs,
    Matrix,
    Numbers,
    address,
    entry,
    gather,
    inline,
    kernel,
    load,
    prefetch,
    splat,
    store,
)


@inline
def padded(count: int) -> int:
    """Rounded up to whole registers, at every CPU level."""
    return (count + 7) & -8


@inline
def aligned(work: Doubles) -> Doubles:
    """The next start of a cache line, at most 7 doubles on."""
    return work + ((0 - address(work)) & 63) // 8


@inline
def by_rows(X: Matrix) -> bool:
    """Whether the values of a row lie closer together than those of a column."""
    return X.columns > 1 and max(X.column_step, -X.column_step) < max(X.row_step, -X.row_step)


@inline
def row_address(X: Matrix, row: int) -> Bytes:
    return X.bytes + row * X.row_step * X.itemsize


@inline
def run_step(X: Matrix, count: int) -> int:
    """A block of `count` rows is `X.columns` runs of `count` values, this many bytes apart."""
    return (count if by_rows(X) else X.column_step) * X.itemsize


@kernel
def fill(out: Doubles, count: int, value: float) -> None:
    """`count` copies of `value`, then zeros up to the padding."""
    for i in range(0, padded(count), WIDTH):
        store(out, i, splat(value))
    for i in range(count, padded(count)):
        out[i] = 0.0


@kernel
def pack_from(
    values: Numbers, X: Matrix, count: int, shift: Doubles, tile: Doubles, stride: int
) -> None:
    down, across = X.row_step, X.column_step
    whole = count & -WIDTH
    if by_rows(X) and X.columns > 8:
        for i in range(0, whole, WIDTH):
            for j in range(X.columns):
                store(tile, j * stride + i, gather(values, i * down + j * across, down) - shift[j])
    else:
        for j in range(X.columns):
            column, line, centre = values + j * across, tile + j * stride, splat(shift[j])
            if down == 1:
                for i in range(0, whole, WIDTH):
                    store(line, i, load(column, i) - centre)
            else:
                for i in range(0, whole, WIDTH):
                    store(line, i, gather(column, i * down, down) - centre)
    for i in range(whole, padded(count)):
        for j in range(X.columns):
            tile[j * stride + i] = values[i * down + j * across] - shift[j] if i < count else 0.0


@kernel
def pack(X: Matrix, start: int, count: int, shift: Doubles, tile: Doubles, stride: int) -> None:
    """tile[j * stride + i] = X[start + i, j] - shift[j], with zeros as padding."""
    if X.itemsize == 8:
        pack_from(X.doubles + start * X.row_step, X, count, shift, tile, stride)
    elif X.itemsize == 4:
        pack_from(X.singles + start * X.row_step, X, count, shift, tile, stride)
    else:
        pack_from(X.bytes + start * X.row_step, X, count, shift, tile, stride)


@kernel
def pick_from(
    values: Numbers,
    X: Matrix,
    count: int,
    chosen: Longs,
    lines: int,
    shift: Doubles,
    tile: Doubles,
    stride: int,
) -> None:
    down, whole = X.row_step, count & -WIDTH
    for i in range(0, whole, WIDTH):
        for k in range(lines):
            at = i * down + chosen[k] * X.column_step
            x = load(values, at) if down == 1 else gather(values, at, down)
            store(tile, k * stride + i, x - shift[chosen[k]])
    for i in range(whole, padded(count)):
        for k in range(lines):
            at = i * down + chosen[k] * X.column_step
            tile[k * stride + i] = values[at] - shift[chosen[k]] if i < count else 0.0


@kernel
def pick(
    X: Matrix,
    start: int,
    count: int,
    chosen: Longs,
    lines: int,
    shift: Doubles,
    tile: Doubles,
    stride: int,
) -> None:
    """`pack`, for the first `lines` of the `chosen` columns."""
    at = start * X.row_step
    if X.itemsize == 8:
        pick_from(X.doubles + at, X, count, chosen, lines, shift, tile, stride)
    elif X.itemsize == 4:
        pick_from(X.singles + at, X, count, chosen, lines, shift, tile, stride)
    else:
        pick_from(X.bytes + at, X, count, chosen, lines, shift, tile, stride)


@kernel
def pack_weights(weights: Matrix, start: int, count: int, out: Doubles) -> None:
    """The rows' weights, or ones if there are none. Padding weighs nothing."""
    if not weights.rows:
        fill(out, count, 1.0)
        return
    values = weights.doubles + start * weights.row_step
    for i in range(count):
        out[i] = values[i * weights.row_step]
    for i in range(count, padded(count)):
        out[i] = 0.0


@inline
def value_at(X: Matrix, row: int, column: int) -> float:
    at = row * X.row_step + column * X.column_step
    if X.itemsize == 8:
        return X.doubles[at]
    if X.itemsize == 4:
        return X.singles[at]
    return X.bytes[at]


@kernel
def copy_rows_from(values: Numbers, X: Matrix, rows: Longs, copies: Numbers, out: Matrix) -> None:
    down, across, last = X.row_step, X.column_step, out.rows - 1
    if by_rows(X):
        for i in range(out.rows):
            ahead = row_address(X, rows[min(i + 8, last)])
            for at in range(0, X.columns * X.itemsize, 64):
                prefetch(ahead, at)
            source, target = values + rows[i] * down, copies + i * out.row_step
            for j in range(X.columns):
                target[j * out.column_step] = source[j * across]
    else:
        for j in range(X.columns):
            source, target = values + j * across, copies + j * out.column_step
            for i in range(out.rows):
                prefetch(X.bytes, (j * across + rows[min(i + 128, last)] * down) * X.itemsize)
                target[i * out.row_step] = source[rows[i] * down]


@entry
def copy_rows(X: Matrix, rows: Longs, out: Matrix) -> None:
    """out = X[rows], with the rows that come next fetched ahead."""
    if X.itemsize == 8:
        copy_rows_from(X.doubles, X, rows, out.doubles, out)
    elif X.itemsize == 4:
        copy_rows_from(X.singles, X, rows, out.singles, out)
    else:
        copy_rows_from(X.bytes, X, rows, out.bytes, out)


@entry
def copy_matrix(source: Matrix, out: Matrix) -> None:
    """Of doubles, in squares that fit the cache: NumPy is slow to transpose."""
    for top in range(0, out.rows, 32):
        for left in range(0, out.columns, 32):
            for i in range(top, min(top + 32, out.rows)):
                values, line = source.doubles + i * source.row_step, out.doubles + i * out.row_step
                for j in range(left, min(left + 32, out.columns)):
                    line[j] = values[j * source.column_step]


@kernel
def scale_lines(
    values: Numbers, X: Matrix, shift: Doubles, reach: Doubles, roots: Doubles, out: Matrix
) -> None:
    across: bool = out.column_step == 1
    lines, length = (X.rows, X.columns) if across else (X.columns, X.rows)
    pitch, step = (X.row_step, X.column_step) if across else (X.column_step, X.row_step)
    along, between = (reach, roots) if across else (roots, reach)
    whole = length & -WIDTH
    for line in range(lines):
        source, factor = values + line * pitch, between[line]
        first = line * (out.row_step if across else out.column_step)
        for i in range(0, whole, WIDTH):
            x = load(source, i) if step == 1 else gather(source, i * step, step)
            x = (x - (load(shift, i) if across else splat(shift[line]))) * load(along, i) * factor
            if out.itemsize == 8:
                store(out.doubles, first + i, x)
            else:
                store(out.singles, first + i, x)
        for i in range(whole, length):
            value = (source[i * step] - shift[i if across else line]) * along[i] * factor
            if out.itemsize == 8:
                out.doubles[first + i] = value
            else:
                out.singles[first + i] = value


@entry
def copy_scaled(X: Matrix, shift: Doubles, reach: Doubles, roots: Doubles, out: Matrix) -> None:
    """out = (X - shift) * reach * roots[:, None], into contiguous rows or columns of floats."""
    if X.itemsize == 8:
        scale_lines(X.doubles, X, shift, reach, roots, out)
    elif X.itemsize == 4:
        scale_lines(X.singles, X, shift, reach, roots, out)
    else:
        scale_lines(X.bytes, X, shift, reach, roots, out)
