"""Fit a model on each fold, and score it there."""

import copy
import itertools
import operator
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import get_scorer, make_scorer

from fastlin.arrays import Array, Floats, is_sparse
from fastlin.data.intake.features import split_target
from fastlin.data.intake.frames import is_table
from fastlin.data.intake.labels import as_indices
from fastlin.data.memory import MemoryRows
from fastlin.estimators.base import Fitted
from fastlin.estimators.classifier import Classifier
from fastlin.estimators.model import LinearModel
from fastlin.metrics import error_rate
from fastlin.selection.folds import Fold, make_folds
from fastlin.selection.pooling import Pool, pooled_scores
from fastlin.selection.scoring import Score, find_score
from fastlin.selection.splitters import Split, checked_splits
from fastlin.solvers.problem import Coefficients, solving
from fastlin_ext.threads import fold as threads_fold
from fastlin_ext.threads import thread_count

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Result = dict[str, Any]
"""One fold's entries of what `cross_validate` returns."""


def take_rows(data: Any, rows: Array) -> Any:
    if is_table(data) or nw.dependencies.is_into_series(data):
        return nw.from_native(data, eager_only=True, allow_series=True)[rows].to_native()
    return (data.tocsr() if is_sparse(data) else np.asarray(data))[rows]


def sklearn_scorer(scoring: Any) -> Any:
    if scoring is None:
        return lambda model, *data, **options: model.score(*data, **options)
    return (
        make_scorer(error_rate, greater_is_better=False)
        if scoring == "neg_error_rate"
        else get_scorer(scoring)
    )


def by_name(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, list | tuple | set) and scoring:
        return {str(name): name for name in scoring}
    return dict(scoring) if isinstance(scoring, Mapping) and scoring else {"score": scoring}


