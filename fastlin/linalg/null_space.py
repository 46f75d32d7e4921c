"""Combinations of columns that are zero, and the minimum-norm solution along them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from fastlin.arrays import Array, Floats
from fastlin.linalg.active_set import ActiveSet
from fastlin.linalg.bounds import Bounds
from fastlin.linalg.cholesky import Cholesky, independent_columns, plus_diagonal
from fastlin.linalg.qr import graded_qr, right_inverse
from fastlin.linalg.tolerances import GRAM_NOISE, GRAM_ZERO

MOST_DUAL_STEPS = 200
NORM_WEIGHT = 1e-9  # beside the effects, which then move by its square
MOST_WEIGHTINGS = 6  # each is scaled by the last one's norm
MOST_WEIGHTED = 2000  # columns, which take some seconds


def _groups(matrix: Any, rows: Array | None = None) -> Iterator[tuple[Array, Array]]:
    """Some rows of a matrix, in groups that share no column, with the groups' columns.

    They are solved apart, or rounding would link columns in very different units.
    """
    rows = np.arange(matrix.shape[0]) if rows is None else rows
    linked = scipy.sparse.csr_array(matrix[rows] != 0, dtype=np.float64)
    count, groups = connected_components(linked @ linked.T, directed=False)
    for group in range(count):
        yield rows[groups == group], np.unique(linked[groups == group].indices)


def orthonormal(vectors: Any) -> Any:
    """Sparse orthonormal rows, which span these sparse ones."""
    parts = []
    for rows, columns in _groups(vectors):
        basis = scipy.sparse.csr_array(graded_qr(vectors[rows][:, columns].toarray().T)[0].T)
        entries = basis.data, columns[basis.indices], basis.indptr
        parts.append(scipy.sparse.csr_array(entries, shape=(len(rows), vectors.shape[1])))
    return scipy.sparse.vstack(parts, format="csr")


@dataclass(slots=True)
class NullSpace:
    """Scores depend on the coefficients of `columns` through coef[columns] @ effects.T alone.

    `effects` has a row for each independent one among them.
    """

    columns: Array
    effects: Floats
    lengths: Floats | None = None  # of all the columns

    @staticmethod
    def of_vectors(vectors: Floats, own: Array) -> NullSpace:
        """Each null vector has a one in its `own` column, where the others have zeros."""
        involved = np.asarray(vectors.any(axis=0))
        involved[own] = False
        independent = np.flatnonzero(involved)
        effects = np.hstack((np.eye(len(independent)), -vectors[:, independent].T))
        return NullSpace(np.concatenate((independent, own)), effects)

    @staticmethod
    def _of_fits(made_of: Floats, independent: Array, rest: Array, size: Floats) -> NullSpace:
        """`made_of` gives each of the `rest` in the `independent` columns, all at a length of 1."""
        vectors = np.zeros((len(rest), len(size)))
        vectors[:, independent] = -made_of * size[rest, None] / size[independent]
        return replace(NullSpace.of_vectors(vectors, rest), lengths=size)

    @staticmethod
    def of_gram(gram: Floats) -> NullSpace | None:
        """What a Gram matrix takes for zero, which may be merely small. None if nothing is."""
        size = np.sqrt(gram.diagonal())
        independent, rest = independent_columns(gram, size, GRAM_ZERO)
        if not len(rest):
            return None
        factor = Cholesky.of(gram[np.ix_(independent, independent)])
        made_of = (
            factor.solve(gram[np.ix_(rest, independent)]) * size[independent] / size[rest, None]
        )
        return NullSpace._of_fits(made_of * (np.abs(made_of) > GRAM_NOISE), independent, rest, size)

    @staticmethod
    def of_columns(matrix: Floats) -> NullSpace | None:
        """By QR, for a matrix of `effects`, whose entries have about 12 digits."""
        size, noise = np.linalg.norm(matrix, axis=0), 0.1 * GRAM_ZERO
        upper, order = scipy.linalg.qr(matrix / size, mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(upper.diagonal()) > noise)
        if rank == len(size):
            return None
        rest = upper[:rank, rank:] * (np.abs(upper[:rank, rank:]) > noise)
        made_of = scipy.linalg.solve_triangular(upper[:rank, :rank], rest).T
        made_of *= np.abs(made_of) > noise * np.abs(made_of).max(axis=1, keepdims=True)
        return NullSpace._of_fits(made_of, order[:rank], order[rank:], size)

    def spreader(self, metric: Floats) -> Floats:
        """M, such that effects @ M are the coefficients with the least |coef * metric|."""
        metric = metric[self.columns]
        scaled, present = self.effects / metric, self.effects != 0
        largest = np.abs(scaled).max(axis=1, keepdims=True, initial=0.0)
        spread = scaled / largest
        spread /= np.sum(spread * scaled, axis=1, keepdims=True)
        sharing = np.flatnonzero(present[:, present.sum(axis=0) > 1].any(axis=1))
        for rows, columns in _groups(self.effects, sharing) if len(sharing) else ():
            spread[np.ix_(rows, columns)] = right_inverse(scaled[np.ix_(rows, columns)]).T
        return np.asarray(spread / metric)

    def minimum_norm(self, coef: Floats, metric: Floats, signs: Floats) -> Floats:
        """Of the coefficients with the effects of `coef` and coef * signs >= 0, the least."""
        assert self.lengths is not None
        signs, start = signs[self.columns], coef[self.columns]
        found = self.effects @ start @ self.spreader(metric)
        wrong = found * signs < 0
        for rows, columns in _groups(self.effects) if wrong.any() else ():
            if wrong[columns].any():
                unit, size = metric[self.columns[columns]], self.lengths[self.columns[rows], None]
                effects, own = self.effects[np.ix_(rows, columns)] / unit, start[columns] * unit
                least = _least_distance(effects, found[columns] * unit, signs[columns])
                effects *= size
                terms = GRAM_ZERO * np.linalg.norm(effects * own)
                missed = least is None or np.linalg.norm(effects @ (least - own)) > terms
                if missed and len(columns) <= MOST_WEIGHTED:
                    least = _by_weighting(effects, own, signs[columns])
                found[columns] = (own if least is None else least) / unit
        coef = coef.copy()
        coef[self.columns] = found
        return coef


def _least_distance(effects: Floats, unbounded: Floats, signs: Floats) -> Floats | None:
    """The least x with the `effects` of the least `unbounded` one, and x * signs >= 0.

    It is a combination of their rows, cut off at zero. Newton's method on the dual problem finds
    which (Mangasarian, 2004).
    """

    def allowed(values: Floats) -> Floats:
        return np.where(values * signs < 0, 0.0, values)

    basis, uncut, length = graded_qr(effects.T)[0], unbounded, np.linalg.norm(unbounded)
    for _ in range(MOST_DUAL_STEPS):
        missing = (unbounded - allowed(uncut)) @ basis
        if np.linalg.norm(missing) <= 0.1 * GRAM_ZERO * length:
            return np.where(np.abs(uncut) > GRAM_ZERO * length, allowed(uncut), 0.0)
        free = basis[uncut * signs >= 0]
        curvature = plus_diagonal(free.T @ free, np.full(len(missing), GRAM_NOISE))
        step = basis @ Cholesky.of(curvature).solve(missing)
        short, long = 0.0, 1.0
        if (unbounded - allowed(uncut + step)) @ step < -GRAM_NOISE * (step @ basis) @ missing:
            for _ in range(50):  # bisect for the top of the dual along the step
                middle = (short + long) / 2
                rising = (unbounded - allowed(uncut + middle * step)) @ step > 0
                short, long = (middle, long) if rising else (short, middle)
        uncut = uncut + long * step
    return None


def _by_weighting(effects: Floats, start: Floats, signs: Floats) -> Floats:
    """The same from a feasible `start`, as least squares in which the norm weighs very little
    (Lawson and Hanson, 1974, chapter 22). It is slower, but right in any mix of units."""
    flips = np.where(signs < 0, -1.0, 1.0)
    effects, point, zeros = effects * flips, start * flips, np.zeros(len(start))
    size, wanted = np.linalg.norm(effects * point), effects @ point
    for _ in range(MOST_WEIGHTINGS if point.any() else 0):
        weight = NORM_WEIGHT * size / (before := np.linalg.norm(point))
        matrix = np.vstack((effects, weight * np.eye(len(start))))
        residual = matrix @ point - np.append(wanted, zeros)
        solver = ActiveSet(
            matrix, residual, point, zeros, Bounds.of(np.where(signs, 0.0, -np.inf), zeros + np.inf)
        )
        solver.minimise()
        if np.linalg.norm(point := solver.coef) > 0.1 * before or not point.any():
            break
    return point * flips
