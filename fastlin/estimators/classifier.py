"""What classifiers share: labels, class weights and probabilities."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from fastlin.arrays import Array, Floats
from fastlin.data.intake import labels
from fastlin.data.intake.features import split_target
from fastlin.data.intake.frames import is_declared
from fastlin.data.intake.values import read_column, read_weights
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.source import Part, Source, is_dask
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted
from fastlin.estimators.model import LinearModel
from fastlin.metrics import accuracy_score
from fastlin_ext import codes


class Classifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    class_weight: Any
    classes_: Array
    _class_weights: Floats | None

    def _read_targets(self, design: MemoryRows, y: Any, fitted: Fitted) -> MemoryRows:
        classes, numbers = labels.encode_labels(read_column(y, design.rows))
        fitted["_declared"] = classes.dtype.kind not in "OU" or is_declared(y)
        design.y = numbers[:, None]
        fitted["classes_"] = classes
        return design

    def _weigh(self, design: Rows, fitted: Fitted) -> Rows:
        """Apply the class weights. A class with no weight is no class."""
        classes = fitted["classes_"]
        asked = self.class_weight
        multipliers = None
        if not fitted.pop("_declared", True):
            labels.require_one_spelling(classes)
        totals = design.class_totals(len(classes))
        if asked is not None:
            balanced = isinstance(asked, str) and asked == "balanced"
            if not (balanced or isinstance(asked, Mapping)):
                parameters.refuse("class_weight", "None, 'balanced' or a dict", asked)
            multipliers = labels.class_weights(asked, classes, totals)
            design = design.class_weighted(multipliers)
            totals = totals * multipliers
            multipliers = multipliers[totals > 0]
        fitted |= {"classes_": classes[totals > 0], "_class_weights": multipliers}
        if len(fitted["classes_"]) < 2:
            raise ValueError(
                f"y has only one class with a positive weight: {fitted['classes_'].tolist()}. "
                "A classifier needs samples of at least 2 classes."
            )
        if totals.all():
            return design
        places = np.maximum(np.cumsum(totals > 0) - 1, 0)  # rows of no weight get any number
        return design.derived(
            lambda b: b.with_targets(places.astype(b.labelled.dtype)[labels.as_indices(b.labelled)])
        )

    def _match_targets(self, design: MemoryRows, y: Any) -> MemoryRows:
        numbers = labels.known_classes(read_column(y, design.rows), self.classes_, design.weights)
        design.y = numbers[:, None]
        multipliers = self._class_weights
        return (
            design
            if multipliers is None
            else design.weighted_by(multipliers[labels.as_indices(numbers)])
        )

    def _loss(self, outputs: int) -> int:
        return codes.LOGISTIC if outputs == 1 else codes.SOFTMAX

    def decision_function(self, X: Any) -> Any:
        """The log-odds of the second class or, with more than two, a score for each class."""
        return self._predict(
            X, codes.SCORES, lambda scores: scores.ravel() if scores.shape[1] == 1 else scores
        )

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row."""
        self._require_fitted()
        classes = self.classes_
        return self._predict(X, codes.SCORES, lambda scores: classes.take(labels.likeliest(scores)))

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class, in the order of `classes_`."""
        return self._predict(X, codes.PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`, accurate even where it rounds to 0 or 1."""
        return self._predict(X, codes.LOG_PROBABILITIES)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        X, y = split_target(X, y)
        if not is_dask(X):
            return accuracy_score(y, self.predict(X), sample_weight=sample_weight)
        local = self._for_workers()

        def right_and_all(part: Part) -> Floats:
            weights = read_weights(part[2], part[0].shape[0], all_zero_allowed=True)
            weight = part[0].shape[0] if weights is None else weights.sum()
            return np.array([weight and local.score(*part) * weight, weight], np.float64)

        right, weight = Source.of(X, y, sample_weight).reduce(right_and_all, operator.add)
        return float(right / weight)
