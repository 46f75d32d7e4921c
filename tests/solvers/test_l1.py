"""L1 fits meet the optimality (KKT) conditions, which are worked out here in NumPy."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from fastlin import ElasticNet, Lasso, LogisticRegression
from tests.exact import Exact
from tests.helpers import assert_close, centre_and_scale, parameters, problem


def assert_optimal(model, X, y, weights=None):
    """No coefficient, zero or not, can move so as to lower the cost."""
    weights = np.ones(len(y)) if weights is None else weights
    mean = np.average(X, axis=0, weights=weights) * model.fit_intercept
    scale = centre_and_scale(X, model.scaling, weights)[1]
    coef, ratio = np.atleast_2d(model.coef_), getattr(model, "l1_ratio", 1.0)
    f = X @ coef.T + model.intercept_
    if not hasattr(model, "C"):
        errors, strength, spread = f - y[:, None], model.alpha, y.std()
    else:
        errors = expit(f) - y[:, None] if len(coef) == 1 else softmax(f, 1) - np.eye(len(coef))[y]
        strength, spread = 1 / ((model.C or 1) * weights.sum()), 1.0
    errors *= (weights / weights.sum())[:, None]
    Z, w = (X - mean) / scale, coef * scale
    strength *= np.asarray(1.0 if model.penalty_factor is None else model.penalty_factor)
    l1, slope = strength * ratio, errors.T @ Z + strength * (1 - ratio) * w
    push = -slope if getattr(model, "positive", False) else np.abs(slope)
    excess = np.where(w != 0, np.abs(slope + l1 * np.sign(w)), push - l1)
    assert model.converged_
    assert (excess / np.sqrt(np.mean(Z**2, axis=0))).max() < 1e-6 * spread
    if model.fit_intercept:
        assert np.abs(errors.sum(axis=0)).max() < 1e-6 * spread


def awkward(name, classes=0):
    X, y = problem(*((40, 150) if name == "wide" else (200, 6)), classes)
    seconds = 1.7e9 + np.random.default_rng(1).uniform(0, 3e7, len(y))
    return {
        "timestamp": np.column_stack([X, seconds]),
        "units": X * np.geomspace(1e-4, 1e6, X.shape[1]),
        "duplicated": np.column_stack([X, X[:, :2]]),
        "powers": PolynomialFeatures(3, include_bias=False).fit_transform(5 * X[:, :2] + 30),
    }.get(name, X), y


AWKWARD = ["timestamp", "units", "duplicated", "powers", "wide"]
STORES = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
FACTORS = {"penalty_factor": [0, 1, 5, 0.2, 1, 0]}
OPTIONS = [{}, {"fit_intercept": False}, {"scaling": "zscore"}, FACTORS]


@STORES
@pytest.mark.parametrize("options", [*OPTIONS, {"positive": True}, FACTORS | {"positive": True}])
@pytest.mark.parametrize("kind", [Lasso, ElasticNet])
def test_regression_options(kind, options, store):
    (X, y), weights = problem(columns=6), np.arange(200) % 4 * 0.7
    model = kind(0.3, **options).fit(store(X), y, sample_weight=weights)
    assert_optimal(model, X, y, weights)
    assert model.coef_.any()
    assert not (model.positive and (model.coef_ < 0).any())


@STORES
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(("classes", "ratio"), [(2, 1), (2, 0.5), (3, 1), (4, 1), (3, 0.5)])
def test_logistic_options(classes, ratio, options, store):
    (X, y), weights = problem(columns=6, classes=classes), np.arange(200) % 4 * 0.7
    model = LogisticRegression(C=0.1, l1_ratio=ratio, **options)
    assert_optimal(model.fit(store(X), y, sample_weight=weights), X, y, weights)


@STORES
@pytest.mark.parametrize("alpha", [0.1, 1e-6])
@pytest.mark.parametrize("name", AWKWARD)
def test_regression_on_awkward_data(name, alpha, store):
    X, y = awkward(name)
    for kind in Lasso, ElasticNet:
        assert_optimal(kind(alpha).fit(store(X), y), X, y)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [0.3, 100])
@pytest.mark.parametrize("name", AWKWARD)
def test_logistic_on_awkward_data(name, C, classes):
    X, y = awkward(name, classes)
    assert_optimal(LogisticRegression(C=C, l1_ratio=1).fit(X, y), X, y)


@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine])
def test_logistic_in_raw_units(load):
    X, y = load(return_X_y=True)
    assert_optimal(LogisticRegression(l1_ratio=1).fit(X, y), X, y)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
def test_zeros_and_values_are_those_of_scikit_learn(name):
    X, y = problem(columns=20)
    ours = {"Lasso": Lasso, "ElasticNet": ElasticNet}[name](0.1).fit(X, y)
    theirs = getattr(linear_model, name)(0.1, tol=1e-14).fit(X, y)
    assert 0 < np.count_nonzero(theirs.coef_) < 20
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_close(parameters(ours), parameters(theirs))
    cost = np.mean((ours.predict(X) - y) ** 2) / 2 + 0.1 * theirs.l1_ratio * abs(ours.coef_).sum()
    assert_close(ours.cost(X, y), cost + 0.05 * (1 - theirs.l1_ratio) * ours.coef_ @ ours.coef_)
    assert 0 <= ours.dual_gap_ < 1e-9


def test_duplicated_columns_share_their_coefficient():
    X, y = problem()
    single = Lasso(0.01).fit(X, y).coef_
    assert_close(Lasso(0.01).fit(np.hstack([X, X]), y).coef_, np.tile(single / 2, 2), 1e-7)


def test_the_gap_bounds_the_excess_cost_of_an_unfinished_fit():
    X, y = problem(150, 800)
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        early = Lasso(0.01, max_iter=1).fit(X, y)
    assert not early.converged_
    assert 1e-6 < early.cost(X, y) - Lasso(0.01).fit(X, y).cost(X, y) <= early.dual_gap_


def test_powers_of_a_year():
    year = np.linspace(1990, 2020, 80)
    X, y = np.vander(year, 5)[:, :-1], np.sin(year / 5)
    curve = np.polynomial.Polynomial.fit(year, y, 4)
    bound = np.mean((curve(year) - y) ** 2) / 2 + 1e-9 * np.abs(curve.convert().coef[1:]).sum()
    assert Lasso(1e-9).fit(X, y).cost(X, y) < 1.01 * bound


@STORES
def test_more_copies_than_a_working_set_holds_share_their_coefficient(store):
    X, y = problem(60, 3)
    single = Lasso(0.01).fit(X, y).coef_
    copies = Lasso(0.01).fit(store(np.tile(X, 120)), y)
    assert copies.converged_
    assert_close(copies.coef_, np.tile(single / 120, 120), 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_wide_and_strongly_correlated_with_a_faint_penalty(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 250)) + 100 * rng.normal(size=(50, 1))
    y = X[:, :8] @ rng.normal(size=8) + rng.normal(size=50)
    for kind in Lasso, ElasticNet:
        model = kind(1e-4).fit(X, y)
        assert_optimal(model, X, y)
        assert model.n_iter_ < 20


def test_a_huge_offset_with_no_intercept_still_reaches_the_minimum():
    rng = np.random.default_rng(0)
    noise, errors = rng.normal(size=(40, 100)), rng.normal(size=40)

    def cost(offset):
        X = noise + offset
        y = X[:, :3].sum(axis=1) + errors
        return Lasso(0.003, fit_intercept=False).fit(X, y).cost(X, y)

    # As the offset grows, it only pins the sum of the coefficients at 3.
    assert cost(1e6) == pytest.approx(cost(1e3), rel=1e-3)


@pytest.mark.parametrize("largest", [200, 2500], ids=["in turns", "at once"])
def test_many_nonzero_coefficients(largest, monkeypatch):
    monkeypatch.setattr("fastlin.solvers.coordinate.LARGEST_WORKING_SET", largest)
    monkeypatch.setattr("fastlin.solvers.coordinate.MOST_CHEAP_FACTOR", 150)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 700)), rng.normal(size=500)
    model = Lasso(0.02, tol=1e-12).fit(X, y)
    assert np.count_nonzero(model.coef_) > 200
    assert_optimal(model, X, y)


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}])
@pytest.mark.parametrize("kind", [Lasso, ElasticNet])
def test_a_large_sparse_support_needs_no_turns_of_the_working_set(kind, options, monkeypatch):
    monkeypatch.setattr("fastlin.solvers.coordinate.LARGEST_WORKING_SET", 120)
    monkeypatch.setattr("fastlin.solvers.coordinate.MOST_FACTORED", 50)
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((1000, 700)) < 0.03), rng.normal(size=1000)
    X[:, 5], weights = y + rng.normal(size=1000) * 3 + 1, np.arange(1000) % 4 * 0.7
    model = kind(0.002, **options).fit(sparse.csr_array(X), y, weights)
    assert np.count_nonzero(model.coef_) > 120
    assert model.n_iter_ <= 12
    assert_optimal(model, X, y, weights)


def nearly_collinear(name, classes):
    """The difference of the first two columns carries signal, or their units are far apart."""
    X, y = problem(60, 3, classes)
    clock = 1.6e12 + np.round(1e9 * X[:, 0])
    return {
        "milliseconds": np.column_stack([clock, clock + np.round(200 * X[:, 1]), X[:, 2]]),
        "near copy": np.column_stack([1e8 * X[:, 0], 1e8 * X[:, 0] + X[:, 1], X[:, 2]]),
        "cubic": np.round(2000 + 8 * X[:, :1]) ** [1, 2, 3],
        "units": X * [1e-6, 1e11, 1],
    }[name], y


@pytest.mark.parametrize("classes", [0, 2], ids=["lasso", "logistic"])
@pytest.mark.parametrize("name", ["milliseconds", "near copy", "cubic", "units"])
def test_the_cost_is_the_least_and_the_gap_bounds_any_excess(name, classes):
    X, y = nearly_collinear(name, classes)
    l1, ones, family = 0.01, np.ones(60), "binomial" if classes else "gaussian"
    exact = Exact(family, X, y, ones, 0 * ones, np.full(3, l1), np.zeros(3), ones[:3], True)
    least = exact.cost(exact.optimum(np.zeros((1, 4)))) / 60
    model = LogisticRegression(C=1 / l1, l1_ratio=1) if classes else Lasso(l1 / 60)

    def excess():
        return exact.cost(parameters(model)) / 60 - least

    assert model.fit(X, y).converged_
    assert excess() < 1e-9 * least
    assert excess() - 1e-12 <= model.dual_gap_ < 1e-4 * least
    for options in {"tol": 0.1}, {"max_iter": 2}, {"max_iter": 1}:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(**options).fit(X, y)
        assert excess() - 1e-12 <= model.dual_gap_


@pytest.mark.parametrize("earlier", ["z-scores", "tiny units", "other labels"])
@pytest.mark.parametrize("load", [datasets.load_breast_cancer, datasets.load_wine])
@pytest.mark.parametrize("kind", [Lasso, ElasticNet, LogisticRegression])
def test_a_far_warm_start_ends_at_the_cold_answer(kind, load, earlier):
    X, y = load(return_X_y=True)
    options = {"l1_ratio": 1} if kind is LogisticRegression else {"alpha": 0.003}
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    first = {"z-scores": (Z, y), "tiny units": (X / 1000, y), "other labels": (X, y.max() - y)}
    warm = kind(warm_start=True, **options).fit(*first[earlier]).fit(X, y)
    cold = kind(**options).fit(X, y)
    assert_optimal(warm, X, y)
    np.testing.assert_array_equal(warm.coef_ == 0, cold.coef_ == 0)
    assert_close(parameters(warm), parameters(cold), 1e-5)


@pytest.mark.parametrize("largest", [200, 2500], ids=["in turns", "at once"])
def test_duplicates_in_a_large_support_share_their_coefficient_in_any_order(largest, monkeypatch):
    monkeypatch.setattr("fastlin.solvers.coordinate.LARGEST_WORKING_SET", largest)
    rng, rows, columns = np.random.default_rng(0), 1500, 500
    places = np.arange(rows).repeat(4), rng.integers(columns, size=4 * rows)
    X = sparse.csc_array((rng.normal(size=4 * rows), places))
    y = X @ rng.choice([-1, 1], columns) + rng.normal(size=rows)
    single = Lasso(0.5 / rows, tol=1e-10).fit(X, y).coef_
    assert np.count_nonzero(single) > 0.9 * columns
    sources = np.r_[:columns, :60, :20]
    for order in sources, rng.permutation(sources):
        model = Lasso(0.5 / rows, tol=1e-10).fit(X[:, order], y)
        assert_close(model.coef_, (single / np.bincount(sources))[order], 1e-6)


def test_the_gap_closes_on_thousands_of_nonzero_coefficients():
    rng, rows, columns = np.random.default_rng(0), 9000, 3000
    places = np.arange(rows).repeat(4), rng.integers(columns, size=4 * rows)
    X = sparse.csc_array((rng.normal(size=4 * rows), places))
    y = X @ rng.choice([-1, 1], columns) + rng.normal(size=rows)
    model = Lasso(0.5 / rows).fit(X[:, np.r_[:columns, :60]], y)
    assert model.converged_
    assert model.n_iter_ <= 12  # turns of the working set take dozens
    assert_close(model.coef_[columns:], model.coef_[:60], 1e-6)


@pytest.mark.parametrize("seed", [6, 9])
def test_nearly_separated_words_in_raw_units_end_without_a_warning(seed):
    rng, rows, columns = np.random.default_rng(seed), 300, 600
    places = np.arange(rows).repeat(20), (columns * rng.random(20 * rows) ** 2.5).astype(int)
    X = sparse.csr_array((rng.random(20 * rows) + 0.2, places), shape=(rows, columns))
    X = X @ sparse.diags_array(10 ** rng.uniform(-2, 3, columns))
    scores = X @ rng.normal(size=(columns, 3))
    y = (2 * scores / scores.std() + rng.gumbel(size=scores.shape)).argmax(axis=1)
    X = X[:, np.unique(places[1])]
    assert_optimal(LogisticRegression(C=2.5, l1_ratio=1).fit(X, y), X.toarray(), y)
