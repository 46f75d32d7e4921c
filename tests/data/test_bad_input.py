"""Each mistake gets a clear error, and changes neither the inputs nor an earlier fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from fastlin import GDClassifier, GDRegressor, LinearRegression, LogisticRegression, Ridge
from tests.helpers import CLASSIFIERS, ESTIMATORS, MODELS, SCALERS, problem_for


def put(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


def assert_refused(model, message, X, y, **options):
    before = pickle.dumps((model, X, y, options))
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, **options)
    assert pickle.dumps((model, X, y, options)) == before


def fitted(estimator):
    return estimator().fit(*problem_for(estimator, 100, 2, seed=1))


BAD_X = {
    "infinity at column 2, row 7": lambda X: put(X, (7, 2), -np.inf),
    "infinity at column 'c', row 7": lambda X: pd.DataFrame(
        put(X, (7, 2), np.inf), columns=list("abcd")
    ),
    "no rows": lambda X: X[:0],
    "0 feature": lambda X: X[:, :0],
    "two dimensions": lambda X: X[:, 0],
    "same length": lambda X: [*X[:-1].tolist(), [1.0]],
    "Complex": lambda X: X + 1j,
    "masked value in row 0": lambda X: np.ma.masked_equal(X, X[0, 1]),
    "column 1 are too large": lambda X: X * [1, 1e200, 1, 1],
    "column 1 are too small": lambda X: X * [1, 1e-200, 1, 1],
}
BAD_WEIGHTS = {
    "negative.*row 3": put(np.ones(200), 3, -1),
    "finite.*row 4": put(np.ones(200), 4, np.nan),
    "finite.*row 5": put(np.ones(200), 5, np.inf),
    "zero": np.zeros(200),
    "each of the 200 rows": np.ones(199),
    "1e40": np.full(200, 1e60),
}


@pytest.mark.once
@pytest.mark.parametrize("message", BAD_X)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_bad_x(estimator, message):
    X, y = problem_for(estimator)
    assert_refused(fitted(estimator), message, BAD_X[message](X), y)


@pytest.mark.parametrize("shape", [(9, 3), (9, 40), (40_001, 9), (701, 300)], ids=str)
@pytest.mark.parametrize("estimator", MODELS)
def test_nan_is_found_on_every_route(estimator, shape):
    X, y = problem_for(estimator, *shape)
    model = fitted(estimator)
    for row, column in (0, 0), (shape[0] // 2, 1), (shape[0] - 1, shape[1] - 1):
        bad, message = put(X, (row, column), np.nan), rf"NaN.*column {column}, row {row}\b"
        assert_refused(model, message, bad, y)
        assert_refused(model, message, bad.astype("f4", order="F"), y)


@pytest.mark.once
@pytest.mark.parametrize("estimator", MODELS)
def test_bad_y(estimator):
    (X, y), model = problem_for(estimator), fitted(estimator)
    assert_refused(model, "y contains NaN.*row 5", X, put(y, 5, np.nan))
    assert_refused(model, "y contains .*infinity.*row 5", X, put(y, 5, np.inf))
    assert_refused(model, "200 rows and 199 values", X, y[:-1])
    assert_refused(model, "Complex", X, y + 1j)
    assert_refused(model, "y is None", X, None)


@pytest.mark.once
@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_bad_labels(estimator):
    (X, y), model = problem_for(estimator), fitted(estimator)
    assert_refused(model, "only one class", X, 0 * y)
    assert_refused(model, "only one class with a positive weight", X, y, sample_weight=y)
    assert_refused(model, "continuous", X, X[:, 0])
    assert_refused(model, "mixes labels", X, np.array([1, "a"] * 100, object))
    assert_refused(model, "no label at row 1", X, np.array(["a", None] * 100, object))
    with pytest.raises(ValueError, match="classes are"):
        model.cost(X[:, :2], y + 5)


@pytest.mark.once
@pytest.mark.parametrize("message", BAD_WEIGHTS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_bad_weights(estimator, message):
    X, y = problem_for(estimator)
    assert_refused(fitted(estimator), message, X, y, sample_weight=BAD_WEIGHTS[message])


SHARED = {"scaling": ["minmax"], "n_jobs": [0, 1.5], "fit_intercept": ["yes"]}
FACTORS = {"penalty_factor": [[1, 1], [1, 1, 1, -1], [1, 1, 1, np.nan]]}
DESCENT = FACTORS | {
    "learning_rate": [0, -1, np.nan, np.inf, "fast"],
    "l2": [-1, np.inf],
    "max_iter": [0, 2.5],
    "tol": [-1],
    "epsilon": [-1],
}
CLASSES = {"class_weight": ["even", {0: -1}, {7: 1}]}
BAD_PARAMETERS = {
    GDRegressor: DESCENT,
    GDClassifier: DESCENT | CLASSES,
    LinearRegression: {"positive": ["yes"]},
    Ridge: FACTORS | {"alpha": [-1.0, np.nan, [1, 2]], "solver": ["magic"]},
    LogisticRegression: FACTORS | CLASSES | {"C": [0, -1, np.nan], "tol": [-1], "max_iter": [-1]},
}


@pytest.mark.once
@pytest.mark.parametrize("estimator", MODELS)
def test_parameter_out_of_range(estimator):
    X, y = problem_for(estimator)
    for name, values in (SHARED | BAD_PARAMETERS[estimator]).items():
        for value in values:
            assert_refused(fitted(estimator).set_params(**{name: value}), name, X, y)


@pytest.mark.once
@pytest.mark.parametrize("estimator", [GDRegressor, GDClassifier])
def test_bad_start_or_rate(estimator):
    (X, y), model = problem_for(estimator), fitted(estimator)
    assert_refused(model, "coef_init", X, y, coef_init=np.ones(3))
    assert_refused(model, "intercept_init", X, y, intercept_init=np.nan)
    assert_refused(model.set_params(learning_rate=1e3), "too large", X, y)
    assert_refused(fitted(estimator).set_params(warm_start=True), "warm_start", X, y)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_bad_x_after_a_fit(estimator):
    X, y = problem_for(estimator)
    method = "transform" if estimator in SCALERS.values() else "predict"
    with pytest.raises(NotFittedError):
        getattr(estimator(), method)(X)
    apply = getattr(estimator().fit(X, y), method)
    with pytest.raises(ValueError, match=r"3 features.*expecting 4"):
        apply(X[:, :3])
    with pytest.raises(ValueError, match="infinity at column 3, row 199"):
        apply(put(X, (199, 3), np.inf))
