"""Logistic regression by maximum likelihood."""

import math
from typing import Any

import numpy as np

from fastlin import parameters
from fastlin.estimators.base import Data, Fit, LinearModel
from fastlin.estimators.classifier import Classifier, predict_log_proba, predict_proba
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.reference import documented
from fastlin.solvers.problem import Limits

SOLVERS = (
    *("auto", "lbfgs", "liblinear", "sag", "saga"),
    *("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
)


def is_given(value: Any) -> bool:
    """scikit-learn's own default for `C` and its like comes along in its `get_params()`."""
    return not (value is None or (isinstance(value, str) and value == "deprecated"))


def limits_of(model: LinearModel) -> Limits:
    parameters.choice("solver", model.solver, SOLVERS)
    return Limits(
        parameters.number("tol", model.tol), parameters.count("max_iter", model.max_iter, 0)
    )


def l1_share(penalty: Any, given: float | None) -> float:
    """`penalty` overrules the share that was given."""
    penalty = parameters.choice("penalty", penalty, ("auto", "l2", "l1", "elasticnet", None))
    if penalty == "elasticnet" and given is None:
        raise ValueError("penalty='elasticnet' needs the share of L1: set l1_ratio.")
    return {"l1": 1.0, "l2": 0.0, None: 0.0}.get(penalty, given or 0.0)


def record(model: LinearModel, fit: Fit) -> None:
    solution, problem = fit.solution, fit.problem
    model.dual_gap_ = (
        solution.certificate.gap / problem.rows.total_weight() if problem.has_l1 else None
    )
    model.n_iter_ = np.array([solution.steps], np.int32)
    model.converged_, model.solver_ = solution.certificate.holds, solution.route


@documented
class LogisticRegression(Classifier):
    """Minimises the sum of the log losses, plus alpha times a penalty: by default ½ Σ w².

    More than two classes get one softmax model. The intercept is never penalised.

    Parameters
    ----------
    alpha : float
        The penalty's strength. Zero leaves the fit unpenalised; if the classes are then separated,
        a ConvergenceWarning names the columns that separate them.
    C : float or None
        1 / alpha. Set one of the two.
    l1_ratio : float
        The penalty is l1_ratio Σ |w| + (1 − l1_ratio)/2 Σ w².
    penalty : "auto", "l2", "l1", "elasticnet" or None
        "l2" and "l1" overrule `l1_ratio`, and None overrules `alpha`.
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

    _gains_from_a_start = True
    predict_proba, predict_log_proba = predict_proba, predict_log_proba
    _limits, _record = limits_of, record

    def __init__(
        self,
        penalty: str | None = "auto",
        *,
        alpha: float = 1.0,
        C: float | None = None,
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
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _strength(self, data: Data) -> tuple[float, float]:
        alpha = parameters.number("alpha", self.alpha)
        if is_given(self.C):
            if alpha != 1:
                raise ValueError("Set either alpha or C, which is 1 / alpha, but not both.")
            alpha = 1 / parameters.number("C", self.C, positive=True, most=math.inf)
        given = (
            None
            if self.l1_ratio is None
            else parameters.number("l1_ratio", self.l1_ratio, most=1.0)
        )
        return 0.0 if self.penalty is None else alpha, l1_share(self.penalty, given)
