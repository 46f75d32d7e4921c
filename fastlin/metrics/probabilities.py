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
    """The mean of -log p(true class). `y_proba` has a column a class, or only the second's."""
    truth = read_rows(y_true, "y_true")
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
    if probabilities.ndim == 2 and np.abs(probabilities @ np.ones(classes) - 1).max() > 1e-3:
        raise ValueError("Each row of y_proba must sum to 1.")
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


def roc_auc_score(y_true: Any, y_score: Any, *, sample_weight: Any = None, **options: Any) -> Any:
    """The probability that a positive row scores above a negative one, with ties counting half.

    With more options, such as `multi_class` or `max_fpr`, the call goes to scikit-learn.
    """
    if (np.ndim(y_score) > 1 and np.shape(y_score)[1] > 1) or options:
        return reference.roc_auc_score(y_true, y_score, sample_weight=sample_weight, **options)
    truth = read_rows(y_true, "y_true")
    scores = read_targets(read_rows(y_score, "y_score", len(truth)), len(truth))
    require_finite(scores, "y_score")
    classes, numbers = _class_numbers(truth, None)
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
