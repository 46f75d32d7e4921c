"""Linear and logistic regression by batch gradient descent."""

from typing import Any

from fastlin import parameters
from fastlin.estimators.base import Data, Fit, LinearModel
from fastlin.estimators.classifier import Classifier, predict_log_proba, predict_proba
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.progress import progress
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.descent import Schedule, descend
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution

_REFERENCE = """
    Parameters
    ----------
    learning_rate : "auto" or float
        A number takes the textbook's steps on the scaled weights; if the cost then rises, `fit`
        raises an error that names a stable rate. "auto" picks a rate and a momentum at each step.
    l2 : float
        The penalty is l2 / (2m) times the sum of the squared scaled weights.
    max_iter : int
        The most steps to take.
    tol : float
        Stop when every entry of the gradient is below this, measured in standard deviations of
        the columns and of y. Zero takes all `max_iter` steps.
    epsilon : float or None
        Also stop when a step lowers the cost by less than this. It depends on the units of y.
    {penalty_factor}
    {iterative}
    {model}

    Attributes
    ----------
    coef_, intercept_ : float64, in the units of X
    cost_history_ : array of shape (n_iter_ + 1,)
        The cost at the start, and after each step.
    n_iter_ : int
    converged_ : bool
        Whether `tol` or `epsilon` stopped the fit.
    """


def schedule_of(model: LinearModel) -> Schedule:
    rate, epsilon = model.learning_rate, model.epsilon
    if isinstance(rate, str) and rate != "auto":
        parameters.refuse("learning_rate", "'auto' or a number above 0", rate)
    return Schedule(
        None if isinstance(rate, str) else parameters.number("learning_rate", rate, True),
        parameters.count("max_iter", model.max_iter),
        parameters.number("tol", model.tol),
        None if epsilon is None else parameters.number("epsilon", epsilon, positive=True),
    )


def _strength(self: LinearModel, data: Data) -> tuple[float, float]:
    return parameters.number("l2", self.l2), 0.0


def _solve(self: LinearModel, problem: Problem, start: Coefficients | None) -> Solution:
    schedule = schedule_of(self)
    with progress(self.verbose, type(self).__name__, schedule.max_steps) as report:
        return descend(problem, schedule, start, report)


def _record(self: LinearModel, fit: Fit) -> None:
    self.cost_history_, self.n_iter_ = fit.solution.costs, fit.solution.steps
    self.converged_ = fit.solution.certificate.holds


def fit[Model: LinearModel](
    self: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    coef_init: Any = None,
    intercept_init: Any = None,
    *,
    offset: Any = None,
    exposure: Any = None,
) -> Model:
    """Descend from `coef_init` and `intercept_init`, in the units of X; by default from zero.

    A row of weight k counts as k copies of it. `offset` is added to each row's score.
    """
    data = self._read(X, y, sample_weight, self._given(offset, exposure))
    problem = self._problem(data)
    start, shape = self._warm_start(data, problem), (problem.family.outputs, data.rows.columns)
    if coef_init is not None:
        start = start or Coefficients.zeros(*shape)
        wanted = f"finite numbers in the shape of coef_, here {shape[shape[0] == 1 :]}"
        start.coef = parameters.finite_array("coef_init", coef_init, shape, wanted)
    if intercept_init is not None:
        start, wanted = start or Coefficients.zeros(*shape), f"{shape[0]} finite number(s)"
        start.intercept = parameters.finite_array(
            "intercept_init", intercept_init, shape[:1], wanted
        )
        if start.intercept.any() and not problem.fit_intercept:
            parameters.refuse("intercept_init", "zero if fit_intercept=False", intercept_init)
    return self._land(Fit(data, problem, self._solve(problem, start)))


@documented
class GDRegressor(Regressor):
    __doc__ = (
        """Linear regression by batch gradient descent.

    Minimises J = 1/(2m) Σ (w·x + b − y)² + l2/(2m) Σ w² over m rows.
    """
        + _REFERENCE
    )
    _strength, _solve, _record, fit = _strength, _solve, _record, fit

    def __init__(
        self,
        learning_rate: float | str = "auto",
        *,
        l2: float = 0.0,
        scaling: str | None = "zscore",
        max_iter: int = 10_000,
        tol: float = 1e-10,
        epsilon: float | None = None,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        warm_start: bool = False,
        verbose: bool = False,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())


@documented
class GDClassifier(Classifier):
    __doc__ = """Logistic regression by batch gradient descent; softmax for more than two classes.

    Minimises J = −1/m Σ log p(y | x) + l2/(2m) Σ w² over m rows.
    """ + _REFERENCE.replace("{model}", "{class_weight}\n    {model}")
    predict_proba, predict_log_proba = predict_proba, predict_log_proba
    _strength, _solve, _record, fit = _strength, _solve, _record, fit

    def __init__(
        self,
        learning_rate: float | str = "auto",
        *,
        l2: float = 0.0,
        scaling: str | None = "zscore",
        max_iter: int = 10_000,
        tol: float = 1e-10,
        epsilon: float | None = None,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        warm_start: bool = False,
        verbose: bool = False,
        n_jobs: int | None = None,
        class_weight: Any = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())
