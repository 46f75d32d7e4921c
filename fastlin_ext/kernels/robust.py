"""Losses that grow only linearly with a large residual. `losses.py` has the rules."""

from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    absolute,
    fma,
    kernel,
    larger,
    load,
    smaller,
    splat,
    store,
    total,
    where_less,
)


@kernel
def huber_loss(
    shape: Doubles,
    scores: Doubles,
    bias: float,
    y: Doubles,
    weights: Doubles,
    rows: int,
    curved: bool,
) -> float:
    """scale + c * (2 * error - c) / scale, where c is the error clipped at a threshold.

    `shape` has the scale, the threshold and a damping. An outlier has no curvature, but is given
    that share of the curvature of a parabola that bounds its loss.
    """
    scale, threshold, damping = shape[0], shape[1], shape[2]
    loss, steepness = splat(0.0), 2.0 / scale
    for i in range(0, rows, WIDTH):
        error, weight = load(scores, i) + (bias - load(y, i)), load(weights, i)
        if curved:
            damped = splat(damping * threshold) / larger(threshold, absolute(error))
            store(
                scores, i, weight * steepness * where_less(threshold, absolute(error), damped, 1.0)
            )
            continue
        clipped = larger(0.0 - threshold, smaller(threshold, error))
        store(scores, i, weight * steepness * clipped)
        loss = fma(weight, fma(steepness * clipped, error - 0.5 * clipped, scale), loss)
    return total(loss)


@kernel
def pinball_loss(
    quantile: float, scores: Doubles, bias: float, y: Doubles, weights: Doubles, rows: int
) -> float:
    """max(quantile * (y - score), (1 - quantile) * (score - y))"""
    loss = splat(0.0)
    for i in range(0, rows, WIDTH):
        error = load(scores, i) + (bias - load(y, i))
        slope = load(weights, i) * where_less(error, 0.0, 0.0 - quantile, 1.0 - quantile)
        store(scores, i, slope)
        loss = fma(slope, error, loss)
    return total(loss)
