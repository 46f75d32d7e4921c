"""A cost with no minimum: without a penalty, it falls for ever as some coefficients grow.

A direction separates if it lowers no row's margin and raises some (Albert and Anderson, 1984).
Far along it, the rows that it raises have no loss left and it leaves the others alone. So it is
sought where the other rows have no curvature, and checked on every row.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.summaries import usable
from fastlin.families.base import Family, Pairs
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.basis import Basis
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.hessian import find_basis, sum_over_pairs
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, widened
from fastlin_ext.codes import SCORES, SQUARES

CERTAIN = 11.5  # a margin that leaves a loss of 1e-5, which counts as none
SLACK = 1e-6  # a margin that falls by less has not fallen
UNMOVED = 1e-14  # of its terms: a margin that falls by less falls by rounding
FLAT = 1e-13  # of the largest eigenvalue, or of 1: a direction with no curvature
MOST_PARAMETERS = 3000  # past this, no combinations of columns are looked for
MOST_ROUNDS = 10


def _rises(family: Family, shift: Floats, along: Floats, block: MemoryRows) -> Floats:
    return family.margins(block.labelled, block.alone().scores(shift, along))


def separates(problem: Problem, fit: Coefficients) -> bool:
    """Whether these coefficients raise every margin."""
    return _range_along(problem, fit)[0] > 0


def _range_along(problem: Problem, along: Coefficients) -> tuple[float, float]:
    origin = np.zeros(problem.rows.columns + 1)
    return _range_of_rises(problem, origin, along.at(origin))


def _range_of_rises(problem: Problem, shift: Floats, along: Floats) -> tuple[float, float]:
    family = problem.family

    def task(block: MemoryRows) -> tuple[float, float]:
        flat = _rises(family, shift, along, block)[block.row_weights > 0].ravel()
        return np.fmin.reduce(flat, initial=np.inf), np.fmax.reduce(flat, initial=-np.inf)

    return problem.rows.reduce(task, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))


def _flat_vectors(matrix: Floats, free: Array) -> tuple[Floats, Floats, float]:
    """Orthonormal directions in the `free` parameters, times their sizes, that have no curvature;
    those sizes; and the share of its terms by which rounding may leave one moving the rows."""
    matrix = matrix[np.ix_(free, free)]
    size = usable(np.sqrt(matrix.diagonal()))
    values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
    curved = values >= FLAT * max(values[-1], 1.0)
    return vectors[:, ~curved], size, UNMOVED / math.sqrt(values[curved].min(initial=1.0))


def _flat_part(matrix: Floats, point: Floats, free: Array) -> tuple[Floats, float]:
    flat, size, rounding = _flat_vectors(matrix, free)
    part = np.zeros(point.size)
    part[free] = flat @ (flat.T @ (point.ravel()[free] * size)) / size
    return part.reshape(point.shape), rounding


def unsettled_directions(
    rows: Rows, family: Family, direction: Coefficients, basis: Basis, free: Array
) -> Floats:
    """A row for each, in the flattened coordinates of a basis: those about which the rows say
    nothing, once a fit has gone all the way along a separating `direction`."""
    shift = np.append(basis.shift, 0.0)
    along = direction.at(shift)

    def pairs(block: MemoryRows) -> Pairs:
        return family.margin_pairs(block.labelled, _rises(family, shift, along, block) < 2 * SLACK)

    flat, size, _ = _flat_vectors(sum_over_pairs(rows, family.outputs, shift, pairs, basis), free)
    return widened((flat * (np.abs(flat) > SLACK)).T / size, np.flatnonzero(free), len(free))


def _uncertain(family: Family, fit: Coefficients, block: MemoryRows) -> Array:
    scores = block.predict(SCORES, fit.coef, fit.intercept)
    return family.margins(block.labelled, scores) < CERTAIN


def _by_single_columns(problem: Problem, fit: Coefficients) -> Coefficients | None:
    """Along the columns that only saturated rows have. This takes no matrix."""
    family, columns = problem.family, problem.rows.columns
    seen = problem.rows.derived(lambda b: b.weighted_by(_uncertain(family, fit, b).max(axis=1)))
    unseen = problem.free & (seen.features().table(np.zeros(columns))[SQUARES] == 0)
    along = Coefficients(fit.coef * unseen, 0 * fit.intercept)
    least, most = _range_along(problem, along)
    return along if most >= 1 and least >= 0 else None


def _partial_separation(problem: Problem, fit: Coefficients) -> Coefficients | None:
    """It works in a basis, where no direction is flat unless saturated rows have made it so."""
    rows, family, intercept = problem.rows, problem.family, problem.fit_intercept
    basis = find_basis(rows, intercept, np.zeros(rows.columns), problem.scale, problem.free)
    shift = np.append(basis.shift, 0.0)

    def fallen(along: Floats, block: MemoryRows) -> Array:
        return _rises(family, shift, along, block) < -SLACK

    def held(chosen: Callable[[MemoryRows], Array]) -> Floats:
        def pairs(block: MemoryRows) -> Pairs:
            return family.margin_pairs(block.labelled, chosen(block))

        return sum_over_pairs(rows, family.outputs, shift, pairs, basis)

    point = fit.at(shift) @ basis.coordinates(shift).T
    matrix = held(partial(_uncertain, family, fit))
    free, reach = np.ones(point.shape, bool), np.ones(basis.size)
    free[:, -1], reach[: len(basis.kept)] = intercept, rows.summary().reach(shift)[basis.kept]
    if family.outputs > 1:
        point, free[0] = point - point[0], False
    for _ in range(MOST_ROUNDS):
        flat, rounding = _flat_part(matrix, point, free.ravel())
        flat *= np.abs(flat) * reach > SLACK
        along = basis.expanded(flat, shift)
        least, most = _range_of_rises(problem, shift, along)
        if most < 1 or least > -2 * SLACK:
            # One giant value lets any direction raise its row and hardly move the others.
            squares = matrix.diagonal().reshape(flat.shape) / rows.total_weight()
            sizes = np.sqrt(np.where(squares > 0, squares, squares.max(axis=0)).min(axis=0))
            sizes[len(basis.kept) : -1] /= math.sqrt(basis.rcond)
            if most < 1 or least < -rounding * (np.abs(flat).max(axis=0) @ sizes):
                return None
            return Coefficients.of(basis.minimum_norm(along, shift), shift)
        matrix += held(partial(fallen, along))
    return None


def separating_direction(problem: Problem, fit: Coefficients) -> Coefficients | None:
    """A direction along which the cost falls for ever, if `fit` has gone far along one."""
    if not problem.family.no_optimum or not (free := problem.free).any():
        return None
    if bounds := problem.bounds:  # a column counts only if nothing stops it on its way
        stopped = ((fit.coef >= 0) & (bounds.high < np.inf)) | (
            (fit.coef <= 0) & (bounds.low > -np.inf)
        )
        free = free & ~(stopped.all(axis=0) | np.isfinite(bounds.ends).all(axis=0))
        problem = problem.with_penalty(
            replace(problem.penalty, strength=1.0, factors=np.where(free, 0.0, 1.0))
        )
        if not free.any():
            return None
    least, most = _range_along(problem, fit)
    if least > 0 and free.all():
        return fit
    if most < CERTAIN and not problem.rows.has_offset:
        return None
    large = fit.coef.size > MOST_PARAMETERS
    return (_by_single_columns if large else _partial_separation)(problem, fit)


def no_optimum(problem: Problem, direction: Coefficients) -> Certificate:
    """Its warning names the columns that do most along a separating direction."""
    rows = problem.rows
    summary, categories = rows.summary(), rows.X.categories()
    direction = direction if len(direction.coef) == 1 else direction.centred()
    coef, origin = direction.coef.copy(), np.zeros(rows.columns + len(direction.coef))
    along = direction.at(origin[: rows.columns + 1])
    sums = rows.features().loss_gradient(SQUARED, origin, along)[1]
    moved = np.abs(sums).max(axis=0)[:-1] / usable(np.abs(summary.mean[: rows.columns]))
    for category in np.unique(categories[categories >= 0]):
        levels = np.flatnonzero((categories == category) & (summary.mean[: rows.columns] > 0))
        coef[:, levels] -= coef[:, levels[[moved[levels].argmin()]]]  # the level that moves least
    effect = np.abs(coef).max(axis=0) * (summary.highest - summary.lowest)[: rows.columns]
    leading = [j for j in np.argsort(-effect, kind="stable") if effect[j] >= 0.1 * effect.max()]
    columns = ", ".join(rows.label(j) for j in leading[:10])
    if len(leading) > 10:
        columns += f" and {len(leading) - 10} more"
    warning = str(problem.family.no_optimum).format(columns=columns)
    return Certificate(False, math.inf, warning, final=True, unbounded=True)
