"""Logistic regression by maximum likelihood."""

import math
from typing import Any

import numpy as np

from fastlin.arrays import Array
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted, progress
from fastlin.estimators.classifier import Classifier
from fastlin.estimators.reference import documented
from fastlin.solvers.lasso.proximal import solve_sparse
from fastlin.solvers.logistic.routes import solve_logistic
from fastlin.solvers.problem import Coefficients, Limits, Objective, Solution

SOLVERS = ("auto", "lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")


class Logistic(Classifier):
    penalty: str | None
    tol: float
    solver: str
    max_iter: int
    verbose: int
    n_iter_: Array
    converged_: bool

    def _limits(self) -> Limits:
        parameters.choice("solver", self.solver, SOLVERS)
        return Limits(
            parameters.number("tol", self.tol), parameters.count("max_iter", self.max_iter, 0)
        )

    def _ratio(self, given: float | None) -> float:
        """The share of L1, which `penalty` overrules."""
        penalty = parameters.choice(
            "penalty", self.penalty, ("auto", "l2", "l1", "elasticnet", None)
        )
        if penalty == "elasticnet" and given is None:
            raise ValueError("penalty='elasticnet' needs the share of L1: set l1_ratio.")
        return {"l1": 1.0, "l2": 0.0, None: 0.0}.get(penalty, given or 0.0)

    def _solve_for(
        self, design: Rows, objective: Objective, fitted: Fitted, warm: Coefficients | None
    ) -> Solution:
        limits = self._limits()
        solve = solve_logistic if objective.l1 is None else solve_sparse
        with progress(self.verbose, type(self).__name__, limits.most_steps) as limits.report:
            solution = solve(design, objective, limits, warm)
        fitted["n_iter_"] = np.array([solution.steps], np.int32)
        fitted["dual_gap_"] = None if objective.l1 is None else solution.gap
        fitted["converged_"], fitted["solver_"] = solution.converged, solution.route
        return solution


@documented
class LogisticRegression(Logistic):
    """Minimises C times the sum of the log losses, plus a penalty: by default ½ Σ w².

    More than two classes get one softmax model. The intercept is never penalised.

    Parameters
    ----------
    C : float
        The inverse of the penalty's strength. `np.inf` leaves the fit unpenalised; if the classes
        are then separated, a ConvergenceWarning names the columns that separate them.
    l1_ratio : float
        The penalty is l1_ratio Σ |w| + (1 − l1_ratio)/2 Σ w².
    penalty : "auto", "l2", "l1", "elasticnet" or None
        "l2" and "l1" overrule `l1_ratio`, and None overrules `C`.
    {class_weight}
    {penalty_factor}
    tol : float
        Stop when the error left in any coefficient would move a score by less than about this.
    max_iter : int
        The most Newton steps to take.
    {iterative}
    {model}
    {logistic_routes}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (1, n_features) for two classes, or (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    n_iter_ : array of shape (1,)
    converged_ : bool
    dual_gap_ : float or None
        With an L1 penalty, the most by which the cost can be above its minimum.
    solver_ : str
        The route that the fit took, and why.
    """

    C: float
    l1_ratio: float | None
    _gains_from_a_start = True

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

    def _solve(
        self, design: Rows, fitted: Fitted, warm: Coefficients | None
    ) -> tuple[Objective, Solution]:
        C = parameters.number("C", self.C, positive=True, most=math.inf)
        ratio = self._ratio(
            None
            if self.l1_ratio is None
            else parameters.number("l1_ratio", self.l1_ratio, most=1.0)
        )
        objective = self._penalised(design, fitted, 0.0 if self.penalty is None else 1 / C, ratio)
        return objective, self._solve_for(design, objective, fitted, warm)
