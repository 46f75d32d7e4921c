"""The three scalings, as transformers."""

import functools
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from fastlin import parameters
from fastlin.arrays import Array, Floats, is_sparse
from fastlin.data.intake.containers import is_table
from fastlin.data.intake.features import Encoding
from fastlin.data.intake.frames import Frame
from fastlin.data.intake.lazy_features import Reader
from fastlin.data.intake.scipy_input import checked_csr
from fastlin.data.intake.values import read_weights
from fastlin.data.partitioned import survey
from fastlin.data.rows import Rows
from fastlin.data.source import Source, is_dask, map_rows
from fastlin.data.summaries import ColumnSummary, Scaling, by_deviation, by_max, by_range
from fastlin.data.target import Target
from fastlin.estimators.columns import Columns, for_workers, keep_arguments
from fastlin.estimators.reference import documented


class Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """NaN is left out of the statistics and kept in the output. Input is never changed."""

    mean_: Floats | None
    scale_: Floats | None
    n_samples_seen_: Any
    _summary: ColumnSummary
    _columns: Columns

    def _record(self, summary: ColumnSummary) -> None:
        """Set the fitted attributes, once the parameters have been checked."""
        raise NotImplementedError

    def _centres(self) -> bool:
        return False

    def _require_dense_to_centre(self, X: Any) -> None:
        if self._centres() and is_sparse(X):
            raise ValueError(
                "Cannot center sparse matrices, as that would fill them. Use MaxAbsScaler, "
                "StandardScaler(with_mean=False), or a model's own scaling= parameter."
            )

    def _learn(self, summary: ColumnSummary, columns: Columns, weighted: bool) -> Self:
        seen = summary.weight if weighted else _as_counts(summary.weight)
        self._record(summary)
        self._summary, self.n_samples_seen_ = summary, seen[0] if (seen == seen[0]).all() else seen
        columns.give_to(self)
        return self

    @np.errstate(all="ignore")  # the summary checks its own range
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's statistics. A row of weight k counts as k copies of it."""
        self._require_dense_to_centre(X)
        rows: Rows
        if is_dask(X):
            source = Source.of(X, None, sample_weight)
            columns = Columns.learn_lazily(self, X, source, Encoding(numbers_only=True))
            rows = _surveyed(source, columns.reader())
        else:
            columns, rows = Columns.learn(self, X, sample_weight, Encoding(numbers_only=True))
        return self._learn(rows.summary(), columns, sample_weight is not None)

    @np.errstate(all="ignore")
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those already seen. The result equals one `fit` on all of them."""
        if not hasattr(self, "_summary"):
            return self.fit(X, y, sample_weight)
        self._require_dense_to_centre(X)
        rows: Rows
        if is_dask(X):
            rows = _surveyed(Source.of(X, None, sample_weight), self._columns.reader())
        else:
            rows = block = self._columns.read(X, self.n_jobs, for_fit=True)
            block.weights = read_weights(sample_weight, block.count, all_zero_allowed=True)
        summary = self._summary.merged(rows.summary())
        rows.require_range(summary)
        return self._learn(summary, self._columns, sample_weight is not None)

    def _scaling(self) -> Scaling:
        def full(values: Floats | None, default: float) -> Floats:
            return np.full(self._columns.count, default if values is None else values, np.float64)

        return Scaling(full(self.mean_ if self._centres() else None, 0.0), full(self.scale_, 1.0))

    def _require_training_order(self, X: Any) -> None:
        """The output has that order, so writing it back into another would swap columns."""
        if type(X) is np.ndarray or not is_table(X):
            return
        layout = self._columns.described
        if list(places := layout.places_in(Frame(X))) != sorted(places):
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order: {layout.names[:20]}. Select the columns of X in that order."
            )

    def _lazily(self, X: Any, undo: bool) -> Any:
        """A Dask array for an array, and a Dask data frame for a data frame."""
        layout, local = Columns.of(self).described, for_workers(self)
        table = hasattr(X, "columns")
        self._require_training_order(X._meta)
        single = all(dtype == np.float32 for dtype in (X.dtypes if table else [X.dtype]))
        example = np.empty((0, self._columns.count), np.float32 if single else np.float64)
        names = X.columns[list(layout.places_in(Frame(X._meta)))] if table else None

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
        rows = Columns.of(self).read(X, self.n_jobs)
        self._require_training_order(X)
        if not is_sparse(X):
            return rows.rescaled(self._scaling(), undo)
        rows.require_finite(nan_allowed=True)
        matrix = checked_csr(X).astype(X.dtype if X.dtype == np.float32 else np.float64)
        matrix.sum_duplicates()  # `clip` is for their sum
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


def _lazy_on_dask(method: Any) -> Any:
    """scikit-learn has wrapped the method for `set_output`, which would collect Dask input."""

    @functools.wraps(method)
    def either(self: Scaler, X: Any, *arguments: Any, **options: Any) -> Any:
        return (method.__wrapped__ if is_dask(X) else method)(self, X, *arguments, **options)

    return either


for _name in "transform", "fit_transform":
    setattr(Scaler, _name, _lazy_on_dask(getattr(Scaler, _name)))


def _surveyed(source: Source, reader: Reader) -> Rows:
    return survey(source, lambda part: (reader(part), Target()), summary=True)[0]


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
        keep_arguments(locals())

    def _record(self, summary: ColumnSummary) -> None:
        parameters.flag("clip", self.clip)
        self.max_abs_ = _extreme(summary, np.maximum(-summary.lowest, summary.highest))
        self.scale_ = by_max(summary).scale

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
        keep_arguments(locals())

    def _record(self, summary: ColumnSummary) -> None:
        self.data_min_ = _extreme(summary, summary.lowest)
        self.data_max_ = _extreme(summary, summary.highest)
        self.mean_, self.scale_ = summary.mean, by_range(summary).scale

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
        keep_arguments(locals())

    def _record(self, summary: ColumnSummary) -> None:
        with_mean = parameters.flag("with_mean", self.with_mean)
        with_std = parameters.flag("with_std", self.with_std)
        self.mean_ = summary.mean if with_mean or with_std else None
        self.var_ = np.maximum(summary.variance, 0.0) if with_std else None
        self.scale_ = by_deviation(summary).scale if with_std else None

    def _centres(self) -> bool:
        return bool(self.with_mean)
