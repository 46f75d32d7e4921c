"""Training sets as weights on the same rows, so that X is never copied."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.layout import Layout
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.summaries import Moments
from fastlin.linalg.tolerances import EPS
from fastlin.matrix.dense import TILE_ROWS
from fastlin.selection.splitters import Split
from fastlin.solvers.solution import Coefficients, Path

MOST_SHARED_FOLDS = 50
MOST_SHARED_VALUES = 3e7  # in all the folds' moments
FEW = 0.1  # a share of the rows that is cheaper to gather than to weigh


def as_slice(rows: Array) -> slice | Array:
    """A slice, which takes a view, if the rows follow each other."""
    if rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
        return slice(int(rows[0]), int(rows[-1]) + 1)
    return rows


@dataclass
class Fold:
    whole: Rows
    layout: Layout | None
    train_rows: Array
    test_rows: Array
    train_moments: Moments | None = None
    test_moments: Moments | None = None

    @cached_property
    def _counts(self) -> Floats:
        return np.bincount(self.train_rows, minlength=self.whole.count).astype(np.float64)

    @cached_property
    def source(self) -> Rows:
        """All the rows, with their gaps filled from the training rows alone."""
        if (layout := self.layout) and layout.has_gaps:
            gappy = self.whole.weighted_by(self._counts).derived(
                lambda b: b.with_features(layout.gappy(b.X))
            )
            means = gappy.summary().mean[: gappy.columns]
            if np.isnan(means).any():
                flagged = [column.name for column in layout.columns if column.flagged]
                empty = flagged[int(np.isnan(means).argmax())]
                raise ValueError(f"Column {empty!r} has no values in a training set.")
            return self.whole.derived(
                lambda b: b.with_features(layout.refilled(b.X, means), b.names)
            )
        return self.whole

    @cached_property
    def train(self) -> Rows:
        rows = as_slice(self.train_rows)
        source = self.source
        gathered = isinstance(rows, slice) or len(rows) < FEW * source.count
        at_hand = source.at_hand
        train = at_hand.take(rows) if gathered and at_hand else source.weighted_by(self._counts)
        train.know(self.train_moments)
        if not train.total_weight():
            raise ValueError("A training set is empty: all of its rows have zero weight.")
        return train

    def weighted(self, rows: Array) -> Rows:
        """These rows, wherever they are."""
        if at_hand := self.source.at_hand:
            return at_hand.take(as_slice(rows))
        return self.source.weighted_by(np.bincount(rows, minlength=self.whole.count))

    def completed(self, coef: Floats) -> Floats:
        """With the levels that training lacks scored as the average level."""
        if not (self.layout and self.layout.categorical):
            return coef
        coef, shares = coef.copy(), self.train.spread().mean
        for levels in self.layout.levels():
            absent = np.flatnonzero(shares[levels] < 1e-300) + levels.start
            coef[..., absent] = (coef[..., levels] @ shares[levels])[..., None]
        return coef

    def squared_errors(self, path: Path) -> Floats | None:
        """The mean squared error on the test rows all along a path; None if they are not here."""
        length, targets, columns = path.coef.shape
        fit = Coefficients(path.coef.reshape(-1, columns), path.intercept.ravel())
        if (moments := self.test_moments) and moments.weight and targets == 1:
            points = np.full((length, columns + 2), -1.0)
            points[:, :columns] = fit.coef
            points[:, -1] = fit.intercept + points[:, :-1] @ moments.shift
            errors = np.einsum("ij,ij->i", points @ moments.gram, points)
            if (errors > 1e-7 * np.square(points) @ moments.gram.diagonal()).all():
                return np.asarray(errors / moments.weight)  # its terms have not cancelled
        if not (at_hand := self.source.at_hand):
            return None

        def sums(block: MemoryRows) -> Floats:
            weights = block.row_weights
            errors = block.X.times(np.zeros(columns), fit.coef.T) + fit.intercept
            errors -= np.tile(block.labelled, length)
            return np.append(weights @ np.square(errors, out=errors), weights.sum())

        total = at_hand.reduce_rows(
            self.test_rows, lambda block: sum(map(sums, block.tiles(TILE_ROWS)), np.zeros(1))
        )
        return np.asarray(total[:-1].reshape(length, targets).mean(axis=1) / total[-1])

    def log_losses(self, path: Path, rows: MemoryRows, weights: Floats | None) -> Floats:
        """The same for the log loss of two classes, clipped as the metric clips it."""

        def sums(tile: MemoryRows) -> Floats:
            wrong = tile.X.times(np.zeros(tile.columns), path.coef[:, 0].T) + path.intercept[:, 0]
            wrong *= 1.0 - 2.0 * tile.labelled
            losses = np.maximum(wrong, 0.0) + np.log1p(np.exp(-np.abs(wrong)))
            return np.asarray(tile.row_weights @ losses.clip(EPS, -math.log(EPS)))

        tested = rows.take(as_slice(self.test_rows))
        tested.weights = weights
        total = tested.reduce(
            lambda block: np.asarray(sum(map(sums, block.tiles(TILE_ROWS)))),
            effort=len(path.coef) / 4,
        )
        return np.asarray(total / tested.total_weight())

    def predictions(self, kind: int, fit: Coefficients, rows: Array) -> Floats:
        at_hand, part = self.source.at_hand, as_slice(rows)
        if not at_hand:
            parts = self.source.reduce(lambda block: [block.predict(kind, fit.coef, fit.intercept)])
            return np.vstack(parts).take(rows, axis=0)
        if isinstance(part, slice):
            return at_hand.take(part).predict(kind, fit.coef, fit.intercept)
        if len(rows) > 3 * FEW * self.whole.count:
            return at_hand.predict(kind, fit.coef, fit.intercept).take(rows, axis=0)
        return np.vstack(
            at_hand.reduce_rows(rows, lambda block: [block.predict(kind, fit.coef, fit.intercept)])
        )


def _is_partition(splits: list[Split], rows: int) -> bool:
    """Whether each row is tested once, and trained on in every other split."""
    if (
        any(len(train) + len(test) != rows for train, test in splits)
        or sum(len(test) for _, test in splits) != rows
    ):
        return False
    owner = np.full(rows, -1, np.int8)
    for k, (_, test) in enumerate(splits):
        owner[test] = k
    return bool(owner.min() >= 0) and all(
        np.array_equal(np.flatnonzero(owner != k), train) for k, (train, _) in enumerate(splits)
    )


def _moments(whole: MemoryRows, rows: Array) -> Moments:
    part = as_slice(rows)
    if isinstance(part, slice):
        return whole.take(part).moments()
    return whole.reduce_rows(rows, MemoryRows.moments, Moments.merged)


def make_folds(
    whole: Rows, layout: Layout | None, splits: Iterable[Split], on_moments: bool
) -> Iterator[Fold]:
    """If the fits need only moments, k folds get all of theirs from one pass.

    A training set's moments are the sum of the other folds'. Subtracting its test fold from the
    total would be quicker, but one huge value there would leave nothing of the rest.
    """
    splits, head = iter(splits), []
    at_hand = whole.at_hand
    if at_hand and on_moments and not (layout and layout.has_gaps):
        tested = 0
        for split in itertools.islice(
            splits, int(min(MOST_SHARED_FOLDS, MOST_SHARED_VALUES / whole.columns**2))
        ):
            head.append(split)
            if (tested := tested + len(split[1])) > whole.count:
                break
    if at_hand and len(head) > 1 and _is_partition(head, whole.count):
        try:
            own = [_moments(at_hand, test) for _, test in head]
        except ValueError:
            whole.require_finite()  # names the row among all
            raise
        before = [None, *itertools.accumulate(own[:-1], Moments.merged)]
        after = [*list(itertools.accumulate(own[:0:-1], Moments.merged))[::-1], None]
        for split, first, second, test in zip(head, before, after, own, strict=True):
            train = first.merged(second) if first and second else first or second
            yield Fold(whole, layout, *split, train, test)
        head = []
    for split in itertools.chain(head, splits):
        yield Fold(whole, layout, *split)
