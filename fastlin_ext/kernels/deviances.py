"""The losses of the generalised linear models: half their deviances. `losses.py` has the rules.

Each is built of terms count * (exp(d) - 1 - d), which keep their digits as a fit nears y.
"""

from fastlin_ext.kernels.elementary import decay, log1p, logarithm
from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Lanes,
    absolute,
    fma,
    inline,
    kernel,
    load,
    smaller,
    splat,
    store,
    total,
    where_less,
)

LARGEST_LOG_MEAN = 450.0  # no optimum is near it, and such means times y do not overflow
SERIES_RANGE = 0.01  # in which six terms give exp(d) - 1 - d to full precision
IMPOSSIBLE = 1e290  # the loss of a mean that is not positive


@inline
def excess(count: Lanes, error: Lanes, d: Lanes, sign: Lanes) -> Lanes:
    """error - count * d, where error = count * (exp(d) - 1) if `sign` is positive."""
    series = fma(fma(fma(d, 1.0 / 5040.0, 1.0 / 720.0), d, 1.0 / 120.0), d, 1.0 / 24.0)
    series = fma(fma(series, d, 1.0 / 6.0), d, 0.5) * d * d * count
    near = where_less(0.0, sign, absolute(d), 1.0)
    return where_less(near, SERIES_RANGE, series, error - count * d)


@inline
def raised(log: Lanes, power: float) -> Lanes:
    return decay(0.0 - smaller(LARGEST_LOG_MEAN, log * power)) if power else splat(1.0)


@kernel
def tweedie_loss(
    power: float,
    identity: bool,
    scores: Doubles,
    bias: float,
    y: Doubles,
    weights: Doubles,
    rows: int,
    curved: bool,
) -> float:
    """(mean**b - y**b) / b - y * (mean**a - y**a) / a, for a = 1 - power and b = 2 - power.

    The score is the mean's logarithm, or with the `identity` link the mean itself. Where the
    curvature could be negative, this gives its expected value (Fisher scoring).
    """
    a, b, loss = 1.0 - power, 2.0 - power, splat(0.0)
    convex: bool = 1.0 <= power <= 2.0 and not identity
    next_size = logarithm(absolute(load(y, 0)))  # a turn ahead, so that the rest need not wait
    for i in range(0, rows, WIDTH):
        score, value, weight = load(scores, i) + bias, load(y, i), load(weights, i)
        log_mean, chain = score, splat(1.0)
        if identity:
            mean = where_less(1e-100, score, score, 1.0)
            log_mean, chain = logarithm(mean), chain / mean
        upper, lower = raised(log_mean, b), value * raised(log_mean, a)
        if curved:
            store(scores, i, weight * (b * upper - a * lower if convex else upper * chain * chain))
            continue
        store(scores, i, weight * (upper - lower) * chain)
        size, next_size = next_size, logarithm(absolute(load(y, i + WIDTH * (i + WIDTH < rows))))
        own, d, row = value, log_mean - size, splat(0.0)
        if a:
            own = where_less(0.0, value, raised(size, b), 0.0) if power else value * value
            row = excess(own, lower - own, a * d, value) * (-1.0 / a)
        if b:
            row = fma(excess(own, upper - own, b * d, value), 1.0 / b, row)
        loss = fma(weight, where_less(1e-100, score, row, IMPOSSIBLE) if identity else row, loss)
    return total(loss)


@kernel
def binomial_loss(
    failures: float,
    scores: Doubles,
    bias: float,
    y: Doubles,
    weights: Doubles,
    rows: int,
    curved: bool,
) -> float:
    """y log(y / np) + f log(f / nq), for y successes and f failures in n trials.

    The score is the log odds of p = 1 - q. For a share, `failures` is zero and f is 1 - y. With the
    same f in every row, this is the negative binomial's loss.
    """
    loss = splat(0.0)
    for i in range(0, rows, WIDTH):
        score, won, weight = load(scores, i) + bias, load(y, i), load(weights, i)
        lost, odds = splat(failures) if failures else 1.0 - won, decay(absolute(score))
        likelier = splat(1.0) / (odds + 1.0)
        p = where_less(score, 0.0, odds * likelier, likelier)
        q = where_less(score, 0.0, likelier, odds * likelier)
        if curved:
            store(scores, i, weight * (won + lost) * p * q)
            continue
        error, soft = lost * p - won * q, log1p(odds)
        store(scores, i, weight * error)
        d = smaller(score, 0.0) - soft + log1p(smaller(lost / (won + 1e-299), 1e299))
        row = excess(won, error, d, won)
        d = smaller(0.0 - score, 0.0) - soft + log1p(smaller(won / (lost + 1e-299), 1e299))
        loss = fma(weight, row + excess(lost, 0.0 - error, d, lost), loss)
    return total(loss)
