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
    "n_jobs": """\
n_jobs : int or None
    The number of threads. None uses every core that the process may use.""",
}
SHARED["model"] = f"""\
fit_intercept : bool
    If false, the intercept is zero, and scaling divides but does not centre.
scaling : None, "zscore", "mean" or "max"
    Fit as if after that scaler, so a penalty acts on scaled weights. `coef_` keeps the units of X.
ordinal : dict or None
    For example {{"size": ["S", "M", "L"]}}, which makes that column one number: 0, 1 or 2.
unseen : "error" or "average"
    What a level that training never saw is: an error, or the average of the levels.
missing : "error" or "mean"
    What a missing number is: an error, or its column's training mean, with an indicator.
{SHARED["n_jobs"]}"""
SHARED["needless"] = "Needless: it only picks a route to the same optimum."


def _needless(*names: str) -> str:
    return "\n".join(f"{name}\n    {SHARED['needless']}" for name in names)


SHARED["lasso_routes"] = _needless("precompute", "copy_X", "random_state", "selection")
SHARED["logistic_routes"] = _needless("solver", "dual", "intercept_scaling", "random_state")


def documented[Documented: type](estimator: Documented) -> Documented:
    """Replace each {name} in a class's docstring by its shared description."""
    summary, _, body = (estimator.__doc__ or "").partition("\n")
    estimator.__doc__ = f"{summary}\n{textwrap.dedent(body).format_map(SHARED)}"
    return estimator
