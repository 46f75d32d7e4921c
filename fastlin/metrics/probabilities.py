"""Scores of probabilities and of rankings."""

import math
from typing import Any

import numpy as np
from sklearn import metrics as reference

from fastlin.arrays import Array, as_indices
from fastlin.data.intake.labels import encode_labels, known_classes
from fastlin.data.intake.values import read_targets, read_weights
from fastlin.linalg.tolerances import EPS
from fastlin.metrics.checks import read_rows, require_finite, warn_undefined

ROUNDED, MOST_ROUNDING = 0.00501, 0.25  # how far two decimals move one probability, and their sum


def _class_numbers(truth: Array, labels: Any) -> tuple[int, Array]:
    """How many classes there are, and each row's place among them: in the order of `labels`."""
    if truth.ndim == 2:
        if not (np.isin(truth, (0, 1)).all() and (truth.sum(axis=1) == 1).all()):
            raise ValueError("A y_true with a column for each class must have one 1 in each row.")
        return truth.shape[1], truth.argmax(axis=1)
    if labels is None:
        classes, numbers = encode_labels(truth)
        return len(classes), as_indices(numbers)
    classes, places = np.unique(read_rows(labels, "labels"), return_index=True)
    if len(classes) < len(labels):
        raise ValueError(f"labels must name each class once, not {labels}.")
    return len(classes), places[as_indices(known_classes(truth, classes, None))]


def log_loss(
    y_true: Any,
    y_proba: Any = None,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
    y_pred: Any = None,
) -> float:
    """The mean of -log p(true class). `y_true` holds labels, or a 0/1 column for each class.

    `y_proba` has a column for each class, or only the second's. They are in the order of `labels`,
    and by default sorted. `y_pred` is another name for `y_proba`.
    """
    if (y_proba is None) == (y_pred is None):
        raise ValueError("Pass the probabilities as either y_proba or y_pred.")
    y_proba = y_pred if y_proba is None else y_proba
    truth = read_rows(y_true, "y_true", wide=True)
    probabilities = read_targets(
        read_rows(y_proba, "y_proba", len(truth), wide=True), len(truth), True
    )
    classes, numbers = _class_numbers(truth, labels)
    if classes != (2 if probabilities.ndim == 1 else probabilities.shape[1]):
        raise ValueError(
            f"There are {classes} classes, but y_proba has shape {probabilities.shape}. "
            "Pass them all as labels=."
        )
    if not 0 <= probabilities.min() <= probabilities.max() <= 1:
        raise ValueError("y_proba must hold probabilities, between 0 and 1.")
    if probabilities.ndim == 2:
        errors = np.abs(probabilities @ np.ones(classes) - 1)
        if errors.max() > min(ROUNDED * classes, MOST_ROUNDING):
            raise ValueError(
                f"Each row of y_proba must sum to 1, but row {errors.argmax()} does not."
            )
    own = (
        np.where(numbers, probabilities, 1 - probabilities)
        if probabilities.ndim == 1
        else probabilities[np.arange(len(truth)), numbers]
    )
    tiny = max(float(np.finfo(probabilities.dtype).eps), EPS)
    losses = -np.log(np.clip(own, tiny, 1 - tiny), dtype=np.float64)
    weights = read_weights(sample_weight, len(truth))
    total = losses.sum() if weights is None else np.sum(losses * weights)
    return float(total / ((len(truth) if weights is None else weights.sum()) if normalize else 1.0))


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The probability that a row of the second class scores above one of the first.

    Ties count half. The classes are in the order of `labels`, and by default sorted. Several
    columns of scores, or `max_fpr`, go to scikit-learn.
    """
    if average not in (averages := (None, "macro", "micro", "samples", "weighted")):
        raise ValueError(f"average must be one of {list(averages)}, not {average!r}.")
    wide = np.ndim(y_score) > 1 and np.shape(y_score)[1] > 1
    if wide or max_fpr is not None:
        truth = read_rows(y_true, "y_true", wide=True)
        if truth.ndim == 1:
            classes, truth = _class_numbers(truth, labels)
            labels = np.arange(classes)
        options = {"average": average, "max_fpr": max_fpr, "multi_class": multi_class}
        return reference.roc_auc_score(
            truth, y_score, sample_weight=sample_weight, labels=labels, **options
        )
    truth = read_rows(y_true, "y_true")
    scores = read_targets(read_rows(y_score, "y_score", len(truth)), len(truth))
    require_finite(scores, "y_score")
    classes, numbers = _class_numbers(truth, labels)
    if classes > 2:
        raise ValueError(
            f"There are {classes} classes: pass a probability for each, and multi_class='ovr'."
        )
    weights = read_weights(sample_weight, len(truth))
    sides = []
    for side in numbers == 0, numbers == 1:
        order = None if weights is None else np.argsort(scores[side])
        sizes = np.ones(np.count_nonzero(side)) if weights is None else weights[side][order]
        sides.append((np.sort(scores[side]), sizes))
    (negatives, below), (positives, above) = sides
    if not (below.any() and above.any()):
        warn_undefined("ROC AUC is undefined, as y_true has only one class.")
        return math.nan
    passed = np.append(0.0, np.cumsum(below))
    wins = (
        passed[np.searchsorted(negatives, positives)]
        + passed[np.searchsorted(negatives, positives, "right")]
    )
    return float(np.sum(wins * above) / (2 * passed[-1] * above.sum()))
