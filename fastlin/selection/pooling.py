"""Scores of rows that are spread over partitions, from sums that merge."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin import metrics
from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.intake.labels import likeliest
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.selection.scoring import Score
from fastlin.solvers.solution import Coefficients

BY_SQUARES = metrics.r2_score, metrics.root_mean_squared_error


@dataclass(frozen=True)
class Pool:
    """One score, split into what each block tells and what the whole then gives."""

    score: Score
    kind: int  # of prediction
    classes: Array | None
    fitted: Array | None  # the numbers of the classes that training had, if it lacked some

    @property
    def outputs(self) -> int:
        known = self.classes if self.fitted is None else self.fitted
        return 0 if known is None else len(known)

    def _score(self, truth: Array, predictions: Floats, weights: Floats | None) -> float:
        return self.score(truth, predictions, weights, self.classes, self.fitted)

    def part(self, block: MemoryRows, fit: Coefficients) -> Any:
        """What adds up over blocks. A score that is not additive needs every row."""
        truth, weights = block.labelled, np.asarray(block.weights)
        predictions = block.predict(self.kind, fit.coef, fit.intercept)
        truth = truth if self.classes is None else as_indices(truth[:, 0])
        if not self.score.additive:
            return [(truth, predictions, weights)]
        if self.classes is not None and self.score.needs == "classes":
            pairs = truth * np.intp(self.outputs) + likeliest(predictions)
            return np.bincount(pairs, weights, len(self.classes) * self.outputs)
        if self.score.metric in BY_SQUARES:
            return weights @ np.square(truth - predictions)
        return self._score(truth, predictions, weights) * weights.sum() if block.count else 0.0

    def whole(self, total: Any, weight: float, variance: Floats | None) -> float:
        if not self.score.additive:
            truth, predictions, weights = map(np.concatenate, zip(*total, strict=True))
            return self._score(truth, predictions, None if (weights == 1).all() else weights)
        if self.score.needs == "classes":  # one row for each pair of classes, with its weight
            pairs = np.flatnonzero(total)
            truth, guess = np.divmod(pairs, self.outputs)
            return self._score(truth, np.eye(self.outputs)[guess], total[pairs])
        mean = total / weight
        if variance is not None:
            return float(np.where(variance > 0, 1 - mean / variance, mean == 0).mean())
        return float(-np.sqrt(mean).mean() if self.score.metric in BY_SQUARES else mean)


def pooled_scores(rows: Rows, fits: list[Coefficients], pool: Pool) -> Floats:
    """Each fit's score on the rows that have weight, in one pass."""

    def task(block: MemoryRows) -> list[Any]:
        assert block.weights is not None
        block = block.take(np.flatnonzero(block.weights))
        return [block.total_weight(), *(pool.part(block, fit) for fit in fits)]

    weight, *totals = rows.reduce(task, lambda a, b: list(map(operator.add, a, b, strict=False)))
    if not weight:
        return np.full(len(fits), np.nan)
    by_variance = pool.score.metric is metrics.r2_score
    variance = rows.summary().variance[rows.columns :] if by_variance else None
    return np.array([pool.whole(total, weight, variance) for total in totals])
