"""The solutions for a falling sequence of penalty strengths, each for little more than a pass."""

from dataclasses import replace

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.design import Design
from fastlin.solvers.basis import Centred, find_basis
from fastlin.solvers.lasso_path import lasso_path
from fastlin.solvers.least_squares import is_tall, solve_least_squares
from fastlin.solvers.logistic import Trail, solve_logistic
from fastlin.solvers.problem import Limits, Objective, Path, Solution
from fastlin_ext.codes import SQUARED


def ridge_path(design: Design, unit: Objective, strengths: Floats) -> Path:
    """One decomposition makes both the Gram matrix and the penalty diagonal."""
    if is_tall(design) and not unit.positive and len(strengths) > 3:
        columns, anchor = design.columns, float(strengths.min())
        centred = Centred.of(design.moments(), columns, unit.fit_intercept)
        scale = design.scaling(unit.scaling).scale
        basis = find_basis(design, centred, anchor * unit.l2 * scale**2)
        if basis.ties is None and basis.factor.rcond > 1e-8:
            turn, bends = basis.diagonaliser(unit.l2 * scale**2)
            cross, centre = (
                centred.scatter[columns:, :columns] @ turn,
                centred.shift + centred.offset,
            )
            coefs = (cross / (1 + np.outer(strengths - anchor, bends))[:, None]) @ turn.T
            return Path.direct(coefs, centre[columns:] - coefs @ centre[:columns])
    objectives = (replace(unit, l2=strength * unit.l2) for strength in strengths)
    return Path.of([solve_least_squares(design, objective) for objective in objectives])


def penalty_path(design: Design, unit: Objective, strengths: Floats, limits: Limits) -> Path:
    """`unit` is the objective at strength 1."""
    if unit.l1 is not None:
        return lasso_path(design, unit, strengths, limits)
    if unit.loss == SQUARED:
        return ridge_path(design, unit, strengths)
    limits = replace(limits, tolerance=10 * limits.tolerance)  # these fits are only scored
    trail = Trail(hessian_passes=0.9)
    solutions: list[Solution] = []
    for strength in strengths:
        warm = solutions[-1].line if solutions else None
        solutions.append(
            solve_logistic(design, replace(unit, l2=strength * unit.l2), limits, warm, trail)
        )
    return Path.of(solutions)
