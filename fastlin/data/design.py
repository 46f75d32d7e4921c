"""Rows with their targets and weights, and the passes that solvers run over them.

A pass runs a task on fixed blocks of rows and merges what they return in a fixed order, so the
number of threads never changes a bit of it.
"""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.dense import Dense, prediction_width
from fastlin.data.summaries import (
    Moments,
    Scaling,
    Spread,
    Summary,
    by_deviation,
    by_max,
    by_range,
    merge_tables,
)
from fastlin_ext import compiled
from fastlin_ext.threads import fold, thread_count

Result = TypeVar("Result")
Measured = TypeVar("Measured", bound=Spread)

# Work is counted in values read by a loss pass. This much takes about 100 microseconds, which is
# the least that is worth waking a thread for.
BLOCK_WORK = 200_000
ROW_WORK = 6  # what a row costs besides its values


class Design:
    """X, with y as one column a target (or one of class numbers), and a weight for each row."""

    def __init__(
        self,
        X: Dense,
        y: Array | None = None,
        weights: Floats | None = None,
        names: Sequence[str] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.X, self.y, self.weights, self.names, self.n_jobs = X, y, weights, names, n_jobs
        self.rows, self.columns = X.rows, X.columns
        self._summary: Summary | None = None
        self._moments: Moments | None = None

    @property
    def targets(self) -> int:
        return 0 if self.y is None else int(self.y.shape[1])

    def take(self, rows: slice | Array) -> "Design":
        y = None if self.y is None else self.y[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Design(self.X.take(rows), y, weights, self.names, self.n_jobs)

    def with_targets(self, y: Array | None) -> "Design":
        return Design(self.X, y, self.weights, self.names, self.n_jobs)

    def weighted_by(self, factors: Array) -> "Design":
        weights = factors.astype(np.float64, copy=False)
        if self.weights is not None:
            weights = weights * self.weights
        return Design(self.X, self.y, weights, self.names, self.n_jobs)

    def total_weight(self) -> float:
        return float(self.rows if self.weights is None else self.weights.sum())

    def label(self, column: int) -> str:
        """How a message names a column."""
        return f"column {column if self.names is None else repr(self.names[column])}"

    # Running a pass

    def blocks(self, effort: float = 1.0) -> list[slice]:
        """The blocks for a pass that costs `effort` loss passes. They depend on the shape alone."""
        units = self.rows * (self.columns + ROW_WORK) * effort / BLOCK_WORK
        if units < 2:
            return [slice(0, self.rows)]
        # More data makes blocks both larger and more: the first hides Python, the second uses cores.
        count = min(2 ** int(math.log2(min(units, 2 * math.sqrt(units)))), max(self.rows // 16, 1))
        edges = [(self.rows * k // count) & -8 for k in range(count)]
        return [slice(start, stop) for start, stop in pairwise([*edges, self.rows])]

    def over_blocks(
        self,
        task: Callable[[slice], Result],
        merge: Callable[[Result, Result], Result],
        effort: float = 1.0,
    ) -> Result:
        blocks = self.blocks(effort)
        if len(blocks) == 1:
            return task(blocks[0])
        return fold(task, blocks, merge, thread_count(self.n_jobs))

    def reduce(
        self,
        task: Callable[["Design"], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
        effort: float = 1.0,
    ) -> Result:
        """One pass: `task` on each block of rows, and the results merged."""
        if self.rows * (self.columns + ROW_WORK) * effort < 2 * BLOCK_WORK:
            return task(self)
        return self.over_blocks(lambda rows: task(self.take(rows)), merge, effort)

    # Column statistics, of X and then y

    def rough_means(self) -> Floats:
        means = self.X.rough_means(self.weights)
        if self.y is None:
            return means
        return np.concatenate((means, Dense(self.y).rough_means(self.weights)))

    def _about_the_means(self, measure: Callable[[Floats], Measured]) -> Measured:
        """One pass, unless the guess at the means turns out too poor to keep the variances."""
        spread = measure(self.rough_means())
        for _ in range(3):
            if not spread.lost_digits():
                break
            spread = measure(np.where(np.isfinite(spread.offset), spread.mean, 0.0))
        # Squares overflow past 1e154 and underflow below 1e-154; products of them do so sooner.
        if not 1e-250 < spread.squares.min() <= spread.squares.max() < 1e250:
            self.require_range(spread)
        return spread

    def summary(self) -> Summary:
        def tabulate(block: Design, shift: Floats) -> Floats:
            table = block.X.summary(block.weights, shift)
            if block.y is None:
                return table
            return np.hstack((table, Dense(block.y).summary(block.weights, shift[block.columns :])))

        def measure(shift: Floats) -> Summary:
            return Summary(shift, self.reduce(lambda b: tabulate(b, shift), merge_tables, 1.5))

        if self._summary is None:
            self._summary = self._about_the_means(measure)
        return self._summary

    def gram(self, shift: Floats) -> Floats:
        """The weighted Gram matrix of [X - shift, y - shift, 1]."""
        effort = 1 + self.columns / 24
        return self.reduce(lambda block: block.X.gram(block.y, block.weights, shift), effort=effort)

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
        return Scaling(found.centre[: self.columns] if centred else zeros, found.scale[: self.columns])

    # Models

    def loss(self, loss: int, shift: Floats, parameters: Floats) -> float:
        """The weighted sum of losses. `parameters` has rows of [coef, the score at `shift`]."""

        def task(block: Design) -> float:
            return block.X.loss(loss, block.y, block.weights, shift, parameters, None)

        return self.reduce(task, effort=len(parameters))

    def loss_gradient(self, loss: int, shift: Floats, parameters: Floats) -> tuple[float, Floats]:
        """That sum and its gradient, in one read of X."""

        def task(block: Design) -> Floats:
            both = np.empty(parameters.size + 1)
            both[-1] = block.X.loss(loss, block.y, block.weights, shift, parameters, both)
            return both

        both = self.reduce(task, effort=len(parameters))
        return float(both[-1]), both[:-1].reshape(parameters.shape)

    def compiled_rows(self, shift: Floats, outputs: int) -> tuple[Array | None, ...] | None:
        """What a compiled loop needs to run passes itself, if one thread does them anyway."""
        if len(self.blocks(outputs)) > 1:
            return None
        work = np.empty(compiled.pass_workspace(self.X.values, outputs))
        return self.X.values, self.y, self.weights, shift, work

    def predict(self, kind: int, coef: Floats, intercept: Floats) -> Floats:
        X, outputs = self.X, len(intercept)
        out = np.empty((self.rows, prediction_width(kind, outputs)))
        if self.rows * (self.columns + ROW_WORK) * outputs < 2 * BLOCK_WORK:
            check = X.predict(kind, coef, intercept, out)
        else:
            check = self.over_blocks(
                lambda rows: X.take(rows).predict(kind, coef, intercept, out[rows]),
                operator.add,
                outputs,
            )
        if check:
            self.require_finite()
            raise ValueError("A score is not finite: X or the model's coefficients are too large.")
        return out

    def rescaled(self, scaling: Scaling, undo: bool = False) -> Array:
        """(X - centre) / scale, or its inverse, with the dtype and memory order of X."""
        X = self.X.values
        out = np.empty_like(X)

        def task(rows: slice) -> float:
            return float(compiled.rescale_pass(X[rows], out[rows], scaling.centre, scaling.scale, undo))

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
                    raise ValueError(
                        f"{name} contains {what} at {place}. Drop that row or replace the value."
                    )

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
