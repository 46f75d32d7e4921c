"""Every model gives the same answer on every storage.

A new model goes in MODELS, and a new storage in STORAGES.
"""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

from fastlin import GDClassifier, GDRegressor, LinearRegression, LogisticRegression, Ridge
from tests import helpers
from tests.helpers import assert_close, centre_and_scale, parameters
from tests.tables import LIBRARIES, head, homes, scores

# The class, its arguments, its number of classes, and the lambda that those arguments mean.
MODELS = {
    "linear": (LinearRegression, {}, 0, 0),
    "ridge": (Ridge, {"alpha": 3}, 0, 3),
    "binary": (LogisticRegression, {"C": 1 / 3, "tol": 1e-10}, 2, 3),
    "multinomial": (LogisticRegression, {"C": 1 / 3, "tol": 1e-10}, 3, 3),
    "gd-linear": (GDRegressor, {"l2": 3}, 0, 3),
    "gd-binary": (GDClassifier, {"l2": 3}, 2, 3),
    "gd-multinomial": (GDClassifier, {"l2": 3}, 3, 3),
}

# From a table's columns and their one-hot matrix, to what the user passes.
STORAGES = {
    "dense": lambda columns, X: X,
    "csr": lambda columns, X: sparse.csr_array(X),
    "csc": lambda columns, X: sparse.csc_matrix(X),
    "coo": lambda columns, X: sparse.coo_array(X),
    "pandas": lambda columns, X: LIBRARIES["pandas"](columns),
    "polars": lambda columns, X: LIBRARIES["polars"](columns),
    "arrow": lambda columns, X: LIBRARIES["arrow"](columns),
}


def optimum(X, y, classes, strength, scaling, counts, fit_intercept):
    """Found on repeated rows that are scaled by hand, in the units of X."""
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    centre, scale = centre_and_scale(X, scaling, None, fit_intercept)
    Z = (X - centre) / scale
    if classes:
        found = helpers.newton_logistic(Z, y, 1 / strength, fit_intercept=fit_intercept)
    else:
        found = helpers.svd_least_squares(Z, y, strength, fit_intercept=fit_intercept)
    coef = found[:, :-1] / scale
    return np.column_stack([coef, found[:, -1] - coef @ centre])


@pytest.mark.parametrize("fit_intercept", [True, False], ids=["intercept", "origin"])
@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("scaling", [None, "max", "mean", "zscore"])
@pytest.mark.parametrize("name", MODELS)
def test_every_storage_gives_the_optimum(name, scaling, weighted, fit_intercept):
    kind, arguments, classes, strength = MODELS[name]
    columns, X, y = homes(classes=classes)
    counts = np.arange(len(y)) % 4 if weighted else 1
    weights = counts if weighted else None
    expected = optimum(X, y, classes, strength, scaling, counts, fit_intercept)
    predicted = np.squeeze(X @ expected[:, :-1].T + expected[:, -1])
    options = arguments | {"scaling": scaling, "fit_intercept": fit_intercept}
    cost = kind(**options).fit(X, y, sample_weight=weights).cost(X, y, weights)
    for storage, store in STORAGES.items():
        model = kind(**options).fit(store(columns, X), y, sample_weight=weights)
        np.testing.assert_allclose(parameters(model), expected, 0, 1e-6, err_msg=storage)
        for rows in 1, len(y):
            found = scores(model, store(head(columns, rows), X[:rows]))
            np.testing.assert_allclose(found, predicted[:rows], 0, 1e-5, err_msg=storage)
        assert_close(model.cost(store(columns, X), y, weights), cost)


@pytest.mark.parametrize("fit_intercept", [True, False], ids=["intercept", "origin"])
@pytest.mark.parametrize("scaling", [None, "zscore"])
@pytest.mark.parametrize("model", helpers.SELECTORS, ids=lambda model: type(model).__name__)
def test_every_storage_selects_the_same_model(model, scaling, fit_intercept):
    columns, X, y = homes(classes=3 * is_classifier(model))
    model = clone(model).set_params(scaling=scaling, fit_intercept=fit_intercept)
    weights = np.arange(len(y)) % 4
    expected = parameters(clone(model).fit(X, y, sample_weight=weights))
    for storage, store in STORAGES.items():
        found = parameters(clone(model).fit(store(columns, X), y, sample_weight=weights))
        np.testing.assert_allclose(found, expected, 0, 1e-5, err_msg=storage)
