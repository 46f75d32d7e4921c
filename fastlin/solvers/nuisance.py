"""A loss with a number of its own to fit, such as Huber's scale.

For each value, the coefficients are solved and the family proposes a better one. The secant method
finds the fixed point, in logarithms, and each fit starts on the line through the last two.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from fastlin.solvers.certificate import failed
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.running import running
from fastlin.solvers.solution import Coefficients, Solution

MOST_ROUNDS = 80
LONGEST_MOVE = math.log(30.0)
LOOSEST, LEAST_TOLERANCE = 1e-2, 1e-11
SHARPEN = 1e-2  # of the tolerance, for the value


@dataclass
class _Trial:
    value: float
    gap: float  # the logarithm of the better value over this one
    fit: Coefficients


def _start(last: _Trial, before: _Trial | None, value: float) -> Coefficients:
    if not before or not 0 < abs(value - last.value) < 2 * abs(last.value - before.value):
        return last.fit
    share, a, b = (value - last.value) / (last.value - before.value), last.fit, before.fit
    return Coefficients(
        a.coef + share * (a.coef - b.coef), a.intercept + share * (a.intercept - b.intercept)
    )


def _move(last: _Trial, before: _Trial | None) -> float:
    move = last.gap
    if before and before.value != last.value:
        slope = (before.gap - last.gap) / math.log(last.value / before.value)
        move /= min(max(slope, 1e-6), 10.0)
    return min(max(move, -LONGEST_MOVE), LONGEST_MOVE)


def solve_jointly(
    problem: Problem,
    limits: Limits,
    start: Coefficients | None,
    solve: Callable[[Problem, Limits, Coefficients | None], Solution],
) -> Solution:
    rows, first = problem.rows, problem.family
    value, least = running(lambda: first.first_nuisance(rows), rows)
    value = problem.known_nuisance or value
    enough = max(SHARPEN * limits.tolerance, LEAST_TOLERANCE)
    low, high, tolerance, steps = 0.0, math.inf, max(LOOSEST, limits.tolerance), 0
    last: _Trial | None = None
    for _ in range(MOST_ROUNDS):
        family, exact = first.with_nuisance(value), tolerance <= limits.tolerance
        solution = solve(problem.with_family(family), replace(limits, tolerance=tolerance), start)
        fit, steps = solution.coefficients, steps + solution.steps
        solution.family, solution.steps = family, steps
        better = running(lambda: family.better_nuisance(rows, fit.coef, fit.intercept), rows)  # noqa: B023
        if not value:  # only a family that starts there can end there
            if exact and better <= least:
                return solution
            value, start = (better, fit) if better > least else (0.0, fit)
            tolerance = tolerance if value else limits.tolerance
            continue
        before, last = last, _Trial(value, math.log(max(better / value, 1e-6)), fit)
        if exact or abs(last.gap) > 10 * tolerance:
            low, high = (value, high) if last.gap > 0 else (low, value)
        wanted = max(value * math.exp(_move(last, before)), least)
        if not low <= wanted <= high:
            wanted = math.sqrt(low * high)
        move = abs(math.log(wanted / value))
        if exact and (move <= enough or abs(last.gap) < LEAST_TOLERANCE):
            return solution
        tolerance = max(min(tolerance, 0.01 * move * move), limits.tolerance)
        value, start = wanted, _start(last, before, wanted)
    warning = "The spread of the residuals had not settled. Add a penalty, or drop some columns."
    return replace(solution, certificate=failed(warning, final=True))
