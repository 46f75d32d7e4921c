"""A quadratic plus an L1 penalty, minimised exactly. `kernels/coordinate.py` says how."""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.rows import stacked_triangle
from fastlin.solvers.basis import LEAST_RCOND, least_length
from fastlin.solvers.factor import Factor
from fastlin_ext import compiled

MOST_ROUNDS = 300


@dataclass(slots=True)
class Quadratic:
    """Its Hessian, and the point that it is at with its gradient there. Both move in place."""

    matrix: Floats
    coef: Floats
    slope: Floats
    positive: bool
    root: Floats | None = None  # of the matrix, by QR, if it is too ill conditioned to factor
    rcond: float = 1.0  # of the Hessian in the nonzero coefficients

    def follow(
        self, l1: Floats, l2: Floats, strengths: Floats, enough: float, exact: bool = False
    ) -> Floats:
        """The minimum for each multiple of the penalties, up to one that is ill conditioned."""
        size, length = len(l1), len(strengths)
        found, conditions = np.empty((length, size)), np.empty(length)
        problem = self.matrix, size, self.coef, self.slope, l1, l2, self.positive
        work = np.empty(size, np.int64), np.empty((size + 6) * size)
        count = compiled.follow_path(
            *problem, enough, exact, strengths, length, found, conditions, *work
        )
        self.rcond = conditions[min(count, length - 1)]
        return found[:count]

    def approach(self, l1: Floats, l2: Floats) -> bool:
        """Sweep, which needs no factor. Returns whether that soon came near the minimum."""
        problem = self.matrix, len(l1), self.coef, self.slope, l1, l2, self.positive
        enough = 1e-6 * compiled.sweep_coordinates(*problem, 0.0, 0.0)
        gains = (compiled.sweep_coordinates(*problem, enough, 0.0) for _ in range(len(l1) // 40))
        return any(gain <= enough for gain in gains)

    def minimise(self, l1: Floats, l2: Floats, enough: float) -> None:
        """A coordinate that would gain less than `enough` is settled."""
        if self.root is None:
            self.follow(l1, l2, np.ones(1), enough, exact=True)
            return
        problem = self.matrix, len(l1), self.coef, self.slope, l1, l2, self.positive
        for rounds in range(MOST_ROUNDS):
            before = self.coef.copy()
            compiled.sweep_coordinates(*problem, enough, 0.0)
            if rounds and (np.sign(before) == np.sign(self.coef)).all():
                break
            self._newton_on_root(self.root, l1, l2)
            if np.sum((self.root @ (self.coef - before)) ** 2) <= 1e6 * enough:
                break  # columns that tie would trade places for ever

    def _newton_on_root(self, root: Floats, l1: Floats, l2: Floats) -> None:
        size, support = len(l1), np.flatnonzero(self.coef)
        count = len(support)
        floor = 1e-14 * np.sqrt(self.matrix.diagonal()[support])
        upper = np.empty((count, size))
        moved = self.coef.copy()
        damping = np.diag(np.hypot(np.sqrt(l2[support]), floor))
        upper[:, :count] = stacked_triangle(root[:, support], damping)
        factor = (upper, size, support.astype(np.int64), count)
        work = np.empty(3 * size)
        compiled.newton_on_support(*factor, moved, self.slope, l1, l2, self.positive, work)
        self._move(support, moved[support])
        self.rcond = 0.0

    def _move(self, columns: Array, values: Floats) -> None:
        change = np.zeros(len(self.coef))
        change[columns] = values - self.coef[columns]
        self.slope += self.matrix @ change if self.root is None else self.root @ change @ self.root
        self.coef[columns] = values

    def shorten(self, l1: Floats, l2: Floats, metric: Floats) -> None:
        """Move to the shortest of the minima, which tie only among columns with no L2 penalty."""
        size = np.sqrt(self.matrix.diagonal())
        on_edge = np.abs(self.slope) >= l1 * (1 - 1e-7)
        if self.positive:
            on_edge &= self.slope <= 1e-9 * size * np.abs(self.coef * size).max(initial=0.0)
        columns = np.flatnonzero((on_edge | (self.coef != 0)) & (l2 == 0) & (size > 0))
        matrix = self.matrix[np.ix_(columns, columns)]
        if not self.coef[columns].any() or Factor.of(matrix.copy()).rcond > LEAST_RCOND:
            return
        size, metric, coef = size[columns], metric[columns], self.coef[columns]
        values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
        root = vectors[:, values > 4e-15 * values[-1]].T * size
        signs = (
            np.ones(len(columns))
            if self.positive
            else -np.sign(self.slope[columns]) * (l1[columns] > 0)
        )
        allowed = np.ones(len(columns), bool)
        while np.count_nonzero(allowed) >= len(root):
            shortest = np.zeros(len(columns))
            try:
                shortest[allowed] = (
                    least_length((root / metric)[:, allowed], (root @ coef)[None])[0]
                    / metric[allowed]
                )
            except np.linalg.LinAlgError:
                return
            effects, noise = shortest * size, 1e-10 * np.abs(coef * size).max()
            if (effects * signs).min() > -noise:
                shortest[np.abs(effects) < noise] = 0.0
                if np.abs(root @ (shortest - coef)).max() < 10 * noise:
                    self._move(columns, shortest)
                return
            allowed[(effects * signs).argmin()] = False
