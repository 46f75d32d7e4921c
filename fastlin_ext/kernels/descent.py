"""Gradient descent's update and stopping rule, and the compiled loops around them.

A descent lives in two arrays that `codes` lays out: `state` has its scalars and `vectors` its
vectors. Whoever drives it evaluates the loss at RAW_TRIAL and calls `advance`, until that stops.

With a given rate, each evaluation is a step. In automatic mode the direction carries momentum
(Polak and Ribiere's conjugate gradients), and the rate is found by the secant rule: a step takes
about two evaluations, and is exact for the squared loss.
"""

from fastlin_ext.codes import (
    AUTOMATIC,
    CEILING,
    CONVERGED,
    COST,
    COST_UNIT,
    DIRECTION,
    EPSILON,
    FLOOR,
    GRADIENT,
    LAST_GRADIENT,
    LONG_RATE,
    LONG_SLOPE,
    MAX_STEPS,
    METRIC,
    OFFSET,
    OUT_OF_STEPS,
    PENALTY,
    POINT,
    RATE,
    RAW_GRADIENT,
    RAW_TRIAL,
    RECORDED,
    ROSE,
    RUNNING,
    SCALE,
    SHORT_RATE,
    SHORT_SLOPE,
    SLOPE,
    STALLED,
    STATUS,
    TALLY,
    TOLERANCE,
    TOTAL_WEIGHT,
    TRIAL,
    TRIES,
    YARDSTICK,
)
from fastlin_ext.kernels.crew import ended_pass, next_block, open_pass
from fastlin_ext.kernels.dense import loss_pass
from fastlin_ext.kernels.packed import pack_tiles, packed_loss_pass
from fastlin_ext.kernels.vectors import dot
from fastlin_ext.primitives import (
    Doubles,
    Longs,
    Matrix,
    address,
    entry,
    fabs,
    kernel,
    some_rows,
    sqrt,
)

MOST_TRIES = 60
GRADIENT_NOISE = 1e-15


@entry
def place_trial(vectors: Doubles, columns: int, outputs: int, rate: float) -> None:
    """TRIAL = POINT + rate * DIRECTION, and the same in the data's units."""
    size = outputs * (columns + 1)
    point, direction = vectors + POINT * size, vectors + DIRECTION * size
    trial, raw = vectors + TRIAL * size, vectors + RAW_TRIAL * size
    scale, offset = vectors + SCALE * size, vectors + OFFSET * size
    floor, ceiling = vectors + FLOOR * size, vectors + CEILING * size
    for k in range(outputs):
        score_at_shift = 0.0
        for j in range(k * (columns + 1), (k + 1) * (columns + 1)):
            trial[j] = min(max(point[j] + rate * direction[j], floor[j]), ceiling[j])
            raw[j] = trial[j] / scale[j]
            score_at_shift += raw[j] * offset[j]
        raw[k * (columns + 1) + columns] += score_at_shift


@kernel
def scale_gradient(vectors: Doubles, columns: int, outputs: int, total_weight: float) -> float:
    """Fill GRADIENT, penalty included. Returns its largest entry in a measure without units."""
    size = outputs * (columns + 1)
    raw, gradient = vectors + RAW_GRADIENT * size, vectors + GRADIENT * size
    scale, offset = vectors + SCALE * size, vectors + OFFSET * size
    trial, penalty = vectors + TRIAL * size, vectors + PENALTY * size
    yardstick, per_weight, steepest = vectors + YARDSTICK * size, 1.0 / total_weight, 0.0
    floor, ceiling = vectors + FLOOR * size, vectors + CEILING * size
    for k in range(outputs):
        mean_error = raw[k * (columns + 1) + columns] * per_weight
        for j in range(k * (columns + 1), (k + 1) * (columns + 1)):
            pull = penalty[j] * trial[j]
            gradient[j] = (raw[j] * per_weight + offset[j] * mean_error) / scale[j] + pull
            if trial[j] == (floor[j] if gradient[j] > 0.0 else ceiling[j]):  # a bound takes it up
                gradient[j] = 0.0
                continue
            steepest = max(steepest, fabs(raw[j] * per_weight + pull * scale[j]) / yardstick[j])
    return steepest


