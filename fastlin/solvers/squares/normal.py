"""Least squares from the normal equations, refined against the rows where that gains digits.

One pass and a p x p factor. Each refinement (Bjorck, 1987) is one more pass.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial

import numpy as np

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.block import Block
from fastlin.data.design import Design
from fastlin.data.summaries import Moments
from fastlin.solvers.basis import Basis, Centred, find_basis, tie_metric
from fastlin.solvers.factor import Factor, plus_diagonal
from fastlin.solvers.problem import Line, Solution
from fastlin_ext import compiled
from fastlin_ext.codes import SQUARED

ACCURACY = 2e-11  # of each coefficient, unless noise in y blurs it far more
LEAST_ROUGH_RCOND = 1e-6


def _scales(centred: Centred, parameters: Floats, targets: Array) -> Floats:
    """For each target, what errors grow with, and the least coefficient whose digits matter."""
    out = np.empty((len(targets), 2))
    columns = parameters.shape[1] - 1
    moments = centred.scatter, len(centred.scatter), centred.shift, centred.weight
    for k, target in enumerate(targets.tolist()):
        compiled.least_squares_scales(*moments, columns, target, parameters[k], out[k])
    return out


def _refine(
    gradient_at: Callable[[Floats], Floats],
    centred: Centred,
    basis: Basis,
    l2: Floats,
    parameters: Floats,
    targets: Array,
) -> tuple[Floats, Floats]:
    """Newton's steps with a fixed factor. The last is returned apart, with all its digits."""
    size = np.sqrt(np.abs(centred.scatter.diagonal()[: len(l2)]))
    before, least = _scales(centred, parameters, targets).T
    allowed = np.maximum(0.1 * ACCURACY * least, EPS * EPS * before)
    for attempt in range(16):
        gradient = gradient_at(parameters)
        change = basis.solve(centred.projected(gradient) + l2 * parameters[:, :-1])
        step = centred.completed(change, gradient[:, -1] / centred.weight * centred.fit_intercept)
        length = (np.abs(change) * size).max(axis=1)
        # The error shrinks by about length / before a step, until rounding stops it.
        settled = (length * length <= allowed * before) | ((length > 0.5 * before) & (attempt > 2))
        if settled.all() or attempt == 15:
            break
        parameters, before = parameters - step, length
    return parameters, step


def _exact_intercepts(parameters: Floats, step: Floats, shift: Floats, y_shift: Floats) -> Floats:
    """A small intercept is the difference of large numbers, so it is summed without rounding."""
    factors = [Fraction(-value) for value in shift.tolist()] + [Fraction(1)]
    rows = zip(parameters.tolist(), step.tolist(), y_shift.tolist(), strict=True)
    return np.array(
        [
            float(
                sum(
                    (
                        (Fraction(a) - Fraction(b)) * f
                        for a, b, f in zip(point, last, factors, strict=True)
                    ),
                    Fraction(centre),
                )
            )
            for point, last, centre in rows
        ]
    )


def _only(design: Design, centred: Centred, targets: Array) -> tuple[Design, Floats]:
    """The design and shift for a pass over some of the targets."""
    if len(targets) == design.targets:
        return design, centred.shift
    shift = np.concatenate((centred.shift[: design.columns], centred.shift[targets]))
    return design.take_targets(targets - design.columns), shift


def solve_normal(
    design: Design,
    centred: Centred,
    l2: Floats,
    scale: Floats,
    targets: Array,
    allowed: Array | None = None,
) -> Solution:
    """The fit on the `allowed` columns for `targets`, which index the moments."""
    columns = design.columns
    basis = find_basis(design, centred, l2, allowed)
    route = "QR, as columns are nearly dependent" if basis.by_qr else "Cholesky"
    parameters = centred.completed(
        basis.solve(centred.scatter[targets, :columns]), centred.offset[targets]
    )
    design, shift = _only(design, centred, targets)
    line = Line.of(parameters, shift)
    error = 2 * EPS / basis.factor.rcond
    if any(
        error * most > ACCURACY * least
        for most, least in _scales(centred, parameters, targets).tolist()
    ):
        route += ", refined in double-double to keep its digits"
        parameters, step = _refine(
            lambda point: design.precise_gradient(shift, point),
            centred,
            basis,
            l2,
            parameters,
            targets,
        )
        line.coef = (parameters - step)[:, :-1].copy()
        line.intercept = _exact_intercepts(parameters, step, shift[:columns], shift[columns:])
    if basis.ties is not None:
        coef = basis.shortest(line.coef, tie_metric(l2, scale))
        means = (centred.shift + centred.offset)[:columns]
        line = Line(coef, line.intercept + (line.coef - coef) @ means)
        route += "; the shortest of the solutions that tie"
    return Solution(line, scale, route, root=partial(basis.root, scale), by_moments=not basis.by_qr)


def solve_rough(design: Block, l2: Floats, scale: Floats, fit_intercept: bool) -> Solution | None:
    """With a float32 Gram matrix, twice as fast, and float64 passes to restore every digit.

    None if that matrix is too coarse for these columns.
    """
    columns = design.columns
    shift = design.typical_values()
    gram = design.gram(shift, rough=True)
    squares = gram.diagonal()
    if (
        not 1e-25
        < squares[(gram[-1] != 0) | (squares != 0)].min(initial=np.inf)
        <= squares.max()
        < 1e30
    ):
        return None
    moments = Moments(shift, gram)
    if moments.lost_digits():
        return None
    centred = Centred.of(moments, columns, fit_intercept)
    kept = np.flatnonzero(centred.varies)
    if (
        len(kept) < columns
        and design.take_columns(np.flatnonzero(~centred.varies))
        .summary()
        .deviation[: columns - len(kept)]
        .any()
    ):
        return None  # float32 flushed them to zero
    matrix = (
        centred.scatter[:columns, :columns]
        if len(kept) == columns
        else centred.scatter[np.ix_(kept, kept)]
    )
    basis = Basis(kept, Factor.of(plus_diagonal(matrix, l2[kept]), rough=True))
    if basis.factor.rcond < LEAST_ROUGH_RCOND:
        return None
    targets = np.arange(columns, len(shift))
    start = centred.completed(
        basis.solve(centred.scatter[columns:, :columns]), centred.offset[columns:]
    )
    parameters, step = _refine(
        lambda point: design.loss_gradient(SQUARED, centred.shift, point)[1],
        centred,
        basis,
        l2,
        start,
        targets,
    )
    route = "Cholesky on float32 products, as there are many columns, refined in float64"
    line = Line.of(parameters - step, centred.shift)
    return Solution(line, scale, route, root=partial(basis.root, scale))
