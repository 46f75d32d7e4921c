"""Loss passes over a packed copy of a few columns, for descent, which reads them again and again.

A tile has a line of TILE numbers for each shifted column, then for y, and then for the weights. So
every load is aligned, and no register is summed until the pass ends.
"""

from fastlin_ext.codes import TILE
from fastlin_ext.kernels.losses import block_loss, not_finite
from fastlin_ext.kernels.tiles import aligned, fill, pack, pack_weights
from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Matrix,
    fma,
    inline,
    kernel,
    load,
    splat,
    store,
    total,
)

FOUR_WIDTHS = 4 * WIDTH


@kernel
def pack_tiles(X: Matrix, y: Matrix, weights: Matrix, shift: Doubles, tiles: Doubles) -> None:
    columns = X.columns
    for start in range(0, X.rows, TILE):
        tile, count = tiles + start * (columns + 2), min(TILE, X.rows - start)
        if count < TILE:
            fill(tile, (columns + 2) * TILE, 0.0)
        pack(X, start, count, shift, tile, TILE)
        pack(y, start, count, shift + columns, tile + columns * TILE, TILE)
        pack_weights(weights, start, count, tile + (columns + 1) * TILE)


@inline
def tile_scores(tile: Doubles, count: int, columns: int, coef: Doubles, out: Doubles) -> None:
    for i in range(0, count, FOUR_WIDTHS):
        a = b = c = d = splat(0.0)
        for j in range(columns):
            line, factor = tile + j * TILE + i, splat(coef[j])
            a, b = fma(load(line, 0), factor, a), fma(load(line, WIDTH), factor, b)
            c, d = fma(load(line, 2 * WIDTH), factor, c), fma(load(line, 3 * WIDTH), factor, d)
        store(out, i, a)
        store(out, i + WIDTH, b)
        store(out, i + 2 * WIDTH, c)
        store(out, i + 3 * WIDTH, d)


@inline
def tile_gradient(tile: Doubles, count: int, columns: int, errors: Doubles, sums: Doubles) -> None:
    """Adds to a register for each column, and one for the intercept."""
    for i in range(0, count, FOUR_WIDTHS):
        a, b = load(errors, i), load(errors, i + WIDTH)
        c, d = load(errors, i + 2 * WIDTH), load(errors, i + 3 * WIDTH)
        for j in range(columns):
            line = tile + j * TILE + i
            part = fma(load(line, WIDTH), b, fma(load(line, 0), a, load(sums, j * WIDTH)))
            part = fma(load(line, 3 * WIDTH), d, fma(load(line, 2 * WIDTH), c, part))
            store(sums, j * WIDTH, part)
        store(sums, columns * WIDTH, load(sums, columns * WIDTH) + ((a + b) + (c + d)))


@kernel
def packed_loss_pass(
    loss: Doubles,
    tiles: Doubles,
    rows: int,
    columns: int,
    weighted: bool,
    parameters: Doubles,
    outputs: int,
    gradient: Doubles,
    work: Doubles,
) -> float:
    """As `loss_pass`. `work` has room for outputs * (TILE + 8 * columns + 16) + 16 numbers."""
    size, scores, value = columns + 1, aligned(work), 0.0
    sums = scores + outputs * TILE
    bias = sums + outputs * size * 8
    fill(sums, outputs * size * WIDTH, 0.0)
    for k in range(outputs):
        bias[k] = parameters[k * size + columns]
    for start in range(0, rows, TILE):
        tile, count = tiles + start * (columns + 2), min(TILE, rows - start)
        for k in range(outputs):
            tile_scores(tile, count, columns, parameters + k * size, scores + k * TILE)
        y, weights = tile + columns * TILE, tile + size * TILE
        value += not_finite(scores, TILE, outputs, count)
        value += block_loss(loss, scores, TILE, bias, outputs, y, weights, count, weighted, False)
        for k in range(outputs):
            tile_gradient(tile, count, columns, scores + k * TILE, sums + k * size * WIDTH)
    for j in range(outputs * size):
        gradient[j] = total(load(sums, j * WIDTH))
    return value
