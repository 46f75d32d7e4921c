"""Regression that outliers in y cannot drag along."""

from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.families.base import Family
from fastlin.families.huber import Huber
from fastlin.families.quantile import Quantile
from fastlin.families.residuals import residuals
from fastlin.solvers.problem import Limits
from fastlin.solvers.running import running

QUANTILE_SOLVERS = "auto", "highs", "highs-ds", "highs-ipm", "interior-point", "revised simplex"


def _record(model: Regressor, fit: Fit) -> None:
    solution = fit.solution
    model.n_iter_, model.solver_ = solution.steps, solution.route
    model.converged_ = solution.certificate.holds


@documented
class HuberRegressor(Regressor):
    """Squared loss for small residuals, and absolute loss for large ones.

    Minimises Σ (σ + σ H((y − w·x − b) / σ)) + alpha Σ w² over w, b and the scale σ, where H(z) is
    z² up to `epsilon`, and 2 epsilon |z| − epsilon² beyond.

    Parameters
    ----------
    epsilon : float
        At least 1. The smaller it is, the more rows count as outliers.
    alpha : float
        Zero leaves the fit unpenalised, which `summary` needs for p-values.
    {penalty_factor}
    tol : float
        Stop when the error left in any coefficient would move a score by less than this many σ.
    max_iter : int
        The most Newton steps to take at one σ.
    {iterative}
    {model}

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    scale_ : float
        σ
    outliers_ : array of shape (n_samples,)
        Which training rows have a residual over epsilon σ. Dask input gives none.
    n_iter_, converged_, solver_
    """

    _unpenalised, _gains_from_a_start, _penalty_unit = "HuberRegressor(alpha=0)", True, 2.0

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        max_iter: int = 100,
        alpha: float = 0.0001,
        warm_start: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-7,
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

    def _kind(self, fitted: bool = False) -> Family:
        if (epsilon := parameters.number("epsilon", self.epsilon, most=1e100)) < 1:
            parameters.refuse("epsilon", "a finite number of at least 1", self.epsilon)
        scale = self.__dict__.get("scale_", 1.0) if fitted else 1.0
        return Huber(epsilon, parameters.number("scale_", scale, positive=True))

    def _strength(self, data: Data) -> tuple[float, float]:
        return parameters.number("alpha", self.alpha), 0.0

    def _limits(self) -> Limits:
        steps = parameters.count("max_iter", self.max_iter, 0)
        return Limits(parameters.number("tol", self.tol), steps)

    def _record(self, fit: Fit) -> None:
        _record(self, fit)
        self.scale_, found = fit.family.nuisance or 0.0, fit.solution.coefficients
        self.__dict__.pop("outliers_", None)
        if rows := fit.data.rows.at_hand:
            errors = running(lambda: residuals(rows, found.coef, found.intercept), rows)
            self.outliers_ = np.abs(errors, out=errors) > self.epsilon * self.scale_


@documented
class QuantileRegressor(Regressor):
    """Models a quantile of y, exactly: minimises the mean pinball loss + alpha Σ |w|.

    Parameters
    ----------
    quantile : float
        Above 0 and below 1. The default is the median.
    alpha : float
        As in scikit-learn, the default of 1 is strong. `summary` needs 0 for p-values.
    {penalty_factor}
    verbose : bool or int
        Show a progress bar.
    {model}
    solver
        {needless}
    solver_options
        {needless}

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    dual_gap_ : float
        The most by which the cost can be above its minimum.
    n_iter_, converged_, solver_
    """

    _unpenalised, _penalty_on_mean = "QuantileRegressor(alpha=0)", True

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        solver_options: Any = None,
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

    def _kind(self, fitted: bool = False) -> Family:
        if (share := parameters.number("quantile", self.quantile, True, 1.0)) == 1:
            parameters.refuse("quantile", "a number above 0 and below 1", self.quantile)
        return Quantile(share)

    def _strength(self, data: Data) -> tuple[float, float]:
        return parameters.number("alpha", self.alpha), 1.0

    def _limits(self) -> Limits:
        parameters.choice("solver", self.solver, QUANTILE_SOLVERS)
        return Limits(most_steps=500)

    def _record(self, fit: Fit) -> None:
        _record(self, fit)
        self.dual_gap_ = fit.solution.certificate.gap / fit.problem.rows.total_weight()
