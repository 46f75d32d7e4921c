"""The Hessian of the log loss, from Gram matrices.

Each pair of classes (a, b) adds its Gram matrix, with rows weighted by p_a * p_b, along the
difference of their two scores. Unlike p * (1 - p), no term of that sum cancels.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.design import Design
from fastlin.solvers.problem import Line
from fastlin_ext.codes import PROBABILITIES

PairWeights = Callable[[Design, Floats, int, int], Array]
"""From a block, its probabilities and two classes, a weight for each row."""


def curvature(block: Design, probabilities: Floats, a: int, b: int) -> Array:
    return probabilities[:, a] * probabilities[:, b]


def hessian(design: Design, line: Line, shift: Floats, weigh: PairWeights = curvature) -> Floats:
    """With respect to the flattened parameters of a pass about `shift`."""
    outputs, size = len(line.intercept), design.columns + 1
    shift = shift[: design.columns]

    def task(block: Design) -> Floats:
        probabilities = np.empty((block.rows, max(outputs, 2)))
        block.X.predict(PROBABILITIES, line.coef, line.intercept, probabilities)

        def gram(a: int, b: int) -> Floats:
            weights = block.weighted_by(weigh(block, probabilities, a, b)).weights
            return block.X.gram(None, weights, shift)

        if outputs == 1:
            return gram(0, 1)
        whole = np.zeros((outputs, size, outputs, size))
        for a, b in combinations(range(outputs), 2):
            pair = gram(a, b)
            whole[a, :, b] = whole[b, :, a] = -pair
            whole[a, :, a] += pair
            whole[b, :, b] += pair
        return whole.reshape(outputs * size, -1)

    return design.reduce(task, effort=(2 + size / 24) * outputs)
