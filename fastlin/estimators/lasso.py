"""Least squares with an L1 penalty, which sets some coefficients to exactly zero."""

from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.estimators.base import Data, Fit, LinearModel
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.problem import Limits

_REFERENCE = """
    tol : float
        Stop when the duality gap is below this share of the cost.
    max_iter : int
        The most passes to take. Each minimises exactly over a working set of columns.
    {iterative}
    {positive}
    {penalty_factor}
    {model}
    {lasso_routes}

    Attributes
    ----------
    coef_ : array of shape (n_features,), or (n_targets, n_features) for several targets
    intercept_ : float, or array of shape (n_targets,)
    dual_gap_ : float, or one for each target
        The cost is at most this far above its minimum.
    n_iter_, converged_, solver_
    """


def limits_of(model: LinearModel) -> Limits:
    return Limits(parameters.number("tol", model.tol), parameters.count("max_iter", model.max_iter))


def alpha_and_l1_ratio(model: LinearModel, data: Data) -> tuple[float, float]:
    alpha = parameters.number("alpha", model.alpha)
    return alpha, parameters.number("l1_ratio", model.l1_ratio, most=1.0)


def record(model: LinearModel, fit: Fit) -> None:
    solution, weight = fit.solution, fit.problem.rows.total_weight()
    parts = solution.parts or [solution] * len(solution.coefficients.coef)
    steps = [max(part.steps, 1) for part in parts]
    gaps = np.array([part.certificate.gap / weight for part in parts])
    model.n_iter_, model.dual_gap_ = (steps[0], gaps[0]) if len(parts) == 1 else (steps, gaps)
    model.converged_, model.solver_ = solution.certificate.holds, solution.route


@documented
class ElasticNet(Regressor):
    __doc__ = (
        """Least squares with both an L1 and an L2 penalty.

    Minimises 1/(2m) Σ (w·x + b − y)² + alpha (l1_ratio Σ |w| + (1 − l1_ratio)/2 Σ w²).

    Parameters
    ----------
    alpha : float
    l1_ratio : float
        The share of the penalty that is L1."""
        + _REFERENCE
    )

    _several_targets = _penalty_on_mean = True
    _limits, _record, _strength = limits_of, record, alpha_and_l1_ratio

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-10,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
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


@documented
class Lasso(Regressor):
    __doc__ = (
        """Least squares with an L1 penalty: minimises 1/(2m) Σ (w·x + b − y)² + alpha Σ |w|.

    Parameters
    ----------
    alpha : float"""
        + _REFERENCE
    )

    l1_ratio = 1.0
    _several_targets = _penalty_on_mean = True
    _limits, _record = limits_of, record

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-10,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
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
        return parameters.number("alpha", self.alpha), 1.0
