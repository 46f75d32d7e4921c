"""A dense matrix, and the kernels that read a block of its rows."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats, aligned
from fastlin.linalg.tiled import copy_scaled, mirrored, sum_of_grams
from fastlin.matrix.base import Matrix
from fastlin.matrix.losses import SQUARED, Loss
from fastlin_ext import compiled
from fastlin_ext.codes import HIGHEST, SCORE_VARIANCE, SCORES
from fastlin_ext.threads import Crew, each, fold

# Past these widths BLAS multiplies faster than our kernel; if columns lie together, and if rows do.
MOST_KERNEL_COLUMNS = 600, 1000
MOST_FLOAT32_KERNEL_COLUMNS = 200, 450
LEAST_BLAS_OUTPUTS = 8  # the kernels read a block once for each output
LEAST_BLAS_COLUMNS, LEAST_BLAS_COEFFICIENTS = 24, 1500  # or the loss itself takes most of the time
LEAST_PREDICTING_COEFFICIENTS = 30_000  # one product a row is slower to repay BLAS's copies
TILE_ROWS, TILE_VALUES = 1024, 100_000
LEAST_WIDE_COLUMNS, PANEL_VALUES = 4000, 600_000
SCORE_LINE = 72  # numbers in each line of the room that `loss_of_scores` asks for
ROW_WORK = 6  # what a row costs besides its values


class Dense(Matrix):
    """A two-dimensional, aligned array of native float64, float32 or bytes, of any strides."""

    most_gram_columns = 10_000  # that matrix takes 800 MB, and a factor needs a few of those
    is_filled = True

    def __init__(self, values: Array, rough: bool = False) -> None:
        """`rough` allows float32 in the products of a loss."""
        self.values, self.rough = values, rough
        self.rows, self.columns = values.shape

    @property
    def _by_rows(self) -> bool:
        return abs(self.values.strides[0]) > abs(self.values.strides[1])

    def row_work(self) -> float:
        return self.columns + ROW_WORK

    def least_rows(self) -> int:
        return 1 if self._by_rows else 512

    def gram_effort(self) -> float:
        return 1 + self.columns / 24

    def gram_copies(self) -> int:
        return 4 if self.has_float32_gram() else 1

    def has_float32_gram(self) -> bool:
        return self.columns >= MOST_FLOAT32_KERNEL_COLUMNS[self._by_rows]

    def roughly(self, rough: bool = True) -> Dense:
        return Dense(self.values, rough)

    def is_rough(self, outputs: int) -> bool:
        return self.rough and outputs >= LEAST_BLAS_OUTPUTS

    def loss_effort(self, outputs: int) -> float:
        return (
            4 + outputs / 12 + outputs / self.columns * 8 if self._suits_blas(outputs) else outputs
        )

    def _suits_blas(self, outputs: int, squared: bool = False) -> bool:
        wide = self.columns >= max(LEAST_BLAS_COLUMNS, LEAST_BLAS_COEFFICIENTS / outputs)
        return outputs >= LEAST_BLAS_OUTPUTS and (squared or wide)

    def cells(self) -> Array:
        return self.values

    def panel(self, columns: slice) -> Array:
        return self.values[:, columns]

    def stored(self) -> tuple[Array, Array]:
        return self.values.ravel(), np.tile(np.arange(self.columns), self.rows)

    def take(self, rows: slice | Array, threads: int = 1) -> Dense:
        if isinstance(rows, slice):
            return Dense(self.values[rows], self.rough)
        numbers = np.ascontiguousarray(rows, np.int64)
        out = np.empty_like(self.values, shape=(len(rows), self.columns))
        parts = [slice(start, start + 4096) for start in range(0, len(rows) or 1, 4096)]

        def copy(part: slice) -> None:
            compiled.copy_rows(self.values, numbers[part], out[part])

        each(copy, parts, threads)
        return Dense(out)

    def stacked(self, parts: Sequence[Matrix]) -> Dense:
        return Dense(np.vstack([part.cells() for part in parts]))

    def take_columns(self, columns: Array, threads: int = 1) -> Dense:
        return Dense(self.values[:, columns])

    def mapped(self, change: Callable[[Array, Array], Floats]) -> Dense:
        return Dense(change(self.values, np.arange(self.columns)))

    def typical_values(self, weights: Floats | None) -> Floats:
        probes: Floats = np.empty((9, self.columns))
        compiled.typical_values(self.values, weights, probes)
        return probes[0, :]

    def summary(self, weights: Floats | None, shift: Floats) -> Floats:
        table = np.empty((HIGHEST + 1, self.columns))
        work = np.empty(compiled.summary_workspace(self.values))
        compiled.summary_pass(self.values, weights, shift, table, work)
        return table

    def shifted(self, y: Array | None, weights: Floats | None, shift: Floats, dtype: type) -> Array:
        out: Array = np.empty(
            (self.rows, len(shift) + 1), dtype, order="C" if self._by_rows else "F"
        )
        self.shift_into(out, y, None if weights is None else np.sqrt(weights), shift)
        return out

    def shift_into(
        self, out: Array, y: Array | None, factors: Floats | None, shift: Floats
    ) -> None:
        """out = [X - shift, y - shift, 1], each row times its factor."""
        factors = np.ones(self.rows) if factors is None else np.ascontiguousarray(factors)
        ones, columns = np.ones(len(shift)), self.columns
        copy_scaled(self.values, shift, ones, factors, out[:, :columns])
        if y is not None:
            compiled.copy_scaled(y, shift[columns:], ones, factors, out[:, columns:-1])
        out[:, -1] = factors

    def times(self, shift: Floats, matrix: Floats) -> Array:
        dtype = np.float32 if self.is_rough(matrix.shape[1]) else np.float64
        out: Array = np.empty((self.rows, matrix.shape[1]), dtype)
        matrix = matrix.astype(dtype, copy=False)
        for rows, tile in self._tiles(shift, TILE_ROWS, dtype):
            np.matmul(tile[:, :-1], matrix, out=out[rows])
        return out

    def _tiles(self, shift: Floats, step: int, dtype: type) -> Iterator[tuple[slice, Array]]:
        """[X - shift, 1], a few rows at a time."""
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            yield rows, self.take(rows).shifted(None, None, shift[: self.columns], dtype)

    def gram(
        self, y: Array | None, weights: Floats | None, shift: Floats, float32: bool = False
    ) -> Floats:
        size = len(shift) + 1
        if size <= (MOST_FLOAT32_KERNEL_COLUMNS if float32 else MOST_KERNEL_COLUMNS)[self._by_rows]:
            gram = np.empty((size, size))
            work = np.empty(compiled.gram_workspace(size))
            compiled.gram_pass(self.values, None, self.columns, y, weights, shift, gram, work)
            return gram

        def tile(start: int) -> Array:
            rows = slice(start, start + TILE_ROWS)
            targets, own = (None if part is None else part[rows] for part in (y, weights))
            return self.take(rows).shifted(
                targets, own, shift, np.float32 if float32 else np.float64
            )

        return mirrored(sum_of_grams(map(tile, range(0, self.rows, TILE_ROWS))))

    def precise_scores(
        self, shift: Floats, parameters: Floats, others: Floats | None = None
    ) -> Floats:
        """`others` has, for each output, the high and low parts of what other columns add."""
        scores = np.zeros((len(parameters), 2, self.rows)) if others is None else others
        work, parameters = np.empty(compiled.precise_workspace(self.values)), parameters.copy()
        for start in range(0, self.rows, step := 4 * TILE_ROWS):  # read once for all the outputs
            tile = self.values[start : start + step]
            part = scores[:, :, start : start + step].copy()
            for point, own in zip(parameters, part, strict=True):
                compiled.precise_pass(tile, None, None, shift, 0.0, point, own, None, work)
            scores[:, :, start : start + step] = part
        return np.ascontiguousarray(scores[:, 0].T)

    def precise_gradient(
        self,
        y: Array | None,
        weights: Floats | None,
        shift: Floats,
        parameters: Floats,
        others: Floats | None = None,
    ) -> Floats:
        """`others` is as above, and gets the weighted residuals."""
        out = np.empty((len(parameters), 2, self.columns + 1))
        work = np.empty(compiled.precise_workspace(self.values))
        for k, point in enumerate(parameters):
            target, centre = (None, 0.0) if y is None else (y[:, k], shift[self.columns + k])
            rest = None if others is None else others[k], out[k], work
            compiled.precise_pass(self.values, target, weights, shift, centre, point, *rest)
        return out.swapaxes(0, 1)

    def loss(
        self,
        loss: Loss,
        y: Array | None,
        weights: Floats | None,
        arranged: Any,
        with_gradient: bool,
        others: Floats | None = None,
        crew: Crew | None = None,
    ) -> Floats:
        X, (shift, parameters) = self.values, arranged
        if crew:
            return self.shared_loss(loss, y, weights, arranged, with_gradient, others, crew)
        outputs, sums = len(parameters), np.zeros(parameters.size * with_gradient + 1)
        gradient = sums[:-1].reshape(outputs, -1) if with_gradient else None
        if others is None and self._suits_blas(outputs, loss[0] in (SQUARED[0], SCORE_VARIANCE)):
            sums[-1] = self._loss_by_blas(loss, y, weights, shift, parameters, gradient)
        else:
            work = np.empty(compiled.pass_workspace(X, outputs))
            sums[-1] = compiled.loss_pass(
                loss, X, y, weights, shift, parameters, outputs, gradient, work, others
            )
        return sums

    def shared_loss(
        self,
        loss: Loss,
        y: Array | None,
        weights: Floats | None,
        arranged: tuple[Floats, Floats],
        with_gradient: bool,
        others: Floats | None,
        crew: Crew,
        sparse: tuple[Any, ...] | None = None,
    ) -> Floats:
        """`sparse` has the columns beside these, as `shared_loss_pass` takes them."""
        sparse = sparse or (None, None, None, None, 0, 0 if others is None else TILE_ROWS)
        X, outputs, (table_size, step) = self.values, len(arranged[1]), sparse[-2:]
        size = (table_size + arranged[1].size) * with_gradient + 1
        # Rows of whole cache lines, and a spare one, so that threads never write to the same.
        sums = aligned(crew.blocks * (size // 8 * 8 + 16)).reshape(crew.blocks, -1)[:, :size]
        room = compiled.pass_workspace(X, outputs)
        dense = X, y, weights, *arranged, outputs, others, None, sums, room
        room += step * outputs + arranged[1].size + 8
        crew.run(compiled.shared_loss_pass, room, loss, *sparse, *dense)
        return sums[0, :]

    def _loss_by_blas(
        self,
        loss: Loss,
        y: Array | None,
        weights: Floats | None,
        shift: Floats,
        parameters: Floats,
        gradient: Floats | None,
    ) -> float:
        dtype = np.float32 if self.rough else np.float64
        value, outputs = 0.0, len(parameters)
        parameters, y_shift = parameters.astype(dtype, copy=False), shift[self.columns :]
        least = max(
            min(self.rows // 8, 64), 8, min(4 * outputs, 512 if outputs < self.columns else 128)
        )
        step = min(max(TILE_VALUES // max(self.columns, outputs), least), TILE_ROWS)
        work = np.empty((2 * outputs + 4) * SCORE_LINE)
        scored = gradient is None or parameters[:, :-1].any()
        for rows, tile in self._tiles(shift, step, dtype):
            targets, own = (None if part is None else part[rows] for part in (y, weights))
            if loss[0] == SCORE_VARIANCE:
                errors = (tile @ parameters.T).T
                value += compiled.variance_of_rows(errors.T, targets, own)
            else:
                errors = parameters @ tile.T if scored else parameters[:, -1:].repeat(len(tile), 1)
                value += compiled.loss_of_scores(loss, errors, targets, own, y_shift, work)
            if gradient is not None:
                gradient += errors @ tile
        return value if scored or gradient is None else value + 0.0 * float(gradient[0].sum())

    def goes_by_columns(self, outputs: int) -> bool:
        """A block of short columns is read twice, and one of long rows has too few for BLAS."""
        wide = self.columns > max(LEAST_WIDE_COLUMNS, 2 * self.rows)
        return wide and (not self._by_rows or outputs >= LEAST_BLAS_OUTPUTS) and not self.rough

    def wide_pass(
        self, shift: Floats, parameters: Floats, loss_at: Callable[[Floats], float], threads: int
    ) -> tuple[float, Floats]:
        outputs, gradient = len(parameters), np.empty(parameters.shape)
        used = np.flatnonzero(parameters[:, :-1].any(axis=0))
        step = max(PANEL_VALUES // (self.rows * min(outputs, 3)), 256, self.columns // 64)
        parts = [slice(j, min(j + step, self.columns)) for j in range(0, self.columns, step)]

        def scored(part: slice | Array) -> Floats:
            coef, scores = np.ascontiguousarray(parameters[:, part]), np.empty((self.rows, outputs))
            panel = Dense(self.values[:, part])
            if outputs >= LEAST_BLAS_OUTPUTS:
                return panel.times(shift[part], coef.T)
            panel.predict(SCORES, shift[part], coef, np.zeros(outputs), scores)
            return scores

        def sloped(part: slice) -> None:
            panel = Dense(self.values[:, part])
            arranged = (
                np.append(shift[part], np.zeros(outputs)),
                np.zeros((outputs, panel.columns + 1)),
            )
            slopes = panel.gradient(arranged, panel.loss(SQUARED, targets, None, arranged, True))
            gradient[:, part] = slopes[:, :-1]

        few = 4 * len(used) < self.columns
        sources: list[Any] = np.array_split(used, len(used) // step + 1) if few else parts
        errors = fold(scored, sources, operator.iadd, threads) + parameters[:, -1]
        value = loss_at(errors)
        targets, gradient[:, -1] = np.asfortranarray(-errors), errors.sum(axis=0)
        each(sloped, parts, threads)
        return value + 0.0 * float(gradient[0].sum()), gradient

    def predict(
        self,
        kind: int,
        shift: Floats | None,
        coef: Floats,
        intercept: Floats,
        out: Floats,
        others: Floats | None = None,
    ) -> float:
        X, outputs = self.values, len(intercept)
        many = outputs >= 8 * LEAST_BLAS_OUTPUTS and coef.size >= LEAST_PREDICTING_COEFFICIENTS
        if many and self._suits_blas(outputs) and self.rows >= 8:
            scores = self.times(np.zeros(self.columns) if shift is None else shift, coef.T)
            X, others, shift = X[:, :0], scores if others is None else scores + others, None
        work = np.empty(compiled.pass_workspace(X, outputs))
        check: float = compiled.prediction_pass(
            kind, X, shift, coef, intercept, outputs, out, work, others
        )
        return check

    def first_not_finite(self, nan_allowed: bool = False) -> tuple[int, int, float] | None:
        wrong = np.isinf(self.values) if nan_allowed else ~np.isfinite(self.values)
        if not wrong.any():
            return None
        row, column = divmod(int(wrong.argmax()), self.columns)
        return row, column, float(self.values[row, column])


def prediction_width(kind: int, outputs: int) -> int:
    """One score gives the probabilities of two classes."""
    return outputs if kind >= SCORES else max(outputs, 2)
