"""What the tuned estimators share: score a path of penalties on each fold, then refit."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlin.arrays import Array, Floats
from fastlin.data.intake.features import split_target
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted, counted
from fastlin.estimators.model import LinearModel
from fastlin.selection.folds import Fold, make_folds
from fastlin.selection.grid import (
    Trials,
    given_strengths,
    scaled_strengths,
    search,
    strongest_best,
    warn_if_on_edge,
)
from fastlin.selection.judge import Judge, sklearn_scorer, take_rows
from fastlin.selection.scoring import REGRESSION
from fastlin.selection.splitters import as_splitter
from fastlin.solvers.problem import Coefficients, Objective, Path, Solution, solving

SQUARED_ERROR = "neg_mean_squared_error"


class Tuned(LinearModel):
    """A strength is alpha, or 1 / C."""

    cv: Any
    _grid_name: ClassVar[str] = "alphas"
    _default_score: ClassVar[str] = SQUARED_ERROR

    def _ratios(self) -> list[float]:
        """The shares of L1 to try."""
        return [0.0]

    def _depth(self, ratio: float) -> float:
        """The default grid's weakest strength over its strongest, at most."""
        return 1e-7

    def _path(self, design: Rows, unit: Objective, strengths: Floats) -> Path:
        """The solution at each strength, given the objective at strength 1."""
        raise NotImplementedError

    def _refit(
        self, judge: Judge, ratios: list[float], trials: list[Trials], chosen: int
    ) -> tuple[Objective, Solution]:
        """The fit on all rows. What the search found goes into `judge.fitted`."""
        raise NotImplementedError

    def _scores(self, judge: Judge, fold: Fold, fitted: Fitted, path: Path) -> Floats:
        score, rows = judge.scores["score"], fold.test_rows
        if score is REGRESSION[SQUARED_ERROR] and (errors := fold.squared_errors(path)) is not None:
            return -errors
        lines = path.lines()
        if score:
            return judge.scores_of(fold, lines, fitted, score, rows)
        if not isinstance(judge.design, MemoryRows):
            raise ValueError("On Dask input, `scoring` must be one of fastlin's own score names.")
        scorer = sklearn_scorer(judge.scoring["score"])
        data = (take_rows(judge.X, rows), take_rows(judge.y, rows))
        weights = {} if judge.weights is None else {"sample_weight": judge.weights[rows]}
        return np.array([scorer(self._holding(line, fitted), *data, **weights) for line in lines])

    def _holding(self, line: Coefficients, fitted: Fitted) -> Self:
        """A copy of this estimator that predicts with `line`, for a scorer of the user's."""
        model, fitted = copy.copy(self), dict(fitted)
        fitted["coef_"], fitted["intercept_"] = self._shaped(line, fitted)
        model._commit(fitted)
        return model

    def _on_fold(
        self, judge: Judge, fold: Fold, strengths: Floats, ratio: float
    ) -> dict[str, Array]:
        fitted = dict(judge.fitted)
        train = self._weigh(fold.train, fitted)
        path = self._path(train, self._penalised(train, fitted, 1.0, ratio), strengths)
        for warning in path.warnings:
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        path.coef = fold.completed(path.coef)
        paths = np.concatenate((path.coef, path.intercept[:, :, None]), axis=2).transpose(1, 2, 0)
        known = judge.known_classes(fitted)
        if known is not None:  # a class that training lacks has no path
            whole = np.full((len(judge.fitted["classes_"]), *paths.shape[1:]), np.nan)
            whole[known] = paths if len(known) > 2 else np.concatenate((-paths, paths)) / 2
            paths = whole
        scores = self._scores(judge, fold, fitted, path)
        return {"scores": scores, "paths": paths, "steps": path.steps}

    def _attempts(self, judge: Judge, groups: Any) -> Iterator[Any]:
        """For each ratio, a function that tries some strengths on every fold."""
        splits = judge.splits(as_splitter(self.cv, judge.truth, judge.classifier), groups)
        design = judge.design
        folds = list(
            make_folds(design, judge.fitted["_layout"], splits, self._fits_on_moments(design))
        )
        if folds[0].train_moments and folds[0].test_moments:
            design.know(folds[0].train_moments.merged(folds[0].test_moments))
        for ratio in self._ratios():

            def attempt(strengths: Floats, ratio: float = ratio) -> Trials:
                def run(fold: Fold) -> dict[str, Array]:
                    # A copy, so that its weights do not outlive its turn.
                    return self._on_fold(judge, copy.copy(fold), strengths, ratio)

                shown = counted(folds, getattr(self, "verbose", 0), len(folds))
                effort = 1.0 if folds[0].train_moments else max(len(strengths) / 10, 1.0)
                found = judge.over(shown, run, bool(judge.scores["score"]), effort)
                details = {key: np.array([one[key] for one in found]) for key in found[0]}
                scored = details["scores"][~np.isnan(details["scores"]).all(axis=1)]
                return Trials(strengths, scored.sum(axis=0) / (len(scored) or np.nan), details)

            yield attempt

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty by cross-validation, then fit on all rows with it.

        A row of weight k counts as k copies of it, which are held out together.
        """
        scoring = getattr(self, "scoring", None) or self._default_score
        if isinstance(scoring, list | tuple | set | dict):
            parameters.refuse("scoring", "one score", scoring)
        judge = Judge(self, *split_target(X, y), scoring, {"sample_weight": sample_weight}, "raise")
        name = self._grid_name
        ratios = self._ratios()
        trials = []
        grid = getattr(self, name)
        given = given_strengths(name, grid, inverse=name == "Cs")
        with solving():
            for ratio, attempt in zip(ratios, self._attempts(judge, groups), strict=True):
                strengths = given
                if strengths is None:
                    fitted = dict(judge.fitted)
                    design = self._weigh(judge.design, fitted)
                    count = None if grid is None else parameters.count(name, grid)
                    unit = self._penalised(design, fitted, 1.0, ratio)
                    strengths = scaled_strengths(design, unit, count, self._depth(ratio))
                trials.append(search(attempt, strengths, grows=given is None))
            chosen = strongest_best(np.array([one.scores[one.best] for one in trials]))
            objective, solution = self._refit(judge, ratios, trials, chosen)
            judge.fitted["deviations_"] = judge.design.spread().deviation[: judge.design.columns]
        if given is not None:
            best = trials[chosen].strengths[trials[chosen].best]
            warn_if_on_edge(trials[chosen], name, 1 / best if name == "Cs" and best else best)
        judge.fitted.pop("_declared", None)
        self._finish(judge.design, objective, solution, judge.fitted)
        return self


def by_ratio(arrays: list[Array]) -> Array:
    """Stack the ratios' arrays. Grids that grew less are padded with NaN."""
    most = max(array.shape[-1] for array in arrays)
    if all(array.shape[-1] == most for array in arrays):
        return np.array(arrays)
    padding = [[(0, 0)] * (array.ndim - 1) + [(0, most - array.shape[-1])] for array in arrays]
    return np.array(
        [
            np.pad(array * 1.0, pad, constant_values=np.nan)
            for array, pad in zip(arrays, padding, strict=True)
        ]
    )
