"""Least squares with an L1 penalty, which sets some coefficients to exactly zero."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted, progress
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.lasso.proximal import fits_on_gram, solve_sparse
from fastlin.solvers.problem import Coefficients, Limits, Objective, Solution
from fastlin.solvers.squares.routes import joined, solve_least_squares

_REFERENCE = """
    tol : float
        Stop when the duality gap is below this share of the cost of the model with no features.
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


class SparseRegressor(Regressor):
    tol: float
    max_iter: int
    verbose: int
    _several_targets = _penalty_is_mean = True

    def _limits(self) -> Limits:
        return Limits(
            parameters.number("tol", self.tol), parameters.count("max_iter", self.max_iter)
        )

    def _fits_on_moments(self, design: Rows) -> bool:
        return design.targets == 1 and fits_on_gram(design)

    def _solve_for(
        self, design: Rows, objective: Objective, fitted: Fitted, warm: Coefficients | None
    ) -> Solution:
        limits = self._limits()
        parts = list(np.arange(design.targets)[:, None])
        solutions = []
        for part in parts:
            alone = design if design.targets == 1 else design.take_targets(part)
            one = replace(objective, outputs=1)
            if objective.l1 is None:
                solutions.append(solve_least_squares(alone, one))
                continue
            with progress(self.verbose, type(self).__name__, limits.most_steps) as limits.report:
                solutions.append(
                    solve_sparse(
                        alone,
                        one,
                        limits,
                        warm and Coefficients(warm.coef[part], warm.intercept[part]),
                    )
                )
        solution = joined(parts, solutions)
        single = len(parts) == 1
        steps = [max(one.steps, 1) for one in solutions]
        gaps = np.array([one.gap for one in solutions])
        fitted |= {
            "n_iter_": steps[0] if single else steps,
            "dual_gap_": gaps[0] if single else gaps,
        }
        fitted |= {"converged_": solution.converged, "solver_": solution.route}
        return solution


@documented
class ElasticNet(SparseRegressor):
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

    alpha: float
    l1_ratio: float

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
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _solve(
        self, design: Rows, fitted: Fitted, warm: Coefficients | None
    ) -> tuple[Objective, Solution]:
        alpha = parameters.number("alpha", self.alpha)
        ratio = parameters.number("l1_ratio", self.l1_ratio, most=1.0)
        objective = self._penalised(design, fitted, alpha, ratio)
        return objective, self._solve_for(design, objective, fitted, warm)


@documented
class Lasso(ElasticNet):
    __doc__ = (
        """Least squares with an L1 penalty: minimises 1/(2m) Σ (w·x + b − y)² + alpha Σ |w|.

    Parameters
    ----------
    alpha : float"""
        + _REFERENCE
    )

    l1_ratio = 1.0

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
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())
