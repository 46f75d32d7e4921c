"""The loss-and-gradient pass in reads of X, and how a fit grows with threads and rows.

Run with `python -m benchmarks.passes`.
"""

import itertools
import tracemalloc
from functools import partial

import numpy as np

import fastlin
from benchmarks import data, work
from benchmarks.timing import read_seconds, seconds
from fastlin.data.memory import MemoryRows
from fastlin.matrix.dense import Dense
from fastlin.matrix.losses import SQUARED, shaped
from fastlin_ext.codes import LOGISTIC

VALUES = 60_000_000  # far more than any cache holds


def passes():
    print(f"{'dtype':8} order columns {'read, ms':>9} {'squared':>8} {'logistic':>9}")
    for dtype, order, columns in itertools.product([np.float64, np.float32], "CF", [3, 30, 300]):
        X = data.features(VALUES // columns, columns, dtype, order)
        rows = MemoryRows(Dense(X), data.classes(X).astype(np.uint8)[:, None])
        point = np.zeros(columns + 1), np.full((1, columns + 1), 0.1)
        read = read_seconds(X)
        squared, logistic = (
            seconds(partial(rows.loss_gradient, loss, *point), 0.5) / read
            for loss in (SQUARED, shaped(LOGISTIC))
        )
        print(
            f"{X.dtype!s:8} {order:5} {columns:7} {1e3 * read:9.1f} {squared:8.2f} {logistic:9.2f}"
        )


def growth(name, make, logistic):
    X = data.features(4_000_000, 30)
    y = work.target(X, logistic)
    whole = seconds(lambda: make().fit(X, y))
    one_thread = seconds(lambda: make().set_params(n_jobs=1).fit(X, y))
    tenth = seconds(lambda: make().fit(X[: len(X) // 10], y[: len(X) // 10]))
    tracemalloc.start()
    make().fit(X, y)
    extra = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    print(
        f"{name:20} {1e3 * whole:7.0f} {one_thread / whole:11.2f}",
        f"{whole / tenth:13.1f} {extra:13.1%}",
    )


if __name__ == "__main__":
    print(fastlin.backend())
    passes()
    print(
        f"\n{'4M x 30':20} {'ms':>7} {'1 thread, x':>11} {'10x rows, x':>13} {'extra memory':>13}"
    )
    growth("GDRegressor", partial(work.textbook_model, 30, False, 200), False)
    growth("GDClassifier", partial(work.textbook_model, 30, True, 10), True)
    growth("Ridge", fastlin.Ridge, False)
    growth("LogisticRegression", fastlin.LogisticRegression, True)
    growth("StandardScaler", fastlin.StandardScaler, False)
