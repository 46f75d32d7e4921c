"""What classifiers share: labels, class weights and scores."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from fastlin import parameters
from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.intake import labels
from fastlin.data.intake.features import split_target
from fastlin.data.intake.frames import is_declared
from fastlin.data.intake.offsets import NO_OFFSETS
from fastlin.data.intake.values import read_column, read_weights
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.source import Part, Source, is_dask
from fastlin.data.target import Target
from fastlin.estimators.base import Data, LinearModel
from fastlin.estimators.columns import Columns, for_workers
from fastlin.families.base import Family
from fastlin.families.categorical import categorical
from fastlin.metrics import accuracy_score
from fastlin.solvers.solution import Coefficients
from fastlin_ext import codes


def _flat_if_single(scores: Floats) -> Floats:
    return scores.ravel() if scores.shape[1] == 1 else scores


def predict_proba(self: LinearModel, X: Any, *, offset: Any = None) -> Any:
    """The probability of each class, in the order of `classes_`."""
    return self._predict(X, codes.PROBABILITIES, given=self._given(offset, None))


def predict_log_proba(self: LinearModel, X: Any, *, offset: Any = None) -> Any:
    """The logarithms of `predict_proba`, accurate even where it rounds to 0 or 1."""
    return self._predict(X, codes.LOG_PROBABILITIES, given=self._given(offset, None))


class Classifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    class_weight: Any
    classes_: Array
    _kind = staticmethod(categorical)
    _unpenalised = "LogisticRegression(alpha=0)"

    def _read_target(self, rows: MemoryRows, y: Any) -> Target:
        classes, numbers = labels.encode_labels(read_column(y, rows.count))
        rows.y = numbers[:, None]
        return Target(True, classes, classes.dtype.kind not in "OUf" or is_declared(y))

    def _match_target(self, rows: MemoryRows, y: Any) -> MemoryRows:
        classes = np.asarray(self.classes_)
        numbers = labels.known_classes(read_column(y, rows.count), classes, rows.weights)
        rows.y, multipliers = numbers[:, None], self._class_weights
        return rows if multipliers is None else rows.weighted_by(multipliers[as_indices(numbers)])

    def _family(self, data: Data) -> Family:
        classes, asked = data.target.classes, self.class_weight
        assert classes is not None
        labels.require_classes(len(classes), data.rows.count)
        if not data.target.declared:
            labels.require_one_spelling(classes)
            labels.require_no_shares(classes)
        if not (
            asked is None
            or isinstance(asked, Mapping)
            or (isinstance(asked, str) and asked == "balanced")
        ):
            parameters.refuse("class_weight", "None, 'balanced' or a dict", asked)
        return self._kind(classes, asked)

    def _fitted_family(self) -> Family:
        return categorical(np.asarray(self.classes_))

    def _hold(self, coefficients: Coefficients, data: Data, family: Family) -> None:
        assert family.classes is not None
        self.coef_, self.intercept_ = coefficients.coef, coefficients.intercept
        self.classes_, self._class_weights = family.classes, family.class_weights
        data.columns.give_to(self)

    def _coefficients(self, rows: Rows | None = None) -> Coefficients:
        found, classes = super()._coefficients(rows), len(self.classes_)
        if len(found.coef) != (classes if classes > 2 else 1):
            raise ValueError(
                f"coef_ has {len(found.coef)} rows, but there are {classes} classes_. It needs one "
                "row for two classes, and otherwise a row for each."
            )
        return found

    def decision_function(self, X: Any, *, offset: Any = None) -> Any:
        """The score of the second class or, with more than two, a score for each class.

        For a logistic model, the former is the log-odds.
        """
        return self._predict(X, codes.SCORES, _flat_if_single, self._given(offset, None))

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """The class with the highest score in each row."""
        Columns.of(self)
        classes, given = np.asarray(self.classes_), self._given(offset, None)
        return self._predict(X, codes.SCORES, lambda s: classes.take(labels.likeliest(s)), given)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The accuracy."""
        X, y = split_target(X, y)
        if not is_dask(X):
            return accuracy_score(y, self.predict(X, offset=offset), sample_weight=sample_weight)
        X, given = self._with_offsets(X, self._given(offset, None))
        local = for_workers(self)
        local._offsets = NO_OFFSETS

        def right_and_all(part: Part) -> Floats:
            weights = read_weights(part[2], part[0].shape[0], all_zero_allowed=True)
            weight = part[0].shape[0] if weights is None else weights.sum()
            return np.array(
                [weight and local.score(*part[:3], offset=part[3]) * weight, weight], np.float64
            )

        right, weight = Source.of(X, y, sample_weight, *given).reduce(right_and_all, operator.add)
        return float(right / weight)
