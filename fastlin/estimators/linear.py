"""Least squares, with and without a ridge penalty."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.arrays import Floats
from fastlin.estimators.base import Data, Fit
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.partial import partial_fit, state_with_stream
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.streaming import Remains

RIDGE_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


class Spectrum:
    """Singular values cost more than the fit, so they wait until they are read or saved."""

    def __init__(
        self,
        known: tuple[int, Floats] | None = None,
        root: Callable[[], Floats] | None = None,
        count: int = 0,
    ) -> None:
        self.known, self.root, self.count = known, root, count

    def measured(self) -> tuple[int, Floats]:
        """The rank, and `count` singular values."""
        if root := self.root:
            values = np.linalg.svd(root(), compute_uv=False)
            self.known = len(values), np.append(values, np.zeros(self.count))[: self.count]
            self.root = None
        assert self.known is not None
        return self.known

    def __reduce__(self) -> tuple[Any, ...]:
        return Spectrum, (self.measured(),)


@documented
class LinearRegression(Regressor):
    """Ordinary least squares: minimises Σ (w·x + b − y)².

    With collinear columns, or more columns than rows, this is the minimum-norm solution: that of
    `coef_`, or of the scaled weights if `scaling` is set.

    Parameters
    ----------
    {positive}
    verbose : bool or int
        Show the progress of each read of Dask input.
    {model}
    copy_X
        {needless}
    tol
        {needless}
    penalty_factor
        Needless, as there is no penalty.

    Attributes
    ----------
    coef_ : array of shape (n_features,), or (n_targets, n_features) for a two-dimensional y
    intercept_ : float, or array of shape (n_targets,)
    rank_, singular_
        The rank and the singular values of X, centred and, if `scaling` is set, scaled.
    solver_ : str
        The route that the fit took, and why.
    """

    _several_targets = _keeps_one_column = True
    partial_fit, __getstate__ = partial_fit, state_with_stream

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        verbose: int = 0,
        positive: bool = False,
        scaling: str | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _record(self, fit: Fit) -> None:
        root, rows = fit.solution.root, fit.data.rows
        count = min((fit.stream or rows).count, rows.columns)
        self._stream = fit.stream or Remains.of(fit.problem, fit.solution)
        self._spectrum, self.solver_ = root and Spectrum(None, root, count), fit.solution.route

    def _measured(self) -> tuple[int, Floats]:
        spectrum: Spectrum | None = self.__dict__.get("_spectrum")
        if spectrum is None:
            raise AttributeError("rank_ and singular_ exist after a fit that factors all of X.")
        return spectrum.measured()

    @property
    def rank_(self) -> int:
        return self._measured()[0]

    @property
    def singular_(self) -> Floats:
        return self._measured()[1]


@documented
class Ridge(Regressor):
    """Minimises Σ (w·x + b − y)² + alpha Σ w².

    Parameters
    ----------
    alpha : float, or one for each target
    {positive}
    {penalty_factor}
    verbose : bool or int
        Show the progress of each read of Dask input.
    {model}
    {ridge_routes}

    Attributes
    ----------
    coef_ : array of shape (n_features,), or (n_targets, n_features) for several targets
    intercept_ : float, or array of shape (n_targets,)
    n_iter_ : array of shape (n_targets,)
        One, or the passes of conjugate gradients if the problem was too large to factor.
    solver_ : str
        The route that the fit took, and why.
    """

    _several_targets = True
    partial_fit, __getstate__ = partial_fit, state_with_stream

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _strength(self, data: Data) -> tuple[float | Floats, float]:
        targets = data.rows.targets
        parameters.choice("solver", self.solver, RIDGE_SOLVERS)
        if type(self.alpha) is float or not np.ndim(self.alpha):
            alpha = self.alpha.item() if isinstance(self.alpha, np.ndarray) else self.alpha
            return parameters.number("alpha", alpha), 0.0
        wanted = f"one finite number of at least 0, or one for each of the {targets} targets"
        size = 1 if np.size(self.alpha) == 1 else targets
        strengths = parameters.finite_array("alpha", self.alpha, (size,), wanted)
        if (strengths < 0).any():
            parameters.refuse("alpha", wanted, self.alpha)
        return float(strengths[0]) if size == 1 else strengths, 0.0

    def _record(self, fit: Fit) -> None:
        self._stream = fit.stream or Remains.of(fit.problem, fit.solution)
        self.n_iter_ = np.array([max(fit.solution.steps, 1)] * fit.data.rows.targets)
        self.solver_ = fit.solution.route
