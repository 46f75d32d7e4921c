"""Passes over a dense matrix: each block of rows is read from memory once."""

from fastlin_ext.codes import SCORES
from fastlin_ext.kernels.losses import block_loss, block_predictions, not_finite
from fastlin_ext.kernels.products import column_gradient, column_scores, row_gradient, row_scores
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
    Bytes,
    Doubles,
    Floats,
    Matrix,
    address,
    entry,
    inline,
    kernel,
    load,
    splat,
    store,
    total,
)

# How a block is read: in place along its rows, in place along its columns, or from a tile.
ALONG_ROWS, ALONG_COLUMNS, FROM_TILE = range(3)
SCORE_BLOCK = 56  # rows. Lines of a power of two would fight over the same places in the cache


@inline
def route(X: Matrix, outputs: int, count: int) -> int:
    """Short rows cost more to sum than to pack, above all if several outputs share the tile."""
    if X.itemsize > 1 and X.column_step == 1 and X.columns >= 8 * min(outputs, 4):
        return ALONG_ROWS
    if X.itemsize > 1 and X.row_step == 1 and count == padded(count):
        return ALONG_COLUMNS
    return FROM_TILE


@inline
def outgrows_cache(X: Matrix) -> bool:
    """Whether even short runs of all the columns are too much to keep between two products."""
    return X.columns > 4000 and route(X, 1, 8) == ALONG_COLUMNS


@inline
def read_next(X: Matrix, start: int, count: int) -> Bytes:
    if outgrows_cache(X):
        return row_address(X, start) + 4 * X.column_step * X.itemsize
    return row_address(X, start + count)


