"""The losses and their links, on one block of scores, whatever storage the scores came from.

A block has one padded line of `stride` scores for each output, still without the intercepts.
A loss returns its weighted sum, and leaves its weighted derivatives in place of the scores.
If it is `curved`, it leaves its weighted second derivatives instead.
"""

from fastlin_ext.codes import (
    BINOMIAL,
    EXPONENTIAL,
    HUBER,
    LOGISTIC,
    PINBALL,
    PROBABILITIES,
    SCORES,
    SHARES,
    SOFTMAX,
    SQUARED,
    TWEEDIE,
)
from fastlin_ext.kernels.deviances import binomial_loss, tweedie_loss
from fastlin_ext.kernels.elementary import decay, log1p
from fastlin_ext.kernels.robust import huber_loss, pinball_loss
from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Floats,
    Lanes,
    Matrix,
    absolute,
    entry,
    fma,
    inline,
    kernel,
    larger,
    load,
    smaller,
    splat,
    store,
    total,
    where_less,
)

LARGEST_EXPONENT = 709.0  # that `decay` takes


@kernel
def squared_loss(scores: Doubles, bias: float, y: Doubles, weights: Doubles, rows: int) -> float:
    """(score - y)**2 / 2"""
    loss = splat(0.0)
    for i in range(0, rows, WIDTH):
        error = load(scores, i) + (bias - load(y, i))
        weighted = error * load(weights, i)
        loss = fma(weighted, error, loss)
        store(scores, i, weighted)
    return 0.5 * total(loss)


@kernel
def logistic_loss(
    scores: Doubles, bias: float, y: Doubles, weights: Doubles, rows: int, weighted: bool
) -> float:
    """log(1 + exp(t)), where t is the score of the wrong class."""
    loss = growth = splat(0.0)
    for i in range(0, rows, WIDTH):
        sign, weight = fma(load(y, i), -2.0, 1.0), load(weights, i)
        wrong = sign * (load(scores, i) + bias)
        odds = decay(absolute(wrong))
        store(scores, i, sign * weight * where_less(0.0, wrong, 1.0, odds) / (odds + 1.0))
        loss = fma(weight, larger(0.0, wrong), loss)
        if weighted:
            loss = fma(weight, log1p(odds), loss)
        else:  # the logarithm of a product, which is kept minus one so that no digit is lost
            odds = odds * weight
            growth = fma(growth, odds + 1.0, odds)
    return total(loss + log1p(growth))


@inline
def subtract_highest(scores: Doubles, stride: int, bias: Doubles, classes: int) -> None:
    """Replace a register of each class's scores by how far they are below the highest."""
    highest = load(scores, 0) + bias[0]
    for k in range(1, classes):
        highest = larger(load(scores, k * stride) + bias[k], highest)
    for k in range(classes):
        store(scores, k * stride, highest - (load(scores, k * stride) + bias[k]))


@inline
def where_class(y: Lanes, k: int, x: Lanes, otherwise: Lanes) -> Lanes:
    return where_less(absolute(y - 1.0 * k), 0.5, x, otherwise)


@kernel
def softmax_loss(
    scores: Doubles,
    stride: int,
    bias: Doubles,
    classes: int,
    y: Doubles,
    weights: Doubles,
    rows: int,
) -> float:
    """log(sum(exp(scores))) - the score of class y"""
    loss = splat(0.0)
    for i in range(0, rows, WIDTH):
        subtract_highest(scores + i, stride, bias, classes)
        label, weight = load(y, i), load(weights, i)
        # Summing the other classes apart avoids the cancellation in 1 - p.
        own_below = own = others = splat(0.0)
        for k in range(classes):
            below = load(scores, k * stride + i)
            share = decay(below)
            store(scores, k * stride + i, share)
            own_below = where_class(label, k, below, own_below)
            own = where_class(label, k, share, own)
            others = where_class(label, k, others, others + share)
        loss = fma(weight, own_below + log1p(others + (own - 1.0)), loss)
        unit = weight / (own + others)
        for k in range(classes):
            share = where_class(label, k, 0.0 - others, load(scores, k * stride + i))
            store(scores, k * stride + i, share * unit)
    return total(loss)


