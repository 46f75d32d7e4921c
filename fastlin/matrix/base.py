"""What a way of storing X must answer about a block of its rows. `Rows` does the rest."""

from abc import ABC, abstractmethod

import numpy as np

from fastlin.arrays import Array, Floats


class Matrix(ABC):
    """A `shift` is subtracted from each column of X, and then from each column of y."""

    rows: int
    columns: int

    @abstractmethod
    def row_work(self) -> float:
        """What a loss pass spends on a row, in dense values."""

    @abstractmethod
    def gram_effort(self) -> float:
        """What a Gram matrix costs, in loss passes."""

    def least_rows(self) -> int:
        """Blocks of fewer rows are slow to read."""
        return 1

    def indicators(self) -> Array:
        """Which columns are known to hold only 0 and 1."""
        return np.zeros(self.columns, bool)

    def widest_gap(self) -> int:
        """A sample of one row in more than this many would miss some column."""
        return self.rows

    @abstractmethod
    def take(self, rows: slice | Array, threads: int = 1) -> "Matrix":
        """A view of a slice of rows, or a copy of the rows with these numbers."""

    @abstractmethod
    def take_columns(self, columns: Array) -> "Matrix":
        """A copy of the columns with these rising numbers."""

    @abstractmethod
    def typical_values(self, weights: Floats | None) -> Floats:
        """A rough median of each column, from a few rows."""

    @abstractmethod
    def summary(self, weights: Floats | None, shift: Floats) -> Floats:
        """The table of a `ColumnSummary`."""

    @abstractmethod
    def shifted(self, y: Array | None, weights: Floats | None, shift: Floats, dtype: type) -> Array:
        """[X - shift, y - shift, 1] as a new array, each row times the root of its weight."""

    @abstractmethod
    def times(self, shift: Floats, matrix: Floats) -> Floats:
        """(X - shift) @ matrix"""

    @abstractmethod
    def gram(
        self, y: Array | None, weights: Floats | None, shift: Floats, rough: bool = False
    ) -> Floats:
        """The Gram matrix of `shifted`; if `rough`, maybe to only 6 digits."""

    @abstractmethod
    def loss(
        self,
        loss: int,
        y: Array | None,
        weights: Floats | None,
        shift: Floats,
        parameters: Floats,
        gradient: Floats | None,
    ) -> float:
        """The weighted sum of losses. Fills `gradient`, which has the shape of `parameters`."""

    @abstractmethod
    def precise_gradient(
        self, y: Array | None, weights: Floats | None, shift: Floats, parameters: Floats
    ) -> Floats:
        """The squared loss's gradient as precisely as can be had, as a high and a low part."""

    @abstractmethod
    def predict(
        self, kind: int, shift: Floats | None, coef: Floats, intercept: Floats, out: Floats
    ) -> float:
        """Fill `out`. Returns zero, or NaN if a score is not finite."""

    @abstractmethod
    def first_not_finite(self, nan_allowed: bool = False) -> tuple[int, int, float] | None:
        """The row, column and value of the first NaN or infinity."""
