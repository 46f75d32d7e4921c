"""Least squares and ridge: the choice of a route. Every route ends at the same optimum."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.solvers.basis import Centred
from fastlin.solvers.conjugate import MOST_STEPS, Iterative, likely_steps
from fastlin.solvers.problem import Coefficients, Objective, Solution
from fastlin.solvers.squares.normal import solve_normal, solve_rough
from fastlin.solvers.squares.positive import guess_support, guess_wide_support, solve_positive
from fastlin.solvers.squares.wide import RowSpace, solve_dual

LARGEST_MATRIX = 10_000  # a side of 10,000 takes 800 MB, and a factor needs a few of those
LARGEST_SPARSE_MATRIX = 2500  # passes over sparse rows are cheap, so iterating wins sooner
LEAST_ROUGH_COLUMNS = 280
MOST_FILLED_VALUES = 300_000  # a few sparse rows are quickest as a dense copy
TARGETS_AT_ONCE = 64


def solve_least_squares(
    design: Rows, objective: Objective, strengths: Floats | None = None
) -> Solution:
    """`strengths`, if given, multiplies the penalty for each target."""
    positive = objective.positive
    most = max(design.columns, TARGETS_AT_ONCE)
    if design.targets > most:  # their products with each other would outgrow those with X

        def solve_part(part: Array) -> Solution:
            own = None if strengths is None else strengths[part]
            return solve_least_squares(design.take_targets(part), objective, own)

        parts = np.split(np.arange(design.targets), range(most, design.targets, most))
        return joined(parts, list(map(solve_part, parts)))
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
    if len(solutions) == 1:
        return solutions[0]
    order = np.argsort(np.concatenate(parts))
    coef = np.vstack([solution.line.coef for solution in solutions])[order]
    intercept = np.concatenate([solution.line.intercept for solution in solutions])[order]
    worst = min(solutions, key=lambda solution: solution.converged)
    return replace(worst, line=Coefficients(coef, intercept))


def is_tall(design: Rows) -> bool:
    """Whether to go by the Gram matrix of the columns."""
    if not isinstance(design.X, Dense):
        return design.columns <= LARGEST_SPARSE_MATRIX
    return design.columns <= min(
        design.rows - 1 if isinstance(design, MemoryRows) else np.inf, LARGEST_MATRIX
    )


def _penalty(design: Rows, objective: Objective) -> tuple[Floats, Floats]:
    """The penalty on coefficients in the user's units, and the scale that it comes from."""
    if objective.scaling is None:
        return objective.l2, np.ones(design.columns)
    scale = design.scaling(objective.scaling).scale
    return objective.l2 * scale * scale, scale


def _factor_price(design: Rows) -> float:
    """What a direct solution costs, in passes."""
    dense = isinstance(design.X, Dense)
    side = min(design.rows, design.columns) if dense else design.columns
    forming = side / 48 if dense else design.X.gram_effort()
    # A pass is never cheaper than the Python around it.
    return forming + (side**3 / 60 + 40 * side**2) / (design.work() + 4 * design.columns + 100_000)


def _shortcut(design: MemoryRows, objective: Objective) -> Solution | None:
    """Routes that save a float64 Gram matrix where they work, and find out where they do not."""
    intercept = objective.fit_intercept
    rows, columns = design.rows, design.columns
    if not isinstance(design.X, Dense) and 1.5 * rows < columns < MOST_FILLED_VALUES / rows:
        design.require_finite()
        filled = design.X.shifted(None, None, np.zeros(columns), np.float64)[:, :-1]
        return _choose(
            design.with_features(Dense(filled), design.names), objective, np.arange(design.targets)
        )
    affordable = int(_factor_price(design) / design.targets) if objective.l2.all() else 0
    if affordable > 40 and (is_tall(design) or isinstance(design.X, Dense)):
        l2, scale = _penalty(design, objective)
        if likely_steps(design, l2, intercept) < affordable:
            solution = _iterate(design, l2, scale, intercept, affordable)
            if solution.converged:
                return replace(solution, route="conjugate gradients, as few passes are enough")
    many = design.columns >= LEAST_ROUGH_COLUMNS * design.targets
    if many and design.rough_differs and is_tall(design) and design.rows > 2 * design.columns:
        return solve_rough(design, *_penalty(design, objective), intercept)
    return None


def _choose(design: Rows, objective: Objective, targets: Array) -> Solution:
    """The cheapest route that is accurate for this shape and these columns."""
    columns, intercept = design.columns, objective.fit_intercept
    fresh = columns > 200 and len(targets) == design.targets and not design.known[0]
    if fresh and isinstance(design, MemoryRows) and (solution := _shortcut(design, objective)):
        return solution
    if is_tall(design):
        centred = Centred.of(design.moments(), columns, intercept)
        return solve_normal(design, centred, *_penalty(design, objective), targets + columns)
    if len(targets) < design.targets:
        design = design.take_targets(targets)
    design.require_finite_targets()
    l2, scale = _penalty(design, objective)
    dense = isinstance(design.X, Dense) and min(design.rows, columns) <= LARGEST_MATRIX
    if not (dense and isinstance(design, MemoryRows)):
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


def _iterate(
    design: Rows, l2: Floats, scale: Floats, intercept: bool, most_steps: int = MOST_STEPS
) -> Solution:
    parts = list(np.arange(design.targets)[:, None])
    route = "conjugate gradients, as a Gram matrix would be too large"
    solutions = []
    for part in parts:
        alone = design if design.targets == 1 else design.take_targets(part)
        solver = Iterative(alone, l2, scale, intercept, most_steps)
        solution = Solution(solver.fit(), scale, route, solver.steps, solver.converged)
        if not solver.converged:
            solution.warning = (
                f"The fit had not converged after {solver.steps} passes. Add a penalty, or scale X."
            )
        solutions.append(solution)
    return joined(parts, solutions)


def _keep_positive(design: Rows, objective: Objective, target: Array) -> Solution:
    columns, intercept = design.columns, objective.fit_intercept
    alone = design if design.targets == 1 else design.take_targets(target)
    centred = Centred.of(design.moments(), columns, intercept) if is_tall(design) else None
    l2, scale = _penalty(design, objective)

    def fit_on(support: Array) -> Coefficients:
        if centred:
            return solve_normal(design, centred, l2, scale, target + columns, support).line
        line = Coefficients(np.zeros((1, columns)), alone.spread().mean[-1:] * intercept)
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
