"""Logistic regression by maximum likelihood."""

import math
from typing import Any, Self

import numpy as np

from fastlin.arrays import Array
from fastlin.estimators import parameters
from fastlin.estimators.base import progress
from fastlin.estimators.model import Classifier
from fastlin.estimators.reference import documented
from fastlin.solvers.logistic import solve_logistic
from fastlin.solvers.problem import Limits, solving

SOLVERS = ("auto", "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")


@documented
class LogisticRegression(Classifier):
    """Minimises C times the sum of the log losses, plus sum(w**2) / 2.

    More than two classes get one softmax model. The intercept is never penalised.

    Parameters
    ----------
    C : float
        The inverse of the penalty's strength. `np.inf` leaves the fit unpenalised; if the classes
        are then separated, a ConvergenceWarning names the columns that separate them.
    penalty : "l2" or None
        None is another way to say C=np.inf.
    {class_weight}
    {penalty_factor}
    tol : float
        Stop when the error left in any coefficient would move a score by less than about this.
    max_iter : int
        The most Newton steps to take.
    {iterative}
    {model}
    solver, dual, intercept_scaling, random_state
        Needless: fastlin picks its own route to the optimum.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (1, n_features) for two classes, or (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    n_iter_ : array of shape (1,)
    converged_ : bool
    solver_ : str
        The route that the fit took, and why.
    """

    penalty: str | None
    C: float
    l1_ratio: float | None
    tol: float
    solver: str
    max_iter: int
    verbose: int
    n_iter_: Array
    converged_: bool

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        scaling: str | None = None,
        penalty_factor: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _strength(self) -> float:
        parameters.choice("solver", self.solver, SOLVERS)
        penalty = parameters.choice(
            "penalty", self.penalty, ("auto", "l2", "l1", "elasticnet", None)
        )
        C = parameters.number("C", self.C, positive=True, most=math.inf)
        ratio = parameters.number("l1_ratio", self.l1_ratio or 0.0, most=1.0)
        if penalty == "l1" or (ratio and penalty in ("auto", "elasticnet")):
            raise NotImplementedError("L1 penalties are not supported. Use l1_ratio=0.")
        return 0.0 if penalty is None else 1 / C

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the optimum. A row of weight k counts as k copies of it."""
        strength = self._strength()
        tolerance, most_steps = (
            parameters.number("tol", self.tol),
            parameters.count("max_iter", self.max_iter, 0),
        )
        design, fitted = self._training_data(X, y, sample_weight)
        objective = self._objective(design, fitted, strength)
        warm = self._warm_line(design, objective, fitted)
        work = design.rows * (design.columns * objective.outputs) ** 2
        with solving(work), progress(self.verbose, type(self).__name__, most_steps) as report:
            solution = solve_logistic(
                design, objective, Limits(tolerance, most_steps, report), warm
            )
        fitted["n_iter_"] = np.array([solution.steps], np.int32)
        fitted["converged_"], fitted["solver_"] = solution.converged, solution.route
        self._finish(objective, solution, fitted)
        return self
