"""Setting up Newton's method for a route: its inner solver, and where it starts."""

import math

import numpy as np

from fastlin.arrays import Floats, shallow_copy
from fastlin.data.sampling import rare_classes
from fastlin.solvers import certificate as certificates
from fastlin.solvers.compiled_path import CompiledPath
from fastlin.solvers.conjugate import ConjugateGradients
from fastlin.solvers.coordinate import CoordinateDescent
from fastlin.solvers.newton import Newton
from fastlin.solvers.objective import Objective
from fastlin.solvers.plan import FIRST_HESSIAN_BUDGET, Method, Route, hessian_price, sampling_stride
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.sampler import Sampler
from fastlin.solvers.solution import Coefficients, Solution
from fastlin.solvers.strategy import HessianStrategy
from fastlin_ext import codes

FIT_ROWS = 40  # rows for each parameter, below which a sample's own fit is a poor start
MOST_QUICK_STEPS = 12  # of a fit that only gives a start
SAMPLE_TOLERANCE, MOST_SAMPLE_WORK = 1e-2, 1e7  # for one that is compiled, and has one thread
MOST_FUSED_PARAMETERS = 1000  # of a Hessian that each read of Dask input brings along
LEAST_SATURATED = 25.0  # no row with a smaller score has lost its slope to rounding
GAP_SHARPEN = 1e-4  # the duality gap is of the first order in the error
MOST_COMPILED_WORK, MOST_COMPILED_COLUMNS = 400_000, 100  # past these, threads and BLAS win
EXACT_SHARPEN = 1e-2  # with an exact Hessian, two more digits take at most one more step


def _fit_sample(objective: Objective, sampler: Sampler) -> Floats | None:
    """A start that is about as near as the sample allows, itself started from a smaller one."""
    rows, outputs, size = sampler.rows, objective.family.outputs, objective.null_parameters.size
    if sampler.stride == 1 or rows.count < FIT_ROWS * size:
        return None
    small, weight = shallow_copy(objective), rows.total_weight() / rows.count
    if objective.family.has_dispersion:  # then the loss has units
        weight *= objective.baseline / objective.rows.total_weight()
    # A sample can be separated where the whole is not, so it always gets a light penalty.
    light = 0.003 * weight * np.append(objective.reach[:-1], 0.0) ** 2
    small.rows, small.l2 = rows, objective.l2 / sampler.inflation + light
    small.with_hessian, small.precise = rows.slow_to_read, False
    if objective.l1 is not None:
        small.l1 = objective.l1 / sampler.inflation
        path = CompiledPath.of(small, SAMPLE_TOLERANCE, MOST_SAMPLE_WORK, MOST_QUICK_STEPS)
        if not path:
            return None
        path.follow(np.ones(1))
        return path.parameters
    strata = None if sampler.strata is None else sampler.strata / sampler.inflation
    inner = Sampler(rows, strata, sampling_stride(rows, outputs, 0.5))
    guess = _fit_sample(small, inner)
    start = small.at(objective.null_parameters if guess is None else guess)
    if not math.isfinite(start.cost):
        return None
    dear = hessian_price(rows, outputs, inner.stride) > FIRST_HESSIAN_BUDGET
    newton = Newton(HessianStrategy(small, inner, dear, provisional=True), start, Limits(0.0))
    # Sampling blurs the cost by about the number of parameters, so there is no use in going closer.
    newton.state[codes.EPSILON] = 20 * size * weight
    while not newton.certificate and newton.steps < MOST_QUICK_STEPS:
        newton.advance()
    return newton.best


def _run_compiled(objective: Objective, limits: Limits) -> tuple[Floats, int, bool] | None:
    """For a small problem: the parameters, the steps, and whether they converged."""
    smooth = objective.l1 is None
    if smooth and objective.rows.columns > MOST_COMPILED_COLUMNS:
        return None
    tolerance = limits.tolerance * (EXACT_SHARPEN if smooth else GAP_SHARPEN)
    if not (path := CompiledPath.of(objective, tolerance, MOST_COMPILED_WORK, limits.most_steps)):
        return None
    found, steps, stuck = path.follow(np.ones(1))
    return (path.parameters, path.last_steps, False) if stuck else (found, int(steps[0]), True)


def _has_optimum(objective: Objective, parameters: Floats) -> bool:
    """Whether steps that have died out cannot be those along a separating direction."""
    return not objective.family.no_optimum or bool(
        objective.l2[:-1].all() or np.abs(parameters[0]) @ objective.reach < LEAST_SATURATED
    )


def begin(
    problem: Problem, route: Route, limits: Limits, warm: Coefficients | None, once: bool = False
) -> Newton | Solution:
    """The iteration; or, if it is wanted only `once` and a compiled loop can finish it, its end."""
    rows, family, method = problem.rows, problem.family, route.method
    sampler = Sampler(
        rows, family.strata(rows), 1 if route.precise and not problem.is_smooth else route.stride
    )
    try:
        objective = Objective(problem, sampler.rows, method is Method.GRAM_COORDINATE_DESCENT)
    except ValueError:
        rows.require_finite()  # names the row among all, not in the sample
        raise
    objective.precise = route.precise
    guess = None if warm is None else objective.parameters_of(warm)
    steps, converged = 0, False
    quick = (
        once and guess is None and sampler.stride == 1 and method is not Method.CONJUGATE_GRADIENTS
    )
    if quick and (found := _run_compiled(objective, limits)):
        guess, steps, converged = found
    if not problem.is_smooth:
        sharpen = 1.0 if family.quadratic else EXACT_SHARPEN
        start = objective.start(
            _fit_sample(objective, sampler) if once and guess is None else guess
        )
        newton = Newton(
            coordinates := CoordinateDescent(objective, sampler), start, limits, sharpen
        )
        newton.steps = steps
        if converged:
            coordinates.unique = guess
            newton.try_to_finish()
        return newton
    if method is Method.CONJUGATE_GRADIENTS:
        inner = ConjugateGradients(objective, route.most_passes)
        return Newton(inner, objective.start(guess), limits)

    if guess is not None and converged and not limits.report and _has_optimum(objective, guess):
        coefficients = objective.coefficients_of(guess)
        return Solution(coefficients, certificates.EXACT, "Newton with the exact Hessian", steps)
    steps -= converged  # its last step is taken again here
    # A sample's Hessian is poor for rare levels and rare classes, and would cost more reads.
    if rows.slow_to_read and objective.null_parameters.size <= MOST_FUSED_PARAMETERS:
        rare = sampler.strata is not None and rare_classes(sampler.strata).any()
        objective.with_hessian = sampler.stride == 1 or bool(rare) or not rows.X.is_filled
    strategy = HessianStrategy(objective, sampler, method is Method.PRODUCTS_FIRST)
    start = objective.start(_fit_sample(objective, sampler) if guess is None else guess)
    newton = Newton(strategy, start, limits, EXACT_SHARPEN if strategy.is_cheap else 1.0)
    newton.steps = steps
    return newton
