"""The Newton loop compiled whole, for problems in which Python would cost more than the passes."""

from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.solvers.newton import Newton
from fastlin.solvers.objective import Objective, new_state
from fastlin.solvers.solution import Path
from fastlin_ext import codes, compiled

LARGEST_WORKING_SET = 700  # past this, a factor by BLAS is quicker
WIDE_EDGE, TALL_EDGE = 0.8, 0.3  # of its penalty: the slope at which a zero joins the working set
MOST_STEPS = 40  # at one strength. A fit that needs more needs the careful solver
BURST_WORK = 1e8  # values in one pass for each strength of a call, during which Ctrl-C must wait


class CompiledPath:
    """For multiples of the penalties of `objective`. `kernels/path.py` says how."""

    def __init__(
        self, objective: Objective, rows: MemoryRows, tolerance: float, most_steps: int
    ) -> None:
        X, size = rows.X.cells(), rows.columns + 1
        room = min(size, LARGEST_WORKING_SET)
        self.objective, self.state = objective, new_state(objective, tolerance)
        self.state[codes.MAX_STEPS] = min(most_steps, MOST_STEPS)
        self.burst = max(int(BURST_WORK / (rows.work() + room**2)), 1)
        work = np.empty(max(compiled.pass_workspace(X, 1), compiled.gram_workspace(room)))
        offset = None if rows.offset is None else np.ascontiguousarray(rows.offset)
        self.rows: tuple[Any, ...] = X, rows.y, rows.weights, offset, objective.shift, work
        scratch = np.empty(size + room + 2, np.int64), np.empty(9 * size + 2 * room * (room + 4))
        self.room = room, *scratch
        self.rows += (*np.empty((2, rows.count)), None, None)
        self.tall, self.all_fit = rows.count > 4 * size, room == size
        self.edge: float | None = None
        self.start_at(objective.null_parameters)

    @staticmethod
    def of(
        objective: Objective, tolerance: float, most_work: float, most_steps: int
    ) -> CompiledPath | None:
        """None unless the rows are dense and have one score, and a pass is at most that work."""
        rows, family = objective.rows.at_hand, objective.family
        plain = not (family.quadratic or objective.problem.bounds or objective.precise)
        if rows and rows.X.is_filled and plain and family.outputs == 1 and rows.work() <= most_work:
            return CompiledPath(objective, rows, tolerance, most_steps)
        return None

    def start_at(self, parameters: Floats) -> None:
        self.parameters, self.state[codes.LOSS] = parameters.copy(), -1.0

    def follow(self, strengths: Floats) -> tuple[Floats, Array, bool]:
        """The parameters and steps for the first strengths, and whether it is stuck at the next."""
        if self.edge is None:  # a Hessian of many rows is dear, so it takes columns well ahead
            shared = self.all_fit and len(strengths) > 3 * self.objective.rows.X.gram_effort()
            self.edge = WIDE_EDGE if not self.tall else 0.0 if shared else TALL_EDGE
        objective, strengths = self.objective, np.ascontiguousarray(strengths[: self.burst])
        found, steps = (
            np.empty((len(strengths), len(objective.l2))),
            np.empty(len(strengths), np.int64),
        )
        l1 = 0 * objective.l2 if objective.l1 is None else objective.l1
        problem = self.parameters, objective.family.loss, l1, objective.l2, objective.reach
        count = compiled.newton_along_path(
            self.state,
            *problem,
            strengths,
            len(strengths),
            found,
            steps,
            *self.rows,
            self.edge,
            *self.room,
        )
        self.last_steps = int(steps[min(count, len(steps) - 1)]) - 1
        return found[:count], steps[:count], count < len(strengths)


class CompiledFollower:
    """Leaves to the compiled loop the strengths that it can vouch for."""

    def __init__(self, newton: Newton, path: CompiledPath) -> None:
        self.newton, self.path = newton, path
        self.waiting, self.failures = 0, 0  # one that keeps failing is asked ever more seldom

    def stretch(self, strengths: Floats) -> Path | None:
        newton, path = self.newton, self.path
        if self.waiting:
            self.waiting -= 1
            return None
        if self.failures:
            path.start_at(newton.best)
        found, steps, stuck = path.follow(strengths)
        self.failures = 0 if not stuck else 1 if len(found) else self.failures + 1
        self.waiting = 2**self.failures // 2 - (not len(found))
        if not len(found):
            return None
        if stuck:
            newton.point = newton.inner.objective.at(found[-1:].copy())
        coef, shift = found[:, None, :-1], path.objective.shift
        return Path(coef, found[:, -1:] + (shift[-1] - coef @ shift[:-1]), steps)
