"""The duality gap of a fit with an L1 penalty, or with bounds."""

from fastlin_ext.kernels.pieces import highest_of, lowest_of, violation_of
from fastlin_ext.primitives import Doubles, entry, fabs, inline


@inline
def gain_at(kink: float, value: float, slope: float, blur: float, l1: float) -> float:
    return slope * (value - kink) + blur * fabs(value - kink) + l1 * (fabs(value) - fabs(kink))


@entry
def duality_gap(
    parameters: Doubles,
    gradient: Doubles,
    columns: int,
    outputs: int,
    l1: Doubles,
    l2: Doubles,
    lengths: Doubles,
    noise: float,
    cost: float,
    bounds: Doubles,
    squared: bool,
) -> float:
    """A bound on how far `cost` is above its minimum, if the intercepts are at their best.

    `gradient` covers the loss and the L2 penalty. Its entries are off by up to `noise` times their
    columns' `lengths`, which always counts against the fit. Two dual points are tried: the
    residuals shrunk until no slope exceeds its L1 penalty, and, given an L2 penalty, as they are.
    """
    shrink, smooth, linear, convex, intercepts = 1.0, cost, 0.0, 0.0, 0.0
    for k in range(outputs):
        coef, slope = parameters + k * (columns + 1), gradient + k * (columns + 1)
        intercepts += fabs(slope[columns]) * (fabs(coef[columns]) + (0.0 if squared else 1.0))
        for j in range(columns):
            blur, lowest, highest = (
                noise * lengths[j],
                lowest_of(bounds, j),
                highest_of(bounds, columns, j),
            )
            endless = max(
                slope[j] if lowest < -1e308 else -1e999, -slope[j] if highest > 1e308 else -1e999
            )
            if endless + blur > l1[j]:
                shrink = min(shrink, l1[j] / (endless + blur))
            smooth -= l1[j] * fabs(coef[j])
            violation = violation_of(coef[j], slope[j], l1[j], lowest, highest) + blur
            if violation > 0.0:
                convex += 0.5 * violation * violation / l2[j] if l2[j] > 0.0 else 1e999
    for k in range(outputs):
        for j in range(columns):  # the most that the linearised cost gains at a kink
            at = k * (columns + 1) + j
            lowest, highest = lowest_of(bounds, j), highest_of(bounds, columns, j)
            slant, blur = shrink * gradient[at], shrink * noise * lengths[j]
            gain = gain_at(min(max(0.0, lowest), highest), parameters[at], slant, blur, l1[j])
            if lowest > -1e308:
                gain = max(gain, gain_at(lowest, parameters[at], slant, blur, l1[j]))
            if highest < 1e308:
                gain = max(gain, gain_at(highest, parameters[at], slant, blur, l1[j]))
            linear += gain
    slack = (1.0 - shrink) * (1.0 - shrink if squared else 1.0) * smooth
    return min(max(min(linear + slack, convex), 0.0) + intercepts, cost)
