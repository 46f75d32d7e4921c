"""Values that dwarf the rest of their column, such as 1e20 as the code for a missing one.

Their rows' scores move so much faster than the others' that float64 cannot follow both. But past
some size, their own size no longer matters. A coefficient either saturates those rows, or is so
small that it does nothing to the others. So the fit is made with the giants clipped, and the small
coefficients are scaled down to match.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import BLOCK_WORK, MemoryRows
from fastlin.linalg.tolerances import MOST_EXCESS
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.objective import Objective
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution

# Times a typical value. Clipping changes the cost by about the inverse, so the largest comes first.
# Nearly collinear columns need less, as their large coefficients saturate rows sooner.
CLIPS = 1e10, 1e7, 1e4
SATURATING = 100.0  # a score that is past all doubt


def _typical_sizes(block: MemoryRows) -> Floats:
    """Each column's median size, and the lower quartile of how far its values are from that.

    The second is infinite if none is.
    """
    probes = block.X.take(np.arange(0, block.count, int(block.work() / BLOCK_WORK) + 1))
    (values, columns), medians = probes.stored(), block.X.typical_values(block.weights)
    sizes = np.abs(values - medians[columns])
    order = np.lexsort((sizes, columns))
    order = order[sizes[order] > 0]
    present, first, counts = np.unique(columns[order], return_index=True, return_counts=True)
    spread = np.full(block.columns, np.inf)
    spread[present] = sizes[order[first + counts // 4]]
    return np.array([np.abs(medians), spread])


def _clipped(limits: Floats, block: MemoryRows) -> MemoryRows:
    return block.with_features(block.X.clipped(limits), block.names)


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


def solve_clipped(
    problem: Problem, failed: Solution, solve: Callable[[Problem], Solution]
) -> Solution:
    """Certified if the true rows bear it out. Otherwise the best found, with the same warning."""
    rows, summary = problem.rows, problem.rows.summary()
    centre, spread = rows.reduce(_typical_sizes, lambda a, b: np.minimum(a, b))
    farthest = np.where(summary.highest > -summary.lowest, summary.highest, summary.lowest)[:-1]
    for limits in (centre + clip * spread for clip in CLIPS):
        if not (np.abs(farthest) > limits).any():
            continue
        clipped = problem.on(problem.given.derived(partial(_clipped, limits)))
        clipped.known_scale = problem.scale
        if not (solution := solve(clipped)).certificate.holds:
            continue
        true, found = Objective(problem), solution.coefficients
        best = _restored(true, found, limits, farthest)
        rise = true.exact_cost(best) - Objective(clipped).exact_cost(found)
        loss, clipped_loss = (Objective(one.with_strength(0.0)) for one in (problem, clipped))
        allowed = MOST_EXCESS * true.baseline
        if abs(loss.exact_cost(best) - clipped_loss.exact_cost(found)) < allowed:
            certificate = Certificate(True, solution.certificate.gap + abs(rise) + allowed)
            return replace(solution, coefficients=best, certificate=certificate)
        if true.exact_cost(best) < true.exact_cost(failed.coefficients):
            failed = replace(failed, coefficients=best)
    return failed
