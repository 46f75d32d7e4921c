"""The grid of penalty strengths: where it lies for these data, and when it grows."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.arrays import Array, Floats
from fastlin.solvers.objective import Objective
from fastlin.solvers.problem import Problem
from fastlin.solvers.solve import solve

MOST_DECADES = 6
COARSEST_STEP = 30.0  # a ratio of neighbours that is filled in, if the grid was meant to be fine
LEAST_FINE_COUNT = 10


@dataclass
class Trials:
    """What was found at each strength, strongest first. Strength is the last axis of each array."""

    strengths: Floats
    scores: Floats  # the mean over the folds; higher is better
    parts: Floats | None = None  # the score of each fold or, for leave-one-out, of each target
    paths: Floats | None = None  # (folds, outputs, coefficients and intercept)
    steps: Array | None = None  # of each fold
    by_row: Floats | None = None  # what leave-one-out keeps of each row and target
    errors: Floats | None = None  # the standard errors of the scores

    def joined(self, other: Trials) -> Trials:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        order = np.argsort(-np.append(self.strengths, other.strengths), kind="stable")
        joined: list[Any] = [
            None if a is None else np.concatenate((a, b), -1)[..., order] for a, b in pairs
        ]
        return Trials(*joined)

    @property
    def best(self) -> int:
        return strongest_best(self.scores)

    def within_one_error(self) -> int:
        """The strongest within one standard error of the best (Breiman et al., 1984)."""
        if self.errors is None or np.isnan(error := self.errors[self.best]):
            raise ValueError(
                "rule='one_se' needs a standard error: at least two folds, or leave-one-out with "
                "the squared error."
            )
        return int((self.scores >= self.scores[self.best] - error).argmax())


def strongest_best(scores: Floats) -> int:
    """The first of the scores that tie with the best to rounding."""
    if np.isnan(top := np.fmax.reduce(scores)):
        raise ValueError(
            "The score is undefined in some fold for every penalty. Use fewer folds, or another "
            "score."
        )
    return int((scores >= top - 1e-12 * abs(top)).argmax())


def given_strengths(name: str, grid: Any, inverse: bool = False) -> Floats | None:
    """The user's grid, strongest first; or None if `grid` only says how many values to try."""
    if grid is None or isinstance(grid, Integral):
        return None
    wanted = "a count, or a list of numbers above 0"
    try:
        values = np.array(grid, np.float64, ndmin=1)
    except TypeError, ValueError:
        parameters.refuse(name, wanted, grid)
    with np.errstate(divide="ignore"):
        strengths = 1 / values if inverse else values
    listed = values.ndim == 1 and len(values) > 0
    if not (listed and (values >= 0).all() and np.isfinite(strengths).all()):
        parameters.refuse(name, wanted, grid)
    return np.sort(strengths)[::-1].copy()


def _entry_strengths(unit: Problem) -> Floats:
    """The L1 strength at which each column would come in, once the free ones have their part."""
    rows = unit.rows
    objective = Objective(unit, on_gram=unit.family.quadratic and bool(rows.known[0]))
    parameters = objective.null_parameters
    if len(free := np.flatnonzero(unit.free)):
        fit = solve(unit.take_columns(free).with_strength(0.0)).widened(free, rows.columns)
        parameters = objective.parameters_of(fit.coefficients)
    slopes = unit.feasible_slopes(objective.at(parameters).gradient[:, :-1])
    return np.asarray(slopes.max(axis=0, initial=0.0) / unit.l1)


def scaled_strengths(unit: Problem, count: int | None, depth: float) -> Floats:
    """From a strength that flattens every coefficient down to one that hardly binds the smallest.

    `unit` is the problem at strength 1, and `depth` the least ratio of the two ends.
    """
    if unit.family.nuisance is not None:
        unit = unit.with_family(unit.family.with_nuisance(unit.family.first_nuisance(unit.rows)[0]))
    rows, family = unit.rows, unit.family
    squares = rows.total_weight() * rows.spread().size(unit.fit_intercept)[: rows.columns] ** 2
    used = (unit.l2 > 0) & (squares > 0)
    even = squares[used] / unit.l2[used] * family.typical_curvature(rows)  # where each is halved
    highest, lowest = (10 * even.max(), 10 * depth * even.min()) if used.any() else (1.0, depth)
    if unit.has_l1 and (used := (unit.l1 > 0) & (squares > 0)).any():
        entries, summary = _entry_strengths(unit)[used], rows.summary()
        spans = summary.reach(summary.mean * unit.fit_intercept)[:-1][used] / unit.l1[used]
        highest = float(entries.max()) or 1.0
        lowest = highest * depth * min(1.0, 30 * spans.min() / spans[entries.argmax()])
        lowest = min(lowest, 10 * even.min(initial=np.inf))  # an L2 part must let go too
    return np.geomspace(highest, lowest, count or round(3 * math.log10(highest / lowest)) + 1)


def search(attempt: Callable[[Floats], Trials], strengths: Floats, grows: bool) -> Trials:
    """Try the grid. If it `grows`, go on past an end for as long as the score improves there."""
    trials = attempt(strengths)
    if not grows or len(strengths) < 2:
        return trials
    per_decade = max(
        round((len(strengths) - 1) / max(math.log10(strengths[0] / strengths[-1]), 0.1)), 1
    )
    decade = 10 ** (np.arange(1, per_decade + 1) / per_decade)
    for _ in range(MOST_DECADES):
        scores, best = trials.scores, trials.best
        on_edge, neighbour = best in (0, len(scores) - 1), scores[-2 if best else 1]
        if not (on_edge and scores[best] - neighbour > 1e-9 * abs(scores[best])):
            break
        beyond = trials.strengths[-1] / decade if best else trials.strengths[0] * decade[::-1]
        trials = trials.joined(attempt(beyond))
    # Columns in very different units stretch the grid over many decades.
    if len(strengths) >= LEAST_FINE_COUNT and (step := strengths[0] / strengths[1]) > COARSEST_STEP:
        count = math.ceil(2 * math.log10(step))
        powers = np.r_[count - 1 : 0 : -1, -1:-count:-1] / count
        between = trials.strengths[trials.best] * step**powers
        inside = (between < trials.strengths[0]) & (between > trials.strengths[-1])
        trials = trials.joined(attempt(between[inside]))
    return trials


def warn_if_on_edge(trials: Trials, name: str, value: float) -> None:
    strengths, best = trials.strengths, trials.strengths[trials.best]
    if len(strengths) > 1 and best and best in (strengths[0], strengths[-1]):
        warnings.warn(
            f"The best value in `{name}`, {value:g}, is on the edge of the grid, so a better one "
            f"may lie beyond it. Widen `{name}`, or leave it at its default, which grows as "
            "needed.",
            UserWarning,
            stacklevel=6,
        )
