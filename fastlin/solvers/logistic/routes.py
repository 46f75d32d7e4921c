"""Logistic regression: where Newton's method starts, on which rows, and when it gives up."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.block import Block
from fastlin.data.design import Design
from fastlin.data.storage.dense import Dense
from fastlin.data.storage.turned import Turned
from fastlin.solvers.basis import Basis, tie_metric
from fastlin.solvers.conjugate import Iterative
from fastlin.solvers.factor import MOST_SMALL
from fastlin.solvers.logistic.curvature import hessian_effort
from fastlin.solvers.logistic.log_loss import LogLoss, Point
from fastlin.solvers.logistic.newton import Newton
from fastlin.solvers.logistic.separation import margins, separating_direction, separation_message
from fastlin.solvers.logistic.steering import NearlyDependent, Sampler, Steering
from fastlin.solvers.problem import Limits, Line, Objective, Solution, best_constant
from fastlin.solvers.squares.wide import reduce_by_products
from fastlin_ext import compiled

LEAST_SAMPLED_VALUES = 300_000  # below this, Python costs more than a Hessian of all the rows
MOST_REDUCED = 2400
FIT_ROWS = 40  # rows for each parameter, below which a sample's own fit is a poor start


def _sampling_gap(design: Design, outputs: int, passes: float) -> int:
    """Enough rows for a useful Hessian, and as many more as `passes` passes pay for."""
    if design.work() * outputs < LEAST_SAMPLED_VALUES:
        return design.sampling_gap(1)
    affordable = design.rows * min(passes / hessian_effort(design, outputs), passes / 5)
    gap = int(design.rows / max(affordable, 12 * (design.columns + 1) * outputs, 1500))
    return design.sampling_gap(gap)


def _describe(design: Design, objective: Objective, totals: Floats, sample: Design) -> LogLoss:
    summary = design.known[1] or sample.summary()
    if sample is not design and not summary.deviation[:-1].all():
        summary = design.summary()  # a column may be constant in the sample alone
    shift = summary.shift * objective.fit_intercept
    reach = summary.reach(shift)
    if objective.fit_intercept:
        reach *= summary.deviation > 0
    shift[-1], reach[-1] = 0.0, objective.fit_intercept
    scale = design.scaling(objective.scaling).scale
    penalty = np.concatenate((objective.l2 * scale * scale, (0.0,)))
    return LogLoss(design, objective.loss, shift, penalty, reach, scale, totals)


def _fit_sample(problem: LogLoss, sampler: Sampler, constant: Floats) -> Floats:
    """A start that is about as near as the sample allows, itself started from a smaller one."""
    rows = sampler.rows
    if sampler.gap == 1 or rows.rows < FIT_ROWS * constant.size:
        return constant
    # A sample can be separated where the whole is not, so it always gets a light penalty.
    light = 0.003 * rows.total_weight() / rows.rows * problem.reach**2
    light[-1] = 0.0
    small = replace(
        problem,
        design=rows,
        penalty=problem.penalty / sampler.inflation + light,
        totals=problem.totals / sampler.inflation,
        independent=True,
        with_hessian=rows.slow_to_read,
    )
    inner = Sampler(rows, small.totals, _sampling_gap(rows, len(constant), 0.5))
    start = small.at(_fit_sample(small, inner, constant))
    if not math.isfinite(start.cost):
        return constant
    # Sampling blurs the cost by about the number of parameters, so there is no use in going closer.
    newton = Newton(
        small,
        Steering(small, inner, start),
        start,
        0.0,
        20 * constant.size * small.totals.sum() / rows.rows,
    )
    for _ in range(12):
        newton.advance()
        if newton.converged or newton.stuck:
            break
    return newton.best


def _head_start(problem: LogLoss, constant: Floats, most_steps: int) -> Point | None:
    """For a small problem, a compiled loop comes close at once."""
    design, size = problem.design, len(problem.reach)
    if not (
        isinstance(design, Block) and constant.size == size <= MOST_SMALL and problem.reach.all()
    ):
        return None
    if not (rows := design.compiled_rows(problem.shift, 1)):
        return None
    X, y, weights, shift, work, others = rows
    best = constant.copy()
    scratch = np.empty(2 * (design.rows + (size + 2) ** 2))
    work = np.empty(max(np.size(work), compiled.gram_workspace(X, size)))
    hessian = np.zeros((size, size))
    steps = compiled.head_start(
        X,
        y,
        weights,
        shift,
        work,
        others,
        problem.penalty,
        best,
        hessian,
        np.empty(design.rows),
        None,
        scratch,
        min(most_steps, 12),
    )
    point = problem.at(best)
    point.hessian, point.steps = hessian, steps
    return point if math.isfinite(point.cost) else None


def _start(
    problem: LogLoss, sampler: Sampler, outputs: int, warm: Line | None, most_steps: int
) -> tuple[Point, float]:
    constant = np.zeros((outputs, len(problem.reach)))
    constant[:, -1], baseline = best_constant(problem.totals, bool(problem.reach[-1]))
    if warm is None and sampler.gap == 1 and (point := _head_start(problem, constant, most_steps)):
        return point, baseline
    if warm is None:
        guess = _fit_sample(problem, sampler, constant)
    else:
        guess = (warm if outputs == 1 else warm.centred()).at(problem.shift) * (problem.reach > 0)
    start = problem.at(guess)
    if not start.cost <= baseline and guess is not constant:
        start = problem.at(constant)
    if not math.isfinite(start.cost):
        problem.design.require_finite()
    return start, baseline


def _route(newton: Newton) -> str:
    steering = newton.steering
    if steering.factored is None:
        return "Newton with conjugate gradients, as the Hessian is large"
    if steering.sampler.gap > 1:
        return "Newton with a sample's Hessian and exact gradients, as rows are many"
    reason = "a sample's would not do" if steering.widened else "that is cheap enough"
    return f"Newton with the exact Hessian, as {reason}"


def _shortest(problem: LogLoss, basis: Basis | None, line: Line) -> Line:
    if basis is not None and basis.ties is not None:
        coef = basis.shortest(line.coef, tie_metric(problem.penalty[:-1], problem.scale))
        means = problem.design.moments().mean[:-1] * bool(problem.reach[-1])
        line = Line(coef, line.intercept + (line.coef - coef) @ means)
    return line if len(line.coef) == 1 else line.centred()


def _iterate(
    newton: Newton, objective: Objective, baseline: float, limits: Limits
) -> tuple[Solution, Line | None]:
    """The solution and, if the classes are separated, a direction that separates them."""
    problem, steering, steps, direction = newton.problem, newton.steering, newton.point.steps, None

    def line() -> Line:
        return _shortest(problem, steering.basis, Line.of(newton.best, problem.shift))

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
        solution.line = Line.of(np.vstack([ties.shortest(row[None]) for row in points]), ties.shift)
    if not newton.converged:
        cure = "Add a penalty, or raise tol" if newton.stuck else "Raise max_iter"
        solution.warning = f"The fit had not converged after {steps} steps. {cure}."
    return solution, direction


@dataclass
class Trail:
    """What one fit leaves for the next on the same rows: its last gradient and its Hessian."""

    newton: Newton | None = None
    baseline: float = 0.0
    hessian_passes: float = (
        0.3  # what a sample's Hessian may cost; more, if many fits will share it
    )


def _begin(
    design: Design, objective: Objective, limits: Limits, warm: Line | None, passes: float
) -> tuple[Newton, float]:
    totals = design.class_totals(max(objective.outputs, 2))
    sampler = Sampler(design, totals, _sampling_gap(design, objective.outputs, passes))
    try:
        problem = _describe(design, objective, totals, sampler.rows)
    except ValueError:
        design.require_finite()  # names the row among all, not in the sample
        raise
    problem.independent = isinstance(design.X, Turned)
    few = objective.outputs * design.columns <= 1000
    # A sample's Hessian is poor for rare levels and rare classes, and would cost more reads.
    uneven = not isinstance(design.X, Dense) or totals.min() < 0.1 * totals.mean()
    problem.with_hessian = design.slow_to_read and few and bool(sampler.gap == 1 or uneven)
    start, baseline = _start(problem, sampler, objective.outputs, warm, limits.most_steps)
    return Newton(problem, Steering(problem, sampler, start), start, limits.tolerance), baseline


def _solve(
    design: Design, objective: Objective, limits: Limits, warm: Line | None, trail: Trail
) -> tuple[Solution, Line | None]:
    if trail.newton and trail.newton.steering.basis is None:
        scale = trail.newton.problem.scale
        trail.newton = trail.newton.with_penalty(
            np.append(objective.l2 * scale * scale, 0.0), limits.tolerance
        )
    else:
        trail.newton, trail.baseline = _begin(design, objective, limits, warm, trail.hessian_passes)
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

    def restore(line: Line) -> Line:
        coef = line.coef @ turn.T
        return _shortest(problem, basis, Line(coef, line.intercept - coef @ centre))

    route = f"{solution.route}; on orthogonalised columns, as they are nearly dependent"
    solution = replace(solution, line=restore(solution.line), scale=problem.scale, route=route)
    return solution, direction and restore(direction)


def _widest_margin(design: Design, objective: Objective, solution: Solution) -> Line:
    """Where the steps stopped is an accident of rounding. A vanishing penalty gives one answer."""
    faint = 1e-12 * design.total_weight() * (design.scaling("zscore").scale / solution.scale) ** 2
    penalised = replace(objective, l2=objective.l2 + faint)
    line = _solve(design, penalised, Limits(1e-9, 200), solution.line, Trail())[0].line
    return line if margins(design, line)[0] > 0 else solution.line


def _solve_in_row_space(design: Block, objective: Objective, limits: Limits) -> Solution | None:
    """With far more columns than rows, m columns that have the same row products do as well."""
    if not (
        isinstance(design.X, Dense)
        and 2 * design.rows <= min(design.columns, MOST_REDUCED)
        and objective.l2.all()
    ):
        return None
    scale = design.scaling(objective.scaling).scale
    if not (
        found := reduce_by_products(design, objective.l2 * scale * scale, objective.fit_intercept)
    ):
        return None
    solution = solve_logistic(
        found[0], replace(objective, l2=np.ones(design.rows), scaling=None), limits
    )
    route = f"{solution.route}; in the space of the rows, as they are few"
    return replace(solution, line=found[1](solution.line), scale=scale, route=route)


def solve_logistic(
    design: Design,
    objective: Objective,
    limits: Limits,
    warm: Line | None = None,
    trail: Trail | None = None,
) -> Solution:
    if (
        isinstance(design, Block)
        and not (trail or warm)
        and (solution := _solve_in_row_space(design, objective, limits))
    ):
        return solution
    solution, direction = _solve(design, objective, limits, warm, trail or Trail())
    if direction:
        if direction.coef.size <= 1000 and margins(design, solution.line)[0] > 0:
            solution.line = _widest_margin(design, objective, solution)
        solution.converged = False
        solution.warning = separation_message(design, objective.levels, direction)
    return solution
