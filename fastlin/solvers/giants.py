"""Values that dwarf the rest of their column, such as 1e20 as the code for a missing one.

Their rows' scores move so much faster than the others' that float64 cannot follow both, and
columns that have them in the same rows look collinear. But past some size, their own size no
longer matters. A coefficient either saturates those rows, or is so small that it does nothing to
the others. So the fit is made with smaller giants, and the small coefficients are scaled to match.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.linalg.tolerances import EPS_FLOAT32, MOST_EXCESS, ROUNDING
from fastlin.matrix.dense import TILE_ROWS
from fastlin.solvers.certificate import Certificate, failed
from fastlin.solvers.objective import Objective
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution

# Times a typical value. Shrinking changes the cost by about the inverse, so the largest is first.
# Nearly collinear columns need less, as their large coefficients saturate rows sooner.
SIZES = 1e10, 1e7, 1e4
SAME_CODE = 1e-3  # of a column's largest value: the others that shrink with it
LEAST_DEVIATION = 1e3  # of a column that has a giant, unless the others are in tiny units
SATURATING = 100.0  # a score that is past all doubt
PROBED_VALUES = 50_000


def _typical_sizes(block: MemoryRows) -> Floats:
    """Each column's median size, and the lower quartile of how far its values are from that.

    The second is infinite if none is.
    """
    probes = block.X.take(np.arange(0, block.count, int(block.work() / PROBED_VALUES) + 1))
    (values, columns), medians = probes.stored(), block.X.typical_values(block.weights)
    # Most of a column may be giants. If so, the values that count are near zero.
    sizes = np.minimum(np.abs(values - medians[columns]), np.where(values, np.abs(values), np.inf))
    order = np.lexsort((sizes, columns))
    order = order[sizes[order] > 0]
    present, first, counts = np.unique(columns[order], return_index=True, return_counts=True)
    spread = np.full(block.columns, np.inf)
    spread[present] = sizes[order[first + counts // 4]]
    return np.array([np.abs(medians) * (np.abs(medians) < SIZES[0] * spread), spread])


class Giants:
    """Columns that have them in the same rows are `linked`. Those shrink by one factor, which
    keeps each row's direction. The others are clipped."""

    def __init__(self, rows: Rows) -> None:
        self.rows, summary = rows, rows.summary()
        self.centre, self.spread = rows.reduce(_typical_sizes, lambda a, b: np.minimum(a, b))
        extremes = np.where(summary.highest > -summary.lowest, summary.highest, summary.lowest)
        self.farthest = extremes[: rows.columns]
        self.least = np.maximum(self.limits(SIZES[-1]), SAME_CODE * np.abs(self.farthest))
        columns = np.flatnonzero(np.abs(self.farthest) > self.least)
        self.linked: list[Array] = []
        if len(columns) > 1:
            together = rows.reduce(partial(_together, columns, self.least[columns]))
            count, groups = connected_components(together, directed=False)
            members = (columns[groups == group] for group in range(count))
            self.linked = [group for group in members if len(group) > 1]

    def limits(self, size: float) -> Floats:
        return np.asarray(self.centre + size * self.spread)

    def shrinking(self, size: float) -> Callable[[Array, Array], Floats]:
        """From values and the numbers of their columns, the values to fit."""
        caps, factors = self.limits(size), np.ones(len(self.least))
        least = caps.copy()
        for group in self.linked:
            factors[group] = min((caps / np.abs(self.farthest))[group].min(), 1.0)
            least[group], caps[group] = self.least[group], np.inf

        def shrunk(values: Array, j: Array) -> Floats:
            giant = np.abs(values) > least[j]
            return np.where(giant, np.clip(values * factors[j], -caps[j], caps[j]), values)

        return shrunk

    def warning(self) -> str:
        columns = np.flatnonzero(np.abs(self.farthest) > self.least)
        worst = columns[np.argmax(np.abs(self.farthest / self.spread)[columns])]
        group = next((one for one in self.linked if worst in one), [worst])
        return (
            f"Values such as {self.farthest[worst]:g} dwarf the others in "
            f"{', '.join(map(self.rows.label, group[:10]))}, so float64 cannot settle the scores "
            "of their rows. If they are codes for missing values, replace them with NaN and set "
            "missing='mean'."
        )