@inline
def block_rows(X: Matrix) -> int:
    """Rows stay in the first-level cache. Columns need long runs, so settle for the second."""
    if route(X, 1, 8) == ALONG_COLUMNS:
        rows = min(max(131072 // max(X.columns, 1), 1024) // X.itemsize, 512)
        rows = 2048 if outgrows_cache(X) else rows
    else:
        rows = min(max(12288 // max(X.columns * X.itemsize, 1), 8), 256)
    return min(rows & -8, padded(X.rows))


@entry
def pass_workspace(X: Matrix, outputs: int) -> int:
    """How many doubles of scratch space either pass needs."""
    block = block_rows(X)
    tile_rows = (
        0 if route(X, outputs, 8) == ALONG_ROWS else 8 if route(X, 1, 8) == ALONG_COLUMNS else block
    )
    lines = (2 * outputs + 2) * block + (outputs + 1) * padded(X.columns)
    return lines + padded(outputs) + tile_rows * X.columns + 8


@inline
def next_count(X: Matrix, start: int, block: int) -> int:
    """Columns are read in place up to the last whole register, which leaves little to pack."""
    count = min(block, X.rows - start)
    return count & -8 if count > 8 and route(X, 1, 8) == ALONG_COLUMNS else count


@kernel
def block_scores(
    X: Matrix,
    way: int,
    start: int,
    count: int,
    shift: Doubles,
    coef: Doubles,
    tile: Doubles,
    out: Doubles,
    sweeps: int,
) -> None:
    at, columns, size = start * X.row_step, X.columns, X.itemsize
    ahead, pitch = read_next(X, start, count), run_step(X, count)
    if way == FROM_TILE:
        rows = padded(count)
        column_scores(tile, rows, rows, columns, shift, coef, out, ahead, pitch, size)
    elif way == ALONG_ROWS and size == 8:
        row_scores(X.doubles + at, X.row_step, count, columns, shift, coef, out, ahead, 8 // sweeps)
    elif way == ALONG_ROWS:
        row_scores(X.singles + at, X.row_step, count, columns, shift, coef, out, ahead, 4 // sweeps)
    elif size == 8:
        column_scores(
            X.doubles + at, X.column_step, count, columns, shift, coef, out, ahead, pitch, 8
        )
    else:
        column_scores(
            X.singles + at, X.column_step, count, columns, shift, coef, out, ahead, pitch, 4
        )
    for i in range(count, padded(count)):
        out[i] = 0.0


@kernel
def block_gradient(
    X: Matrix,
    way: int,
    start: int,
    count: int,
    shift: Doubles,
    errors: Doubles,
    tile: Doubles,
    out: Doubles,
) -> None:
    at, columns, size = start * X.row_step, X.columns, X.itemsize
    ahead, pitch = read_next(X, start, count), run_step(X, count)
    if way == FROM_TILE:
        rows = padded(count)
        column_gradient(tile, rows, rows, columns, shift, errors, out, ahead, pitch, size)
    elif way == ALONG_ROWS and size == 8:
        row_gradient(X.doubles + at, X.row_step, count, columns, shift, errors, out, ahead, 4)
    elif way == ALONG_ROWS:
        row_gradient(X.singles + at, X.row_step, count, columns, shift, errors, out, ahead, 2)
    elif size == 8:
        step = X.column_step
        column_gradient(X.doubles + at, step, count, columns, shift, errors, out, ahead, pitch, 8)
    else:
        step = X.column_step
        column_gradient(X.singles + at, step, count, columns, shift, errors, out, ahead, pitch, 4)


@inline
def any_weight(weights: Doubles, count: int) -> bool:
    weight = splat(0.0)
    for i in range(0, count, WIDTH):
        weight += load(weights, i)
    return total(weight) > 0.0


@inline
def any_coefficient(parameters: Doubles, columns: int, outputs: int) -> bool:
    for k in range(outputs):
        for j in range(columns):
            if parameters[k * (columns + 1) + j] != 0.0:
                return True
    return False


@inline
def add_others(
    others: Doubles, start: int, count: int, outputs: int, scores: Doubles, block: int
) -> None:
    for k in range(outputs if address(others) else 0):
        for i in range(count):
            scores[k * block + i] += others[(start + i) * outputs + k]


@entry
def loss_pass(
    loss: Doubles,
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    parameters: Doubles,
    outputs: int,
    gradient: Doubles,
    work: Doubles,
    others: Doubles,
) -> float:
    """The weighted sum of the losses and, unless `gradient` is None, its gradient.

    `shift` is subtracted from the columns of X, then of y. With no y the targets are zero.
    `parameters` and `gradient` have a row for each output: the coefficients, then the intercept.
    `others`, if given, has what other columns add to each score, and gets the loss's derivatives.
    """
    columns, block, width = X.columns, block_rows(X), padded(X.columns)
    scores = aligned(work)
    targets = scores + outputs * block
    row_weights = targets + outputs * block
    sums = row_weights + block
    zeros = sums + outputs * width
    bias = zeros + width
    tile = bias + padded(outputs)
    fill(targets, (outputs + 1) * block + (outputs + 1) * width, 0.0)
    for k in range(outputs):
        bias[k] = parameters[k * (columns + 1) + columns]
        if address(gradient):
            gradient[k * (columns + 1) + columns] = 0.0

    scored: bool = not address(gradient) or any_coefficient(parameters, columns, outputs)
    value, start = 0.0, 0
    while start < X.rows:
        count = next_count(X, start, block)
        if weights.rows or start == 0 or count < block:
            pack_weights(weights, start, count, row_weights)
        if count >= 8 and not (row_weights[0] or address(others) or any_weight(row_weights, count)):
            start += count  # a fold's held-out rows weigh nothing
            continue
        way = route(X, outputs, count)
        if way == FROM_TILE:
            pack(X, start, count, zeros, tile, padded(count))
        if not scored:
            fill(scores, outputs * block, 0.0)
        for k in range(outputs if scored else 0):
            coef = parameters + k * (columns + 1)
            block_scores(
                X,
                way,
                start,
                count,
                shift,
                coef,
                tile,
                scores + k * block,
                2 if address(gradient) else 1,
            )
        add_others(others, start, count, outputs, scores, block)
        value += not_finite(scores, block, outputs, count)  # an infinite score may have no loss
        if y.rows:
            pack(y, start, count, shift + columns, targets, block)
        value += block_loss(
            loss, scores, block, bias, outputs, targets, row_weights, count, weights.rows > 0, False
        )
        for k in range(outputs if address(gradient) else 0):
            errors, error_sum = scores + k * block, splat(0.0)
            for i in range(count, padded(count)):
                errors[i] = 0.0
            for i in range(count if address(others) else 0):
                others[(start + i) * outputs + k] = errors[i]
            block_gradient(X, way, start, count, shift, errors, tile, sums + k * width)
            for i in range(0, count, WIDTH):
                error_sum += load(errors, i)
            gradient[k * (columns + 1) + columns] += total(error_sum)
        start += count

    overlap = (0 - columns) & (WIDTH - 1) if route(X, outputs, 8) == ALONG_ROWS else 0
    for k in range(outputs if address(gradient) else 0):
        for j in range(columns):
            at = j + overlap if j >= columns & -WIDTH else j
            gradient[k * (columns + 1) + j] = sums[k * width + at]
            value += 0.0 if scored else 0.0 * sums[k * width + at]  # a NaN in X must show
    return value


@kernel
def read_line(source: Floats, line: Doubles, count: int) -> None:
    for i in range(0, count & -WIDTH, WIDTH):
        store(line, i, load(source, i))
    for i in range(count & -WIDTH, padded(count)):
        line[i] = source[i] if i < count else 0.0


@kernel
def write_line(line: Doubles, target: Floats, count: int) -> None:
    for i in range(0, count & -WIDTH, WIDTH):
        store(target, i, load(line, i))
    for i in range(count & -WIDTH, count):
        target[i] = line[i]


@entry
def loss_of_scores(
    loss: Doubles, scores: Matrix, y: Matrix, weights: Matrix, shift: Doubles, work: Doubles
) -> float:
    """For scores that BLAS has made, with a row for each output. They become the derivatives.

    `work` has room for 2 * outputs + 4 lines of 72.
    """
    outputs, value = scores.rows, 0.0
    lines = aligned(work)
    targets = lines + outputs * SCORE_BLOCK
    row_weights = targets + outputs * SCORE_BLOCK
    bias = row_weights + SCORE_BLOCK
    fill(targets, (outputs + 1) * SCORE_BLOCK + outputs, 0.0)
    for start in range(0, scores.columns, SCORE_BLOCK):
        count = min(SCORE_BLOCK, scores.columns - start)
        for k in range(outputs):
            at, line = k * scores.row_step + start, lines + k * SCORE_BLOCK
            if scores.itemsize == 8:
                read_line(scores.doubles + at, line, count)
            else:
                read_line(scores.singles + at, line, count)
        pack_weights(weights, start, count, row_weights)
        value += not_finite(lines, SCORE_BLOCK, outputs, count)
        if y.rows:
            pack(y, start, count, shift, targets, SCORE_BLOCK)
        value += block_loss(
            loss,
            lines,
            SCORE_BLOCK,
            bias,
            outputs,
            targets,
            row_weights,
            count,
            weights.rows > 0,
            False,
        )
        for k in range(outputs):
            at, line = k * scores.row_step + start, lines + k * SCORE_BLOCK
            if scores.itemsize == 8:
                write_line(line, scores.doubles + at, count)
            else:
                write_line(line, scores.singles + at, count)
    return value


@entry
def prediction_pass(
    kind: int,
    X: Matrix,
    shift: Doubles,
    coef: Doubles,
    bias: Doubles,
    outputs: int,
    out: Doubles,
    work: Doubles,
    others: Doubles,
) -> float:
    """Fill `out` with a row of predictions for each row. Returns NaN if a score is not finite."""
    columns, block = X.columns, block_rows(X)
    scores = aligned(work)
    zeros = scores + (outputs + 1) * block
    tile = zeros + padded(columns)
    fill(zeros, columns, 0.0)
    centre = shift if address(shift) else zeros
    per_row = outputs if kind >= SCORES else max(outputs, 2)
    check, start = 0.0, 0
    while start < X.rows:
        count = next_count(X, start, block)
        way = route(X, outputs, count)
        if way == FROM_TILE:
            pack(X, start, count, zeros, tile, padded(count))
        for k in range(outputs):
            block_scores(
                X, way, start, count, centre, coef + k * columns, tile, scores + k * block, 1
            )
        add_others(others, start, count, outputs, scores, block)
        check += block_predictions(kind, scores, block, bias, outputs, count, out + start * per_row)
        start += count
    return check


@entry
def curvature_pass(
    loss: Doubles, scores: Doubles, y: Matrix, weights: Matrix, shift: Doubles, work: Doubles
) -> None:
    """One score a row becomes its loss's weighted curvature. `shift` is y's.

    `work` has room for three lines of 72.
    """
    line = aligned(work)
    targets, row_weights = line + SCORE_BLOCK, line + 2 * SCORE_BLOCK
    bias = row_weights + SCORE_BLOCK
    bias[0] = 0.0
    for start in range(0, y.rows, SCORE_BLOCK):
        count = min(SCORE_BLOCK, y.rows - start)
        read_line(scores + start, line, count)
        pack(y, start, count, shift, targets, SCORE_BLOCK)
        pack_weights(weights, start, count, row_weights)
        block_loss(loss, line, SCORE_BLOCK, bias, 1, targets, row_weights, count, True, True)
        write_line(line, scores + start, count)
