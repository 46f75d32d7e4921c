"""Every dtype and memory layout, at sizes on both sides of register and block edges."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from tests.helpers import (
    ESTIMATORS,
    MODELS,
    assert_close,
    newton_logistic,
    parameters,
    problem,
    problem_for,
    svd_least_squares,
    textbook,
)

EDGES = [*range(1, 18), 31, 32, 33, 63, 64, 65, 255, 256, 257]
SHAPES = [(n, 3) for n in [*EDGES, 1023, 1024, 1025]] + [(70, n) for n in EDGES]


def strided(X):
    around = np.full((2 * len(X), 3 * X.shape[1]), np.nan, X.dtype)
    around[::2, 1::3] = X
    return around[::2, 1::3]


def window(X):
    """Contiguous rows among NaN, which any read past an edge would spread."""
    return np.pad(X, 9, constant_values=np.nan)[9:-9, 9:-9]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": strided,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "C-window": window,
    "F-window": lambda X: window(X.T.copy()).T,
}


@pytest.fixture(params=[(d, n) for d in ("f8", "f4") for n in LAYOUTS], ids="-".join)
def store(request):
    def stored(X):
        X = LAYOUTS[request.param[1]](X.astype(request.param[0]))
        X.flags.writeable = False
        return X

    return stored


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_descent(store, classes):
    estimator = fastlin.GDClassifier if classes else fastlin.GDRegressor
    for rows, columns in SHAPES:
        X, y = problem(max(rows, classes), columns, classes)
        X, weights = store(X), np.linspace(1, 2, len(X)) if (rows + columns) % 3 else None
        model = estimator(0.003, l2=1, scaling=None, max_iter=3, tol=0).fit(X, y, weights)
        expected, costs = textbook(X, y, classes, 0.003, 3, 1, weights=weights)
        assert_close(parameters(model), expected, 1e-11)
        assert_allclose(model.cost_history_, costs, rtol=1e-11)
        scores = model.decision_function(X) if classes else model.predict(X)
        assert scores.dtype == model.coef_.dtype == np.float64
        assert_close(scores.reshape(len(X), -1), X @ expected[:, :-1].T + expected[:, -1])


def test_ridge(store):
    for rows, columns in SHAPES:
        X, y = problem(rows, columns)
        X, weights = store(X), np.linspace(1, 2, rows) if (rows + columns) % 3 else None
        model = fastlin.Ridge().fit(X, y, weights)
        assert_close(parameters(model), svd_least_squares(X, y, 1.0, weights))


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic(store, classes):
    for rows, columns in [(15, 1), (17, 7), (255, 8), (257, 17)]:
        X, y = problem(rows, columns, classes)
        model = fastlin.LogisticRegression(tol=1e-9).fit(store(X), y)
        assert_close(parameters(model), newton_logistic(store(X), y), 1e-7)


def test_scaling(store):
    for rows, columns in SHAPES[1:]:
        X = store(problem(rows, columns)[0])
        scaler, exact = fastlin.StandardScaler().fit(X), X.astype(float)
        assert_close(scaler.mean_, exact.mean(axis=0), 1e-13)
        assert_allclose(scaler.scale_, exact.std(axis=0), rtol=1e-12)
        scaled = scaler.transform(X)
        assert scaled.dtype == X.dtype
        expected = (exact - exact.mean(axis=0)) / exact.std(axis=0)
        assert_close(scaled, expected, 1e-6 if X.itemsize == 4 else 1e-12)


FORMS = {
    "list": np.ndarray.tolist,
    "int": lambda X: X.astype(np.int16),
    "bool": lambda X: X.astype(bool),
    "object": lambda X: X.astype(object),
    "big-endian": lambda X: X.astype(">f8"),
    "unaligned": lambda X: np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape),
    "pandas": lambda X: pd.DataFrame(X).astype({0: bool, 1: "Int64", 2: "float32"}),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "arrow": lambda X: pa.table(dict(zip("abcd", X.T, strict=True))),
}


@pytest.mark.once
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_other_forms_just_work(estimator, form):
    X, y = problem_for(estimator)
    X, method = (X > 0).astype(float), "predict" if estimator in MODELS else "transform"
    found = getattr(estimator().fit(FORMS[form](X), y.tolist()), method)(FORMS[form](X))
    assert_close(found, getattr(estimator().fit(X, y), method)(X))


@pytest.mark.parametrize("estimator", MODELS)
def test_strided_targets_and_weights(estimator):
    X, y = problem_for(estimator)
    weights = np.linspace(1, 2, len(y))
    found = estimator().fit(X, np.repeat(y, 2)[::2], weights[::-1].copy()[::-1])
    assert_close(parameters(found), parameters(estimator().fit(X, y, weights)))


@pytest.mark.once
@pytest.mark.parametrize("estimator", MODELS)
def test_columns_are_matched_by_name(estimator):
    X, y = problem_for(estimator)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = estimator().fit(frame, y)
    assert_array_equal(model.feature_names_in_, list("abcd"))
    assert_close(model.predict(frame[list("dbca")].assign(extra=1.0)), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks.*'c'"):
        model.predict(frame.drop(columns="c"))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.once
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F")])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_x_is_not_copied(estimator, dtype, order):
    X, y = problem_for(estimator, 100_000, 30)
    X = X.astype(dtype, order=order)
    X.flags.writeable = False
    model = estimator(scaling="zscore") if estimator in MODELS else estimator()
    model.set_params(n_jobs=2).fit(X, y)  # any compiling happens here
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("columns", [8, 20, 33])
def test_overlapping_windows_give_the_same_probabilities_as_a_copy(columns):
    series = np.random.default_rng(0).normal(size=700)
    X = np.lib.stride_tricks.sliding_window_view(series, columns)
    y = np.arange(len(X)) % 5
    windows, copied = (fastlin.LogisticRegression().fit(rows, y) for rows in (X, X.copy()))
    np.testing.assert_allclose(windows.predict_proba(X), copied.predict_proba(X.copy()), 1e-7)
