"""Setting up Newton's method for a route: its inner solver, and where it starts."""

import math

import numpy as np

from fastlin.arrays import Floats, shallow_copy
from fastlin.data.sampling import rare_classes
from fastlin.linalg.cholesky import MOST_SMALL
from fastlin.solvers import certificate as certificates
from fastlin.solvers.conjugate import ConjugateGradients
from fastlin.solvers.coordinate import CoordinateDescent
from fastlin.solvers.newton import FEW_STEPS, Newton, new_state
from fastlin.solvers.objective import Objective
from fastlin.solvers.plan import FIRST_HESSIAN_BUDGET, Method, Route, hessian_price, sampling_stride
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.solution import Coefficients, Solution
from fastlin.solvers.strategy import HessianStrategy, Sampler
from fastlin_ext import codes, compiled

FIT_ROWS = 40  # rows for each parameter, below which a sample's own fit is a poor start
MOST_QUICK_STEPS = 12  # of a fit that only gives a start
MOST_FUSED_PARAMETERS = 1000  # of a Hessian that each read of Dask input brings along
EXACT_SHARPEN = 1e-2  # with an exact Hessian, two more digits take at most one more step


def _fit_sample(objective: Objective, sampler: Sampler) -> Floats | None:
    """A start that is about as near as the sample allows, itself started from a smaller one."""
    rows, outputs, size = sampler.rows, objective.family.outputs, objective.null_parameters.size
    if sampler.stride == 1 or rows.count < FIT_ROWS * size:
        return None
    small, weight = shallow_copy(objective), rows.total_weight() / rows.count
    # A sample can be separated where the whole is not, so it always gets a light penalty.
    light = 0.003 * weight * np.append(objective.reach[:-1], 0.0) ** 2
    small.rows, small.l2 = rows, objective.l2 / sampler.inflation + light
    small.with_hessian, small.precise = rows.slow_to_read, False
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
    rows, family, size = objective.rows.at_hand, objective.family, len(objective.reach)
    small = family.outputs == 1 and size <= MOST_SMALL and objective.reach.all()
    if not (small and rows and (arguments := rows.compiled_rows(objective.shift, 1))):
        return None
    X, y, weights, shift, work, others = arguments
    work = np.empty(max(np.size(work), compiled.gram_workspace(X, size)))
    state = new_state(objective, limits.tolerance * EXACT_SHARPEN)
    state[codes.MAX_STEPS] = min(limits.most_steps, 2 * MOST_QUICK_STEPS)
    parameters = objective.null_parameters.copy()
    problem = family.loss, family.curvature_kind, objective.l2, objective.reach
    scratch = np.empty(rows.count), None, np.empty(2 * (size + 3) ** 2)
    status = compiled.newton_on_rows(
        state, parameters, *problem, X, y, weights, shift, work, others, *scratch
    )
    return parameters, int(state[codes.RECORDED]), status == codes.CONVERGED


def begin(
    problem: Problem, route: Route, limits: Limits, warm: Coefficients | None, once: bool = False
) -> Newton | Solution:
    """The iteration; or, if it is wanted only `once` and a compiled loop can finish it, its end."""
    rows, family, method = problem.rows, problem.family, route.method
    sampler = Sampler(rows, family.strata(rows), route.stride)
    try:
        objective = Objective(problem, sampler.rows, method is Method.GRAM_COORDINATE_DESCENT)
    except ValueError:
        rows.require_finite()  # names the row among all, not in the sample
        raise
    objective.precise = route.precise
    guess = None if warm is None else objective.parameters_of(warm)
    if not problem.is_smooth:
        sharpen = 1.0 if family.quadratic else EXACT_SHARPEN
        return Newton(CoordinateDescent(objective), objective.start(guess), limits, sharpen)
    if method is Method.CONJUGATE_GRADIENTS:
        inner = ConjugateGradients(objective, route.most_passes)
        return Newton(inner, objective.start(guess), limits)

    steps = 0
    quick = guess is None and sampler.stride == 1 and not route.precise
    if quick and (found := _run_compiled(objective, limits)):
        guess, steps, converged = found
        if once and converged and not limits.report and (steps < FEW_STEPS or problem.l2.all()):
            coefficients = objective.coefficients_of(guess)
            return Solution(
                coefficients, certificates.EXACT, "Newton with the exact Hessian", steps
            )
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
