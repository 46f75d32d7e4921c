"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952): one product a step."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.tiled import combine, dot

Product = Callable[[Floats], Floats]


@dataclass(slots=True)
class Iterate:
    solution: Floats
    steps: int
    last: float  # the residual's squared length, under the preconditioner
    residual: Floats
    correction: Floats  # the preconditioned residual, which estimates the error


def conjugate_gradients(
    times: Product,
    precondition: Product,
    right: Floats,
    goal: Callable[[float], float],
    most_steps: int,
    least_steps: int = 0,
) -> Iterate:
    """Solve times(x) = right, until the residual's squared length is goal(that of the first)."""
    solution, residual = np.zeros(right.shape), right.copy()
    preconditioned = precondition(residual)
    direction = preconditioned.copy()
    first = length = dot(residual, direction)
    enough, steps = goal(first), 0
    while length > enough * (1e-12 if steps < least_steps else 1.0) and steps < most_steps:
        image = times(direction)
        curvature = dot(direction, image)
        if not curvature > 0:
            break
        combine(solution, 1.0, length / curvature, direction)
        combine(residual, 1.0, -length / curvature, image)
        preconditioned = precondition(residual)
        before, length = length, dot(residual, preconditioned)
        combine(direction, length / before, 1.0, preconditioned)
        steps += 1
    return Iterate(solution, steps, length, residual, preconditioned)
