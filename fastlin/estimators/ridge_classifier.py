"""Classification by ridge regression on targets of 1 and -1."""

from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.data.memory import MemoryRows
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.classifier import Classifier
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.linear import RIDGE_SOLVERS
from fastlin.estimators.reference import documented
from fastlin.estimators.ridge_cv import tune_ridge
from fastlin.estimators.tuning import SPLITTER_DECIDES, coef_path, fit, get_metadata_routing
from fastlin.families.base import Family
from fastlin.families.gaussian import Gaussian
from fastlin.families.indicators import Indicators, with_signs
from fastlin.selection.splitters import Params
from fastlin.solvers.solution import Coefficients


def _match_target(self: Classifier, rows: MemoryRows, y: Any) -> MemoryRows:
    return with_signs(len(self.classes_), Classifier._match_target(self, rows, y))


def _fitted_family(self: Classifier) -> Family:
    family = Gaussian(len(self._coefficients().coef))
    family.classes = np.asarray(self.classes_)
    return family


def _hold(self: Classifier, coefficients: Coefficients, data: Data, family: Family) -> None:
    Classifier._hold(self, coefficients, data, family)
    self.coef_ = self.coef_[0] if len(self.coef_) == 1 else self.coef_
    self.intercept_ = self.intercept_ if self.fit_intercept else 0.0


def _record(self: Classifier, fit: Fit) -> None:
    self.n_iter_ = np.array([max(fit.solution.steps, 1)] * fit.problem.rows.targets)
    self.solver_ = fit.solution.route


@documented
class RidgeClassifier(Classifier):
    """`Ridge` on a target of 1 or -1 for each class. It is quick, but gives no probabilities.

    Parameters
    ----------
    alpha : float
    {class_weight}
    {positive}
    {penalty_factor}
    verbose : bool or int
        Show the progress of each read of Dask input.
    {model}
    {ridge_routes}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (n_features,) for two classes, or (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    n_iter_, solver_
    """

    _kind, _unpenalised = Indicators, "RidgeClassifier(alpha=0)"
    _match_target, _fitted_family, _hold, _record = _match_target, _fitted_family, _hold, _record

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        verbose: int = 0,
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
        parameters.choice("solver", self.solver, RIDGE_SOLVERS)
        return parameters.number("alpha", self.alpha), 0.0


@documented
class RidgeClassifierCV(Classifier):
    """`RidgeClassifier` with the alpha that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    alphas, cv, store_cv_results
        As for `RidgeCV`.
    scoring : str, callable or None
        By default the squared error of the targets for leave-one-out, and for folds the accuracy.
    {class_weight}
    {rule}
    {penalty_factor}
    {model}

    Attributes
    ----------
    alpha_, best_score_, alphas_, scores_, coef_path_, deviations_, cv_results_
        As for `RidgeCV`.
    classes_, coef_, intercept_
    """

    _kind, _unpenalised = Indicators, "RidgeClassifier(alpha=0)"
    _match_target, _fitted_family, _hold, _record = _match_target, _fitted_family, _hold, _record
    fit, coef_path_ = fit, coef_path
    __metadata_request__fit, get_metadata_routing = SPLITTER_DECIDES, get_metadata_routing

    def __init__(
        self,
        alphas: Any = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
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

    def _tune(self, X: Any, y: Any, params: Params) -> None:
        tune_ridge(self, X, y, params)
