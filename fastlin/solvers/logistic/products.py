"""Truncated Newton (Lin, Weng and Keerthi, 2008): the Hessian only ever multiplies a vector."""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.solvers.conjugate import (
    Product,
    conjugate_gradients,
    diagonal_bends,
    diagonal_preconditioner,
)
from fastlin.solvers.logistic.log_loss import LogLoss, Point
from fastlin_ext import compiled
from fastlin_ext.codes import PROBABILITIES, SCORE_VARIANCE, SQUARED, SQUARES, SUM


class Products:
    """Newton's steps by conjugate gradients, for a Hessian too large to form."""

    def __init__(self) -> None:
        self.passes = self.least_steps = 0
        self.precondition: Product | None = None
        self.cost_then = 0.0

    def _evened(self, bent: Rows, shift: Floats, penalty: Floats, moving: Array) -> Product:
        table = bent.table(shift[: bent.columns])
        weight = bent.total_weight() * moving[-1]
        offset = table[SUM] / weight if weight else np.zeros(bent.columns)
        squares = np.maximum(table[SQUARES] - table[SUM] * offset, 1e-12 * table[SQUARES] + 1e-300)
        bends = diagonal_bends(squares, penalty[:-1], bent.rows)
        return diagonal_preconditioner(bends * moving[:-1], offset, weight)

    def solve(self, problem: LogLoss, point: Point, tolerance: float) -> Floats:
        design = problem.design
        shift = problem.shift
        penalty = problem.penalty
        parameters = point.parameters
        outputs = len(parameters)

        def by_doubt(block: MemoryRows) -> MemoryRows:
            probabilities = block.scores(shift, parameters, PROBABILITIES)
            if outputs == 1:
                return block.with_targets(None).weighted_by(
                    probabilities[:, 0] * probabilities[:, 1]
                )
            doubt = (1 - np.einsum("ik,ik->i", probabilities, probabilities)) / (outputs - 1)
            return block.with_targets(None).weighted_by(np.maximum(doubt, 1e-16))

        def by_chances(block: MemoryRows) -> MemoryRows:
            return block.with_targets(block.scores(shift, parameters, PROBABILITIES))

        rows = design.derived(by_doubt if outputs == 1 else by_chances)
        if self.precondition is None or point.cost < 0.6 * self.cost_then:
            bent = rows if outputs == 1 else design.derived(by_doubt)
            self.precondition = self._evened(bent, shift, penalty, problem.reach > 0)
            self.cost_then = point.cost
        loss = SQUARED if outputs == 1 else SCORE_VARIANCE
        origin = np.append(shift[:-1], np.zeros(outputs))

        def times(vector: Floats) -> Floats:
            image = rows.loss_gradient(loss, origin, vector)[1]
            compiled.add_penalty(image, vector, penalty, len(penalty), outputs)
            return image

        step, steps, _ = conjugate_gradients(
            times, self.precondition, point.gradient, tolerance, 500, self.least_steps
        )
        # A few steps remove only the steepest directions, and would pass for a short Newton step.
        self.least_steps = max(self.least_steps, steps // 2)
        self.passes = self.passes + steps + 2
        return step - step.mean(axis=0) if outputs > 1 else step
