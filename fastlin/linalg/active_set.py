"""Least squares with an L1 penalty or with bounds, by QR of the columns that are in use.

This is the active-set method of Lawson and Hanson (1974), with signs (Osborne, Presnell and
Turlach, 2000). It never forms a Hessian, so it keeps its digits on nearly collinear columns.
"""

from typing import Literal

import numpy as np
from scipy.linalg import qr, qr_delete, qr_insert, solve_triangular

from fastlin.arrays import Floats
from fastlin.linalg.bounds import Bounds, loose, violations
from fastlin.linalg.tolerances import EDGE, EPS, ROUNDING


class ActiveSet:
    """Minimises |residual + root @ (coef - start)|**2 / 2 + l1 @ |coef|, within bounds."""

    def __init__(
        self, root: Floats, residual: Floats, start: Floats, l1: Floats, bounds: Bounds
    ) -> None:
        self.root, self.residual, self.start, self.bounds = root, residual, start, bounds
        lengths = np.linalg.norm(root, axis=0)
        self.lengths = np.where(lengths > 0, lengths, 1.0)
        self.columns, self.l1 = root / self.lengths, l1 / self.lengths
        self.signed = l1 > 0
        self.signs = np.sign(start) * self.signed
        nonzero = np.flatnonzero(loose(start, bounds))
        self.q, upper, order = qr(self.columns[:, nonzero], pivoting=True)
        rank = np.count_nonzero(np.abs(upper.diagonal()) > ROUNDING * np.sqrt(len(nonzero)))
        self.upper, self.support = upper[:, :rank], nonzero[order[:rank]]
        # What depends on the others starts again as near zero as it may.
        self.coef = np.where(bounds.holds(start), start, bounds.clipped(0 * start))
        self.coef[self.support] = start[self.support]
        self.slope = np.zeros(len(start))  # of the squares, over each column's length
        self.noise = 0.0  # in those slopes

    def _solve(self, right: Floats, transposed: bool = False) -> Floats:
        count = len(self.support)
        if not count:
            return right[:0]
        square = np.asarray(self.upper[:count], np.float64)
        form: Literal["N", "T"] = "T" if transposed else "N"
        return np.asarray(solve_triangular(square, right[:count], form, check_finite=False))

    def _move(self, change: Floats, most: float) -> float:
        """Go `most` times along `change`, or until a coefficient reaches a kink and leaves."""
        support, change = self.support, change / self.lengths[self.support]
        low, high = (end[support] for end in self.bounds.pieces(self.signs))
        kinks, moving = np.where(change < 0, low, high), np.flatnonzero(change)
        limits = (kinks - self.coef[support])[moving] / change[moving]
        share = min(float(limits.min(initial=np.inf)), most)
        if np.isfinite(share):
            self.coef[support] = (self.coef[support] + share * change).clip(low, high)
        if share < most:
            place = moving[limits.argmin()]
            self.coef[support[place]] = kinks[place]
            self.q, self.upper = qr_delete(self.q, self.upper, place, 1, "col", check_finite=False)
            self.support = np.delete(support, place)
        return share

    def _settle(self) -> None:
        """Reach the minimum over the support, and find every slope there."""
        share = 0.0
        while share < 1:
            residual = (self.residual + self.root @ (self.coef - self.start)) @ self.q
            pull = self._solve((self.l1 * self.signs)[self.support], transposed=True)
            share = self._move(-self._solve(residual[: len(pull)] + pull), 1.0)
        # At the exact minimum, which the rounded coefficients may miss by far more than `l1`.
        residual[: len(pull)] = -pull
        self.slope = self.q @ residual @ self.columns
        self.noise = 4 * EPS * float(np.linalg.norm(residual))

    def _enter(self, j: int) -> None:
        column, value, slope = self.columns[:, j], self.coef[j], self.slope[j]
        way = -np.sign(slope + self.l1[j] * np.sign(value))
        self.signs[j] = (np.sign(value) or way) * self.signed[j]
        rotated = column @ self.q
        made_of = self._solve(rotated)
        if np.linalg.norm(rotated[len(made_of) :]) <= ROUNDING * (1 + np.abs(made_of).sum()):
            # It adds nothing new, but may replace a column whose penalty is higher.
            made_of[np.abs(made_of) <= ROUNDING * np.abs(made_of).max(initial=0.0)] = 0.0
            saved = way * made_of * (self.l1 * self.signs)[self.support]
            if saved.sum() <= way * self.signs[j] * self.l1[j] + EDGE * np.abs(saved).sum():
                return
            kink = self.bounds.pieces(self.signs)[int(way > 0)][j]
            share = self._move(-way * made_of, room := abs(kink - value) * self.lengths[j])
            self.coef[j] = value + way * share / self.lengths[j] if share < room else kink
            if share == room < np.inf:
                return
        last = len(self.support)
        self.q, self.upper = qr_insert(self.q, self.upper, column, last, "col", check_finite=False)
        self.support = np.append(self.support, j)

    def violations(self) -> Floats:
        """By how much each slope exceeds its penalty (the KKT conditions)."""
        return violations(self.coef, self.slope, self.l1, self.bounds)

    def minimise(self) -> bool:
        """Returns whether it reached the minimum."""
        refused = np.zeros(len(self.coef), bool)
        self._settle()
        for _ in range(10 * len(self.coef) + 50):
            gains = self.violations() - self.noise - ROUNDING * self.l1
            gains[refused] = gains[self.support] = 0.0
            if gains[j := int(gains.argmax())] <= 0:
                return True
            self._enter(j)
            self._settle()
            refused &= j not in self.support
            refused[j] = True
        return False
