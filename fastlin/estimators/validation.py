"""Cross-validation, and the two curves that are made of it."""

import time
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from fastlin.arrays import Array
from fastlin.data.intake.features import split_target
from fastlin.estimators.base import LinearModel
from fastlin.estimators.foreign import sklearn_scorer
from fastlin.estimators.linear import LinearRegression, Ridge
from fastlin.estimators.progress import counted
from fastlin.estimators.study import Study
from fastlin.selection.folds import Fold
from fastlin.selection.left_out import LeftOut
from fastlin.selection.scoring import D_SQUARED, REGRESSION
from fastlin.selection.splitters import Split, as_splitter
from fastlin.selection.validator import Result, by_name
from fastlin.solvers.running import running

READING_PARAMETERS = {"ordinal", "missing", "n_jobs"}
ROW_SCORES = {
    "neg_mean_squared_error": np.square,
    "neg_root_mean_squared_error": np.abs,
    "neg_mean_absolute_error": np.abs,
}


def _own(estimator: LinearModel, n_jobs: int | None) -> LinearModel:
    """A model that has no earlier fit to start from."""
    model: LinearModel = clone(estimator)
    return model if n_jobs is None else model.set_params(n_jobs=n_jobs)


def _theirs(function: Any, arguments: dict[str, Any]) -> Any:
    """Pipelines and other libraries' estimators go to scikit-learn."""
    arguments = dict(arguments)
    estimator, X, y = (
        arguments.pop("estimator"),
        *split_target(arguments.pop("X"), arguments.pop("y")),
    )
    scoring = arguments["scoring"]
    if isinstance(scoring, str):
        arguments["scoring"] = sklearn_scorer(scoring)
    elif (
        isinstance(scoring, list | tuple | set | dict)
        and "neg_error_rate" in by_name(scoring).values()
    ):
        arguments["scoring"] = {
            name: sklearn_scorer(asked) for name, asked in by_name(scoring).items()
        }
    if isinstance(arguments["cv"], str):
        arguments["cv"] = as_splitter(arguments["cv"], y, is_classifier(estimator))
    return function(estimator, X, y, **arguments | {"verbose": int(arguments["verbose"])})


def _by_leverage(model: LinearModel, study: Study) -> dict[str, Array] | None:
    """Leave-one-out for the price of one fit, where that equals the refits."""
    validator, rows, layout = study.validator, study.data.rows, study.data.columns.layout
    if not (type(model) in (LinearRegression, Ridge) and study.in_place and rows.at_hand):
        return None
    problem, weights = model._problem(study.data), validator.weights
    by_row = all(asked in ROW_SCORES for asked in validator.scoring.values())
    learns_in_folds = problem.penalty.scaling or (layout and layout.has_gaps)
    plain = not problem.positive and problem.penalty.by_target is None
    tall = rows.columns < min(rows.count, 2000)
    if learns_in_folds or not (by_row and plain and tall and (weights is None or weights.all())):
        return None
    began, left_out = time.perf_counter(), LeftOut(problem.with_strength(1.0), layout)
    residuals = running(lambda: left_out.residuals(np.array([problem.penalty.strength])), rows)[
        :, :, 0
    ]
    seconds = np.full(rows.count, (time.perf_counter() - began) / rows.count)
    return {"fit_time": seconds, "score_time": np.zeros(rows.count)} | {
        f"test_{name}": -ROW_SCORES[asked](residuals).mean(axis=1)
        for name, asked in validator.scoring.items()
    }


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
) -> dict[str, Any]:
    """scikit-learn's `cross_validate`: the scores of a refit on each training set.

    Parameters
    ----------
    scoring : str, callable, or a list or dict of them
        By default R² or accuracy.
    cv : int, "loo", a splitter or a list of splits
        By default 5 folds, stratified for a classifier.
    params : dict
        Arguments of `fit`. `sample_weight` weighs the scores too.

    Returns
    -------
    A dict of arrays with an entry for each split: "test_score" (or "test_<name>" for each of
    several scores), "fit_time", "score_time", and what the `return_` arguments ask for.
    """
    if not isinstance(estimator, LinearModel):
        return dict(_theirs(model_selection.cross_validate, locals()))
    model = _own(estimator, n_jobs)
    study = Study(model, X, y, scoring, params, error_score, return_estimator)
    validator = study.validator
    splitter = validator.splitter(cv)
    if isinstance(splitter, model_selection.LeaveOneOut):
        if {REGRESSION["r2"], D_SQUARED} & set(validator.scores.values()):
            raise ValueError(
                "R² is undefined on one row, as is D². With cv='loo', pass "
                "scoring='neg_mean_squared_error'."
            )
        if not (return_train_score or return_indices) and (scores := _by_leverage(model, study)):
            return scores
    fit = study.fitter(model, study.warm_start(model))

    def run(fold: Fold) -> Result:
        study.refitted = None
        result = validator.run(fit, fold, return_train_score)
        result |= {"estimator": study.refitted} if return_estimator else {}
        return result | ({"indices": (fold.train_rows, fold.test_rows)} if return_indices else {})

    folds = study.folds(model, validator.splits(splitter, groups))
    results = validator.over(
        counted(folds, verbose, getattr(splitter, "n_splits", None)), run, study.in_place
    )
    indices = zip(*(result.pop("indices", ()) for result in results), strict=True)
    sides = dict(zip(("train", "test"), indices, strict=False))
    validator.report_failures()
    keys = dict.fromkeys(key for result in results for key in result)
    columns = {key: [result.get(key, error_score) for result in results] for key in keys}
    found: dict[str, Any] = {
        key: values if key == "estimator" else np.array(values) for key, values in columns.items()
    }
    return found | ({"indices": sides} if return_indices else {})


