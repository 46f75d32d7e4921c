"""Sparse rows beside a few dense columns: a SciPy matrix, or a table's levels and numbers.

Subtracting a shift would fill the sparse part, so it is applied to that part's sums. That loses
no digits, because a column that is mostly zero has its mean within a few deviations of zero.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from fastlin.arrays import Array, Floats
from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import TILE_ROWS, Dense
from fastlin.matrix.losses import Loss
from fastlin.matrix.many_outputs import Piece, as_table, pass_by_columns, with_room, zero_table
from fastlin_ext import compiled
from fastlin_ext.codes import HIGHEST, SCORES, SQUARES, SUM
from fastlin_ext.threads import Crew, each

ENTRY_WORK = 3  # an entry costs as much as this many dense values
COPY_ENTRIES = 100_000  # a task that is worth a thread
LEAST_ENTRIES_A_ROW = 8  # in a block of columns, which has scores of its own to merge
CHUNK_ENTRIES = 4000  # which stay in the cache between the two products of a pass
MOST_SPARSE_ENTRIES = 20  # a column, on average. With more, empty columns add little to a pass


class _Arranged(NamedTuple):
    table: Floats
    own_shift: Floats
    dense_shift: Floats
    dense_parameters: Floats  # whose intercepts take up the sparse part's shift


class Sparse(Matrix):
    """Row i has `values` (or ones) in the columns indices[starts[i] : starts[i + 1]], each once.

    The columns at `places` have no entries there: they are those of `dense`.
    """

    most_gram_columns = 2500  # passes over sparse rows are cheap, so iterating wins sooner
    is_filled = False

    def __init__(
        self,
        starts: Array,
        indices: Array,
        values: Floats | None,
        columns: int,
        dense: Dense,
        places: Array,
        categories: Array | None = None,
    ) -> None:
        self._categories = categories
        self.starts, self.indices, self.values = starts, indices, values
        self.dense, self.places = dense, places
        self.rows, self.columns = len(starts) - 1, columns
        self.entries = int(starts[-1] - starts[0])
        self._arrays = starts, self.rows, indices, values

    @staticmethod
    def of(matrix: Any, dense: Dense | None = None, places: Array | None = None) -> Sparse:
        """From a CSR matrix whose indices have been checked."""
        return Sparse(
            np.ascontiguousarray(matrix.indptr, np.int64),
            np.ascontiguousarray(matrix.indices, np.int32),
            np.ascontiguousarray(matrix.data, np.float64),
            matrix.shape[1],
            dense or Dense(np.empty((matrix.shape[0], 0))),
            np.empty(0, np.intp) if places is None else places,
        )

    def matrix(self) -> Any:
        """The sparse part, for SciPy."""
        part = slice(self.starts[0], self.starts[-1])
        values = np.ones(self.entries) if self.values is None else self.values[part]
        kind = np.int32 if self.entries < 2**31 else np.int64  # or SciPy would widen the indices
        arrays = values, self.indices[part], (self.starts - self.starts[0]).astype(kind)
        return scipy.sparse.csr_array(arrays, shape=(self.rows, self.columns))

    @cached_property
    def _by_columns(self) -> list[list[Piece]]:
        """Blocks of columns for the scores, which must be merged, and more for the gradient."""
        whole = Sparse.of(self.matrix().T.tocsr())
        sizes = max(COPY_ENTRIES, LEAST_ENTRIES_A_ROW * self.rows), COPY_ENTRIES / 3
        return [[(part, whole.take(part)._arrays) for part in whole.parts(size)] for size in sizes]

    @cached_property
    def _dense_places(self) -> Array:
        """Among the parameters, so with the intercept's."""
        return np.concatenate((self.places, (-1,)))

    def goes_by_columns(self, outputs: int) -> bool:
        wide = self.rows < min(self.columns, 2**31) and self.entries > self.columns
        return outputs > 1 and wide and not len(self.places)

    def wide_pass(
        self, shift: Floats, parameters: Floats, loss_at: Callable[[Floats], float], threads: int
    ) -> tuple[float, Floats]:
        return pass_by_columns(self._by_columns, self.rows, shift, parameters, loss_at, threads)

    def parts(self, work: float) -> list[slice]:
        """Runs of rows with about this many entries each, or fewer if the rows are short."""
        done = self.starts - self.starts[0] + ENTRY_WORK * np.arange(self.rows + 1)
        count = 2 ** int(math.log2(max(done[-1] / work, 1)))
        edges = np.unique(np.searchsorted(done, np.linspace(0, done[-1], count + 1))).tolist()
        return [slice(*pair) for pair in pairwise(edges)]

    def _split(self, shift: Floats) -> tuple[Floats, Floats]:
        """The shift of the dense columns and of y; and that of the sparse part."""
        own = shift[: self.columns]
        if not len(self.places):
            return shift[self.columns :], own
        own = own.copy()
        own[self.places] = 0.0
        return np.concatenate((shift[self.places], shift[self.columns :])), own

    def row_work(self) -> float:
        return self.dense.row_work() + ENTRY_WORK * self.entries / max(self.rows, 1)

    def loss_effort(self, outputs: int) -> float:
        dense = self.dense.row_work() / self.row_work()
        return dense * outputs + (1 - dense) * min(outputs, 1 + outputs / 4)

    def gram_effort(self) -> float:
        length = self.entries / max(self.rows, 1)
        pairs = length * (length + self.dense.columns + 6)
        return (self.dense.gram_effort() * self.dense.row_work() + pairs) / self.row_work()

    def categories(self) -> Array:
        return super().categories() if self._categories is None else self._categories

    def filled_columns(self) -> Array:
        return self.places

    def occupied(self) -> Array | None:
        if self.columns <= max(self.most_gram_columns, self.entries / MOST_SPARSE_ENTRIES):
            return None
        used = np.zeros(self.columns, bool)
        used[self.indices[self.starts[0] : self.starts[-1]]] = used[self.places] = used[0] = True
        return np.flatnonzero(used) if np.count_nonzero(used) < 0.7 * self.columns else None

    def cells(self) -> Array:
        values: Array = self.matrix().toarray()
        values[:, self.places] = self.dense.values
        return values

    def stored(self) -> tuple[Array, Array]:
        matrix, (values, places) = self.matrix(), self.dense.stored()
        return np.append(matrix.data, values), np.append(matrix.indices, self.places[places])

    def with_dense(self, dense: Dense) -> Sparse:
        parts = self.starts, self.indices, self.values, self.columns
        return Sparse(*parts, dense, self.places, self._categories)

    def counts(self) -> Floats:
        """Of each column's entries."""
        counts = np.zeros(self.columns)
        compiled.sparse_gradient(*self._arrays[:3], None, np.ones(self.rows), 1, counts)
        return counts

    def widest_stride(self) -> int:
        if self.columns * 30 > self.entries / 3:
            return 1
        counts = self.counts()
        return int(counts.min(where=counts > 0, initial=self.rows) / 30)

    def take(self, rows: slice | Array, threads: int = 1) -> Sparse:
        dense = self.dense.take(rows, threads)
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(self.rows)
            return Sparse(
                self.starts[first : stop + 1],
                self.indices,
                self.values,
                self.columns,
                dense,
                self.places,
                self._categories,
            )
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate(([0], np.cumsum(lengths)))
        at = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        values = None if self.values is None else self.values[at]
        parts = starts, self.indices[at], values, self.columns
        return Sparse(*parts, dense, self.places, self._categories)

    def stacked(self, parts: Sequence[Matrix]) -> Matrix:
        alike = [
            p for p in parts if isinstance(p, Sparse) and np.array_equal(p.places, self.places)
        ]
        if len(alike) < len(parts):  # each partition has found its own full columns
            return Dense(np.empty((0, self.columns))).stacked(parts)
        whole = Sparse.of(scipy.sparse.vstack([part.matrix() for part in alike], "csr"))
        entries = whole.starts, whole.indices, None if self.values is None else whole.values
        dense = self.dense.stacked([part.dense for part in alike])
        return Sparse(*entries, self.columns, dense, self.places, self._categories)

    def take_columns(self, columns: Array, threads: int = 1) -> Sparse:
        numbers, starts = np.full(self.columns, -1, np.int32), np.zeros(self.rows + 1, np.int64)
        numbers[columns] = np.arange(len(columns))
        parts = self.parts(COPY_ENTRIES if threads > 1 else math.inf)

        def count(part: slice) -> None:
            own = self.starts[part.start :], part.stop - part.start, self.indices
            compiled.count_kept(*own, numbers, starts[1:][part])

        def copy(part: slice) -> None:
            first, stop = int(starts[part.start]), int(starts[part.stop])
            own = int(self.starts[part.start]), self.indices, self.values, numbers, stop - first
            compiled.copy_kept(*own, indices[first:], None if values is None else values[first:])

        each(count, parts, threads)
        indices = np.empty(np.cumsum(starts, out=starts)[-1], np.int32)
        values = None if self.values is None else np.empty(len(indices))
        each(copy, parts, threads)
        kept = np.flatnonzero(numbers[self.places] >= 0)
        dense = self.dense.take_columns(kept), numbers[self.places[kept]].astype(np.intp)
        categories = None if self._categories is None else self._categories[columns]
        return Sparse(starts, indices, values, len(columns), *dense, categories)

    def mapped(self, change: Callable[[Array, Array], Floats]) -> Sparse:
        dense = Dense(change(self.dense.values, self.places))
        if self.values is None:  # levels
            return self.with_dense(dense)
        part = slice(self.starts[0], self.starts[-1])
        values = change(self.values[part], indices := self.indices[part])
        return Sparse(
            self.starts - self.starts[0], indices, values, self.columns, dense, self.places
        )

    def typical_values(self, weights: Floats | None) -> Floats:
        typical = np.zeros(self.columns)
        if self.values is None:  # a level that most rows have is typically one
            probes = self.take(np.arange(9) * self.rows // 9) if self.rows else self
            typical[np.bincount(probes.indices[: probes.entries], minlength=self.columns) > 4] = 1.0
        typical[self.places] = self.dense.typical_values(weights)
        return typical

    def _own_summary(self, weights: Floats | None, shift: Floats) -> Floats:
        table, work = np.empty((HIGHEST + 1, self.columns)), np.empty(6 * self.columns)
        compiled.sparse_summary(*self._arrays, weights, shift, self.columns, table, work)
        return table

    def summary(self, weights: Floats | None, shift: Floats) -> Floats:
        table = self._own_summary(weights, shift)
        table[:, self.places] = self.dense.summary(weights, shift[self.places])
        return table

    def shifted(self, y: Array | None, weights: Floats | None, shift: Floats, dtype: type) -> Array:
        return Dense(self.cells()).shifted(y, weights, shift, dtype)

    def times(self, shift: Floats, matrix: Floats) -> Floats:
        out = np.empty((self.rows, matrix.shape[1]))
        self.predict(SCORES, shift, matrix.T, np.zeros(matrix.shape[1]), out)
        return out

    def _cross(self, y: Array | None, weights: Floats | None, shift: Floats) -> Floats:
        """The sparse part's weighted products with [dense - shift, y - shift, 1]."""
        count = len(shift) + 1
        lines, cross = with_room(self.rows, count), zero_table(self.columns, count)
        self.dense.shift_into(lines, y, weights, shift)
        compiled.sparse_gradient(*self._arrays, lines, count, cross)
        return cross[:, :count]

    def gram(
        self, y: Array | None, weights: Floats | None, shift: Floats, float32: bool = False
    ) -> Floats:
        size, columns = len(shift) + 1, self.columns
        dense_shift, own = self._split(shift)
        others = np.concatenate((self.places, np.arange(columns, size)))
        gram = np.zeros((size, size))
        compiled.sparse_pairs(*self._arrays, weights, size, gram)
        gram += gram.T

        cross = self._cross(y, weights, dense_shift)
        with np.errstate(all="ignore"):  # the sums will show it
            inner = self.dense.gram(y, weights, dense_shift)
            if self.values is None and not own.any():
                sums = squares = cross[:, -1].copy()
            else:
                sums, squares = self._own_summary(weights, own)[[SUM, SQUARES]]
            moved = np.flatnonzero(own)
            change = np.outer(own[moved], sums + 0.5 * inner[-1, -1] * own)
            gram[moved, :columns] -= change
            gram[:columns, moved] -= change.T
            cross -= np.outer(own, inner[-1])
            cross[:, -1] = sums + 0.0 * cross[:, -1]
        np.fill_diagonal(gram[:columns], squares + 0.0 * cross[:, -1])
        gram[:columns, others], gram[others, :columns] = cross, cross.T
        gram[np.ix_(others, others)] = inner
        return gram

    def _scores(self, coef: Floats, others: Floats | None) -> Floats:
        outputs = len(coef)
        if outputs == 1 or self.entries > self.columns:  # then a transposed copy pays
            scores = with_room(self.rows, outputs)
            compiled.sparse_scores(*self._arrays, as_table(coef), outputs, scores)
        else:
            scores = np.hstack([self._scores(one[None], None) for one in coef])
        return scores if others is None else scores + others

    def arranged(self, shift: Floats, parameters: Floats) -> _Arranged:
        dense_shift, own = self._split(shift)
        part = parameters.take(self._dense_places, axis=1)
        part[:, -1] -= parameters[:, :-1] @ own
        return _Arranged(as_table(parameters), own, dense_shift, part)

    def loss(
        self,
        loss: Loss,
        y: Array | None,
        weights: Floats | None,
        arranged: _Arranged,
        with_gradient: bool,
        others: Floats | None = None,
        crew: Crew | None = None,
    ) -> Floats:
        table, crew = arranged.table, crew or Crew((0, self.rows), 1)
        step = int(min(max(CHUNK_ENTRIES * self.rows / (self.entries + 1), 32), TILE_ROWS)) & -8
        own = self.starts, self.indices, self.values, table, table.size, step
        return self.dense.shared_loss(
            loss, y, weights, arranged[2:], with_gradient, others, crew, own
        )

    def gradient(self, arranged: _Arranged, sums: Floats) -> Floats:
        table, own, _, part = arranged
        slopes = sums[table.size :][: part.size].reshape(part.shape)
        gradient = sums[: table.size].reshape(len(table), -1)[:, : len(part)].T
        if len(part) > 1:
            gradient, sums_by_column = np.empty(gradient.shape), gradient
            compiled.copy_matrix(sums_by_column, gradient)
        for row, error in zip(gradient, slopes[:, -1].tolist(), strict=True):
            compiled.combine(row, 1.0, -error if math.isfinite(sums[-1]) else 0.0, own, len(own))
        gradient[:, self._dense_places] = slopes
        return gradient

    def _precise_parts(self, shift: Floats, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The dense part's shift and parameters, and what the sparse part adds to its scores."""
        dense_shift, own = self._split(shift)
        scores, origin = np.zeros((len(parameters), 2, self.rows)), _as_row(-own)
        for point, (high, low) in zip(parameters.copy(), scores, strict=True):
            base = np.zeros((2, 1))
            compiled.precise_sparse_product(*origin, False, point, None, *base)
            high[:], low[:] = base
            compiled.precise_sparse_product(*self._arrays, False, point, None, high, low)
        return dense_shift, parameters.take(self._dense_places, axis=1), scores

    def precise_scores(self, shift: Floats, parameters: Floats) -> Floats:
        return self.dense.precise_scores(*self._precise_parts(shift, parameters))

    def precise_gradient(
        self, y: Array | None, weights: Floats | None, shift: Floats, parameters: Floats
    ) -> Floats:
        dense_shift, part, errors = self._precise_parts(shift, parameters)
        slopes = self.dense.precise_gradient(y, weights, dense_shift, part, errors)
        out, origin = np.zeros((2, *parameters.shape)), _as_row(-self._split(shift)[1])
        for k, own in enumerate(errors):
            compiled.precise_sparse_product(*self._arrays, True, *own, *out[:, k])
            compiled.precise_sparse_product(*origin, True, *slopes[:, k, -1:], *out[:, k])
        out[:, :, self._dense_places] = slopes
        return out

    def predict(
        self,
        kind: int,
        shift: Floats | None,
        coef: Floats,
        intercept: Floats,
        out: Floats,
        others: Floats | None = None,
    ) -> float:
        if shift is not None:
            shift, own = self._split(shift)
            intercept = intercept - coef @ own
        part = np.ascontiguousarray(coef[:, self.places])
        return self.dense.predict(kind, shift, part, intercept, out, self._scores(coef, others))

    def first_not_finite(self, nan_allowed: bool = False) -> tuple[int, int, float] | None:
        if found := self.dense.first_not_finite(nan_allowed):
            return found[0], int(self.places[found[1]]), found[2]
        if self.values is not None:
            entries = Dense(self.values[self.starts[0] : self.starts[-1], None])
            if found := entries.first_not_finite(nan_allowed):
                at = found[0] + self.starts[0]
                return (
                    int(np.searchsorted(self.starts, at, "right")) - 1,
                    int(self.indices[at]),
                    found[2],
                )
        return None


def _as_row(values: Floats) -> tuple[Array, int, Array, Floats]:
    """One sparse row, as the kernels take it."""
    columns = np.flatnonzero(values)
    return np.array([0, len(columns)], np.int64), 1, columns.astype(np.int32), values[columns]
