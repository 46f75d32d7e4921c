"""Changes to the data that must not change the model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier

from fastlin import (
    ElasticNet,
    ElasticNetCV,
    GDClassifier,
    GDRegressor,
    Lasso,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
)
from tests.helpers import (
    CLASSIFIERS,
    MODELS,
    SCALERS,
    assert_close,
    centre_and_scale,
    parameters,
    penalised,
    problem,
)

PENALISED = [Ridge, GDRegressor, LogisticRegression, GDClassifier]


@pytest.fixture(params=range(4))
def case(request, estimator):
    """A generator, and a problem of a size that it chose."""
    rng = np.random.default_rng(request.param)
    classes = (2 + request.param % 2) * (estimator in CLASSIFIERS)
    return rng, *problem(rng.integers(150, 600), rng.integers(1, 10), classes, request.param)


@pytest.mark.parametrize("estimator", MODELS)
def test_row_order_and_memory_order(estimator, case):
    rng, X, y = case
    expected = parameters(estimator().fit(X, y))
    for order in rng.permutation(len(y)), np.argsort(y), np.argsort(X[:, 0]):
        found = estimator().fit(np.asfortranarray(X[order]), y[order])
        assert_close(parameters(found), expected, 1e-7)


@pytest.mark.parametrize("scaling", [None, *SCALERS])
@pytest.mark.parametrize("estimator", PENALISED)
def test_weights_are_repeats(estimator, scaling, case):
    rng, X, y = case
    counts = rng.integers(4, size=len(y))
    X[counts.argmin()] = 1e6  # a row of weight zero must not reach the scaling
    repeated = X.repeat(counts, axis=0), y.repeat(counts)
    found = penalised(estimator, scaling=scaling).fit(X, y, counts)
    expected = penalised(estimator, scaling=scaling).fit(*repeated)
    assert_close(parameters(found), parameters(expected), 1e-7)
    assert found.cost(X, y, counts) == pytest.approx(expected.cost(*repeated), rel=1e-9)
    assert found.score(X, y, counts) == pytest.approx(expected.score(*repeated), rel=1e-7)


@pytest.mark.parametrize("estimator", [LinearRegression, GDRegressor, *CLASSIFIERS])
def test_units_and_origins_of_columns(estimator, case):
    rng, X, y = case
    model = estimator(C=np.inf) if estimator is LogisticRegression else estimator()
    expected = model.fit(X, y).coef_
    units, origins = 10 ** rng.uniform(-80, 80, X.shape[1]), rng.uniform(-1e6, 1e6, X.shape[1])
    assert_close(model.fit((X + origins) * units, y).coef_ * units, expected, 1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("scaling", SCALERS)
@pytest.mark.parametrize("estimator", PENALISED)
def test_scaling_is_a_scaler_and_then_the_model(estimator, scaling, fit_intercept):
    X, y = problem(classes=3 * (estimator in CLASSIFIERS))
    X = (X + 1) * [1e-3, 1, 50, 1e4]
    centre, scale = centre_and_scale(X, scaling, fit_intercept=fit_intercept)
    Z = (X - centre) / scale
    inside = penalised(estimator, scaling=scaling, fit_intercept=fit_intercept).fit(X, y)
    outside = penalised(estimator, scaling=None, fit_intercept=fit_intercept).fit(Z, y)
    assert_close(inside.coef_ * scale, outside.coef_, 1e-7)
    assert_close(inside.intercept_ + inside.coef_ @ centre, outside.intercept_, 1e-6)
    assert_allclose(inside.cost(X, y), outside.cost(Z, y), rtol=1e-10)


@pytest.mark.parametrize(
    ("descent", "exact", "classes"),
    [(GDRegressor, Ridge, 0), *((GDClassifier, LogisticRegression, k) for k in (2, 3))],
)
def test_descent_and_the_exact_models_share_an_objective(descent, exact, classes):
    X, y = problem(classes=classes)
    options = {"scaling": "mean", "penalty_factor": [0, 1, 2, 30]}
    one, other = (penalised(estimator, **options).fit(X, y) for estimator in (descent, exact))
    assert_close(parameters(one), parameters(other), 1e-7)
    assert_allclose([one.cost(X, y), other.cost(X, y)], one.cost_history_[-1], rtol=1e-10)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 12}], ids=["balanced", "given"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scaling", SCALERS)
@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_class_weights_do_not_reach_the_scaling(estimator, scaling, weighted, class_weight):
    X, y = problem(300)[0], 1 * (np.arange(300) % 15 == 0)
    X[y == 1] = X[y == 1] * [6, 1, 0.2, 1] + [5, 1, 0, 0]
    weights = 1.0 + np.arange(300) % 4 if weighted else None
    Z = SCALERS[scaling]().fit(X, sample_weight=weights).transform(X)
    inside = penalised(estimator, scaling=scaling, class_weight=class_weight).fit(X, y, weights)
    outside = penalised(estimator, scaling=None, class_weight=class_weight).fit(Z, y, weights)
    assert_close(inside.decision_function(X), outside.decision_function(Z), 1e-6)


def rare_levels(seed):
    """Levels of so few rows that their columns coincide, in a fold even more than in the whole.

    Returns y, and each form of X with the place of its columns in the one-hot matrix.
    """
    rng = np.random.default_rng(seed)
    codes = [np.unique(rng.integers(30, size=80), return_inverse=True)[1] for _ in range(3)]
    blocks = [rng.normal(size=(80, 1)), *(np.eye(one.max() + 1)[one] for one in codes)]
    X = np.hstack(blocks)
    same, shuffled = np.arange(X.shape[1]), rng.permutation(X.shape[1])
    return X @ rng.normal(size=X.shape[1]) + 0.4 * rng.normal(size=80), [
        (X, same),
        (np.asfortranarray(X[:, ::-1]), same[::-1]),
        (sparse.csr_array(X[:, shuffled]), shuffled),
        (sparse.csc_array(X), same),
    ]


@pytest.mark.parametrize(
    ("model", "seed"),
    [
        (LinearRegression(), 0),
        (Lasso(0.003), 0),
        (Lasso(0.003, positive=True), 0),
        (LogisticRegression(C=10, l1_ratio=1, tol=1e-10), 0),
        (RidgeCV(), 0),
        *((LassoCV(alphas=30), seed) for seed in range(3)),
        (ElasticNetCV(alphas=10, l1_ratio=[0.9, 1], cv=3), 0),
        (LogisticRegressionCV(Cs=[0.3, 3, 30], l1_ratios=[1], cv=3, tol=1e-10), 0),
    ],
    ids=str,
)
def test_order_and_storage_of_columns_whose_solutions_tie(model, seed):
    y, forms = rare_levels(seed)
    y = y > np.median(y) if is_classifier(model) else y
    first, *others = (clone(model).fit(X, y) for X, _ in forms)
    for other, (_, places) in zip(others, forms[1:], strict=True):
        for name in {"alpha_", "C_", "l1_ratio_", "mse_path_"} & set(dir(first)):
            assert_allclose(getattr(other, name), getattr(first, name), rtol=1e-5, err_msg=name)
        assert_close(parameters(other), parameters(first)[:, np.append(places, -1)], 1e-6)


def test_order_of_categories_and_their_levels_in_lasso_cv():
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=(80, 3))
    y = rng.normal(size=30)[codes].sum(axis=1) + 0.4 * rng.normal(size=80)
    one, other = (
        LassoCV(alphas=30).fit(pd.DataFrame(form).add_prefix("c").astype("category"), y)
        for form in (codes, 30 - codes[:, ::-1])
    )
    assert other.alpha_ == pytest.approx(one.alpha_)
    assert_close(other.mse_path_, one.mse_path_, 1e-7)
    assert_close(other.coef_[::-1], one.coef_, 1e-7)


@pytest.mark.parametrize("seed", range(2))
def test_lasso_cv_scores_the_shortest_solution_of_each_fold(seed):
    """A faint ridge leaves one solution, which is all but the shortest of those that tied."""
    y, [(X, _), *_] = rare_levels(seed)
    model = LassoCV(alphas=8, cv=2).fit(X, y)
    for fold, held in enumerate([np.arange(80) < 40, np.arange(80) >= 40]):
        for alpha, found in zip(model.alphas_, model.mse_path_[:, fold], strict=True):
            refit = ElasticNet(alpha, l1_ratio=1 - 1e-6, tol=1e-12).fit(X[~held], y[~held])
            assert found == pytest.approx(np.mean((refit.predict(X[held]) - y[held]) ** 2), 1e-4)
