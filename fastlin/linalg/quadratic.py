"""A quadratic plus an L1 penalty, minimised from its Hessian. `kernels/coordinate.py` says how."""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.bounds import Bounds
from fastlin_ext import compiled


@dataclass(slots=True)
class Quadratic:
    """Its Hessian, and the point that it is at with its gradient there. Both move in place."""

    matrix: Floats
    coef: Floats
    slope: Floats
    bounds: Bounds | None

    def follow(
        self, l1: Floats, l2: Floats, strengths: Floats, enough: float, noise: float | None = None
    ) -> tuple[Floats, Floats]:
        """The minimum for each multiple of the penalties, up to one that does not settle.

        Also the rcond of each one's support. Given the slopes' `noise`, it is zero where other
        solutions are possible, and `enough` is a share of the penalty.
        """
        size, length = len(l1), len(strengths)
        found, rconds = np.empty((length, size)), np.empty(length)
        problem = self.matrix, size, self.coef, self.slope, l1, l2, self.bounds and self.bounds.ends
        rule = enough, noise is None, noise or 0.0
        work = np.empty(size, np.int64), np.empty((size + 6) * size)
        count = compiled.follow_path(*problem, *rule, strengths, length, found, rconds, *work)
        return found[:count], rconds[:count]

    def minimise(self, l1: Floats, l2: Floats, enough: float) -> float:
        """A coordinate that would gain less than `enough` is settled. Returns an rcond."""
        return float(self.follow(l1, l2, np.ones(1), enough)[1].sum())

    def approach(self, l1: Floats, l2: Floats) -> bool:
        """Sweep, which needs no factor. Returns whether that soon came near the minimum."""
        problem = (
            self.matrix,
            len(l1),
            self.coef,
            self.slope,
            l1,
            l2,
            self.bounds and self.bounds.ends,
        )
        enough = 1e-6 * compiled.sweep_coordinates(*problem, 0.0, 0.0)
        gains = (compiled.sweep_coordinates(*problem, enough, 0.0) for _ in range(len(l1) // 40))
        return any(gain <= enough for gain in gains)