def _tables(results: list[list[Result]], *keys: str) -> list[Array]:
    """From a row of results for each fold, an array for each key with a column for each fold."""
    if keys[0] not in results[0][0]:
        raise ValueError("A curve takes one score, not several.")
    return [np.array([[result[key] for result in row] for row in results]).T for key in keys]


def _sizes(train_sizes: Any, most: int) -> Array:
    sizes = np.atleast_1d(train_sizes)
    shares = sizes.dtype.kind == "f"
    numbers = sizes.dtype.kind in "iuf" and sizes.size > 0
    if not (numbers and 0 < sizes.min() <= sizes.max() <= (1 if shares else most)):
        raise ValueError(
            f"train_sizes must be shares in (0, 1] or counts from 1 to {most}, not {train_sizes!r}."
        )
    return np.unique(np.maximum((sizes * most).astype(int), 1) if shares else sizes)


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
) -> tuple[Array, ...]:
    """Scores from the first rows of each training set. If they still rise, get more data.

    Returns the sizes, and the training and test scores with a row for each size and a column for
    each split. The other arguments are those of `cross_validate`.
    """
    if not isinstance(estimator, LinearModel):
        return tuple(_theirs(model_selection.learning_curve, locals()))
    model = _own(estimator, n_jobs)
    study = Study(model, X, y, scoring, params, error_score)
    validator = study.validator
    generator = check_random_state(random_state)
    fit = study.fitter(model)
    splitter, sizes = validator.splitter(cv), None

    def run(split: Split) -> list[Result]:
        nonlocal sizes
        sizes = _sizes(train_sizes, len(split[0])) if sizes is None else sizes
        rows = generator.permutation(split[0]) if shuffle else split[0]
        folds = (next(validator.folds(None, [(rows[:size], split[1])])) for size in sizes)
        return [validator.run(fit, fold, True) for fold in folds]

    splits = counted(
        validator.splits(splitter, groups), verbose, getattr(splitter, "n_splits", None)
    )
    results = validator.over(splits, run, side_by_side=False)
    validator.report_failures()
    assert sizes is not None
    return sizes, *_tables(
        results, "train_score", "test_score", *["fit_time", "score_time"] * return_times
    )


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
) -> tuple[Array, ...]:
    """Scores for each value of one parameter, such as the penalty.

    Returns the training and test scores, with a row for each value and a column for each split.
    The other arguments are those of `cross_validate`.
    """
    if not isinstance(estimator, LinearModel):
        return tuple(_theirs(model_selection.validation_curve, locals()))
    models = [_own(estimator, n_jobs).set_params(**{param_name: value}) for value in param_range]
    if not models:
        raise ValueError("param_range is empty.")
    study = Study(models[0], X, y, scoring, params, error_score, param_name in READING_PARAMETERS)
    validator, fits = study.validator, [study.fitter(model) for model in models]
    splitter = validator.splitter(cv)
    folds = study.folds(models[0], validator.splits(splitter, groups))
    results = validator.over(
        counted(folds, verbose, getattr(splitter, "n_splits", None)),
        lambda fold: [validator.run(fit, fold, True) for fit in fits],
        study.in_place,
    )
    validator.report_failures()
    return tuple(_tables(results, "train_score", "test_score"))