@kernel
def take_step(state: Doubles, vectors: Doubles, size: int) -> None:
    """Move POINT to TRIAL, and choose the direction of the next step."""
    gradient, last = vectors + GRADIENT * size, vectors + LAST_GRADIENT * size
    direction, metric = vectors + DIRECTION * size, vectors + METRIC * size
    momentum = 0.0
    if state[AUTOMATIC] and state[RECORDED] > 1.0:
        change, length, last_length = 0.0, 0.0, 0.0
        for j in range(size):
            change += metric[j] * gradient[j] * (gradient[j] - last[j])
            length += metric[j] * gradient[j] * gradient[j]
            last_length += metric[j] * last[j] * last[j]
        momentum = max(change / last_length, 0.0)
        if not momentum * dot(gradient, direction, size) < 0.9 * length:  # it would lead uphill
            momentum = 0.0
    for j in range(size):
        vectors[POINT * size + j] = vectors[TRIAL * size + j]
        direction[j] = momentum * direction[j] - metric[j] * gradient[j]
        last[j] = gradient[j]
    state[SLOPE] = state[SHORT_SLOPE] = dot(gradient, direction, size)
    state[TRIES] = state[SHORT_RATE] = state[LONG_RATE] = 0.0


@kernel
def refine_rate(state: Doubles, slope: float, rose: bool) -> None:
    """Move RATE towards the one at which the slope along DIRECTION is zero."""
    rate = state[RATE]
    if rose or not slope < 0.0:
        state[LONG_RATE], state[LONG_SLOPE] = rate, slope
    elif state[LONG_RATE]:
        state[SHORT_RATE], state[SHORT_SLOPE] = rate, slope
    else:
        flattening = slope - state[SHORT_SLOPE]
        further = -slope * (rate - state[SHORT_RATE]) / flattening if flattening > 0.0 else 9 * rate
        state[SHORT_RATE], state[SHORT_SLOPE] = rate, slope
        state[RATE] = rate + min(further, 1000.0 * rate)
        return
    share = state[SHORT_SLOPE] / (state[SHORT_SLOPE] - state[LONG_SLOPE])
    if not 0.0 < share < 1.0:
        share = 0.1
    elif state[TRIES] > 3.0:  # the secant rule creeps along a sharp corner
        share = min(max(share, 0.1), 0.5)
    state[RATE] = state[SHORT_RATE] + share * (state[LONG_RATE] - state[SHORT_RATE])


@entry
def advance(
    state: Doubles, vectors: Doubles, columns: int, outputs: int, loss: float, history: Doubles
) -> int:
    """Take in the loss and RAW_GRADIENT at RAW_TRIAL, and place the next trial.

    Returns 1 if that completed a step, whose cost is then in history[0], and 0 if not.
    """
    size = outputs * (columns + 1)
    steepest = scale_gradient(vectors, columns, outputs, state[TOTAL_WEIGHT])
    trial, penalty = vectors + TRIAL * size, vectors + PENALTY * size
    cost = loss / state[TOTAL_WEIGHT]
    for j in range(size):
        cost += 0.5 * penalty[j] * trial[j] * trial[j]
    started: bool = state[RECORDED] > 0.0
    before, unit = state[COST], state[COST_UNIT]
    rounding = 1e-9 * before + 1e-13 * sqrt(before) * sqrt(unit) + 1e-27 * unit
    rose: bool = started and not cost <= before + rounding

    if started and state[AUTOMATIC]:
        slope = dot(vectors + GRADIENT * size, vectors + DIRECTION * size, size)
        state[TRIES] += 1.0
        flat = (0.01 if state[TRIES] == 1.0 else 0.1) * fabs(state[SLOPE])
        if rose or not (fabs(slope) <= flat or steepest <= max(state[TOLERANCE], GRADIENT_NOISE)):
            refine_rate(state, slope, rose)
            place_trial(vectors, columns, outputs, state[RATE])
            state[STATUS] = STALLED if state[TRIES] >= MOST_TRIES else RUNNING
            return 0
        cost = min(cost, before)

    history[0] = cost
    state[RECORDED] += 1.0
    if rose:
        state[STATUS] = ROSE
        return 1
    state[COST] = min(cost, before) if started else cost
    take_step(state, vectors, size)
    place_trial(vectors, columns, outputs, state[RATE])
    if steepest < state[TOLERANCE] or (started and before - cost < state[EPSILON]):
        state[STATUS] = CONVERGED
    elif state[RECORDED] > state[MAX_STEPS]:
        state[STATUS] = OUT_OF_STEPS
    elif state[AUTOMATIC] and steepest <= GRADIENT_NOISE:
        state[STATUS] = STALLED
    return 1


