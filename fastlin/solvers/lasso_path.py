"""A path of L1 penalties, each solved from the last.

For the squared loss a compiled loop follows a whole stretch of it on one working set. One pass
then shows where a column outside that set should have come in, and the next stretch starts there.
"""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.block import Block
from fastlin.data.design import Design
from fastlin.solvers.problem import Limits, Objective, Path
from fastlin.solvers.proximal import Proximal
from fastlin_ext.codes import SQUARED

STRETCH = 32
WORKING_SET = 256
SETTLED = 1e-20  # of the cost: these fits are only scored


def _slopes(solver: Proximal, parameters: Floats) -> Floats:
    """The gradient for each row of `parameters`, all in one pass."""
    count = len(parameters)

    def repeated(block: Block) -> Block:
        return block.with_targets(np.broadcast_to(block.labelled, (block.rows, count)))

    shift = np.append(solver.shift[:-1], np.full(count, solver.shift[-1]))
    return solver.design.derived(repeated).loss_gradient(SQUARED, shift, parameters)[1]


class Follower:
    def __init__(self, solver: Proximal, l1: Floats, l2: Floats) -> None:
        self.solver, self.l1, self.l2 = solver, l1 * solver.scale, l2 * solver.scale**2
        self.eagerness: Floats | None = None  # as the last stretch foresaw it

    def _eagerness(self, gradient: Floats, strengths: Floats) -> Floats:
        """For each strength and column, how far the slope exceeds the penalty."""
        slopes = gradient[:, :-1]
        push = -slopes if self.solver.objective.positive else np.abs(slopes)
        return np.asarray(push / strengths[:, None] - self.l1)

    def _working(self, strengths: Floats) -> Array:
        solver = self.solver
        if solver.centred or len(self.l1) <= 1.5 * WORKING_SET:
            return np.flatnonzero(solver.usable)
        if self.eagerness is None:
            self.eagerness = self._eagerness(solver.gradient, strengths[:1])[0]
        nonzero = int(np.count_nonzero(solver.parameters))
        return solver.most_urgent(self.eagerness, WORKING_SET + 2 * nonzero)

    def stretch(self, strengths: Floats) -> Floats:
        """The parameters for as many of the first strengths as one working set serves."""
        solver, working = self.solver, self._working(strengths)
        whole = len(working) == np.count_nonzero(solver.usable)
        self.eagerness = None
        if np.count_nonzero(solver.parameters[0, working]) < np.count_nonzero(
            solver.parameters[0, :-1]
        ):
            return solver.parameters[:0]  # too many to hold at once
        bowl = solver.bowl if whole and solver.bowl else None
        if not (bowl and len(bowl.working) == len(working)):
            bowl = solver.bend(working)
        strengths = np.ascontiguousarray(strengths if whole else strengths[:STRETCH])
        found = solver.quadratic(bowl).follow(
            self.l1[working], self.l2[working], strengths, SETTLED * solver.baseline
        )
        # Passes are about the means, where the best intercept is zero.
        parameters = np.zeros((len(found), len(self.l1) + 1))
        parameters[:, working] = found
        if len(found) and not whole:
            eagerness = self._eagerness(_slopes(solver, parameters), strengths[: len(found)])
            outside = solver.usable.copy()
            outside[working] = False
            missed = ((eagerness > 1e-9 * self.l1) & outside).any(axis=1)
            count = int(missed.argmax()) if missed.any() else len(found)
            self.eagerness = eagerness[min(count, len(found) - 1) :].max(axis=0)
            parameters = parameters[:count]
        if len(parameters):
            solver.move_to(parameters[-1:].copy())
        return parameters


def lasso_path(design: Design, unit: Objective, strengths: Floats, limits: Limits) -> Path:
    assert unit.l1 is not None
    solver = Proximal(design, unit)
    follower = Follower(solver, unit.l1, unit.l2)
    parts: list[Path] = []
    while len(strengths):
        easy = solver.squared and not solver.needs_root and strengths[0] > 0 and solver.usable.any()
        if easy and len(found := follower.stretch(strengths[strengths > 0])):
            coef = found[:, None, :-1]
            parts.append(Path.direct(coef, solver.shift[-1] - coef @ solver.shift[:-1]))
        else:
            penalties = strengths[0] * unit.l1, strengths[0] * unit.l2
            parts.append(Path.of([solver.solve(*penalties, limits)]))
        strengths = strengths[len(parts[-1].coef) :]
    return Path.joined(parts)
