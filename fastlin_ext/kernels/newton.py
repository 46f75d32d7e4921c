"""Newton's method: its stopping rule and its line search (Nocedal and Wright, 2006, chapter 3).

The iteration's scalars live in `state`, which `codes` lays out. Whoever drives it passes a step to
`propose_step`, then evaluates the cost at `trial` for as long as `judge_trial` asks for that.
Steps are subtracted. `gradient` covers the loss and the L2 penalty, and `l1` may be None.
"""

from fastlin_ext.codes import (
    CONVERGED,
    COST,
    COST_ROUNDING,
    COST_UNIT,
    DECREMENT,
    EPSILON,
    IMPROVED,
    LEAST_PACE,
    LEFTOVER,
    LENGTH,
    LONG_COST,
    LONG_RATE,
    LONG_SLOPE,
    LONGEST_RATE,
    NOISE,
    RATE,
    RUNNING,
    SHORT_COST,
    SHORT_RATE,
    SHORT_SLOPE,
    SHRINKAGE,
    STALLED,
    TOLERANCE,
    TRIES,
)
from fastlin_ext.kernels.vectors import dot
from fastlin_ext.primitives import Doubles, address, entry, fabs, kernel, sqrt

MOST_PROBES = 40
MOST_STRETCH = 8.0  # where the loss decays like an exponential, Newton's steps are far too short
ARMIJO = 1e-4  # the share of its promise that a step must keep
SUM_ROUNDING = 8 * 2.0**-52  # of a few terms
ROUNDING_LENGTH = 1e-14
# A step that gains nothing yet is longer than this is crossing a plateau, such as one giant value
# makes. There each step adds about 1 to a score of at most 745.
LONGEST_FINAL_STEP = 1e-5


@kernel
def relative_length(
    step: Doubles, parameters: Doubles, reach: Doubles, size: int, outputs: int
) -> float:
    """The most that a column's `step` moves a margin, beside what that column adds already."""
    longest, rival = 0.0, 1.0 if outputs > 1 else 0.0
    for j in range(size):
        lowest = highest = rival * step[j]
        for k in range(1, outputs):
            lowest, highest = min(lowest, step[k * size + j]), max(highest, step[k * size + j])
        for k in range(outputs):
            own, value = step[k * size + j], parameters[k * size + j]
            if max(highest - own, own - lowest) * reach[j] <= longest:
                continue  # which spares nearly all of the pairs
            for other in range(k if outputs > 1 else 1):
                present = value - rival * parameters[other * size + j]
                change = fabs(own - rival * step[other * size + j]) - SUM_ROUNDING * fabs(value)
                longest = max(longest, change * reach[j] / max(fabs(present) * reach[j], 1.0))
    return longest


@entry
def propose_step(
    state: Doubles,
    parameters: Doubles,
    step: Doubles,
    trial: Doubles,
    gradient: Doubles,
    l1: Doubles,
    size: int,
    outputs: int,
    reach: Doubles,
) -> int:
    """Place the first trial. CONVERGED if the error that it leaves is within the tolerance."""
    decrement, longest, blur = dot(step, gradient, size * outputs), MOST_STRETCH, 0.0
    for at in range(size * outputs if address(l1) else 0):
        value = parameters[at]
        if step[at] != 0.0:
            keeps_sign: bool = value * (value - step[at]) > 0.0  # then no digits need cancel
            fall = fabs(value) - fabs(value - step[at])
            decrement += l1[at % size] * (step[at] * value / fabs(value) if keeps_sign else fall)
            blur += SUM_ROUNDING * l1[at % size] * fabs(step[at])
            if value / step[at] >= 1.0 and at % size < size - 1:  # it must not be pushed past zero
                longest = min(longest, value / step[at])
    length = relative_length(step, parameters, reach, size, outputs)
    # The share of this step that the next would be, going by the last.
    pace = min(max(length / min(state[LENGTH], 1.0), state[LEFTOVER]), 1.0)
    pace = max(pace, state[LEAST_PACE])
    # Coefficients that cancel can be nearly right while the scores are not, so both must be.
    error = pace * max(length, 0.1 * sqrt(max(decrement, 0.0) / state[COST_UNIT]))
    noise = 100.0 * state[NOISE] * state[NOISE] if pace > 0.5 else 0.0
    in_the_noise: bool = decrement <= noise and length < LONGEST_FINAL_STEP

    status, rate = RUNNING, 1.0
    if error <= state[TOLERANCE] or in_the_noise or length < ROUNDING_LENGTH:
        status = CONVERGED
    elif not decrement > max(state[EPSILON], blur):
        status = STALLED
    else:
        rate = min(1.0, MOST_STRETCH * state[COST] / decrement)  # the cost cannot fall below zero
    state[SHRINKAGE] = sqrt(max(decrement, 0.0) / state[DECREMENT])
    state[DECREMENT], state[LENGTH], state[LONGEST_RATE] = decrement, length, longest
    state[SHORT_COST], state[SHORT_SLOPE], state[RATE] = state[COST], -decrement, rate
    state[TRIES] = state[SHORT_RATE] = state[LONG_RATE] = 0.0
    for at in range(size * outputs):
        trial[at] = parameters[at] - rate * step[at]
    return status if decrement == decrement else STALLED


