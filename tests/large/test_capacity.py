"""Memory goes to the data that is there, and a fit that cannot have enough is refused."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import fastlin
from tests.helpers import assert_close, parameters, problem, svd_least_squares

pytestmark = pytest.mark.once
HASHES = 2**20


def peak_bytes(task):
    tracemalloc.start()
    try:
        task()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def documents():
    """Word counts, the same counts hashed, each word's column there, and y."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(4 / np.arange(2, 302), (200, 300)).astype(float)
    places, stored = np.sort(rng.choice(HASHES, 300, replace=False)), sparse.csr_array(counts)
    hashed = sparse.csr_array((stored.data, places[stored.indices], stored.indptr), (200, HASHES))
    return stored, hashed, places, counts[:, :10] @ np.tile([1, -1], 5) + rng.normal(size=200)


@pytest.mark.parametrize(
    "model",
    [
        fastlin.LinearRegression(),
        fastlin.Ridge(),
        fastlin.Ridge(scaling="max"),
        fastlin.Lasso(0.05),
        fastlin.LogisticRegression(),
        fastlin.LogisticRegression(l1_ratio=1),
        fastlin.RidgeCV(),
        fastlin.LassoCV(cv=3, eps=0.01),
        fastlin.ElasticNetCV(cv=3, eps=0.01),
        fastlin.LogisticRegressionCV(cv=3),
    ],
    ids=repr,
)
def test_empty_hashed_columns_change_nothing_and_take_little_memory(model):
    counts, hashed, places, y = documents()
    y = y > np.median(y) if is_classifier(model) else y
    expected, model = parameters(clone(model).fit(counts, y)), clone(model)
    vectors = 20 if model.scaling else 10  # of a number for each column
    assert peak_bytes(lambda: model.fit(hashed, y)) < vectors * 8 * HASHES
    assert_close(parameters(model)[:, np.append(places, -1)], expected, 1e-6)
    assert not np.delete(model.coef_, places, axis=-1).any()


@pytest.mark.parametrize("kind", [fastlin.LinearRegression, fastlin.Ridge])
def test_many_targets_take_about_as_much_memory_in_chunks(kind):
    X, Y = problem(200, 20)[0], problem(200, 1500, seed=1)[0]
    whole, streamed = kind().fit(X, Y), kind()

    def feed():
        streamed.partial_fit(X[:100], Y[:100]).partial_fit(X[100:], Y[100:])

    feed()  # any compiling happens here
    streamed = kind()
    assert peak_bytes(feed) < 3 * peak_bytes(lambda: whole.fit(X, Y))
    assert_close(parameters(streamed), svd_least_squares(X, Y, getattr(whole, "alpha", 0)))
    assert_close(parameters(streamed), parameters(whole))


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr("fastlin.data.capacity.memory_limit", lambda: 4e9)


def assert_refused(model, X, y, message):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert pickle.dumps(model) == before


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize("label", [int, str])
@pytest.mark.parametrize(
    "model",
    [
        fastlin.LogisticRegression(),
        fastlin.LogisticRegression(l1_ratio=1),
        fastlin.LogisticRegressionCV(Cs=3, cv=3),
        fastlin.GDClassifier(),
    ],
    ids=repr,
)
def test_an_identifier_as_the_classes_is_refused(model, label):
    model, rows = clone(model).fit(*problem(classes=3)), 100_000
    assert_refused(model, problem(rows, 3)[0], np.arange(rows).astype(label), "identifier")


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fastlin.Ridge(), "coefficients need about .* GB.* only 4.0 GB"),
        (fastlin.LogisticRegression(), "need about .* GB.* only 4.0 GB"),
    ],
    ids=["targets", "classes"],
)
def test_coefficients_that_outgrow_memory_are_refused(model, message):
    rows, outputs = 2000, 1000
    entries = np.ones(rows), np.arange(rows) * 8000, np.arange(rows + 1)
    X = sparse.csr_array(entries, shape=(rows, 2**24))
    y = np.arange(rows) % outputs if is_classifier(model) else problem(rows, outputs)[0]
    assert_refused(clone(model).fit(*problem(classes=2)), X, y, message)


@pytest.mark.usefixtures("small_machine")
def test_a_path_that_outgrows_memory_is_refused():
    model = fastlin.LassoCV(alphas=5, cv=3).fit(*problem()).set_params(alphas=200_000)
    assert_refused(model, *problem(12, 5000), "200,?000 penalties.*fewer penalties")
