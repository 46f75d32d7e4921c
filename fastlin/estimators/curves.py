"""Cross-validated scores against the number of rows, or against a parameter."""

from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from fastlin.arrays import Array
from fastlin.estimators.handover import hand_over, is_ours, unfitted
from fastlin.estimators.progress import counted
from fastlin.estimators.study import Study
from fastlin.selection.splitters import Split
from fastlin.selection.validator import CrossValidator, Result

READING_PARAMETERS = {"ordinal", "missing", "n_jobs", "power"}


def _tables(validator: CrossValidator, results: list[list[Result]], *keys: str) -> list[Array]:
    """From a row of results for each fold, an array for each key with a column for each fold."""
    columns = validator.columns([result for row in results for result in row])
    if keys[0] not in columns:
        raise ValueError("A curve takes one score, not several.")
    return [columns[key].reshape(len(results), -1).T for key in keys]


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
    pos_label: Any = None,
) -> tuple[Array, ...]:
    """Scores from the first rows of each training set. If they still rise, get more data.

    Returns the sizes, and the training and test scores with a row for each size and a column for
    each split. The other arguments are those of `cross_validate`.
    """
    asked = dict(locals())
    if not is_ours(estimator, params):
        return tuple(hand_over(model_selection.learning_curve, asked))
    model = unfitted(estimator, n_jobs)
    study = Study(model, asked)
    validator = study.validator
    generator = check_random_state(random_state)
    fit = study.fitter(model)
    sizes = None

    def run(split: Split) -> list[Result]:
        nonlocal sizes
        sizes = _sizes(train_sizes, len(split[0])) if sizes is None else sizes
        rows = generator.permutation(split[0]) if shuffle else split[0]
        folds = (next(validator.folds(None, [(rows[:size], split[1])])) for size in sizes)
        return [validator.run(fit, fold, True) for fold in folds]

    splits = counted(study.splits(), verbose, study.splitter)
    results = validator.over(splits, run, side_by_side=False)
    assert sizes is not None
    return sizes, *_tables(
        validator, results, "train_score", "test_score", *["fit_time", "score_time"] * return_times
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
    pos_label: Any = None,
) -> tuple[Array, ...]:
    """Scores for each value of one parameter, such as the penalty.

    Returns the training and test scores, with a row for each value and a column for each split.
    The other arguments are those of `cross_validate`.
    """
    asked = dict(locals())
    if not is_ours(estimator, params):
        return tuple(hand_over(model_selection.validation_curve, asked))
    models = [
        unfitted(estimator, n_jobs).set_params(**{param_name: value}) for value in param_range
    ]
    if not models:
        raise ValueError("param_range is empty.")
    study = Study(models[0], asked, param_name in READING_PARAMETERS)
    validator, fits = study.validator, [study.fitter(model) for model in models]
    folds = study.folds(models[0], study.splits())
    results = validator.over(
        counted(folds, verbose, study.splitter),
        lambda fold: [validator.run(fit, fold, True) for fit in fits],
        study.in_place,
    )
    return tuple(_tables(validator, results, "train_score", "test_score"))
