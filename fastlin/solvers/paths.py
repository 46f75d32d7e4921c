"""The solutions for a falling sequence of penalty strengths, each for little more than a pass."""

from dataclasses import replace

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.solvers.lasso.path import lasso_path
from fastlin.solvers.logistic.routes import Trail, solve_logistic
from fastlin.solvers.problem import Limits, Objective, Path, Solution
from fastlin.solvers.squares.column_spectrum import ColumnSpectrum
from fastlin.solvers.squares.leave_one_out import LARGEST_SIDE
from fastlin.solvers.squares.routes import is_tall, solve_least_squares
from fastlin.solvers.squares.row_spectrum import RowSpectrum
from fastlin_ext.codes import SQUARED


def _spectrum(design: Rows, unit: Objective, weakest: float) -> ColumnSpectrum | RowSpectrum | None:
    tall = is_tall(design)
    if tall:
        design.moments()  # which serve the scaling too
    l2 = unit.l2 * design.scaling(unit.scaling).scale ** 2
    if tall:
        return ColumnSpectrum(design, l2, unit.fit_intercept, weakest)
    suitable = isinstance(design.X, Dense) and design.rows <= LARGEST_SIDE and l2.all()
    if suitable and isinstance(design, MemoryRows):
        return RowSpectrum(design.with_weight(), l2, unit.fit_intercept)
    return None


def ridge_path(
    design: Rows,
    unit: Objective,
    strengths: Floats,
    spectrum: ColumnSpectrum | RowSpectrum | None = None,
) -> Path:
    """From one decomposition, which may be given, if that has the digits; else one by one."""
    if not spectrum and len(strengths) > 3 and not unit.positive:
        spectrum = _spectrum(design, unit, float(strengths.min()))
    if spectrum and (path := spectrum.path(strengths)):
        return path
    objectives = (replace(unit, l2=strength * unit.l2) for strength in strengths)
    return Path.of([solve_least_squares(design, objective) for objective in objectives])


def penalty_path(design: Rows, unit: Objective, strengths: Floats, limits: Limits) -> Path:
    """`unit` is the objective at strength 1."""
    if unit.l1 is not None:
        penalised, free = strengths[strengths > 0], strengths[strengths == 0]
        parts = [lasso_path(design, unit, penalised, limits)] if len(penalised) else []
        if len(free):
            parts.append(penalty_path(design, replace(unit, l1=None), free, limits))
        return Path.joined(parts)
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
