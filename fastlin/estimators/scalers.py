"""The three scalings, as transformers."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from fastlin.arrays import Array, Floats, is_sparse
from fastlin.data.columns import Column
from fastlin.data.intake.features import Encoding
from fastlin.data.intake.lazy_features import Reader
from fastlin.data.intake.scipy_input import checked_csr
from fastlin.data.intake.values import read_weights
from fastlin.data.partitioned import survey
from fastlin.data.rows import Rows
from fastlin.data.source import Source, is_dask, map_rows
from fastlin.data.summaries import ColumnSummary, Scaling, by_deviation, by_max, by_range
from fastlin.estimators import parameters
from fastlin.estimators.base import Estimator, Fitted
from fastlin.estimators.reference import documented
from fastlin_ext.codes import HIGHEST


class Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """NaN is left out of the statistics and kept in the output. Input is never changed."""

    mean_: Floats | None
    scale_: Floats | None
    n_samples_seen_: Any
    _summary: ColumnSummary
    _private_state = (*Estimator._private_state, "_summary")

    def _attributes(self, summary: ColumnSummary) -> dict[str, Any]:
        raise NotImplementedError

    def _centres(self) -> bool:
        return False

    def _require_dense_to_centre(self, X: Any) -> None:
        if self._centres() and is_sparse(X):
            raise ValueError(
                "Cannot center sparse matrices, as that would fill them. Use MaxAbsScaler, "
                "StandardScaler(with_mean=False), or a model's own scaling= parameter."
            )

    def _learn(self, summary: ColumnSummary, fitted: Fitted, weighted: bool) -> Self:
        seen = summary.weight if weighted else _as_counts(summary.weight)
        same = (seen == seen[0]).all()
        fitted |= {"_summary": summary, "n_samples_seen_": seen[0] if same else seen}
        self._commit(fitted | self._attributes(summary))
        return self

    @np.errstate(all="ignore")  # the summary checks its own range
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's statistics. A row of weight k counts as k copies of it."""
        self._require_dense_to_centre(X)
        design: Rows
        if is_dask(X):
            source = Source.of(X, None, sample_weight)
            reader, fitted = self._new_reader(X, source, Encoding(numbers_only=True))
            design = _surveyed(source, reader)
        else:
            design, fitted = self._new_features(X, sample_weight, Encoding(numbers_only=True))
        return self._learn(design.summary(), fitted, sample_weight is not None)

    @np.errstate(all="ignore")
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already seen. The result equals one `fit` on all of them."""
        if not hasattr(self, "_summary"):
            return self.fit(X, y, sample_weight)
        self._require_dense_to_centre(X)
        design: Rows
        if is_dask(X):
            design = _surveyed(Source.of(X, None, sample_weight), self._known_reader())
        else:
            design = block = self._known_features(X, for_fit=True)
            block.weights = read_weights(sample_weight, block.rows, all_zero_allowed=True)
        summary = self._summary.merged(design.summary())
        design.require_range(summary)
        return self._learn(summary, {}, sample_weight is not None)

    def _scaling(self) -> Scaling:
        def full(values: Floats | None, default: float) -> Floats:
            return np.full(self.n_features_in_, default if values is None else values, np.float64)

        return Scaling(full(self.mean_ if self._centres() else None, 0.0), full(self.scale_, 1.0))

    def _require_consistent(self) -> None:
        super()._require_consistent()
        shape, layout = self._scaling().scale.shape, self._layout
        plain = not layout or all(column == Column(column.name) for column in layout.columns)
        shapes = self._summary.shift.shape, self._summary.table.shape
        if not plain or shapes != (shape, (HIGHEST + 1, *shape)):
            raise ValueError("its statistics do not match n_features_in_")

    def _lazily(self, X: Any, undo: bool) -> Any:
        """A Dask array for an array, and a Dask data frame for a data frame."""
        self._require_fitted()
        local = self._for_workers()
        table = hasattr(X, "columns")
        single = all(dtype == np.float32 for dtype in (X.dtypes if table else [X.dtype]))
        example = np.empty((0, self.n_features_in_), np.float32 if single else np.float64)
        names = (
            self._layout.names
            if self._layout and self._layout.named
            else getattr(X, "columns", None)
        )

        def like(part: Any, values: Any) -> Any:
            return type(part)(values, index=part.index, columns=names) if table else values

        return map_rows(
            X, lambda part: like(part, local._rescale(part, undo)), like(X._meta, example)
        )

    def _limited(self, scaled: Any) -> Any:
        return scaled

    def _rescale(self, X: Any, undo: bool) -> Any:
        if is_dask(X):
            return self._lazily(X, undo)
        scaled = self._rescale_in_memory(X, undo)
        return scaled if undo else self._limited(scaled)

    def _rescale_in_memory(self, X: Any, undo: bool) -> Any:
        self._require_dense_to_centre(X)
        design = self._known_features(X)
        if not is_sparse(X):
            return design.rescaled(self._scaling(), undo)
        design.require_finite(nan_allowed=True)
        matrix = checked_csr(X).astype(X.dtype if X.dtype == np.float32 else np.float64)
        scales = self._scaling().scale[matrix.indices]
        (np.multiply if undo else np.divide)(matrix.data, scales, out=matrix.data)
        return matrix.tocsc() if X.format == "csc" else matrix

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Scale X into a new array: float32 for float32 input, and float64 otherwise."""
        return self._rescale(X, undo=False)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return scaled values to their original units."""
        return self._rescale(X, undo=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = not self._centres()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _surveyed(source: Source, reader: Reader) -> Rows:
    return survey(
        source, lambda part: (reader(part), {}), moments=False, summary=True, sample=False
    )[0]


def _as_counts(weight: Floats) -> Array:
    return weight.astype(np.int64) if (weight == np.floor(weight)).all() else weight


def _extreme(summary: ColumnSummary, values: Floats) -> Floats:
    return np.where(summary.weight > 0, values, np.nan)


@documented
class MaxAbsScaler(Scaler):
    """x / max|x|, which lies in [-1, 1] for the rows that were fitted.

    Parameters
    ----------
    copy : bool
        Needless: the input is never changed.
    clip : bool
        Keep the transformed values of new rows within [-1, 1] too.
    {n_jobs}

    Attributes
    ----------
    max_abs_, scale_ : arrays of shape (n_features,)
        The largest magnitude, and the divisor: the same, or 1 for a column of zeros.
    n_samples_seen_ : number, or an array if columns differ in their NaNs
    """

    def __init__(self, *, copy: bool = True, clip: bool = False, n_jobs: int | None = None) -> None:
        self._keep(locals())

    def _attributes(self, summary: ColumnSummary) -> dict[str, Any]:
        parameters.flag("clip", self.clip)
        largest = _extreme(summary, np.maximum(-summary.lowest, summary.highest))
        return {"max_abs_": largest, "scale_": by_max(summary).scale}

    def _limited(self, scaled: Any) -> Any:
        if self.clip:
            values = scaled.data if is_sparse(scaled) else scaled
            np.clip(values, -1, 1, out=values)
        return scaled


@documented
class MeanNormalizer(Scaler):
    """(x - mean) / (max - min). A constant column becomes zeros.

    Parameters
    ----------
    {n_jobs}

    Attributes
    ----------
    mean_, data_min_, data_max_, scale_ : arrays of shape (n_features,)
        `scale_` is the range, or 1 for a constant column.
    n_samples_seen_ : number, or an array if columns differ in their NaNs
    """

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self._keep(locals())

    def _attributes(self, summary: ColumnSummary) -> dict[str, Any]:
        return {
            "mean_": summary.mean,
            "data_min_": _extreme(summary, summary.lowest),
            "data_max_": _extreme(summary, summary.highest),
            "scale_": by_range(summary).scale,
        }

    def _centres(self) -> bool:
        return True


@documented
class StandardScaler(Scaler):
    """The z-score, (x - mean) / standard deviation. A constant column becomes zeros.

    Parameters
    ----------
    copy : bool
        Needless: the input is never changed.
    with_mean, with_std : bool
        Whether to subtract the mean, and whether to divide by the deviation.
    {n_jobs}

    Attributes
    ----------
    mean_, var_, scale_ : arrays of shape (n_features,), or None where switched off
        The variance divides by m. `scale_` is its root, or 1 for a constant column.
    n_samples_seen_ : number, or an array if columns differ in their NaNs
    """

    def __init__(
        self,
        *,
        copy: bool = True,
        with_mean: bool = True,
        with_std: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _attributes(self, summary: ColumnSummary) -> dict[str, Any]:
        with_mean = parameters.flag("with_mean", self.with_mean)
        with_std = parameters.flag("with_std", self.with_std)
        return {
            "mean_": summary.mean if with_mean or with_std else None,
            "var_": np.maximum(summary.variance, 0.0) if with_std else None,
            "scale_": by_deviation(summary).scale if with_std else None,
        }

    def _centres(self) -> bool:
        return bool(self.with_mean)
