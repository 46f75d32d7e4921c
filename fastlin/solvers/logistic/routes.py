"""Logistic regression: in which columns Newton's method runs, and when it gives up."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.solvers.basis import Basis, tie_metric
from fastlin.solvers.conjugate import Iterative
from fastlin.solvers.logistic.log_loss import LogLoss
from fastlin.solvers.logistic.newton import Newton
from fastlin.solvers.logistic.separation import (
    margins,
    report_separation,
    separating_direction,
)
from fastlin.solvers.logistic.start import begin
from fastlin.solvers.logistic.steering import NearlyDependent
from fastlin.solvers.problem import Coefficients, Limits, Objective, Solution
from fastlin.solvers.squares.wide import reduce_by_products

MOST_REDUCED = 2400


def _route(newton: Newton) -> str:
    steering = newton.steering
    if steering.factored is None:
        return "Newton with conjugate gradients, as the Hessian is large"
    if steering.sampler.gap > 1:
        return "Newton with a sample's Hessian and exact gradients, as rows are many"
    reason = "a sample's would not do" if steering.widened else "that is cheap enough"
    return f"Newton with the exact Hessian, as {reason}"


def _shortest(problem: LogLoss, basis: Basis | None, line: Coefficients) -> Coefficients:
    if basis is not None and basis.ties is not None:
        coef = basis.shortest(line.coef, tie_metric(problem.penalty[:-1], problem.scale))
        means = problem.design.moments().mean[:-1] * bool(problem.reach[-1])
        line = Coefficients(coef, line.intercept + (line.coef - coef) @ means)
    return line if len(line.coef) == 1 else line.centred()


def _iterate(
    newton: Newton, objective: Objective, baseline: float, limits: Limits
) -> tuple[Solution, Coefficients | None]:
    """The solution and, if the classes are separated, a direction that separates them."""
    problem, steering, steps, direction = newton.problem, newton.steering, newton.point.steps, None

    def line() -> Coefficients:
        return _shortest(problem, steering.basis, Coefficients.of(newton.best, problem.shift))

    while steps < limits.most_steps and not (newton.converged or newton.stuck or direction):
        newton.advance()
        steps += 1
        if limits.report:
            limits.report(steps, newton.point.cost / problem.totals.sum())
        # Steps that stay long while they gain nothing are the sign of separation.
        if newton.gain < 1e-9 * baseline and newton.length > 1e-3 and newton.shrinkage > 0.2:
            direction = separating_direction(problem.design, objective, line())
    smooth = newton.converged and steps < 8 and steering.factored and not steering.damped
    if not (direction or smooth):
        direction = separating_direction(problem.design, objective, line())
    solution = Solution(line(), problem.scale, _route(newton), steps, newton.converged)
    if steering.products.passes and not (direction or objective.l2.all() or steering.basis):
        ties = Iterative(
            problem.design, problem.penalty[:-1], problem.scale, objective.fit_intercept
        )
        points = solution.line.at(ties.shift)
        solution.line = Coefficients.of(
            np.vstack([ties.shortest(row[None]) for row in points]), ties.shift
        )
    if not newton.converged:
        cure = "Add a penalty, or raise tol" if newton.stuck else "Raise max_iter"
        solution.warning = f"The fit had not converged after {steps} steps. {cure}."
    return solution, direction


@dataclass
class Trail:
    """What one fit leaves for the next on the same rows: its last gradient and its Hessian."""

    newton: Newton | None = None
    baseline: float = 0.0
    hessian_passes: float = 0.3  # what a sample's Hessian may cost; more if many fits share it


def _solve(
    design: Rows, objective: Objective, limits: Limits, warm: Coefficients | None, trail: Trail
) -> tuple[Solution, Coefficients | None]:
    if trail.newton and trail.newton.steering.basis is None:
        scale = trail.newton.problem.scale
        trail.newton = trail.newton.with_penalty(
            np.append(objective.l2 * scale * scale, 0.0), limits.tolerance
        )
    else:
        trail.newton, trail.baseline = begin(design, objective, limits, warm, trail.hessian_passes)
    problem = trail.newton.problem
    try:
        return _iterate(trail.newton, objective, trail.baseline, limits)
    except NearlyDependent as found:
        basis = found.basis
    turn, penalty = basis.diagonaliser(problem.penalty[:-1])
    turn, penalty = turn * math.sqrt(problem.totals.sum()), penalty * problem.totals.sum()
    centre = design.moments().mean[:-1] * objective.fit_intercept
    turned = design.turned(centre, turn)
    solution, direction = _solve(
        turned, replace(objective, l2=penalty, scaling=None), limits, None, Trail()
    )

    def restore(line: Coefficients) -> Coefficients:
        coef = line.coef @ turn.T
        return _shortest(problem, basis, Coefficients(coef, line.intercept - coef @ centre))

    route = f"{solution.route}; on orthogonalised columns, as they are nearly dependent"
    solution = replace(solution, line=restore(solution.line), scale=problem.scale, route=route)
    return solution, direction and restore(direction)


def _widest_margin(design: Rows, objective: Objective, solution: Solution) -> Coefficients:
    """Where the steps stopped is an accident of rounding. A vanishing penalty gives one answer."""
    faint = 1e-12 * design.total_weight() * (design.scaling("zscore").scale / solution.scale) ** 2
    penalised = replace(objective, l2=objective.l2 + faint)
    line = _solve(design, penalised, Limits(1e-9, 200), solution.line, Trail())[0].line
    return line if margins(design, line)[0] > 0 else solution.line


def _solve_in_row_space(design: Rows, objective: Objective, limits: Limits) -> Solution | None:
    """With far more columns than rows, m columns that have the same row products do as well."""
    wide = 2 * design.rows <= min(design.columns, MOST_REDUCED) and isinstance(design.X, Dense)
    if not (wide and isinstance(design, MemoryRows) and objective.l2.all()):
        return None
    scale = design.scaling(objective.scaling).scale
    found = reduce_by_products(design, objective.l2 * scale * scale, objective.fit_intercept)
    if found is None:
        return None
    reduced, restore = found
    evenly = replace(objective, l2=np.ones(design.rows), scaling=None)
    solution = solve_logistic(reduced, evenly, limits)
    route = f"{solution.route}; in the space of the rows, as they are few"
    return replace(solution, line=restore(solution.line), scale=scale, route=route)


def solve_logistic(
    design: Rows,
    objective: Objective,
    limits: Limits,
    warm: Coefficients | None = None,
    trail: Trail | None = None,
) -> Solution:
    if not (trail or warm) and (solution := _solve_in_row_space(design, objective, limits)):
        return solution
    solution, direction = _solve(design, objective, limits, warm, trail or Trail())
    if direction and direction.coef.size <= 1000 and margins(design, solution.line)[0] > 0:
        solution.line = _widest_margin(design, objective, solution)
    return report_separation(design, objective, solution, direction)
