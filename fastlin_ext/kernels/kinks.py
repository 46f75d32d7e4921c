"""The interior-point method's arithmetic for each kink. `solvers/interior_point.py` has the loop.

At the optimum DUAL * BELOW and ROOM * ABOVE are zero. A step aims at `centre` times their sizes.
"""

from fastlin_ext.codes import (
    ABOVE,
    ABOVE_SIZE,
    ABOVE_STEP,
    BELOW,
    BELOW_SIZE,
    BELOW_STEP,
    CURVATURE,
    DUAL,
    DUAL_STEP,
    KINK_WEIGHT,
    PULL,
    ROOM,
)
from fastlin_ext.primitives import Doubles, entry


@entry
def kink_curvatures(state: Doubles, count: int) -> None:
    dual, room = state + DUAL * count, state + ROOM * count
    above, below = state + ABOVE * count, state + BELOW * count
    weight, curvature = state + KINK_WEIGHT * count, state + CURVATURE * count
    for i in range(count):
        curvature[i] = weight[i] * dual[i] * room[i] / (above[i] * dual[i] + below[i] * room[i])


@entry
def kink_pulls(state: Doubles, count: int, centre: float) -> None:
    """The right side of the normal equations. The steps get what they would be with no move.

    With a `centre`, this is the corrector, which takes in the predictor's terms of second order.
    """
    dual, room = state + DUAL * count, state + ROOM * count
    above, below = state + ABOVE * count, state + BELOW * count
    weight, curvature = state + KINK_WEIGHT * count, state + CURVATURE * count
    up, down = state + ABOVE_STEP * count, state + BELOW_STEP * count
    over, under = state + ABOVE_SIZE * count, state + BELOW_SIZE * count
    pull, dual_step, trust = state + PULL * count, state + DUAL_STEP * count, 1.0 if centre else 0.0
    for i in range(count):
        rise = (centre * over[i] + trust * dual_step[i] * up[i]) / room[i] - above[i]
        fall = (centre * under[i] - trust * dual_step[i] * down[i]) / dual[i] - below[i]
        up[i], down[i] = rise, fall
        pull[i] = weight[i] * dual[i] + curvature[i] * (fall - rise)


@entry
def kink_steps(state: Doubles, count: int, moves: Doubles, lengths: Doubles) -> None:
    """Given how the scores move. `lengths` gets how far the primal and the dual variables can go,
    and the gap there or at a whole step."""
    dual, room = state + DUAL * count, state + ROOM * count
    above, below = state + ABOVE * count, state + BELOW * count
    weight, curvature = state + KINK_WEIGHT * count, state + CURVATURE * count
    dual_step = state + DUAL_STEP * count
    up, down = state + ABOVE_STEP * count, state + BELOW_STEP * count
    primal_rate = dual_rate = 1e-9
    for i in range(count):
        change = curvature[i] / weight[i] * (down[i] - up[i] - moves[i])
        lower, upper = change / dual[i], change / room[i]
        dual_step[i], up[i], down[i] = change, up[i] + above[i] * upper, down[i] - below[i] * lower
        dual_rate = max(dual_rate, max(upper, -lower))
        primal_rate = max(primal_rate, max(-up[i] / above[i], -down[i] / below[i]))
    lengths[0], lengths[1], gap = 1.0 / primal_rate, 1.0 / dual_rate, 0.0
    along, across = min(lengths[0], 1.0), min(lengths[1], 1.0)
    for i in range(count):
        under = (dual[i] + across * dual_step[i]) * (below[i] + along * down[i])
        gap += weight[i] * (under + (room[i] - across * dual_step[i]) * (above[i] + along * up[i]))
    lengths[2] = gap


@entry
def kink_advance(state: Doubles, count: int, along: float, across: float) -> float:
    """Returns the duality gap."""
    dual, room = state + DUAL * count, state + ROOM * count
    above, below = state + ABOVE * count, state + BELOW * count
    weight, dual_step = state + KINK_WEIGHT * count, state + DUAL_STEP * count
    up, down, gap = state + ABOVE_STEP * count, state + BELOW_STEP * count, 0.0
    for i in range(count):
        dual[i], room[i] = dual[i] + across * dual_step[i], room[i] - across * dual_step[i]
        above[i], below[i] = above[i] + along * up[i], below[i] + along * down[i]
        gap += weight[i] * (dual[i] * below[i] + room[i] * above[i])
    return gap
