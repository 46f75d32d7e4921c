"""Rows with their targets and weights, and the passes that solvers run over them.

A pass runs a task on fixed blocks of rows and merges what they return in a fixed order, so the
number of threads never changes a bit of it.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.dense import MOST_ROUGH_KERNEL_COLUMNS, Dense, prediction_width
from fastlin.data.labels import class_totals
from fastlin.data.storage import Storage
from fastlin.data.summaries import (
    ColumnSummary,
    Moments,
    Scaling,
    Spread,
    by_deviation,
    by_max,
    by_range,
    merge_tables,
)
from fastlin_ext import compiled
from fastlin_ext.codes import SCORES, SQUARED
from fastlin_ext.threads import fold, thread_count

Result = TypeVar("Result")
Measured = TypeVar("Measured", bound=Spread)

# Work is counted in values read by a loss pass. This much takes about 100 microseconds, which is
# the least that is worth waking a thread for.
BLOCK_WORK = 200_000


def _add_precisely(first: Floats, second: Floats) -> Floats:
    """Add numbers that are each a high and a low part (Knuth's two-sum)."""
    high = first[0] + second[0]
    taken = high - first[0]
    lost = (first[0] - (high - taken)) + (second[0] - taken)
    return np.array([high, lost + first[1] + second[1]])


class Design:
    """X, with y as one column a target (or one of class numbers), and a weight for each row."""

    def __init__(
        self,
        X: Storage,
        y: Array | None = None,
        weights: Floats | None = None,
        names: Sequence[str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.X, self.y, self.weights, self.names, self.n_jobs = X, y, weights, names, n_jobs
        self.rows, self.columns = X.rows, X.columns
        self._summary: ColumnSummary | None = None
        self._moments: Moments | None = None

    @property
    def targets(self) -> int:
        return 0 if self.y is None else int(self.y.shape[1])

    @property
    def rough_differs(self) -> bool:
        """Whether a rough Gram matrix has fewer digits than an ordinary one."""
        return isinstance(self.X, Dense) and self.columns >= MOST_ROUGH_KERNEL_COLUMNS

    def take(self, rows: slice | Array) -> "Design":
        y = None if self.y is None else self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        X = self.X.take(rows, 1 if isinstance(rows, slice) else thread_count(self.n_jobs))
        return Design(X, y, weights, self.names, self.n_jobs)

    def take_columns(self, columns: Array) -> "Design":
        return Design(self.X.take_columns(columns), self.y, self.weights, None, self.n_jobs)

    def take_targets(self, targets: Array) -> "Design":
        assert self.y is not None
        return self.with_targets(self.y[:, targets])

    def with_features(self, X: Storage, names: Sequence[str] | None = None) -> "Design":
        return Design(X, self.y, self.weights, names, self.n_jobs)

    def with_targets(self, y: Array | None) -> "Design":
        return Design(self.X, y, self.weights, self.names, self.n_jobs)

    def weighted_by(self, factors: Array) -> "Design":
        weights = factors.astype(np.float64, copy=False)
        if self.weights is not None:
            weights = weights * self.weights
        return Design(self.X, self.y, weights, self.names, self.n_jobs)

    def derived(self, change: Callable[["Design"], "Design"]) -> "Design":
        """The design that `change` makes of each block of rows."""
        return change(self)

    def total_weight(self) -> float:
        return float(self.rows if self.weights is None else self.weights.sum())

    def weighted_rows(self) -> int:
        """How many rows have any weight."""
        return self.rows if self.weights is None else int(np.count_nonzero(self.weights))

    def class_totals(self, classes: int) -> Floats:
        assert self.y is not None
        return class_totals(self.y[:, 0], self.weights, classes)

    def label(self, column: int) -> str:
        """How a message names a column."""
        return f"column {column if self.names is None else repr(self.names[column])}"

    # Running a pass

    def work(self) -> float:
        """What a loss pass costs."""
        return self.rows * self.X.row_work()

    def blocks(self, effort: float = 1.0, size: int = 0) -> list[slice]:
        """The blocks for a pass that costs `effort` loss passes. They depend on the shape alone.

        A result of `size` numbers is dear to merge, so it asks for fewer blocks.
        """
        work = self.work() * effort
        units = work / BLOCK_WORK
        if units < 2 or self.rows < 16:
            return [slice(0, self.rows)]
        # With more data, blocks grow to hide Python's overhead, and multiply to use more cores.
        most = min(max(work / (40 * size + 1), 2), self.rows // 8)
        count = 2 ** int(math.log2(min(units, 2 * math.sqrt(units), most)))
        edges = [(self.rows * k // count) & -8 for k in range(count)]
        return [slice(start, stop) for start, stop in pairwise([*edges, self.rows])]

    def over_blocks(
        self,
        task: Callable[[slice], Result],
        merge: Callable[[Result, Result], Result],
        effort: float = 1.0,
        size: int = 0,
    ) -> Result:
        blocks = self.blocks(effort, size)
        return fold(task, blocks, merge, thread_count(self.n_jobs) if len(blocks) > 1 else 1)

    def reduce(
        self,
        task: Callable[["Design"], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
        effort: float = 1.0,
        size: int = 0,
    ) -> Result:
        """One pass: `task` on each block of rows, and the results merged."""
        if self.work() * effort < 2 * BLOCK_WORK:
            return task(self)
        return self.over_blocks(lambda rows: task(self.take(rows)), merge, effort, size)

    def reduce_rows(
        self,
        rows: Array,
        task: Callable[["Design"], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
    ) -> Result:
        """A pass over the rows with these numbers, gathered a cache's worth at a time."""
        alone, step = (
            Design(self.X, self.y, self.weights, self.names, 1),
            max(int(2 * BLOCK_WORK / self.X.row_work()), 8 * self.columns),
        )
        parts = [rows[start : start + step] for start in range(0, len(rows), step)]
        return fold(lambda part: task(alone.take(part)), parts, merge, thread_count(self.n_jobs))

    # Column statistics, of X and then y

    def typical_values(self) -> Floats:
        means = self.X.typical_values(self.weights)
        if self.y is None:
            return means
        return np.concatenate((means, Dense(self.y).typical_values(self.weights)))

    def _about_the_means(self, measure: Callable[[Floats], Measured]) -> Measured:
        """One pass, unless the first shift turns out too poor to keep the variances."""
        spread = measure(self.typical_values())
        for _ in range(3):
            if not spread.lost_digits():
                break
            spread = measure(np.where(np.isfinite(spread.offset), spread.mean, 0.0))
        if self.weights is not None:
            typical = Dense(self.weights[:, None]).typical_values(self.weights)[0]
            spread.evenness = min(1.0, typical * self.rows / (np.max(spread.weight) or 1.0))
        # Squares overflow past 1e154 and underflow below 1e-154; products of them do so sooner.
        if not 1e-250 < spread.squares.min() <= spread.squares.max() < 1e250:
            self.require_range(spread)
        return spread

    def table(self, shift: Floats) -> Floats:
        """The table of a `ColumnSummary` about `shift`."""

        def task(block: Design) -> Floats:
            table = block.X.summary(block.weights, shift)
            if block.y is None:
                return table
            return np.hstack((table, Dense(block.y).summary(block.weights, shift[block.columns :])))

        return self.reduce(task, merge_tables, 1.5, 3 * len(shift))

    def summary(self) -> ColumnSummary:
        if self._summary is None:
            self._summary = self._about_the_means(
                lambda shift: ColumnSummary(shift, self.table(shift))
            )
        return self._summary

    def gram(self, shift: Floats, rough: bool = False) -> Floats:
        """The weighted Gram matrix of [X - shift, y - shift, 1]; if `rough`, to about 6 digits."""

        def task(block: Design) -> Floats:
            return block.X.gram(block.y, block.weights, shift, rough)

        return self.reduce(task, effort=self.X.gram_effort(), size=4 * len(shift) ** 2)

    def triangle(self, shift: Floats) -> Floats:
        """R with R.T @ R = gram(shift), by QR: slower, but it does not square the condition."""
        size = len(shift) + 1
        tile = max(4 * size, 512)

        def merge(first: Floats, second: Floats) -> Floats:
            return np.asarray(np.linalg.qr(np.vstack((first, second)), mode="r"))

        def task(block: Design) -> Floats:
            parts = (block.take(slice(start, start + tile)) for start in range(0, block.rows, tile))
            tiles = (part.X.shifted(part.y, part.weights, shift, np.float64) for part in parts)
            return functools.reduce(merge, tiles, np.zeros((size, size)))

        return self.reduce(task, merge, 8 + size * size / self.X.row_work() / 3, size**3 // 20)

    def moments(self) -> Moments:
        def measure(shift: Floats) -> Moments:
            gram = self.gram(shift)
            if not gram.trace() < 1e250:
                self.require_finite()
                self.summary()  # names the column that is out of range
            return Moments(shift, gram)

        if self._moments is None:
            self._moments = self._about_the_means(measure)
        return self._moments

    def know(self, moments: Moments | None) -> None:
        """Take these as the moments, which were merged from those of parts."""
        self._moments = moments

    @property
    def has_moments(self) -> bool:
        return self._moments is not None

    def spread(self) -> Spread:
        """Means and variances, from a pass that has already run if there is one."""
        return self._moments or self.summary()

    def scaling(self, name: str | None, centred: bool = True) -> Scaling:
        """The columns' scaling that `scaling=name` asks for."""
        zeros = np.zeros(self.columns)
        if name is None:
            return Scaling(zeros, zeros + 1.0)
        if name == "zscore":
            found = by_deviation(self.spread())
        else:
            found = (by_max if name == "max" else by_range)(self.summary())
        return Scaling(
            found.centre[: self.columns] if centred else zeros, found.scale[: self.columns]
        )

    # Models

    def loss(self, loss: int, shift: Floats, parameters: Floats) -> float:
        """The weighted sum of losses. `parameters` has rows of [coef, the score at `shift`]."""

        def task(block: Design) -> float:
            return block.X.loss(loss, block.y, block.weights, shift, parameters, None)

        return self.reduce(task, effort=len(parameters))

    def loss_of(self, loss: int, coef: Floats, intercept: Floats) -> float:
        """The same, for coefficients in the user's units."""
        columns, shift = self.columns, self.typical_values()
        shift[columns:] *= loss == SQUARED
        score = intercept + coef @ shift[:columns] - shift[columns:]
        total = self.loss(loss, shift, np.ascontiguousarray(np.column_stack((coef, score))))
        if not math.isfinite(total):
            self.require_finite()
        return total

    def loss_gradient(self, loss: int, shift: Floats, parameters: Floats) -> tuple[float, Floats]:
        """That sum and its gradient, in one read of X."""

        def task(block: Design) -> Floats:
            both = np.empty(parameters.size + 1)
            gradient = both[:-1].reshape(parameters.shape)
            both[-1] = block.X.loss(loss, block.y, block.weights, shift, parameters, gradient)
            return both

        both = self.reduce(task, effort=len(parameters), size=parameters.size)
        return float(both[-1]), both[:-1].reshape(parameters.shape)

    def precise_gradient(self, shift: Floats, parameters: Floats) -> Floats:
        """The squared loss's gradient, right to the last digit even where it is nearly zero."""

        def task(block: Design) -> Floats:
            return block.X.precise_gradient(block.y, block.weights, shift, parameters)

        high, low = self.reduce(task, _add_precisely, 3 * len(parameters))
        return np.asarray(high + low)

    def compiled_rows(self, shift: Floats, outputs: int) -> tuple[Array | None, ...] | None:
        """What a compiled loop needs to run passes itself, if one thread does them anyway."""
        if not isinstance(self.X, Dense) or len(self.blocks(outputs)) > 1:
            return None
        work = np.empty(compiled.pass_workspace(self.X.values, outputs))
        return self.X.values, self.y, self.weights, shift, work, None

    def _predictions(
        self, kind: int, shift: Floats | None, coef: Floats, intercept: Floats
    ) -> tuple[Floats, float]:
        X, outputs = self.X, len(intercept)
        out = np.empty((self.rows, prediction_width(kind, outputs)))
        if self.work() * outputs < 2 * BLOCK_WORK:
            return out, X.predict(kind, shift, coef, intercept, out)

        def task(rows: slice) -> float:
            return X.take(rows).predict(kind, shift, coef, intercept, out[rows])

        return out, self.over_blocks(task, operator.add, outputs, coef.size // 4)

    def scores(self, shift: Floats, parameters: Floats, kind: int = SCORES) -> Floats:
        """Each row's scores, or probabilities, under the parameters of a pass."""
        coef, intercept = np.ascontiguousarray(parameters[:, :-1]), parameters[:, -1].copy()
        return self._predictions(kind, shift, coef, intercept)[0]

    def predict(self, kind: int, coef: Floats, intercept: Floats) -> Floats:
        assert coef.shape == (len(intercept), self.columns)
        out, check = self._predictions(kind, None, coef, intercept)
        if check:
            self.require_finite()
            raise ValueError("A score is not finite: X or the model's coefficients are too large.")
        return out

    def rescaled(self, scaling: Scaling, undo: bool = False) -> Array:
        """(X - centre) / scale, or its inverse, with the dtype and memory order of X."""
        assert isinstance(self.X, Dense)
        assert scaling.centre.shape == scaling.scale.shape == (self.columns,)
        X = self.X.values
        out = np.empty_like(X)

        def task(rows: slice) -> float:
            return float(
                compiled.rescale_pass(X[rows], out[rows], scaling.centre, scaling.scale, undo)
            )

        if self.over_blocks(task, operator.add, 2.0):
            self.require_finite(nan_allowed=True)
        return out

    # Bad values show in a pass's sums, so they are looked for only then.

    def require_finite(self, nan_allowed: bool = False) -> None:
        """Raise if X or y holds NaN or infinity, and say where."""
        for rows in self.blocks():
            block = self.take(rows)
            for name, part in ("X", block.X), ("y", block.y if block.y is None else Dense(block.y)):
                found = part and part.first_not_finite(nan_allowed)
                if found:
                    row, column, value = found
                    place = f"row {rows.start + row}"
                    if name == "X":
                        place = f"{self.label(column)}, {place}"
                    what = "NaN (a missing value)" if math.isnan(value) else "infinity"
                    cure = "Drop that row, or replace the value"
                    if name == "X" and math.isnan(value):
                        cure += ", or set missing='mean'" * (
                            isinstance(self.X, Dense) or self.names is not None
                        )
                        if (
                            self.rows > 1
                            and not self.take_columns(np.array([column])).table(
                                np.zeros(1 + self.targets)
                            )[0, 0]
                        ):
                            cure = "That whole column is empty: drop it (if the rows of a CSV file end in a separator, read it with index_col=False)"
                    raise ValueError(f"{name} contains {what} at {place}. {cure}.")

    def require_finite_targets(self) -> None:
        """For routes whose sums would not show a bad y."""
        if not self.reduce(
            lambda block: block.y is None or bool(np.isfinite(block.y).all()), operator.and_
        ):
            self.require_finite()

    def require_range(self, spread: Spread) -> None:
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
