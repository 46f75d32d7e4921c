"""A preconditioner for many classes: each class's block of the Hessian, taken for diagonal along
the principal axes of X (George et al., 2018).

A class has its curvature in rows that lie together, far from the others. So each is centred on its
own weighted mean, which alone saves half of the steps.
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.linalg.cholesky import Cholesky, plus_diagonal
from fastlin.linalg.tiled import product
from fastlin.linalg.tolerances import LEAST_FLOAT32_STEERING_RCOND
from fastlin.matrix.dense import TILE_VALUES
from fastlin.solvers.least_squares import FLOAT32_SQUARES
from fastlin.solvers.objective import Objective
from fastlin.solvers.solution import with_intercepts

MOST_PRODUCTS = 20  # that the Gram matrix and its eigenvectors may cost
LEAST_CLASS_SHARE = 1e-6  # of the mean curvature: a class that has less is all but separated
LEAST_VARIANCE = 1e-4  # of the mean square: what their difference can resolve in float32


def principal_axes(objective: Objective) -> Floats | None:
    """Columns along which both the Gram matrix and the penalty are diagonal.

    None if they are too dear, or if X is too ill conditioned or too large for float32 products.
    """
    rows, classes = objective.rows.features(), objective.family.outputs
    price = rows.work() * rows.X.gram_effort() + rows.columns**3 / 2
    budget = MOST_PRODUCTS * rows.work() * rows.X.loss_effort(classes) + 1e6
    moving = np.flatnonzero(objective.reach[:-1] > 0)
    if rows.columns > rows.X.most_gram_columns or price > budget or not len(moving):
        return None
    gram = rows.gram(objective.shift[:-1], float32=True)
    squares, weight, sums = gram.diagonal()[moving], gram[-1, -1], gram[-1, moving]
    if not FLOAT32_SQUARES[0] < squares.min() <= squares.max() < FLOAT32_SQUARES[1]:
        return None
    centred = gram[np.ix_(moving, moving)] - np.outer(sums, sums * objective.fit_intercept / weight)
    l2 = objective.l2[moving]
    factor = Cholesky.of(plus_diagonal(centred / classes, l2))
    if not factor.rcond > LEAST_FLOAT32_STEERING_RCOND:
        return None
    whitening = factor.whitened(np.eye(len(moving)))
    penalised = whitening * np.sqrt(l2 if l2.any() else squares)[:, None]
    axes = np.zeros((rows.columns, len(moving)))
    axes[moving] = product(whitening, np.linalg.eigh(product(penalised.T, penalised))[1])
    return axes


def _moments(tile: MemoryRows, shift: Floats, axes: Floats) -> Floats:
    """Each class's sums, sums of squares and weight, side by side. y holds the curvatures."""
    curvatures = tile.labelled
    if tile.weights is not None:
        curvatures = curvatures * tile.weights[:, None]
    along = tile.X.roughly().times(shift, axes)
    return curvatures.T @ np.hstack((along, along * along, np.ones((tile.count, 1), along.dtype)))


@dataclass
class ClassBlocks:
    axes: Floats
    means: Floats  # of each class, along the axes
    inverse: Floats  # of the diagonal that is left
    per_weight: Floats

    @staticmethod
    def of(product_rows: Rows, objective: Objective, axes: Floats) -> ClassBlocks:
        family, rank = objective.family, axes.shape[1]
        classes = family.outputs
        shift, step = objective.shift[:-1], max(TILE_VALUES // max(classes, rank), 512)

        def task(block: MemoryRows) -> Floats:
            parts = (
                _moments(family.with_curvatures(tile), shift, axes) for tile in block.tiles(step)
            )
            return sum(parts, np.zeros((classes, 2 * rank + 1)))

        effort = product_rows.X.loss_effort(classes + rank // 2)
        moments = product_rows.reduce(task, effort=effort, size=(4 * classes + rank) * rank)
        moments += LEAST_CLASS_SHARE * moments.mean(axis=0)
        sums, squares, weights = np.split(moments, (rank, 2 * rank), axis=1)
        per_weight = objective.fit_intercept / weights
        variances = np.maximum(squares - sums * sums * per_weight, LEAST_VARIANCE * squares)
        inverse = 1 / (variances + objective.l2[:-1] @ np.square(axes))
        return ClassBlocks(axes, sums * per_weight, inverse, per_weight[:, 0])

    def __call__(self, gradient: Floats) -> Floats:
        errors = gradient[:, -1]
        along = (product(gradient[:, :-1], self.axes) - errors[:, None] * self.means) * self.inverse
        intercepts = errors * self.per_weight - np.einsum("kj,kj->k", along, self.means)
        step = with_intercepts(product(along, self.axes.T), intercepts)
        step -= step.mean(axis=0)  # what all the classes share changes no probability
        return step
