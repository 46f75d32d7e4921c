"""What classifiers share: labels, class weights and probabilities."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from fastlin.arrays import Array, Floats
from fastlin.data import labels
from fastlin.data.design import Design
from fastlin.data.features import split_target
from fastlin.data.frames import is_declared
from fastlin.data.intake import read_column
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted
from fastlin.estimators.model import LinearModel
from fastlin.metrics import accuracy_score
from fastlin_ext import codes


class Classifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    class_weight: Any
    classes_: Array
    _class_weights: Floats | None

    def _read_targets(self, design: Design, y: Any, fitted: Fitted) -> Design:
        classes, numbers = labels.encode_labels(read_column(y, design.rows))
        if classes.dtype.kind in "OU" and not is_declared(y):
            labels.require_one_spelling(classes)
        design.y, fitted["classes_"] = numbers[:, None], classes
        return design

    def _weigh(self, design: Design, fitted: Fitted) -> Design:
        """Apply the class weights. A class with no weight is no class."""
        assert design.y is not None
        classes, asked, multipliers = fitted["classes_"], self.class_weight, None
        totals = design.class_totals(len(classes))
        if asked is not None:
            if not isinstance(asked, Mapping) and not (
                isinstance(asked, str) and asked == "balanced"
            ):
                parameters.refuse("class_weight", "None, 'balanced' or a dict", asked)
            multipliers = labels.class_weights(asked, classes, totals)
            design, totals = _labelled(design, design.y[:, 0], multipliers), totals * multipliers
            multipliers = multipliers[totals > 0]
        assert design.y is not None
        kept, numbers = labels.drop_weightless(classes, design.y[:, 0], totals)
        fitted |= {"classes_": kept, "_class_weights": multipliers}
        return design if len(kept) == len(classes) else design.with_targets(numbers[:, None])

    def _match_targets(self, design: Design, y: Any) -> Design:
        numbers = labels.known_classes(read_column(y, design.rows), self.classes_, design.weights)
        return _labelled(design, numbers, self._class_weights)

    def _loss(self, outputs: int) -> int:
        return codes.LOGISTIC if outputs == 1 else codes.SOFTMAX

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class or, with more than two, a score for each class."""
        scores = self._predict(X, codes.SCORES)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        scores = self.decision_function(X)
        places = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(places)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self._predict(X, codes.PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, accurate even where it rounds to 0 or 1."""
        return self._predict(X, codes.LOG_PROBABILITIES)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        X, y = split_target(X, y)
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)


def _labelled(design: Design, numbers: Array, multipliers: Floats | None) -> Design:
    design.y = numbers[:, None]
    if multipliers is None:
        return design
    return design.weighted_by(multipliers[labels.as_indices(numbers)])
