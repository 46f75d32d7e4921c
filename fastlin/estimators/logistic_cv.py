"""Logistic regression with its penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np

from fastlin import parameters
from fastlin.arrays import Floats
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.classifier import Classifier
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.foreign import sklearn_scorer
from fastlin.estimators.logistic import l1_share, limits_of, record
from fastlin.estimators.reference import documented
from fastlin.estimators.tuning import Search, by_ratio, coef_path
from fastlin.selection.grid import strongest_best
from fastlin.solvers.certificate import Certificate
from fastlin.solvers.solution import Coefficients, Solution


@documented
class LogisticRegressionCV(Classifier):
    """`LogisticRegression` with the C that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    Cs : int, or a list of floats
        The values to try. For a count, they are scaled to the data, and grow while the best is on
        their edge.
    l1_ratios : list of floats or None
        The shares of L1 to try. By default only 0.
    cv : int, "loo", splitter or list of splits
        By default 5 stratified folds.
    scoring : str, callable or None
        By default the log loss, since accuracy ties on rare classes.
    refit : bool
        If false, average each fold's best coefficients instead.
    use_legacy_attributes : bool
        Which of scikit-learn's two sets of shapes the attributes take.
    penalty
        As for `LogisticRegression`.
    tol
        As for `LogisticRegression`.
    max_iter
        As for `LogisticRegression`.
    verbose : bool or int
        Show a progress bar.
    {class_weight}
    {penalty_factor}
    {model}
    {logistic_routes}

    Attributes
    ----------
    C_, l1_ratio_ : the best values, repeated for each row of `coef_`
    Cs_, l1_ratios_ : the values tried, with the smallest C first
    scores_ : dict from each class to one array of shape (n_folds, n_Cs)
    coefs_paths_ : dict from each class to an array of shape (n_folds, n_Cs, n_features + 1)
    coef_path_ : array of shape (n_Cs, *coef_.shape)
        The mean over the folds of the coefficients at each C.
    deviations_ : array of shape (n_features,)
        Each column's standard deviation, by which coefficients can be compared.
    classes_, coef_, intercept_, n_iter_, converged_
    """

    _limits, _record, coef_path_ = limits_of, record, coef_path

    @property
    def coefs_paths_(self) -> Any:
        return self._paths.whole(self._paths.by_fold)

    def __init__(
        self,
        *,
        Cs: Any = 10,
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
        use_legacy_attributes: bool = True,
        scaling: str | None = None,
        penalty_factor: Any = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty by cross-validation, then fit on all rows with it.

        A row of weight k counts as k copies of it, which are held out together.
        """
        refit = parameters.flag("refit", self.refit)
        legacy = parameters.flag("use_legacy_attributes", self.use_legacy_attributes)
        search = Search(self, X, y, sample_weight, "neg_log_loss")
        search.run(
            search.by_folds(groups), "Cs", self._ratios(), lambda ratio: 1e-4 if ratio else 1e-6
        )
        trials: list[Any] = search.trials
        known = search.validator.known_classes(search.unit.family.classes)
        for one in trials if known is not None else ():  # some weigh nothing, so no fold had them
            kept = one.paths[:, known]
            one.paths = kept if kept.shape[1] > 2 else kept[:, 1:] - kept[:, :1]
        found: Any = search.found
        places = [found.best if refit else strongest_best(scores) for scores in found.parts]
        strength = search.strength if refit else float(1 / np.mean(1 / found.strengths[places]))
        mean = np.nanmean(
            [path[:, :, k] for path, k in zip(found.paths, places, strict=True)], axis=0
        )
        start = Coefficients(search.widened(mean[:, :-1].copy()), mean[:, -1].copy())
        # The mean is the optimum of nothing, so only the folds' certificates speak for it.
        problem, folds = search.chosen(strength), Certificate(search.validator.certified, np.inf)
        averaged = Solution(start, folds, "the mean of the folds' fits")
        self._land(Fit(search.data, problem, self._solve(problem, start) if refit else averaged))
        self._record_search(search, 1 / strength if strength else np.inf, legacy)
        return self

    def _record_search(self, search: Search, C: float, legacy: bool) -> None:
        """In scikit-learn's shapes, and in the order of a grid that the user gave."""
        trials: list[Any] = search.trials
        given = np.asarray(self.Cs, np.float64) if np.ndim(self.Cs) else None
        order = slice(None) if given is None else np.argsort(np.argsort(given, kind="stable"))
        scores = by_ratio([one.parts[..., order] for one in trials]).swapaxes(0, 1)
        steps = by_ratio([one.steps[..., order] for one in trials]).swapaxes(0, 1)
        paths: Any = by_ratio([one.paths[..., order] for one in trials]).transpose(1, 0, 4, 2, 3)
        paths = paths[..., : None if self.fit_intercept else -1]
        with np.errstate(divide="ignore"):
            grids = by_ratio([1 / one.strengths[order] for one in trials])
        self.Cs_ = given if given is not None else grids[0] if len(trials) == 1 else grids
        self.l1_ratios_, self.deviations_ = np.array(search.ratios), search.deviations

        def reshaped(array: Floats) -> Floats:
            return array[:, 0] if self.l1_ratios is None else array.swapaxes(1, 2)

        labels = self.classes_.tolist()[len(self.classes_) == 2 :]
        self.C_ = np.full(len(labels), C) if legacy else C
        self.l1_ratio_ = np.full(len(labels), search.ratio) if legacy else search.ratio
        self.scores_ = {label: reshaped(scores) for label in labels} if legacy else scores
        self.n_iter_ = reshaped(steps)[None] if legacy else steps
        if legacy:
            paths = {label: reshaped(paths[:, :, :, k]) for k, label in enumerate(labels)}
        found: Any = search.found
        self._paths = search.paths(
            np.nanmean(found.paths, axis=0)[:, :-1].transpose(2, 0, 1), paths
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The `scoring` that was asked for, or the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(sklearn_scorer(self.scoring)(self, X, y, **weights))
