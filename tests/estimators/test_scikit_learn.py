"""A scikit-learn program changes its import and runs."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, preprocessing
from sklearn.datasets import make_circles
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastlin
from tests.helpers import ESTIMATORS, MODELS, SELECTORS, assert_close, problem, problem_for

pytestmark = pytest.mark.once
NAMESAKES = [
    *(fastlin.PoissonRegressor, fastlin.GammaRegressor, fastlin.TweedieRegressor),
    *(fastlin.HuberRegressor, fastlin.QuantileRegressor),
    *(fastlin.RidgeClassifier, fastlin.RidgeClassifierCV),
]


# The checks' toy classes are often separated, which an unpenalised GDClassifier reports.
@pytest.mark.filterwarnings("ignore:The classes are separated")
@parametrize_with_checks(
    [estimator() for estimator in [*ESTIMATORS, *NAMESAKES]]
    + [fastlin.TweedieRegressor(power=1.5), fastlin.NegativeBinomialRegressor(alpha=0.1)]
    + [fastlin.PenaltySearch(fastlin.Ridge(), alphas=4, cv=3), *SELECTORS]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "classes", "targets"),
    [
        *((name, 0, k) for name in ("LinearRegression", "Ridge") for k in (None, 1, 3)),
        *(("LogisticRegression", k, None) for k in (2, 3)),
        *((kind.__name__, 0, None) for kind in NAMESAKES[:-2]),
        *((kind.__name__, k, None) for kind in NAMESAKES[-2:] for k in (2, 3)),
        *((name, 0, None) for name in ("StandardScaler", "MaxAbsScaler")),
    ],
)
def test_arguments_and_shapes_of_the_namesake(name, classes, targets):
    X, y = problem(classes=classes)
    y = np.tile(y[:, None], targets) if targets else np.abs(y)
    theirs = getattr(preprocessing if "Scaler" in name else linear_model, name)().fit(X, y)
    ours = getattr(fastlin, name)().fit(X, y)
    assert theirs.get_params().keys() <= ours.get_params().keys()
    for attribute, value in vars(theirs).items():
        if attribute.endswith("_") and value is not None:
            assert np.shape(getattr(ours, attribute)) == np.shape(value), attribute
    if hasattr(theirs, "predict"):
        assert ours.predict(X).shape == theirs.predict(X).shape


def test_needless_arguments_change_nothing():
    X, y = problem(classes=2)
    for estimator, options in [
        (fastlin.LinearRegression, {"copy_X": False, "tol": 0.1}),
        (fastlin.Ridge, {"solver": "sag", "max_iter": 1, "tol": 0.1, "random_state": 0}),
        (fastlin.LogisticRegression, {"solver": "liblinear", "dual": True, "penalty": "l2"}),
    ]:
        assert_array_equal(estimator(**options).fit(X, y).coef_, estimator().fit(X, y).coef_)


@pytest.mark.parametrize("estimator", MODELS)
def test_pickle_keeps_the_model_and_not_the_data(estimator):
    X, y = problem_for(estimator, 5000)
    model = estimator().fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < X.nbytes / 10
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))
    assert pickle.loads(stored).cost(X, y) == model.cost(X, y)


def test_curved_fit_and_boundary():
    x = np.linspace(1990, 2020, 50)[:, None]
    y = (x[:, 0] - 2000) ** 2
    curve = make_pipeline(preprocessing.PolynomialFeatures(2), fastlin.GDRegressor()).fit(x, y)
    assert_close(curve.predict([[2030]]), [900], 1e-6)
    X, ring = make_circles(200, noise=0.1, factor=0.5, random_state=0)
    boundary = make_pipeline(preprocessing.PolynomialFeatures(2), fastlin.GDClassifier(l2=1))
    assert boundary.fit(X, ring).score(X, ring) > 0.95


def test_grid_search_in_two_processes():
    X, noise = problem(classes=2)
    y = (X[:, 0] + noise > np.median(X[:, 0] + noise)).astype(int)
    for model, name in [
        (fastlin.GDRegressor(), "gdregressor__l2"),
        (fastlin.GDClassifier(), "gdclassifier__l2"),
        (fastlin.Ridge(), "ridge__alpha"),
        (fastlin.LogisticRegression(), "logisticregression__C"),
    ]:
        pipeline, grid = make_pipeline(fastlin.MeanNormalizer(), model), {name: [1e-3, 1e3]}
        scoring = "neg_log_loss" if hasattr(model, "predict_proba") else "r2"
        one, two = (
            GridSearchCV(pipeline, grid, scoring=scoring, cv=2, n_jobs=n, error_score="raise").fit(
                X, y
            )
            for n in (1, 2)
        )
        assert_allclose(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
        assert two.best_params_ == {name: 1e3 if name.endswith("C") else 1e-3}
