"""Proximal Newton along a path of penalties, for one output and dense rows, with no Python.

Gradients cover every column. The Hessian covers a working set, which the strong rule picks
(Tibshirani et al., 2012), and it serves one penalty after another until a new one would pay.
"""

from fastlin_ext.codes import (
    CONVERGED,
    COST,
    COST_UNIT,
    DEBT,
    DECREMENT,
    IMPROVED,
    LEFTOVER,
    LENGTH,
    LOSS,
    MAX_STEPS,
    PATH_SETTLED,
    RUNNING,
    SCORES,
    SHORT_RATE,
    STALE_SCORES,
)
from fastlin_ext.kernels.coordinate import factor_support, minimise_quadratic, support_condition
from fastlin_ext.kernels.dense import curvature_pass, loss_pass, prediction_pass
from fastlin_ext.kernels.gram import gram_pass
from fastlin_ext.kernels.newton import judge_trial, propose_step
from fastlin_ext.kernels.vectors import add_multiple, add_penalty, dot
from fastlin_ext.primitives import (
    Doubles,
    Longs,
    Matrix,
    address,
    entry,
    fabs,
    inline,
    kernel,
    sqrt,
)

LEAST_PATH_RCOND = 1e-8  # below this, the careful solver must look for ties and weak directions
SLOPE_NOISE = 1e-12  # of the root of the loss, for a support that is well conditioned
SPARE_MEMBERS = 30  # zeros that may join the working set at once, or half of the support
NEAR_ENTRY = 0.999  # of its penalty: a slope that the last, unchecked step may push over


@inline
def fresh(offset: Doubles, others: Doubles, rows: int) -> Doubles:
    """A copy of the offsets, which a pass overwrites; or None."""
    for i in range(rows if address(offset) else 0):
        others[i] = offset[i]
    return others if address(offset) else offset


@kernel
def penalised(
    loss: float, point: Doubles, slopes: Doubles, l1: Doubles, l2: Doubles, size: int, out: Doubles
) -> float:
    """The cost, from the loss. `out` gets the loss's slopes plus those of the L2 penalty."""
    for j in range(size):
        out[j] = slopes[j]
        loss += l1[j] * fabs(point[j])
    return loss + add_penalty(out, point, l2, size, 1)


