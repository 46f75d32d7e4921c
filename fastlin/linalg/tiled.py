"""Products and Cholesky factors on all threads, by tiles of the result (Buttari et al., 2009).

BLAS's own threads would change the bits, and spin on our cores. Tiles depend on the shape alone.
"""

import operator
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin_ext import compiled
from fastlin_ext.blas import fortran
from fastlin_ext.threads import each, fold, job_threads

LEAST_SIDE, MOST_TILES = 170, 10  # along a side. Smaller tiles spend their time packing
LEAST_VECTOR = 150_000  # numbers
PANEL = 256  # columns of a Cholesky factor that are found before the others are updated
LEAST_TASK, LEAST_COPY = 2e6, 2e5  # multiplications, and values


def _cuts(size: int, count: float) -> list[slice]:
    count = max(int(count), 1)
    edges = [*((size * k // count) & -16 for k in range(count)), size]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _step(matrix: Array) -> int:
    """What BLAS calls the leading dimension."""
    return max(max(matrix.strides) // matrix.itemsize, min(matrix.shape))


def _add_gram(lower: Array, factor: float, tile: Array, by_rows: bool) -> None:
    """lower += factor * tile.T @ tile, where the rows of `tile` are contiguous or its columns."""
    kind, (depth, size) = "d" if tile.itemsize == 8 else "s", tile.shape
    alpha, one = np.array([[factor], [1.0]], tile.dtype)
    step = _step(tile) if depth > 1 or not by_rows else size
    plain, turned = (b"N", b"T") if by_rows else (b"T", b"N")

    def task(pair: tuple[slice, slice]) -> None:
        out, left, right = lower[pair], tile[:, pair[1]], tile[:, pair[0]]
        result = one, out, _step(lower)
        if pair[0] == pair[1]:
            fortran(f"{kind}syrk", b"U", plain, len(out), depth, alpha, left, step, *result)
        else:
            shape = *out.shape[::-1], depth
            fortran(f"{kind}gemm", plain, turned, *shape, alpha, left, step, right, step, *result)

    cuts = _cuts(size, min(size / LEAST_SIDE, MOST_TILES))
    below = [(rows, columns) for k, rows in enumerate(cuts) for columns in cuts[:k]]
    each(task, below + [(cut, cut) for cut in cuts])


def sum_of_grams(tiles: Iterable[Array]) -> Array:
    """The lower triangle of the sum of tile.T @ tile over contiguous tiles, in their precision."""
    lower = None
    for tile in tiles:
        if lower is None:
            lower = np.zeros((tile.shape[1], tile.shape[1]), tile.dtype)
        _add_gram(lower, 1.0, tile, tile.flags.c_contiguous)
    assert lower is not None
    return lower


def factor_lower(matrix: Array) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if it has none."""
    kind, size = "d" if matrix.itemsize == 8 else "s", len(matrix)
    failed, one = np.zeros(1, np.intc), np.ones(1, matrix.dtype)
    for cut in _cuts(size, size / PANEL if size > 3 * PANEL else 1):
        corner, below = matrix[cut, cut], matrix[cut.stop :, cut]
        fortran(f"{kind}potrf", b"U", len(corner), corner, size, failed)
        if failed[0]:
            return False
        if not len(below):
            break

        def divide(rows: Array, corner: Array = corner) -> None:
            shape = len(corner), len(rows)
            fortran(f"{kind}trsm", b"L", b"U", b"T", b"N", *shape, one, corner, size, rows, size)

        each(divide, [below[rows] for rows in _cuts(len(below), len(below) / 128)])
        _add_gram(matrix[cut.stop :, cut.stop :], -1.0, below.T, False)
    return True


def product(left: Array, right: Array) -> Array:
    """left @ right"""
    count = min(left.size * right.shape[1] / LEAST_TASK, max(len(left), right.shape[1]) / 32, 64)
    if count < 2:
        return np.asarray(left @ right)
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    if len(left) > right.shape[1]:
        each(lambda cut: np.matmul(left[cut], right, out=out[cut]), _cuts(len(left), count))
    else:
        each(
            lambda cut: np.matmul(left, right[:, cut], out=out[:, cut]), _cuts(out.shape[1], count)
        )
    return out


def copy_scaled(matrix: Array, shift: Array, factors: Array, roots: Array, out: Array) -> None:
    """out = (matrix - shift) * factors * roots[:, None]"""
    if out.size < 2 * LEAST_COPY:
        compiled.copy_scaled(matrix, shift, factors, roots, out)
        return

    def task(cut: slice) -> None:
        compiled.copy_scaled(matrix[cut], shift, factors, roots[cut], out[cut])

    each(task, _cuts(len(out), min(out.size / LEAST_COPY, len(out) / 64, 32)))


def mirrored(lower: Array) -> Floats:
    """The symmetric matrix with this lower triangle."""
    gram, size = np.empty(lower.shape), len(lower)
    cuts = _cuts(size, min(gram.size / LEAST_COPY, 32))[::-1]
    each(lambda cut: compiled.mirror(lower, cut.start, cut.stop, gram), cuts)
    return gram


def _pieces(size: int) -> list[slice]:
    return _cuts(size, min(size / LEAST_VECTOR, 16))


def combine(out: Floats, kept: float, factor: float, source: Floats) -> None:
    """out = kept * out + factor * source, for contiguous arrays."""
    if out.size < 2 * LEAST_VECTOR:
        compiled.combine(out, kept, factor, source, out.size)
        return
    a, b = out.reshape(-1), source.reshape(-1)
    each(lambda cut: compiled.combine(a[cut], kept, factor, b[cut], len(a[cut])), _pieces(len(a)))


def dot(left: Floats, right: Floats) -> float:
    if left.size < 2 * LEAST_VECTOR:
        return float(np.vdot(left, right))
    a, b = left.reshape(-1), right.reshape(-1)
    return float(fold(lambda cut: a[cut] @ b[cut], _pieces(len(a)), operator.add, job_threads()))
