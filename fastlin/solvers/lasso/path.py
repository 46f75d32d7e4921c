"""A path of L1 penalties, each solved from the last.

For the squared loss a compiled loop follows a whole stretch of it on one working set. One pass
then shows where a column outside that set should have come in, and the next stretch starts there.
"""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.solvers.lasso.proximal import Proximal
from fastlin.solvers.problem import Limits, Objective, Path
from fastlin_ext.codes import SQUARED

LONGEST_STRETCH, SHORTEST_STRETCH = 36, 6
MOST_WHOLE_COLUMNS = 400  # up to here, every column is in the working set
SPARE_COLUMNS = 128
SETTLED = 1e-20  # of the penalty


def _slopes(solver: Proximal, parameters: Floats) -> Floats:
    """The gradient for each row of `parameters`, all in one pass."""
    count = len(parameters)

    def repeated(block: MemoryRows) -> MemoryRows:
        return block.with_targets(np.broadcast_to(block.labelled, (block.rows, count)))

    shift = np.append(solver.shift[:-1], np.full(count, solver.shift[-1]))
    return solver.design.derived(repeated).loss_gradient(SQUARED, shift, parameters)[1]


class Follower:
    def __init__(self, solver: Proximal, l1: Floats, l2: Floats) -> None:
        self.solver = solver
        self.l1, self.l2 = l1 * solver.scale, l2 * solver.scale**2
        self.length = LONGEST_STRETCH
        self.foreseen: Floats | None = None  # the eagerness that the last stretch found ahead

    def _eagerness(self, gradient: Floats, strengths: Floats) -> Floats:
        """For each strength and column, how far the slope exceeds the penalty."""
        push = self.solver.objective.push(gradient[:, :-1])
        return np.asarray(push / strengths[:, None] - self.l1)

    def _working(self, strengths: Floats) -> Array:
        solver, eagerness, self.foreseen = self.solver, self.foreseen, None
        if solver.centred or len(self.l1) <= MOST_WHOLE_COLUMNS:
            return np.flatnonzero(solver.usable)
        if eagerness is None:
            eagerness = self._eagerness(solver.gradient, strengths[:1])[0]
        return solver.most_urgent(eagerness, SPARE_COLUMNS + 2 * int(np.count_nonzero(solver.coef)))

    def _confirmed(self, parameters: Floats, strengths: Floats, working: Array) -> int:
        """How many of these come before the first that wants a column outside the working set."""
        eagerness = self._eagerness(_slopes(self.solver, parameters), strengths)
        wanted = (eagerness > 1e-9 * self.l1) & self.solver.usable
        wanted[:, working] = False
        count = int(np.append(wanted.any(axis=1), True).argmax())
        self.length = min(max(3 * count // 2, SHORTEST_STRETCH), LONGEST_STRETCH)
        ahead = min(count, len(parameters) - 1)
        self.foreseen = eagerness[ahead : ahead + self.length // 2].max(axis=0)
        return count

    def stretch(self, strengths: Floats) -> Floats:
        """The parameters for as many of the first strengths as one working set serves."""
        solver = self.solver
        working = self._working(strengths)
        if np.count_nonzero(solver.coef[0, working]) < np.count_nonzero(solver.coef):
            return solver.parameters[:0]  # too many to hold at once
        whole = len(working) == np.count_nonzero(solver.usable)
        bowl = solver.bowl
        if not (whole and bowl and len(bowl.working) == len(working)):
            bowl = solver.bend(working)
        strengths = strengths if whole else strengths[: self.length]
        penalties = self.l1[working], self.l2[working], strengths
        found = solver.quadratic(bowl).follow(*penalties, SETTLED)
        # Passes are about the means, where the best intercept is zero.
        parameters = np.zeros((len(found), len(self.l1) + 1))
        parameters[:, working] = found
        if len(found) and not whole:
            parameters = parameters[: self._confirmed(parameters, strengths[: len(found)], working)]
        if len(parameters):
            solver.move_to(parameters[-1:].copy())
        return parameters


def lasso_path(design: Rows, unit: Objective, strengths: Floats, limits: Limits) -> Path:
    assert unit.l1 is not None
    solver = Proximal(design, unit)
    follower = Follower(solver, unit.l1, unit.l2)
    parts: list[Path] = []
    while len(strengths):
        easy = solver.squared and not solver.needs_root and solver.usable.any()
        if easy and len(found := follower.stretch(strengths)):
            parts.append(Path.through(found[:, None, :-1], solver.shift))
        else:
            penalties = strengths[0] * unit.l1, strengths[0] * unit.l2
            parts.append(Path.of([solver.solve(*penalties, limits)]))
        strengths = strengths[len(parts[-1].coef) :]
    return Path.joined(parts)
