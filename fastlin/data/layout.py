"""How the columns of X become coefficients: learnt from training rows, and applied to any."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.columns import MISSING, MISSING_LABEL, UNSEEN, Column
from fastlin.data.intake import mistakes
from fastlin.data.intake.frames import Frame
from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import Dense
from fastlin.matrix.sparse import Sparse
from fastlin_ext.limits import thread_count
from fastlin_ext.threads import fold

FEW_ROWS = 8
Coded = dict[int, tuple[Array, list[Any], bool]]
"""What `Frame.codes` returned, by place in the layout."""


@dataclass
class Layout:
    """The coefficients follow the columns' order. Indicators of missing numbers come last."""

    columns: list[Column]
    named: bool

    def __getstate__(self) -> dict[str, Any]:
        return {"columns": self.columns, "named": self.named}  # without what is cached

    @cached_property
    def is_plain(self) -> bool:
        """Whether each column is one number, taken as it is."""
        return all(column.levels is None and column.mean is None for column in self.columns)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def coefficient_names(self) -> list[str]:
        names = [name for column in self.columns for name in column.coefficient_names()]
        return names + [
            f"{column.name}={MISSING_LABEL}" for column in self.columns if column.flagged
        ]

    @property
    def labels(self) -> list[str] | None:
        """For messages, which give a plain array's columns by number."""
        return self.coefficient_names if self.named or self.categorical else None

    @cached_property
    def owners(self) -> Array:
        """For each coefficient, the column that it comes from."""
        widths = [len(c.levels or []) if c.categorical else 1 for c in self.columns]
        flagged = np.flatnonzero([column.flagged for column in self.columns])
        return np.concatenate((np.repeat(np.arange(len(widths)), widths), flagged))

    def own_coefficients(self) -> Array:
        """All but the indicators of missing numbers."""
        return np.arange(len(self.owners) - sum(column.flagged for column in self.columns))

    @cached_property
    def owner_names(self) -> list[str]:
        owned = [c.name for c in self.columns for _ in (c.places if c.categorical else [c])]
        return owned + [column.name for column in self.columns if column.flagged]

    @cached_property
    def numeric(self) -> list[int]:
        return [k for k, column in enumerate(self.columns) if not column.categorical]

    @cached_property
    def categorical(self) -> dict[int, int]:
        """The first coefficient of each categorical column."""
        firsts = [0, *accumulate(len(c.places) if c.categorical else 1 for c in self.columns)]
        return {k: firsts[k] for k, column in enumerate(self.columns) if column.categorical}

    @cached_property
    def _dense_places(self) -> Array:
        return np.flatnonzero(~np.isin(self.owners, list(self.categorical)))

    @cached_property
    def _categories(self) -> Array:
        return np.where(np.isin(self.owners, list(self.categorical)), self.owners, -1)

    def is_consistent(self, count: int) -> bool:
        def sound(column: Column) -> bool:
            levels = column.levels
            distinct = levels is None or 0 < len(levels) == len(set(levels)) == len(column.shares)
            return distinct and isinstance(column.name, str) and isinstance(column.flagged, bool)

        means = {type(self.columns[k].mean) for k in self.numeric}
        flags = any(
            column.flagged and (column.categorical or column.mean is None)
            for column in self.columns
        )
        distinct = len(set(self.names)) == len(self.columns) == count
        return (
            distinct
            and all(map(sound, self.columns))
            and (means <= {float} or means == {type(None)})
            and not flags
        )

    def levels(self) -> list[slice]:
        """The coefficients of each categorical column."""
        return [
            slice(first, first + len(self.columns[k].shares))
            for k, first in self.categorical.items()
        ]

    def with_average_levels(self, coef: Floats) -> Floats:
        """`coef`, and one more for each categorical column: that of a level never seen."""
        shares = [self.columns[k].shares for k in self.categorical]
        averages = [
            coef[:, part] @ share for part, share in zip(self.levels(), shares, strict=True)
        ]
        return np.ascontiguousarray(np.column_stack([coef, *averages]))

    def places_in(self, frame: Frame) -> Sequence[int]:
        """Where a table has each of our columns."""
        if not (self.named and frame.named):  # by position, unless integer labels say otherwise
            keys = self.names if self.named else [str(j) for j in range(len(self.columns))]
            same = (self.named or len(keys) == len(frame.keys)) and set(keys) <= set(frame.keys)
            return [frame.place[key] for key in keys] if same else range(len(frame.names))
        frame.require_unique(self.names)
        try:
            return [frame.place[name] for name in self.names]
        except KeyError as absent:
            lacking = [name for name in self.names if name not in frame.place]
            why = mistakes.why_no_column(frame, absent.args[0])
            raise ValueError(
                f"X lacks columns that the model was fitted on: {lacking}. {why}"
            ) from None

    def require_numbers(self, frame: Frame, places: Sequence[int]) -> None:
        for k in self.numeric:
            if not self.columns[k].ordinal:
                mistakes.require_numbers(frame, places[k], "numbers are needed")

    def encode(
        self, frame: Frame, places: Sequence[int], unseen_allowed: bool | Array, n_jobs: int | None
    ) -> Matrix:
        if frame.rows <= FEW_ROWS and (known := self._encode_cells(frame.cells(places))):
            return known
        self.require_numbers(frame, places)
        coded = over_levels(self, frame, lambda k: {k: frame.codes(places[k])}, n_jobs)
        return self.assemble(*self.read(frame, places, coded, unseen_allowed))

    def _encode_cells(self, rows: list[Any]) -> Matrix | None:
        """The quick way, for plain numbers and levels as they were spelt in training."""
        try:
            numbers = [[self._number(k, row[k]) for k in self.numeric] for row in rows]
            indices = [
                first + self.columns[k].places[row[k]]
                for row in rows
                for k, first in self.categorical.items()
            ]
        except KeyError, TypeError:
            return None
        return self.assemble(np.array(numbers, np.float64), np.array(indices, np.int32), False)

    def _number(self, k: int, cell: Any) -> float:
        if self.columns[k].ordinal:
            return self.columns[k].places[cell]
        if type(cell) not in (float, int, bool):
            raise TypeError
        return float(cell)

    def read(
        self, frame: Frame, places: Sequence[int], coded: Coded, unseen_allowed: bool | Array
    ) -> tuple[Array, Array, bool]:
        """The numbers, each row's coefficients, and whether any of those is an unseen level's."""
        plain = [k for k in self.numeric if k not in coded]
        numbers = frame.numbers([places[k] for k in plain])
        if len(plain) < len(self.numeric):
            given = numbers
            numbers = np.empty((frame.rows, len(self.numeric)), order="F")
            numbers[:, np.isin(self.numeric, plain)] = given
        indices = np.empty((frame.rows, len(self.categorical)), np.int32)
        any_unseen = False
        for k, (codes, values, _) in coded.items():
            column = self.columns[k]
            found = column.renumbered(codes, values, unseen_allowed)
            if column.ordinal:
                average = np.dot(column.shares, np.arange(len(column.shares))) / (
                    sum(column.shares) or 1.0
                )
                numbers[:, self.numeric.index(k)] = np.where(
                    found == MISSING, np.nan, np.where(found == UNSEEN, average, found)
                )
                continue
            place = list(self.categorical).index(k)
            if unseen_allowed is True and (unseen := found == UNSEEN).any():
                found[unseen] = len(self.owners) + place - self.categorical[k]
                any_unseen = True
            elif unseen_allowed is not False:  # these rows weigh nothing
                found[found == UNSEEN] = 0
            np.add(found, self.categorical[k], out=indices[:, place])
        return numbers, indices.ravel(), any_unseen

    def assemble(self, numbers: Array, indices: Array, any_unseen: bool) -> Matrix:
        dense = Dense(self.filled(numbers))
        each = len(self.categorical)
        if not each:
            return dense
        starts = np.arange(0, len(indices) + 1, each, dtype=np.int64)
        width = len(self.owners) + each * any_unseen
        return Sparse(starts, indices, None, width, dense, self._dense_places, self._categories)

    def filled(self, numbers: Array) -> Array:
        """With missing numbers replaced and flagged, if that was asked for."""
        if not self.numeric or self.columns[self.numeric[0]].mean is None:
            return numbers
        columns = [self.columns[k] for k in self.numeric]
        missing = np.isnan(numbers)
        flagged = [column.flagged for column in columns]
        if not (any(flagged) or missing.any()):
            return numbers
        means = np.array([column.mean for column in columns])
        return np.hstack((np.where(missing, means, numbers), missing[:, flagged]))

    @cached_property
    def has_gaps(self) -> bool:
        return any(column.flagged for column in self.columns)

    def _numbers(self, X: Matrix) -> tuple[Array, Array, Array]:
        """The dense columns, the flagged ones among them, and where those were missing."""
        dense = X.dense if isinstance(X, Sparse) else X
        assert isinstance(dense, Dense)
        flagged = np.flatnonzero([self.columns[k].flagged for k in self.numeric])
        return dense.values, flagged, dense.values[:, len(self.numeric) :] > 0

    def gappy(self, X: Matrix) -> Dense:
        """The columns that had missing values, with those as NaN again."""
        values, flagged, missing = self._numbers(X)
        return Dense(np.where(missing, np.nan, values[:, flagged]))

    def refilled(self, X: Matrix, means: Floats) -> Matrix:
        """The same rows, with other means where values are missing."""
        values, flagged, missing = self._numbers(X)
        values = values.copy(order="K")
        values[:, flagged] = np.where(missing, means, values[:, flagged])
        return X.with_dense(Dense(values)) if isinstance(X, Sparse) else Dense(values)

    def levels_of(self, X: Matrix) -> Array:
        """For each row and categorical column, the coefficient of its level."""
        assert isinstance(X, Sparse)
        return X.indices[X.starts[0] : X.starts[-1]].reshape(X.rows, -1)


def over_levels(
    layout: Layout, frame: Frame, task: Callable[[int], Coded], n_jobs: int | None
) -> Coded:
    """`task` for each column that has levels, on threads if the table is long."""
    wanted = [k for k, column in enumerate(layout.columns) if column.levels is not None]
    threads = thread_count(n_jobs) if frame.rows > 20_000 else 1
    return fold(task, wanted, lambda a, b: a | b, threads) if wanted else {}
