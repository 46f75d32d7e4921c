"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952): one pass a step, no matrix."""

from collections.abc import Callable

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.design import Design
from fastlin.solvers.problem import Line
from fastlin_ext.codes import SQUARED

Product = Callable[[Floats], Floats]


def conjugate_gradients(
    times: Product, precondition: Product, right: Floats, tolerance: float, most_steps: int
) -> tuple[Floats, int, bool]:
    """Solve times(x) = right. Returns x, the steps, and whether the residual met `tolerance`."""
    solution, residual = np.zeros(right.shape), right.copy()
    direction = precondition(residual)
    length = float(np.vdot(residual, direction))
    goal, steps = tolerance * tolerance * length, 0
    while length > goal and steps < most_steps:
        image = times(direction)
        bend = float(np.vdot(direction, image))
        if not bend > 0:
            break
        solution += length / bend * direction
        residual -= length / bend * image
        turned = precondition(residual)
        before, length = length, float(np.vdot(residual, turned))
        direction *= length / before
        direction += turned
        steps += 1
    return solution, steps, length <= goal


def diagonal_preconditioner(
    squares: Floats, offset: Floats, weight: float, l2: Floats, scale: Floats
) -> Product:
    """Centre the columns and even out their `squares`. A `weight` of zero holds the intercept.

    Unpenalised columns share one step on their scaled weights, so that ties end up shortest.
    """
    free = l2 == 0
    bend = np.where(free, (squares / scale**2)[free].max(initial=0.0) * scale**2, squares + l2)
    inverse = np.divide(1.0, bend, out=np.zeros(len(bend)), where=squares > 0)
    per_weight = 1.0 / weight if weight else 0.0

    def precondition(gradient: Floats) -> Floats:
        step = np.empty(gradient.shape)
        np.multiply(gradient[:, :-1] - gradient[:, -1:] * offset, inverse, out=step[:, :-1])
        step[:, -1] = gradient[:, -1] * per_weight - step[:, :-1] @ offset
        return step

    return precondition


def solve_iteratively(
    design: Design, l2: Floats, scale: Floats, fit_intercept: bool, most_steps: int
) -> tuple[Line, int, bool]:
    """Least squares for one target. Returns the line, the steps and whether it converged."""
    spread, weight = design.summary(), design.total_weight()
    shift = spread.mean if fit_intercept else np.zeros(design.columns + 1)
    squares = weight * (spread.deviation**2 + (spread.mean - shift) ** 2)[:-1]
    precondition = diagonal_preconditioner(
        squares, np.zeros(len(l2)), weight * fit_intercept, l2, scale
    )
    rows, penalty = design.with_targets(None), np.append(l2, 0.0)
    loss, gradient = design.loss_gradient(SQUARED, shift, np.zeros((1, design.columns + 1)))
    if not np.isfinite(loss):
        design.require_finite()
    parameters, steps, converged = conjugate_gradients(
        lambda v: rows.loss_gradient(SQUARED, shift, v)[1] + penalty * v,
        precondition,
        -gradient,
        1e-13,
        most_steps,
    )
    return Line.of(parameters, shift), steps, converged
