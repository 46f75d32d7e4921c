"""Regression of counts and rates."""

from typing import Any, Self

import numpy as np

from fastlin.estimators.base import Fit
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.lasso import alpha_and_l1_ratio
from fastlin.estimators.logistic import limits_of, record
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.families.poisson import Poisson
from fastlin.inference.table import Summary
from fastlin.solvers.running import running


@documented
class PoissonRegressor(Regressor):
    """Models the mean of y as exposure × exp(w·x + b + offset).

    Minimises half the mean deviance + alpha (l1_ratio Σ |w| + (1 − l1_ratio)/2 Σ w²).

    Parameters
    ----------
    alpha : float
        Zero leaves the fit unpenalised, which `summary` needs for p-values.
    l1_ratio : float
        The share of the penalty that is L1.
    {penalty_factor}
    tol : float
        Stop when the error left in any coefficient would move a score by less than about this.
    max_iter : int
        The most Newton steps to take.
    {iterative}
    {model}
    solver
        {needless}

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    dual_gap_ : float or None
        With an L1 penalty, the most by which the cost can be above its minimum.
    n_iter_, converged_, solver_
    """

    _kind, _unpenalised = Poisson, "PoissonRegressor(alpha=0)"
    _quadratic, _penalty_on_mean, _gains_from_a_start = False, True, True
    _limits, _strength = limits_of, alpha_and_l1_ratio

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _record(self, fit: Fit) -> None:
        record(self, fit)
        self.n_iter_ = fit.solution.steps

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Find the optimum.

        Parameters
        ----------
        offset, exposure : array of shape (n_samples,), a number, or a column's name
            The offset is added to each row's score, and the exposure multiplies its mean. A named
            column is no feature, and the other methods read it from their own tables. If the fit
            was given numbers, they need numbers too.
        """
        return self._fit(self._read(X, y, sample_weight, (offset, exposure)))

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Any:
        """The expected y. With exposure=1 it is a rate."""
        return self._predict(X, Poisson.mean_kind, np.ravel, (offset, exposure))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """D²: the share of the deviance of one common rate that the model explains."""
        rows = self._scoring_rows(X, y, sample_weight, (offset, exposure))
        return running(lambda: Poisson().r_squared(rows, self._loss_on(rows), True), rows)

    def cost(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """The objective that this model minimises, penalty included, on the given rows."""
        return self._cost(self._scoring_rows(X, y, sample_weight, (offset, exposure)))

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        weights: str | None = None,
        errors: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        exposure: Any = None,
    ) -> Summary:
        """The coefficient table, as for the other models. Overdispersed counts need HC errors."""
        return self._summary(X, y, sample_weight, weights, errors, level, (offset, exposure))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
