"""What a model or a scaler knows of its columns, and how it reads rows that have them."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from fastlin.arrays import Array, shallow_copy
from fastlin.data.columns import Column
from fastlin.data.intake.features import Encoding, known_features, learn_features, numbered_layout
from fastlin.data.intake.lazy_features import Reader, lazy_layout
from fastlin.data.layout import Layout
from fastlin.data.memory import MemoryRows
from fastlin.data.source import Source
from fastlin.parameters import jobs

_few_numbered = functools.cache(numbered_layout)


def _are_textual(X: Any) -> bool:
    """Only pandas, and Dask after it, allow names that are not."""
    return not hasattr(X, "iloc") or any(
        isinstance(label, str) for label in np.asarray(X.columns, object)
    )


@dataclass
class Columns:
    owner: str  # the estimator's name, for messages
    count: int
    layout: Layout | None  # None for a plain matrix
    textual: bool = True  # whether names are text, as scikit-learn's `feature_names_in_` must be

    @staticmethod
    def learn(
        estimator: Any, X: Any, sample_weight: Any, encoding: Encoding
    ) -> tuple[Columns, MemoryRows]:
        n_jobs = jobs(estimator.n_jobs)
        matrix, layout, weights = learn_features(X, sample_weight, encoding, n_jobs)
        count = len(layout.columns) if layout else matrix.columns
        columns = Columns(type(estimator).__name__, count, layout, not layout or _are_textual(X))
        return columns, MemoryRows(matrix, None, weights, layout.labels if layout else None, n_jobs)

    @staticmethod
    def learn_lazily(estimator: Any, X: Any, source: Source, encoding: Encoding) -> Columns:
        layout = lazy_layout(X, source, encoding)
        return Columns(type(estimator).__name__, X.shape[1], layout, _are_textual(X))

    @staticmethod
    def of(estimator: Any) -> Columns:
        """Those that it was fitted on, or that go with coefficients that were set by hand."""
        columns: Columns | None = estimator.__dict__.get("_columns")
        if columns:
            return columns
        name = type(estimator).__name__
        needed = ["coef_", "intercept_", *["classes_"] * is_classifier(estimator)]
        if lacking := [one for one in needed if one not in estimator.__dict__]:
            by_hand = f", or set {' and '.join(lacking)} too" * (lacking != needed)
            raise NotFittedError(f"This {name} is not fitted yet. Call fit first{by_hand}.")
        count = np.atleast_1d(estimator.coef_).shape[-1]
        if (names := getattr(estimator, "feature_names_in_", None)) is None:
            return Columns(name, count, None)
        return Columns(name, len(names), Layout([Column(str(one)) for one in names], named=True))

    def give_to(self, estimator: Any) -> None:
        estimator._columns, estimator.n_features_in_ = self, self.count
        if self.layout and self.layout.named and self.textual:
            estimator.feature_names_in_ = np.array(self.layout.names, dtype=object)
        else:
            estimator.__dict__.pop("feature_names_in_", None)

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return len(self.layout.owners) if self.layout else self.count

    @property
    def described(self) -> Layout:
        return self.layout or (_few_numbered if self.count < 100 else numbered_layout)(self.count)

    def read(
        self, X: Any, n_jobs: Any, unseen_allowed: bool | Array = False, for_fit: bool = False
    ) -> MemoryRows:
        n_jobs, layout = jobs(n_jobs), self.layout
        matrix = known_features(X, layout, self.count, self.owner, unseen_allowed, n_jobs, for_fit)
        return MemoryRows(matrix, None, None, layout.labels if layout else None, n_jobs)

    def reader(self, unseen_allowed: bool = False) -> Reader:
        """The same for the partitions of Dask input."""
        return Reader(self.layout, self.count, self.owner, unseen_allowed)


def keep_arguments(arguments: dict[str, Any]) -> None:
    """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
    attributes = arguments["self"].__dict__
    attributes.update(arguments)
    del attributes["self"]


def for_workers[Estimator](estimator: Estimator) -> Estimator:
    """A copy that later fits do not change, and that keeps to one thread."""
    local: Any = shallow_copy(estimator)
    local.n_jobs = 1
    local.__dict__.pop("_stream", None)
    return local  # type: ignore[no-any-return]
