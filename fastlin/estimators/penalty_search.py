"""Any model with its penalty chosen by cross-validation."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from fastlin import parameters
from fastlin.data.intake.offsets import Offsets
from fastlin.estimators.base import LinearModel
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.reference import documented
from fastlin.estimators.tuning import SPLITTER_DECIDES, Search, coef_path, fit, get_metadata_routing
from fastlin.selection.splitters import Params
from fastlin.solvers.solution import Coefficients

L1_DEPTH, L2_DEPTH = 1e-4, 1e-6  # the default grid's weakest strength over its strongest, at most


def _strength_name(model: Any) -> str:
    own = model.get_params(deep=False) if isinstance(model, LinearModel) else {}
    names = [name for name in ("alpha", "l2") if name in own]
    if not names or own.get("penalty", "auto") is None:
        raise TypeError(
            "PenaltySearch tunes the alpha of a fastlin model such as Ridge or PoissonRegressor, "
            f"but {model!r} has none to tune. In a pipeline, make the search the last step."
        )
    return names[0]


def _of_the_best(name: str) -> Callable[..., Any]:
    def method(self: PenaltySearch, X: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(self._best(), name)(X, *arguments, **options)

    method.__name__, method.__doc__ = name, f"The `{name}` of `best_estimator_`."
    return available_if(lambda search: hasattr(search.model, name))(method)  # type: ignore[no-any-return]


@documented
class PenaltySearch(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Tunes a model's penalty along a warm path on each fold, and then fits it on all rows.

    Parameters
    ----------
    model : any fastlin model with an `alpha`, or with `l2`
        It is not changed, and its other settings hold in every fit.
    alphas : int, or a list of floats
        The values to try. For a count, they are scaled to the data, and grow while the best is on
        their edge.
    l1_ratios : list of floats or None
        The shares of L1 to try, for a model that has `l1_ratio`. By default the model's own.
    cv : int, "loo", splitter or list of splits
        By default 5 folds, stratified for a classifier.
    scoring : str, callable or None
        By default the loss that the model minimises.
    {rule}
    pos_label : a label, or None
        The positive class of a score such as "recall", as for `cross_validate`.
    verbose : bool or int
        Show a progress bar.

    Attributes
    ----------
    best_estimator_ : the model, fitted on all rows
        Its fitted attributes, such as `coef_`, can be read from the search too.
    alpha_, l1_ratio_, best_score_ : float
    best_params_ : dict
    alphas_, scores_, score_errors_ : arrays of shape (n_alphas,)
        The values tried, strongest first; the mean score of each; and its standard error. These
        and the next two are for the chosen L1 ratio.
    fold_scores_ : array of shape (n_folds, n_alphas)
    coef_path_ : array of shape (n_alphas, *coef_.shape)
        The mean over the folds of the coefficients at each alpha.
    """

    fit, coef_path_ = fit, coef_path
    __metadata_request__fit, get_metadata_routing = SPLITTER_DECIDES, get_metadata_routing
    predict, decision_function = _of_the_best("predict"), _of_the_best("decision_function")
    predict_proba = _of_the_best("predict_proba")
    predict_log_proba = _of_the_best("predict_log_proba")
    cost, summary = _of_the_best("cost"), _of_the_best("summary")

    def __init__(
        self,
        model: Any,
        *,
        alphas: Any = 25,
        l1_ratios: Any = None,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        pos_label: Any = None,
        verbose: int = 0,
    ) -> None:
        keep_arguments(locals())

    def _tune(self, X: Any, y: Any, params: Params) -> None:
        name = _strength_name(self.model)
        model = clone(self.model).set_params(**{name: 1.0})
        own = model.get_params(deep=False)
        model.set_params(**{"C": None} if "C" in own else {})
        if self.l1_ratios is not None and (
            "l1_ratio" not in own or own.get("penalty") in ("l1", "l2")
        ):
            raise ValueError(f"l1_ratios needs a model whose l1_ratio can be set, not {model!r}.")
        search = Search(self, X, y, params, model)
        ratios = [search.unit.penalty.l1_ratio]
        if self.l1_ratios is not None:
            ratios = parameters.ratios("l1_ratios", self.l1_ratios)
        search.run(
            search.by_folds(), "alphas", ratios, lambda ratio: L1_DEPTH if ratio else L2_DEPTH
        )
        chosen = {name: search.strength} | (
            {} if self.l1_ratios is None else {"l1_ratio": search.ratio}
        )
        found: Any = search.found
        mean = np.nanmean(found.paths, axis=0)
        start = Coefficients(
            search.widened(mean[:, :-1, search.place].copy()), mean[:, -1, search.place]
        )
        best = model.set_params(**chosen)._fit(
            search.data, start if np.isfinite(mean).all() else None
        )
        self.best_estimator_, self.best_params_ = best, chosen
        self.alpha_, self.l1_ratio_ = search.strength, search.ratio
        self.alphas_, self.scores_, self.score_errors_ = found.strengths, found.scores, found.errors
        self.best_score_, self.fold_scores_ = float(found.scores[search.place]), found.parts
        path = mean[:, :-1].transpose(2, 0, 1)
        self._paths = search.paths(path[:, 0] if best.coef_.ndim == 1 else path)

    def _best(self) -> Any:
        if "best_estimator_" not in self.__dict__:
            raise NotFittedError("This PenaltySearch is not fitted yet. Call fit first.")
        return self.best_estimator_

    def score(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> float:
        """The `score` of `best_estimator_`, whatever `scoring` is."""
        return float(self._best().score(X, y, sample_weight, **options))

    @property
    def _offsets(self) -> Offsets:
        return self._best()._offsets  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"'PenaltySearch' object has no attribute {name!r}")
        return getattr(self._best(), name)

    def __sklearn_tags__(self) -> Any:
        return copy.deepcopy(get_tags(self.model))
