"""The certificate of a fit with an L1 penalty."""

from fastlin_ext.primitives import Doubles, entry, fabs

SLOPE_ROUNDING = 8 * 2.0**-52


@entry
def duality_gap(
    parameters: Doubles,
    gradient: Doubles,
    columns: int,
    outputs: int,
    l1: Doubles,
    l2: Doubles,
    lengths: Doubles,
    loss: float,
    positive: bool,
    squared: bool,
) -> float:
    """A bound on how far the cost is above its minimum. `gradient` is that of `loss` alone.

    The residuals, shrunk until no slope exceeds its L1 penalty, are a point of the dual problem.
    That needs a slope of zero in parameters with no L1 penalty, so theirs counts in full.
    `lengths` has those of the columns, and then that of the first residuals.
    """
    shrink, smooth, product, gap = 1.0, loss, 0.0, 0.0
    for k in range(outputs):
        coef, slope = parameters + k * (columns + 1), gradient + k * (columns + 1)
        terms = lengths[columns]
        for j in range(columns):
            terms += fabs(coef[j]) * lengths[j]
        gap += fabs(slope[columns] * coef[columns])
        for j in range(columns):
            pull = slope[j] + l2[j] * coef[j]
            ideal = max(pull if positive else min(pull, l1[j]), -l1[j])
            ideal = -l1[j] if coef[j] > 0.0 else l1[j] if coef[j] < 0.0 else ideal
            # In a column of huge values, the slope's rounding alone can exceed the penalty.
            pull = ideal if fabs(pull - ideal) <= SLOPE_ROUNDING * lengths[j] * terms else pull
            smooth += 0.5 * l2[j] * coef[j] * coef[j]
            if l1[j] > 0.0:
                excess = -pull if positive else fabs(pull)
                shrink = min(shrink, l1[j] / excess) if excess > l1[j] else shrink
                product += pull * coef[j]
                gap += l1[j] * fabs(coef[j])
            else:
                gap += fabs(pull * coef[j])
    slack = (1.0 - shrink) * (1.0 - shrink if squared else 1.0) * smooth
    return max(gap + shrink * product + slack, 0.0)