@kernel
def score_variance(
    scores: Doubles,
    stride: int,
    bias: Doubles,
    classes: int,
    y: Doubles,
    weights: Doubles,
    rows: int,
) -> float:
    """Half the variance of the scores under the probabilities y: the softmax loss's curvature."""
    loss = splat(0.0)
    for i in range(0, rows, WIDTH):
        mean = splat(0.0)
        for k in range(classes):
            mean = fma(load(y, k * stride + i), load(scores, k * stride + i) + bias[k], mean)
        for k in range(classes):
            deviation = load(scores, k * stride + i) + bias[k] - mean
            weighted = deviation * load(y, k * stride + i) * load(weights, i)
            loss = fma(weighted, deviation, loss)
            store(scores, k * stride + i, weighted)
    return 0.5 * total(loss)


@inline
def row_variance(scores: Floats, shares: Floats, classes: int, weight: float) -> float:
    """`score_variance` for one row whose classes lie together. Its `shares` may be rounded."""
    whole, sums, masses = classes & -WIDTH, splat(0.0), splat(0.0)
    for k in range(0, whole, WIDTH):
        sums, masses = fma(load(shares, k), load(scores, k), sums), masses + load(shares, k)
    mean, mass, rest, squares = total(sums), total(masses), 0.0, splat(0.0)
    for k in range(whole, classes):
        share = 1.0 * shares[k]
        mean, mass = mean + share * scores[k], mass + share
    mean /= mass
    for k in range(0, whole, WIDTH):
        deviations = load(scores, k) - mean
        weighted = deviations * load(shares, k) * weight
        squares = fma(weighted, deviations, squares)
        store(scores, k, weighted)
    for k in range(whole, classes):
        deviation = scores[k] - mean
        scores[k] = deviation * shares[k] * weight
        rest += deviation * scores[k]
    return 0.5 * (total(squares) + rest)


@entry
def variance_of_rows(scores: Matrix, y: Matrix, weights: Matrix) -> float:
    """Of contiguous rows of scores and of probabilities, which have one type."""
    value, classes = 0.0, scores.columns
    for i in range(scores.rows):
        weight, at = weights.doubles[i * weights.row_step] if weights.rows else 1.0, i * classes
        if scores.itemsize == 8:
            value += row_variance(scores.doubles + at, y.doubles + at, classes, weight)
        else:
            value += row_variance(scores.singles + at, y.singles + at, classes, weight)
    return value


@kernel
def block_loss(
    loss: Doubles,
    scores: Doubles,
    stride: int,
    bias: Doubles,
    outputs: int,
    y: Doubles,
    weights: Doubles,
    rows: int,
    weighted: bool,
    curved: bool,
) -> float:
    """Only the smooth losses of one score can be `curved`."""
    code = loss[0]
    if code == SQUARED:
        value = 0.0
        for k in range(outputs):
            value += squared_loss(scores + k * stride, bias[k], y + k * stride, weights, rows)
        return value
    if code == LOGISTIC and not curved:  # y is 0 or 1, which spares two logarithms
        return logistic_loss(scores, bias[0], y, weights, rows, weighted)
    if code == LOGISTIC or code == BINOMIAL:  # noqa: SIM109
        return binomial_loss(loss[1], scores, bias[0] + loss[2], y, weights, rows, curved)
    if code == TWEEDIE:
        return tweedie_loss(loss[1], loss[2] > 0.0, scores, bias[0], y, weights, rows, curved)
    if code == HUBER:
        return huber_loss(loss + 1, scores, bias[0], y, weights, rows, curved)
    if code == PINBALL:
        return pinball_loss(loss[1], scores, bias[0], y, weights, rows)
    if code == SOFTMAX:
        return softmax_loss(scores, stride, bias, outputs, y, weights, rows)
    return score_variance(scores, stride, bias, outputs, y, weights, rows)


