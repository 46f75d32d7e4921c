"""Shapes that have kernels or tilings of their own, each against an independent answer."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

import fastlin
from fastlin.data.memory import MemoryRows
from fastlin.linalg import tiled
from fastlin.matrix.dense import Dense
from fastlin.matrix.losses import SQUARED
from fastlin_ext.threads import with_jobs
from tests.helpers import assert_close, parameters, problem, svd_least_squares, textbook
from tests.solvers.test_many import slopes, words

LAYOUTS = pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "C"), ("f8", "F")])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@LAYOUTS
@pytest.mark.parametrize("columns", [7, 8, 15, 16, 22, 23, 24, 47, 130])
def test_sums_of_columns_and_of_their_products(columns, dtype, order):
    X, y = np.array(3 + normal(333, columns), dtype, order=order), normal(333, 2)
    weights, shift = np.arange(333) % 3 * 0.7, np.full(columns + 2, 2.5)
    Z = np.column_stack((X - shift[:-2], y - 2.5, np.ones(333)))
    assert_close(Dense(X).gram(y, weights, shift), Z.T * weights @ Z, 1e-13)
    assert_close(Dense(X).gram(y, None, shift), Z.T @ Z, 1e-13)
    used, Z = X[weights > 0], Z[:, :columns]
    table = np.full(columns, weights.sum()), weights @ Z, weights @ Z**2, used.min(0), used.max(0)
    assert_close(Dense(X).summary(weights, shift), np.array(table), 1e-13)


@pytest.mark.parametrize(
    ("rows", "columns", "order"), [(90, 4, "C"), (4000, 30, "C"), (60, 5000, "F")]
)
@pytest.mark.parametrize(
    "model", [fastlin.Ridge(), fastlin.Lasso(0.2), fastlin.LogisticRegression()]
)
@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_a_missing_value_is_named_whatever_its_row_weighs(rows, columns, order, model, weight):
    X, weights = np.array(normal(rows, columns), order=order), np.ones(rows)
    X[41, 3], weights[41] = np.nan, weight
    with pytest.raises(ValueError, match="column 3, row 41"):
        model.fit(X, np.arange(rows) % 2, weights)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("outputs", "share"), [(1, 0.0), (1, 0.01), (3, 1.0), (9, 0.01), (9, 1.0)])
def test_a_pass_by_columns(order, outputs, share):
    X, y, weights = (
        np.array(1e6 + normal(50, 4500), order=order),
        normal(50, outputs),
        np.arange(50.0),
    )
    point = normal(outputs, 4501) * (np.random.default_rng(1).random(4501) < share)
    Z, shift = np.column_stack((X - 1e6, np.ones(50))), np.r_[np.full(4500, 1e6), np.ones(outputs)]
    errors = Z @ point.T - (y - 1)
    loss, gradient = MemoryRows(Dense(X), y, weights).loss_gradient(SQUARED, shift, point)
    assert loss == pytest.approx(np.sum(weights @ errors**2) / 2, 1e-12)
    assert_close(gradient, errors.T * weights @ Z, 1e-12)


@pytest.mark.once
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("size", [60, 401, 1003])
def test_tiled_products_and_factors(size, dtype):
    first, second = normal(size, size).astype(dtype), normal(size, 700, seed=1).astype(dtype).T
    expected = first.T.astype(float) @ first + second.T.astype(float) @ second
    lower, digits = (
        with_jobs(3, lambda: tiled.sum_of_grams([first, second])),
        50 * np.finfo(dtype).eps,
    )
    assert_close(tiled.mirrored(lower), expected, digits)
    assert with_jobs(3, lambda: tiled.factor_lower(lower))
    assert_close(np.tril(lower), np.linalg.cholesky(expected), digits)
    assert_close(tiled.product(second, first), second.astype(float) @ first, digits)
    expected[-1, -1] = 0.0
    assert not tiled.factor_lower(expected.astype(dtype))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 3.0])
def test_a_small_fit_goes_on_with_more_rows(alpha, intercept):
    (X, y), weights = problem(120, 5), 1.0 + np.arange(120) % 3
    model = fastlin.Ridge(alpha, fit_intercept=intercept).fit(X[:70], y[:70], weights[:70])
    assert_close(
        parameters(model), svd_least_squares(X[:70], y[:70], alpha, weights[:70], intercept)
    )
    model.coef_ *= 0  # the user's own array
    model.partial_fit(X[70:], y[70:], weights[70:])
    assert_close(parameters(model), svd_least_squares(X, y, alpha, weights, intercept))


@pytest.mark.parametrize("kind", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize("columns", [1, 4, 20])
def test_a_small_summary_with_counted_rows(kind, columns):
    X, counts = 5 + normal(300, columns), np.arange(300) % 3
    scores = X[:, 0] - 5 + normal(300, seed=1)
    model, theirs, y = {
        "linear": (fastlin.LinearRegression(), sm.OLS, scores),
        "logistic": (fastlin.LogisticRegression(alpha=0), sm.Logit, 1 * (scores > 0)),
        "poisson": (fastlin.PoissonRegressor(alpha=0), sm.Poisson, np.round(np.exp(scores / 2))),
    }[kind]
    found = model.fit(X, y, counts).summary(X, y, counts, weights="counts")
    expected = theirs(y.repeat(counts), sm.add_constant(X.repeat(counts, axis=0))).fit()
    assert_close(found.std_error, expected.bse, 1e-6)
    assert_close(found.p_value, expected.pvalues, 1e-6)
    assert found.log_likelihood == pytest.approx(expected.llf)


@pytest.mark.filterwarnings("ignore:The best value")
@pytest.mark.parametrize(("rows", "columns"), [(80, 300), (1500, 25)])
@pytest.mark.parametrize("ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_fit_along_a_logistic_path_is_optimal(rows, columns, ratio, intercept):
    X = normal(rows, columns) + 0.5 * normal(rows, 1, seed=1)
    X[:, 1] = X[:, 0]
    y = 1 * (X[:, :6].sum(axis=1) / 3 + normal(rows, seed=2) > 0)
    train, test, alphas = np.arange(rows)[20:], np.arange(20), np.geomspace(rows / 4, 0.2, 25)
    model = fastlin.LogisticRegressionCV(
        alphas=alphas, l1_ratios=[ratio], cv=[(train, test)], fit_intercept=intercept
    )
    model.fit(X, y)
    for alpha, point, score in zip(
        alphas, model.coefs_paths_[0, 0, :, 0], model.scores_[0, 0], strict=True
    ):
        coef = point[:columns]
        chances = expit(X @ coef + point[columns:].sum())
        slope = (chances - y)[train] @ X[train] + alpha * (1 - ratio) * coef
        excess = np.where(
            coef, np.abs(slope + alpha * ratio * np.sign(coef)), np.abs(slope) - alpha * ratio
        )
        assert excess.max() < 3e-6 * rows
        assert coef[0] == pytest.approx(coef[1], abs=1e-5)
        assert score == pytest.approx(np.log(np.where(y, chances, 1 - chances))[test].mean())


@pytest.mark.parametrize("rare", [False, True])
def test_an_l1_fit_with_a_sample_s_hessian_is_optimal(rare):
    X = normal(120_000, 16)
    y = 1 * (X[:, 0] - X[:, 1] + 2 * normal(len(X), seed=1) > 0)
    X[:, 2] = X[:, 0]
    if rare:  # a sample has hardly any of these rows
        X[:, 3] = 0.0
        X[np.flatnonzero(y)[:12], 3] = 50.0
    model = fastlin.LogisticRegression(C=0.02, l1_ratio=1).fit(X, y)
    slope, coef = slopes(model, X, y, np.ones(len(y)))[0][0], model.coef_[0]
    assert np.where(coef, np.abs(slope + 50 * np.sign(coef)), np.abs(slope) - 50).max() < 1e-3
    assert coef[0] == pytest.approx(coef[2])


@pytest.mark.parametrize("classes", [2, 3, 11])
def test_classes_on_more_words_than_rows_are_optimal(classes):
    X, y = words(1200, 3000, classes)
    weights = np.arange(len(y)) % 4 * 0.5
    model = fastlin.LogisticRegression(C=10).fit(X, y, weights)
    slope, level = slopes(model, X, y, weights)
    assert max(np.abs(slope + model.coef_ / 10).max(), np.abs(level).max()) < 2e-5


def test_a_wide_lasso_whose_working_set_grows_is_optimal():
    X, weights = np.asfortranarray(2 + normal(600, 4200)), 1.0 + np.arange(600) % 2
    y = X[:, :25].sum(axis=1) + 3 * normal(600, seed=1)
    model = fastlin.Lasso(0.04).fit(X, y, weights)
    slope, coef = (model.predict(X) - y) * weights @ X / weights.sum(), model.coef_
    assert np.count_nonzero(coef) > 400
    assert np.where(coef, np.abs(slope + 0.04 * np.sign(coef)), np.abs(slope) - 0.04).max() < 1e-8


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e60])
def test_leave_one_out_of_many_targets_keeps_seven_digits(unit):
    X, alphas = normal(150, 12), np.geomspace(1e3, 1e-4, 8)
    y = unit * (X @ normal(12, 90) + normal(150, 90, seed=1) * np.geomspace(1e-6, 10, 90))
    model = fastlin.RidgeCV(alphas, alpha_per_target=True).fit(X, y)
    Z, errors = sm.add_constant(X), []
    for alpha in alphas:
        hat = Z @ np.linalg.solve(Z.T @ Z + alpha * np.diag(np.arange(13) > 0), Z.T)
        errors.append(np.mean(np.square((y - hat @ y) / (1 - hat.diagonal()[:, None])), axis=0))
    np.testing.assert_allclose(-model.best_score_, np.min(errors, axis=0), rtol=3e-7)


@LAYOUTS
@pytest.mark.parametrize(("rows", "classes"), [(31, 2), (129, 3), (7001, 2), (7001, 4)])
def test_descent_on_a_packed_copy_takes_the_textbook_steps(rows, classes, dtype, order):
    X, y = problem(rows, 19, classes)
    X, weights = np.array(X, dtype, order=order), 0.5 + np.arange(rows) % 3
    model = fastlin.GDClassifier(0.05, max_iter=20, tol=0).fit(X, y, weights)
    expected = textbook(X.astype(float), y, classes, 0.05, 20, 0.0, "zscore", weights)
    assert_close(parameters(model), expected[0])


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("columns", "ratio"), [(1, 1.0), (9, 1.0), (9, 0.3), (48, 1.0)])
def test_a_small_lasso_meets_the_conditions_of_its_optimum(columns, ratio, intercept, positive):
    X, weights = normal(300, columns) + 0.5, 1.0 + np.arange(300) % 3
    y = X[:, :4] @ [2.0, -1.0, 0.5, 0.01][:columns] + normal(300, seed=1)
    model = fastlin.ElasticNet(0.1, l1_ratio=ratio, fit_intercept=intercept, positive=positive)
    coef = model.fit(X, y, weights).coef_
    shares = (y - model.predict(X)) * weights / weights.sum()
    pulls = (shares @ X - 0.1 * (1 - ratio) * coef) / (0.1 * ratio)
    assert coef[0] > 1
    assert_close(pulls[coef != 0], np.sign(coef[coef != 0]), 1e-10)
    assert (pulls if positive else np.abs(pulls))[coef == 0].max(initial=0) <= 1
    assert abs(shares.sum() if intercept else model.intercept_) < 1e-12
    assert 0 <= model.dual_gap_ < 1e-10
