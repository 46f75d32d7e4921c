"""A path of L1 penalties for least squares.

A compiled loop follows a whole stretch of it on one working set. One pass then shows where a column
outside that set should have come in, and the next stretch starts there.
"""

import math

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.linalg.tolerances import EDGE, LEAST_SPECTRUM_RCOND, PATH_SETTLED
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.coordinate import CoordinateDescent
from fastlin.solvers.newton import Newton
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Path

LONGEST_STRETCH, SHORTEST_STRETCH = 36, 6
MOST_WHOLE_COLUMNS = 400  # up to here, every column is in the working set
SPARE_COLUMNS = 128
SLOPE_NOISE = 1e-12  # of the length of y, for a support that is well conditioned


class Follower:
    def __init__(self, newton: Newton, unit: Problem) -> None:
        assert isinstance(newton.inner, CoordinateDescent)
        self.newton, self.inner, self.unit = newton, newton.inner, unit
        self.inner.only_scored = True
        self.l1, self.l2, self.length = unit.l1, unit.l2, LONGEST_STRETCH
        self.noise = SLOPE_NOISE * math.sqrt(2 * self.inner.objective.baseline)
        self.foreseen: Floats | None = None  # the violations that the last stretch found ahead

    def _violations(self, gradient: Floats, strengths: Floats) -> Floats:
        """For each strength and zero, how far the slope exceeds the penalty, over the strength."""
        return np.asarray(
            self.unit.feasible_slopes(gradient[:, :-1]) / strengths[:, None] - self.l1
        )

    def _working(self, strengths: Floats) -> Array:
        inner, point, violations, self.foreseen = self.inner, self.newton.point, self.foreseen, None
        if inner.objective.equations or len(self.l1) <= MOST_WHOLE_COLUMNS:
            return inner.usable.nonzero()[0]
        if violations is None:
            violations = self._violations(point.gradient, strengths[:1])[0]
        count = SPARE_COLUMNS + 2 * int(np.count_nonzero(point.parameters))
        return inner.most_violated(point, violations, count)

    def _outside(self, parameters: Floats, strengths: Floats, working: Array) -> tuple[int, Array]:
        """How many of these come before the first that wants a column outside the working set,
        and which have such a column on the edge."""
        objective, count = self.inner.objective, len(parameters)

        def repeated(block: MemoryRows) -> MemoryRows:
            return block.with_targets(np.broadcast_to(block.labelled, (block.count, count)))

        shift = np.append(objective.shift[:-1], np.full(count, objective.shift[-1]))
        gradient = objective.rows.derived(repeated).loss_gradient(SQUARED, shift, parameters)[1]
        violations = self._violations(gradient, strengths)
        outside = self.inner.usable.copy()
        outside[working] = False
        margin = EDGE * self.l1 + self.noise / strengths[-1] * objective.lengths
        count = int(np.append(((violations > margin) & outside).any(axis=1), True).argmax())
        self.length = min(max(3 * count // 2, SHORTEST_STRETCH), LONGEST_STRETCH)
        ahead = min(count, len(parameters) - 1)
        self.foreseen = violations[ahead : ahead + self.length // 2].max(axis=0)
        return count, ((violations[:count] >= -margin) & outside).any(axis=1)

    def _certified(self, parameters: Floats, strength: float) -> Floats | None:
        """The minimum-norm solution with these parameters' scores, if the duality gap allows."""
        inner = self.inner
        self.newton.pose(self.unit.with_strength(strength))
        inner.rcond = 0.0
        found = inner.certify(inner.objective.at(parameters[None]), self.newton.limits.tolerance)
        return found and found[0][0]

    def stretch(self, strengths: Floats) -> Path | None:
        """For as many of the first strengths as one working set serves."""
        newton, inner = self.newton, self.inner
        if inner.careful or not inner.usable.any():
            return None
        working, point, model = self._working(strengths), newton.point, inner.model
        if np.count_nonzero(point.parameters[0, working]) < np.count_nonzero(
            point.parameters[0, :-1]
        ):
            return None  # too many to hold at once
        whole = len(working) == np.count_nonzero(inner.usable)
        if not (
            whole
            and model
            and model.working is inner.working
            and len(model.working) == len(working)
        ):
            model = inner.renew(point, working)
        left, strengths = len(strengths), strengths if whole else strengths[: self.length]
        penalties = self.l1[working], self.l2[working], strengths
        quadratic = model.quadratic(inner.objective, point)
        found, rconds = quadratic.follow(*penalties, PATH_SETTLED, self.noise)
        # Passes are about the means, where the best intercept is zero.
        parameters = np.zeros((len(found), len(self.l1) + 1))
        parameters[:, working] = found
        count, suspect = len(found), rconds < 10 * LEAST_SPECTRUM_RCOND
        if count and not whole:
            count, on_edge = self._outside(parameters, strengths[:count], working)
            suspect = suspect[:count] | on_edge
        answers = parameters[:count, :-1].copy()
        for k in suspect.nonzero()[0].tolist():
            if (certified := self._certified(parameters[k], float(strengths[k]))) is None:
                count = k
                break
            answers[k] = certified[:-1]
        if not count:
            return None
        if count < left:
            newton.point = inner.objective.at(parameters[count - 1 : count].copy())
        return Path.through(answers[:count, None], inner.objective.shift)
