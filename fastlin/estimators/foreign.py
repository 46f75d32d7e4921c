"""For scores and fits that go through public methods: copies of rows, and scorers."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.metrics import get_scorer

from fastlin.arrays import Array, as_indices, is_sparse
from fastlin.data.intake.containers import is_series, is_table, plain_column
from fastlin.data.intake.frames import Frame
from fastlin.data.intake.labels import encode_labels, known_classes
from fastlin.data.intake.values import as_array, read_weights
from fastlin.metrics.checks import read_rows
from fastlin.selection.scoring import CLASSIFICATION, class_score
from fastlin.selection.splitters import Params


def take_rows(data: Any, rows: Array) -> Any:
    if is_table(data):
        return Frame(data).take(rows)
    if nw.dependencies.is_pandas_series(data) or is_series(data):
        return nw.from_native(plain_column(data), series_only=True)[rows].to_native()
    return (data.tocsr() if is_sparse(data) else as_array(data, "data"))[rows]


def take_params(params: Params, rows: Array, count: int) -> Params:
    """Those that have an entry for each of the `count` rows are cut down to these."""

    def is_by_row(value: Any) -> bool:
        return not isinstance(value, str | dict) and np.shape(value)[:1] == (count,)

    return {key: take_rows(v, rows) if is_by_row(v) else v for key, v in params.items()}


@dataclass
class ClassScorer:
    """A named score of any fitted classifier, whatever its labels and whichever it has not seen."""

    name: str
    classes: Array  # of all the rows, sorted
    pos_label: Any

    def __post_init__(self) -> None:
        class_score(self.name, self.classes, self.pos_label)  # whose errors are no fold's fault

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        own, truth = encode_labels(read_rows(y, "y"))
        classes = np.union1d(self.classes, own)
        score = class_score(self.name, classes, self.pos_label)
        truth, fitted = np.searchsorted(classes, own)[as_indices(truth)], None
        by_scores = score.needs == "scores" or (score.needs == "ranks" and len(classes) == 2)
        if score.needs == "classes":
            guess = as_indices(known_classes(np.ravel(model.predict(X)), classes, None))
        elif by_scores and hasattr(model, "decision_function"):
            guess = np.reshape(model.decision_function(X), (len(truth), -1))
        else:
            guess = model.predict_proba(X)
            guess = guess[:, -1:] if by_scores and len(classes) == 2 else guess
        if not np.array_equal(model.classes_, classes):
            fitted = np.searchsorted(classes, model.classes_)
        weights = read_weights(sample_weight, len(truth))
        return score(truth, guess, weights, classes, fitted)

    def get_metadata_routing(self) -> Any:
        return get_scorer("accuracy").get_metadata_routing()


def positive_label(model: Any, given: Any) -> Any:
    """The one that the caller gave, or else the model's own."""
    return getattr(model, "pos_label", None) if given is None else given


def scorer_for(scoring: Any, classes: Array | None, pos_label: Any = None) -> Any:
    """`classes` is None if y does not hold labels."""
    if classes is not None and isinstance(scoring, str) and scoring in CLASSIFICATION:
        return ClassScorer(scoring, classes, pos_label)
    return get_scorer(scoring)
