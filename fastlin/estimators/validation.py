"""Cross-validation, with the calls and results of scikit-learn's."""

import time
import warnings
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier

from fastlin import parameters
from fastlin.arrays import Array
from fastlin.data.intake.labels import likeliest
from fastlin.estimators.base import LinearModel
from fastlin.estimators.handover import hand_over, is_ours, model_in, unfitted
from fastlin.estimators.linear import LinearRegression, Ridge
from fastlin.estimators.progress import counted
from fastlin.estimators.study import Study
from fastlin.selection.folds import Fold
from fastlin.selection.left_out import LeftOut
from fastlin.selection.scoring import D_SQUARED, REGRESSION, for_all_classes
from fastlin.selection.validator import Result
from fastlin.solvers.running import running
from fastlin_ext import codes

ROW_SCORES = {
    "neg_mean_squared_error": np.square,
    "neg_root_mean_squared_error": np.abs,
    "neg_mean_absolute_error": np.abs,
}
CLASS_PREDICTIONS = {
    "predict": codes.SCORES,
    "decision_function": codes.SCORES,
    "predict_proba": codes.PROBABILITIES,
    "predict_log_proba": codes.LOG_PROBABILITIES,
}


def _by_leverage(model: LinearModel, study: Study) -> dict[str, Array] | None:
    """Leave-one-out for the price of one fit, where that equals the refits."""
    validator, rows, layout = study.validator, study.data.rows, study.data.columns.layout
    if not (type(model) in (LinearRegression, Ridge) and study.in_place and rows.at_hand):
        return None
    problem, weights = model._problem(study.data), validator.weights
    by_row = all(asked in ROW_SCORES for asked in validator.scoring.values())
    learns_in_folds = problem.penalty.scaling or (layout and layout.has_gaps)
    plain = not problem.bounds and problem.penalty.by_target is None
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
    pos_label: Any = None,
) -> dict[str, Any]:
    """scikit-learn's `cross_validate`: the scores of a refit on each training set.

    Parameters
    ----------
    scoring : str, callable, or a list or dict of them
        By default the estimator's own `score`.
    cv : int, "loo", a splitter or a list of splits
        By default 5 folds, stratified for a classifier.
    params : dict
        Arguments of `fit`. `sample_weight` weighs the scores too, unless metadata routing is on.
    pos_label : a label, or None
        The positive class of a score such as "recall". None stands for 1, True, or "yes" or "true"
        in any letter case; with other labels it is an error.

    Returns
    -------
    A dict of arrays with an entry for each split: "test_score" (or "test_<name>" for each of
    several scores), "fit_time", "score_time", and what the `return_` arguments ask for.
    """
    asked = dict(locals())
    if not is_ours(estimator, params):
        return dict(hand_over(model_selection.cross_validate, asked))
    model = unfitted(estimator, n_jobs)
    study = Study(model, asked, refit=return_estimator)
    validator = study.validator
    if isinstance(study.splitter, model_selection.LeaveOneOut):
        if {REGRESSION["r2"], D_SQUARED} & set(validator.scores.values()):
            raise ValueError(
                "R² is undefined on one row, as is D². With cv='loo', pass "
                "scoring='neg_mean_squared_error'."
            )
        if not (return_train_score or return_indices) and (scores := _by_leverage(model, study)):
            return scores
    fit = study.fitter(model, study.warm_start(model))

    def run(fold: Fold) -> Result:
        result = validator.run(fit, fold, return_train_score)
        if not return_estimator:
            del result["estimator"]
        return result | ({"indices": (fold.train_rows, fold.test_rows)} if return_indices else {})

    folds = counted(study.folds(model, study.splits()), verbose, study.splitter)
    results = validator.over(folds, run, study.in_place)
    found: dict[str, Any] = validator.columns(results)
    if return_estimator:
        found["estimator"] = [one["estimator"] or clone(model) for one in results]
    if return_indices:
        sides = zip(*(one["indices"] for one in results), strict=True)
        found["indices"] = dict(zip(("train", "test"), sides, strict=True))
    return found


def cross_val_score(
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
    error_score: Any = np.nan,
    pos_label: Any = None,
) -> Array:
    """One score for each split. The arguments are those of `cross_validate`."""
    if not isinstance(scoring, list | tuple | set | dict):
        found = cross_validate(**locals())
        if "test_score" in found:
            return np.asarray(found["test_score"])
    raise ValueError("cross_val_score takes one score. For several, use cross_validate.")


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's prediction by the fit that did not see it. `cv` must test each row once.

    `method` is "predict" or, for a classifier, "predict_proba", "predict_log_proba" or
    "decision_function". The other arguments are those of `cross_validate`.
    """
    asked = dict(locals())
    if not is_ours(estimator, params):
        return hand_over(model_selection.cross_val_predict, asked)
    model = unfitted(estimator, n_jobs)
    parameters.choice("method", method, [one for one in CLASS_PREDICTIONS if hasattr(model, one)])
    study = Study(model, asked | {"scoring": "accuracy" if is_classifier(model) else "r2"})
    validator, splits = study.validator, list(study.splits())
    classes, tested = validator.classes, np.concatenate([test for _, test in splits])
    if (np.bincount(tested, minlength=study.data.rows.count) != 1).any():
        raise ValueError("cross_val_predict only works for partitions: cv must test each row once.")
    kind = validator.family.mean_kind if classes is None else CLASS_PREDICTIONS[method]
    fit = study.fitter(model, study.warm_start(model))

    def predicted(fold: Fold) -> Array:
        fitted = fit(fold)
        values = fitted.predictions(kind, fold.test_rows)
        if classes is None or fitted.classes is None:
            return values
        if method == "predict":
            return fitted.classes.take(likeliest(values))
        if (known := validator.known_classes(fitted.classes)) is not None:
            message = "A training set lacks a class, so its fit gives that class no probability."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return for_all_classes(values, kind, known, len(classes))

    try:
        folds = counted(study.folds(model, splits), verbose, study.splitter)
        parts = np.concatenate(validator.over(folds, predicted, study.in_place))
    except ValueError:
        study.data.rows.require_finite()  # names the row among all
        raise
    found = np.empty_like(parts)
    found[tested] = parts
    keeps_column = (
        getattr(model_in(model), "_keeps_one_column", False) and not study.data.target.flat
    )
    return found[:, 0] if found.shape[1:] == (1,) and not keeps_column else found
