"""Try the ladder of learning rates: ..., 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, ..."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.arrays import Array, Floats
from fastlin.estimators.descent import GDClassifier, GDRegressor, schedule_of
from fastlin.solvers.descent import Descent, ladder_rung
from fastlin.solvers.running import running
from fastlin.solvers.solution import Coefficients
from fastlin_ext import codes

RUNGS_BELOW = 6  # three decades under the rate that is sure to be stable
RUNGS_ABOVE = 12


@dataclass(frozen=True, repr=False)
class LearningRateSearch:
    """What `search_learning_rate` found. Printing it gives a table.

    Attributes
    ----------
    rates : array
        The rungs that were tried, in rising order.
    cost_histories : list of arrays
        Each rung's cost at the start and after each step. One that diverged ends where it rose.
    diverged, converged : boolean arrays
    best_rate : float
        The rate that converged in the fewest steps or, if none did, that reached the lowest cost.
    """

    rates: Floats
    cost_histories: list[Floats]
    diverged: Array
    converged: Array
    best_rate: float

    def __repr__(self) -> str:
        lines = [f"{'rate':>8} {'steps':>6} {'last cost':>14}"]
        for k, (rate, costs) in enumerate(zip(self.rates, self.cost_histories, strict=True)):
            notes = {
                "diverged": self.diverged[k],
                "converged": self.converged[k],
                "best": rate == self.best_rate,
            }
            verdict = ", ".join(note for note, holds in notes.items() if holds)
            lines.append(f"{rate:8g} {len(costs) - 1:6} {costs[-1]:14.8g}  {verdict}".rstrip())
        return "\n".join(lines)


def search_learning_rate(
    model: GDRegressor | GDClassifier,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    max_iter: int | None = None,
) -> LearningRateSearch:
    """Climb the ladder from a rate that is far too small to the first that diverges.

    Each rung descends from zero with the model's other settings, for at most `max_iter` steps:
    by default the model's own, or 1,000 if that is fewer. The model is not changed.
    """
    if not isinstance(model, GDRegressor | GDClassifier):
        raise TypeError(
            f"The model must be a GDRegressor or GDClassifier, not {type(model).__name__}. "
            "For a pipeline, pass its last step and the transformed X."
        )
    schedule = schedule_of(model)
    steps = (
        min(schedule.max_steps, 1000)
        if max_iter is None
        else parameters.count("max_iter", max_iter)
    )
    problem = model._problem(model._read(X, y, sample_weight))
    start = Coefficients.zeros(problem.family.outputs, problem.rows.columns)
    rates: list[float] = []
    histories, statuses = [], []

    def climb() -> None:
        descent = Descent(problem, replace(schedule, rate=1.0, max_steps=steps))
        stable = descent.stable_rung()
        for rung in range(stable - RUNGS_BELOW, stable + RUNGS_ABOVE):
            rates.append(ladder_rung(rung))
            histories.append(descent.run(start, rates[-1]))
            statuses.append(descent.status)
            if descent.status == codes.ROSE:
                break

    running(climb, problem.rows)
    diverged, converged = np.equal(statuses, codes.ROSE), np.equal(statuses, codes.CONVERGED)

    def rank(k: int) -> tuple[bool, float, float]:
        # `epsilon` stops the slowest rates first, so with it only the cost can tell.
        steps = len(histories[k]) if converged[k] and not schedule.epsilon else np.inf
        return diverged[k], steps, histories[k][-1]

    best = min(range(len(rates)), key=rank)
    return LearningRateSearch(np.array(rates), histories, diverged, converged, rates[best])
