"""Scores, with scikit-learn's names, arguments and values. Each takes `sample_weight`.

A score that is undefined gives an `UndefinedMetricWarning` that says why.
"""

import math
import warnings
from typing import Any

import numpy as np
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.intake import as_array, read_targets, read_weights
from fastlin.data.labels import as_indices, encode_labels, known_classes
from fastlin_ext import compiled

__all__ = [
    "accuracy_score",
    "confusion_matrix",
    "error_rate",
    "f1_score",
    "fbeta_score",
    "log_loss",
    "mean_absolute_error",
    "mean_squared_error",
    "precision_recall_fscore_support",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "root_mean_squared_error",
]

SMALL_LABELS = 32
MOST_CLASSES = 10_000


def _undefined(what: str) -> None:
    warnings.warn(what, UndefinedMetricWarning, stacklevel=3)


def _column(values: Any, name: str, rows: int | None = None, wide: bool = False) -> Array:
    array = as_array(values, name)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim not in (1, 1 + wide) or not array.size:
        raise ValueError(f"{name} must have an entry for each row, but its shape is {array.shape}.")
    if rows not in (None, len(array)):
        raise ValueError(f"y_true has {rows} rows, but {name} has {len(array)}.")
    return array


def _require_finite(values: Floats, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        raise ValueError(f"{name} contains NaN or infinity at row {np.argwhere(~finite)[0, 0]}.")


def _confusion(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Floats]:
    """The sorted labels of both, and the weight of each pair of them."""
    truth = _column(y_true, "y_true")
    guess = _column(y_pred, "y_pred", len(truth))
    weights = read_weights(sample_weight, len(truth))
    weights = weights if weights is None else np.ascontiguousarray(weights)

    def count(first: Array, second: Array, labels: Array) -> tuple[Array, Floats] | None:
        table, seen = np.zeros((len(labels), len(labels))), np.zeros(len(labels), np.int64)
        pair = (np.require(part, np.int64, "CA") for part in (first, second))
        if not compiled.count_pairs(*pair, weights, len(first), len(labels), table, seen):
            return None
        kept = (seen > 0) | table.any(axis=0) | table.any(axis=1)
        return labels[kept], table[kept][:, kept]

    if (
        truth.dtype.kind in "biu"
        and guess.dtype.kind in "biu"
        and (
            found := count(
                truth, guess, np.arange(SMALL_LABELS).astype(np.result_type(truth, guess))
            )
        )
    ):
        return found
    if guess.dtype.kind == "f" and truth.dtype.kind in "biu" and (guess != np.floor(guess)).any():
        raise ValueError(
            "y_pred must hold class labels, but it has fractions or NaN. Use predict, not predict_proba."
        )
    (actual, first), (predicted, second) = encode_labels(truth), encode_labels(guess)
    if isinstance(actual[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y_true has labels such as {actual.tolist()[0]!r}, but y_pred {predicted.tolist()[0]!r}."
        )
    labels = np.union1d(actual, predicted)
    if len(labels) > MOST_CLASSES:
        raise ValueError(
            f"There are {len(labels)} different labels, and the limit is {MOST_CLASSES}."
        )
    found = count(
        np.searchsorted(labels, actual)[as_indices(first)],
        np.searchsorted(labels, predicted)[as_indices(second)],
        labels,
    )
    assert found is not None
    return found


def _places(known: Array, wanted: Any) -> list[int]:
    """Where each wanted label is, or -1."""
    place = {label: k for k, label in enumerate(known.tolist())}
    return [place.get(label, -1) for label in wanted]


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """Entry (i, j) counts the rows of class i that were predicted as class j.

    `normalize` divides by the sum of each row ("true"), each column ("pred") or "all".
    """
    axes = {None: None, "true": 1, "pred": 0, "all": None}
    if normalize not in axes:
        raise ValueError(f"normalize must be one of {list(axes)}, not {normalize!r}.")
    known, table = _confusion(y_true, y_pred, sample_weight)
    if labels is not None:
        places = _places(known, labels)
        if max(places, default=-1) < 0:
            raise ValueError(f"None of the labels {labels} is among {known.tolist()}.")
        table = np.pad(table, (0, 1))[np.ix_(places, places)]
    if normalize:
        sums = table.sum(axis=axes[normalize], keepdims=True)
        return np.asarray(np.divide(table, sums, out=np.zeros(table.shape), where=sums > 0))
    whole = sample_weight is None or np.asarray(sample_weight).dtype.kind in "biu"
    return table.astype(np.int64) if whole else table


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows that are predicted right, or their number if not `normalize`."""
    table = _confusion(y_true, y_pred, sample_weight)[1]
    return float(table.trace() / (table.sum() if normalize else 1.0))


def error_rate(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of rows that are predicted wrong."""
    table = _confusion(y_true, y_pred, sample_weight)[1]
    return float(table[~np.eye(len(table), dtype=bool)].sum() / table.sum())


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Any = ("precision", "recall", "f-score"),
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Any]:
    """All three scores from one pass, and each class's weight if they are not averaged.

    `average` is None (a score for each class), "binary" (that of `pos_label`), "macro" (their
    mean), "weighted" (by the classes' sizes) or "micro" (from the pooled counts).
    """
    if average not in (averages := (None, "binary", "macro", "micro", "weighted")):
        raise ValueError(f"average must be one of {list(averages)}, not {average!r}.")
    fallback = 0.0 if zero_division == "warn" else zero_division
    if not (beta >= 0 and (fallback in (0, 1) or fallback != fallback)):
        raise ValueError("beta must be at least 0, and zero_division 'warn', 0, 1 or NaN.")
    known, table = _confusion(y_true, y_pred, sample_weight)
    if average == "binary":
        if len(known) > 2:
            raise ValueError(
                f"There are {len(known)} classes, so average='binary' cannot apply. Use 'macro', 'micro' or 'weighted'."
            )
        if len(known) == 2 and pos_label not in known.tolist():
            raise ValueError(f"pos_label={pos_label!r} is not one of the labels {known.tolist()}.")
        labels = [pos_label]
    counts = np.array([table.diagonal(), table.sum(axis=0), table.sum(axis=1)])
    if labels is not None:
        counts = np.pad(counts, ((0, 0), (0, 1)))[:, _places(known, labels)]
    right, predicted, actual = counts.sum(axis=1, keepdims=True) if average == "micro" else counts
    share = 1 / (1 + beta * beta)
    scores = []
    for name, below, lack in (
        ("precision", predicted, "no row is predicted as"),
        ("recall", actual, "no row belongs to"),
        (
            "f-score",
            share * predicted + (1 - share) * actual,
            "no row belongs to, or is predicted as,",
        ),
    ):
        if zero_division == "warn" and name in warn_for and not below.all():
            _undefined(
                f"The {name} is undefined, as {lack} some class, and counts as 0. See zero_division."
            )
        scores.append(
            np.divide(right, below, out=np.full(len(right), float(fallback)), where=below > 0)
        )
    if average is None:
        return (
            scores[0],
            scores[1],
            scores[2],
            actual.astype(np.int64) if sample_weight is None else actual,
        )

    def mean(values: Floats) -> float:
        kept = ~np.isnan(values)
        sizes = actual[kept] if average == "weighted" and actual[kept].any() else None
        return float(np.average(values[kept], weights=sizes)) if kept.any() else math.nan

    return mean(scores[0]), mean(scores[1]), mean(scores[2]), None


def precision_score(
    y_true: Any, y_pred: Any, *, average: str | None = "binary", **options: Any
) -> Any:
    """Of the rows predicted positive, the share that are. See `precision_recall_fscore_support`."""
    return precision_recall_fscore_support(
        y_true, y_pred, average=average, warn_for=["precision"], **options
    )[0]


def recall_score(
    y_true: Any, y_pred: Any, *, average: str | None = "binary", **options: Any
) -> Any:
    """Of the positive rows, the share that are found. See `precision_recall_fscore_support`."""
    return precision_recall_fscore_support(
        y_true, y_pred, average=average, warn_for=["recall"], **options
    )[1]


def fbeta_score(
    y_true: Any, y_pred: Any, *, beta: float, average: str | None = "binary", **options: Any
) -> Any:
    """The harmonic mean of precision and recall, with recall counting beta squared times."""
    return precision_recall_fscore_support(
        y_true, y_pred, beta=beta, average=average, warn_for=["f-score"], **options
    )[2]


def f1_score(y_true: Any, y_pred: Any, *, average: str | None = "binary", **options: Any) -> Any:
    """The harmonic mean of precision and recall. See `precision_recall_fscore_support`."""
    return fbeta_score(y_true, y_pred, beta=1.0, average=average, **options)


def _class_numbers(truth: Array, labels: Any) -> tuple[int, Array]:
    if labels is None:
        classes, numbers = encode_labels(truth)
    else:
        classes = np.unique(labels)
        numbers = known_classes(truth, classes, None)
    return len(classes), as_indices(numbers)


def log_loss(
    y_true: Any,
    y_proba: Any,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """The mean of -log p(true class). `y_proba` has a column for each class, or the second's alone."""
    truth = _column(y_true, "y_true")
    chances = read_targets(_column(y_proba, "y_proba", len(truth), wide=True), len(truth), True)
    classes, numbers = _class_numbers(truth, labels)
    if classes != (2 if chances.ndim == 1 else chances.shape[1]):
        raise ValueError(
            f"There are {classes} classes, but y_proba has shape {chances.shape}. Pass them all as labels=."
        )
    if not 0 <= chances.min() <= chances.max() <= 1:
        raise ValueError("y_proba must hold probabilities, between 0 and 1.")
    if chances.ndim == 2 and np.abs(chances @ np.ones(classes) - 1).max() > 1e-3:
        raise ValueError("Each row of y_proba must sum to 1.")
    own = (
        np.where(numbers, chances, 1 - chances)
        if chances.ndim == 1
        else chances[np.arange(len(truth)), numbers]
    )
    tiny = max(float(np.finfo(chances.dtype).eps), EPS)
    losses = -np.log(np.clip(own, tiny, 1 - tiny), dtype=np.float64)
    weights = read_weights(sample_weight, len(truth))
    total = losses.sum() if weights is None else np.sum(losses * weights)
    return float(total / ((len(truth) if weights is None else weights.sum()) if normalize else 1.0))


def roc_auc_score(y_true: Any, y_score: Any, *, sample_weight: Any = None, **options: Any) -> Any:
    """The chance that a positive row scores above a negative one, with ties counting half.

    With more options, such as `multi_class` or `max_fpr`, the call goes to scikit-learn.
    """
    if (np.ndim(y_score) > 1 and np.shape(y_score)[1] > 1) or options:
        return reference.roc_auc_score(y_true, y_score, sample_weight=sample_weight, **options)
    truth = _column(y_true, "y_true")
    scores = read_targets(_column(y_score, "y_score", len(truth)), len(truth))
    _require_finite(scores, "y_score")
    classes, numbers = _class_numbers(truth, None)
    if classes > 2:
        raise ValueError(
            f"There are {classes} classes: pass a probability for each, and multi_class='ovr'."
        )
    weights, sides = read_weights(sample_weight, len(truth)), []
    for side in numbers == 0, numbers == 1:
        order = None if weights is None else np.argsort(scores[side])
        sizes = np.ones(np.count_nonzero(side)) if weights is None else weights[side][order]
        sides.append((np.sort(scores[side]), sizes))
    (negatives, below), (positives, above) = sides
    if not (below.any() and above.any()):
        _undefined("ROC AUC is undefined, as y_true has only one class.")
        return math.nan
    passed = np.append(0.0, np.cumsum(below))
    wins = (
        passed[np.searchsorted(negatives, positives)]
        + passed[np.searchsorted(negatives, positives, "right")]
    )
    return float(np.sum(wins * above) / (2 * passed[-1] * above.sum()))


def _errors(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats | None]:
    """The truth and the errors with a row for each target, and the weights."""
    truth = _column(y_true, "y_true", wide=True)
    guess = _column(y_pred, "y_pred", len(truth), wide=True)
    if truth.shape != guess.shape:
        raise ValueError(f"y_true has shape {truth.shape}, but y_pred {guess.shape}.")
    truth, guess = (
        read_targets(part, len(truth), True).reshape(len(truth), -1) for part in (truth, guess)
    )
    _require_finite(truth, "y_true")
    _require_finite(guess, "y_pred")
    return (
        truth.T,
        np.subtract(truth.T, guess.T, dtype=np.float64, order="C"),
        read_weights(sample_weight, len(truth)),
    )


def _means(values: Floats, weights: Floats | None) -> Floats:
    return np.asarray(
        values.mean(axis=1, dtype=np.float64)
        if weights is None
        else np.einsum("tm,m->t", values, weights) / weights.sum()
    )


def _over_targets(scores: Floats, multioutput: Any) -> Any:
    if not isinstance(multioutput, str):
        return float(np.average(scores, weights=multioutput))
    if multioutput not in ("raw_values", "uniform_average"):
        raise ValueError(
            f"multioutput must be 'raw_values', 'uniform_average' or weights, not {multioutput!r}."
        )
    return scores if multioutput == "raw_values" else float(scores.mean())


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of (y_true - y_pred)**2."""
    _, errors, weights = _errors(y_true, y_pred, sample_weight)
    return _over_targets(_means(np.square(errors, out=errors), weights), multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The root of `mean_squared_error`, in the units of y."""
    squares = mean_squared_error(
        y_true, y_pred, sample_weight=sample_weight, multioutput="raw_values"
    )
    return _over_targets(np.sqrt(squares), multioutput)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = "uniform_average"
) -> Any:
    """The mean of |y_true - y_pred|."""
    _, errors, weights = _errors(y_true, y_pred, sample_weight)
    return _over_targets(_means(np.abs(errors, out=errors), weights), multioutput)


def r2_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
    multioutput: Any = "uniform_average",
    force_finite: bool = True,
) -> Any:
    """1 - the squared error over the variance of y_true. For a constant y_true, 1 if exact and else 0."""
    truth, errors, weights = _errors(y_true, y_pred, sample_weight)
    if truth.shape[1] < 2:
        _undefined("R² is undefined for fewer than two rows.")
        return math.nan
    unexplained = _means(np.square(errors, out=errors), weights)
    first = 0 if weights is None else int(weights.argmax())
    deviations = np.subtract(truth, truth[:, first, None], out=errors, dtype=np.float64)
    deviations -= _means(deviations, weights)[:, None]
    variance = _means(np.square(deviations, out=deviations), weights)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = 1 - unexplained / variance
    if unexplained[variance == 0].any():
        _undefined("R² is undefined, as y_true is constant.")
    if force_finite:
        scores = np.where(variance > 0, scores, 1.0 * (unexplained == 0))
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        multioutput = variance if variance.any() else "uniform_average"
    return _over_targets(scores, multioutput)
