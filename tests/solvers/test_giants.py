"""Codes for missing values, such as 1e20, that nobody replaced."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastlin import LogisticRegression, LogisticRegressionCV, PoissonRegressor
from tests.exact import Exact
from tests.helpers import parameters, problem

STORES = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "table": lambda X: pd.DataFrame(X).add_prefix("x"),
    "dask": lambda X: da.from_array(X, chunks=(30, -1)),
}
LEAST_COSTS = {}  # exact arithmetic is slow, so storages and engines share its answers


def with_giants(classes, giant):
    X, y = problem(60, 3, classes, seed=1)
    X[::3, 1] = 0
    X[[10, 25, 40], 1] = giant
    return X, y if classes else np.random.default_rng(0).poisson(np.exp(y / 2))


def assert_optimal(model, X, y, l1, l2):
    family = "poisson" if isinstance(model, PoissonRegressor) else "binomial"
    family = "multinomial" if len(parameters(model)) > 1 else family
    rows, columns = np.ones(len(X)), np.ones(X.shape[1])
    exact = Exact(family, X, y, rows, 0 * rows, l1 * columns, l2 * columns, columns, True, False)
    found = parameters(model)
    assert model.converged_
    if (key := (family, X.sum(), l1, l2)) not in LEAST_COSTS:
        LEAST_COSTS[key] = exact.cost(exact.optimum(found))
    assert exact.cost(found) <= LEAST_COSTS[key] * (1 + 1e-7)


@pytest.mark.parametrize("giant", [1e12, -1e16, 3e38])
@pytest.mark.parametrize("store", ["dense", "sparse"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3, 0], ids=["two", "three", "counts"])
def test_the_other_rows_are_fitted_as_well_as_they_can_be(classes, l1_ratio, store, giant):
    X, y = with_giants(classes, giant)
    model = LogisticRegression() if classes else PoissonRegressor(alpha=1 / len(X))
    model.set_params(l1_ratio=l1_ratio).fit(STORES[store](X), y)
    assert_optimal(model, X, y, l1_ratio, 1 - l1_ratio)


@pytest.mark.once
@pytest.mark.parametrize("store", ["table", "dask"])
def test_in_tables_and_partitions(store):
    X, y = with_giants(3, 1e20)
    assert_optimal(LogisticRegression().fit(STORES[store](X), y), X, y, 0, 1)


@pytest.mark.filterwarnings("ignore:The best value")
def test_along_a_path():
    X, y = with_giants(3, 1e20)
    model = LogisticRegressionCV(Cs=[0.1, 1], cv=3).fit(X, y)
    assert_optimal(model, X, y, 0, 1 / np.ravel(model.C_)[0])
