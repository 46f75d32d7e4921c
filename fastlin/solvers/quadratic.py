"""A quadratic plus an L1 penalty, minimised exactly.

Coordinate descent finds the nonzero coefficients quickly but their values slowly, above all on
correlated columns. Once their signs are known the problem is linear, so Newton's step finishes it
(Lee, Battle, Raina and Ng, 2007).
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.design import stacked_triangle
from fastlin.solvers.basis import LEAST_RCOND, least_length
from fastlin.solvers.factor import Factor, plus_diagonal
from fastlin_ext import compiled

MOST_ROUNDS = 300


@dataclass
class Quadratic:
    """Its Hessian, and the point that it is at with its gradient there. Both move in place."""

    matrix: Floats
    coef: Floats
    slope: Floats
    positive: bool
    root: Floats | None = None  # of the matrix, by QR, if it is too ill conditioned to factor
    rcond: float = 1.0  # of the last factor

    def _sweep(self, l1: Floats, l2: Floats, enough: float, most_sweeps: int) -> int:
        arguments = len(l1), self.coef, self.slope, l1, l2, self.positive, enough, most_sweeps
        return int(compiled.sweep_coordinates(self.matrix, *arguments))

    def _move(self, columns: Array, values: Floats) -> None:
        change = np.zeros(len(self.coef))
        change[columns] = values - self.coef[columns]
        self.slope += self.matrix @ change if self.root is None else self.root @ change @ self.root
        self.coef[columns] = values

    def _newton(self, l1: Floats, l2: Floats) -> bool:
        """Step towards the best point with these signs. Returns whether it got there."""
        support = np.flatnonzero(self.coef)
        if not len(support):
            return True
        matrix = plus_diagonal(self.matrix.take(support, 0).take(support, 1), l2[support])
        factor = Factor.of(matrix.copy())
        self.rcond, root = factor.rcond, None
        if self.root is not None:
            size = np.sqrt(matrix.diagonal())
            root = stacked_triangle(
                self.root[:, support], np.diag(np.hypot(np.sqrt(l2[support]), 1e-14 * size))
            )
            factor = Factor(np.asfortranarray(root / size), size, 1e-14)
        for damping in 1e-13, 1e-9:
            if factor.rcond < 1e-14:
                factor = Factor.of(plus_diagonal(matrix, damping * matrix.diagonal()))
        if not factor.rcond:
            return False
        coef, weights = self.coef[support], l1[support]
        pull = self.slope[support] + l2[support] * coef
        step = -factor.solve(pull + weights * np.sign(coef))
        crossing = ((weights > 0) | self.positive) & (np.sign(coef + step) != np.sign(coef))
        if not crossing.any():
            self._move(support, coef + step)
            return True
        # The first zero is sure to gain. Going further, held at each zero, may gain more.
        zeros = np.divide(-coef, step, out=np.full(len(coef), np.inf), where=crossing)
        lengths = np.append(zeros.min(), [t for t in (1 / 16, 1 / 4, 1 / 2, 1) if t > zeros.min()])[
            :, None
        ]
        ends = np.where(zeros <= lengths, 0.0, coef + lengths * step)
        moves = ends - coef
        bends = moves @ matrix * moves if root is None else np.square(moves @ root.T)
        costs = moves @ pull + 0.5 * bends.sum(axis=1) + (np.abs(ends) - np.abs(coef)) @ weights
        self._move(support, ends[costs.argmin()])
        return False

    def minimise(self, l1: Floats, l2: Floats, enough: float) -> None:
        """Until sweeps after a whole Newton step change no sign, or gain less than `enough`."""
        sweeps = 10 + len(l1) // 50
        self._sweep(l1, l2, 1e10 * enough, sweeps)
        for _ in range(MOST_ROUNDS):
            # A sweep would undo the zero that a short step has just reached, and zigzag.
            arrived = any(self._newton(l1, l2) for _ in range(8))
            signs = np.sign(self.coef)
            done = self._sweep(l1, l2, enough, sweeps)
            if arrived and (done == 1 or (signs == np.sign(self.coef)).all()):
                return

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
