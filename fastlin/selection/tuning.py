"""Score a path of penalties on each fold."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from fastlin.arrays import Array, Floats, shallow_copy
from fastlin.families.base import Family
from fastlin.families.glm import NoEventsError
from fastlin.selection.folds import Fold
from fastlin.selection.grid import Trials
from fastlin.selection.scoring import CLASSIFICATION, REGRESSION
from fastlin.selection.validator import CrossValidator
from fastlin.solvers.path import solve_path
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.solution import Coefficients, Path

SQUARED_ERROR = "neg_mean_squared_error"

ForeignScorer = Callable[[Coefficients, Family, Array], float]
"""A score that is not one of ours: of a fit of that family, on the rows with these numbers."""


@dataclass
class FoldPaths:
    validator: CrossValidator
    folds: list[Fold]
    limits: Limits
    foreign: ForeignScorer
    shown: Callable[[list[Fold]], Iterable[Fold]]

    def __post_init__(self) -> None:
        first = self.folds[0]
        if first.train_moments and first.test_moments:
            self.validator.rows.know(first.train_moments.merged(first.test_moments))

    def _scores(self, fold: Fold, family: Family, path: Path) -> Floats:
        score, rows = self.validator.scores["score"], fold.test_rows
        by_squares = (
            score is REGRESSION[SQUARED_ERROR] and family.quadratic and not fold.whole.has_offset
        )
        if by_squares and (errors := fold.squared_errors(path)) is not None:
            return -errors
        at_hand, two = fold.source.at_hand, self.validator.family.outputs == 1
        if score is CLASSIFICATION["neg_log_loss"] and two and at_hand and not at_hand.has_offset:
            return -fold.log_losses(path, at_hand, self.validator.weights_of(rows))
        if score and path.families:
            each = zip(path.points(), path.families, strict=True)
            scores_of = self.validator.scores_of
            return np.hstack([scores_of(fold, [fit], own, score, rows) for fit, own in each])
        if score:
            return self.validator.scores_of(fold, path.points(), family, score, rows)
        if not self.validator.rows.at_hand:
            raise ValueError("On Dask input, `scoring` must be the name of a score.")
        return np.array([self.foreign(fit, family, rows) for fit in path.points()])

    def _left_out(self, reason: str, columns: int, count: int) -> tuple[Array, ...]:
        message = f"A training set has {reason}, so its fold has no say in the penalty."
        warnings.warn(message, FitFailedWarning, stacklevel=3)
        shape = self.validator.family.outputs, columns + 1, count
        return np.full(count, np.nan), np.full(shape, np.nan), np.zeros(count, int)

    def _on_fold(self, unit: Problem, fold: Fold, strengths: Floats) -> tuple[Array, ...]:
        fold = shallow_copy(fold)  # so that its weights do not outlive its turn
        totals = self.validator.family.strata(fold.train)
        if totals is not None and np.count_nonzero(totals) == 1:
            return self._left_out("only one class", unit.rows.columns, len(strengths))
        unit = unit.on(fold.train)
        try:
            path = solve_path(unit, strengths, self.limits)
        except NoEventsError:
            return self._left_out("only one outcome", unit.rows.columns, len(strengths))
        for warning in path.warnings:
            self.validator.certified = False
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        path.coef = fold.completed(path.coef)
        paths = np.concatenate((path.coef, path.intercept[:, :, None]), axis=2).transpose(1, 2, 0)
        known = self.validator.known_classes(unit.family.classes)
        if known is not None:  # a class that training lacks has no path
            whole = np.full((self.validator.family.outputs, *paths.shape[1:]), np.nan)
            whole[known] = paths if len(known) > 2 else np.concatenate((-paths, paths)) / 2
            paths = whole
        return self._scores(fold, unit.family, path), paths, path.steps

    def attempt(self, unit: Problem, strengths: Floats) -> Trials:
        """`unit` is the problem on all the rows, at strength 1."""
        effort = 1.0 if self.folds[0].train_moments else max(len(strengths) / 10, 1.0)
        try:
            found = self.validator.over(
                self.shown(self.folds),
                lambda fold: self._on_fold(unit, fold, strengths),
                bool(self.validator.scores["score"]),
                effort,
            )
        except ValueError:
            self.validator.rows.require_finite()  # names the row among all
            raise
        scores, paths, steps = (np.array(parts) for parts in zip(*found, strict=True))
        scored = scores[~np.isnan(scores).all(axis=1)]
        mean = scored.sum(axis=0) / (count := len(scored) or np.nan)
        errors = np.sqrt(np.square(scored - mean).sum(axis=0) / (count * (count - 1) or np.nan))
        return Trials(strengths, mean, scores, paths, steps, errors=errors)
