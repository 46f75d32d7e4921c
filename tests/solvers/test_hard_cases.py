"""Data on which a solver can stop early, or lose a column, and look finished."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.base import clone

from fastlin import Lasso, LinearRegression, LogisticRegression, Ridge
from tests.exact import Exact
from tests.helpers import (
    CLASSIFIERS,
    REGRESSORS,
    assert_close,
    newton_logistic,
    parameters,
    penalised,
    problem,
    svd_least_squares,
)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_nan_target_on_wide_data(kind):
    X, y = problem(10, 40)
    y[3] = np.nan
    with pytest.raises(ValueError, match="y contains NaN"):
        kind().fit(X, y)


@pytest.mark.parametrize("label", range(3))
@pytest.mark.parametrize("value", [99999, 1e9])
def test_multinomial_with_one_wild_value(value, label):
    X, y = problem(classes=3)
    X[label, 0] = value
    model = LogisticRegression().fit(X, y)
    errors = softmax(X @ model.coef_.T + model.intercept_, axis=1) - np.eye(3)[y]
    gradient = errors.T @ X + model.coef_
    assert np.abs(gradient[:, 1:]).max() < 1e-3
    # The wild row's class can lead on that column at no cost to the row, so an early stop,
    # which leaves the whole column near zero, loses to the best such line.
    rest = np.arange(200) != label
    free = newton_logistic(X[rest], y[rest])
    coef = free[:, :-1].copy()
    coef[:, 0] = np.minimum(coef[:, 0], coef[label, 0] - 50 / value * (np.arange(3) != label))
    rival = softmax(X @ coef.T + free[:, -1], axis=1)[np.arange(200), y]
    bound = (np.sum(coef**2) / 2 - np.log(rival).sum()) / 200
    assert model.cost(X, y) <= bound + 1e-8
    assert_close(parameters(model), parameters(LogisticRegression(tol=1e-10).fit(X, y)), 1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_positive_ridge_on_wide_data_in_mixed_units(seed):
    X, y = problem(20, 60, seed=seed)
    X *= np.logspace(-3, 3, 60)
    A = np.vstack([X - X.mean(axis=0), np.sqrt(1e-3) * np.eye(60)])
    expected = nnls(A, np.r_[y - y.mean(), np.zeros(60)], maxiter=10_000)[0]
    assert_close(Ridge(1e-3, positive=True).fit(X, y).coef_, expected, 1e-6)


def test_logistic_on_columns_with_a_common_factor():
    X, y = problem(100, 500, classes=2)
    X += 1000 * np.random.default_rng(1).normal(size=(100, 1))
    expected = LogisticRegression(tol=1e-13).fit(X, y)
    assert_close(LogisticRegression().fit(X, y).coef_, expected.coef_, 1e-5)


def test_a_pinned_row_does_not_hide_an_offset_column():
    X, y = problem()
    X, weights = np.round(X * 1024) / 1024, np.r_[1e15, np.ones(199)]
    expected = svd_least_squares(X - X[0], y - y[0], fit_intercept=False)[0, :-1]
    X[:, 0] += 1.7e9
    assert_close(LinearRegression().fit(X, y, weights).coef_, expected, 1e-6)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_class_weight_of_zero_drops_the_class(kind):
    X, y = problem(classes=3)
    model = penalised(kind, scaling=None, class_weight={0: 1, 1: 0, 2: 1}).fit(X, y)
    assert list(model.classes_) == [0, 2]
    assert_close(parameters(model), newton_logistic(X[y != 1], y[y != 1], 1 / 3), 1e-6)


@pytest.mark.once
def test_penalty_factors_in_a_series_are_matched_by_name():
    X, y = problem()
    factors = pd.Series({"d": 400, "c": 30, "a": 0, "b": 2})
    model = Ridge(penalty_factor=factors).fit(pd.DataFrame(X, columns=list("abcd")), y)
    assert_close(parameters(model), svd_least_squares(X, y, np.array([0, 2, 30, 400])))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize("giant", [1e5, 1e9, 1e13])
@pytest.mark.parametrize(
    "options", [{}, {"C": np.inf}, {"l1_ratio": 1}, {"l1_ratio": 0.5}], ids=str
)
def test_a_giant_value_on_the_side_of_its_class_changes_nothing(options, giant, store):
    X, y = problem(classes=2)
    expected = parameters(LogisticRegression(tol=1e-12, **options).fit(X[1:], y[1:]))
    column = np.abs(expected[0, :-1]).argmax()
    X[0, column] = giant * np.sign(expected[0, column]) * (2 * y[0] - 1)
    model = LogisticRegression(**options).fit(store(X), y)
    assert model.converged_
    assert_close(parameters(model), expected, 1e-5)


@pytest.mark.parametrize("giant", [1e5, 1e9, 1e13])
@pytest.mark.parametrize(
    ("model", "l1", "l2"), [(LinearRegression(), 0, 0), (Ridge(), 0, 1), (Lasso(0.01), 0.5, 0)]
)
def test_least_squares_with_a_giant_value(model, l1, l2, giant):
    (X, y), weights, ones = problem(50), np.ones(50), np.ones(4)
    X[7, 2] = giant
    exact = Exact("gaussian", X, y, weights, 0 * weights, l1 * ones, l2 * ones, ones, True)
    expected = exact.optimum(np.zeros((1, 5)))
    np.testing.assert_allclose(parameters(clone(model).fit(X, y)), expected, rtol=1e-7)
