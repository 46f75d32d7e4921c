"""After any sequence of chunks, a model equals one fit on all the rows."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone

import fastlin
from fastlin import LinearRegression, Ridge
from tests.helpers import (
    SCALERS,
    assert_close,
    exact_least_squares,
    parameters,
    problem,
    svd_least_squares,
)


def fed(model, X, y, cuts, weights=None):
    for a, b in pairwise([0, *cuts, len(y)]):
        model.partial_fit(X[a:b], y[a:b], None if weights is None else weights[a:b])
    return model


def assert_streams(model, X, y, cuts, weights=None):
    whole = clone(model).fit(X, y, weights)
    streamed = fed(clone(model), X, y, cuts, weights)
    assert_close(streamed.coef_, whole.coef_, 1e-8)
    assert_close(streamed.intercept_, whole.intercept_, 1e-8)


@pytest.mark.parametrize("size", [1, 2, 7, 50])
@pytest.mark.parametrize("alpha", [0, 3])
def test_any_chunk_size(size, alpha):
    X, y = problem(60)
    model = fed(Ridge(alpha) if alpha else LinearRegression(), X, y, range(size, 60, size))
    assert_close(parameters(model)[0], exact_least_squares(X, y, alpha))


def test_one_row_then_a_million():
    assert_streams(LinearRegression(), *problem(1_000_001, 2), [1])


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize("kind", ["timestamp", "powers", "near copy"])
def test_hard_columns_keep_their_digits(kind, size):
    X, y = problem(90)
    if kind == "timestamp":
        X[:, 0] = 1.7e9 + np.arange(90)
    elif kind == "powers":
        X = np.linspace(10, 11, 90)[:, None] ** np.arange(1, 5)
    else:
        X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    model = fed(LinearRegression(), X, y, range(size, 90, size))
    np.testing.assert_allclose(parameters(model)[0], exact_least_squares(X, y), rtol=1e-6)


@pytest.mark.parametrize("scaling", [None, *SCALERS])
@pytest.mark.parametrize("estimator", [LinearRegression, Ridge])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_late_levels_and_gaps(estimator, scaling, start):
    X, y = problem(120, 2)
    X[[70, 100, 101], 0] = np.nan
    table = pd.DataFrame(X, columns=["a", "b"])
    table["shop"] = ["m", "n"] * 30 + ["a", "m", "z"] * 15 + [None, "a", "n"] * 5
    model = estimator(missing="mean", scaling=scaling)
    getattr(model, start)(table[:40], y[:40])
    fed(model, table[40:], y[40:], [1, 25, 55])
    assert_close(parameters(model), parameters(clone(model).fit(table, y)), 1e-8)


@pytest.mark.parametrize("size", [1, 40])
def test_tied_and_constant_columns(size):
    X, y = problem(120)
    X = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2], np.full(120, 0.1)])
    assert_streams(LinearRegression(), X, y, range(size, 120, size))


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(positive=True),
        LinearRegression(fit_intercept=False),
        Ridge(positive=True),
        *(Ridge(30, scaling=scaling) for scaling in SCALERS),
    ],
    ids=repr,
)
def test_options_with_weights(model, targets):
    X, y = problem()
    weights = np.random.default_rng(1).integers(1, 4, 200).astype(float)
    weights[20:30] = 0
    y = y if targets == 1 else np.column_stack([y, -y, X[:, 0] ** 2])
    assert_streams(model, X, y, [1, 20, 30, 150], weights)


def test_a_first_chunk_without_weight_is_refused():
    model = Ridge()
    with pytest.raises(ValueError, match="Every sample_weight is zero"):
        model.partial_fit(*problem(), np.zeros(200))
    assert not hasattr(model, "coef_")


def test_sparse_chunks():
    X, y = problem()
    X[X < 0.5] = 0
    model = fed(Ridge(), scipy.sparse.csr_array(X), y, [1, 5, 100])
    assert_close(parameters(model)[0], exact_least_squares(X, y, 1))


@pytest.mark.parametrize("scaler", SCALERS.values())
def test_scalers(scaler):
    X, streamed = problem()[0], scaler()
    for chunk in np.split(X, [1, 3, 90]):
        streamed.partial_fit(chunk)
    assert_close(streamed.transform(X), scaler().fit_transform(X))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("estimator", [LinearRegression, Ridge])
def test_goes_on_and_fit_starts_afresh(estimator, start, saved, tmp_path):
    X, y = problem()
    model = getattr(estimator(), start)(X[:80], y[:80])
    if saved:
        fastlin.save(model, tmp_path / "model.json")
        model = fastlin.load(tmp_path / "model.json")
    assert_close(parameters(model.partial_fit(X[80:], y[80:])), parameters(estimator().fit(X, y)))
    assert_close(parameters(model.fit(X[:9], y[:9])), parameters(estimator().fit(X[:9], y[:9])))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("columns", "digits"), [(128, 1e-9), (129, 1e-9), (300, 1e-6)])
@pytest.mark.parametrize("estimator", [LinearRegression, Ridge])
def test_goes_on_after_a_fit_of_any_width(estimator, columns, digits, fit_intercept):
    X, y = problem(900, columns)
    model = estimator(fit_intercept=fit_intercept).fit(X[:800], y[:800])
    model = pickle.loads(pickle.dumps(model)).partial_fit(X[800:], y[800:])
    assert_close(parameters(model), parameters(clone(model).fit(X, y)), digits)


@pytest.mark.parametrize("gap", [1e-4, 1e-6, 1e-8, 1e-10])
@pytest.mark.parametrize("alpha", [0, 1e-9, 1])
def test_goes_on_after_nearly_collinear_columns(alpha, gap):
    X, y = problem()
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    model = Ridge(alpha).fit(X[:150], y[:150]).partial_fit(X[150:], y[150:])
    assert_close(
        parameters(model)[0], exact_least_squares(X, y, alpha), 1e-4 if gap < 1e-9 else 1e-6
    )


@pytest.mark.parametrize("model", [Ridge([1, 30]), Ridge(positive=True)], ids=repr)
def test_goes_on_after_targets_that_were_solved_apart(model):
    X, y = problem()
    y = np.column_stack([y, -y])
    streamed = clone(model).fit(X[:150], y[:150]).partial_fit(X[150:], y[150:])
    assert_close(parameters(streamed), parameters(clone(model).fit(X, y)))


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_many_targets_keep_no_products_with_each_other(start):
    X, Y = problem(60, 5)[0], problem(60, 2000, seed=1)[0]
    model = getattr(Ridge(), start)(X[:10], Y[:10]).partial_fit(X[10:], Y[10:])
    assert_close(parameters(model), svd_least_squares(X, Y, 1.0))
    assert len(pickle.dumps(model)) < 5 * 8 * parameters(model).size


def test_refuses_after_a_fit_that_made_no_factor_of_the_columns():
    X, y = problem(3, 8)
    with pytest.raises(ValueError, match="cannot go on"):
        Ridge().fit(X, y).partial_fit(X, y)


def test_refuses_too_many_coefficients():
    with pytest.raises(ValueError, match="at most 2500"):
        Ridge().partial_fit(*problem(3, 2501))


BAD = {
    "NaN": lambda X, y: (X.assign(a=np.nan), y),
    "infinity": lambda X, y: (X.assign(a=np.inf), y),
    "NaN in y": lambda X, y: (X, y * np.nan),
    "short y": lambda X, y: (X, y[1:]),
    "two targets": lambda X, y: (X, np.column_stack([y, y])),
    "lost column": lambda X, y: (X.drop(columns="a"), y),
    "text for numbers": lambda X, y: (X.assign(a="x"), y),
    "negative weight": lambda X, y: (X, y, -np.ones(len(y))),
    "no rows": lambda X, y: (X[:0], y[:0]),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_chunk_changes_nothing(fault):
    X, y = problem(60, 2)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(shop=["u", "v"] * 30)
    model = Ridge().partial_fit(table[:30], y[:30])
    before = parameters(model)
    with pytest.raises(ValueError, match=r"\w"):
        model.partial_fit(*BAD[fault](table.assign(shop="new"), y))
    np.testing.assert_array_equal(parameters(model), before)
    model.partial_fit(table[30:], y[30:])
    assert_close(parameters(model), parameters(Ridge().fit(table, y)))


def test_state_does_not_grow():
    X, y = problem(20_000)
    model = fed(Ridge(), X[:400], y[:400], [100, 200, 300])
    size = len(pickle.dumps(model))
    assert len(pickle.dumps(fed(model, X, y, range(200, 20_000, 200)))) <= size + 16
