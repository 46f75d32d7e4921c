"""Sparse matrices give the dense matrix's model, by direct and by iterative routes."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import preprocessing

import fastlin
from fastlin import LinearRegression, LogisticRegression, Ridge
from tests.helpers import assert_close, newton_logistic, one_thread, parameters, svd_least_squares

both_routes = pytest.mark.parametrize("columns", [30, 2600])


def words(rows, columns, each=4, classes=0):
    """Row 0 and column 0 are empty, and columns 1 and 2 are equal."""
    rng = np.random.default_rng(0)
    places = np.arange(1, rows).repeat(each), rng.integers(2, columns, (rows - 1) * each)
    X = sparse.csc_array((rng.uniform(0.5, 2, len(places[0])), places), (rows, columns))
    X = X[:, np.r_[0, 2, 2:columns]].tocsr()
    noisy = X @ rng.normal(0, 0.3, (columns, classes or 1)) + rng.gumbel(size=(rows, classes or 1))
    return X, noisy.argmax(axis=1) if classes else noisy[:, 0]


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("flavour", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_unsorted_and_duplicated_entries(form, flavour, index):
    rng, kind = np.random.default_rng(0), getattr(sparse, f"{form}_{flavour}")
    values, y = rng.normal(size=(2, 240))
    inner, starts = rng.integers(6, size=240), np.arange(0, 241, 4)
    if form == "coo":
        X = kind((values, (np.arange(240) // 4, inner)))
        X.coords = tuple(axis.astype(index) for axis in X.coords)
    else:
        X = kind((values, inner, starts) if form == "csr" else (values, inner * 9, starts[::10]))
        X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    dense, y, before = X.toarray(), y[: X.shape[0]], X.data.copy()
    model = Ridge(scaling="max").fit(X, y)
    assert_close(parameters(model), svd_least_squares(dense, y, np.abs(dense).max(axis=0) ** 2))
    assert_close(model.predict(X), dense @ model.coef_ + model.intercept_)
    np.testing.assert_array_equal(X.data, before)


@both_routes
@pytest.mark.parametrize("alpha", [0, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_ties_get_the_shortest_answer(columns, alpha, weighted):
    X, y = words(120, columns, each=20)
    weights = np.arange(120) % 3 if weighted else None
    model = (Ridge(alpha) if alpha else LinearRegression()).fit(X, y, weights)
    assert_close(
        parameters(model),
        parameters(type(model)(**model.get_params()).fit(X.toarray(), y, weights)),
        1e-7,
    )


@pytest.mark.parametrize("columns", [300, 2600])
@pytest.mark.parametrize("alpha", [0, 2])
def test_many_rows_on_several_threads(columns, alpha):
    X, y = words(60_000, columns)
    model = Ridge(alpha, n_jobs=3).fit(X, y)
    errors = X @ model.coef_ + model.intercept_ - y
    assert np.abs(np.r_[X.T @ errors + alpha * model.coef_, errors.sum()]).max() < 1e-5
    assert_close(model.coef_[:2], [0, model.coef_[2]], 1e-6)
    assert_close(model.predict(X), errors + y)


@both_routes
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rows", [150, 40_000])
@one_thread
def test_logistic_gradient_vanishes(rows, columns, classes):
    X, y = words(rows, columns, classes=classes)
    model = LogisticRegression(tol=1e-10, n_jobs=3).fit(X, y)
    f = X @ model.coef_.T + model.intercept_
    p = softmax(np.hstack([0 * f, f]) if classes == 2 else f, axis=1)
    errors = (p - np.eye(classes)[y])[:, -len(model.coef_) :]
    assert np.abs(np.vstack([X.T @ errors + model.coef_.T, errors.sum(axis=0)])).max() < 1e-5
    assert_close(model.predict_proba(X), p)


@both_routes
@pytest.mark.parametrize("scaling", [None, "zscore"])
@pytest.mark.parametrize(("kind", "classes"), [(Ridge, 0), (LogisticRegression, 2)])
def test_a_timestamp_keeps_its_digits(kind, classes, scaling, columns):
    X, y = words(120, columns, classes=classes)
    seconds = np.random.default_rng(1).integers(60, size=120) + np.round(10 * y)
    dense = np.column_stack([X.toarray(), seconds])
    expected = kind(scaling=scaling, tol=1e-10).fit(dense, y).coef_
    dense[:, -1] += 1.7e9
    assert_close(
        kind(scaling=scaling, tol=1e-10).fit(sparse.csr_array(dense), y).coef_, expected, 1e-6
    )


@pytest.mark.once
@pytest.mark.parametrize(("kind", "classes"), [(Ridge, 0), (LogisticRegression, 2)])
def test_zeros_are_never_filled_in(kind, classes):
    X, y = words(10_000, 4000, classes=classes)
    kind(scaling="mean").fit(X, y)  # so that compiling is not counted
    tracemalloc.start()
    try:
        kind(scaling="mean").fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 10_000 * 4000 / 10


@pytest.mark.once
@pytest.mark.parametrize("value", [-1, 10**6])
@pytest.mark.parametrize(
    "case", ["csr indices", "csr indptr", "csc indices", "csc indptr", "coo row", "coo col"]
)
def test_malformed_indices_are_an_error(case, value):
    (form, field), (X, y) = case.split(), words(50, 10)
    model, scaler = Ridge().fit(X, y), fastlin.MaxAbsScaler().fit(X)
    X = X.asformat(form)
    getattr(X, field)[-1] = value
    for use in lambda X: Ridge().fit(X, y), model.predict, scaler.transform:
        with pytest.raises(ValueError, match="malformed"):
            use(X)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_must_be_finite(value):
    X, y = words(50, 10)
    model = Ridge().fit(X, y)
    X.data[7] = value
    for use in lambda X: Ridge(missing="mean").fit(X, y), model.predict:
        with pytest.raises(ValueError, match=r"NaN|inf"):
            use(X)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize(
    ("name", "options"), [("MaxAbsScaler", {}), ("StandardScaler", {"with_mean": False})]
)
def test_scalers_keep_the_zeros(name, options, form):
    X = words(50, 10)[0].asformat(form)
    scaler = getattr(fastlin, name)(**options).fit(X)
    scaled = scaler.transform(X)
    assert scaled.nnz == X.nnz
    assert_close(
        scaled.toarray(), getattr(preprocessing, name)(**options).fit_transform(X.toarray())
    )
    assert_close(scaler.inverse_transform(scaled).toarray(), X.toarray())


@pytest.mark.once
@pytest.mark.parametrize("kind", [fastlin.StandardScaler, fastlin.MeanNormalizer])
def test_scalers_refuse_to_centre(kind):
    with pytest.raises(ValueError, match="MaxAbsScaler"):
        kind().fit(words(50, 10)[0])


@pytest.mark.parametrize("classes", [2, 3])
@both_routes
def test_logistic_ties_with_no_penalty(columns, classes):
    X, y = words(1000, 30, classes=classes)
    halved = newton_logistic(X[:, 2:].toarray(), y, np.inf)[:, :-1]
    halved[:, 0] /= 2
    expected = np.zeros((len(halved), columns))
    expected[:, 1], expected[:, 2:30] = halved[:, 0], halved
    X.resize(1000, columns)
    assert_close(LogisticRegression(C=np.inf, tol=1e-10).fit(X, y).coef_, expected, 1e-6)
