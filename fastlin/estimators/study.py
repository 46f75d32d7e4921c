"""A model and its data, ready for cross-validation: as a problem if possible, or by refits."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fastlin.arrays import Array
from fastlin.data.intake.features import part_of_a_table, split_target
from fastlin.data.intake.offsets import NAMES
from fastlin.estimators.base import NOT_GIVEN, LinearModel
from fastlin.estimators.foreign import sklearn_scorer, take_rows
from fastlin.selection.folds import Fold
from fastlin.selection.splitters import Split
from fastlin.selection.validator import CrossValidator, Scorer
from fastlin.solvers.solution import Coefficients


class Study:
    def __init__(
        self,
        model: LinearModel,
        X: Any,
        y: Any,
        scoring: Any,
        params: Any,
        error_score: Any,
        refit: bool = False,
    ) -> None:
        self.params, (self.X, self.y) = dict(params or {}), split_target(X, y)
        weights = self.params.pop("sample_weight", None)
        own = [name for name in NAMES if name in self.params and has_fit_parameter(model, name)]
        given = (self.params.get("offset"), self.params.get("exposure")) if own else NOT_GIVEN
        self.data = data = model._read(self.X, self.y, weights, given)
        family, layout = model._family(data), data.columns.layout
        self.validator = CrossValidator(data.rows, family, layout, scoring, error_score)
        foreign = len(self.params) > len(own) or not all(self.validator.scores.values())
        self.in_place = not (refit or foreign or hasattr(model, "cv"))
        if not (self.in_place or data.rows.at_hand):
            raise ValueError(
                "On Dask input, use fastlin's own score names, a model that is not tuned, and no "
                "return_estimator."
            )
        self.refitted: LinearModel | None = None  # the latest. Refits never run side by side

    def folds(self, model: LinearModel, splits: Iterable[Split]) -> Iterator[Fold]:
        try:
            problem = model._problem(self.data) if self.in_place else None
        except ValueError:  # each fold will report it
            problem = None
        return self.validator.folds(problem, splits)

    def warm_start(self, model: LinearModel) -> Coefficients | None:
        """The fit on all rows. Each fold's optimum is near it, and does not depend on its start."""
        if not (self.in_place and model._gains_from_a_start):
            return None
        solution = model._solve(model._problem(self.data), None)
        return solution.coefficients if solution.certificate.holds else None

    def fitter(
        self, model: LinearModel, start: Coefficients | None = None
    ) -> Callable[[Fold], Scorer]:
        if self.in_place:
            return lambda fold: self.validator.solved(
                model._problem(self.data), model._solve, fold, start
            )
        return lambda fold: self._refit(model, fold)

    def _rows(self, rows: Array) -> tuple[Any, Any, dict[str, Any]]:
        weights = self.validator.weights
        options = {} if weights is None else {"sample_weight": weights[rows]}
        return take_rows(self.X, rows), take_rows(self.y, rows), options

    def _params(self, rows: Array) -> dict[str, Any]:
        def is_by_row(value: Any) -> bool:
            return bool(np.shape(value)[:1] == (self.data.rows.count,))

        return {k: take_rows(v, rows) if is_by_row(v) else v for k, v in self.params.items()}

    def _refit(self, model: LinearModel, fold: Fold) -> Scorer:
        X, y, weights = self._rows(fold.train_rows)
        with part_of_a_table():
            estimator = clone(model).fit(X, y, **weights, **self._params(fold.train_rows))
        self.refitted = estimator
        lenient, validator = copy.copy(estimator).set_params(unseen="average"), self.validator

        def scorer(name: str, rows: Array) -> Any:
            (X, y, weights), params = self._rows(rows), self._params(rows)
            if not (own := validator.scores[name]):
                return sklearn_scorer(validator.scoring[name])(lenient, X, y, **weights)
            given, family = (params.get("offset"), params.get("exposure")), lenient._fitted_family()
            if own.needs == "loss":
                tested = lenient._scoring_rows(X, y, weights.get("sample_weight"), given)
                return own.sign * own.metric(family, tested, lenient._loss_on(tested))
            predictions = lenient._predict(X, own.kind(validator.family), given=given)
            classes = validator.classes, validator.known_classes(family.classes)
            return own(validator.truth[rows], predictions, weights.get("sample_weight"), *classes)

        return scorer
