"""The one pass behind every score of predicted numbers."""

from fastlin_ext.kernels.tiles import aligned, pack, pack_weights
from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Matrix,
    absolute,
    entry,
    fma,
    load,
    splat,
    total,
)


@entry
def error_sums(
    truth: Matrix,
    guess: Matrix,
    weights: Matrix,
    centres: Doubles,
    zeros: Doubles,
    out: Doubles,
    block: int,
    work: Doubles,
) -> None:
    """Add four weighted sums for each target: of the squared errors, of their sizes, and of the
    truth's deviations from `centres` and their squares.

    `block` is a multiple of 8, and `work` has twice as many lines of it as targets, and two more.
    """
    targets, own = truth.columns, aligned(work)
    actual, predicted = own + block, own + (targets + 1) * block
    for start in range(0, (truth.rows + block - 1) // block):
        count = min(block, truth.rows - start * block)
        pack(truth, start * block, count, zeros, actual, block)
        pack(guess, start * block, count, zeros, predicted, block)
        pack_weights(weights, start * block, count, own)
        for k in range(targets):
            squares = sizes = deviations = spread = splat(0.0)
            for i in range(0, count, WIDTH):
                value, weight = load(actual, k * block + i), load(own, i)
                error, deviation = value - load(predicted, k * block + i), value - centres[k]
                squares = fma(weight * error, error, squares)
                sizes = fma(weight, absolute(error), sizes)
                deviations = fma(weight, deviation, deviations)
                spread = fma(weight * deviation, deviation, spread)
            out[k] += total(squares)
            out[targets + k] += total(sizes)
            out[2 * targets + k] += total(deviations)
            out[3 * targets + k] += total(spread)
