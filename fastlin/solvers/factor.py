"""Cholesky factors, taken after scaling to a unit diagonal so that units cannot matter."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from fastlin.arrays import Floats


@dataclass(slots=True)
class Factor:
    """matrix = (upper * size).T @ (upper * size)"""

    upper: Floats
    size: Floats
    rcond: float  # about 1 / the scaled matrix's condition; zero if it is not positive definite

    @staticmethod
    def of(matrix: Floats) -> "Factor":
        """Overwrites `matrix`, which must be symmetric."""
        squares = matrix.diagonal()
        if not (len(squares) and squares.min() > 0):
            return Factor(matrix, squares, float(not len(squares)))
        size = np.sqrt(squares)
        matrix /= size
        matrix /= size[:, None]
        norm = lapack.dlange("1", matrix.T)
        upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
        return Factor(upper, size, 0.0 if failed else max(0.0, lapack.dpocon(upper, norm)[0]))

    def root(self) -> Floats:
        return np.asarray(np.triu(self.upper) * self.size)

    def inverse_root(self) -> Floats:
        return np.asarray(np.triu(lapack.dtrtri(self.upper)[0]) / self.size[:, None])

    def solve(self, rows: Floats) -> Floats:
        """rows @ inverse(matrix)"""
        if not len(self.size):
            return rows
        solved: Floats = lapack.dpotrs(self.upper, (rows / self.size).T, overwrite_b=True)[0].T
        return solved / self.size


def plus_diagonal(matrix: Floats, diagonal: Floats) -> Floats:
    total = matrix.copy()
    total.ravel()[:: len(total) + 1] += diagonal
    return total
