"""`solve`: try the planned routes in turn, until one's certificate holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fastlin.arrays import Array
from fastlin.data.capacity import require_memory
from fastlin.solvers import row_space
from fastlin.solvers.giants import may_be_linked, solve_shrunk
from fastlin.solvers.least_squares import solve_float32, solve_normal
from fastlin.solvers.newton import Newton
from fastlin.solvers.normal_equations import MOST_GRAM_TARGETS
from fastlin.solvers.nuisance import solve_jointly
from fastlin.solvers.plan import TALL, Method, Route, hessian_price, is_tall, plan
from fastlin.solvers.problem import Limits, Penalty, Problem
from fastlin.solvers.quantile import solve_quantile
from fastlin.solvers.running import running
from fastlin.solvers.separation import separates
from fastlin.solvers.small import solve_small
from fastlin.solvers.solution import Coefficients, Solution
from fastlin.solvers.start import begin

DEFAULT_LIMITS = Limits()
MOST_WIDENED_COEFFICIENTS = 1000
PARAMETER_COPIES = 14  # that Newton-CG holds at once


class NoRouteError(Exception):
    """Every route that was forced has declined. A plan's last route never does."""


def require_room(problem: Problem) -> None:
    rows, outputs = problem.rows, problem.family.outputs
    numbers = PARAMETER_COPIES * outputs * rows.columns
    if problem.family.quadratic or outputs == 1:
        what, cure = f"{outputs:,} x {rows.columns:,} coefficients", "Fit fewer targets or columns."
    else:
        what = f"{outputs:,} classes on {rows.count:,} rows and {rows.columns:,} columns"
        cure = (
            "If y is an identifier or a number, it is no class label. If not, merge rare classes."
        )
        if rows.at_hand and hessian_price(rows, outputs, 1) == np.inf:
            numbers += 2 * outputs * rows.count  # the probabilities
    require_memory(numbers, what, cure)


def _widest_margin(problem: Problem, solution: Solution) -> Coefficients:
    """Where the steps stopped is an accident of rounding. A vanishing penalty gives one answer."""
    rows = problem.rows
    faint = 1e-12 * rows.total_weight() * rows.scaling("zscore").scale ** 2
    penalised = problem.on(problem.given)
    penalised.penalty = Penalty(1.0, factors=problem.l2 + faint)
    found = _solve(penalised, Limits(1e-9, 200), solution.coefficients, None).coefficients
    return found if separates(problem, found) else solution.coefficients


def _by_newton(
    problem: Problem, route: Route, limits: Limits, start: Coefficients | None
) -> Solution:
    newton = begin(problem, route, limits, start, once=True)
    if not isinstance(newton, Newton):
        return newton
    solution = newton.run()
    if route.method is Method.CONJUGATE_GRADIENTS and problem.family.quadratic:
        solution.steps = newton.inner.passes
    small = solution.coefficients.coef.size <= MOST_WIDENED_COEFFICIENTS and problem.is_smooth
    if newton.direction and small and separates(problem, solution.coefficients):
        solution.coefficients = _widest_margin(problem, solution)
    return solution


def _attempt(
    problem: Problem, route: Route, limits: Limits, start: Coefficients | None
) -> Solution | None:
    """None if the route finds that it does not suit these rows."""
    method, quadratic = route.method, problem.family.quadratic
    if method is Method.NORMAL_EQUATIONS:
        return solve_normal(problem, route.precise)
    if method is Method.FLOAT32_NORMAL_EQUATIONS:
        return solve_float32(problem)
    if method is Method.ROW_PRODUCTS and quadratic:
        return row_space.solve_dual(problem)
    if method in (Method.ROW_PRODUCTS, Method.ROW_QR):
        by_qr = method is Method.ROW_QR
        reduction = (row_space.reduce_by_qr if by_qr else row_space.reduce_by_products)(problem)
        if reduction is None:
            return None
        solution = _solve(reduction[0], limits, None, [TALL] if quadratic else None)
        name = f"{solution.route}, after {'QR' if by_qr else 'Cholesky'} of the rows"
        return replace(
            solution,
            coefficients=reduction[1](solution.coefficients),
            route=name,
            factor=None,
            regular=not by_qr,
        )
    if quadratic and problem.rows.targets > 1:
        return _apart(
            problem, list(np.arange(problem.rows.targets)[:, None]), limits, start, [route]
        )
    return _by_newton(problem, route, limits, start)


