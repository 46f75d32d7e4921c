"""Values that dwarf the rest of their column, such as 1e20 as the code for a missing one.

Their rows' scores move so much faster than the others' that float64 cannot follow both. But past
some size, their own size no longer matters. A coefficient either saturates those rows, or is so
small that it does nothing to the others. So the fit is made with the giants clipped, and the small
coefficients are scaled down to match.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import BLOCK_WORK, MemoryRows
from fastlin.linalg.tolerances import MOST_EXCESS
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.objective import Objective
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution

GIANT = 1e10  # times a typical value. Clipping there changes the cost by about its inverse
SATURATING = 100.0  # a score that is past all doubt


def _typical_sizes(block: MemoryRows) -> Floats:
    """The lower quartile of how far each column's values are from its median; NaN if none is."""
    probes = block.X.take(np.arange(0, block.count, int(block.work() / BLOCK_WORK) + 1))
    values, columns = probes.stored()
    sizes = np.abs(values - block.X.typical_values(block.weights)[columns])
    order = np.lexsort((sizes, columns))
    order = order[sizes[order] > 0]
    present, first, counts = np.unique(columns[order], return_index=True, return_counts=True)
    typical = np.full(block.columns, np.nan)
    typical[present] = sizes[order[first + counts // 4]]
    return typical


def _restored(
    true: Objective, found: Coefficients, limits: Floats, farthest: Floats
) -> Coefficients:
    """Coefficients that do for the `farthest` values what those `found` do for the clipped ones."""
    best = Coefficients(found.coef.copy(), found.intercept)
    giants, many = np.flatnonzero(np.abs(farthest) > limits), len(found.coef) > 1
    for j in giants:
        own = best.coef[:, j]
        # Only the classes that lead in a giant's row count there, and they differ by very little.
        own -= own[(own * farthest[j]).argmax()] * many
        own[np.abs(own) * limits[j] < SATURATING] *= limits[j] / abs(farthest[j])
    for j in giants if many else ():  # the penalty is less if a column can stay as it was
        other = replace(best, coef=np.where(np.arange(len(limits)) == j, found.coef, best.coef))
        best = min(best, other, key=true.exact_cost)
    return best


def solve_clipped(problem: Problem, solve: Callable[[Problem], Solution]) -> Solution | None:
    """None if there are no giants, or if the true rows do not bear the answer out."""
    rows, summary = problem.rows, problem.rows.summary()
    limits = np.nan_to_num(GIANT * rows.reduce(_typical_sizes, np.fmin), nan=np.inf)
    farthest = np.where(summary.highest > -summary.lowest, summary.highest, summary.lowest)[:-1]
    if not (np.abs(farthest) > limits).any():
        return None
    given = problem.given.derived(lambda b: b.with_features(b.X.clipped(limits), b.names))
    clipped = problem.on(given)
    clipped.known_scale = problem.scale
    if not (solution := solve(clipped)).certificate.holds:
        return None
    true, found = Objective(problem), solution.coefficients
    best = _restored(true, found, limits, farthest)

    def rise(before: Problem, after: Problem) -> float:
        return Objective(after).exact_cost(best) - Objective(before).exact_cost(found)

    if (
        not abs(rise(clipped.with_strength(0.0), problem.with_strength(0.0)))
        < MOST_EXCESS * true.baseline
    ):
        return None
    gap = solution.certificate.gap + abs(rise(clipped, problem))
    return replace(solution, coefficients=best, certificate=Certificate(True, gap))
