"""The solutions for a falling sequence of penalty strengths, each for little more than a pass."""

from dataclasses import replace

from fastlin.arrays import Floats
from fastlin.data.capacity import require_memory
from fastlin.solvers.column_spectrum import ColumnSpectrum
from fastlin.solvers.compiled_path import CompiledFollower, CompiledPath
from fastlin.solvers.lasso_path import Follower
from fastlin.solvers.leave_one_out import LARGEST_SIDE
from fastlin.solvers.newton import Newton
from fastlin.solvers.plan import is_tall, plan
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.row_spectrum import RowSpectrum
from fastlin.solvers.running import running
from fastlin.solvers.solution import Path, Solution
from fastlin.solvers.solve import mended, require_room, solve
from fastlin.solvers.start import MOST_COMPILED_COLUMNS, begin

LEAST_SPECTRUM_STRENGTHS = 4  # fewer are quicker one by one
SHARED_HESSIAN_PASSES = 0.9  # what a sample's Hessian may cost, as many fits share it
MOST_COMPILED_WORK = 1e7  # in a pass. Folds of more need the threads of a single fit

Spectrum = ColumnSpectrum | RowSpectrum


def _spectrum(unit: Problem, weakest: float) -> Spectrum | None:
    if is_tall(unit.rows):
        return ColumnSpectrum(unit, weakest)
    rows = unit.rows.at_hand
    if rows and rows.X.is_filled and rows.count <= LARGEST_SIDE and not unit.free.any():
        return RowSpectrum(rows.with_weight(), unit.l2, unit.fit_intercept)
    return None


def _follower(newton: Newton, unit: Problem) -> Follower | CompiledFollower | None:
    if unit.family.quadratic:
        return Follower(newton, unit)
    objective, limits = newton.inner.objective.with_penalty_of(unit), newton.limits
    if unit.is_smooth and unit.rows.columns > MOST_COMPILED_COLUMNS:
        return None
    path = CompiledPath.of(objective, limits.tolerance, MOST_COMPILED_WORK, limits.most_steps)
    return CompiledFollower(newton, path) if path else None


def _by_newton(unit: Problem, strengths: Floats, limits: Limits) -> Path:
    """Each solved from the last, with its gradient and its Hessian."""
    first = unit.with_strength(float(strengths[0]))
    if not unit.family.quadratic:
        limits = replace(limits, tolerance=10 * limits.tolerance)  # these fits are only scored
    newton = begin(first, next(plan(first, True, SHARED_HESSIAN_PASSES)), limits, None)
    assert isinstance(newton, Newton)
    follower = _follower(newton, unit)
    parts: list[Path] = []
    while len(strengths):
        if not (follower and (part := follower.stretch(strengths))):
            newton.pose(problem := unit.with_strength(float(strengths[0])))
            part = Path.of([mended(problem, newton.run(), limits)])
        parts.append(part)
        strengths = strengths[len(part.coef) :]
    return Path.joined(parts)


def _one_by_one(unit: Problem, strengths: Floats, limits: Limits) -> Path:
    """Each from the last one's coefficients."""
    found: list[Solution] = []
    for strength in strengths.tolist():
        problem, last = unit.with_strength(strength), found[-1] if found else None
        problem.known_nuisance = last.family.nuisance if last and last.family else None
        found.append(solve(problem, limits, last.coefficients if last else None))
    return Path.of(found)


def _path(unit: Problem, strengths: Floats, limits: Limits, spectrum: Spectrum | None) -> Path:
    family = unit.family
    apart = family.quadratic and family.outputs > 1 and not unit.is_smooth
    if apart or family.nuisance is not None or not family.is_smooth:
        return _one_by_one(unit, strengths, limits)
    if unit.has_l1 and not strengths.all():
        penalised, free = strengths[strengths > 0], strengths[strengths == 0]
        parts = [_by_newton(unit, penalised, limits)] if len(penalised) else []
        return Path.joined([*parts, Path.of([solve(unit.with_strength(0.0), limits)] * len(free))])
    if unit.has_l1 or not unit.family.quadratic:
        return _by_newton(unit, strengths, limits)
    if not spectrum and len(strengths) >= LEAST_SPECTRUM_STRENGTHS and not unit.bounds:
        spectrum = _spectrum(unit, float(strengths.min()))
    if spectrum and (path := spectrum.path(strengths)):
        return path
    return Path.of([solve(unit.with_strength(strength), limits) for strength in strengths.tolist()])


def solve_path(
    unit: Problem, strengths: Floats, limits: Limits, spectrum: Spectrum | None = None
) -> Path:
    """`unit` is the problem at strength 1. Ridge may be given a decomposition that is known."""
    outputs, columns = unit.family.outputs, unit.rows.columns
    require_room(unit)
    cause = f"{len(strengths)} penalties with {outputs * columns:,} coefficients each"
    require_memory(3 * len(strengths) * outputs * columns, cause, "Try fewer penalties.")
    return running(lambda: _path(unit, strengths, limits, spectrum), unit.rows, outputs)
