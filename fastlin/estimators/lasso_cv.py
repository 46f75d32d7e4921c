"""Lasso and elastic net with their penalties chosen by cross-validation."""

from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.lasso import limits_of, record
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.estimators.tuning import (
    SPLITTER_DECIDES,
    Search,
    by_ratio,
    coef_path,
    fit,
    get_metadata_routing,
)
from fastlin.selection.splitters import Params

_REFERENCE = """
    alphas : int, or a list of floats
        The values to try. For a count, they start where every coefficient is zero, and grow while
        the best is on their edge.
    eps : float
        The grid's smallest value over its largest; less if columns are in very different units.
    cv : int, "loo", splitter or list of splits
        By default 5 folds.
    tol
        As for `Lasso`. Well-conditioned folds are solved to rounding whatever it is.
    max_iter
        As for `Lasso`.
    verbose : bool or int
        Show a progress bar.
    {positive}
    {rule}
    {penalty_factor}
    {model}
    {lasso_routes}

    Attributes
    ----------
    alpha_ : float
    alphas_ : array of shape (n_alphas,), strongest first
    mse_path_ : array of shape (n_alphas, n_folds)
    coef_path_ : array of shape (n_alphas, n_features)
        The mean over the folds of the coefficients at each alpha.
    deviations_ : array of shape (n_features,)
        Each column's standard deviation, by which coefficients can be compared.
    coef_, intercept_, dual_gap_, n_iter_, converged_
    """


def _tune(model: Regressor, search: Search, ratios: list[float]) -> None:
    def stacked(arrays: list[Any]) -> Any:
        return arrays[0] if len(arrays) == 1 else by_ratio(arrays)

    depth = parameters.number("eps", model.eps, positive=True, most=1.0)
    search.run(search.by_folds(), "alphas", ratios, lambda ratio: depth)
    trials: list[Any] = search.trials
    grids = [one.strengths for one in trials]
    errors = -stacked([one.parts for one in trials]).swapaxes(-1, -2)
    path = stacked([one.paths.mean(axis=0)[0, :-1] for one in trials]).swapaxes(-1, -2)
    problem = search.chosen()
    model._land(Fit(search.data, problem, model._solve(problem, None)))
    model.alpha_ = search.strength
    model.alphas_ = grids[0] if np.ndim(model.alphas) else stacked(grids)
    model.mse_path_, model.deviations_, model._paths = errors, search.deviations, search.paths(path)


@documented
class LassoCV(Regressor):
    __doc__ = (
        """`Lasso` with the alpha that cross-validation prefers, refitted on all rows.

    Parameters
    ----------"""
        + _REFERENCE
    )
    _penalty_on_mean = True
    _limits, _record, coef_path_ = limits_of, record, coef_path
    fit = fit
    __metadata_request__fit, get_metadata_routing = SPLITTER_DECIDES, get_metadata_routing

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-10,
        cv: Any = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        verbose: int = 0,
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
        return 1.0, 1.0

    def _tune(self, X: Any, y: Any, params: Params) -> None:
        _tune(self, Search(self, X, y, params), [1.0])


@documented
class ElasticNetCV(Regressor):
    __doc__ = (
        """`ElasticNet` with the penalty that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    l1_ratio : float, or a list of floats
        With several, `l1_ratio_` is the best, and the paths get a first axis for them."""
        + _REFERENCE
    )
    _penalty_on_mean = True
    _limits, _record, coef_path_ = limits_of, record, coef_path
    fit = fit
    __metadata_request__fit, get_metadata_routing = SPLITTER_DECIDES, get_metadata_routing

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-10,
        cv: Any = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        verbose: int = 0,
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
        return 1.0, 1.0

    def _tune(self, X: Any, y: Any, params: Params) -> None:
        search = Search(self, X, y, params)
        _tune(self, search, parameters.ratios("l1_ratio", self.l1_ratio))
        self.l1_ratio_ = search.ratio
