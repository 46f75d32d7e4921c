"""Ridge for many penalties when columns outnumber rows, from one reduction of the rows' products.

The reduction stops at a tridiagonal matrix, for a third of what eigenvectors would cost.
"""

import functools
from collections.abc import Iterator

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.linalg.qr import r_factor
from fastlin.linalg.tiled import mirrored
from fastlin.linalg.tolerances import LEAST_SPECTRUM_RCOND
from fastlin.solvers.row_space import PANEL_COLUMNS, combined, row_products
from fastlin.solvers.solution import Path
from fastlin_ext import compiled
from fastlin_ext.blas import fortran


class RowSpectrum:
    """vectors @ products @ vectors.T is tridiagonal, for the products of the penalised columns.

    The vectors span what the intercept and the free columns cannot fit. No row may weigh nothing.
    """

    def __init__(self, rows: MemoryRows, l2: Floats, fit_intercept: bool) -> None:
        rows.require_finite()
        self.rows, self.l2 = rows, l2
        self.centre = rows.summary().mean * fit_intercept
        self.roots = np.sqrt(rows.row_weights)
        free = np.column_stack((self.roots * fit_intercept, self._panel(np.flatnonzero(l2 == 0))))
        span = scipy.linalg.orth(free / (np.linalg.norm(free, axis=0) + 1e-300))
        self.free = span.shape[1]
        self.reflectors = lapack.dgeqrf(span)[:2] if self.free else None
        self.by_qr = False
        self._reduce()

    def _panel(self, columns: Array) -> Floats:
        X = self.rows.X.take_columns(columns)
        return X.shifted(None, self.rows.weights, self.centre[columns], np.float64)[:, :-1]

    def panels(self) -> Iterator[tuple[Array, Floats]]:
        """The penalised columns, a few at a time, scaled to a penalty of one."""
        penalised = np.flatnonzero(self.l2)
        for part in np.array_split(
            penalised, len(penalised) // max(self.rows.count, PANEL_COLUMNS) + 1
        ):
            yield part, self._panel(part) / np.sqrt(self.l2[part])

    def _reflected(self, matrix: Floats, side: str, form: str) -> Floats:
        if self.reflectors is None or not matrix.size:
            return matrix
        return np.asarray(
            lapack.dormqr(side, form, *self.reflectors, matrix, 64 * max(matrix.shape))[0]
        )

    def _adopt(self, diagonal: Floats, beside: Floats, vectors: Floats) -> None:
        whole = np.zeros((self.rows.count, len(diagonal)), order="F")
        whole[self.free :] = vectors
        self.vectors = np.ascontiguousarray(self._reflected(whole, "L", "N").T)
        self.diagonal = diagonal
        self.beside = np.append(0.0, beside)

    def _reduce(self) -> None:
        factors = np.divide(1, np.sqrt(self.l2), out=np.zeros(len(self.l2)), where=self.l2 > 0)
        lower = row_products(self.rows, self.centre, factors, self.roots, np.float64)
        rotated = self._reflected(self._reflected(mirrored(lower).T, "L", "T"), "R", "N")
        inner = rotated[self.free :, self.free :]
        size = len(inner)
        vectors = np.eye(len(inner), order="F")
        if size < 2:
            self._adopt(inner.diagonal().copy(), np.zeros(0), vectors)
            return
        packed = inner.copy("F")
        diagonal = np.empty(size)
        (beside, scales) = np.empty((2, size - 1))
        work = np.empty(32 * size), 32 * size, np.zeros(1, np.intc)
        fortran("dsytrd", b"L", size, packed, size, diagonal, beside, scales, *work)
        vectors[1:, 1:] = lapack.dorgqr(packed[1:, :-1], scales, lwork=64 * size)[0]
        self._adopt(diagonal, beside, vectors)

    def suits(self, strength: float) -> bool:
        """Whether the products have the digits for a penalty this weak."""
        needed = LEAST_SPECTRUM_RCOND * self.diagonal.max(initial=0.0) - strength
        if needed <= 0:
            return True
        least = scipy.linalg.eigvalsh_tridiagonal(self.diagonal, self.beside[1:], "i", (0, 0))
        return bool(least[0] >= needed)

    def sharpen(self, strength: float) -> None:
        """Start again without squaring, if a penalty this weak needs that."""
        if self.by_qr or self.suits(strength):
            return
        parts = (self._reflected(panel, "L", "T")[self.free :].T for _, panel in self.panels())
        upper = functools.reduce(r_factor, parts, np.zeros((len(self.diagonal),) * 2))
        vectors, singular, _ = np.linalg.svd(upper.T)
        self._adopt(singular**2, np.zeros(len(singular) - 1), vectors)
        self.by_qr = True

    def solve(self, right: Floats, strength: float) -> Floats:
        """inverse(tridiagonal + strength) @ right"""
        (size, width), solved = right.shape, right.copy()
        matrix = self.diagonal, self.beside, size, strength
        compiled.solve_tridiagonal(*matrix, solved, width, np.empty(size))
        return solved

    def duals(self, strengths: Floats) -> Floats:
        """An array (strengths, targets, rows): the weighted residuals over the strength."""
        targets = (self.rows.labelled - self.centre[len(self.l2) :]) * self.roots[:, None]
        rotated = self.vectors @ targets
        solved = np.array([self.solve(rotated, strength) for strength in strengths])
        return np.tensordot(solved, self.vectors, (1, 0))

    def spare(self, strengths: Floats) -> Floats:
        """An array (strengths, rows): 1 - leverage, over the strength."""
        size, count = self.vectors.shape
        found = np.zeros((len(strengths), count))
        for strength, out in zip(strengths, found, strict=True):
            matrix = self.diagonal, self.beside, size, strength
            compiled.inverse_squares(*matrix, self.vectors, count, out, np.zeros(count))
        return found

    def path(self, strengths: Floats) -> Path | None:
        """None if some column is free, or if a combination of rows would lose digits."""
        if not (self.l2.all() and strengths.all() and self.suits(strengths.min())):
            return None
        amounts = self.duals(strengths) * self.roots
        coef = combined(self.rows, self.centre, amounts.reshape(-1, self.rows.count)) / self.l2
        return Path.through(coef.reshape(len(strengths), -1, len(self.l2)), self.centre)
