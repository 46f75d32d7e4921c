"""Least squares and ridge: the choice of a route. Every route ends at the same optimum."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.block import Block
from fastlin.data.dense import Dense
from fastlin.data.design import Design
from fastlin.solvers.basis import Centred
from fastlin.solvers.conjugate import Iterative
from fastlin.solvers.normal import solve_normal, solve_rough
from fastlin.solvers.positive import guess_support, guess_wide_support, solve_positive
from fastlin.solvers.problem import Line, Objective, Solution
from fastlin.solvers.wide import RowSpace, solve_dual

LARGEST_MATRIX = 10_000  # a side of 10,000 takes 800 MB, and a factor needs a few of those
LARGEST_SPARSE_MATRIX = 2500  # passes over sparse rows are cheap, so iterating wins sooner
LEAST_ROUGH_COLUMNS = 280
TARGETS_AT_ONCE = 64


def solve_least_squares(
    design: Design, objective: Objective, strengths: Floats | None = None
) -> Solution:
    """`strengths`, if given, multiplies the penalty for each target."""
    positive, most = objective.positive, max(design.columns, TARGETS_AT_ONCE)
    if design.targets > most:  # their products with each other would outgrow those with X
        parts = [
            np.arange(k, min(k + most, design.targets)) for k in range(0, design.targets, most)
        ]
        return joined(
            parts,
            [
                solve_least_squares(
                    design.take_targets(part),
                    objective,
                    strengths if strengths is None else strengths[part],
                )
                for part in parts
            ],
        )
    if strengths is None and not positive:
        return _choose(design, objective, np.arange(design.targets))
    groups = list(_groups(np.ones(design.targets) if strengths is None else strengths, positive))
    solve = _keep_positive if positive else _choose
    solutions = [solve(design, replace(objective, l2=objective.l2 * s), part) for s, part in groups]
    return joined([part for _, part in groups], solutions)


def _groups(strengths: Floats, singly: bool) -> Iterator[tuple[float, Array]]:
    for strength in np.unique(strengths):
        targets = np.flatnonzero(strengths == strength)
        for part in targets[:, None] if singly else [targets]:
            yield float(strength), part


def joined(parts: list[Array], solutions: list[Solution]) -> Solution:
    order = np.argsort(np.concatenate(parts))
    coef = np.vstack([solution.line.coef for solution in solutions])[order]
    intercept = np.concatenate([solution.line.intercept for solution in solutions])[order]
    worst = min(solutions, key=lambda solution: solution.converged)
    return replace(worst, line=Line(coef, intercept))


def is_tall(design: Design) -> bool:
    """Whether to go by the Gram matrix of the columns."""
    if not isinstance(design.X, Dense):
        return design.columns <= LARGEST_SPARSE_MATRIX
    return design.columns <= min(
        design.rows - 1 if isinstance(design, Block) else np.inf, LARGEST_MATRIX
    )


def _penalty(design: Design, objective: Objective) -> tuple[Floats, Floats]:
    """The penalty on coefficients in the user's units, and the scale that it comes from."""
    if objective.scaling is None:
        return objective.l2, np.ones(design.columns)
    scale = design.scaling(objective.scaling).scale
    return objective.l2 * scale * scale, scale


def _choose(design: Design, objective: Objective, targets: Array) -> Solution:
    """The cheapest route that is accurate for this shape and these columns."""
    columns, intercept = design.columns, objective.fit_intercept
    if is_tall(design):
        if (
            isinstance(design, Block)
            and design.rough_differs
            and not design.known[0]
            and columns >= LEAST_ROUGH_COLUMNS * len(targets)
            and len(targets) == design.targets
            and design.rows > 2 * columns
        ):
            l2, scale = _penalty(design, objective)
            if solution := solve_rough(design, l2, scale, intercept):
                return solution
        centred = Centred.of(design.moments(), columns, intercept)
        l2, scale = _penalty(design, objective)
        return solve_normal(design, centred, l2, scale, targets + columns)

    if len(targets) < design.targets:
        design = design.take_targets(targets)
    design.require_finite_targets()
    l2, scale = _penalty(design, objective)
    if (
        not (isinstance(design, Block) and isinstance(design.X, Dense))
        or min(design.rows, columns) > LARGEST_MATRIX
    ):
        return _iterate(design, l2, scale, intercept)
    design = design.with_weight()
    if solution := solve_dual(design, l2, scale, intercept):
        return solution
    space = RowSpace.of(design, l2, scale, intercept)
    size = space.design.columns
    centred = Centred.of(space.design.moments(), size, intercept)
    turned = solve_normal(
        space.design, centred, space.l2, np.ones(size), np.arange(len(targets)) + size
    )
    route = "QR of the rows, as they are few and ill conditioned"
    return Solution(space.restore(turned.line), scale, route, root=turned.root)


def _iterate(design: Design, l2: Floats, scale: Floats, intercept: bool) -> Solution:
    parts, solutions = list(np.arange(design.targets)[:, None]), []
    for part in parts:
        solver = Iterative(design.take_targets(part), l2, scale, intercept)
        line, steps, done = solver.fit(), solver.steps, solver.converged
        warning = f"The fit had not converged after {steps} passes. Add a penalty, or scale X."
        route = "conjugate gradients, as a Gram matrix would be too large"
        solutions.append(Solution(line, scale, route, steps, done, None if done else warning))
    return joined(parts, solutions)


def _keep_positive(design: Design, objective: Objective, target: Array) -> Solution:
    columns, intercept = design.columns, objective.fit_intercept
    alone = design if design.targets == 1 else design.take_targets(target)
    centred = Centred.of(design.moments(), columns, intercept) if is_tall(design) else None
    l2, scale = _penalty(design, objective)

    def fit_on(support: Array) -> Line:
        if centred:
            return solve_normal(design, centred, l2, scale, target + columns, support).line
        line = Line(np.zeros((1, columns)), alone.spread().mean[-1:] * intercept)
        if support.any():
            part = _choose(
                alone.take_columns(np.flatnonzero(support)),
                replace(objective, l2=objective.l2[support], positive=False),
                np.arange(1),
            ).line
            line.coef[:, support], line.intercept = part.coef, part.intercept
        return line

    if centred:
        support = guess_support(centred, l2, int(target[0]) + columns)
    elif columns <= LARGEST_SPARSE_MATRIX:
        support = guess_support(Centred.of(alone.moments(), columns, intercept), l2, columns)
    else:
        alone.require_finite_targets()
        support = guess_wide_support(alone, l2, intercept)
    line, done = solve_positive(alone, fit_on, support, intercept)
    warning = "The search for the positive coefficients did not settle. Add a penalty."
    route = "active sets, as coefficients must be positive"
    return Solution(line, scale, route, 0, done, None if done else warning)
