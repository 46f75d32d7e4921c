"""What Newton's method asks of the solver that finds its steps."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from fastlin.arrays import Floats
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.objective import Objective, Point


class InnerSolver(ABC):
    """It may make the objective more precise, and must then refresh the point that it was given."""

    objective: Objective
    passes = 0  # that it has taken, as far as it counts them
    patience = 1  # multiplies the limit on the steps
    exhausted = False  # whether it has used up the passes that it was allowed

    @property
    @abstractmethod
    def route(self) -> str:
        """How the steps were found."""

    @abstractmethod
    def step(self, point: Point, state: Floats) -> Floats:
        """What to subtract from the parameters. It also sets the state's NOISE and LEAST_PACE."""

    @abstractmethod
    def confirm(self, point: Point, decrement: float) -> bool:
        """Whether the last, negligible step proves the optimum. If not, the next one will."""

    @abstractmethod
    def escalate(self, point: Point) -> bool:
        """Take more care from now on. False if there is no more to take."""

    def approach(self, point: Point, tolerance: float) -> Iterator[Point]:
        """Ever nearer points, if there is a quicker way to them than Newton's steps.

        Their costs and gradients may be rough.
        """
        yield from ()

    def adopt(self, objective: Objective) -> None:
        """Go on with another penalty."""
        self.objective = objective

    def learn(self, start: Point, end: Point, passes: int) -> None:
        return

    def gap(self, point: Point) -> float:
        """The duality gap, which is finite if every column has an L2 penalty."""
        objective, moving = self.objective, self.objective.reach[:-1] > 0
        squares = np.square(point.gradient[:, :-1]).sum(axis=0)[moving]
        l2 = objective.l2[:-1][moving]
        intercepts = np.abs(point.gradient[:, -1]).sum() * objective.fit_intercept
        return float(np.sum(squares / l2) / 2 + intercepts) if l2.all() else math.inf

    def certify(self, point: Point, tolerance: float) -> tuple[Floats, Certificate] | None:
        """The answer, if this point can be shown to be one without another step."""
        return None

    def minimum_norm(self, parameters: Floats) -> Floats | None:
        """The least parameters with the same scores, if the steps may have strayed from those."""
        return None

    def is_well_conditioned(self) -> bool:
        """Whether the last Hessian was well conditioned, which rules out a separation."""
        return False
