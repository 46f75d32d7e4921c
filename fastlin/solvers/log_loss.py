"""The penalised log loss, as Newton's method sees it."""

from dataclasses import dataclass

from fastlin.arrays import Floats
from fastlin.data.design import Design
from fastlin_ext import compiled


@dataclass(slots=True)
class Point:
    parameters: Floats
    cost: float
    gradient: Floats


@dataclass(slots=True)
class LogLoss:
    """The penalised loss in the parameters of a pass about `shift`."""

    design: Design
    loss: int
    shift: Floats
    penalty: Floats  # on each parameter of a class, the intercept included
    reach: Floats  # the most that a unit of each moves a score; zero if it is held
    scale: Floats
    totals: Floats  # the weight of each class
    independent: bool = False  # whether the columns are known to be

    def at(self, parameters: Floats) -> Point:
        loss, gradient = self.design.loss_gradient(self.loss, self.shift, parameters)
        loss += compiled.add_penalty(
            gradient, parameters, self.penalty, len(self.penalty), len(parameters)
        )
        return Point(parameters, loss, gradient)
