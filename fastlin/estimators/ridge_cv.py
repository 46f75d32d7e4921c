"""Ridge with its penalty chosen by leave-one-out, or by folds."""

from functools import partial
from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.arrays import Floats
from fastlin.estimators.base import Data, Fit, LinearModel
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.foreign import scorer_for
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.estimators.tuning import SPLITTER_DECIDES, Search, coef_path, fit, get_metadata_routing
from fastlin.selection.grid import Trials, strongest_best
from fastlin.selection.left_out import LeftOut
from fastlin.selection.scoring import by_class_scorer, by_scorer
from fastlin.selection.splitters import Params
from fastlin.selection.tuning import SQUARED_ERROR
from fastlin.solvers.path import solve_path
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.running import running

DEPTH = 1e-7  # the default grid's weakest strength over its strongest, at most


def _judged(search: Search, guess: Floats, targets: slice) -> float:
    validator = search.validator
    classes = validator.classes
    truth = validator.truth if classes is not None else validator.truth[:, targets]
    if score := validator.scores["score"]:
        known = validator.known_classes(search.unit.family.classes)
        return score(truth, guess, validator.weights_of(slice(None)), classes, known)
    scorer = scorer_for(search.owner.scoring, None)
    judge = (
        partial(by_scorer, scorer) if classes is None else partial(by_class_scorer, scorer, classes)
    )
    return float(judge(truth, guess, **search.scorer_params(np.arange(len(truth)))))


def _leave_one_out(
    search: Search, left_out: LeftOut, each: bool, unit: Problem, strengths: Floats
) -> Trials:
    model, by_row, by_target, errors = search.owner, None, None, None
    by_squares = model.scoring in (None, SQUARED_ERROR)
    if model.store_cv_results or search.one_se or not by_squares:
        rows, given = left_out.in_memory(), unit.given.at_hand
        residuals = running(partial(left_out.residuals, strengths), rows)
        guesses = rows.labelled[:, :, None] - residuals
        guesses += 0.0 if not given or given.offset is None else given.offset[:, None, None]
    if model.store_cv_results:
        by_row = np.square(residuals) if model.scoring is None else guesses

    def judged(targets: slice) -> list[float]:
        return [_judged(search, one.T, targets) for one in guesses[:, targets].T]

    if by_squares:
        by_target = -running(partial(left_out.mean_squares, strengths), unit.rows)
        scores = by_target.mean(axis=0)
        if search.one_se:
            shares = rows.row_weights / rows.total_weight()
            spread = np.square(shares) @ np.square(np.square(residuals).mean(axis=1) + scores)
            errors = np.sqrt(spread / (1 - 1 / rows.weighted_count()))
    else:
        scores = np.array(judged(slice(None)))
        if each:
            by_target = np.array([judged(slice(t, t + 1)) for t in range(rows.targets)])
    path = left_out.path(strengths).coef.T
    return Trials(strengths, scores, by_target, path, by_row=by_row, errors=errors)


def tune_ridge(model: LinearModel, X: Any, y: Any, params: Params, each: bool = False) -> None:
    """With an alpha for `each` target, or one for all."""
    keep = parameters.flag("store_cv_results", model.store_cv_results)
    one_out = model.cv is None or (isinstance(model.cv, str) and model.cv == "loo")
    if (each or keep) and not one_out:
        raise ValueError("alpha_per_target and store_cv_results need leave-one-out: cv=None.")
    if each and model.rule == "one_se":
        raise ValueError("rule='one_se' chooses one alpha for all targets. Drop alpha_per_target.")
    search = Search(model, X, y, params, default_score=SQUARED_ERROR if one_out else None)
    unit, single = search.unit, search.unit.rows.targets == 1
    if one_out:
        if unit.bounds:
            raise ValueError("With bounds, leave-one-out has no shortcut. Use folds, such as cv=5.")
        left_out = LeftOut(unit, search.data.columns.layout)
        if unit.rows.columns < min(unit.rows.count, 2000) and unit.rows.targets <= 64:
            running(unit.rows.moments, unit.rows)  # which serve the grid and the scaling too
    attempt = partial(_leave_one_out, search, left_out, each) if one_out else search.by_folds()
    search.run(attempt, "alphas", [0.0], lambda ratio: DEPTH)
    found: Any = search.found
    alpha, score = search.strength, float(found.scores[search.place])
    if each and not single:
        places = [strongest_best(scores) for scores in found.parts]
        alpha, score = found.strengths[places], found.parts[range(len(places)), places]
    path = found.paths.T if one_out else solve_path(unit, found.strengths, Limits()).coef
    problem = search.chosen(alpha)
    model._land(Fit(search.data, problem, model._solve(problem, None)))
    model.alpha_, model.best_score_, model.deviations_ = alpha, score, search.deviations
    model.alphas_, model.scores_ = found.strengths, found.scores
    model._paths = search.paths(path[:, 0] if single else path)
    if keep:
        given = np.atleast_1d(model.alphas) if np.ndim(model.alphas) else found.strengths
        by_row = found.by_row[:, :, np.argsort(np.argsort(-given, kind="stable"))]
        flat = search.data.target.flat and search.validator.classes is None
        model.cv_results_ = by_row[:, 0] if flat else by_row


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
    {rule}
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
    fit = fit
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
        rule: str = "best",
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _strength(self, data: Data) -> tuple[float, float]:
        return 1.0, 0.0

    def _record(self, fit: Fit) -> None:
        self.solver_ = fit.solution.route

    def _tune(self, X: Any, y: Any, params: Params) -> None:
        tune_ridge(self, X, y, params, parameters.flag("alpha_per_target", self.alpha_per_target))