@kernel
def choose_columns(
    point: Doubles,
    slopes: Doubles,
    l1: Doubles,
    reach: Doubles,
    columns: int,
    edge: float,
    out: Longs,
) -> int:
    """The support, and the zeros whose slopes are over `edge` times their penalty, or the top."""
    most = 0
    for j in range(columns):
        most += 1 if point[j] != 0.0 or l1[j] == 0.0 else 0
    most += max(most // 2, SPARE_MEMBERS)
    while True:
        count = 0
        for j in range(columns):
            if reach[j] > 0.0 and (point[j] != 0.0 or not fabs(slopes[j]) < edge * l1[j]):
                out[count], count = j, count + 1
        if count <= most or not 0.0 < edge < 1e99:
            return count
        edge *= 1.1


@kernel
def lacks_a_column(slopes: Doubles, l1: Doubles, reach: Doubles, size: int, chosen: Longs) -> bool:
    """`chosen` rises, and ends with the intercept."""
    place = 0
    for j in range(size - 1):
        if chosen[place] == j:
            place += 1
        elif reach[j] > 0.0 and fabs(slopes[j]) > NEAR_ENTRY * l1[j]:
            return True
    return False


@entry
def update_by_bfgs(
    matrix: Doubles, size: int, step: Doubles, fall: Doubles, image: Doubles
) -> None:
    for j in range(size):
        image[j] = dot(matrix + j * size, step, size)
    old, new = dot(step, image, size), dot(step, fall, size)
    for j in range(size if 0.2 * old < new < 5.0 * old else 0):
        add_multiple(matrix + j * size, fall[j] / new, fall, size)
        add_multiple(matrix + j * size, -image[j] / old, image, size)


@entry
def newton_along_path(
    state: Doubles,
    parameters: Doubles,
    loss: Doubles,
    unit_l1: Doubles,
    unit_l2: Doubles,
    reach: Doubles,
    strengths: Doubles,
    length: int,
    out: Doubles,
    steps: Longs,
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    offset: Doubles,
    shift: Doubles,
    work: Doubles,
    others: Doubles,
    working_weights: Matrix,
    nothing: Matrix,
    unbounded: Doubles,
    edge: float,
    room: int,
    chosen: Longs,
    scratch: Doubles,
) -> int:
    """Fill `out` with the optimum at each strength, and return how many it could vouch for.

    A zero joins the working set once its slope is `edge` times its penalty.
    It can be called again for later strengths. state[LOSS] is negative if `parameters` are new.
    `chosen` holds size + room + 2 numbers, and `scratch` 9 * size + 2 * room * (room + 4).
    """
    rows, columns, size = X.rows, X.columns, X.columns + 1
    slopes, found, gradient = scratch, scratch + size, scratch + 2 * size
    trial, step, best = scratch + 3 * size, scratch + 4 * size, scratch + 5 * size
    l1, l2, then = scratch + 6 * size, scratch + 7 * size, scratch + 8 * size
    coef, counts, members = scratch + 9 * size, chosen + size, chosen + size + 2
    slope, own_l1, own_l2, spare = coef + room, coef + 2 * room, coef + 3 * room, coef + 4 * room
    matrix = spare + 4 * room
    upper = matrix + room * room
    if state[LOSS] < 0.0:
        added = fresh(offset, others, rows)
        state[LOSS] = loss_pass(loss, X, y, weights, shift, parameters, 1, slopes, work, added)
        counts[0] = counts[1] = 0
    count, factored = counts[0], counts[1]
    for k in range(length):
        for j in range(size):
            l1[j], l2[j] = strengths[k] * unit_l1[j], strengths[k] * unit_l2[j]
            factored = 0 if l2[j] else factored
        state[LENGTH] = state[DECREMENT] = 1e999
        state[LEFTOVER], status, steps[k] = 1.0, RUNNING, 0
        while status == RUNNING:
            steps[k] += 1
            state[COST] = penalised(state[LOSS], parameters, slopes, l1, l2, size, gradient)
            # In values read by a pass:
            passing, factoring = (
                rows * (columns + 20.0) + 4.0 * count * count,
                count / 12.0 * count * count,
            )
            price = (rows * (columns + count * (1.0 + count / 24.0)) + factoring) / passing
            drift = 0.0
            for j in range(size if count else 0):
                drift = max(drift, fabs(parameters[j] - then[j]) * reach[j])
            stale: bool = not count or state[DEBT] > price or drift > STALE_SCORES
            if stale or lacks_a_column(slopes, l1, reach, size, chosen):
                count = choose_columns(parameters, slopes, l1, reach, columns, edge, chosen) + 1
                if count > room:
                    return k
                chosen[count - 1], factored, state[DEBT] = columns, 0, 0.0
                row_weights, added = working_weights.doubles, fresh(offset, others, rows)
                bias = parameters + columns
                prediction_pass(SCORES, X, shift, parameters, bias, 1, row_weights, work, added)
                curvature_pass(loss, row_weights, y, weights, shift + columns, work)
                gram_pass(X, chosen, count - 1, nothing, working_weights, shift, matrix, work)
                for j in range(size):
                    then[j] = parameters[j]
            for i in range(count):
                j = chosen[i]
                coef[i], slope[i], own_l2[i] = parameters[j], slopes[j], l2[j]
                own_l1[i] = l1[j] if reach[j] > 0.0 else 1e300  # which holds the intercept at zero
            settled = PATH_SETTLED * state[COST]
            factored = minimise_quadratic(
                matrix,
                count,
                coef,
                slope,
                own_l1,
                own_l2,
                unbounded,
                settled,
                False,
                upper,
                members,
                factored,
                spare,
            )
            if factored < 0 or steps[k] > state[MAX_STEPS]:
                return k
            for j in range(size):
                step[j] = 0.0
            for i in range(count):
                step[chosen[i]] = parameters[chosen[i]] - coef[i]
            status = propose_step(state, parameters, step, trial, gradient, l1, size, 1, reach)
            if status == CONVERGED:
                break
            searching: bool = status == RUNNING
            while searching:
                added = fresh(offset, others, rows)
                value = loss_pass(loss, X, y, weights, shift, trial, 1, found, work, added)
                cost = penalised(value, trial, found, l1, l2, size, gradient)
                searching = judge_trial(state, parameters, step, trial, gradient, l1, size, 1, cost)
                state[DEBT] += 1.0
                if state[IMPROVED]:
                    state[LOSS] = value
                    for j in range(size):
                        best[j] = found[j]
            if not state[SHORT_RATE]:
                return k
            for i in range(count):
                j = chosen[i]
                coef[i], slope[i] = state[SHORT_RATE] * step[j], slopes[j] - best[j]
            if factoring < passing / 2.0:
                update_by_bfgs(matrix, count, coef, slope, spare)
                factored = 0
            for j in range(size):
                parameters[j], slopes[j] = parameters[j] - state[SHORT_RATE] * step[j], best[j]
        if not factored:  # sweeps were enough, but only a factor shows collinear columns
            factored = factor_support(
                matrix, count, coef, own_l2, unbounded, 0.0, upper, members, 0, spare
            )
        if factored < 0:
            return k
        noise = SLOPE_NOISE * sqrt(state[COST_UNIT])
        rcond = support_condition(
            matrix,
            count,
            coef,
            slope,
            own_l1,
            own_l2,
            unbounded,
            noise,
            2,
            upper,
            members,
            factored,
            spare,
        )
        if not rcond > LEAST_PATH_RCOND or lacks_a_column(slopes, l1, reach, size, chosen):
            return k
        for j in range(size):
            out[k * size + j] = trial[j]
        counts[0], counts[1], state[DEBT] = count, factored, max(state[DEBT] - 1.5, 0.0)
    return length
