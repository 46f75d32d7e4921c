"""A small, well-conditioned least-squares fit in one compiled call, as Python would cost the most.

Whatever needs more care is left to the routes of the plan.
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.summaries import Moments
from fastlin.linalg.cholesky import MOST_SMALL, Cholesky, plus_diagonal
from fastlin.solvers.certificate import by_error_bound, by_gap
from fastlin.solvers.normal_equations import GramFactor, NormalEquations
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.solution import Coefficients, Solution
from fastlin_ext import compiled

MOST_SMALL_VALUES = 60_000  # a Gram matrix of more is worth a second thread


def is_small(rows: MemoryRows) -> bool:
    few = (
        rows.columns <= min(MOST_SMALL, rows.count - 1)
        and rows.count * rows.columns <= MOST_SMALL_VALUES
    )
    return few and rows.X.is_filled and rows.targets == 1


def workspace(columns: int) -> int:
    """Room for a Gram pass and a few matrices."""
    return (columns + 24) * (4 * columns + 300)


@dataclass(slots=True)
class SmallFit:
    """What makes the factor again, which few users ask for."""

    record: Floats
    count: int
    l2: Floats
    fit_intercept: bool
    evenness: float

    def moments(self) -> Moments:
        size = len(self.l2) + 2
        shift, gram = self.record[size + 1 : 2 * size], self.record[2 * size :]
        return Moments(shift, gram.reshape(size, size), self.evenness)

    def factor(self) -> GramFactor:
        equations = NormalEquations.of_moments(self.moments(), len(self.l2), self.fit_intercept)
        cholesky = Cholesky.of(plus_diagonal(equations.gram, self.l2))
        return GramFactor(equations, self.l2, slice(None), cholesky)

    def root(self) -> Floats:
        return self.factor().root()


def solve_small(problem: Problem, rows: MemoryRows, limits: Limits) -> Solution | None:
    penalty, columns = problem.penalty, rows.columns
    if not is_small(rows) or rows.offset is not None or rows.known[0]:
        return None
    if penalty.scaling is not None or penalty.by_target is not None or limits.report:
        return None
    l2, intercept, smooth = problem.l2, problem.fit_intercept, problem.is_smooth
    l1, members = (None, None) if smooth else (problem.l1, np.empty(columns, np.int64))
    out, record = np.empty(2 * columns + 3), np.empty((columns + 4) * (columns + 2))
    rest = (
        problem.bounds and problem.bounds.ends,
        intercept,
        out,
        record,
        np.empty(workspace(columns)),
        members,
    )
    margin = compiled.small_least_squares(rows.X.cells(), rows.y, rows.weights, l1, l2, *rest)
    if not (certificate := by_error_bound(margin, 1.0)):
        return None
    found = Coefficients(out[None, :columns], out[columns : columns + 1])
    deviations = out[columns + 1 : -2]
    small = SmallFit(record, rows.count, l2, intercept, rows.evenness())
    if smooth:
        root = small.root
        return Solution(
            found, certificate, "Cholesky", 0, None, root, None, deviations, small=small
        )
    gap, cost = out[-2:].tolist()
    if gap < 0 or not (certificate := by_gap(gap, limits.tolerance * cost)):
        return None
    if not problem.has_l1:  # `partial_fit` may go on from them
        rows.know(small.moments(), rows.known[1])
    route = "coordinate descent and Newton on one Gram matrix"
    return Solution(found, certificate, route, 1, deviations=deviations)
