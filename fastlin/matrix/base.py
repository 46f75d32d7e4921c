"""What a way of storing X must answer about a block of its rows. `Rows` does the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.matrix.losses import Loss
from fastlin_ext.threads import Crew


class Matrix(ABC):
    """A `shift` is subtracted from each column of X, and then from each column of y."""

    rows: int
    columns: int
    most_gram_columns: int  # past this, iterating costs less than a Gram matrix and its factor
    is_filled: bool  # whether every cell is stored, so that BLAS can read it

    @abstractmethod
    def row_work(self) -> float:
        """What a loss pass spends on a row, in dense values."""

    @abstractmethod
    def gram_effort(self) -> float:
        """What a Gram matrix costs, in loss passes."""

    def gram_copies(self) -> int:
        """How many arrays of its size the Gram matrix of a block makes."""
        return 4

    def loss_effort(self, outputs: int) -> float:
        """What a pass with this many outputs costs, in passes with one."""
        return outputs

    def is_rough(self, outputs: int) -> bool:
        """Whether products with this many outputs are taken in float32."""
        return False

    def least_rows(self) -> int:
        """Blocks of fewer rows are slow to read."""
        return 1

    def has_float32_gram(self) -> bool:
        """Whether a Gram matrix is quicker, and coarser, if float32 is allowed."""
        return False

    def categories(self) -> Array:
        """For each column, the categorical column whose level it is, or -1."""
        return np.full(self.columns, -1)

    def filled_columns(self) -> Array:
        """The columns that store every cell."""
        return np.arange(self.columns)

    def goes_by_columns(self, outputs: int) -> bool:
        """Whether blocks of rows would have gradients too large to merge, so `wide_pass` serves."""
        return False

    def wide_pass(
        self, shift: Floats, parameters: Floats, loss_at: Callable[[Floats], float], threads: int
    ) -> tuple[float, Floats]:
        """A loss and its gradient by blocks of columns. `loss_at` turns scores to derivatives."""
        raise NotImplementedError

    def occupied(self) -> Array | None:
        """The columns that have entries, if enough have none to be worth dropping."""
        return None

    def widest_stride(self) -> int:
        """A sample of one row in more than this many would miss some column."""
        return self.rows

    @abstractmethod
    def take(self, rows: slice | Array, threads: int = 1) -> Matrix:
        """A view of a slice of rows, or a copy of the rows with these numbers."""

    @abstractmethod
    def stacked(self, parts: Sequence[Matrix]) -> Matrix:
        """A copy of these blocks of rows, stored as this is."""

    @abstractmethod
    def take_columns(self, columns: Array, threads: int = 1) -> Matrix:
        """A copy of the columns with these rising numbers."""

    @abstractmethod
    def mapped(self, change: Callable[[Array, Array], Floats]) -> Matrix:
        """A copy with change(values, their columns' numbers) for the values. Zeros must stay."""

    @abstractmethod
    def cells(self) -> Array:
        """Every value, zeros too. A copy, unless `is_filled`."""

    def roughly(self, rough: bool = True) -> Matrix:
        """The same, for products with many outputs that need only the digits of float32."""
        return self

    def panel(self, columns: slice) -> Array:
        """The cells of some columns."""
        return self.take_columns(np.arange(self.columns)[columns]).cells()

    @abstractmethod
    def stored(self) -> tuple[Array, Array]:
        """The values that are stored, and the columns that they are in."""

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
    def times(self, shift: Floats, matrix: Array) -> Floats:
        """(X - shift) @ matrix"""

    @abstractmethod
    def gram(
        self, y: Array | None, weights: Floats | None, shift: Floats, float32: bool = False
    ) -> Floats:
        """The Gram matrix of `shifted`; to only 6 digits, if `float32` is allowed and quicker."""

    def arranged(self, shift: Floats, parameters: Floats) -> Any:
        """The shift and the parameters as `loss` takes them, once for all the blocks of a pass."""
        return shift, parameters

    @abstractmethod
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
        """Sums that add up over blocks: any for the gradient, and last the weighted losses.

        `others` is added to the scores, and may be overwritten. A `crew` needs few outputs.
        """

    def gradient(self, arranged: Any, sums: Floats) -> Floats:
        """From the sums of `loss`, in the shape of the parameters."""
        return sums[:-1].reshape(arranged[1].shape)

    @abstractmethod
    def precise_scores(self, shift: Floats, parameters: Floats) -> Floats:
        """The scores, right to the last digit however much their terms cancel."""

    @abstractmethod
    def precise_gradient(
        self, y: Array | None, weights: Floats | None, shift: Floats, parameters: Floats
    ) -> Floats:
        """The squared loss's gradient in twice the working precision, as a high and a low part."""

    @abstractmethod
    def predict(
        self,
        kind: int,
        shift: Floats | None,
        coef: Floats,
        intercept: Floats,
        out: Floats,
        others: Floats | None = None,
    ) -> float:
        """Fill `out`. Returns zero, or NaN if a score is not finite."""

    @abstractmethod
    def first_not_finite(self, nan_allowed: bool = False) -> tuple[int, int, float] | None:
        """The row, column and value of the first NaN or infinity."""
