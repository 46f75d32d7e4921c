"""Rows in memory. A pass splits them into blocks that depend on their shape alone, so the number
of threads never changes a bit of it."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.precision import digits_in_use
from fastlin.data.rows import Rows
from fastlin.data.sampling import sampled_rows
from fastlin.data.summaries import ColumnSummary, Moments, Scaling, Spread
from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import LEAST_BLAS_OUTPUTS, SCORE_LINE, Dense, prediction_width
from fastlin.matrix.losses import Loss
from fastlin_ext import compiled
from fastlin_ext.codes import PROBABILITIES, SCORES, WEIGHT
from fastlin_ext.limits import thread_count
from fastlin_ext.threads import Crew, fold

# Work is counted in values read by a loss pass. This much takes about 100 microseconds, which is
# the least that is worth waking a thread for.
BLOCK_WORK = 400_000
LEAST_CREW_BLOCKS = 4  # with fewer, threads spend longer in meeting than they save
CREW_WORK = 30_000  # a few microseconds, beside which handing out a block is cheap
MOST_CREW_PASS = 2e8  # Ctrl-C must wait for it
STAND_IN_ROWS = 16_000  # which give a normal column's deviation to about half a percent
LEAST_ROUGH_SCORE = -40.0  # below the highest. Subnormal numbers are slow to multiply
LEAST_SAVING = 6  # a denser sample costs as much to draw as the pass that it saves


class MemoryRows(Rows):
    def __init__(
        self,
        X: Matrix,
        y: Array | None = None,
        weights: Floats | None = None,
        names: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        offset: Floats | None = None,
    ) -> None:
        self.X, self.y, self.weights, self.names, self.n_jobs = X, y, weights, names, n_jobs
        self.count, self.columns, self.offset = X.rows, X.columns, offset

    @property
    def targets(self) -> int:
        return 0 if self.y is None else int(self.y.shape[1])

    @property
    def has_offset(self) -> bool:  # type: ignore[override]
        return self.offset is not None

    @property
    def at_hand(self) -> MemoryRows:
        return self

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs) if self.work() >= 2 * BLOCK_WORK else 1

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.count) if self.weights is None else self.weights

    @property
    def labelled(self) -> Array:
        """y, where there must be one."""
        assert self.y is not None
        return self.y

    def take(self, rows: slice | Array) -> MemoryRows:
        y = None if self.y is None else self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        X = self.X.take(rows, 1 if isinstance(rows, slice) else thread_count(self.n_jobs))
        offset = None if self.offset is None else self.offset[rows]
        return MemoryRows(X, y, weights, self.names, self.n_jobs, offset)

    @staticmethod
    def stacked(parts: Sequence[MemoryRows]) -> MemoryRows:
        """One after another."""
        first = parts[0]
        if len(parts) == 1:
            return first
        weighted = any(part.weights is not None for part in parts)
        weights = np.concatenate([part.row_weights for part in parts]) if weighted else None
        offsets = [part.offset for part in parts if part.offset is not None]
        X, y = first.X.stacked([part.X for part in parts]), np.vstack([p.labelled for p in parts])
        offset = np.concatenate(offsets) if offsets else None
        return MemoryRows(X, y, weights, first.names, first.n_jobs, offset)

    def tiles(self, rows: int) -> Iterator[MemoryRows]:
        return (self.take(slice(start, start + rows)) for start in range(0, self.count, rows))

    def with_features(self, X: Matrix, names: Sequence[str | int] | None = None) -> MemoryRows:
        return MemoryRows(X, self.y, self.weights, names, self.n_jobs, self.offset)

    def with_targets(self, y: Array | None) -> MemoryRows:
        return MemoryRows(self.X, y, self.weights, self.names, self.n_jobs, self.offset)

    def alone(self) -> MemoryRows:
        """Without y and the offset."""
        return MemoryRows(self.X, None, self.weights, self.names, self.n_jobs)

    def weighted_by(self, factors: Array) -> MemoryRows:
        weights = factors.astype(np.float64, copy=False)
        weights = weights if self.weights is None else weights * self.weights
        return MemoryRows(self.X, self.y, weights, self.names, self.n_jobs, self.offset)

    def with_weight(self) -> MemoryRows:
        """Without the rows that weigh nothing."""
        if self.weights is None or self.weights.all():
            return self
        self.require_finite()  # while the rows have their own numbers
        return self.take(np.flatnonzero(self.weights))

    def derived(self, change: Callable[[MemoryRows], MemoryRows]) -> MemoryRows:
        return change(self)

    def total_weight(self) -> float:
        return float(self.count if self.weights is None else self.weights.sum())

    def sampling_stride(self, wanted: int) -> int:
        return min(wanted, self.X.widest_stride()) if wanted > 1 else 1

    def sample(self, stride: int, totals: Floats | None, seed: int = 0) -> MemoryRows:
        rows, shares = sampled_rows(self.labelled[:, 0], stride, totals, seed)
        return self.take(rows) if shares is None else self.take(rows).weighted_by(shares)

    def _stand_in(self) -> MemoryRows:
        stride = self.count // STAND_IN_ROWS
        if stride < LEAST_SAVING or not self.X.is_filled:  # a sample lacks rare levels and words
            return self
        sample = self.sample(stride, None)
        return sample if sample.total_weight() else self

    # Running a pass

    def blocks(self, effort: float = 1.0, size: int = 0) -> list[slice]:
        """A result of `size` numbers is dear to merge, so it asks for fewer blocks."""
        work = self.work() * effort
        units = work / BLOCK_WORK
        if units < 2 or self.count < 16 or work < 4 * size:
            return [slice(0, self.count)]
        # With more data, blocks grow to hide Python's overhead, and multiply to use more cores.
        most = min(
            max(min(work / (40 * size + 1), self.count / self.X.least_rows()), 2), self.count // 8
        )
        edges = self._edges(min(units, 2.8 * math.sqrt(units), most))
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def crew(self, effort: float, size: int = 0, multiple: int = 8) -> Crew:
        """For a compiled loop, whose threads can afford far smaller blocks."""
        work = self.work() * effort
        units = work / CREW_WORK
        least_rows = max(self.X.least_rows(), 2 * multiple)
        most = min(self.count / least_rows, max(work / (40 * size + 1), 2))
        most *= units >= LEAST_CREW_BLOCKS and work >= 4 * size
        edges = self._edges(min(units, 4 * math.sqrt(units), most), multiple)
        return Crew(edges, thread_count(self.n_jobs) if len(edges) > 2 else 1)

    def _edges(self, most: float, multiple: int = 8) -> list[int]:
        """Of a power of two of blocks, which start at multiples of so many rows."""
        count = 2 ** int(math.log2(max(most, 1)))
        return [*((self.count * k // count) & -multiple for k in range(count)), self.count]

    def over_blocks[Result](
        self,
        task: Callable[[slice], Result],
        merge: Callable[[Result, Result], Result],
        effort: float = 1.0,
        size: int = 0,
    ) -> Result:
        blocks = self.blocks(effort, size)
        return fold(task, blocks, merge, thread_count(self.n_jobs) if len(blocks) > 1 else 1)

    def reduce[Result](
        self,
        task: Callable[[MemoryRows], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
        effort: float = 1.0,
        size: int = 0,
    ) -> Result:
        if self.work() * effort < 2 * BLOCK_WORK:
            return task(self)
        return self.over_blocks(lambda rows: task(self.take(rows)), merge, effort, size)

    def reduce_rows[Result](
        self,
        rows: Array,
        task: Callable[[MemoryRows], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
    ) -> Result:
        """A pass over the rows with these numbers, gathered a cache's worth at a time."""
        alone = MemoryRows(self.X, self.y, self.weights, self.names, 1, self.offset)
        step = max(int(2 * BLOCK_WORK / self.X.row_work()), 8 * self.columns)
        parts = [rows[start : start + step] for start in range(0, len(rows), step)]
        return fold(lambda part: task(alone.take(part)), parts, merge, thread_count(self.n_jobs))

    # Column statistics

    def typical_values(self) -> Floats:
        values = self.X.typical_values(self.weights)
        return (
            values
            if self.y is None
            else np.concatenate((values, Dense(self.y).typical_values(self.weights)))
        )

    def digits(self) -> Array:
        return digits_in_use(self.X)

    def evenness(self) -> float:
        """See `Spread`."""
        if self.weights is None:
            return 1.0
        typical = Dense(self.weights[:, None]).typical_values(self.weights)[0]
        return min(1.0, float(typical * self.count / (self.total_weight() or 1.0)))

    def _about_the_means[Measured: Spread](self, measure: Callable[[Floats], Measured]) -> Measured:
        """One pass, unless the first shift turns out too poor to keep the variances."""
        spread = measure(self.typical_values())
        for _ in range(3):
            if not spread.lost_digits():
                break
            spread = measure(np.where(np.isfinite(spread.offset), spread.mean, 0.0))
        spread.evenness = self.evenness()
        self.require_range(spread)
        return spread

    def _measure_summary(self) -> ColumnSummary:
        return self._about_the_means(lambda shift: ColumnSummary(shift, self.table(shift)))

    def _measure_moments(self) -> Moments:
        def measure(shift: Floats) -> Moments:
            gram = self.gram(shift)
            if not sum(gram.diagonal().tolist()) < 1e250:
                self.require_finite()
                self.summary()  # names the column that is out of range
            return Moments(shift, gram)

        return self._about_the_means(measure)

    # Losses

    def _offsets(self, outputs: int, only_read: bool = False) -> Floats | None:
        """A copy for each output, as most kernels overwrite what is added to the scores."""
        if self.offset is None:
            return None
        if only_read and outputs == 1:
            return np.require(self.offset, requirements=["C", "A", "W"])[:, None]
        return np.broadcast_to(self.offset[:, None], (self.count, outputs)).copy()

    def less_offset(self) -> MemoryRows:
        """With y - offset for y, which is all the same to a loss of the residuals."""
        if self.offset is None:
            return self
        y = self.labelled - self.offset[:, None]
        return MemoryRows(self.X, y, self.weights, self.names, self.n_jobs)

    def curvatures(self, loss: Loss, shift: Floats, parameters: Floats) -> Floats:
        """Of each row's loss in its one score, apart from its weight."""
        scores, work = self.scores(shift, parameters).ravel(), np.empty(3 * SCORE_LINE)
        compiled.curvature_pass(loss, scores, self.labelled, None, shift[self.columns :], work)
        return scores

    def own_loss(
        self, loss: Loss, arranged: Any, outputs: int, with_gradient: bool, crew: Crew | None = None
    ) -> Floats:
        """On this thread, or on those of a crew."""
        others = self._offsets(outputs, only_read=crew is not None)
        return self.X.loss(loss, self.y, self.weights, arranged, with_gradient, others, crew)

    def _loss_sums(self, loss: Loss, arranged: Any, outputs: int, with_gradient: bool) -> Floats:
        effort, size = self.X.loss_effort(outputs), self._loss_size(outputs) * with_gradient
        if self.work() * effort < 2 * BLOCK_WORK:
            return self.own_loss(loss, arranged, outputs, with_gradient)
        if outputs < LEAST_BLAS_OUTPUTS and self.work() * effort < MOST_CREW_PASS:
            return self.own_loss(loss, arranged, outputs, with_gradient, self.crew(effort, size))
        return super()._loss_sums(loss, arranged, outputs, with_gradient)

    def table(self, shift: Floats) -> Floats:
        if not self.X.goes_by_columns(1):
            return super().table(shift)
        step, X = max(self.columns // 32, BLOCK_WORK // 4 // self.count) + 1, self.X
        parts = [(X.panel(slice(j, j + step)), j) for j in range(0, self.columns, step)]
        parts += [] if self.y is None else [(self.y, self.columns)]

        def task(part: tuple[Array, int]) -> list[Floats]:
            return [Dense(part[0]).summary(self.weights, shift[part[1] :])]

        return np.hstack(fold(task, parts, operator.iadd, self.threads))

    def loss_gradient(self, loss: Loss, shift: Floats, parameters: Floats) -> tuple[float, Floats]:
        if not self.X.goes_by_columns(len(parameters)):
            return super().loss_gradient(loss, shift, parameters)
        loss_at = partial(self.loss_at, loss, shift[self.columns :])
        return self.X.wide_pass(shift, parameters, loss_at, self.threads)

    def loss_at(self, loss: Loss, y_shift: Floats, scores: Floats) -> float:
        """The loss at given scores, before the offset. They become its weighted derivatives."""
        if self.offset is not None:
            scores += self.offset[:, None]
        nothing = self.with_features(Dense(np.empty((self.count, 0))))
        arranged = y_shift, np.zeros((scores.shape[1], 1))

        def task(rows: slice) -> float:
            part = nothing.take(rows)
            return float(part.X.loss(loss, part.y, part.weights, arranged, True, scores[rows])[-1])

        return float(nothing.over_blocks(task, operator.add, scores.shape[1]))

    def loss_of(self, loss: Loss, coef: Floats, intercept: Floats) -> float:
        columns, shift = self.columns, np.zeros(self.columns + self.targets)
        shift[:columns] = centre = self.X.typical_values(self.weights)
        parameters = np.empty((len(coef), columns + 1))
        parameters[:, :-1], parameters[:, -1] = coef, intercept + coef.dot(centre)
        total = self.loss(loss, shift, parameters)
        if not math.isfinite(total):
            self.require_finite()
        return total

    # A result for each row

    def _predictions(
        self, kind: int, shift: Floats | None, coef: Floats, intercept: Floats
    ) -> tuple[Floats, float]:
        X, outputs = self.X, len(intercept)
        assert coef.shape == (outputs, self.columns)
        out = np.empty((self.count, prediction_width(kind, outputs)))
        others = self._offsets(outputs)
        if self.work() * outputs < 2 * BLOCK_WORK:
            return out, X.predict(kind, shift, coef, intercept, out, others)

        def task(rows: slice) -> float:
            own = None if others is None else others[rows]
            return X.take(rows).predict(kind, shift, coef, intercept, out[rows], own)

        return out, self.over_blocks(task, operator.add, outputs, coef.size // 4)

    def scores(self, shift: Floats, parameters: Floats, kind: int = SCORES) -> Floats:
        """Each row's scores, or probabilities, under the parameters of a pass."""
        coef = np.ascontiguousarray(parameters[:, :-1])
        intercept = parameters[:, -1].copy()
        return self._predictions(kind, shift, coef, intercept)[0]

    def probabilities(self, shift: Floats, parameters: Floats) -> Array:
        """Of many classes; in float32, if X takes its products so."""
        classes = len(parameters)
        if not self.X.is_rough(classes):
            return self.scores(shift, parameters, PROBABILITIES)
        out = np.empty((self.count, classes), np.float32)
        coef, intercept = parameters[:, :-1].T.astype(np.float32), parameters[:, -1]

        def task(rows: slice) -> None:
            scores = self.X.take(rows).times(shift, coef)
            scores += intercept.astype(np.float32)
            scores -= scores.max(axis=1, keepdims=True)
            shares = np.exp(np.maximum(scores, LEAST_ROUGH_SCORE, out=scores), out=scores)
            np.divide(shares, shares.sum(axis=1, keepdims=True), out=out[rows])

        self.over_blocks(task, lambda a, b: a, self.X.loss_effort(classes))
        return out

    def predict(self, kind: int, coef: Floats, intercept: Floats) -> Floats:
        out, check = self._predictions(kind, None, coef, intercept)
        if check:
            self.require_finite()
            raise ValueError("A score is not finite: X or the model's coefficients are too large.")
        return out

    def rescaled(self, scaling: Scaling, undo: bool = False) -> Array:
        """(X - centre) / scale, or its inverse, with the dtype and memory order of X."""
        assert scaling.centre.shape == scaling.scale.shape == (self.columns,)
        X, out = self.X.cells(), np.empty_like(self.X.cells())

        def task(rows: slice) -> float:
            return float(
                compiled.rescale_pass(X[rows], out[rows], scaling.centre, scaling.scale, undo)
            )

        if self.over_blocks(task, operator.add, 2.0):
            self.require_finite(nan_allowed=True)
        return out

    def _cure_for_missing(self, column: int) -> str:
        if (
            self.count > 1
            and not self.X.take_columns(np.array([column])).summary(None, np.zeros(1))[WEIGHT, 0]
        ):
            return (
                "That whole column is empty: drop it, or set missing='mean' if other rows have it. "
                "If the rows of a CSV file end in a separator, read it with index_col=False"
            )
        fillable = self.X.is_filled or self.names is not None
        return "Drop that row, or replace the value" + ", or set missing='mean'" * fillable

    def require_finite(self, nan_allowed: bool = False) -> None:
        for rows in self.blocks():
            block = self.take(rows)
            for name, part in ("X", block.X), ("y", block.y if block.y is None else Dense(block.y)):
                if found := part and part.first_not_finite(nan_allowed):
                    row = rows.start + found[0]
                    column = found[1]
                    missing = math.isnan(found[2])
                    place = f"{self.label(column)}, row {row}" if name == "X" else f"row {row}"
                    cure = (
                        self._cure_for_missing(column)
                        if name == "X" and missing
                        else "Drop that row, or replace the value"
                    )
                    what = "NaN (a missing value)" if missing else "infinity"
                    raise ValueError(f"{name} contains {what} at {place}. {cure}.")
