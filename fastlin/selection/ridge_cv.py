"""Ridge with its penalty chosen by leave-one-out, or by folds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from fastlin.arrays import Array, Floats
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.least_squares import LeastSquares
from fastlin.estimators.reference import documented
from fastlin.selection.grid import Trials, strongest_best
from fastlin.selection.judge import Judge, sklearn_scorer
from fastlin.selection.left_out import LeftOut
from fastlin.selection.tuning import SQUARED_ERROR, Tuned
from fastlin.solvers.paths import ridge_path
from fastlin.solvers.problem import Objective, Path, Solution
from fastlin.solvers.squares.routes import solve_least_squares


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that have been made already."""

    def predict(self, X: Floats) -> Floats:
        return X


@documented
class RidgeCV(Tuned, LeastSquares):
    """`Ridge` with the alpha that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    alphas : list of floats, int or None
        The values to try. By default, or for a count, they are scaled to the data, and grow
        while the best is on their edge.
    cv : None, int, splitter or list of splits
        None is exact leave-one-out, with scales and filled-in means taken once.
    scoring : str, callable or None
        By default the squared error.
    store_cv_results : bool
        Keep each row's leave-one-out squared error, or its prediction if `scoring` is set.
    alpha_per_target : bool
        Choose an alpha for each target. Needs leave-one-out.
    {penalty_factor}
    {model}
    gcv_mode
        Needless.

    Attributes
    ----------
    alpha_, best_score_ : float, or one for each target
    alphas_, scores_ : arrays of shape (n_alphas,)
        The values tried, strongest first, and the score of each.
    coef_path_ : array of shape (n_alphas, *coef_.shape)
        The coefficients on all rows at each alpha.
    deviations_ : array of shape (n_features,)
        Each column's standard deviation, by which coefficients can be compared.
    coef_, intercept_, cv_results_
    """

    alphas: Any
    scoring: Any
    store_cv_results: bool
    alpha_per_target: bool
    positive = False

    def __init__(
        self,
        alphas: Any = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _path(self, design: Rows, unit: Objective, strengths: Floats) -> Path:
        return ridge_path(design, unit, strengths)

    def _judged(self, judge: Judge, truth: Array, guess: Floats) -> float:
        if score := judge.scores["score"]:
            return score(truth, guess, judge.weights, None)
        options = {} if judge.weights is None else {"sample_weight": judge.weights}
        flat = [part[:, 0] if part.shape[1] == 1 else part for part in (guess, truth)]
        return float(sklearn_scorer(self.scoring)(_Echo(), *flat, **options))

    def _attempts(self, judge: Judge, groups: Any) -> Iterator[Any]:
        each = parameters.flag("alpha_per_target", self.alpha_per_target)
        keep = parameters.flag("store_cv_results", self.store_cv_results)
        if not (self.cv is None or (isinstance(self.cv, str) and self.cv == "loo")):
            if each or keep:
                raise ValueError(
                    "alpha_per_target and store_cv_results need leave-one-out: cv=None."
                )
            yield from super()._attempts(judge, groups)
            return
        left_out = LeftOut(
            judge.design, judge.fitted["_layout"], self._objective(judge.design, judge.fitted, 1.0)
        )
        yield partial(self._leave_one_out, judge, left_out)

    def _leave_one_out(self, judge: Judge, left_out: LeftOut, strengths: Floats) -> Trials:
        by_squares, details = self.scoring in (None, SQUARED_ERROR), {}
        if self.store_cv_results or not by_squares:
            y, residuals = left_out.in_memory().labelled, left_out.residuals(strengths)
            guesses = y[:, :, None] - residuals
        if self.store_cv_results:
            details["rows"] = np.square(residuals) if self.scoring is None else guesses

        def judged(targets: slice) -> list[float]:
            return [self._judged(judge, y[:, targets], one.T) for one in guesses[:, targets].T]

        if by_squares:
            details["by_target"] = -left_out.mean_squares(strengths)
        elif self.alpha_per_target:
            details["by_target"] = np.array([judged(slice(t, t + 1)) for t in range(y.shape[1])])
        scores = details["by_target"].mean(axis=0) if by_squares else np.array(judged(slice(None)))
        details["coef"] = left_out.path(strengths).coef.T
        return Trials(strengths, scores, details)

    def _refit(
        self, judge: Judge, ratios: list[float], trials: list[Trials], chosen: int
    ) -> tuple[Objective, Solution]:
        design = judge.design
        fitted = judge.fitted
        found = trials[0]
        unit = self._objective(design, fitted, 1.0)
        flat = design.targets == 1
        alpha, score = float(found.strengths[found.best]), float(found.scores[found.best])
        fitted |= {
            "alpha_": alpha,
            "best_score_": score,
            "alphas_": found.strengths,
            "scores_": found.scores,
        }
        known = found.details.get("coef")
        path = ridge_path(design, unit, found.strengths).coef if known is None else known.T
        fitted["coef_path_"] = path[:, 0] if flat else path
        if "rows" in found.details:
            given = np.atleast_1d(self.alphas) if np.ndim(self.alphas) else found.strengths
            rows = found.details["rows"][:, :, np.argsort(np.argsort(-given, kind="stable"))]
            fitted["cv_results_"] = rows[:, 0] if fitted["_flat"] else rows
        if flat or not self.alpha_per_target:
            objective = replace(unit, l2=alpha * unit.l2)
            return objective, solve_least_squares(design, objective)
        places = [strongest_best(scores) for scores in found.details["by_target"]]
        fitted["alpha_"] = found.strengths[places]
        fitted["best_score_"] = found.details["by_target"][range(len(places)), places]
        return replace(unit, l2=np.outer(fitted["alpha_"], unit.l2)), solve_least_squares(
            design, unit, fitted["alpha_"]
        )
