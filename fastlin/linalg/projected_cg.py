"""A quadratic plus an L1 penalty, by conjugate gradients that are projected onto an orthant.

A coefficient stops at a bound or where it would change its sign, and a zero moves once its slope
exceeds its penalty (Andrew and Gao, 2007). While no sign changes, these are the
steps of plain CG.
"""

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.bounds import Bounds
from fastlin.linalg.cg import Product

FIRST_RATE = 0.5  # of a preconditioned direction, before any line search has told better


def projected_cg(
    times: Product,
    inverse: Floats,
    start: Floats,
    slope: Floats,
    l1: Floats,
    bounds: Bounds | None,
    forcing: float,
    enough: float,
    most_steps: int,
) -> tuple[Floats, bool]:
    """From `start`, where the quadratic has `slope`; `inverse` is that of the Hessian's diagonal.

    Also returns whether the KKT violations fell to `forcing` of the first, or their squared length
    to `enough`.
    """
    coef, slope, rate = start.copy(), slope.copy(), FIRST_RATE
    step, image, curvature = np.zeros(len(coef)), np.zeros(len(coef)), 1.0
    unsigned = np.where(l1 > 0, 0.0, np.inf)
    for turn in range(most_steps):
        loose = coef != 0
        signs = np.where(loose, np.sign(coef), 1.0 * (slope < -l1) - (slope > l1))
        violations = (slope + l1 * signs) * (signs != 0)
        low, high = np.where(signs > 0, -unsigned, -np.inf), np.where(signs < 0, unsigned, np.inf)
        if bounds:
            violations *= np.where(violations > 0, coef > bounds.low, coef < bounds.high)
            low, high = np.maximum(low, bounds.low), np.minimum(high, bounds.high)
            loose &= ~bounds.holds(coef)
        steepest, low, high = violations * inverse, low - coef, high - coef
        length = float(violations @ steepest)
        enough = enough if turn else max(enough, forcing**2 * length)
        if length <= enough:
            return coef, True
        direction = max(float(steepest @ image) / curvature, 0.0) * step * loose - steepest
        step = (rate * direction).clip(low, high)
        if not violations @ step < 0:
            step = (-rate * steepest).clip(low, high)
        image = times(step)
        curvature, moving = float(step @ image), np.flatnonzero(step)
        best = -float(violations @ step) / curvature if curvature > 0 else np.inf
        limits = np.where(step < 0, low, high)[moving] / step[moving]
        if not 0 < (share := min(best, float(limits.min(initial=np.inf)))) < np.inf:
            break
        stopped = moving[limits <= share]
        kinks = coef[stopped] + np.where(step[stopped] < 0, low[stopped], high[stopped])
        coef += share * step
        coef[stopped] = kinks
        if bounds:
            bounds.snap(coef, share * step)
        slope += share * image
        rate *= min(max(best, 0.5), 2.0) ** 0.5
        curvature = curvature if curvature > 0 else np.inf
    return coef, False
