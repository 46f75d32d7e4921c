"""Cholesky factors, taken after scaling to a unit diagonal so that units cannot matter."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from fastlin.arrays import Array, Floats
from fastlin_ext import compiled

MOST_SMALL = 48


@dataclass(slots=True)
class Factor:
    """matrix = (upper * size).T @ (upper * size)"""

    upper: Floats
    size: Floats
    rcond: float  # about the scaled matrix's least eigenvalue; zero if it is not positive definite
    inverse: Floats | None = None  # of a small matrix, where one product beats two solves

    @staticmethod
    def of(matrix: Array, rough: bool = False) -> "Factor":
        """Overwrites `matrix`, which must be C-contiguous. Only its lower triangle counts.

        A `rough` matrix has only float32's digits, so it is factored in float32, twice as fast.
        """
        if len(matrix) <= MOST_SMALL:
            size, inverse = np.empty(len(matrix)), np.empty(matrix.shape)
            return Factor(
                matrix.T, size, compiled.small_cholesky(matrix, len(size), size, inverse), inverse
            )
        squares = matrix.diagonal()
        if not squares.min() > 0:
            return Factor(matrix, squares, 0.0)
        size = np.sqrt(squares, dtype=np.float64)
        scaled = np.empty_like(matrix, np.float32) if rough and matrix.itemsize == 8 else matrix
        compiled.copy_scaled(matrix, np.zeros(len(size)), 1 / size, 1 / size, scaled)
        factorise, condition = (getattr(lapack, "ds"[rough] + name) for name in ("potrf", "pocon"))
        upper, failed = factorise(scaled.T, overwrite_a=True, clean=False)
        rcond = 0.0 if failed else max(0.0, float(condition(upper, 1.0)[0]))
        return Factor(upper.astype(np.float64, copy=False), size, rcond)

    def root(self) -> Floats:
        return np.asarray(np.triu(self.upper) * self.size)

    def inverse_root(self) -> Floats:
        return np.asarray(np.triu(lapack.dtrtri(self.upper)[0]) / self.size[:, None])

    def solve(self, rows: Floats) -> Floats:
        """rows @ inverse(matrix)"""
        if not len(self.size):
            return rows
        if self.inverse is not None and self.rcond > 1e-5:
            return np.dot(rows, self.inverse)  # type: ignore[no-any-return]
        if rows.size == len(self.size):  # far quicker for one row
            half = blas.dtrsv(self.upper, rows.ravel() / self.size, trans=1, overwrite_x=True)
            return (blas.dtrsv(self.upper, half, overwrite_x=True) / self.size).reshape(rows.shape)
        solved: Floats = lapack.dpotrs(self.upper, (rows / self.size).T, overwrite_b=True)[0].T
        return solved / self.size


def plus_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    total = matrix.copy()
    total.ravel()[:: len(total) + 1] += diagonal
    return total
