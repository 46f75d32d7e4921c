"""The rows of the race: each job's data, entrants, score, and the ratio to reach."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import data, work


@dataclass
class Contest:
    X: Any
    ours: Callable
    peers: dict[str, list[Callable]]  # each peer's attempts, from loose to tight
    score: Callable  # of an entrant's result; lower is better


def agreement(X, ours, peers):
    """A job with one right answer, which the first peer gives."""
    expected = next(iter(peers.values()))()

    def score(result):
        return 1 + np.abs(result - expected).max() / np.abs(expected).max()

    return Contest(X, ours, {name: [run] for name, run in peers.items()}, score)


def against_numpy(X, job, *arguments):
    styles = job(X, *arguments)
    return agreement(X, styles["fastlin"], {"NumPy": styles["numpy"]})


def on(rows, columns, contest, *arguments, **layout):
    def build(size):
        return contest(data.features(int(rows * size), columns, **layout), *arguments)

    return build


JOBS = {
    "descent, linear": (on(200_000, 30, against_numpy, work.descent, False, 200), 50),
    "descent, logistic": (on(200_000, 20, against_numpy, work.descent, True, 100), 4),
    "descent, tiny linear": (on(100, 3, against_numpy, work.descent, False, 5000), 15),
    "descent, tiny logistic": (on(100, 3, against_numpy, work.descent, True, 5000), 15),
    **{
        f"scaler, {name}": (on(1_000_000, 30, against_numpy, work.scaling, name), 4)
        for name in work.SCALERS
    },
}