def _apart(
    problem: Problem,
    groups: Sequence[Array],
    limits: Limits,
    start: Coefficients | None,
    routes: Iterable[Route] | None,
) -> Solution:
    """Solve groups of targets one by one. They share the Gram matrix, if they need one."""
    if is_tall(problem.rows) and (problem.is_smooth or problem.rows.columns <= 200):
        rows = problem.rows
        (rows if rows.targets <= MOST_GRAM_TARGETS else rows.features()).moments()

    def solved(group: Array) -> Solution:
        own = start and Coefficients(start.coef[group], start.intercept[group])
        return _solve(problem.take_targets(group), limits, own, routes)

    return Solution.joined(groups, list(map(solved, groups)))


def _solve(
    problem: Problem, limits: Limits, start: Coefficients | None, routes: Iterable[Route] | None
) -> Solution:
    if (by_target := problem.penalty.by_target) is not None:
        groups = [np.flatnonzero(by_target == value) for value in np.unique(by_target)]
        return _apart(problem, groups, limits, start, routes)
    best = None
    for route in plan(problem, start is not None) if routes is None else routes:
        if solution := _attempt(problem, route, limits, start):
            best = solution
            if route.reason:
                solution.route += f", as {route.reason}"
            if solution.certificate.holds or solution.certificate.final:
                break
    if best is None:
        raise NoRouteError
    return best


def mended(
    problem: Problem, solution: Solution, limits: Limits, routes: Iterable[Route] | None = None
) -> Solution:
    """Giant values may be to blame if a fit has failed, or has taken columns for collinear."""
    if solution.certificate.holds and (solution.regular or not may_be_linked(problem.rows)):
        return solution
    if problem.rows.inherited_rounding is not None:  # these rows only stand for others
        return solution
    return solve_shrunk(problem, solution, lambda other: _solve(other, limits, None, routes))


def solve(
    problem: Problem,
    limits: Limits = DEFAULT_LIMITS,
    start: Coefficients | None = None,
    routes: Iterable[Route] | None = None,
) -> Solution:
    """The optimum, with the minimum norm if there are several. `routes` overrules the plan."""
    if problem.family.nuisance is None or routes is not None:
        return solve_as_given(problem, limits, start, routes)
    return solve_jointly(problem, limits, start, solve_as_given)


def solve_as_given(
    problem: Problem,
    limits: Limits,
    start: Coefficients | None,
    routes: Iterable[Route] | None = None,
) -> Solution:
    """With the family's nuisance parameter, if it has one, as it is."""
    rows = problem.rows
    at_hand = rows.at_hand if routes is None and problem.family.quadratic else None
    if at_hand and (solution := solve_small(problem, at_hand, limits)):
        return solution
    if (occupied := problem.occupied()) is not None:
        outputs = problem.family.outputs
        what = f"{outputs:,} x {rows.columns:,} coefficients"
        require_memory(outputs * rows.columns, what, "Fit fewer targets, classes or columns.")
        start = start and Coefficients(start.coef[:, occupied], start.intercept)
        solution = solve_as_given(smaller := problem.take_columns(occupied), limits, start, routes)
        solution.deviations = smaller.given.rough_deviations()
        return solution.widened(occupied, rows.columns)
    if problem.family.outputs * (rows.columns + rows.count) > 1e7:
        require_room(problem)
    if not problem.family.is_smooth:
        return running(lambda: solve_quantile(problem, limits), rows)
    return running(
        lambda: mended(problem, _solve(problem, limits, start, routes), limits, routes),
        rows,
        problem.family.outputs,
    )
