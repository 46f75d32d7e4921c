"""The questions that solvers ask of rows, whether those are in memory or on a cluster.

Each is a pass: a task runs on blocks of rows, and what they return is merged in a fixed order.
A holder of rows says how to do that (`reduce`) and how to change every block (`derived`).
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.precision import merge_digits, rounded_to_float32
from fastlin.data.summaries import (
    ColumnSummary,
    Moments,
    Scaling,
    Spread,
    by_deviation,
    merge_tables,
    scale_by,
)
from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import Dense
from fastlin.matrix.losses import Loss
from fastlin_ext.codes import SOFTMAX
lazy from fastlin.data.memory import MemoryRows


def _add_precisely(first: Floats, second: Floats) -> Floats:
    """Add numbers that are each a high and a low part (Knuth's two-sum)."""
    high = first[0] + second[0]
    taken = high - first[0]
    lost = (first[0] - (high - taken)) + (second[0] - taken)
    return np.array([high, lost + first[1] + second[1]])


class Rows(ABC):
    """X, with y as one column a target (or one of class numbers), weights and an offset.

    Column statistics and shifts cover the columns of X and then those of y.
    """

    X: Matrix  # all the rows if they are in memory; otherwise none, to show how they are stored
    count: int
    columns: int
    names: Sequence[str | int] | None
    has_offset: bool
    slow_to_read = False
    inherited_rounding: Floats | None = None  # of each column, if these rows stand for others
    _summary: ColumnSummary | None = None
    _moments: Moments | None = None
    _totals: Floats | None = None
    _features: Rows | None = None

    @property
    @abstractmethod
    def targets(self) -> int: ...

    @property
    def at_hand(self) -> MemoryRows | None:
        """These rows, if single ones can be read at will."""
        return None

    @abstractmethod
    def reduce[Result](
        self,
        task: Callable[[MemoryRows], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
        effort: float = 1.0,
        size: int = 0,
    ) -> Result:
        """One pass, which costs about `effort` loss passes and returns about `size` numbers."""

    @abstractmethod
    def derived(self, change: Callable[[MemoryRows], MemoryRows]) -> Rows:
        """The rows that `change` makes of each block."""

    @abstractmethod
    def weighted_by(self, factors: Array) -> Rows:
        """With each row's weight multiplied by its factor."""

    def _measure_summary(self) -> ColumnSummary:
        return self.reduce(lambda block: block.summary(), ColumnSummary.merged)

    def _measure_moments(self) -> Moments:
        return self.reduce(lambda block: block.moments(), Moments.merged)

    def sampling_stride(self, wanted: int) -> int:
        """The stride between sampled rows, given the one that would suit a solver."""
        return 1

    def sample(self, stride: int, totals: Floats | None) -> Rows | None:
        """About one row in `stride`, and more of classes with small `totals`; or None."""
        return None

    # Other rows

    def features(self) -> Rows:
        """X and the weights alone. The targets that are taken from these rows share them."""
        if self._features is None:
            self._features = self.derived(lambda block: block.alone())
            self._features.inherited_rounding = self.inherited_rounding
        return self._features

    @property
    def shares_moments(self) -> bool:
        """Whether those of X are known from other targets."""
        return bool(self._features and self._features._moments)

    def labels_alone(self) -> Rows:
        """Without X."""
        return self.derived(lambda block: block.with_features(Dense(np.empty((block.count, 0)))))

    def take_targets(self, targets: Array) -> Rows:
        taken = self.derived(lambda block: block.with_targets(block.labelled[:, targets]))
        taken._features, taken.inherited_rounding = self.features(), self.inherited_rounding
        kept = np.append(np.arange(self.columns), self.columns + targets)
        taken._moments = self._moments and self._moments.part(kept)
        return taken

    def take_columns(self, columns: Array) -> Rows:
        labels = [self.names[j] for j in columns.tolist()] if self.names else columns.tolist()
        taken = self.derived(
            lambda block: block.with_features(block.X.take_columns(columns, block.threads), labels)
        )
        if self.inherited_rounding is not None:
            taken.inherited_rounding = self.inherited_rounding[columns]
        kept = np.append(columns, np.arange(self.columns, self.columns + self.targets))
        taken._moments, taken._totals = self._moments and self._moments.part(kept), self._totals
        return taken

    def class_weighted(self, multipliers: Floats) -> Rows:
        weighted = self.derived(
            lambda block: block.weighted_by(multipliers[as_indices(block.labelled[:, 0])])
        )
        weighted._totals = None if self._totals is None else self._totals * multipliers
        return weighted

    # Sizes

    def work(self) -> float:
        """What a loss pass costs."""
        return self.count * self.X.row_work()

    def total_weight(self) -> float:
        if self._moments:
            return float(self._moments.weight)
        if self._totals is not None:
            return float(self._totals.sum())
        return self.reduce(lambda block: block.total_weight())

    def weighted_count(self) -> int:
        """How many rows have any weight."""
        return self.reduce(
            lambda b: b.count if b.weights is None else int(np.count_nonzero(b.weights)), effort=0
        )

    def class_totals(self, classes: int) -> Floats:
        """The weight of each class."""

        def task(block: MemoryRows) -> Floats:
            numbers = block.labelled[:, 0]
            if classes == 2 and block.weights is None:
                second = np.count_nonzero(numbers)
                return np.array([len(numbers) - second, second], np.float64)
            return np.bincount(as_indices(numbers), block.weights, classes).astype(np.float64)

        if self._totals is None:
            self._totals = self.reduce(task, effort=0)
        return self._totals

    def rounded_to_float32(self) -> Array:
        """Which columns have lost the digits that float32 cannot hold."""
        return rounded_to_float32(self.reduce(lambda block: block.digits(), merge_digits, 0))

    # Column statistics

    def know(
        self,
        moments: Moments | None,
        summary: ColumnSummary | None = None,
        totals: Floats | None = None,
    ) -> None:
        """Take statistics that were merged from those of parts."""
        self._moments, self._summary, self._totals = moments, summary, totals

    @property
    def known(self) -> tuple[Moments | None, ColumnSummary | None]:
        """The statistics that need no further pass."""
        return self._moments, self._summary

    def summary(self) -> ColumnSummary:
        self._summary = self._summary or self._measure_summary()
        return self._summary

    def moments(self) -> Moments:
        self._moments = self._moments or self._measure_moments()
        return self._moments

    def spread(self) -> Spread:
        """Means and variances, from a pass that has already run if there is one."""
        return self._moments or self.summary()

    def rough_deviations(self) -> Floats:
        """Of the columns of X: exact if they are known or cheap, and otherwise from a sample."""
        spread = self._moments or self._summary or (self._features and self._features._moments)
        with np.errstate(all="ignore"):
            return (spread or self._stand_in().features().summary()).deviation[: self.columns]

    def _stand_in(self) -> Rows:
        return self.sample(self.count, None) or self

    def scaling(self, name: str | None, centred: bool = True) -> Scaling:
        """The columns' scaling that `scaling=name` asks for."""
        zeros = np.zeros(self.columns)
        if name is None:
            return Scaling(zeros, zeros + 1.0)
        found = by_deviation(self.spread()) if name == "zscore" else scale_by(name, self.summary())
        return Scaling(
            found.centre[: self.columns] if centred else zeros, found.scale[: self.columns]
        )

    def table(self, shift: Floats) -> Floats:
        """The table of a `ColumnSummary` about `shift`."""

        def task(block: MemoryRows) -> Floats:
            table = block.X.summary(block.weights, shift)
            if block.y is None:
                return table
            return np.hstack((table, Dense(block.y).summary(block.weights, shift[block.columns :])))

        return self.reduce(task, merge_tables, 1.5, len(shift))

    def gram(self, shift: Floats, float32: bool = False) -> Floats:
        """The weighted Gram matrix of [X - shift, y - shift, 1]; `float32` allows 6 digits."""

        def task(block: MemoryRows) -> Floats:
            return block.X.gram(block.y, block.weights, shift, float32)

        return self.reduce(
            task, effort=self.X.gram_effort(), size=self.X.gram_copies() * len(shift) ** 2
        )

    # Losses. Parameters have a row for each output: its coefficients, and its score at the shift.

    def _loss_size(self, outputs: int) -> int:
        return outputs * self.columns if outputs > 1 else self.columns // 3

    def _loss_sums(self, loss: Loss, arranged: Any, outputs: int, with_gradient: bool) -> Floats:
        return self.reduce(
            lambda block: block.own_loss(loss, arranged, outputs, with_gradient),
            effort=self.X.loss_effort(outputs),
            size=with_gradient * self._loss_size(outputs),
        )

    def loss(self, loss: Loss, shift: Floats, parameters: Floats) -> float:
        """The weighted sum of the losses."""
        arranged = self.X.arranged(shift, parameters)
        return float(self._loss_sums(loss, arranged, len(parameters), False)[-1])

    def loss_of(self, loss: Loss, coef: Floats, intercept: Floats) -> float:
        """The same, for coefficients in the user's units."""
        return self.reduce(lambda block: block.loss_of(loss, coef, intercept))

    def loss_gradient(self, loss: Loss, shift: Floats, parameters: Floats) -> tuple[float, Floats]:
        """That sum and its gradient, in one read of X."""
        arranged = self.X.arranged(shift, parameters)
        sums = self._loss_sums(loss, arranged, len(parameters), True)
        return float(sums[-1]), self.X.gradient(arranged, sums)

    def precise_loss_gradient(
        self, loss: Loss, shift: Floats, parameters: Floats
    ) -> tuple[float, Floats]:
        """The same, with both products in twice the working precision."""
        outputs, columns = len(parameters), self.columns

        def task(block: MemoryRows) -> Floats:
            scores = block.X.precise_scores(shift, parameters)
            value = block.loss_at(loss, shift[columns:], scores)
            origin = np.append(shift[:columns], np.zeros(outputs))
            parts = block.X.precise_gradient(-scores, None, origin, np.zeros(parameters.shape))
            if loss[0] == SOFTMAX:  # a row's derivatives sum to zero, but for what rounding lost
                total = np.append(np.ones(outputs), 0.0)[None]
                lost = Dense(scores).precise_scores(origin[columns:], total)
                own = lost * (block.labelled == np.arange(outputs))
                parts[1] += block.X.precise_gradient(own, None, origin, 0 * parameters)[0]
            return np.column_stack((parts.reshape(2, -1), (value, 0.0)))

        both = self.reduce(task, _add_precisely, 6 * outputs).sum(axis=0)
        return float(both[-1]), both[:-1].reshape(parameters.shape)

    def precise_gradient(self, shift: Floats, parameters: Floats) -> Floats:
        """The squared loss's gradient, whose residuals too have twice the working precision."""

        def task(block: MemoryRows) -> Floats:
            return block.X.precise_gradient(block.y, block.weights, shift, parameters)

        high, low = self.reduce(task, _add_precisely, 3 * len(parameters))
        return np.asarray(high + low)

    # Bad values show in a pass's sums, so they are looked for only then.

    def label(self, column: int) -> str:
        """How a message names a column."""
        return f"column {column if self.names is None else repr(self.names[column])}"

    def require_finite(self, nan_allowed: bool = False) -> None:
        """Raise if X or y holds NaN or infinity, and say where."""
        self.reduce(lambda block: block.require_finite(nan_allowed), lambda a, b: None)

    def require_finite_targets(self) -> None:
        """For routes whose sums would not show a bad y."""
        if not self.reduce(lambda block: bool(np.isfinite(block.labelled).all()), operator.and_):
            self.require_finite()

    def require_range(self, spread: Spread) -> None:
        """Squares overflow past 1e154 and underflow below 1e-154, and their products sooner."""
        if 1e-250 < spread.squares.min() <= spread.squares.max() < 1e250:
            return
        too_large = ~(spread.squares < 1e250)
        too_small = (spread.squares < 1e-250) & (spread.sums != 0)
        for wrong, size in (too_large, "large"), (too_small, "small"):
            if wrong.any():
                self.require_finite(nan_allowed=True)
                column = int(wrong.argmax())
                place = self.label(column) if column < self.columns else "y"
                raise ValueError(
                    f"The values of {place} are too {size}: their spread must lie between 1e-100 "
                    "and 1e100. Change their unit."
                )
