"""The lowest and highest value of each coefficient."""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.linalg.tolerances import EPS


@dataclass(frozen=True, slots=True)
class Bounds:
    """The last axis of what its methods take has an entry for each coefficient."""

    ends: Floats  # two contiguous rows, as the kernels take them. An open end is infinite

    @staticmethod
    def of(low: Floats, high: Floats) -> Bounds:
        return Bounds(np.array((low, high)))

    @staticmethod
    def open(size: int) -> Bounds:
        return Bounds(np.array([[-np.inf], [np.inf]]).repeat(size, axis=1))

    @property
    def low(self) -> Floats:
        return self.ends[0, :]

    @property
    def high(self) -> Floats:
        return self.ends[1, :]

    def take(self, places: Array) -> Bounds:
        return Bounds(self.ends.take(places, axis=1))

    def clipped(self, coef: Floats) -> Floats:
        return np.minimum(np.maximum(coef, self.low), self.high)

    def snap(self, coef: Floats, step: Floats | float = 0.0) -> None:
        """Put exactly on its bound what the rounding of a step has left beside it."""
        near = 4 * EPS * (np.abs(step) + np.abs(coef))
        np.copyto(coef, self.low, where=coef - self.low <= near)
        np.copyto(coef, self.high, where=self.high - coef <= near)

    def holds(self, coef: Floats) -> Array:
        return np.asarray((coef <= self.low) | (coef >= self.high))

    def signs(self) -> Floats:
        """That each must have, or zero."""
        return np.where(self.low >= 0, 1.0, -1.0 * (self.high <= 0))

    def share_inside(self, start: Floats, end: Floats) -> float:
        """Of the way from one point to another."""
        beyond = (clipped := self.clipped(end)) != end
        return float(((clipped - start)[beyond] / (end - start)[beyond]).min(initial=1.0))

    def pieces(self, signs: Floats) -> tuple[Floats, Floats]:
        """The ends, where those that have a sign must also keep it."""
        low = np.where(signs > 0, np.maximum(self.low, 0.0), self.low)
        return low, np.where(signs < 0, np.minimum(self.high, 0.0), self.high)


def loose(coef: Floats, bounds: Bounds | None) -> Array:
    """Which are neither zero nor at a bound."""
    return np.asarray((coef != 0) & ~bounds.holds(coef) if bounds else coef != 0)


def violations(coef: Floats, slope: Floats, l1: Floats, bounds: Bounds | None) -> Floats:
    """Of the KKT conditions: how steeply the cost falls as each coefficient moves."""
    if not bounds:
        return np.where(coef != 0, np.abs(slope + l1 * np.sign(coef)), np.abs(slope) - l1)
    up = np.where(coef < bounds.high, -slope - np.where(coef >= 0, l1, -l1), -np.inf)
    return np.maximum(
        up, np.where(coef > bounds.low, slope - np.where(coef <= 0, l1, -l1), -np.inf)
    )
