"""Class labels of any kind, as class numbers."""

from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.intake.mistakes import two_spellings
from fastlin.data.intake.values import NUMBER_TYPES, is_missing

FEW_CLASSES = 8
AFFIRMATIVE, NEGATIVE = ("yes", "true"), ("no", "false")
MOST_LONE_CLASSES = 1000  # with more classes, of which nearly all have one row, y is an identifier


def _is_missing(label: Any) -> bool:
    blank = isinstance(label, str) and not label.strip()
    return blank or is_missing(label) or label in (np.inf, -np.inf)


def _require_labels(y: Array) -> None:
    for row, label in enumerate(y.tolist()):
        if _is_missing(label):
            raise ValueError(f"y contains NaN, infinity or no label at row {row}. Drop that row.")


def _distinct(sample: Array, y: Array) -> Array:
    if y.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: y has dtype {y.dtype}.")
    by_set = y.dtype == object or (len(sample) <= 256 and y.dtype.kind in "biu")
    try:
        found = np.array(sorted(set(sample.tolist())), y.dtype) if by_set else np.unique(sample)
    except TypeError:
        _require_labels(y)
        kinds = sorted({type(label).__name__ for label in y})
        raise ValueError(f"y mixes labels of the types {kinds}. Convert them to one.") from None
    if y.dtype.kind in "fOMU" and any(map(_is_missing, found.tolist())):
        _require_labels(y)
    return found


def _numbers(y: Array, classes: Array) -> Array | None:
    """Each label's place among the sorted classes, or None if some label is not among them."""
    try:
        if len(classes) > FEW_CLASSES:
            places = np.searchsorted(classes[:-1], y)
            compact = places.astype(np.uint8 if len(classes) <= 256 else np.float64)
            return compact if (classes[places] == y).all() else None
        numbers = np.zeros(len(y), np.uint8)
        matched = np.count_nonzero(y == classes[0])
        for place in range(1, len(classes)):
            same = (y == classes[place]).view(np.uint8)
            matched += np.count_nonzero(same)
            numbers += same if place == 1 else same * np.uint8(place)
    except TypeError:
        return None
    return numbers if matched == len(y) else None


def fractions_among(classes: Array) -> list[Any]:
    """The labels that are numbers, but not whole ones."""
    labels = classes.tolist() if classes.dtype.kind in "fO" else []
    return [label for label in labels if isinstance(label, NUMBER_TYPES) and label % 1]


def require_no_shares(classes: Array) -> None:
    if (fractions := fractions_among(classes)) and classes[0] >= 0 and classes[-1] <= 1:
        raise ValueError(
            f"Unknown label type: continuous. y holds shares from 0 to 1, such as "
            f"{fractions[0]}. To fit proportions, give each row twice, labelled 1 "
            "and 0, with its successes and its failures as sample_weight. If these are classes, "
            "pass y as a categorical column."
        )


def _require_discrete(classes: Array, rows: int) -> None:
    if len(classes) > max(2, min(20, rows // 2)) and (fractions := fractions_among(classes)):
        require_no_shares(classes)
        raise ValueError(
            f"Unknown label type: continuous. y has {len(classes)} different values, such as "
            f"{fractions[0]}. Use a regressor, or group the values into classes."
        )


def require_classes(classes: int, rows: int) -> None:
    if classes > max(MOST_LONE_CLASSES, 0.9 * rows):
        raise ValueError(
            f"y has {classes:,} different labels in {rows:,} rows, so it is an identifier or a "
            "number, and no class label. Choose another y, or use a regressor."
        )


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's class number."""
    # Sorting every label would cost more than a pass over X, and a sample nearly always has all.
    classes = _distinct(y[:: len(y) // 256 + 1], y)
    numbers = _numbers(y, classes)
    if numbers is None:
        classes = _distinct(y, y)
        numbers = _numbers(y, classes)
    assert numbers is not None
    _require_discrete(classes, len(y))
    return classes, numbers


def likeliest(scores: Floats) -> Array:
    """The class number with the highest score. One score is the log-odds of the second class."""
    return (scores[:, 0] > 0).view(np.uint8) if scores.shape[1] == 1 else scores.argmax(axis=1)


def require_one_spelling(classes: Array) -> None:
    """ "Yes" and "yes " are a slip, not two classes. "A" and "a" may well be two."""
    words = [label for label in classes.tolist() if isinstance(label, str) and len(label) > 1]
    if pair := two_spellings(words):
        raise ValueError(
            f"y has both {pair[0]!r} and {pair[1]!r}, which differ only in case or spaces. Spell "
            "them alike or, if they are different classes, pass y as a categorical column."
        )


def known_classes(y: Array, classes: Array, weights: Floats | None) -> Array:
    """Each row's number among the classes of a fitted model."""
    numbers = _numbers(y, classes)
    if numbers is not None:
        return numbers
    _require_labels(y)
    places = {label: place for place, label in enumerate(classes.tolist())}
    for row, label in enumerate(y.tolist()):
        if label not in places and (weights is None or weights[row]):
            raise ValueError(f"y has {label!r} at row {row}, but the classes are {list(places)}.")
    return np.array([places.get(label, 0) for label in y.tolist()], np.float64)


def positive_place(classes: Array, pos_label: Any) -> int | None:
    """Which of one or two classes is the positive one. None if the only one is negative."""
    labels = classes.tolist()
    if pos_label is not None:
        if len(labels) > 1 and pos_label not in labels:
            raise ValueError(f"pos_label={pos_label!r} is not one of the labels {labels}.")
        return labels.index(pos_label) if pos_label in labels else None
    words = [label.casefold() if isinstance(label, str) else label for label in labels]
    positive = [place for place, word in enumerate(words) if word in (1, *AFFIRMATIVE)]
    if len(positive) == 1:
        return positive[0]
    if len(words) == 1 and (isinstance(words[0], NUMBER_TYPES) or words[0] in NEGATIVE):
        return None
    raise ValueError(
        f"This score needs to know which class is positive, and the labels {labels} do not say. "
        f"Pass pos_label=, such as pos_label={labels[0]!r}."
    )
