"""Logistic regression with its penalty chosen by cross-validation."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from fastlin import parameters
from fastlin.data.intake.features import split_target
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.classifier import Classifier, predict_log_proba, predict_proba
from fastlin.estimators.columns import Columns, keep_arguments
from fastlin.estimators.foreign import scorer_for
from fastlin.estimators.handover import is_routing
from fastlin.estimators.logistic import is_given, l1_share, limits_of, record
from fastlin.estimators.reference import documented
from fastlin.estimators.tuning import (
    SPLITTER_DECIDES,
    Search,
    by_ratio,
    coef_path,
    fit,
    get_metadata_routing,
)
from fastlin.selection.grid import strongest_best
from fastlin.selection.scoring import call_scorer
from fastlin.selection.splitters import Params
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.solution import Coefficients, Solution


@np.errstate(divide="ignore")
def _inverse(values: Any) -> Any:
    return np.divide(1.0, values)


@documented
class LogisticRegressionCV(Classifier):
    """`LogisticRegression` with the alpha that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    alphas : int, or a list of floats
        The values to try. For a count, they are scaled to the data, and grow while the best is on
        their edge.
    Cs : int, a list of floats, or None
        The same as values of C, which is 1 / alpha. Set one of the two.
    l1_ratios : list of floats or None
        The shares of L1 to try. By default only 0.
    cv : int, "loo", splitter or list of splits
        By default 5 stratified folds.
    scoring : str, callable or None
        By default the log loss, since accuracy ties on rare classes.
    pos_label : a label, or None
        The positive class of a score such as "recall", as for `cross_validate`.
    refit : bool
        If false, average each fold's best coefficients instead.
    use_legacy_attributes : bool
        Give the attributes scikit-learn's other shapes: dicts and arrays by class.
    penalty
        As for `LogisticRegression`.
    tol
        As for `LogisticRegression`.
    max_iter
        As for `LogisticRegression`.
    verbose : bool or int
        Show a progress bar.
    {class_weight}
    {rule}
    {penalty_factor}
    {model}
    {logistic_routes}

    Attributes
    ----------
    alpha_, C_, l1_ratio_ : float
    alphas_, Cs_, l1_ratios_ : the values tried, in the order given or else strongest first
    scores_, n_iter_ : arrays of shape (n_folds, n_l1_ratios, n_alphas)
    coefs_paths_ : array of shape (n_folds, n_l1_ratios, n_alphas, len(coef_), n_features + 1)
    coef_path_ : array of shape (n_alphas, *coef_.shape)
        The mean over the folds of the coefficients at each of `alphas_`.
    deviations_ : array of shape (n_features,)
        Each column's standard deviation, by which coefficients can be compared.
    classes_, coef_, intercept_, converged_
    """

    scores_: Any
    predict_proba, predict_log_proba = predict_proba, predict_log_proba
    _limits, _record, coef_path_ = limits_of, record, coef_path
    fit = fit
    __metadata_request__fit, get_metadata_routing = SPLITTER_DECIDES, get_metadata_routing

    @property
    def coefs_paths_(self) -> Any:
        return self._paths.whole(self._paths.by_fold)

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = None,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "auto",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = False,
        pos_label: Any = None,
        rule: str = "best",
        scaling: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _strength(self, data: Data) -> tuple[float, float]:
        return 1.0, 0.0

    def _ratios(self) -> list[float]:
        parameters.choice("penalty", self.penalty, ("auto", "l2", "l1", "elasticnet"))
        given = [None] if self.l1_ratios is None else parameters.ratios("l1_ratios", self.l1_ratios)
        return list(dict.fromkeys(l1_share(self.penalty, ratio) for ratio in given))

    def _take_two_over_one(self, search: Search) -> None:
        """Of such labels, scikit-learn's search takes the larger as positive, and its scores 1."""
        scores, labels = search.validator.scores, np.asarray(search.validator.classes).tolist()
        score = scores["score"]
        if score and score.positive == 0 and self.pos_label is None and labels[0] == 1:
            scores["score"] = replace(score, positive=1)
            warnings.warn(
                f"As in scikit-learn, the search takes the label {labels[1]} as positive, but "
                "`score` and the metrics take 1. Set pos_label= to say which is.",
                UserWarning,
                stacklevel=4,
            )

    def _tune(self, X: Any, y: Any, params: Params) -> None:
        refit = parameters.flag("refit", self.refit)
        legacy = is_given(self.use_legacy_attributes)
        legacy = legacy and parameters.flag("use_legacy_attributes", self.use_legacy_attributes)
        grid = "Cs" if is_given(self.Cs) else "alphas"
        if grid == "Cs" and (np.ndim(self.alphas) or self.alphas != 10):
            raise ValueError("Set either alphas or Cs, which are 1 / alphas, but not both.")
        if self.rule == "one_se" and not refit:
            raise ValueError(
                "rule='one_se' chooses one penalty for all folds, so needs refit=True."
            )
        search = Search(self, X, y, params)
        self._take_two_over_one(search)
        search.run(search.by_folds(), grid, self._ratios(), lambda ratio: 1e-4 if ratio else 1e-6)
        trials: list[Any] = search.trials
        known = search.validator.known_classes(search.unit.family.classes)
        for one in trials if known is not None else ():  # some weigh nothing, so no fold had them
            kept = one.paths[:, known]
            one.paths = kept if kept.shape[1] > 2 else kept[:, 1:] - kept[:, :1]
        # A fold, the trials of one L1 ratio, and a place in them.
        best = search.ratios.index(search.ratio), search.place
        picks = [(fold, *best) for fold in range(len(trials[0].parts))]
        if not refit:
            scores = by_ratio([one.parts for one in trials]).swapaxes(0, 1)
            scored = (f for f, own in enumerate(scores) if not np.isnan(own).all())
            places = {f: strongest_best(scores[f].T.ravel()) for f in scored}
            picks = [(f, place % len(trials), place // len(trials)) for f, place in places.items()]
            strengths = np.array([trials[r].strengths[k] for _, r, k in picks])
            search.strength = float(
                _inverse(_inverse(strengths).mean()) if grid == "Cs" else strengths.mean()
            )
            search.ratio = float(np.mean([search.ratios[r] for _, r, _ in picks]))
        mean = np.nanmean([trials[r].paths[f, :, :, k] for f, r, k in picks], axis=0)
        start = Coefficients(search.widened(mean[:, :-1].copy()), mean[:, -1].copy())
        # The mean is the optimum of nothing, so only the folds' certificates speak for it.
        problem, folds = search.chosen(), Certificate(search.validator.certified, np.inf)
        averaged = Solution(start, folds, "the mean of the folds' fits")
        self._land(Fit(search.data, problem, self._solve(problem, start) if refit else averaged))
        self._record_search(search, grid, legacy)

    def _record_search(self, search: Search, grid: str, legacy: bool) -> None:
        """In scikit-learn's shapes, and in the order of a grid that the user gave."""
        trials: list[Any] = search.trials
        order: Any = slice(None)
        alphas = by_ratio([one.strengths for one in trials])
        self.alphas_ = alphas[0] if len(trials) == 1 else alphas
        self.Cs_, alpha, C = _inverse(self.alphas_), search.strength, _inverse(search.strength)
        if np.ndim(given := getattr(self, grid)):
            given = np.array(given, np.float64)
            self.alphas_ = given if grid == "alphas" else _inverse(given)
            self.Cs_ = given if grid == "Cs" else _inverse(given)
            order = np.argsort(np.argsort(-self.alphas_, kind="stable"))
            C = np.append(self.Cs_[self.alphas_ == alpha], C)[0]  # to the last digit
        scores = by_ratio([one.parts[..., order] for one in trials]).swapaxes(0, 1)
        steps = by_ratio([one.steps[..., order] for one in trials]).swapaxes(0, 1)
        paths: Any = by_ratio([one.paths[..., order] for one in trials]).transpose(1, 0, 4, 2, 3)
        paths = paths[..., : None if self.fit_intercept else -1]
        self.l1_ratios_, self.deviations_ = np.array(search.ratios), search.deviations
        best: Any = alpha, float(C), search.ratio
        self.scores_, self.n_iter_ = scores, steps
        if legacy:
            labels = self.classes_.tolist()[len(self.classes_) == 2 :]
            best = [np.full(len(labels), value) for value in best]
            self.scores_ = {label: scores.swapaxes(1, 2) for label in labels}
            self.n_iter_ = steps.swapaxes(1, 2)[None]
            paths = {label: paths[:, :, :, k].swapaxes(1, 2) for k, label in enumerate(labels)}
        self.alpha_, self.C_, self.l1_ratio_ = best
        found: Any = search.found
        mean = np.nanmean(found.paths, axis=0)[:, :-1, order]
        self._paths = search.paths(mean.transpose(2, 0, 1), paths)

    def _own_scoring(self) -> Any:
        return None if self.scoring == "warn" else self.scoring

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The `scoring` that was asked for, or the accuracy."""
        if self._own_scoring() is None:
            return super().score(X, y, sample_weight, offset=offset)
        if offset is not None:
            raise ValueError(
                "A scorer takes an offset only as a column that `fit` was given by name."
            )
        Columns.of(self)
        scorer = scorer_for(self.scoring, self.classes_, self.pos_label)
        if is_routing() and callable(self.scoring):
            wanted = get_routing_for_object(scorer).consumes("score", ["sample_weight"])
            sample_weight = sample_weight if wanted else None
        return float(call_scorer(scorer, self, *split_target(X, y), sample_weight=sample_weight))
