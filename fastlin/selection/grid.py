"""The grid of penalty strengths: where it lies for these data, and when it grows."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.solvers.lasso.proximal import Proximal
from fastlin.solvers.problem import Limits, Objective
from fastlin_ext.codes import SQUARED

MOST_DECADES = 6


@dataclass
class Trials:
    """What was found at each strength, strongest first. Strength is the last axis of each array."""

    strengths: Floats
    scores: Floats  # the mean over the folds; higher is better
    details: dict[str, Array]

    def joined(self, weaker: "Trials") -> "Trials":
        details = {
            key: np.concatenate((value, weaker.details[key]), axis=-1)
            for key, value in self.details.items()
        }
        return Trials(
            np.append(self.strengths, weaker.strengths),
            np.append(self.scores, weaker.scores),
            details,
        )

    @property
    def best(self) -> int:
        return strongest_best(self.scores)


def strongest_best(scores: Floats) -> int:
    """The first of the scores that tie with the best to rounding."""
    if np.isnan(scores).all():
        raise ValueError(
            "The score is undefined in some fold for every penalty. Use fewer folds, or another "
            "score."
        )
    top = np.nanmax(scores)
    return int(np.argmax(scores >= top - 1e-12 * abs(top)))


def given_strengths(name: str, grid: Any, inverse: bool = False) -> Floats | None:
    """The user's grid, strongest first; or None if `grid` only says how many values to try."""
    if grid is None or isinstance(grid, Integral):
        return None
    wanted = "a count, or a list of numbers above 0"
    try:
        values = np.array(grid, np.float64, ndmin=1)
    except (TypeError, ValueError):
        parameters.refuse(name, wanted, grid)
    with np.errstate(divide="ignore"):
        strengths = 1 / values if inverse else values
    listed = values.ndim == 1 and len(values) > 0
    if not (listed and (values >= 0).all() and np.isfinite(strengths).all()):
        parameters.refuse(name, wanted, grid)
    return np.sort(strengths)[::-1].copy()


def scaled_strengths(design: Rows, unit: Objective, count: int | None, depth: float) -> Floats:
    """From a strength that flattens every coefficient down to one that hardly binds the smallest.

    `unit` is the objective at strength 1, and `depth` the least ratio of the two ends.
    """
    spread = design.spread()
    scale = design.scaling(unit.scaling).scale
    size = math.sqrt(design.total_weight()) * spread.size(unit.fit_intercept)[: design.columns]
    used = (unit.l2 > 0) & (size > 0)
    bends = size[used] ** 2 / (unit.l2 * scale**2)[used] * (1.0 if unit.loss == SQUARED else 0.25)
    highest, lowest = (10 * bends.max(), 10 * depth * bends.min()) if used.any() else (1.0, depth)
    if unit.l1 is not None and (used := (unit.l1 > 0) & (size > 0)).any():
        solver = Proximal(design, unit)
        if (unit.l1 == 0).any():  # the free columns take their part first
            solver.solve(1e100 * unit.l1, unit.l2, Limits(1e-10, 100))
        pushes = np.maximum(unit.push(solver.gradient[:, :-1]), 0)
        penalties = (unit.l1 * scale)[used]
        entries = pushes.max(axis=0)[used] / penalties  # the strength at which each comes in
        summary = design.summary()
        spans = summary.reach(summary.mean * unit.fit_intercept)[:-1][used] / penalties
        highest = float(entries.max()) or 1.0
        lowest = highest * depth * min(1.0, 30 * spans.min() / spans[entries.argmax()])
        lowest = min(lowest, 10 * bends.min(initial=np.inf))  # an L2 part must let go too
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
        if best:
            trials = trials.joined(attempt(trials.strengths[-1] / decade))
        else:
            trials = attempt(trials.strengths[0] * decade[::-1]).joined(trials)
    return trials


def warn_if_on_edge(trials: Trials, name: str, value: float) -> None:
    strengths, best = trials.strengths, trials.strengths[trials.best]
    if len(strengths) > 1 and best and best in (strengths[0], strengths[-1]):
        warnings.warn(
            f"The best value in `{name}`, {value:g}, is on the edge of the grid, so a better one "
            f"may lie beyond it. Widen `{name}`, or leave it at its default, which grows as "
            "needed.",
            UserWarning,
            stacklevel=5,
        )
