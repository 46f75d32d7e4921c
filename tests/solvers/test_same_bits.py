"""On 1, 2, 3 and 7 threads, every route gives the same bits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fastlin
from fastlin.solvers import solve
from fastlin.solvers.plan import Method, Route
from fastlin_ext import threads
from tests.solvers.test_many import embeddings, words

JOBS = 1, 2, 3, 7


def numbers(rows, columns, order="C", targets=()):
    rng = np.random.default_rng(0)
    X = np.array(rng.normal(1, 1, (rows, columns)), order=order)
    return X, X[:, :10] @ rng.normal(size=(10, *targets)) + rng.normal(size=(rows, *targets))


def labelled(rows, columns):
    X, y = numbers(rows, columns)
    return X, y > np.median(y)


def collinear():
    X, y = numbers(60_000, 12)
    X[:, 1], X[:, 2] = X[:, 0] + 1e-7 * X[:, 1], X[:, 3] + X[:, 4]
    return X, y


def table():
    X, y = labelled(60_000, 10)
    levels = {"shop": np.arange(len(y)) % 300, "hour": np.arange(len(y)) % 23}
    return pd.DataFrame(X).add_prefix("x").assign(**levels).astype(
        dict.fromkeys(levels, "category")
    ), y


@pytest.fixture
def shared_folds(monkeypatch):
    """Gets an entry whenever a worker is invited, as one thread would pass these tests too."""
    invited, original = [], threads._post
    monkeypatch.setattr(threads, "_post", lambda jobs: invited.extend(jobs) or original(jobs))
    monkeypatch.setattr("fastlin.solvers.running.interruptible", lambda task: task())
    return invited


def bits(model, X, y, jobs):
    model = clone(model).set_params(n_jobs=jobs).fit(X, y)
    found = model.coef_, model.intercept_, getattr(model, "scores_", 0), model.predict(X)
    return b"".join(np.asarray(one).tobytes() for one in found)


LOGISTIC, L1 = fastlin.LogisticRegression(), fastlin.LogisticRegression(C=0.05, l1_ratio=1)
FORCED = {
    Method.NORMAL_EQUATIONS: (fastlin.Ridge(), lambda: numbers(3000, 1100)),
    Method.FLOAT32_NORMAL_EQUATIONS: (fastlin.Ridge(), lambda: numbers(3000, 400, "F")),
    Method.ROW_PRODUCTS: (fastlin.Ridge(), lambda: numbers(900, 1500)),
    Method.ROW_QR: (fastlin.Ridge(), lambda: numbers(250, 4000)),
    Method.NEWTON: (LOGISTIC, lambda: embeddings(20_000, 20, 4, "f8")),
    Method.PRODUCTS_FIRST: (LOGISTIC, lambda: embeddings(3000, 100, 40, "f4")),
    Method.CONJUGATE_GRADIENTS: (fastlin.Ridge(), lambda: words(20_000, 3000, 2)),
    Method.COORDINATE_DESCENT: (fastlin.Lasso(0.03), lambda: numbers(400, 5000, "F")),
    Method.GRAM_COORDINATE_DESCENT: (fastlin.Lasso(0.01), lambda: numbers(40_000, 30)),
}


@pytest.mark.parametrize("method", Method, ids=lambda method: method.name)
def test_on_each_route(method, monkeypatch, shared_folds):
    monkeypatch.setattr(solve, "plan", lambda *_: [Route(method)])
    model, make = FORCED[method]
    X, y = make()
    assert len({bits(model, X, y, jobs) for jobs in JOBS}) == 1
    assert shared_folds


PLANNED = {
    "descent, packed": (fastlin.GDClassifier(max_iter=40, tol=0), lambda: labelled(9000, 20)),
    "descent, in place": (
        fastlin.GDClassifier(max_iter=9, tol=0),
        lambda: embeddings(5003, 9, 3, "f4"),
    ),
    "refinement": (fastlin.LinearRegression(), collinear),
    "sampled Hessian": (LOGISTIC, lambda: labelled(100_000, 20)),
    "sampled Hessian, L1": (L1, lambda: labelled(100_000, 20)),
    "table": (LOGISTIC, table),
    "classes on words": (LOGISTIC, lambda: words(14_000, 40_000, 16)),
    "large support": (fastlin.LogisticRegression(C=5, l1_ratio=1), lambda: words(8000, 3000, 4)),
    "compiled paths": (fastlin.LogisticRegressionCV(l1_ratios=[1]), lambda: labelled(10_000, 30)),
    "lasso paths": (fastlin.LassoCV(alphas=12, eps=0.05), lambda: numbers(150, 4500)),
    "leave-one-out": (
        fastlin.RidgeCV(alpha_per_target=True),
        lambda: numbers(2000, 150, "C", [100]),
    ),
}


@pytest.mark.parametrize("name", PLANNED)
def test_as_planned(name, shared_folds):
    model, make = PLANNED[name]
    X, y = make()
    assert len({bits(model, X, y, jobs) for jobs in JOBS}) == 1
    assert shared_folds
