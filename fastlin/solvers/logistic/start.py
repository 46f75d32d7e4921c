"""Where Newton's method starts, and which rows stand in for all of them."""

import math
from dataclasses import replace

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.matrix.turned import Turned
from fastlin.solvers.factor import MOST_SMALL
from fastlin.solvers.logistic.curvature import hessian_effort
from fastlin.solvers.logistic.log_loss import LogLoss, Point
from fastlin.solvers.logistic.newton import Newton
from fastlin.solvers.logistic.steering import Sampler, Steering
from fastlin.solvers.problem import Coefficients, Limits, Objective, best_constant
from fastlin_ext import compiled

LEAST_SAMPLED_VALUES = 300_000  # below this, Python costs more than a Hessian of all the rows
FIT_ROWS = 40  # rows for each parameter, below which a sample's own fit is a poor start


def _sampling_gap(design: Rows, outputs: int, passes: float) -> int:
    """Enough rows for a useful Hessian, and as many more as `passes` passes pay for."""
    if design.work() * outputs < LEAST_SAMPLED_VALUES:
        return design.sampling_gap(1)
    affordable = design.rows * min(passes / hessian_effort(design, outputs), passes / 5)
    gap = int(design.rows / max(affordable, 12 * (design.columns + 1) * outputs, 1500))
    return design.sampling_gap(gap)


def _describe(design: Rows, objective: Objective, totals: Floats, sample: Rows) -> LogLoss:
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
    enough = 20 * constant.size * small.totals.sum() / rows.rows
    newton = Newton(small, Steering(small, inner, start), start, 0.0, enough)
    for _ in range(12):
        newton.advance()
        if newton.converged or newton.stuck:
            break
    return newton.best


def _head_start(problem: LogLoss, constant: Floats, most_steps: int) -> Point | None:
    """For a small problem, a compiled loop comes close at once."""
    design, size = problem.design, len(problem.reach)
    small = constant.size == size <= MOST_SMALL and problem.reach.all()
    if not (
        small
        and isinstance(design, MemoryRows)
        and (rows := design.compiled_rows(problem.shift, 1))
    ):
        return None
    X, y, weights, shift, work, others = rows
    work = np.empty(max(np.size(work), compiled.gram_workspace(X, size)))
    best, hessian = constant.copy(), np.zeros((size, size))
    given = X, y, weights, shift, work, others, problem.penalty
    scratch = np.empty(design.rows), None, np.empty(2 * (design.rows + (size + 2) ** 2))
    steps = compiled.head_start(*given, best, hessian, *scratch, min(most_steps, 12))
    point = problem.at(best)
    point.hessian, point.steps = hessian, steps
    return point if math.isfinite(point.cost) else None


def _start(
    problem: LogLoss, sampler: Sampler, outputs: int, warm: Coefficients | None, most_steps: int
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


def begin(
    design: Rows, objective: Objective, limits: Limits, warm: Coefficients | None, passes: float
) -> tuple[Newton, float]:
    """The iteration, and the loss of the model with no features. A Hessian may cost `passes`."""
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
