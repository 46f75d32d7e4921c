"""Kernels stay within their scratch space, however the allocator has aligned it.

A sanitiser cannot show that: its own allocator starts most arrays at a cache line.
"""

import numpy as np
import pytest
from scipy import sparse

import fastlin

GUARD, MARK = 32, -123.25


@pytest.fixture
def guards(monkeypatch):
    """Each new array of doubles starts just past a cache line, and is followed by one of these."""
    found, empty = [], np.empty

    def guarded(shape, *arguments, **options):
        if arguments or options:
            return empty(shape, *arguments, **options)
        size = int(np.prod(shape))
        room = np.full(size + 8 + GUARD, MARK)
        start = (8 - room.ctypes.data) % 64 // 8
        found.append(room[start + size :])
        return room[start : start + size].reshape(shape)

    monkeypatch.setattr(np, "empty", guarded)
    return found


@pytest.mark.parametrize("rows", [61, 300, 2100])
@pytest.mark.parametrize("columns", [1, 2, 3, 7, 9, 17, 47])
def test_nothing_is_written_past_an_array(rows, columns, guards):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(rows, columns)), rng.random(rows)
    y, labels = values[:, 0] + rng.normal(size=rows), np.arange(rows) % 3
    thin = sparse.csr_array(values * (rng.random(values.shape) < 0.6))
    for X in values, np.asfortranarray(values), values.astype("f4"), thin:
        for model, target in [
            (fastlin.LinearRegression(), y),
            (fastlin.Lasso(0.01), y),
            (fastlin.RidgeCV(3), np.column_stack((y, labels))),
            (fastlin.GDClassifier(l2=1, max_iter=20, tol=0), labels),
            (fastlin.LogisticRegression(l1_ratio=1), labels > 0),
            (fastlin.LogisticRegression(), labels),
            (fastlin.PoissonRegressor(alpha=0), labels + 1),
        ]:
            model.fit(X, target, weights).score(X, target)
            model.fit(X, target).summary(X, target)
    assert guards
    assert all((guard == MARK).all() for guard in guards)
