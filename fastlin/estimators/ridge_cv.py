"""Ridge with its penalty chosen by leave-one-out, or by folds."""

from functools import partial
from typing import Any, Self

import numpy as np

from fastlin import parameters
from fastlin.arrays import Array, Floats
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.foreign import scorer_for
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.estimators.tuning import SPLITTER_DECIDES, Search, coef_path, get_metadata_routing
from fastlin.selection.grid import Trials, strongest_best
from fastlin.selection.left_out import LeftOut
from fastlin.selection.scoring import by_scorer
from fastlin.selection.tuning import SQUARED_ERROR
from fastlin.solvers.path import solve_path
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.running import running

DEPTH = 1e-7  # the default grid's weakest strength over its strongest, at most


@documented
class RidgeCV(Regressor):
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

    _several_targets = True
    coef_path_ = coef_path
    __metadata_request__fit, get_metadata_routing = SPLITTER_DECIDES, get_metadata_routing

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
        keep_arguments(locals())

    def _strength(self, data: Data) -> tuple[float, float]:
        return 1.0, 0.0

    def _record(self, fit: Fit) -> None:
        self.solver_ = fit.solution.route

    def _judged(self, search: Search, truth: Array, guess: Floats) -> float:
        if score := search.validator.scores["score"]:
            return score(truth, guess, search.validator.weights, None)
        params = search.scorer_params(np.arange(len(truth)))
        return float(by_scorer(scorer_for(self.scoring, None), truth, guess, **params))

    def _leave_one_out(
        self, search: Search, left_out: LeftOut, unit: Problem, strengths: Floats
    ) -> Trials:
        by_squares, by_row, by_target = self.scoring in (None, SQUARED_ERROR), None, None
        if self.store_cv_results or not by_squares:
            y = left_out.in_memory().labelled
            residuals = running(partial(left_out.residuals, strengths), unit.rows)
            guesses = y[:, :, None] - residuals
        if self.store_cv_results:
            by_row = np.square(residuals) if self.scoring is None else guesses

        def judged(targets: slice) -> list[float]:
            return [self._judged(search, y[:, targets], one.T) for one in guesses[:, targets].T]

        if by_squares:
            by_target = -running(partial(left_out.mean_squares, strengths), unit.rows)
            scores = by_target.mean(axis=0)
        else:
            scores = np.array(judged(slice(None)))
            if self.alpha_per_target:
                by_target = np.array([judged(slice(t, t + 1)) for t in range(y.shape[1])])
        return Trials(strengths, scores, by_target, left_out.path(strengths).coef.T, by_row=by_row)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Choose the penalty by cross-validation, then fit on all rows with it.

        A row of weight k counts as k copies of it, which are held out together. `groups` goes to
        the splitter, and `params` wherever scikit-learn's metadata routing sends it.
        """
        each = parameters.flag("alpha_per_target", self.alpha_per_target)
        keep = parameters.flag("store_cv_results", self.store_cv_results)
        one_out = self.cv is None or (isinstance(self.cv, str) and self.cv == "loo")
        if (each or keep) and not one_out:
            raise ValueError("alpha_per_target and store_cv_results need leave-one-out: cv=None.")
        search = Search(self, X, y, sample_weight=sample_weight, groups=groups, **params)
        unit, single = search.unit, search.data.rows.targets == 1
        if one_out:
            left_out = LeftOut(unit, search.data.columns.layout)
            if unit.rows.columns < min(unit.rows.count, 2000) and unit.rows.targets <= 64:
                running(unit.rows.moments, unit.rows)  # which serve the grid and the scaling too
        attempt = partial(self._leave_one_out, search, left_out) if one_out else search.by_folds()
        search.run(attempt, "alphas", [0.0], lambda ratio: DEPTH)
        found: Any = search.found
        alpha, score = search.strength, float(found.scores[found.best])
        if each and not single:
            places = [strongest_best(scores) for scores in found.parts]
            alpha, score = found.strengths[places], found.parts[range(len(places)), places]
        path = found.paths.T if one_out else solve_path(unit, found.strengths, Limits()).coef
        problem = search.chosen(alpha)
        self._land(Fit(search.data, problem, self._solve(problem, None)))
        self.alpha_, self.best_score_, self.deviations_ = alpha, score, search.deviations
        self.alphas_, self.scores_ = found.strengths, found.scores
        self._paths = search.paths(path[:, 0] if single else path)
        if keep:
            given = np.atleast_1d(self.alphas) if np.ndim(self.alphas) else found.strengths
            by_row = found.by_row[:, :, np.argsort(np.argsort(-given, kind="stable"))]
            self.cv_results_ = by_row[:, 0] if search.data.target.flat else by_row
        return self
