"""A sample of rows that stands in for all of them in a first fit and in Hessians."""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.design import Design
from fastlin.data.labels import as_indices

RUN = 8
LEAST_GAP = 3  # a denser sample saves less than it costs to draw


class Sampler:
    """About one row in `gap`. Sums over `rows`, times `inflation`, estimate sums over all."""

    def __init__(self, design: Design, totals: Floats, gap: int) -> None:
        self.design, self.totals = design, totals
        self._draw(gap)

    def widen(self, factor: int) -> None:
        self._draw(self.gap // factor)

    @staticmethod
    def usable(gap: int) -> int:
        return gap if gap >= LEAST_GAP else 1

    def _draw(self, gap: int) -> None:
        design = self.design
        self.rows, self.gap, self.inflation = design, 1, 1.0
        if gap < LEAST_GAP:
            return
        # Short runs are cheap to read. Their starts are random, as rows often come in cycles.
        starts = np.arange(0, design.rows - RUN * gap + 1, RUN * gap)
        starts += RUN * np.random.default_rng(0).integers(gap, size=len(starts))
        chosen = (starts[:, None] + np.arange(RUN)).ravel()
        rare = self.totals < 0.1 * self.totals.mean()
        if rare.any():  # a rare class's few rows say as much as all the others
            chosen, share = self._stratified(chosen, rare)
        rows = design.take(chosen).weighted_by(share) if rare.any() else design.take(chosen)
        sampled = rows.class_totals(len(self.totals))
        if sampled.all():
            self.rows, self.gap, self.inflation = rows, gap, self.totals.sum() / sampled.sum()

    def _stratified(self, spaced: Array, rare: Array) -> tuple[Array, Floats]:
        """The spaced rows of common classes, more of rare ones, and how many each stands for."""
        assert self.design.y is not None
        labels = self.design.y[:, 0]
        parts = [spaced[~rare[as_indices(labels[spaced])]]]
        shares = [np.full(len(parts[0]), len(labels) / len(spaced))]
        for label in np.flatnonzero(rare).tolist():
            members = np.flatnonzero(labels == label)
            parts.append(members[:: len(members) * 2 * len(rare) // len(spaced) + 1])
            shares.append(np.full(len(parts[-1]), len(members) / len(parts[-1])))
        return np.concatenate(parts), np.concatenate(shares)
