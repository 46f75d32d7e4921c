"""The three scalings, as transformers."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from fastlin.arrays import Array, Floats
from fastlin.data.design import Design
from fastlin.data.intake import read_weights
from fastlin.data.summaries import Scaling, Summary, by_deviation, by_max, by_range
from fastlin.estimators import parameters
from fastlin.estimators.base import Estimator


class Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """NaN is left out of the statistics and kept in the output. Input is never changed."""

    scale_: Floats | None
    n_samples_seen_: Any
    _summary: Summary

    def _attributes(self, summary: Summary) -> dict[str, Any]:
        raise NotImplementedError

    def _centre(self) -> Floats | None:
        return None

    def _learn(self, design: Design, summary: Summary) -> Self:
        seen = summary.weight if design.weights is not None else _as_counts(summary.weight)
        same = (seen == seen[0]).all()
        fitted = {"_summary": summary, "n_samples_seen_": seen[0] if same else seen}
        self._commit(design, fitted | self._attributes(summary))
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's statistics. A row of weight k counts as k copies of it."""
        design = self._new_features(X)
        design.weights = read_weights(sample_weight, design.rows)
        return self._learn(design, design.summary())

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already seen. The result equals one `fit` on all of them."""
        if not hasattr(self, "_summary"):
            return self.fit(X, y, sample_weight)
        design = self._known_features(X)
        design.weights = read_weights(sample_weight, design.rows, all_zero_allowed=True)
        summary = self._summary.merged(design.summary())
        design.require_range(summary)
        design.names = getattr(self, "feature_names_in_", None)
        return self._learn(design, summary)

    def _rescale(self, X: Any, undo: bool) -> Array:
        design = self._known_features(X)

        def full(values: Floats | None, default: float) -> Floats:
            return np.full(design.columns, default if values is None else values, np.float64)

        return design.rescaled(Scaling(full(self._centre(), 0.0), full(self.scale_, 1.0)), undo)

    def transform(self, X: Any, copy: bool | None = None) -> Array:
        """Scale X into a new array: float32 for float32 input, and float64 otherwise."""
        return self._rescale(X, undo=False)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Array:
        """Return scaled values to their original units."""
        return self._rescale(X, undo=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _as_counts(weight: Floats) -> Array:
    return weight.astype(np.int64) if (weight == np.floor(weight)).all() else weight


def _extreme(summary: Summary, values: Floats) -> Floats:
    return np.where(summary.weight > 0, values, np.nan)


class MaxAbsScaler(Scaler):
    """x / max|x|, which lies in [-1, 1] for the rows that were fitted.

    Parameters
    ----------
    copy : bool
        Needless: the input is never changed.
    clip : bool
        Keep the transformed values of new rows within [-1, 1] too.
    n_jobs : int or None
        The number of threads. None uses every core that the process may use.

    Attributes
    ----------
    max_abs_, scale_ : arrays of shape (n_features,)
        The largest magnitude, and the divisor: the same, or 1 for a column of zeros.
    n_samples_seen_ : number, or an array if columns differ in their NaNs
    """

    def __init__(self, *, copy: bool = True, clip: bool = False, n_jobs: int | None = None) -> None:
        self._keep(locals())

    def _attributes(self, summary: Summary) -> dict[str, Any]:
        parameters.flag("clip", self.clip)
        largest = _extreme(summary, np.maximum(-summary.lowest, summary.highest))
        return {"max_abs_": largest, "scale_": by_max(summary).scale}

    def transform(self, X: Any, copy: bool | None = None) -> Array:
        """Scale X into a new array: float32 for float32 input, and float64 otherwise."""
        scaled = self._rescale(X, undo=False)
        return np.clip(scaled, -1, 1, out=scaled) if self.clip else scaled


class MeanNormalizer(Scaler):
    """(x - mean) / (max - min). A constant column becomes zeros.

    Parameters
    ----------
    n_jobs : int or None
        The number of threads. None uses every core that the process may use.

    Attributes
    ----------
    mean_, data_min_, data_max_, scale_ : arrays of shape (n_features,)
        `scale_` is the range, or 1 for a constant column.
    n_samples_seen_ : number, or an array if columns differ in their NaNs
    """

    mean_: Floats

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self._keep(locals())

    def _attributes(self, summary: Summary) -> dict[str, Any]:
        return {
            "mean_": summary.mean,
            "data_min_": _extreme(summary, summary.lowest),
            "data_max_": _extreme(summary, summary.highest),
            "scale_": by_range(summary).scale,
        }

    def _centre(self) -> Floats:
        return self.mean_


class StandardScaler(Scaler):
    """The z-score, (x - mean) / standard deviation. A constant column becomes zeros.

    Parameters
    ----------
    copy : bool
        Needless: the input is never changed.
    with_mean, with_std : bool
        Whether to subtract the mean, and whether to divide by the deviation.
    n_jobs : int or None
        The number of threads. None uses every core that the process may use.

    Attributes
    ----------
    mean_, var_, scale_ : arrays of shape (n_features,), or None where switched off
        The variance divides by m. `scale_` is its root, or 1 for a constant column.
    n_samples_seen_ : number, or an array if columns differ in their NaNs
    """

    mean_: Floats | None

    def __init__(
        self,
        *,
        copy: bool = True,
        with_mean: bool = True,
        with_std: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _attributes(self, summary: Summary) -> dict[str, Any]:
        with_mean = parameters.flag("with_mean", self.with_mean)
        with_std = parameters.flag("with_std", self.with_std)
        return {
            "mean_": summary.mean if with_mean or with_std else None,
            "var_": np.maximum(summary.variance, 0.0) if with_std else None,
            "scale_": by_deviation(summary).scale if with_std else None,
        }

    def _centre(self) -> Floats | None:
        return self.mean_ if self.with_mean else None
