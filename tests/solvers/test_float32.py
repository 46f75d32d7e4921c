"""Columns that are collinear but for float32's rounding tie. Those that it holds exactly do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastlin import LinearRegression, LogisticRegression
from tests.helpers import (
    assert_close,
    exact_least_squares,
    newton_logistic,
    parameters,
    svd_least_squares,
)

STORES = {
    "float32": np.asarray,
    "widened": lambda X: X.astype(np.float64),
    "csr": sparse.csr_array,
    "table": lambda X: pd.DataFrame(X).add_prefix("x"),
}
every_store = pytest.mark.parametrize("store", STORES.values(), ids=STORES)


def budgets(rows):
    """Four shares that sum to one, and scores."""
    rng = np.random.default_rng(0)
    spent = rng.lognormal(size=(rows, 4))
    shares = spent / spent.sum(axis=1, keepdims=True)
    return shares, shares @ [2, -1, 0.5, -1.5] + rng.logistic(size=rows)


@every_store
@pytest.mark.parametrize("rows", [60, 5000])
def test_shares_keep_the_answer_that_they_had_before_rounding(rows, store):
    X, y = budgets(rows)
    model = LinearRegression().fit(store(X.astype(np.float32)), y)
    assert model.rank_ == 3
    assert_close(parameters(model), svd_least_squares(X, y), 1e-5)


@every_store
def test_shares_in_a_logistic_fit_with_no_penalty(store):
    X, scores = budgets(400)
    free = newton_logistic(X[:, :3], scores > 0, np.inf)[0]
    coef = np.append(free[:3], 0)
    expected = np.append(coef - coef.mean(), free[3] + coef.mean())
    model = LogisticRegression(C=np.inf).fit(store(X.astype(np.float32)), scores > 0)
    assert_close(parameters(model)[0], expected, 1e-5)


def test_shares_in_chunks():
    (X, y), model = budgets(300), LinearRegression()
    for rows in np.split(np.arange(300), [2, 100]):
        model.partial_fit(X[rows].astype(np.float32), y[rows])
    assert_close(parameters(model), svd_least_squares(X, y), 1e-5)


@every_store
@pytest.mark.parametrize("unit", [1, 1 / 16], ids=["whole", "sixteenths"])
def test_exact_numbers_that_differ_in_their_last_bit_stay_apart(unit, store):
    rng = np.random.default_rng(0)
    top = 2**24 if unit == 1 else 2**20
    before, used = rng.integers(top // 2, top - 1, 200), rng.integers(2, size=200)
    X, y = unit * np.column_stack([before, before + used]), 3 * used + rng.normal(size=200)
    model = LinearRegression().fit(store(X.astype(np.float32)), y)
    assert model.rank_ == 2
    np.testing.assert_allclose(parameters(model)[0], exact_least_squares(X, y), rtol=1e-7)


def test_float64_shares_that_miss_one_by_as_little_stay_apart():
    X, y = budgets(200)
    X[:, 3] += 2e-8 * y
    model = LinearRegression().fit(X, y + np.random.default_rng(1).normal(size=200))
    assert model.rank_ == 4
    assert_close(model.coef_, np.full(4, 5e7), 0.2)
