"""Separated classes: with no penalty, the cost then falls for ever as some coefficients grow.

A direction separates if it lowers no row's margin and raises some (Albert and Anderson, 1984).
Far along it, the rows that it raises are certain of their class and it leaves the others alone.
So it is sought where the uncertain rows have no curvature, and checked on every row.
"""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.design import Design
from fastlin.data.labels import as_indices
from fastlin.data.summaries import usable
from fastlin.solvers.curvature import hessian
from fastlin.solvers.problem import Line, Objective
from fastlin_ext.codes import PROBABILITIES, SCORES

CERTAIN = 1e-5  # the probability of a wrong class that counts as none
MOST_PARAMETERS = 3000  # past this, only complete separation is looked for


def _margins(design: Design, line: Line) -> tuple[float, float]:
    """The least and the most by which a row's own score exceeds that of another class."""

    def task(block: Design) -> tuple[float, float]:
        assert block.y is not None
        margins = block.predict(SCORES, line.coef, line.intercept)
        if len(line.intercept) == 1:
            margins *= 2.0 * block.y - 1.0
        else:
            own = as_indices(block.y)
            margins = np.take_along_axis(margins, own, axis=1) - margins
            np.put_along_axis(margins, own, np.nan, axis=1)
        if block.weights is not None:
            margins = margins[block.weights > 0]
        flat = margins.ravel()
        return np.fmin.reduce(flat, initial=np.inf), np.fmax.reduce(flat, initial=-np.inf)

    return design.reduce(task, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))


def _uncertain(block: Design, probabilities: Floats, a: int, b: int) -> Array:
    assert block.y is not None
    y, doubt = block.y[:, 0], probabilities > CERTAIN
    return np.asarray(((y == a) & doubt[:, b]) | ((y == b) & doubt[:, a]))


def _free_part(design: Design, objective: Objective, line: Line) -> Line:
    """The part of `line` that is unpenalised and that changes no uncertain row's margin."""
    probabilities = design.predict(PROBABILITIES, line.coef, line.intercept)
    doubtful = design.weighted_by((probabilities > CERTAIN).sum(axis=1) > 1)
    shift = np.zeros(design.columns + 1)
    if objective.fit_intercept and doubtful.total_weight():
        shift[:-1] = doubtful.summary().mean[:-1]
    free = np.tile(np.append(objective.l2 == 0, objective.fit_intercept), objective.outputs)
    matrix = hessian(design, shift, line.at(shift), _uncertain)[np.ix_(free, free)]
    size = usable(np.sqrt(matrix.diagonal()))
    values, vectors = np.linalg.eigh(matrix / np.outer(size, size))
    flat = vectors[:, values < 1e-13 * max(values[-1], 1.0)]
    part = np.zeros(len(free))
    part[free] = flat @ (flat.T @ (line.at(shift).ravel()[free] * size)) / size
    return Line.of(part.reshape(objective.outputs, -1), shift)


def separating_direction(design: Design, objective: Objective, line: Line) -> Line | None:
    """A direction along which the cost falls for ever, if `line` has gone far along one."""
    if objective.l2.all():
        return None
    least, most = _margins(design, line)
    if least > 0 and not objective.l2.any():
        return line
    if most < -np.log(CERTAIN) or line.coef.size > MOST_PARAMETERS:
        return None
    direction = _free_part(design, objective, line)
    least, most = _margins(design, direction)
    return direction if most > 1 and least > -1e-6 else None


def separation_warning(design: Design, objective: Objective, line: Line) -> str | None:
    """If the classes are separated, a message that names the columns."""
    direction = separating_direction(design, objective, line)
    if direction is None:
        return None
    summary = design.summary()
    span = (summary.highest - summary.lowest)[: design.columns]
    coef = direction.coef if objective.outputs == 1 else direction.centred().coef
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
