"""Solve a problem on each fold, and score it there."""

import itertools
import operator
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from fastlin import parameters
from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.intake.values import as_array
from fastlin.data.layout import Layout
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.selection.folds import Fold, make_folds
from fastlin.selection.pooling import Pool, pooled_scores
from fastlin.selection.scoring import Score, find_score
from fastlin.selection.splitters import Params, Split, as_splitter, checked_splits, needs
from fastlin.solvers.plan import needs_only_moments
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution
from fastlin_ext.limits import serial_blas, thread_count
from fastlin_ext.threads import fold as fold_over

type Result = dict[str, Any]
"""One fold's entries of what `cross_validate` returns."""
Solver = Callable[[Problem, Coefficients | None], Solution]

# Smaller folds would only fight over the GIL side by side, and larger ones need the memory.
LEAST_SIDE_BY_SIDE_WORK, MOST_SIDE_BY_SIDE_WORK = 3e5, 1e8


def by_name(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, list | tuple | set) and scoring:
        return {str(name): name for name in scoring}
    return dict(scoring) if isinstance(scoring, Mapping) and scoring else {"score": scoring}


@dataclass
class Fitted:
    """A fit on one training set. Its functions take the numbers of the rows to use."""

    score: Callable[[str, Array], Any]  # of that name
    predictions: Callable[[int, Array], Floats]  # of that kind
    classes: Array | None
    estimator: Any = None  # if it was a refit


