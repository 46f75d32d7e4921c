"""Cholesky factors, taken after scaling to a unit diagonal so that units cannot matter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from fastlin.arrays import Array, Floats
from fastlin.linalg.qr import r_factor
from fastlin.linalg.tiled import LEAST_TASK, copy_scaled, factor_lower
from fastlin.linalg.tolerances import DAMPINGS, SINGULAR_RCOND
from fastlin_ext import compiled
from fastlin_ext.blas import factor_in_place, fortran
from fastlin_ext.threads import each

MOST_SMALL = 48  # up to here, calling LAPACK costs more than the arithmetic
LEAST_INVERSE_RCOND = 1e-5  # an explicit inverse loses more digits than two solves


@dataclass(slots=True)
class Cholesky:
    """matrix = (upper * size).T @ (upper * size)"""

    upper: Array  # in float32, if it has no more digits
    size: Floats
    rcond: float  # zero if the matrix is not positive definite
    inverse: Floats | None = None  # of a small matrix, where one product beats two solves

    @staticmethod
    def of(matrix: Array, float32: bool = False) -> Cholesky:
        """Overwrites `matrix`, which must be C-contiguous. Only its lower triangle counts.

        If it has only float32's digits, it is factored in float32, twice as fast.
        """
        count = len(matrix)
        if count <= MOST_SMALL:
            size, inverse = np.empty(count), np.empty(matrix.shape)
            rcond = compiled.small_cholesky(matrix, count, size, inverse) if count else 1.0
            return Cholesky(matrix.T, size, rcond, inverse)
        squares = matrix.diagonal()
        if not squares.min() > 0:
            return Cholesky(matrix, squares, 0.0)
        size = np.sqrt(squares, dtype=np.float64)
        scaled = np.empty_like(matrix, np.float32) if float32 and matrix.itemsize == 8 else matrix
        copy_scaled(matrix, np.zeros(count), 1 / size, 1 / size, scaled)
        pocon: Any = lapack.spocon if float32 else lapack.dpocon
        rcond = float(pocon(scaled.T, 1.0)[0]) if factor_lower(scaled) else 0.0
        return Cholesky(scaled.T, size, max(0.0, rcond))

    @staticmethod
    def damped(matrix: Floats) -> Cholesky:
        """Of a singular matrix, with as little added to its diagonal as gives it a factor."""
        diagonal = matrix.diagonal()
        empty = diagonal < 1e-240  # as where every row's curvature has underflowed
        for damping in DAMPINGS:
            factor = Cholesky.of(plus_diagonal(matrix, damping * diagonal + empty))
            if factor.rcond >= 0.01 * SINGULAR_RCOND:
                break
        return factor

    @staticmethod
    def of_root(root: Floats) -> Cholesky:
        """Of root.T @ root, by QR, which resolves the square of what that product could."""
        size = np.linalg.norm(root, axis=0)
        size[empty := size < 1e-120] = 1.0
        upper = r_factor(root / size, np.diag(DAMPINGS[0] + empty))
        upper = np.asfortranarray(upper * np.sign(upper.diagonal())[:, None])
        return Cholesky(upper, size, float(lapack.dpocon(upper, 1.0)[0]))

    def root(self) -> Floats:
        """R with R.T @ R = the matrix."""
        return np.asarray(np.triu(self.upper) * self.size)

    def whitened(self, rows: Floats) -> Floats:
        """rows @ inverse(R)"""
        return _solve_triangular(self.upper, rows / self.size, b"T")

    def inverse_root(self) -> Floats:
        return self.whitened(np.eye(len(self.size)))

    def solve(self, rows: Floats) -> Floats:
        """rows @ inverse(matrix)"""
        if self.inverse is not None and self.rcond > LEAST_INVERSE_RCOND:
            return np.dot(rows, self.inverse)  # type: ignore[no-any-return]
        if rows.size == len(self.size):  # far quicker for one row
            trsv: Any = blas.dtrsv if self.upper.itemsize == 8 else blas.strsv
            scaled = rows.ravel() / self.size
            unit = 1.0 if self.upper.itemsize == 8 else np.abs(scaled).max() or 1.0
            half = trsv(self.upper, scaled / unit, trans=1, overwrite_x=True)
            return np.asarray(
                trsv(self.upper, half, overwrite_x=True) * (unit / self.size)
            ).reshape(rows.shape)
        return _solve_triangular(self.upper, self.whitened(rows), b"N") / self.size


def _solve_triangular(upper: Floats, rows: Floats, form: bytes) -> Floats:
    """Overwrites `rows` if it can. `upper` is in Fortran's order."""
    rows, size, upper = np.ascontiguousarray(rows), len(upper), upper.astype(np.float64, copy=False)
    if rows.size:
        flat, step = rows.reshape(-1, size), max(4 * int(LEAST_TASK) // size**2, 64)

        def task(some: Floats) -> None:
            shape = size, len(some), np.ones(1)
            fortran("dtrsm", b"L", b"U", form, b"N", *shape, upper, size, some, size)

        each(task, [flat[k : k + step] for k in range(0, len(flat), step)])
    return rows


def plus_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    total = matrix.copy()
    total.ravel()[:: len(total) + 1] += diagonal
    return total


def independent_columns(matrix: Floats, size: Floats, least_pivot: float) -> tuple[Array, Array]:
    """Pivoted Cholesky of matrix / outer(size, size): the columns that it takes, and the rest."""
    count = len(size)
    scaled = np.ascontiguousarray(matrix / size / size[:, None])
    pivots, (rank, failed) = np.arange(1, count + 1, dtype=np.intc), np.zeros((2, 1), np.intc)
    if scaled.diagonal().max(initial=0.0) > least_pivot:
        limit, work = np.full(1, least_pivot), np.empty(2 * count)
        factor_in_place(
            "dpstrf", count, b"L", count, scaled, count, pivots, rank, limit, work, failed
        )
    order = pivots.astype(np.intp) - 1
    return order[: rank[0]], order[rank[0] :]
