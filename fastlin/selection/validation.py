"""Cross-validation, and the two curves that are made of it."""

import time
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from fastlin.arrays import Array
from fastlin.data.intake.features import split_target
from fastlin.data.memory import MemoryRows
from fastlin.estimators.base import counted
from fastlin.estimators.linear import LinearRegression, Ridge
from fastlin.estimators.model import LinearModel
from fastlin.selection.folds import Fold
from fastlin.selection.judge import Judge, Result, by_name, sklearn_scorer
from fastlin.selection.left_out import LeftOut
from fastlin.selection.scoring import REGRESSION
from fastlin.selection.splitters import as_splitter
from fastlin.solvers.problem import solving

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


def _by_leverage(model: LinearModel, judge: Judge) -> dict[str, Array] | None:
    """Leave-one-out for the price of one fit, where that equals the refits."""
    layout = judge.fitted["_layout"]
    weights = judge.weights
    if not (type(model) in (LinearRegression, Ridge) and isinstance(judge.design, MemoryRows)):
        return None
    by_row = judge.in_place(model) and all(asked in ROW_SCORES for asked in judge.scoring.values())
    learns_in_folds = model.scaling or (layout and layout.has_gaps)
    plain = not (model.positive or np.ndim(getattr(model, "alpha", 0)))
    tall = judge.design.columns < min(judge.design.rows, 2000)
    if learns_in_folds or not (by_row and plain and tall and (weights is None or weights.all())):
        return None
    began, rows = time.perf_counter(), judge.design.rows
    with solving():
        left_out = LeftOut(judge.design, layout, model._objective(judge.design, judge.fitted, 1.0))
        residuals = left_out.residuals(model._strengths(1))[:, :, 0]
    times = {
        "fit_time": np.full(rows, (time.perf_counter() - began) / rows),
        "score_time": np.zeros(rows),
    }
    return times | {
        f"test_{name}": -ROW_SCORES[asked](residuals).mean(axis=1)
        for name, asked in judge.scoring.items()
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
    judge = Judge(model, X, y, scoring, params, error_score, return_estimator)
    splitter = as_splitter(cv, judge.truth, judge.classifier)
    if (
        isinstance(splitter, model_selection.LeaveOneOut)
        and REGRESSION["r2"] in judge.scores.values()
    ):
        raise ValueError(
            "R² is undefined on one row. With cv='loo', pass scoring='neg_mean_squared_error'."
        )
    one_out = isinstance(splitter, model_selection.LeaveOneOut) and not (
        return_train_score or return_indices
    )
    if one_out and (scores := _by_leverage(model, judge)):
        return scores
    warm = judge.warm_line(model)

    def run(fold: Fold) -> Result:
        rows = {"indices": (fold.train_rows, fold.test_rows)} if return_indices else {}
        return judge.run(model, fold, return_train_score, warm) | rows

    with solving():
        folds = counted(
            judge.folds(model, judge.splits(splitter, groups)),
            verbose,
            getattr(splitter, "n_splits", None),
        )
        results = judge.over(folds, run, judge.in_place(model))
    indices = zip(*(result.pop("indices", ()) for result in results), strict=True)
    sides = dict(zip(("train", "test"), indices, strict=False))
    judge.report_failures()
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
    judge = Judge(model, X, y, scoring, params, error_score)
    splitter = as_splitter(cv, judge.truth, judge.classifier)
    generator = check_random_state(random_state)
    results, sizes = [], None
    with solving():
        for train, test in counted(
            judge.splits(splitter, groups), verbose, getattr(splitter, "n_splits", None)
        ):
            sizes = _sizes(train_sizes, len(train)) if sizes is None else sizes
            rows = generator.permutation(train) if shuffle else train
            folds = (next(judge.folds(model, [(rows[:size], test)])) for size in sizes)
            results.append([judge.run(model, fold, True) for fold in folds])
    judge.report_failures()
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
    apart = param_name in READING_PARAMETERS
    judge = Judge(models[0], X, y, scoring, params, error_score, keep_models=apart)
    splitter = as_splitter(cv, judge.truth, judge.classifier)
    with solving():
        folds = counted(
            judge.folds(models[0], judge.splits(splitter, groups)),
            verbose,
            getattr(splitter, "n_splits", None),
        )
        results = judge.over(
            folds,
            lambda fold: [judge.run(model, fold, True) for model in models],
            judge.in_place(models[0]),
        )
    judge.report_failures()
    return tuple(_tables(results, "train_score", "test_score"))