class CrossValidator:
    """The rows, read once, and the scores to take. `family` knows the classes of all the rows."""

    def __init__(
        self,
        rows: Rows,
        family: Family,
        layout: Layout | None,
        scoring: Any,
        error_score: Any = "raise",
        pos_label: Any = None,
    ) -> None:
        if not (isinstance(error_score, Real) or error_score == "raise"):
            parameters.refuse("error_score", "a number or 'raise'", error_score)
        self.rows, self.family, self.layout, self.error_score = rows, family, layout, error_score
        self.classes, self.scoring = family.classes, by_name(scoring)
        self.scores = {
            name: find_score(asked, family, pos_label) for name, asked in self.scoring.items()
        }
        self.weights = rows.at_hand.weights if rows.at_hand else None
        self.class_weights: Floats | None = None  # if they weigh the scores too
        self.successes, self.certified = 0, True  # the latter, of every path so far
        self.failures: list[Exception] = []

    @cached_property
    def truth(self) -> Array:
        """y, as class numbers for a classifier. Dask input is read for it."""
        at_hand = self.rows.at_hand
        parts = (
            [at_hand.labelled] if at_hand else self.rows.reduce(lambda b: [b.labelled], effort=0)
        )
        y = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return y if self.classes is None else as_indices(y[:, 0])

    def splitter(self, cv: Any) -> Any:
        return as_splitter(cv, self.classes is not None)

    def splits(self, splitter: Any, X: Any, y: Any, params: Params) -> Iterator[Split]:
        """X and y are as the user gave them. Known splitters get what is quicker, and as good."""
        params = {key: value for key, value in params.items() if value is not None}
        if (needed := needs(splitter)) != "anything":
            X, y = np.empty((self.rows.count, 0)), self.truth if needed == "y" else None
            y = y[:, 0] if y is not None and y.shape[1:] == (1,) else y
            params = {key: as_array(value, key) for key, value in params.items()}
        return checked_splits(splitter, self.rows.count, X, y, params)

    def folds(self, problem: Problem | None, splits: Iterable[Split]) -> Iterator[Fold]:
        """For fits like `problem`, which may all get their moments from one pass."""
        shared = problem and problem.rows is problem.given and needs_only_moments(problem)
        return make_folds(self.rows, self.layout, splits, bool(shared))

    def over[Item, Outcome](
        self,
        folds: Iterable[Item],
        task: Callable[[Item], Outcome],
        side_by_side: bool,
        effort: float = 1.0,
    ) -> list[Outcome]:
        """Each fold's outcome. Side by side, one fold's Python hides behind another's passes."""
        rows, remaining = self.rows.at_hand, iter(folds)
        worthwhile = LEAST_SIDE_BY_SIDE_WORK / effort < self.rows.work() < MOST_SIDE_BY_SIDE_WORK
        count = thread_count(rows.n_jobs) if side_by_side and worthwhile and rows else 1
        with serial_blas(), np.errstate(all="ignore"):
            first = next(remaining)  # with every thread free, as it may come with all the moments
            items = itertools.chain([first], remaining)
            return fold_over(lambda item: [task(item)], items, operator.iadd, count)

    def known_classes(self, classes: Array | None) -> Array | None:
        """The numbers of the classes that a training set has, if it lacks any."""
        if self.classes is None or classes is None or len(classes) == len(self.classes):
            return None
        return np.asarray(np.searchsorted(self.classes, classes))

    def scores_of(
        self, fold: Fold, fits: list[Coefficients], family: Family, score: Score, rows: Array
    ) -> Floats:
        """On these rows, for fits of the `family` that their training set had."""
        known = self.known_classes(family.classes)
        kind = score.kind(family if self.classes is None else self.family)
        weights = self.weights_of(rows) if self.rows.at_hand else None
        if weights is not None and not weights.any():
            return np.full(len(fits), np.nan)
        if score.needs == "loss":
            tested = fold.weighted(rows)
            losses = (tested.loss_of(family.loss, fit.coef, fit.intercept) for fit in fits)
            return np.array([score.sign * score.metric(family, tested, loss) for loss in losses])
        if not self.rows.at_hand:
            tested = fold.weighted(rows)
            if self.class_weights is not None:
                tested = tested.class_weighted(self.class_weights)
            return pooled_scores(tested, fits, Pool(score, kind, self.classes, known))
        truth = self.truth.take(rows, axis=0)
        guesses = (fold.predictions(kind, fit, rows) for fit in fits)
        return np.array([score(truth, guess, weights, self.classes, known) for guess in guesses])

    def weights_of(self, rows: Array | slice) -> Floats | None:
        """What the scores of these rows are weighted by."""
        weights = None if self.weights is None else self.weights[rows]
        if self.class_weights is None:
            return weights
        return np.asarray(
            self.class_weights[self.truth[rows]] * (1 if weights is None else weights)
        )

    def solved(
        self, problem: Problem, solver: Solver, fold: Fold, start: Coefficients | None = None
    ) -> Fitted:
        """The fit on a fold's training rows, which are never copied."""
        own = problem.on(fold.train)
        same_classes = own.family.outputs == problem.family.outputs
        solution = solver(own, start if same_classes else None)
        if solution.certificate.warning:
            warnings.warn(solution.certificate.warning, ConvergenceWarning, stacklevel=5)
        found = solution.coefficients
        fits = [Coefficients(fold.completed(found.coef), found.intercept)]

        def scorer(name: str, rows: Array) -> float:
            score = self.scores[name]
            assert score
            return float(self.scores_of(fold, fits, solution.family or own.family, score, rows)[0])

        def predictions(kind: int, rows: Array) -> Floats:
            return fold.predictions(kind, fits[0], rows)

        return Fitted(scorer, predictions, own.family.classes)

    def _scores(self, fitted: Fitted | None, rows: Array) -> Result:
        """A scorer may return several. A failed fit has none, as their names are not known."""
        found: Result = {}
        for name in self.scoring if fitted else ():
            assert fitted
            try:
                value = fitted.score(name, rows)
            except Exception as error:
                if self.error_score == "raise":
                    raise
                message = f"Scoring failed, so {name!r} is {self.error_score} in one fold: {error}"
                warnings.warn(message, UserWarning, stacklevel=2)
                continue
            for key, number in (value if isinstance(value, Mapping) else {name: value}).items():
                if np.ndim(number) or not isinstance(np.asarray(number).item(), Real):
                    raise ValueError(f"scoring must return a number, but {key!r} is {number!r}.")
                found[key] = number
        return found

    def run(self, fit: Callable[[Fold], Fitted], fold: Fold, train_scores: bool) -> Result:
        began, fitted = time.perf_counter(), None
        try:
            fitted = fit(fold)
            self.successes += 1
        except (ValueError, ArithmeticError) as error:
            self.rows.require_finite()  # bad data is no fold's fault
            if self.error_score == "raise" or "training set is empty" in str(error):
                raise
            self.failures.append(error)
        result: Result = {"fit_time": time.perf_counter() - began}
        result["test"] = self._scores(fitted, fold.test_rows)
        result["score_time"] = time.perf_counter() - began - result["fit_time"]
        result |= {"train": self._scores(fitted, fold.train_rows)} if train_scores else {}
        return result | {"estimator": fitted and fitted.estimator}

    def columns(self, results: list[Result]) -> dict[str, Array]:
        """The times and each score, with an entry for each result."""
        self.report_failures()
        found = {key: np.array([one[key] for one in results]) for key in ("fit_time", "score_time")}
        sides = [side for side in ("test", "train") if side in results[0]]
        returned = dict.fromkeys(name for one in results for side in sides for name in one[side])
        for name in returned if returned.keys() - self.scoring.keys() else self.scoring:
            for side in sides:
                values = [one[side].get(name, self.error_score) for one in results]
                found[f"{side}_{name}"] = np.array(values)
        return found

    def report_failures(self) -> None:
        if self.failures and not self.successes:
            raise self.failures[0]
        if self.failures:
            message = (
                f"{len(self.failures)} fits failed, and score {self.error_score}. The first: "
                f"{self.failures[0]}"
            )
            warnings.warn(message, FitFailedWarning, stacklevel=4)
