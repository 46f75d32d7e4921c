"""Which rows stand in for all of them in a first fit and in Hessians."""

import numpy as np

from fastlin.arrays import Array, Floats, as_indices

RUN = 8  # rows that follow each other are cheap to read


def rare_classes(totals: Floats) -> Array:
    return np.asarray((totals > 0) & (totals < 0.1 * totals.mean()))


def sampled_rows(
    labels: Array, stride: int, totals: Floats | None, seed: int
) -> tuple[Array, Floats | None]:
    """About one row in `stride`; and how many each stands for, if that differs between them."""
    # The runs start at random, as rows often come in cycles.
    starts = np.arange(0, len(labels) - RUN * stride + 1, RUN * stride)
    starts += RUN * np.random.default_rng(seed).integers(stride, size=len(starts))
    spaced = (starts[:, None] + np.arange(RUN)).ravel()
    rare = np.zeros(1, bool) if totals is None else rare_classes(totals)
    if not rare.any():
        return spaced, None
    # A rare class's few rows say as much as all the others.
    parts = [spaced[~rare[as_indices(labels[spaced])]]]
    shares = [np.full(len(parts[0]), len(labels) / len(spaced))]
    for label in np.flatnonzero(rare).tolist():
        members = np.flatnonzero(labels == label)
        parts.append(members[:: len(members) * 2 * len(rare) // len(spaced) + 1])
        shares.append(np.full(len(parts[-1]), len(members) / max(len(parts[-1]), 1)))
    return np.concatenate(parts), np.concatenate(shares)
