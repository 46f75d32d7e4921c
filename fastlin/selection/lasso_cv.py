"""Lasso and elastic net with their penalties chosen by cross-validation."""

from typing import Any

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.lasso import SparseRegressor
from fastlin.estimators.reference import documented
from fastlin.selection.grid import Trials
from fastlin.selection.judge import Judge
from fastlin.selection.tuning import Tuned, by_ratio
from fastlin.solvers.paths import penalty_path
from fastlin.solvers.problem import Objective, Path, Solution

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


class SparseTuned(Tuned, SparseRegressor):
    eps: float
    alphas: Any
    _several_targets = False

    def _depth(self, ratio: float) -> float:
        return parameters.number("eps", self.eps, positive=True, most=1.0)

    def _path(self, design: Rows, unit: Objective, strengths: Floats) -> Path:
        return penalty_path(design, unit, strengths, self._limits())

    def _refit(
        self, judge: Judge, ratios: list[float], trials: list[Trials], chosen: int
    ) -> tuple[Objective, Solution]:
        def stacked(arrays: list[Floats]) -> Floats:
            return arrays[0] if len(arrays) == 1 else by_ratio(arrays)

        fitted = judge.fitted
        alpha = float(trials[chosen].strengths[trials[chosen].best])
        grids = [one.strengths for one in trials]
        fitted["alpha_"] = alpha
        fitted["alphas_"] = grids[0] if np.ndim(self.alphas) else stacked(grids)
        fitted["mse_path_"] = -stacked([one.details["scores"] for one in trials]).swapaxes(-1, -2)
        fitted["coef_path_"] = stacked(
            [one.details["paths"].mean(axis=0)[0, :-1] for one in trials]
        ).swapaxes(-1, -2)
        objective = self._penalised(judge.design, fitted, alpha, ratios[chosen])
        return objective, self._solve_for(judge.design, objective, fitted, None)


@documented
class LassoCV(SparseTuned):
    __doc__ = (
        """`Lasso` with the alpha that cross-validation prefers, refitted on all rows.

    Parameters
    ----------"""
        + _REFERENCE
    )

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
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _ratios(self) -> list[float]:
        return [1.0]


@documented
class ElasticNetCV(SparseTuned):
    __doc__ = (
        """`ElasticNet` with the penalty that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    l1_ratio : float, or a list of floats
        With several, `l1_ratio_` is the best, and the paths get a first axis for them."""
        + _REFERENCE
    )

    l1_ratio: Any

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
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _ratios(self) -> list[float]:
        return parameters.ratios("l1_ratio", self.l1_ratio)

    def _refit(
        self, judge: Judge, ratios: list[float], trials: list[Trials], chosen: int
    ) -> tuple[Objective, Solution]:
        judge.fitted["l1_ratio_"] = ratios[chosen]
        return super()._refit(judge, ratios, trials, chosen)