@kernel
def rate_between(state: Doubles) -> float:
    """A guess at the rate with the lowest cost, between one that is short and one that is long."""
    width = state[LONG_RATE] - state[SHORT_RATE]
    curvature = state[LONG_SLOPE] - state[SHORT_SLOPE]
    if not 0.0 < curvature < 1e999:
        return state[SHORT_RATE] + 0.01 * width
    # The two tangents meet at a kink, such as one far-out row makes; or halfway, on a parabola.
    share = (state[LONG_SLOPE] - (state[LONG_COST] - state[SHORT_COST]) / width) / curvature
    if 0.4 < share < 0.6 or not 0.0 < share < 1.0:
        share = min(max(-state[SHORT_SLOPE] / curvature, 0.01), 0.9)
    elif share > 0.9 and state[LONG_COST] > 4.0 * state[SHORT_COST] and state[TRIES] % 2.0 > 0.0:
        share = 0.25  # down an exponential wall, tangents only creep
    return state[SHORT_RATE] + share * width


@entry
def judge_trial(
    state: Doubles,
    parameters: Doubles,
    step: Doubles,
    trial: Doubles,
    gradient: Doubles,
    l1: Doubles,
    size: int,
    outputs: int,
    cost: float,
) -> bool:
    """Take in the cost and gradient at `trial`. Returns whether it has placed another.

    state[IMPROVED] says whether this one is the best so far.
    """
    slope = -dot(step, gradient, size * outputs)
    for at in range(size * outputs if address(l1) else 0):
        if step[at] != 0.0:  # a coefficient that has just reached zero is where it should be
            pull = l1[at % size] if trial[at] > 0.0 else -l1[at % size]
            slope -= step[at] * (pull if trial[at] != 0.0 else -gradient[at])
    rate, decrement, before = state[RATE], state[DECREMENT], state[COST]
    slack = COST_ROUNDING * before + 10.0 * state[NOISE] * (sqrt(before) + state[NOISE])
    lower: bool = cost <= min(before - ARMIJO * rate * decrement, state[SHORT_COST]) + slack
    stretching: bool = rate >= 1.0 and not state[LONG_RATE]
    steep: bool = slope < -decrement * (0.3 / (rate * rate) if stretching else 0.7)
    state[TRIES] += 1.0
    state[IMPROVED] = 1.0 if lower and slope <= 0.9 * decrement else 0.0
    if state[IMPROVED]:
        state[SHORT_RATE], state[SHORT_COST], state[SHORT_SLOPE] = rate, cost, slope
    else:
        state[LONG_RATE], state[LONG_COST], state[LONG_SLOPE] = rate, cost, slope

    content: bool = state[IMPROVED] > 0.0 and not (steep and rate < state[LONGEST_RATE])
    flat: bool = state[SHORT_RATE] >= 1.0 and state[SHORT_SLOPE] > -0.7 * decrement
    if content or (flat and state[LONG_RATE] > 0.0) or state[TRIES] >= MOST_PROBES:
        state[LEFTOVER] = 1.0 if state[TRIES] > 1.0 else fabs(slope) / decrement
        state[SHRINKAGE] = max(state[SHRINKAGE], state[LEFTOVER])
        state[COST] = state[SHORT_COST]
        return False
    state[RATE] = rate_between(state) if state[LONG_RATE] else min(2.0 * rate, state[LONGEST_RATE])
    for at in range(size * outputs):
        trial[at] = parameters[at] - state[RATE] * step[at]
    return True
