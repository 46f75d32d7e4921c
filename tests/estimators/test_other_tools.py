"""Feature selectors, coefficients from elsewhere, and other libraries' model files."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel

import fastlin
from fastlin import Lasso, LinearRegression, LogisticRegression, Ridge
from tests.helpers import MODELS, SCALERS, SELECTORS, assert_close, problem
from tests.tables import homes

pytestmark = pytest.mark.once
EVERY_MODEL = [kind() for kind in MODELS] + SELECTORS + [fastlin.PoissonRegressor(alpha=0.1)]


def gappy_homes(model):
    columns, _, y = homes(classes=2)
    columns["age"][::9], columns["fuel"][::11] = [None] * 17, [None] * 14
    return clone(model).set_params(missing="mean"), pd.DataFrame(columns), y


@pytest.mark.parametrize("model", EVERY_MODEL, ids=repr)
def test_an_importance_is_the_deviation_of_a_columns_part_of_the_score(model):
    model, X, y = gappy_homes(model)
    model.fit(X, y)

    def part(name):
        rows = X.iloc[[1] * len(X)].reset_index(drop=True).assign(**{name: X[name]})
        if isinstance(model, fastlin.PoissonRegressor):
            return np.log(model.predict(rows))
        return getattr(model, "decision_function", model.predict)(rows)

    assert_allclose(model.feature_importances_, [part(name).std() for name in X], atol=1e-12)


def test_importances_on_every_route():
    X, y = problem()
    X[:, 1] *= 1e6
    expected = np.abs(LinearRegression().fit(X, y).coef_) * X.std(axis=0)
    hashed = sparse.hstack([sparse.csr_array(X), sparse.csr_array((200, 5000))])
    streamed = LinearRegression().partial_fit(X[:50], y[:50]).partial_fit(X[50:], y[50:])
    for rows in X / [1, 1e6, 1, 1], hashed, da.from_array(X, chunks=50):
        assert_close(LinearRegression().fit(rows, y).feature_importances_[:4], expected)
    assert_close(streamed.feature_importances_, expected)
    for X, y in problem(20, 100), problem(200_000, 4, 2):
        model = (Ridge() if len(X) == 20 else LogisticRegression()).fit(X, y)
        assert_allclose(
            model.feature_importances_, np.abs(model.coef_.ravel()) * X.std(axis=0), 0.02
        )


def test_selectors_keep_whole_columns():
    X = pd.DataFrame(homes()[0])
    y = 1e-3 * X["age"].to_numpy() + 3 * (X["size"] == "L").to_numpy()
    chosen = SelectFromModel(Lasso(0.05), importance_getter="feature_importances_").fit(X, y)
    assert list(chosen.get_feature_names_out()) == ["size"]
    X, y = problem()
    X[:, 0], y = X[:, 0] * 1e6, y + 9 * X[:, 0]
    chosen = RFE(
        LinearRegression(), n_features_to_select=1, importance_getter="feature_importances_"
    )
    assert list(chosen.fit(X, y).get_support(indices=True)) == [0]


def test_coefficients_set_by_hand(tmp_path):
    model = LogisticRegression()
    model.coef_, model.intercept_ = [[2.0, -1]], 0.5
    with pytest.raises(NotFittedError, match="set classes_"):
        model.predict([[1, 1]])
    model.classes_ = ["no", "yes"]
    assert model.predict_proba([[1, 1]])[0, 1] == pytest.approx(expit(1.5))
    assert model.score([[1, 1], [-1, 0]], ["yes", "no"]) == 1
    model.feature_names_in_ = ["a", "b"]
    fastlin.save(model, tmp_path / "model.json")
    for one in model, fastlin.load(tmp_path / "model.json"):
        assert one.decision_function(pd.DataFrame({"b": [1], "a": [3]})) == 5.5
    model.classes_ = [0, 1, 2]
    with pytest.raises(ValueError, match="3 classes_"):
        model.predict([[1, 1]])

    line = Ridge()
    line.coef_, line.intercept_ = np.array([1.0, 2]), 3
    assert line.predict([[1, 1]]) == 6
    with pytest.raises(ValueError, match="3 features"):
        line.predict([[1, 1, 1]])
    with pytest.raises(ValueError, match="needs a fit"):
        line.cost([[1, 1]], [1])


def through_skops(model):
    blob = skops.io.dumps(model)
    return skops.io.loads(blob, trusted=skops.io.get_untrusted_types(data=blob))


@pytest.mark.parametrize("model", EVERY_MODEL, ids=repr)
def test_skops_reloads_a_table_model(model):
    model, X, y = gappy_homes(model)
    expected = model.fit(X, y).predict(X)
    again = through_skops(model)
    assert_array_equal(again.predict(X), expected)
    assert again.cost(X, y) == model.cost(X, y)
    if hasattr(model, "partial_fit"):
        assert_close(again.partial_fit(X, y).coef_, model.partial_fit(X, y).coef_)
    assert is_classifier(again) == is_classifier(model)


def test_skops_keeps_the_name_of_an_exposure():
    X = pd.DataFrame(homes()[0]).assign(years=np.arange(1, 151))
    model = fastlin.PoissonRegressor().fit(X, np.arange(150) % 4, exposure="years")
    assert_array_equal(through_skops(model).predict(X), model.predict(X))


@pytest.mark.parametrize("kind", SCALERS.values())
def test_skops_reloads_a_scaler(kind):
    X = pd.DataFrame(problem()[0], columns=list("abcd"))
    scaler = kind().set_output(transform="pandas").fit(X)
    pd.testing.assert_frame_equal(through_skops(scaler).transform(X), scaler.transform(X))


@pytest.mark.parametrize("dtype", ["T", "S", "f2", "g", ">i4", "M8[D]", "m8[s]", "?", "O"])
def test_labels_of_any_type_load(dtype, tmp_path):
    X, y = problem(classes=2)
    model = LogisticRegression().fit(X, y.astype(dtype))
    fastlin.save(model, tmp_path / "model.json")
    assert_array_equal(
        fastlin.load(tmp_path / "model.json").predict(X),
        y.astype(dtype)[[0, 1]][(model.decision_function(X) > 0) * 1],
    )


def test_what_would_not_load_is_not_saved(tmp_path):
    model = Ridge().fit(*problem())
    model.coef_[0] = np.nan
    with pytest.raises(ValueError, match="not finite"):
        fastlin.save(model, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
