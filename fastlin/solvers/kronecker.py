"""A preconditioner for many classes: the Hessian as a Kronecker product (Martens and Grosse, 2015).

Row i adds (diag(p) - p pᵀ) ⊗ x xᵀ. If each row's first factor is taken for a multiple of their
mean, the sum is one such product. Two eigendecompositions make it diagonal, and the penalty too.
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.linalg.cholesky import Cholesky, plus_diagonal
from fastlin.linalg.tolerances import EPS, LEAST_FLOAT32_STEERING_RCOND
from fastlin.solvers.least_squares import FLOAT32_SQUARES
from fastlin.solvers.objective import Objective
from fastlin.solvers.solution import with_intercepts

MOST_PRODUCTS = 12  # that the Gram matrix and its eigenvectors may cost
LEAST_CLASS_SHARE = 1e-6  # of the mean curvature: a class that has less is all but separated


def is_affordable(rows: Rows, classes: int) -> bool:
    product = rows.work() * (1 + classes / 12)
    price = rows.work() * rows.X.gram_effort() + (rows.columns**3 + classes**3) / 8
    return rows.columns <= rows.X.most_gram_columns and price < MOST_PRODUCTS * product + 1e6


def _factors(block: MemoryRows, shift: Floats) -> Floats:
    """Both sums, end to end. The block's y holds its probabilities."""
    weighted = block.labelled * block.row_weights[:, None]
    among = -weighted.T @ block.labelled
    np.fill_diagonal(among, 0.0)
    np.fill_diagonal(among, -among.sum(axis=0))
    traces = np.maximum(1 - np.einsum("ik,ik->i", block.labelled, block.labelled), EPS)
    gram = block.X.gram(None, traces * block.row_weights, shift, float32=True)
    return np.append(among, gram)


@dataclass
class Kronecker:
    by_class: Floats  # eigenvectors, as columns
    by_column: Floats
    inverse: Floats  # of the diagonal that is left, with the intercepts last
    offset: Floats  # the weighted means, minus the shift

    @staticmethod
    def of(product_rows: Rows, objective: Objective) -> "Kronecker | None":
        """None if the columns are too ill conditioned, or too large, for float32 products."""
        classes, columns = objective.family.outputs, product_rows.columns
        shift, moving = objective.shift[:-1], np.flatnonzero(objective.reach[:-1] > 0)
        both = product_rows.reduce(
            lambda block: _factors(block, shift),
            effort=product_rows.X.gram_effort() + classes,
            size=4 * (columns**2 + classes**2),
        )
        among, gram = both[: classes**2].reshape(classes, -1), both[classes**2 :]
        gram = gram.reshape(columns + 1, -1) / (classes - 1)  # at the mean curvature of a class
        weight, squares = gram[-1, -1], gram.diagonal()[moving]
        if (
            not FLOAT32_SQUARES[0]
            < squares.min(initial=1)
            <= squares.max(initial=0)
            < FLOAT32_SQUARES[1]
        ):
            return None
        offset = gram[-1, :-1] / weight * objective.fit_intercept
        centred = (gram[:-1, :-1] - weight * np.outer(offset, offset))[np.ix_(moving, moving)]
        l2 = objective.l2[moving]
        factor = Cholesky.of(plus_diagonal(centred, l2))
        if not (factor.rcond > LEAST_FLOAT32_STEERING_RCOND and among.trace() > 0):
            return None
        whitening = factor.whitened(np.eye(len(moving)))
        penalised = whitening * np.sqrt(l2)[:, None]
        penalties, rotation = np.linalg.eigh(penalised.T @ penalised)
        by_column = np.zeros((columns, len(moving)))
        by_column[moving] = whitening @ rotation
        # What all the classes share has no curvature, and no gradient either.
        shares, by_class = np.linalg.eigh(among * ((classes - 1) / among.trace()) + 1 / classes)
        shares, penalties = np.maximum(shares, LEAST_CLASS_SHARE), penalties.clip(0, 1)
        inverse = 1 / (np.outer(shares, 1 - penalties) + penalties)
        intercepts = objective.fit_intercept / (shares * weight)
        return Kronecker(by_class, by_column, with_intercepts(inverse, intercepts), offset)

    def __call__(self, gradient: Floats) -> Floats:
        turned = self.by_class.T @ gradient
        slopes = (turned[:, :-1] - turned[:, -1:] * self.offset) @ self.by_column
        coef = slopes * self.inverse[:, :-1] @ self.by_column.T
        intercepts = turned[:, -1] * self.inverse[:, -1] - coef @ self.offset
        return self.by_class @ with_intercepts(coef, intercepts)