class Judge:
    """The data, read once, and the scores to take."""

    def __init__(
        self,
        model: LinearModel,
        X: Any,
        y: Any,
        scoring: Any,
        params: Any,
        error_score: Any,
        keep_models: bool = False,
    ) -> None:
        self.classifier = isinstance(model, Classifier)
        self.error_score = error_score
        self.scoring = by_name(scoring)
        self.scores = {
            name: find_score(asked, self.classifier) for name, asked in self.scoring.items()
        }
        self.params = dict(params or {})
        self.X, self.y = split_target(X, y)
        self.design, self.fitted = model._read(self.X, self.y, self.params.get("sample_weight"))
        self.params.pop("sample_weight", None)
        self.weights = self.design.weights if isinstance(self.design, MemoryRows) else None
        self.classes = self.fitted.get("classes_")
        many_classes = self.classes is not None and len(self.classes) > 2
        if many_classes and "roc_auc" in self.scoring.values():
            raise ValueError("'roc_auc' scores two classes. For more, use 'roc_auc_ovr'.")
        self.keep_models, self.successes = keep_models, 0
        self.failures: list[ValueError] = []

    @cached_property
    def truth(self) -> Any:
        """y, as class numbers for a classifier. Of Dask input, only classes are ever fetched."""
        if self.classifier:
            return as_indices(
                np.concatenate(self.design.reduce(lambda block: [block.labelled[:, 0]], effort=0))
            )
        return self.design.y if isinstance(self.design, MemoryRows) else None

    def splits(self, splitter: Any, groups: Any) -> Iterator[Split]:
        return checked_splits(
            splitter, self.design.rows, self.truth if self.classifier else None, groups
        )

    def in_place(self, model: LinearModel) -> bool:
        """Whether folds can be fitted and scored on the one design, with no estimator for each."""
        plain = all(self.scores.values()) and not (
            self.keep_models or self.params or hasattr(model, "cv")
        )
        if not (plain or isinstance(self.design, MemoryRows)):
            raise ValueError(
                "On Dask input, use fastlin's own score names, a model that is not tuned, and no "
                "return_estimator."
            )
        return plain

    def folds(self, model: LinearModel, splits: Iterable[Split]) -> Iterator[Fold]:
        on_moments = self.in_place(model) and model._fits_on_moments(self.design)
        return make_folds(self.design, self.fitted["_layout"], splits, on_moments)

    def over(
        self,
        folds: Iterable[Item],
        task: Callable[[Item], Outcome],
        side_by_side: bool,
        effort: float = 1.0,
    ) -> list[Outcome]:
        """Each fold's outcome. Side by side, one fold's Python hides behind another's passes."""
        design, remaining = self.design, iter(folds)
        # Small folds would only fight over the GIL, and huge ones should let Ctrl-C through.
        worthwhile = side_by_side and 3e5 / effort < design.work() < 1e8
        threads = (
            thread_count(design.n_jobs) if worthwhile and isinstance(design, MemoryRows) else 1
        )
        first = next(remaining)  # with every thread free, as it may come with all the moments
        return threads_fold(
            lambda item: [task(item)], itertools.chain([first], remaining), operator.iadd, threads
        )

    def warm_line(self, model: LinearModel) -> Coefficients | None:
        """The fit on all rows. Each fold's optimum is near it, and does not depend on its start."""
        if not (self.in_place(model) and model._gains_from_a_start):
            return None
        fitted = dict(self.fitted)
        with solving():
            solution = model._solve(model._weigh(self.design, fitted), fitted, None)[1]
        return solution.line if solution.converged else None

    def known_classes(self, fitted: Fitted) -> Array | None:
        """The numbers of the classes that a training set has, if it lacks any."""
        if self.classes is None or len(fitted["classes_"]) == len(self.classes):
            return None
        return np.asarray(np.searchsorted(self.classes, fitted["classes_"]))

    def scores_of(
        self, fold: Fold, lines: list[Coefficients], fitted: Fitted, score: Score, rows: Array
    ) -> Floats:
        known = self.known_classes(fitted)
        if not isinstance(self.design, MemoryRows):
            tested = fold.source.weighted_by(np.bincount(rows, minlength=self.design.rows))
            return pooled_scores(tested, lines, Pool(score, self.classes, known))
        truth = self.truth.take(rows, axis=0)
        weights = None if self.weights is None else self.weights[rows]
        if weights is not None and not weights.any():
            return np.full(len(lines), np.nan)
        kind = score.kind(self.classes)
        guesses = (fold.predictions(kind, line, rows) for line in lines)
        return np.array([score(truth, guess, weights, self.classes, known) for guess in guesses])

    def _fit_in_place(self, model: LinearModel, fold: Fold, warm: Coefficients | None) -> Any:
        fitted = dict(self.fitted)
        train = model._weigh(fold.train, fitted)
        same_classes = len(fitted.get("classes_", ())) == len(self.fitted.get("classes_", ()))
        with solving():
            solution = model._solve(train, fitted, warm if same_classes else None)[1]
        if solution.warning:
            warnings.warn(solution.warning, ConvergenceWarning, stacklevel=5)
        line = Coefficients(fold.completed(solution.line.coef), solution.line.intercept)
        return lambda name, rows: self.scores_of(fold, [line], fitted, self.scores[name], rows)[0]  # type: ignore[arg-type]

    def _rows(self, rows: Array) -> tuple[Any, Any, dict[str, Any]]:
        weights = {} if self.weights is None else {"sample_weight": self.weights[rows]}
        return take_rows(self.X, rows), take_rows(self.y, rows), weights

    def _refit(self, model: LinearModel, fold: Fold, result: Result) -> Any:
        X, y, weights = self._rows(fold.train_rows)
        per_row = {
            k: take_rows(v, fold.train_rows)
            for k, v in self.params.items()
            if np.shape(v)[:1] == (self.design.rows,)
        }
        estimator = clone(model)
        estimator._is_part = True
        estimator.fit(X, y, **weights, **self.params | per_row)
        del estimator._is_part
        if self.keep_models:
            result["estimator"] = estimator
        lenient = copy.copy(estimator).set_params(unseen="average")

        def score(name: str, rows: Array) -> Any:
            X, y, weights = self._rows(rows)
            if not (own := self.scores[name]):
                return sklearn_scorer(self.scoring[name])(lenient, X, y, **weights)
            predictions = lenient._predict(X, own.kind(self.classes))
            return own(
                self.truth[rows],
                predictions,
                weights.get("sample_weight"),
                self.classes,
                self.known_classes(vars(lenient)),
            )

        return score

    def run(
        self, model: LinearModel, fold: Fold, train_scores: bool, warm: Coefficients | None = None
    ) -> Result:
        result: Result = {"estimator": None} if self.keep_models else {}
        began, score = time.perf_counter(), None
        try:
            score = (
                self._fit_in_place(model, fold, warm)
                if self.in_place(model)
                else self._refit(model, fold, result)
            )
            self.successes += 1
        except ValueError as error:
            self.design.require_finite()  # bad data is no fold's fault
            if self.error_score == "raise" or "training set is empty" in str(error):
                raise
            self.failures.append(error)
        result["fit_time"] = time.perf_counter() - began
        sides = {"test": fold.test_rows} | ({"train": fold.train_rows} if train_scores else {})
        for side, rows in sides.items():
            for name in self.scoring:
                value = score(name, rows) if score else self.error_score
                named = value if isinstance(value, Mapping) else {name: value}
                result |= {f"{side}_{key}": number for key, number in named.items()}
            result.setdefault("score_time", time.perf_counter() - began - result["fit_time"])
        return result

    def report_failures(self) -> None:
        if self.failures and not self.successes:
            raise self.failures[0]
        if self.failures:
            message = (
                f"{len(self.failures)} fits failed, and score {self.error_score}. The first: "
                f"{self.failures[0]}"
            )
            warnings.warn(message, FitFailedWarning, stacklevel=3)
