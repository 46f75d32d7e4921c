"""A sample of rows that stands in for all of them in a first fit and in Hessians."""

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.design import Design
from fastlin.data.labels import as_indices, class_totals

LEAST_GAP = 3  # a denser sample saves less than it costs to draw


class Sampler:
    """About one row in `gap`. Sums over `rows`, times `inflation`, estimate sums over all."""

    def __init__(self, design: Design, totals: Floats, gap: int) -> None:
        self.design, self.totals = design, totals
        self._draw(gap)

    def widen(self, factor: int) -> None:
        self._draw(self.gap // factor)

    def _draw(self, gap: int) -> None:
        design = self.design
        self.rows, self.gap, self.inflation = design, 1, 1.0
        if gap < LEAST_GAP:
            return
        while gap > 3 and not (gap % 2 and gap % 3 and gap % 5 and gap % 7):
            gap += 1  # rows often come in cycles of hours, days or months
        chosen = design.X.spaced_rows(gap)
        rows = design.take(chosen)
        rare = self.totals < 0.1 * self.totals.mean()
        if rare.any():  # a rare class's few rows say as much as all the others
            chosen, share = self._stratified(np.arange(design.rows)[chosen], rare)
            rows = design.take(chosen).weighted_by(share)
        assert rows.y is not None
        sampled = class_totals(rows.y[:, 0], rows.weights, len(self.totals))
        if sampled.all():
            self.rows, self.gap, self.inflation = rows, gap, self.totals.sum() / sampled.sum()

    def _stratified(self, spaced: np.ndarray, rare: np.ndarray) -> tuple[np.ndarray, Floats]:
        """The spaced rows of common classes and more of the rare ones, with how many each stands for."""
        assert self.design.y is not None
        labels = self.design.y[:, 0]
        parts = [spaced[~rare[as_indices(labels[spaced])]]]
        shares = [np.full(len(parts[0]), len(labels) / len(spaced))]
        for label in np.flatnonzero(rare).tolist():
            members = np.flatnonzero(labels == label)
            parts.append(members[:: len(members) * 2 * len(rare) // len(spaced) + 1])
            shares.append(np.full(len(parts[-1]), len(members) / len(parts[-1])))
        return np.concatenate(parts), np.concatenate(shares)
