"""Solve a problem on each fold, and score it there."""

import itertools
import operator
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from fastlin.arrays import Array, Floats, as_indices, remembered
from fastlin.data.layout import Layout
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.selection.folds import Fold, make_folds
from fastlin.selection.pooling import Pool, pooled_scores
from fastlin.selection.scoring import Score, find_score
from fastlin.selection.splitters import Split, as_splitter, checked_splits
from fastlin.solvers.plan import needs_only_moments
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution
from fastlin_ext import threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Result = dict[str, Any]
"""One fold's entries of what `cross_validate` returns."""
Solver = Callable[[Problem, Coefficients | None], Solution]
Scorer = Callable[[str, Array], Any]
"""A fit's score of that name on the rows with these numbers."""

# Smaller folds would only fight over the GIL side by side, and larger ones need the memory.
LEAST_SIDE_BY_SIDE_WORK, MOST_SIDE_BY_SIDE_WORK = 3e5, 1e8


def by_name(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, list | tuple | set) and scoring:
        return {str(name): name for name in scoring}
    return dict(scoring) if isinstance(scoring, Mapping) and scoring else {"score": scoring}


class CrossValidator:
    """The rows, read once, and the scores to take. `family` knows the classes of all the rows."""

    def __init__(
        self,
        rows: Rows,
        family: Family,
        layout: Layout | None,
        scoring: Any,
        error_score: Any = "raise",
    ) -> None:
        self.rows, self.family, self.layout, self.error_score = rows, family, layout, error_score
        self.classes, self.scoring = family.classes, by_name(scoring)
        self.scores = {name: find_score(asked, family) for name, asked in self.scoring.items()}
        self.weights = rows.at_hand.weights if rows.at_hand else None
        if (
            self.classes is not None
            and len(self.classes) > 2
            and "roc_auc" in self.scoring.values()
        ):
            raise ValueError("'roc_auc' scores two classes. For more, use 'roc_auc_ovr'.")
        self.successes, self.certified = 0, True  # the latter, of every path so far
        self.failures: list[ValueError] = []

    @remembered
    def truth(self) -> Any:
        """y, as class numbers for a classifier. Of Dask input, only classes are ever fetched."""
        if self.classes is None:
            return self.rows.at_hand and self.rows.at_hand.y
        parts = self.rows.reduce(lambda block: [block.labelled[:, 0]], effort=0)
        return as_indices(np.concatenate(parts))

    def splitter(self, cv: Any) -> Any:
        return as_splitter(cv, self.truth, self.classes is not None)

    def splits(self, splitter: Any, groups: Any) -> Iterator[Split]:
        labels = None if self.classes is None else self.truth
        return checked_splits(splitter, self.rows.count, labels, groups)

    def folds(self, problem: Problem | None, splits: Iterable[Split]) -> Iterator[Fold]:
        """For fits like `problem`, which may all get their moments from one pass."""
        return make_folds(
            self.rows, self.layout, splits, bool(problem and needs_only_moments(problem))
        )

    def over(
        self,
        folds: Iterable[Item],
        task: Callable[[Item], Outcome],
        side_by_side: bool,
        effort: float = 1.0,
    ) -> list[Outcome]:
        """Each fold's outcome. Side by side, one fold's Python hides behind another's passes."""
        rows, remaining = self.rows.at_hand, iter(folds)
        worthwhile = LEAST_SIDE_BY_SIDE_WORK / effort < self.rows.work() < MOST_SIDE_BY_SIDE_WORK
        count = threads.thread_count(rows.n_jobs) if side_by_side and worthwhile and rows else 1
        with threads.serial_blas(), np.errstate(all="ignore"):
            first = next(remaining)  # with every thread free, as it may come with all the moments
            items = itertools.chain([first], remaining)
            return threads.fold(lambda item: [task(item)], items, operator.iadd, count)

    def known_classes(self, classes: Array | None) -> Array | None:
        """The numbers of the classes that a training set has, if it lacks any."""
        if self.classes is None or classes is None or len(classes) == len(self.classes):
            return None
        return np.asarray(np.searchsorted(self.classes, classes))

    def scores_of(
        self, fold: Fold, fits: list[Coefficients], family: Family, score: Score, rows: Array
    ) -> Floats:
        """On these rows, for fits of the `family` that their training set had."""
        known, kind = self.known_classes(family.classes), score.kind(self.family)
        weights = None if self.weights is None else self.weights[rows]
        if weights is not None and not weights.any():
            return np.full(len(fits), np.nan)
        if score.needs == "loss":
            tested = fold.weighted(rows)
            losses = (tested.loss_of(family.loss, fit.coef, fit.intercept) for fit in fits)
            return np.array([score.sign * score.metric(family, tested, loss) for loss in losses])
        if not self.rows.at_hand:
            return pooled_scores(fold.weighted(rows), fits, Pool(score, kind, self.classes, known))
        truth = self.truth.take(rows, axis=0)
        guesses = (fold.predictions(kind, fit, rows) for fit in fits)
        return np.array([score(truth, guess, weights, self.classes, known) for guess in guesses])

    def solved(
        self, problem: Problem, solver: Solver, fold: Fold, start: Coefficients | None = None
    ) -> Scorer:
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
            return float(self.scores_of(fold, fits, own.family, score, rows)[0])

        return scorer

    def run(self, fit: Callable[[Fold], Scorer], fold: Fold, train_scores: bool) -> Result:
        began, scorer = time.perf_counter(), None
        try:
            scorer = fit(fold)
            self.successes += 1
        except ValueError as error:
            self.rows.require_finite()  # bad data is no fold's fault
            if self.error_score == "raise" or "training set is empty" in str(error):
                raise
            self.failures.append(error)
        result: Result = {"fit_time": time.perf_counter() - began}
        sides = {"test": fold.test_rows} | ({"train": fold.train_rows} if train_scores else {})
        for side, rows in sides.items():
            for name in self.scoring:
                value = scorer(name, rows) if scorer else self.error_score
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
