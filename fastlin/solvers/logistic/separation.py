"""Separated classes: with no penalty, the cost then falls for ever as some coefficients grow.

A direction separates if it lowers no row's margin and raises some (Albert and Anderson, 1984).
Far along it, the rows that it raises are certain of their class and it leaves the others alone.
So it is sought where the uncertain rows have no curvature, and checked on every row.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.intake.labels import as_indices
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.summaries import usable
from fastlin.solvers.logistic.curvature import hessian
from fastlin.solvers.problem import Coefficients, Objective, Solution
from fastlin_ext.codes import PROBABILITIES, SCORES

CERTAIN = 1e-5  # the probability of a wrong class that counts as none
SLACK = 1e-6  # a margin that falls by less has not fallen
MOST_PARAMETERS = 3000  # past this, only complete separation is looked for


def margins(design: Rows, line: Coefficients) -> tuple[float, float]:
    """The least and the most by which a row's own score exceeds that of another class."""

    def task(block: MemoryRows) -> tuple[float, float]:
        assert block.y is not None
        gaps = block.predict(SCORES, line.coef, line.intercept)
        if len(line.intercept) == 1:
            gaps *= 2.0 * block.y - 1.0
        else:
            own = as_indices(block.y)
            gaps = np.take_along_axis(gaps, own, axis=1) - gaps
            np.put_along_axis(gaps, own, np.nan, axis=1)
        if block.weights is not None:
            gaps = gaps[block.weights > 0]
        flat = gaps.ravel()
        return np.fmin.reduce(flat, initial=np.inf), np.fmax.reduce(flat, initial=-np.inf)

    return design.reduce(task, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))


def _uncertain(block: MemoryRows, probabilities: Floats, a: int, b: int) -> Array:
    assert block.y is not None
    y, doubt = block.y[:, 0], probabilities > CERTAIN
    return np.asarray(((y == a) & doubt[:, b]) | ((y == b) & doubt[:, a]))


def _lowered(block: MemoryRows, probabilities: Floats, a: int, b: int) -> Array:
    assert block.y is not None
    y, first, second = block.y[:, 0], probabilities[:, a], probabilities[:, b]
    return np.asarray(
        ((y == a) & (second > first * (1 + SLACK))) | ((y == b) & (first > second * (1 + SLACK)))
    )


def _flat_part(matrix: Floats, point: Floats, free: Array) -> Floats:
    """The part of `point` that lies in the `free` parameters and that `matrix` does not bend."""
    matrix = matrix[np.ix_(free, free)]
    size = usable(np.sqrt(matrix.diagonal()))
    values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
    flat = vectors[:, values < 1e-13 * max(values[-1], 1.0)]
    part = np.zeros(point.size)
    part[free] = flat @ (flat.T @ (point.ravel()[free] * size)) / size
    return part.reshape(point.shape)


def _partial_separation(
    design: Rows, objective: Objective, line: Coefficients
) -> Coefficients | None:
    def doubtful(block: MemoryRows) -> MemoryRows:
        probabilities = block.predict(PROBABILITIES, line.coef, line.intercept)
        return block.weighted_by((probabilities > CERTAIN).sum(axis=1) > 1)

    shift = np.zeros(design.columns + 1)
    if objective.fit_intercept:
        shift[:-1] = design.derived(doubtful).summary().shift[:-1]
    free = np.tile(np.append(objective.free, objective.fit_intercept), objective.outputs)
    point = line.at(shift)
    matrix = hessian(design, shift, point, _uncertain)
    for _ in range(10):
        part = _flat_part(matrix, point, free)
        least, most = margins(design, Coefficients.of(part, shift))
        if most < 1 or least > -2 * SLACK:
            return Coefficients.of(part, shift) if most >= 1 else None
        # Hold the margins that fell, too.
        matrix += hessian(design, shift, part / max(1.0, 0.002 * most), _lowered)
    return None


def separating_direction(
    design: Rows, objective: Objective, line: Coefficients
) -> Coefficients | None:
    """A direction along which the cost falls for ever, if `line` has gone far along one."""
    if not objective.free.any():
        return None
    least, most = margins(design, line)
    if least > 0 and objective.free.all():
        return line
    if most < -np.log(CERTAIN) or line.coef.size > MOST_PARAMETERS:
        return None
    return _partial_separation(design, objective, line)


def report_separation(
    design: Rows, objective: Objective, solution: Solution, direction: Coefficients | None
) -> Solution:
    """The solution, marked as having no optimum if there is a separating `direction`."""
    if direction is None:
        return solution
    warning = separation_message(design, objective.levels, direction)
    return replace(solution, converged=False, warning=warning)


def separation_message(design: Rows, levels: Sequence[slice], direction: Coefficients) -> str:
    """Names the columns that do most along a separating direction."""
    summary = design.summary()
    span = (summary.highest - summary.lowest)[: design.columns]
    coef = direction.coef if len(direction.coef) == 1 else direction.centred().coef
    coef = coef.copy()
    for part in levels:  # what a column's levels share belongs to the intercept
        coef[:, part] -= coef[:, part][:, [summary.mean[part].argmax()]]
    effect = np.abs(coef).max(axis=0) * span
    leading = [j for j in np.argsort(-effect, kind="stable") if effect[j] >= 0.1 * effect.max()]
    columns = ", ".join(design.label(j) for j in leading[:10])
    if len(leading) > 10:
        columns += f" and {len(leading) - 10} more"
    return (
        f"The classes are separated by {columns}: the cost keeps falling as their coefficients "
        "grow, so there is no optimum and the size of those coefficients means nothing. "
        "Add a penalty, or drop columns that give the answer away."
    )
