"""The evidence that a fit is at its optimum. It alone sets `converged_` and `dual_gap_`.

| Evidence | Where it is enough |
|---|---|
| The error bound of a factor | Least squares on well-conditioned columns. It costs no pass |
| The last correction of a refinement | Other least squares |
| A Newton step that is negligible | Where the inner solver confirms that it sees every direction |
| The duality gap | L1 fits whose slopes' rounding is far below the penalty |
"""

import math
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.tolerances import ACCURACY, EPS


@dataclass(frozen=True, slots=True)
class Certificate:
    holds: bool
    gap: float = 0.0  # the most by which the cost, as a sum over the rows, is above its minimum
    warning: str | None = None  # why it does not hold, and what to do
    final: bool = False  # whether no other route could do better: the steps ran out, say
    unbounded: bool = False  # whether there is no optimum


EXACT = Certificate(True)
UNSETTLED = "Rounding keeps the fit from settling. Add a penalty, or drop nearly collinear columns."


def by_error_bound(rcond: float, spread: float) -> Certificate | None:
    """For a solution from a Cholesky factor, whose coefficients differ in size by `spread`."""
    return EXACT if 2 * EPS * spread <= ACCURACY * rcond else None


def by_refinement(error: Floats, allowed: Floats, size: Floats, rcond: float) -> Certificate:
    """Rounding the coefficients spills into weak directions, which sets a floor to the error."""
    floor = size * max(ACCURACY, min(1e4 * EPS * EPS / rcond, 1.0))
    return EXACT if (error <= np.maximum(allowed, floor)).all() else failed(UNSETTLED)


def by_gap(gap: float, allowed: float) -> Certificate | None:
    return Certificate(True, gap) if gap <= allowed else None


def failed(warning: str | None, gap: float = math.inf, final: bool = False) -> Certificate:
    return Certificate(False, gap, warning, final)
