"""Thousands of nonzero coefficients, and many classes: each against its optimality conditions."""

import numpy as np
import pytest
import scipy.sparse
from scipy.special import softmax

import fastlin


def words(rows, columns, classes, seed=0):
    rng = np.random.default_rng(seed)
    chance = 1 / (np.arange(columns) + 10.0)
    drawn = rng.choice(columns, rows * 20, p=chance / chance.sum())
    entries = rng.uniform(0.1, 0.5, len(drawn)), (np.repeat(np.arange(rows), 20), drawn)
    X = scipy.sparse.csr_array(entries, shape=(rows, columns))
    scores = X @ rng.normal(0, 2, (columns, classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def embeddings(rows, columns, classes, dtype):
    rng = np.random.default_rng(1)
    y = np.arange(rows) % classes
    X = 0.5 * rng.normal(size=(classes, columns))[y] + rng.normal(1, 1, (rows, columns))
    mixing = rng.normal(size=(columns, columns)) / np.arange(1, columns + 1)[:, None]
    return (X @ mixing).astype(dtype), y


def slopes(model, X, y, weights):
    """Of the summed log loss, in the coefficients and in the intercepts."""
    scores = X @ model.coef_.T.astype(float) + model.intercept_
    outputs = scores.shape[1]
    scores = np.hstack((0 * scores, scores)) if outputs == 1 else scores
    errors = (softmax(scores, axis=1) - np.eye(scores.shape[1])[y])[:, -outputs:] * weights[:, None]
    return (X.T @ errors).T, errors.sum(axis=0)


def assert_balanced(slope, coef, l1):
    assert np.count_nonzero(coef) > 400
    np.testing.assert_allclose(slope[coef != 0], -l1 * np.sign(coef[coef != 0]), rtol=2e-5)
    assert np.abs(slope[coef == 0]).max() <= l1 * (1 + 2e-5)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize(("ratio", "intercept"), [(1.0, True), (1.0, False), (0.5, True)])
def test_l1_logistic_on_words_is_optimal(classes, ratio, intercept):
    X, y = words(1500, 2500, classes)
    weights = np.random.default_rng(2).integers(0, 4, len(y)) * 1.0
    model = fastlin.LogisticRegression(C=5, l1_ratio=ratio, fit_intercept=intercept)
    slope, level = slopes(model.fit(X, y, weights), X, y, weights)
    assert_balanced(slope + (1 - ratio) / 5 * model.coef_, model.coef_, ratio / 5)
    assert not intercept or np.abs(level).max() < 1e-4


def test_a_faint_l1_penalty_converges_though_its_gap_is_mostly_rounding():
    X, y = words(800, 900, 6, seed=6)
    model = fastlin.LogisticRegression(C=1000, l1_ratio=1).fit(X, y)
    assert_balanced(slopes(model, X, y, np.ones(len(y)))[0], model.coef_, 1e-3)


def test_words_beside_raw_start_and_end_times_are_optimal():
    X, y = words(1500, 2500, 4, seed=8)
    start, noise = np.random.default_rng(0).normal(size=(2, len(y)))
    times = 1e6 + np.c_[1e3 * start, 1e3 * start + 20 * y + 50 * noise]
    X = scipy.sparse.hstack((X, times), format="csr")
    model = fastlin.LogisticRegression(C=5, l1_ratio=1).fit(X, y)
    slope = slopes(model, X, y, np.ones(len(y)))[0]
    assert_balanced(slope[:, :-2], model.coef_[:, :-2], 0.2)
    assert np.abs(slope[:, -1] - slope[:, -2]).max() < 0.4 + 1e-4


def test_lasso_on_words_is_optimal():
    X, y = words(1500, 2500, 2)
    model = fastlin.Lasso(5e-5).fit(X, y)
    assert_balanced(X.T @ (model.predict(X) - y) / len(y), model.coef_, 5e-5)


@pytest.mark.parametrize("classes", [2, 6])
def test_a_repeated_word_shares_its_coefficient_equally(classes):
    X, y = words(1500, 2500, classes)
    model = fastlin.LogisticRegression(C=5, l1_ratio=1)
    once = model.fit(X, y).coef_[:, 100:140] / 2
    twice = model.fit(scipy.sparse.hstack((X, X[:, 100:140])), y).coef_
    assert np.count_nonzero(once) > 10
    np.testing.assert_allclose(twice[:, 100:140], once, atol=1e-4)
    np.testing.assert_allclose(twice[:, -40:], once, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("intercept", [True, False])
def test_many_classes_are_optimal(dtype, intercept):
    X, y = embeddings(2000, 50, 70, dtype)
    weights = np.random.default_rng(2).uniform(0.5, 2, len(y))
    model = fastlin.LogisticRegression(fit_intercept=intercept).fit(X, y, weights)
    X = X.astype(float)
    slope, level = slopes(model, X, y, weights)
    assert np.abs(slope + model.coef_).max() < 1e-3
    assert not intercept or np.abs(level).max() < 1e-3
    expected = softmax(X @ model.coef_.T + model.intercept_, axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-10)


@pytest.mark.parametrize("order", "CF")
def test_hundreds_of_classes_predict_their_softmax(order):
    X, y = embeddings(1200, 320, 100, "f4")
    model = fastlin.LogisticRegression(C=0.01).fit(X, y)
    expected = softmax(X.astype(float) @ model.coef_.T + model.intercept_, axis=1)
    X = np.array(X, order=order)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-10)
    np.testing.assert_array_equal(model.predict(X), expected.argmax(axis=1))
    X[700, 3] = np.nan
    with pytest.raises(ValueError, match="700"):
        model.predict(X)


@pytest.mark.parametrize("order", "CF")
def test_threads_that_share_descent_take_the_textbook_steps(order):
    X, y = embeddings(9001, 20, 2, "f8")
    weights = np.random.default_rng(2).uniform(0.5, 2, len(y))
    with_ones, expected = np.column_stack((X, np.ones(len(y)))), np.zeros(21)
    for _ in range(30):
        errors = 1 / (1 + np.exp(-with_ones @ expected)) - y
        expected -= 0.01 * (errors * weights) @ with_ones / weights.sum()
    model = fastlin.GDClassifier(learning_rate=0.01, scaling=None, max_iter=30, tol=0, n_jobs=3)
    model.fit(np.asarray(X, order=order), y, weights)
    np.testing.assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, rtol=1e-10)
