"""The curvature of the log loss, as a matrix and as its factor."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.solvers.factor import Factor
from fastlin_ext.codes import PROBABILITIES

PairWeights = Callable[[MemoryRows, Floats, int, int], Array]
"""From a block, its probabilities and two classes, a weight for each row."""


def _both_likely(block: MemoryRows, probabilities: Floats, a: int, b: int) -> Array:
    return probabilities[:, a] * probabilities[:, b]


def hessian(
    design: Rows,
    shift: Floats,
    parameters: Floats | None,
    weigh: PairWeights = _both_likely,
    rough: bool = False,
    columns: Array | None = None,
) -> Floats:
    """With respect to the flattened parameters of a pass about `shift`, in all or some `columns`.

    With no `parameters`, it is that of the squared loss.
    Each pair of classes (a, b) adds its Gram matrix, with rows weighted by p_a * p_b, along the
    difference of their two scores. Unlike p * (1 - p), no term of that sum cancels.
    """
    outputs = 1 if parameters is None else len(parameters)
    shift = shift[: design.columns]
    centre = shift if columns is None else shift[columns]
    size = len(centre) + 1

    def task(block: MemoryRows) -> Floats:
        X = (
            block.X
            if columns is None or len(columns) == block.columns
            else block.X.take_columns(columns)
        )
        if parameters is None:
            return X.gram(None, block.weights, centre)
        probabilities = block.scores(shift, parameters, PROBABILITIES)

        def gram(a: int, b: int) -> Floats:
            factors = weigh(block, probabilities, a, b).astype(np.float64, copy=False)
            weights = factors if block.weights is None else factors * block.weights
            return X.gram(None, weights, centre, rough)

        if outputs == 1:
            return gram(0, 1)
        whole = np.zeros((outputs, size, outputs, size))
        for a, b in combinations(range(outputs), 2):
            pair = gram(a, b)
            whole[a, :, b] = whole[b, :, a] = -pair
            whole[a, :, a] += pair
            whole[b, :, b] += pair
        return whole.reshape(outputs * size, -1)

    # Each pair of classes costs some Python too, which counts as a larger result.
    result = (4 * size * size + 5000) * outputs * outputs
    return design.reduce(
        task,
        effort=outputs * (1 + hessian_effort(design, outputs) * (size / design.columns) ** 2),
        size=result,
    )


def hessian_effort(design: Rows, outputs: int) -> float:
    """What a Hessian costs, in loss passes over the same rows."""
    return 1 + design.X.gram_effort() * max(outputs - 1, 2) / 2


class Coordinates:
    """The parameters that Newton's method moves.

    Adding one vector to every class changes no probability, so one class is held at zero and
    the step is centred afterwards.
    """

    def __init__(self, moving: Array, penalty: Floats, outputs: int, held: int) -> None:
        self.outputs, self.penalty = outputs, penalty
        self.free = None if outputs == 1 and moving.all() else moving
        if outputs > 1:
            self.free = np.outer(np.arange(outputs) != held, moving).ravel()

    def factor(self, matrix: Floats, damping: float = 0.0, rough: bool = False) -> Factor:
        """Of a Hessian of the loss, with the penalty added. Overwrites it."""
        outputs, size = self.outputs, len(self.penalty)
        if outputs == 1:
            matrix.ravel()[:: size + 1] += self.penalty
        else:
            same = np.einsum("ajbj->abj", matrix.reshape(outputs, size, outputs, size))
            same += (np.eye(outputs) - 1 / outputs)[:, :, None] * self.penalty
        if self.free is not None:
            matrix = matrix[self.free].compress(self.free, axis=1)
        if damping:
            diagonal = matrix.ravel()[:: len(matrix) + 1]
            diagonal += damping * diagonal + (diagonal < 1e-240)
        return Factor.of(matrix, rough)

    def solve(self, factor: Factor, gradient: Floats) -> Floats:
        if self.free is None:
            return factor.solve(gradient)
        step = np.zeros(gradient.shape)
        step.ravel()[self.free] = factor.solve(gradient.ravel()[self.free])
        return step - step.sum(axis=0) / self.outputs if self.outputs > 1 else step


class Factored:
    """A Hessian from some rows and an earlier point, corrected by BFGS with the steps since."""

    def __init__(self, coordinates: Coordinates, factor: Factor) -> None:
        self.coordinates, self.factor = coordinates, factor
        self.memory: list[tuple[Floats, Floats, float]] = []

    def learn(self, step: Floats, change: Floats) -> None:
        """The gradient changed by `change` over `step`."""
        bend = float(np.vdot(step, change))
        if bend > 0:
            self.memory.append((step, change, bend))

    def solve(self, gradient: Floats) -> Floats:
        amounts = []
        for step, change, bend in reversed(self.memory):
            amounts.append(np.vdot(step, gradient) / bend)
            gradient = gradient - amounts[-1] * change
        result = self.coordinates.solve(self.factor, gradient)
        for step, change, bend in self.memory:
            result += (amounts.pop() - np.vdot(change, result) / bend) * step
        return result
