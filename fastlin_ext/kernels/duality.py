"""The duality gap of a fit with an L1 penalty, or with coefficients that must be positive."""

from fastlin_ext.primitives import Doubles, entry, fabs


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
    positive: bool,
    squared: bool,
) -> float:
    """A bound on how far `cost` is above its minimum, if the intercepts are at their best.

    `gradient` covers the loss and the L2 penalty. Its entries are off by up to `noise` times their
    columns' `lengths`, which always counts against the fit. Two dual points are tried: the
    residuals shrunk until no slope exceeds its L1 penalty, and, given an L2 penalty, as they are.
    """
    shrink, smooth, product, penalty, convex, intercepts = 1.0, cost, 0.0, 0.0, 0.0, 0.0
    for k in range(outputs):
        coef, slope = parameters + k * (columns + 1), gradient + k * (columns + 1)
        intercepts += fabs(slope[columns]) * (fabs(coef[columns]) + (0.0 if squared else 1.0))
        for j in range(columns):
            blur = noise * lengths[j]
            feasible = (-slope[j] if positive else fabs(slope[j])) + blur
            if feasible > l1[j]:
                shrink = min(shrink, l1[j] / feasible)
            product += slope[j] * coef[j] + blur * fabs(coef[j])
            penalty += l1[j] * fabs(coef[j])
            balance = slope[j] + (l1[j] if coef[j] > 0.0 else -l1[j])
            violation = fabs(balance) + blur if coef[j] else feasible - l1[j]
            if violation > 0.0:
                convex += 0.5 * violation * violation / l2[j] if l2[j] > 0.0 else 1e999
    smooth -= penalty
    slack = (1.0 - shrink) * (1.0 - shrink if squared else 1.0) * smooth
    return min(max(min(penalty + shrink * product + slack, convex), 0.0) + intercepts, cost)