@kernel
def logistic_link(scores: Doubles, stride: int, bias: float, rows: int, logs: bool) -> None:
    """One line of scores becomes two of probabilities."""
    for i in range(0, rows, WIDTH):
        score = load(scores, i) + bias
        odds = decay(absolute(score))
        if logs:
            store(scores, i, smaller(0.0 - score, 0.0) - log1p(odds))
            store(scores, stride + i, smaller(score, 0.0) - log1p(odds))
        else:
            likelier = splat(1.0) / (odds + 1.0)
            store(scores, i, where_less(score, 0.0, likelier, odds * likelier))
            store(scores, stride + i, where_less(score, 0.0, odds * likelier, likelier))


@kernel
def softmax_link(
    scores: Doubles, stride: int, bias: Doubles, classes: int, rows: int, logs: bool
) -> None:
    for i in range(0, rows, WIDTH):
        subtract_highest(scores + i, stride, bias, classes)
        lower, ties = splat(0.0), splat(-1.0)
        for k in range(classes):
            below = load(scores, k * stride + i)
            share = decay(below)
            lower += where_less(0.0, below, share, 0.0)
            ties += where_less(0.0, below, 0.0, 1.0)
            store(scores, k * stride + i, below if logs else share)
        if logs:
            log_sum = 0.0 - log1p(lower + ties)
            for k in range(classes):
                store(scores, k * stride + i, log_sum - load(scores, k * stride + i))
        else:
            unit = splat(1.0) / (lower + ties + 1.0)
            for k in range(classes):
                store(scores, k * stride + i, load(scores, k * stride + i) * unit)


@kernel
def log_link(scores: Doubles, bias: float, rows: int) -> None:
    """The means, which may overflow to infinity."""
    for i in range(0, rows, WIDTH):
        score = load(scores, i) + bias
        rest = larger(0.0 - LARGEST_EXPONENT, smaller(LARGEST_EXPONENT - score, 0.0))
        store(scores, i, decay(0.0 - smaller(LARGEST_EXPONENT, score)) * decay(rest))


@kernel
def not_finite(scores: Doubles, stride: int, outputs: int, rows: int) -> float:
    """NaN if a score is NaN or infinite, and zero if none is."""
    check = splat(0.0)
    for k in range(outputs):
        for i in range(0, rows, WIDTH):
            check += load(scores, k * stride + i) * 0.0
    return total(check)


@kernel
def block_predictions(
    kind: int, scores: Doubles, stride: int, bias: Doubles, outputs: int, rows: int, out: Doubles
) -> float:
    """Write the rows' predictions to `out`. Returns zero, or NaN if a score is not finite."""
    check = not_finite(scores, stride, outputs, rows)
    for k in range(outputs):
        check += bias[k] * 0.0
    if kind == SCORES:
        for k in range(outputs):
            line, intercept = scores + k * stride, bias[k]
            for i in range(rows):
                out[i * outputs + k] = line[i] + intercept
    elif kind == SHARES:
        logistic_link(scores, stride, bias[0], rows, False)
        for i in range(rows):
            out[i] = scores[stride + i]
    elif kind == EXPONENTIAL:
        log_link(scores, bias[0], rows)
        for i in range(rows):
            out[i] = scores[i]
    elif outputs == 1:
        logistic_link(scores, stride, bias[0], rows, kind != PROBABILITIES)
        for i in range(rows):
            out[2 * i] = scores[i]
            out[2 * i + 1] = scores[stride + i]
    else:
        softmax_link(scores, stride, bias, outputs, rows, kind != PROBABILITIES)
        for i in range(rows):
            for k in range(outputs):
                out[i * outputs + k] = scores[k * stride + i]
    return check
