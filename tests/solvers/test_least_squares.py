"""Every least-squares route ends at the optimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import nnls

from fastlin import LinearRegression, Ridge
from fastlin.data.memory import MemoryRows
from fastlin.matrix.dense import Dense
from tests.helpers import assert_close, parameters, problem, svd_least_squares

tall_and_wide = pytest.mark.parametrize("shape", [(80, 12), (12, 30)], ids=["tall", "wide"])
ROUTES = {
    "Cholesky": (300, 8),
    "float32 products": (900, 290),
    "rows' products": (30, 700),
    "conjugate gradients": (120, 40),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 5.0])
@pytest.mark.parametrize("route", ROUTES)
def test_routes(route, alpha, fit_intercept, weighted, monkeypatch):
    if route == "conjugate gradients":
        monkeypatch.setattr(Dense, "most_gram_columns", 10)
    X, y = problem(*ROUTES[route])
    weights = np.arange(len(y)) % 5 / 2 if weighted else None
    model = Ridge(alpha, fit_intercept=fit_intercept).fit(X, y, weights)
    assert_close(parameters(model), svd_least_squares(X, y, alpha, weights, fit_intercept))


@pytest.mark.parametrize("order", "CF")
def test_many_columns_and_several_targets(order):
    X, _ = problem(900, 610)
    planted = np.random.default_rng(0).normal(size=(3, 611))
    model = LinearRegression().fit(X.copy(order), X @ planted[:, :-1].T + planted[:, -1])
    assert_close(parameters(model), planted)


@pytest.mark.parametrize("columns", [30, 1200])
def test_wide_and_ill_conditioned(columns):
    X, y = problem(12, columns)
    X[1] = X[0] + 1e-7 * X[1]
    model = LinearRegression().fit(X, y)
    assert_close(parameters(model), svd_least_squares(X, y), 1e-6)


def test_too_many_columns_for_a_gram_matrix():
    X, y = problem(6, 200_000)
    model = Ridge(10.0).fit(X, y)
    centred = X - X.mean(axis=0)
    expected = centred.T @ np.linalg.solve(centred @ centred.T + 10 * np.eye(6), y - y.mean())
    assert_close(model.coef_, expected)


@tall_and_wide
@pytest.mark.parametrize("targets", [2, 5, 70])
def test_each_target_has_its_own_alpha(shape, targets):
    X, _ = problem(*shape)
    Y, alphas = problem(len(X), targets, seed=1)[0], 2.0 * (np.arange(targets)[::-1] % 3)
    model = Ridge(alphas).fit(X, Y)
    alone = [svd_least_squares(X, y, alpha) for y, alpha in zip(Y.T, alphas, strict=True)]
    assert_close(parameters(model), np.vstack(alone))
    total = np.sum((model.predict(X) - Y) ** 2) + alphas @ np.sum(model.coef_**2, axis=1)
    assert model.cost(X, Y) == pytest.approx(total / (2 * len(X)), rel=1e-10)


@tall_and_wide
def test_penalty_factor(shape):
    X, y = problem(*shape)
    factors = np.arange(shape[1]) % 7 / 2
    model = Ridge(4.0, penalty_factor=factors).fit(X, y)
    assert_close(parameters(model), svd_least_squares(X, y, 4 * factors))


@tall_and_wide
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_positive_ridge_matches_nnls(shape, fit_intercept, seed):
    X, y = problem(*shape, seed=seed)
    model = Ridge(2.0, positive=True, fit_intercept=fit_intercept).fit(X, y)
    x_mean, y_mean = X.mean(axis=0) * fit_intercept, y.mean() * fit_intercept
    A = np.vstack([X - x_mean, np.sqrt(2) * np.eye(shape[1])])
    coef = nnls(A, np.r_[y - y_mean, np.zeros(shape[1])])[0]
    assert model.coef_.min() == 0
    assert_close(parameters(model)[0], np.r_[coef, y_mean - x_mean @ coef])


@tall_and_wide
def test_positive_in_raw_units_has_the_residual_of_nnls(shape):
    X, y = problem(*shape)
    Y, raw = np.column_stack([y, -y]), X * np.geomspace(1e-3, 1e3, shape[1])
    model = LinearRegression(positive=True).fit(raw, Y)
    expected = [nnls(X - X.mean(axis=0), target - target.mean())[1] for target in Y.T]
    assert model.coef_.min() >= 0
    assert_allclose(np.linalg.norm(model.predict(raw) - Y, axis=0), expected, atol=1e-7)


DEPENDENT = {
    "duplicate": lambda X: X[:, :1],
    "multiple": lambda X: 8 * X[:, :1],
    "sum": lambda X: X[:, :1] + X[:, 1:2],
    "constant": lambda X: np.full((len(X), 1), 0.1),
    "indicators": lambda X: np.eye(3)[np.arange(len(X)) % 3],
}


@pytest.mark.parametrize("kind", DEPENDENT)
def test_ties_go_to_the_shortest_coef(kind):
    X, y = problem()
    X = np.column_stack([X, DEPENDENT[kind](X)])
    model = LinearRegression().fit(X, y)
    assert_close(parameters(model), svd_least_squares(X, y))
    assert model.rank_ == X.shape[1] - 1


def test_ties_go_to_the_shortest_scaled_weights():
    X, y = problem(columns=1)
    slope = svd_least_squares(X, y)[0, 0]
    model = LinearRegression(scaling="zscore").fit(X * [1, 1024], y)
    assert_allclose(model.coef_, [slope / 2, slope / 2048], rtol=1e-10)


@tall_and_wide
def test_rank_and_singular_values(shape):
    X, y = problem(*shape)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == min(shape[0] - 1, shape[1])
    assert_close(model.singular_, np.linalg.svd(X - X.mean(axis=0), compute_uv=False))


def test_nothing_to_fit():
    X, y = problem()
    assert_close(parameters(LinearRegression().fit(X, 0 * y + 7)), [[0, 0, 0, 0, 7]])
    assert_close(parameters(LinearRegression().fit(0 * X + 3, y)), [[0, 0, 0, 0, y.mean()]])
    assert_close(parameters(LinearRegression().fit(X[:1], y[:1])), [[0, 0, 0, 0, y[0]]])


@pytest.mark.parametrize("shape", [(300, 1500), (4000, 1200)])
def test_word_counts_are_solved_by_passes_to_every_digit(shape):
    X = sparse.csr_array(1.0 * (np.random.default_rng(0).random(shape) < 0.01))
    y = np.random.default_rng(1).normal(size=shape[0])
    centred = X.toarray() - X.mean(axis=0)
    expected = np.linalg.solve(centred.T @ centred + 2 * np.eye(shape[1]), centred.T @ y)
    model = Ridge(2).fit(X, y)
    assert model.n_iter_[0] > 1
    assert_close(model.coef_, expected, 1e-10)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 3}, {"scaling": "zscore"}], ids=str)
def test_only_ill_conditioned_rows_are_read_again(options, weighted, monkeypatch):
    passes, reduce = [], MemoryRows.reduce

    def counted(rows, task, *arguments, **keywords):
        passes.append(task)
        return reduce(rows, task, *arguments, **keywords)

    monkeypatch.setattr(MemoryRows, "reduce", counted)
    (X, y), weights = problem(20_000, 12), 1.0 + np.arange(20_000) % 3 if weighted else None
    Ridge(**options).fit(X, y, weights)
    assert len(passes) == 1
    X[:, 1] += 1e7 * X[:, 0]
    X[:, 0] *= 1e7
    Ridge(0).fit(X, y, weights)
    assert len(passes) > 2