def _together(columns: Array, least: Floats, block: MemoryRows) -> Floats:
    """For each pair of columns, how many rows have giants in both."""
    counts = np.zeros((len(columns), len(columns)))
    for tile in block.tiles(TILE_ROWS):
        giant = np.abs(tile.X.take_columns(columns).cells()) > least
        giant = giant[giant.any(axis=1) & (tile.row_weights > 0)].astype(np.float64)
        counts += giant.T @ giant
    return counts


def _with_shrunk(problem: Problem, giants: Giants, shrunk: Callable[..., Floats]) -> Problem:
    given = problem.given.derived(lambda b: b.with_features(b.X.mapped(shrunk), b.names))
    other = problem.on(given)
    other.known_scale, rows = problem.scale, other.rows
    if giants.linked:  # a giant's own rounding to float32 is no reason to call columns collinear
        magnitude = rows.summary().magnitude()[: rows.columns]
        typical = np.fmin(giants.limits(1.0) * np.sqrt(rows.total_weight()), magnitude)
        coarse = EPS_FLOAT32 * typical * problem.rows.rounded_to_float32()
        rows.inherited_rounding = np.maximum(ROUNDING * magnitude, coarse)
    return other


def _restored(
    true: Objective, found: Coefficients, fitted: Floats, farthest: Floats, limits: Floats
) -> Coefficients:
    """What does for the `farthest` values what the coefficients `found` do for those `fitted`."""
    best = Coefficients(found.coef.copy(), found.intercept)
    giants, many = np.flatnonzero(fitted != farthest), len(found.coef) > 1
    unit = np.sqrt(2 * true.baseline / true.rows.total_weight()) if true.family.quadratic else 1.0
    for j in giants:
        own = best.coef[:, j]
        # Only the classes that lead in a giant's row count there, and they differ by very little.
        own -= own[(own * farthest[j]).argmax()] * many
        own[np.abs(own) * limits[j] < SATURATING * unit] *= fitted[j] / farthest[j]
    for j in giants if many else ():  # the penalty is less if a column can stay as it was
        other = replace(best, coef=np.where(np.arange(len(fitted)) == j, found.coef, best.coef))
        best = min(best, other, key=true.exact_cost)
    return min(best, found, key=true.exact_cost) if many else best


def may_be_linked(rows: Rows) -> bool:
    """Whether two columns vary enough to have giants, going by what is known with no pass."""
    if not (spread := rows.known[0] or rows.known[1]):
        return False
    deviations = spread.deviation[: rows.columns]
    unit = deviations.min(where=deviations > 0, initial=1.0)
    return bool(np.count_nonzero(deviations > LEAST_DEVIATION * unit) > 1)


def solve_shrunk(
    problem: Problem, first: Solution, solve: Callable[[Problem], Solution]
) -> Solution:
    """The `first` solution, unless it failed or has linked giants. The new one is certified if the
    true rows bear it out."""
    giants, best = Giants(problem.rows), None
    if first.certificate.holds and not giants.linked:
        return first
    true, loss = Objective(problem), Objective(problem.with_strength(0.0))
    for size in SIZES:
        shrunk = giants.shrinking(size)
        fitted = shrunk(giants.farthest, np.arange(problem.rows.columns))
        if (fitted == giants.farthest).all() and not (giants.linked and size == SIZES[0]):
            continue
        solution = solve(other := _with_shrunk(problem, giants, shrunk))
        found, certificate = solution.coefficients, solution.certificate
        if not (certificate.holds or certificate.unbounded):
            continue
        solution.coefficients = restored = _restored(
            true, found, fitted, giants.farthest, giants.limits(size)
        )
        if problem.bounds:
            restored.coef = problem.bounds.clipped(restored.coef)
        solution.factor = solution.root = None
        if certificate.unbounded:
            return solution
        least, allowed = Objective(other).exact_cost(found), MOST_EXCESS * true.baseline
        if first.certificate.holds and true.exact_cost(first.coefficients) < least + allowed:
            return first
        lost = loss.exact_cost(restored) - Objective(other.with_strength(0.0)).exact_cost(found)
        if abs(lost) < allowed:
            gap = certificate.gap + abs(true.exact_cost(restored) - least) + allowed
            return replace(solution, certificate=Certificate(True, gap))
        best = best or solution
    if not (best or giants.linked):
        return first
    # Linked giants' scores are lost to rounding, so the cost says nothing about the coefficients.
    better = best and (
        giants.linked or true.exact_cost(best.coefficients) < true.exact_cost(first.coefficients)
    )
    return replace(best if best and better else first, certificate=failed(giants.warning()))
