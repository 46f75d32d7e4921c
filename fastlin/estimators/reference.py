"""The descriptions of parameters that several estimators share, for their docstrings."""

import textwrap

SHARED = {
    "class_weight": """\
class_weight : dict, "balanced" or None
    Multiplies the weight of each class's rows. "balanced" gives all classes the same total.""",
    "positive": """\
positive : bool
    Allow no negative coefficient.""",
    "penalty_factor": """\
penalty_factor : array of shape (n_features,), dict by column name, or None
    Multiplies each feature's penalty. Zero leaves a feature free. Levels share their column's.""",
    "iterative": """\
warm_start : bool
    Start from the previous fit.
verbose : bool or int
    Show a progress bar.""",
    "rule": """\
rule : "best" or "one_se"
    "one_se" takes the strongest penalty that scores within one standard error of the best.""",
    "n_jobs": """\
n_jobs : int or None
    The number of threads. None uses every core that the process may use.""",
}
SHARED["model"] = f"""\
fit_intercept : bool
    If false, the intercept is zero, and scaling divides but does not centre.
scaling : None, "zscore", "mean" or "max"
    Fit as if after that scaler, so a penalty acts on scaled weights. `coef_` keeps the units of X.
bounds : a (low, high) for each column, a dict of them by name, one for all, or None
    Limits on `coef_`, in its units. None leaves an end open. Levels share their column's.
ordinal : dict or None
    For example {{"size": ["S", "M", "L"]}}, which makes that column one number: 0, 1 or 2.
unseen : "error" or "average"
    What a level that training never saw is: an error, or the average of the levels.
missing : "error" or "mean"
    What a missing number is: an error, or its column's training mean, with an indicator.
{SHARED["n_jobs"]}"""
SHARED["needless"] = "Needless: it only picks a route to the same optimum."
SHARED["deviance"] = (
    "Minimises half the mean deviance + alpha (l1_ratio Σ |w| + (1 − l1_ratio)/2 Σ w²)."
)
SHARED["glm"] = f"""\
alpha : float
    Zero leaves the fit unpenalised, which `summary` needs for p-values.
l1_ratio : float
    The share of the penalty that is L1.
{SHARED["penalty_factor"]}
tol : float
    Stop when the error left in any coefficient would move a score by less than about this.
max_iter : int
    The most Newton steps to take.
{SHARED["iterative"]}
{SHARED["model"]}
solver
    {SHARED["needless"]}"""
SHARED["glm_attributes"] = """\
coef_ : array of shape (n_features,)
intercept_ : float
dual_gap_ : float or None
    With an L1 penalty, the most by which the cost can be above its minimum.
n_iter_, converged_, solver_"""


def _needless(*names: str) -> str:
    return "\n".join(f"{name}\n    {SHARED['needless']}" for name in names)


SHARED["ridge_routes"] = _needless("copy_X", "max_iter", "tol", "solver", "random_state")
SHARED["lasso_routes"] = _needless("precompute", "copy_X", "random_state", "selection")
SHARED["logistic_routes"] = _needless("solver", "dual", "intercept_scaling", "random_state")


def documented[Documented: type](estimator: Documented) -> Documented:
    """Replace each {name} in a class's docstring by its shared description."""
    summary, _, body = (estimator.__doc__ or "").partition("\n")
    estimator.__doc__ = f"{summary}\n{textwrap.dedent(body).format_map(SHARED)}"
    return estimator
