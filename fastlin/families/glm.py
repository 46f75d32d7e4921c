"""What the families share whose loss is half a deviance (McCullagh and Nelder, 1989)."""

import math
from abc import abstractmethod

import numpy as np

from fastlin.arrays import Array, Floats, shallow_copy
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs, total_y, weighted_sum

EXACT_FIT = 1e-24  # a loss, over the curvature, that rounding the intercept can cause
NO_EVENTS = (
    "The rows that {columns} can single out all have y = 0: the cost keeps falling as their "
    "mean goes to zero, so there is no optimum and the size of those coefficients means "
    "nothing. Add a penalty, or merge rare levels."
)


class NoEventsError(ValueError):
    """y lies on the edge of its range in every row, so not even an intercept has an optimum."""


class ExponentialFamily(Family):
    expected = False  # whether the curvature is taken as if each y were its mean

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """Of y, apart from the dispersion."""

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        if self.expected:
            block = block.with_targets(block.scores(shift, parameters, self.mean_kind))
        return super().curvature(block, shift, parameters)

    def margins(self, y: Array, scores: Floats) -> Floats:
        return np.where(y <= 0, -scores, -np.abs(scores))

    def r_squared(self, rows: Rows, loss: float, implied_constant: bool) -> float:
        """NaN if one common rate is exact, as it is for one row or for no events."""
        if not total_y(rows) > 0:
            return math.nan
        null, curvature = self.null_loss(rows), self.typical_curvature(rows)
        exact = EXACT_FIT * rows.total_weight() * curvature * self.score_unit(rows) ** 2
        return 1 - loss / null if null > exact else math.nan

    def for_errors(
        self, rows: Rows, coef: Floats, intercept: Floats, n: float, robust: bool
    ) -> Family:
        """Classical errors take the expected information, and a sandwich the observed."""
        other = shallow_copy(self)
        other.expected = not (robust or self.is_canonical)
        return other

    def dispersion(self, rows: Rows, coef: Floats, intercept: Floats, freedom: float) -> float:
        """Pearson's."""

        def squares(block: MemoryRows) -> Floats:
            mean = block.predict(self.mean_kind, coef, intercept)[:, 0]
            errors = np.square(block.labelled[:, 0] - mean)
            return np.divide(errors, self.variance(mean), out=errors, where=errors > 0)

        with np.errstate(all="ignore"):
            return weighted_sum(rows, squares) / freedom


def require_rows(block: MemoryRows, wrong: Array, need: str, cure: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"{need}, but y is {block.labelled[row, 0]:g} at row {row}. {cure}")


def positive_total(rows: Rows) -> float:
    if not (total := total_y(rows)) > 0:
        rows.require_finite()
        what = "is 0 in every row that has a weight" if total == 0 else "has a negative mean"
        raise NoEventsError(f"y {what}, so it has no log rate.")
    return total


def log_exposure(rows: Rows, power: float = 1.0, times_y: bool = False) -> float:
    """log(sum(weight * exp(power * offset))), which does not overflow."""

    def task(block: MemoryRows) -> tuple[float, float]:
        assert block.offset is not None
        logs = power * block.offset
        if block.weights is not None:
            logs[block.weights == 0] = -np.inf
        logs -= (top := float(logs.max(initial=-1e300)))
        terms = np.exp(logs, out=logs)
        if times_y:
            terms *= block.labelled[:, 0]
        return top, float(terms.sum() if block.weights is None else terms @ block.weights)

    def merged(a: tuple[float, float], b: tuple[float, float]) -> tuple[float, float]:
        top = max(a[0], b[0])
        return top, a[1] * math.exp(a[0] - top) + b[1] * math.exp(b[0] - top)

    top, total = 0.0, 0.0
    if rows.has_offset and power:
        top, total = rows.reduce(task, merged)
    if not total > 0:
        top, total = 0.0, positive_total(rows) if times_y else rows.total_weight()
    return top + math.log(total)
