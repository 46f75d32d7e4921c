"""What the tuned estimators share: search a grid of penalties, for each share of L1."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.arrays import Array, Floats
from fastlin.data.intake.features import split_target
from fastlin.estimators.base import Data, LinearModel
from fastlin.estimators.foreign import sklearn_scorer, take_rows
from fastlin.estimators.progress import counted
from fastlin.families.base import Family
from fastlin.selection.grid import (
    Trials,
    given_strengths,
    scaled_strengths,
    search,
    strongest_best,
    warn_if_on_edge,
)
from fastlin.selection.tuning import SQUARED_ERROR, FoldPaths
from fastlin.selection.validator import CrossValidator
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.running import running
from fastlin.solvers.solution import Coefficients, widened

Attempt = Callable[[Problem, Floats], Trials]
"""Tries some strengths of the problem that has strength 1."""


@dataclass
class Paths:
    """Coefficients along the grid. Empty columns take no room until an attribute is read."""

    width: int
    occupied: Array | None
    coef: Floats
    by_fold: Any = None  # an array, or a dict of them by class. Each may end in the intercept

    def whole(self, values: Any) -> Any:
        if isinstance(values, dict):
            return {label: self.whole(one) for label, one in values.items()}
        if self.occupied is None:
            return values
        extra = values.shape[-1] - len(self.occupied)
        return widened(
            values,
            np.append(self.occupied, [self.width] * extra).astype(np.intp),
            self.width + extra,
        )


def _coef_path(model: Any) -> Any:
    return model._paths.whole(model._paths.coef)


coef_path = property(_coef_path, doc="The coefficients at each value of the grid.")


class Search:
    """A strength is alpha, or 1 / C. Everything here is on the columns that are not empty."""

    def __init__(
        self,
        model: LinearModel,
        X: Any,
        y: Any,
        sample_weight: Any,
        default_score: str = SQUARED_ERROR,
    ) -> None:
        scoring = getattr(model, "scoring", None) or default_score
        if isinstance(scoring, list | tuple | set | dict):
            parameters.refuse("scoring", "one score", scoring)
        self.model, (self.X, self.y) = model, split_target(X, y)
        self.data: Data = model._read(self.X, self.y, sample_weight)
        self.whole = self.unit = model._problem(self.data)
        rows = self.data.rows
        self.occupied = rows.X.occupied() if rows.at_hand else None
        if self.occupied is not None:
            self.unit = self.whole.take_columns(self.occupied)
        layout = self.data.columns.layout
        self.validator = CrossValidator(self.unit.given, self.unit.given_family, layout, scoring)
        self.ratios: list[float] = []
        self.trials: list[Trials] = []

    def widened(self, coef: Floats) -> Floats:
        return self.paths(coef).whole(coef)  # type: ignore[no-any-return]

    def paths(self, coef: Floats, by_fold: Any = None) -> Paths:
        return Paths(self.data.rows.columns, self.occupied, coef, by_fold)

    def _foreign_score(self, fit: Coefficients, family: Family, rows: Array) -> float:
        model, weights = copy.copy(self.model), self.validator.weights
        model._hold(Coefficients(self.widened(fit.coef), fit.intercept), self.data, family)
        options = {} if weights is None else {"sample_weight": weights[rows]}
        scorer = sklearn_scorer(self.validator.scoring["score"])
        return float(scorer(model, take_rows(self.X, rows), take_rows(self.y, rows), **options))

    def by_folds(self, groups: Any) -> Attempt:
        validator, model = self.validator, self.model
        splits = validator.splits(validator.splitter(model.cv), groups)
        folds = validator.over([splits], lambda s: list(validator.folds(self.unit, s)), False)[0]
        shown = partial(counted, verbose=getattr(model, "verbose", 0), total=len(folds))
        return FoldPaths(
            validator, folds, model._limits() or Limits(), self._foreign_score, shown
        ).attempt

    def run(
        self, attempt: Attempt, name: str, ratios: list[float], depth: Callable[[float], float]
    ) -> None:
        """`name` is the parameter that holds the grid, and `depth` its default ratio of ends."""
        grid = getattr(self.model, name)
        given = given_strengths(name, grid, inverse=name == "Cs")
        count = parameters.count(name, grid) if given is None and grid is not None else None
        for ratio in ratios:
            unit = self.unit.with_penalty(replace(self.unit.penalty, l1_ratio=ratio))
            default = partial(scaled_strengths, unit, count, depth(ratio))
            strengths = running(default, unit.rows) if given is None else given
            self.trials.append(search(partial(attempt, unit), strengths, grows=given is None))
        self.ratios = ratios
        chosen = strongest_best(np.array([one.scores[one.best] for one in self.trials]))
        self.ratio, self.found = ratios[chosen], self.trials[chosen]
        self.strength = float(self.found.strengths[self.found.best])
        spread = running(self.unit.given.spread, self.unit.given)
        self.deviations = self.widened(spread.deviation[: self.unit.rows.columns])
        if given is not None:
            inverse = name == "Cs" and self.strength
            warn_if_on_edge(self.found, name, 1 / self.strength if inverse else self.strength)

    def chosen(self, strength: float | Floats | None = None) -> Problem:
        """On all the rows and columns, with the best penalty or another, maybe for each target."""
        penalty = replace(self.whole.penalty, l1_ratio=self.ratio)
        if isinstance(strength, np.ndarray):
            return self.whole.with_penalty(replace(penalty, by_target=strength))
        return self.whole.with_penalty(
            replace(penalty, strength=self.strength if strength is None else strength)
        )


def by_ratio(arrays: list[Any]) -> Array:
    """Stack the ratios' arrays. Grids that grew less are padded with NaN."""
    most = max(array.shape[-1] for array in arrays)
    if all(array.shape[-1] == most for array in arrays):
        return np.array(arrays)
    padding = [[(0, 0)] * (array.ndim - 1) + [(0, most - array.shape[-1])] for array in arrays]
    pairs = zip(arrays, padding, strict=True)
    return np.array([np.pad(array * 1.0, pad, constant_values=np.nan) for array, pad in pairs])
