"""A cost with no minimum: without a penalty, it falls for ever as some coefficients grow.

A direction separates if it lowers no row's margin and raises some (Albert and Anderson, 1984).
Far along it, the rows that it raises have no loss left and it leaves the others alone. So it is
sought where the other rows have no curvature, and checked on every row.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.summaries import usable
from fastlin.families.base import Family, Pairs
from fastlin.solvers.certificate import Certificate, failed
from fastlin.solvers.hessian import sum_over_pairs
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients
from fastlin_ext.codes import SCORES

CERTAIN = 11.5  # a margin that leaves a loss of 1e-5, which counts as none
SLACK = 1e-6  # a margin that falls by less has not fallen
UNMOVED = 1e-10  # of its terms: a margin that falls by less falls by rounding
FLAT = 1e-13  # of the largest eigenvalue, or of 1: a direction with no curvature
MOST_PARAMETERS = 3000  # past this, only complete separation is looked for
MOST_ROUNDS = 10


def _margins(family: Family, block: MemoryRows, along: Coefficients, offset: bool) -> Floats:
    scores = (block if offset else block.alone()).predict(SCORES, along.coef, along.intercept)
    return family.margins(block.labelled, scores)


def margins(problem: Problem, along: Coefficients) -> tuple[float, float]:
    """The least and the most by which these coefficients raise a margin."""
    family = problem.family

    def task(block: MemoryRows) -> tuple[float, float]:
        flat = _margins(family, block, along, False)[block.row_weights > 0].ravel()
        return np.fmin.reduce(flat, initial=np.inf), np.fmax.reduce(flat, initial=-np.inf)

    return problem.rows.reduce(task, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))


def _flat_part(matrix: Floats, point: Floats, free: Array) -> Floats:
    """The part of `point` that lies in the `free` parameters and has no curvature in `matrix`."""
    matrix = matrix[np.ix_(free, free)]
    size = usable(np.sqrt(matrix.diagonal()))
    values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
    flat = vectors[:, values < FLAT * max(values[-1], 1.0)]
    part = np.zeros(point.size)
    part[free] = flat @ (flat.T @ (point.ravel()[free] * size)) / size
    return part.reshape(point.shape)


def _partial_separation(problem: Problem, fit: Coefficients) -> Coefficients | None:
    rows, family = problem.rows, problem.family

    def uncertain(block: MemoryRows) -> Array:
        return _margins(family, block, fit, True) < CERTAIN

    def fallen(along: Coefficients, block: MemoryRows) -> Array:
        return _margins(family, block, along, False) < -SLACK

    def held(chosen: Callable[[MemoryRows], Array]) -> Floats:
        def pairs(block: MemoryRows) -> Pairs:
            return family.margin_pairs(block.labelled, chosen(block))

        return sum_over_pairs(rows, family.outputs, shift, pairs)

    shift = np.zeros(rows.columns + 1)
    if problem.fit_intercept:
        unsaturated = rows.derived(lambda block: block.weighted_by(uncertain(block).max(axis=1)))
        shift[:-1] = unsaturated.summary().shift[:-1]
    free = np.tile(np.append(problem.free, problem.fit_intercept), family.outputs)
    matrix, reach = held(uncertain), np.append(rows.summary().reach(shift)[:-1], 1.0)
    for _ in range(MOST_ROUNDS):
        flat = _flat_part(matrix, fit.at(shift), free)
        flat *= np.abs(flat) * reach > SLACK
        part = Coefficients.of(flat, shift)
        least, most = margins(problem, part)
        if most < 1 or least > -2 * SLACK:
            # One giant value lets any direction raise its row and hardly move the others.
            terms = np.abs(flat).ravel() @ np.sqrt(matrix.diagonal() / rows.total_weight())
            terms += 1e-4 * np.abs(part.coef).max(axis=0) @ np.abs(shift[:-1])
            return part if most >= 1 and least >= -UNMOVED * terms else None
        # Hold the margins that fell, too.
        matrix += held(partial(fallen, part))
    return None


def separating_direction(problem: Problem, fit: Coefficients) -> Coefficients | None:
    """A direction along which the cost falls for ever, if `fit` has gone far along one."""
    if problem.family.quadratic or not (free := problem.free).any():
        return None
    least, most = margins(problem, fit)
    if least > 0 and free.all():
        return fit
    if (most < CERTAIN and not problem.rows.has_offset) or fit.coef.size > MOST_PARAMETERS:
        return None
    return _partial_separation(problem, fit)


def no_optimum(problem: Problem, direction: Coefficients) -> Certificate:
    """Its warning names the columns that do most along a separating direction."""
    rows = problem.rows
    summary, categories = rows.summary(), rows.X.categories()
    coef = (direction if len(direction.coef) == 1 else direction.centred()).coef.copy()
    for category in np.unique(categories[categories >= 0]):
        levels = np.flatnonzero(categories == category)  # what they share belongs to the intercept
        coef[:, levels] -= coef[:, levels[[summary.mean[levels].argmax()]]]
    effect = np.abs(coef).max(axis=0) * (summary.highest - summary.lowest)[: rows.columns]
    leading = [j for j in np.argsort(-effect, kind="stable") if effect[j] >= 0.1 * effect.max()]
    columns = ", ".join(rows.label(j) for j in leading[:10])
    if len(leading) > 10:
        columns += f" and {len(leading) - 10} more"
    return failed(problem.family.no_optimum.format(columns=columns), final=True)
