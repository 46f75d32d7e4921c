"""Scores of predicted classes, all from one counting pass."""

import math
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.intake.frames import is_declared
from fastlin.data.intake.labels import encode_labels, fractions_among, positive_place
from fastlin.data.intake.values import as_array, read_weights
from fastlin.metrics.checks import read_rows, warn_undefined
from fastlin_ext import compiled

SCORE_NAMES = "precision", "recall", "f-score"
SMALL_LABELS = 32
MOST_CLASSES = 10_000
NOT_LABELS = (
    "{} must hold class labels, but it has fractions or NaN. Use predict, not predict_proba."
)


def _confusion(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Floats]:
    """The sorted labels of both, and the weight of each pair of them."""
    truth = read_rows(y_true, "y_true")
    guess = read_rows(y_pred, "y_pred", len(truth))
    weights = read_weights(sample_weight, len(truth))
    weights = weights if weights is None else np.ascontiguousarray(weights)

    def count(first: Array, second: Array, labels: Array) -> tuple[Array, Floats] | None:
        table, seen = np.zeros((len(labels), len(labels))), np.zeros(len(labels), np.int64)
        pair = (np.require(part, np.int64, ["C", "A"]) for part in (first, second))
        if not compiled.count_pairs(*pair, weights, len(first), len(labels), table, seen):
            return None
        kept = (seen > 0) | table.any(axis=0) | table.any(axis=1)
        return labels[kept], table[kept][:, kept]

    if truth.dtype.kind in "biu" and guess.dtype.kind in "biu":
        small = np.arange(SMALL_LABELS).astype(np.result_type(truth, guess))
        if found := count(truth, guess, small):
            return found
    within_one = truth.dtype.kind == "f" and 0 <= truth.min() <= truth.max() <= 1
    if within_one and (truth != np.floor(truth)).any() and not is_declared(y_true):
        raise ValueError(NOT_LABELS.format("y_true"))
    actual, first = encode_labels(truth)
    if guess.dtype.kind == "f" and not fractions_among(actual) and (guess != np.floor(guess)).any():
        raise ValueError(NOT_LABELS.format("y_pred"))
    predicted, second = encode_labels(guess)
    if isinstance(actual[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"y_true has labels such as {actual.tolist()[0]!r}, but y_pred "
            f"{predicted.tolist()[0]!r}."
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
    return [place.get(label, -1) for label in as_array(wanted, "labels").tolist()]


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
    pos_label: Any = None,
    average: str | None = None,
    warn_for: Any = SCORE_NAMES,
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, Any]:
    """All three scores from one pass, and each class's weight if they are not averaged.

    `average` is None (a score for each class), "binary" (that of `pos_label`), "macro" (their
    mean), "weighted" (by the classes' sizes) or "micro" (from the pooled counts). By default the
    positive label is 1, True, or "yes" or "true" in any letter case; other labels need `pos_label`.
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
                f"There are {len(known)} classes, so average='binary' cannot apply. Use 'macro', "
                "'micro' or 'weighted'."
            )
        place = positive_place(known, pos_label)
        labels = [None if place is None else known.tolist()[place]]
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
            warn_undefined(
                f"The {name} is undefined, as {lack} some class, and counts as 0. See "
                "zero_division."
            )
        scores.append(
            np.divide(right, below, out=np.full(len(right), float(fallback)), where=below > 0)
        )
    if average is None:
        support = actual.astype(np.int64) if sample_weight is None else actual
        return scores[0], scores[1], scores[2], support

    def mean(values: Floats) -> float:
        kept = ~np.isnan(values)
        sizes = actual[kept] if average == "weighted" and actual[kept].any() else None
        return float(np.average(values[kept], weights=sizes)) if kept.any() else math.nan

    return mean(scores[0]), mean(scores[1]), mean(scores[2]), None


def _one_of_three(name: str, arguments: dict[str, Any]) -> Any:
    return precision_recall_fscore_support(**arguments, warn_for=[name])[SCORE_NAMES.index(name)]


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Of the rows predicted positive, the share that are. See `precision_recall_fscore_support`."""
    return _one_of_three("precision", locals())


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Of the positive rows, the share that are found. See `precision_recall_fscore_support`."""
    return _one_of_three("recall", locals())


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall, with recall counting beta squared times."""
    return _one_of_three("f-score", locals())


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = None,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall. See `precision_recall_fscore_support`."""
    return _one_of_three("f-score", locals())
