"""Changes to the data that must not change the model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import GDClassifier, GDRegressor, LinearRegression, LogisticRegression, Ridge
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
