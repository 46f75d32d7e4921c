"""Linear and logistic regression by batch gradient descent."""

from typing import Any, Self

from fastlin.arrays import Floats
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted, progress
from fastlin.estimators.classifier import Classifier
from fastlin.estimators.model import LinearModel
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.descent import MOST_GRAM_COLUMNS, Schedule, descend
from fastlin.solvers.problem import Coefficients, Objective, Solution, solving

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


class GradientDescent(LinearModel):
    learning_rate: float | str
    l2: float
    max_iter: int
    tol: float
    epsilon: float | None
    warm_start: bool
    verbose: bool
    cost_history_: Floats
    n_iter_: int
    converged_: bool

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
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _schedule(self) -> Schedule:
        rate, epsilon = self.learning_rate, self.epsilon
        if isinstance(rate, str) and rate != "auto":
            parameters.refuse("learning_rate", "'auto' or a number above 0", rate)
        return Schedule(
            None if isinstance(rate, str) else parameters.number("learning_rate", rate, True),
            parameters.count("max_iter", self.max_iter),
            parameters.number("tol", self.tol),
            None if epsilon is None else parameters.number("epsilon", epsilon, positive=True),
        )

    def _problem(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Objective, Fitted]:
        design, fitted = self._training_data(X, y, sample_weight)
        return design, self._objective(design, fitted, parameters.number("l2", self.l2)), fitted

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Descend from `coef_init` and `intercept_init`, in the units of X; by default from zero.

        A row of weight k counts as k copies of it.
        """
        design, objective, fitted = self._problem(X, y, sample_weight)
        shape = objective.outputs, design.columns
        start = self._warm_line(design, fitted) or Coefficients.zeros(*shape)
        if coef_init is not None:
            wanted = f"finite numbers in the shape of coef_, here {shape[shape[0] == 1 :]}"
            start.coef = parameters.finite_array("coef_init", coef_init, shape, wanted)
        if intercept_init is not None:
            wanted = f"{shape[0]} finite number(s)"
            start.intercept = parameters.finite_array(
                "intercept_init", intercept_init, shape[:1], wanted
            )
            if start.intercept.any() and not objective.fit_intercept:
                parameters.refuse("intercept_init", "zero if fit_intercept=False", intercept_init)
        with solving():
            objective, solution = self._solve(design, fitted, start)
        self._finish(design, objective, solution, fitted)
        return self

    def _fits_on_moments(self, design: Rows) -> bool:
        return isinstance(self, Regressor) and design.columns <= min(design.rows, MOST_GRAM_COLUMNS)

    def _solve(
        self, design: Rows, fitted: Fitted, warm: Coefficients | None
    ) -> tuple[Objective, Solution]:
        schedule = self._schedule()
        objective = self._objective(design, fitted, parameters.number("l2", self.l2))
        start = warm or Coefficients.zeros(objective.outputs, design.columns)
        start = start.centred() if objective.outputs > 1 else start
        with progress(self.verbose, type(self).__name__, schedule.max_steps) as report:
            solution, fitted["cost_history_"] = descend(design, objective, schedule, start, report)
        fitted["n_iter_"], fitted["converged_"] = solution.steps, solution.converged
        return objective, solution


@documented
class GDRegressor(Regressor, GradientDescent):
    __doc__ = (
        """Linear regression by batch gradient descent.

    Minimises J = 1/(2m) Σ (w·x + b − y)² + l2/(2m) Σ w² over m rows.
    """
        + _REFERENCE
    )


@documented
class GDClassifier(Classifier, GradientDescent):
    __doc__ = """Logistic regression by batch gradient descent; softmax for more than two classes.

    Minimises J = −1/m Σ log p(y | x) + l2/(2m) Σ w² over m rows.
    """ + _REFERENCE.replace("{model}", "{class_weight}\n    {model}")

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
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())
