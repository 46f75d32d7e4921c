"""Codes for missing values, such as 1e20, that nobody replaced."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastlin import LinearRegression, LogisticRegression, LogisticRegressionCV, PoissonRegressor
from tests.exact import Exact
from tests.helpers import assert_close, exact_least_squares, newton_logistic, parameters, problem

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
    exact = Exact(family, X, y, rows, 0 * rows, l1 * columns, l2 * columns, columns, True)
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


@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("giant", [1e8, 1e13, 1e20, 3e38])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_row_with_a_code_in_several_columns(classes, giant, store):
    """Its label is the one that the other rows' fit gives it, so it costs nothing."""
    X, y = problem(classes=classes)
    X *= [10, 1, 2e3, 1]
    expected = newton_logistic(X[1:], y[1:])
    X[0, :3] = giant
    scores = expected[:, :-1] @ X[0]
    y[0] = scores.argmax() if classes > 2 else scores[0] > 0
    model = LogisticRegression().fit(store(X), y)
    assert model.converged_
    assert_close(parameters(model), expected, 1e-5)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("giant", [1e17, 1e20, 3e38])
def test_scores_that_float64_cannot_hold_leave_the_coefficients_right(giant, store):
    X, y = problem(40, 3)
    X[:2, :2] = giant
    with pytest.warns(ConvergenceWarning, match="dwarf the others in column 0, column 1"):
        model = LinearRegression().fit(store(X), y)
    assert_close(parameters(model)[0], exact_least_squares(X, y), 1e-8)


def test_rows_of_both_classes_with_the_same_codes():
    X, y = problem(classes=2)
    X[:20, :2] = 1e20
    with pytest.warns(ConvergenceWarning, match="missing='mean'"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    # In the limit, those two coefficients cancel, and the rows get an intercept of their own.
    limit = np.column_stack([X[:, 0] - X[:, 1], X[:, 2:], np.arange(200) < 20])
    expected = newton_logistic(limit, y, C=1e12)[0]
    assert not model.converged_
    assert_close(model.coef_[0], [expected[0], -expected[0], *expected[1:3]], 1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_separation_is_named_beside_giants(seed):
    X, y = problem(classes=3, seed=seed)
    X[[10, 25, 40], 1], X[:, 3] = 1e20, (y == 2) & (np.arange(200) % 5 == 1)
    with pytest.warns(ConvergenceWarning, match="separated by column 3"):
        LogisticRegression(C=np.inf).fit(X, y)


def test_a_grid_that_giants_stretch_is_filled_in_around_its_best():
    X, y = problem(300, 20, classes=2)
    X[[10, 25], 1] = 1e20 * (2 * y[[10, 25]] - 1)
    model = LogisticRegressionCV(l1_ratios=[1]).fit(X, y)
    ratios = np.abs(np.log10(model.Cs_ / np.ravel(model.C_)))
    assert np.sort(ratios)[1] <= 0.5