@entry
def descend_on_rows(
    state: Doubles,
    vectors: Doubles,
    outputs: int,
    history: Doubles,
    budget: int,
    loss: Doubles,
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    sums: Matrix,
    tiles: Doubles,
    others: Doubles,
    edges: Longs,
    board: Longs,
    work: Doubles,
    leads: bool,
) -> None:
    """Up to `budget` passes, as one of a crew. board[TALLY] counts the costs.

    `sums` has a row for each block, for its gradient and then its loss. If there are `tiles`,
    its last entry says whether the block has been packed into them.
    """
    size, blocks = outputs * (X.columns + 1), sums.rows
    raw, gradient = vectors + RAW_TRIAL * size, vectors + RAW_GRADIENT * size
    block = next_block(board, blocks, True)
    while block >= 0:
        start, count = edges[block], edges[block + 1] - edges[block]
        own, targets = sums.doubles + block * sums.row_step, some_rows(y, start, count)
        part, row_weights = some_rows(X, start, count), some_rows(weights, start, count)
        if address(tiles):
            copy = tiles + start * (X.columns + 2)
            weighted: bool = weights.rows > 0
            if not own[sums.columns - 1]:
                pack_tiles(part, targets, row_weights, shift, copy)
                own[sums.columns - 1] = 1.0
            value = packed_loss_pass(
                loss, copy, count, X.columns, weighted, raw, outputs, own, work
            )
        else:
            value = loss_pass(
                loss, part, targets, row_weights, shift, raw, outputs, own, work, others
            )
        own[size] = value
        passes = ended_pass(board, sums, size + 1, block)
        if passes:
            for j in range(size):
                gradient[j] = sums.doubles[j]
            costs = history + board[TALLY]
            board[TALLY] += advance(state, vectors, X.columns, outputs, sums.doubles[size], costs)
            open_pass(board, blocks, state[STATUS] == RUNNING and passes < budget)
        block = next_block(board, blocks, True)


@entry
def descend_on_gram(
    state: Doubles,
    vectors: Doubles,
    columns: int,
    history: Doubles,
    budget: int,
    gram: Doubles,
    anchor: Doubles,
    work: Doubles,
) -> int:
    """The same steps on the squared loss, which is a quadratic about any point.

    `anchor` holds such a point, its gradient and its loss. Where the loss has fallen so far below
    the terms of that quadratic that its digits are lost, this returns early, for a nearer anchor.
    """
    size, recorded = columns + 1, 0
    raw, gradient = vectors + RAW_TRIAL * size, vectors + RAW_GRADIENT * size
    slope, base = anchor + size, anchor[2 * size]
    floor = 1e-30 * state[COST_UNIT] * state[TOTAL_WEIGHT]
    for _ in range(budget):
        terms = base
        for j in range(size):
            work[j] = raw[j] - anchor[j]
            terms += gram[j * size + j] * work[j] * work[j]
        for j in range(size):
            gradient[j] = slope[j] + dot(gram + j * size, work, size)
        value = base + 0.5 * (dot(slope, work, size) + dot(gradient, work, size))
        if 1e-5 * terms > value + floor:
            anchor[2 * size] = -1.0
            break
        recorded += advance(state, vectors, columns, 1, max(value, 0.0), history + recorded)
        if state[STATUS] != RUNNING:
            break
    return recorded
