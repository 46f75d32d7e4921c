"""QR, which keeps the digits that a Gram matrix would lose."""

import numpy as np
import scipy.linalg

from fastlin.arrays import Array, Floats


def r_factor(*parts: Floats, columns: int | None = None) -> Floats:
    """The R factor of the parts, stacked. Applied to R factors, it is TSQR (Demmel et al., 2012).

    Only the first `columns` are reduced. The others are targets, which are only rotated.
    """
    matrix = np.vstack(parts)
    if columns is None or matrix.shape[1] < 2 * columns:
        return np.asarray(np.linalg.qr(matrix, mode="r"))[:columns]
    q, r = np.linalg.qr(matrix[:, :columns])
    return np.hstack((r, q.T @ matrix[:, columns:]))


def graded_qr(matrix: Floats) -> tuple[Floats, Floats, Array]:
    """Pivoted QR. It keeps rows of very different sizes accurate if the largest come first."""
    order = np.argsort(-np.abs(matrix).max(axis=1, initial=0.0), kind="stable")
    q, r, pivots = scipy.linalg.qr(matrix[order], mode="economic", pivoting=True)
    return np.asarray(q[np.argsort(order)]), np.asarray(r), pivots


def right_inverse(matrix: Floats) -> Floats:
    """The pseudo-inverse of a matrix with independent rows."""
    q, r, pivots = graded_qr(matrix.T)
    return np.asarray(scipy.linalg.solve_triangular(r, q.T).T[:, np.argsort(pivots)])
