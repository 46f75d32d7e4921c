"""The penalised log loss, as Newton's method sees it."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.solvers.logistic.curvature import hessian
from fastlin_ext import compiled


@dataclass(slots=True)
class Point:
    parameters: Floats
    cost: float
    gradient: Floats
    hessian: Floats | None = None  # of the loss
    steps: int = 0  # that a compiled loop took to get here


def _to_second_order(
    loss: int, shift: Floats, parameters: Floats, block: MemoryRows
) -> tuple[Any, ...]:
    return *block.loss_gradient(loss, shift, parameters), hessian(block, shift, parameters)


@dataclass(slots=True)
class LogLoss:
    """The penalised loss in the parameters of a pass about `shift`."""

    design: Rows
    loss: int
    shift: Floats
    penalty: Floats  # on each parameter of a class, the intercept included
    reach: Floats  # the most that a unit of each moves a score; zero if it is held
    scale: Floats
    totals: Floats  # the weight of each class
    independent: bool = False  # whether the columns are known to be
    with_hessian: bool = False  # where a read costs more than the arithmetic, each gives one

    def at(self, parameters: Floats) -> Point:
        if self.with_hessian:
            task = partial(_to_second_order, self.loss, self.shift, parameters)
            loss, gradient, matrix = self.design.reduce(
                task, lambda a, b: tuple(map(operator.add, a, b))
            )
        else:
            loss, gradient = self.design.loss_gradient(self.loss, self.shift, parameters)
            matrix = None
        loss += compiled.add_penalty(
            gradient, parameters, self.penalty, len(self.penalty), len(parameters)
        )
        return Point(parameters, loss, gradient, matrix)
