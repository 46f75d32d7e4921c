"""A quadratic plus an L1 penalty, by conjugate gradients that are projected onto an orthant.

A coefficient that would change its sign stops at zero, and a zero moves once its slope exceeds its
penalty (Andrew and Gao, 2007). While no sign changes, these are the steps of plain CG.
"""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.linalg.cg import Product

FIRST_RATE = 0.5  # of a preconditioned direction, before any line search has told better


def projected_cg(
    times: Product,
    inverse: Floats,
    start: Floats,
    slope: Floats,
    l1: Floats,
    positive: Array,
    forcing: float,
    enough: float,
    most_steps: int,
) -> tuple[Floats, bool]:
    """From `start`, where the quadratic has `slope`; `inverse` is that of the Hessian's diagonal.

    Also returns whether the KKT violations fell to `forcing` of the first, or their squared length
    to `enough`.
    """
    coef, slope, rate = start.copy(), slope.copy(), FIRST_RATE
    signed, highest = positive | (l1 > 0), np.where(positive, np.inf, l1)
    step, image, curvature = np.zeros(len(coef)), np.zeros(len(coef)), 1.0
    for turn in range(most_steps):
        nonzero = coef != 0
        signs = np.where(nonzero, np.sign(coef), 1.0 * (slope < -l1) - (slope > highest))
        violations = (slope + l1 * signs) * (signs != 0)
        steepest, signs = violations * inverse, signs * signed
        length = float(violations @ steepest)
        enough = enough if turn else max(enough, forcing**2 * length)
        if length <= enough:
            return coef, True
        direction = max(float(steepest @ image) / curvature, 0.0) * step * nonzero - steepest
        step = _projected(coef, rate * direction, signs)
        if not violations @ step < 0:
            step = _projected(coef, -rate * steepest, signs)
        image = times(step)
        curvature, falling = float(step @ image), np.flatnonzero(step * signs < 0)
        best = -float(violations @ step) / curvature if curvature > 0 else np.inf
        limits = -coef[falling] / step[falling]
        if not 0 < (share := min(best, float(limits.min(initial=np.inf)))) < np.inf:
            break
        coef += share * step
        coef[falling[limits <= share]] = 0.0
        slope += share * image
        rate *= min(max(best, 0.5), 2.0) ** 0.5
        curvature = curvature if curvature > 0 else np.inf
    return coef, False


def _projected(coef: Floats, step: Floats, signs: Floats) -> Floats:
    return np.where((coef + step) * signs < 0, -coef, step)
