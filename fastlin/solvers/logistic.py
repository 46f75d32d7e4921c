"""Logistic regression: where Newton's method starts, on which rows, and when it gives up."""

import math
from dataclasses import replace

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.design import Design
from fastlin.data.labels import class_totals
from fastlin.solvers.basis import tie_metric
from fastlin.solvers.curvature import hessian_effort
from fastlin.solvers.newton import LogLoss, Newton, Point
from fastlin.solvers.problem import Line, Objective, Report, Solution
from fastlin.solvers.sampling import Sampler
from fastlin.solvers.separation import separation_warning

LEAST_SAMPLED_VALUES = 300_000  # below this, Python costs more than a Hessian of all the rows
FIT_ROWS = 40  # rows for each parameter, below which a sample's own fit is a poor start


def _sampling_gap(design: Design, outputs: int, passes: float = 0.4) -> int:
    """Enough rows for a useful Hessian, and as many more as `passes` passes pay for."""
    if design.rows * design.columns * outputs < LEAST_SAMPLED_VALUES:
        return 1
    affordable = design.rows * passes / hessian_effort(design.columns, outputs)
    return int(design.rows / max(affordable, 10 * (design.columns + 1) * math.sqrt(outputs), 1500))


def _describe(design: Design, objective: Objective, totals: Floats, sample: Design) -> LogLoss:
    summary = sample.summary()
    if sample is not design and not summary.deviation[:-1].all():
        summary = design.summary()  # a column may be constant in the sample alone
    shift = summary.shift * objective.fit_intercept
    reach = np.maximum(summary.highest - shift, shift - summary.lowest)
    if objective.fit_intercept:
        reach *= summary.deviation > 0
    shift[-1], reach[-1] = 0.0, objective.fit_intercept
    scale = design.scaling(objective.scaling).scale
    penalty = np.concatenate((objective.l2 * scale * scale, (0.0,)))
    return LogLoss(design, objective.loss, shift, penalty, reach, scale, totals)


def _constant_model(problem: LogLoss, outputs: int) -> tuple[Floats, float]:
    """The best parameters with no coefficients, and their cost."""
    parameters, totals = np.zeros((outputs, len(problem.reach))), problem.totals
    if not problem.reach[-1]:
        return parameters, float(totals.sum()) * math.log(len(totals))
    logs = np.log(totals / totals.sum())
    parameters[:, -1] = logs[1] - logs[0] if outputs == 1 else logs - logs.mean()
    return parameters, -float(totals @ logs)


def _fit_sample(problem: LogLoss, sampler: Sampler, constant: Floats) -> Floats:
    """A start that is about as near as the sample allows, itself started from a smaller one."""
    rows = sampler.rows
    if sampler.gap == 1 or rows.rows < FIT_ROWS * constant.size:
        return constant
    # A sample can be separated where the whole is not, so it always gets a light penalty.
    light = 0.003 * rows.total_weight() / rows.rows * problem.reach**2
    light[-1] = 0.0
    small = replace(
        problem, design=rows, penalty=problem.penalty / sampler.inflation + light, totals=problem.totals / sampler.inflation
    )
    inner = Sampler(rows, small.totals, _sampling_gap(rows, len(constant), 1.0))
    start = small.at(_fit_sample(small, inner, constant))
    if not math.isfinite(start.cost):
        return constant
    newton = Newton(small, inner, start, 0.05)
    for _ in range(12):
        newton.advance()
        if newton.converged or newton.stuck or newton.gain < small.totals.sum() / rows.rows * constant.size:
            break
    return newton.point.parameters


def _start(problem: LogLoss, sampler: Sampler, outputs: int, warm: Line | None) -> tuple[Point, float]:
    constant, baseline = _constant_model(problem, outputs)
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
    return "Newton with the exact Hessian, as " + ("it is cheap" if newton.problem.design.rows < 10_000 else "a sample's would not do")


def _line(newton: Newton, objective: Objective) -> Line:
    problem, basis = newton.problem, newton.steering.basis
    line = Line.of(newton.point.parameters, problem.shift)
    if basis is not None and basis.ties is not None:
        coef = basis.shortest(line.coef, tie_metric(problem.penalty[:-1], problem.scale))
        means = problem.design.moments().mean[:-1] * objective.fit_intercept
        line = Line(coef, line.intercept + (line.coef - coef) @ means)
    return line if objective.outputs == 1 else line.centred()


def solve_logistic(
    design: Design,
    objective: Objective,
    tolerance: float,
    most_steps: int,
    warm: Line | None = None,
    report: Report | None = None,
) -> Solution:
    assert design.y is not None
    totals = class_totals(design.y[:, 0], design.weights, max(objective.outputs, 2))
    sampler = Sampler(design, totals, _sampling_gap(design, objective.outputs))
    try:
        problem = _describe(design, objective, totals, sampler.rows)
    except ValueError:
        design.require_finite()  # names the row among all, not in the sample
        raise
    start, baseline = _start(problem, sampler, objective.outputs, warm)
    newton, steps, warning = Newton(problem, sampler, start, tolerance), 0, None
    while steps < most_steps and not (newton.converged or newton.stuck or warning):
        newton.advance()
        steps += 1
        if report:
            report(steps, newton.point.cost / totals.sum())
        # Steps that stay long while they gain nothing are the sign of separation.
        if newton.gain < 1e-9 * baseline and newton.length > 1e-3 and newton.shrinkage > 0.2:
            warning = separation_warning(design, objective, _line(newton, objective))
    line = _line(newton, objective)
    if not warning and (newton.steering.damped or not newton.converged or newton.steering.factored is None):
        warning = separation_warning(design, objective, line)
    if not (warning or newton.converged):
        cure = "Add a penalty, or raise tol" if newton.stuck else "Raise max_iter"
        warning = f"The fit had not converged after {steps} steps. {cure}."
    return Solution(line, problem.scale, _route(newton), steps, not warning, warning)
