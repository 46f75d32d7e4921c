"""Dask input gives the answers of input in memory, or is refused."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier

import fastlin
from fastlin import LinearRegression, LogisticRegression, Ridge
from tests.helpers import SCALERS, SELECTORS, assert_close, parameters, problem

pytestmark = pytest.mark.once
CUTS = 0, 0, 1, 90, 90, 240


def lazy(data, cuts=CUTS):
    """Uneven partitions, some empty. Those of a table have unknown lengths."""
    if isinstance(data, np.ndarray):
        return da.from_array(data, (tuple(np.diff(cuts).tolist()), *[2] * (data.ndim - 1)))
    return dd.from_map(lambda ends: data[slice(*ends)], list(pairwise(cuts)), meta=data[:0])


def example(kind, classes=0):
    """Sorted by y, with levels that only some partitions hold."""
    X, y = problem(240, 3, classes)
    X, y = X[np.argsort(y)], np.sort(y)
    if kind == "array":
        return X, y
    shop = ["n", "z", "m"] * 30 + ["m", "a", "n"] * 50
    return pd.DataFrame(X, columns=list("abc")).assign(shop=shop), pd.Series(y, name="y")


KINDS = pytest.mark.parametrize("kind", ["array", "frame"])
BOTH = pytest.mark.parametrize("model", [Ridge(), LogisticRegression()], ids=repr)
DESCENT = [kind(0.1, max_iter=4, tol=0) for kind in (fastlin.GDRegressor, fastlin.GDClassifier)]


@KINDS
@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(), LogisticRegression(), *SELECTORS, *DESCENT], ids=repr
)
def test_every_model(model, kind):
    X, y = example(kind, 2 * is_classifier(model))
    found = clone(model).fit(lazy(X), lazy(y))
    assert_close(parameters(found), parameters(clone(model).fit(X, y)), 1e-5)


@KINDS
def test_weights_and_many_named_classes(kind):
    X, y = example(kind, 4)
    y, weights = np.array(list("dcba"))[y], np.arange(240.0) % 3
    model = LogisticRegression(class_weight="balanced")
    found, expected = clone(model).fit(lazy(X), y, lazy(weights)), model.fit(X, y, weights)
    assert_close(parameters(found), parameters(expected), 1e-5)
    np.testing.assert_array_equal(found.predict(lazy(X)).compute(), expected.predict(X))


def test_gaps_are_filled_with_the_mean_of_all_rows():
    X, y = example("frame")
    X.loc[:89, "a"] = np.nan
    model = Ridge(missing="mean")
    assert_close(parameters(clone(model).fit(lazy(X), lazy(y))), parameters(model.fit(X, y)))


@KINDS
@pytest.mark.parametrize("scaler", SCALERS.values())
def test_scalers(scaler, kind):
    X = example(kind)[0]
    X = X if kind == "array" else X.drop(columns="shop")
    found = scaler().fit_transform(lazy(X))
    assert isinstance(found, type(lazy(X)))
    assert_close(np.asarray(found.compute()), np.asarray(scaler().fit_transform(X)))


@KINDS
@pytest.mark.parametrize("model", [LinearRegression(), LogisticRegression(C=np.inf)], ids=repr)
def test_summary_score_and_cost(model, kind):
    X, y = example(kind, 2 * is_classifier(model))
    if kind == "frame":
        X["shop"] = ["u", "v", "w"] * 80
    model = clone(model).fit(X, y)
    found, expected = model.summary(lazy(X), lazy(y)), model.summary(X, y)
    assert found.terms == expected.terms
    for name in "std_error", "r_squared", "aic":
        assert_close(getattr(found, name), getattr(expected, name), 1e-7)
    for method in model.score, model.cost:
        assert_close(method(lazy(X), lazy(y)), method(X, y))


@KINDS
@BOTH
def test_cross_validate(model, kind):
    X, y = example(kind, 2 * is_classifier(model))
    scoring = ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"]
    scoring = ["accuracy", "neg_log_loss", "roc_auc"] if is_classifier(model) else scoring
    found, expected = (
        fastlin.cross_validate(model, *data, cv=3, scoring=scoring)
        for data in [(lazy(X), lazy(y)), (X, y)]
    )
    for name in scoring:
        assert_close(found[f"test_{name}"], expected[f"test_{name}"], 1e-5)


@KINDS
def test_predict_and_transform_are_lazy(kind):
    def refuse(*arguments, **options):
        raise AssertionError("computed")

    X, y = example(kind, 3)
    X = X if kind == "array" else X.drop(columns="shop")
    model, scaler = LogisticRegression().fit(X, y), fastlin.StandardScaler().fit(X)
    methods = model.predict, model.predict_proba, Ridge().fit(X, y).predict, scaler.transform
    for method in methods:
        with dask.config.set(scheduler=refuse):
            result = method(lazy(X))
        assert_close(np.asarray(result.compute()), np.asarray(method(X)))


@KINDS
@pytest.mark.parametrize("form", [np.asarray, lambda y: da.from_array(np.asarray(y), 70)])
def test_known_lengths_are_aligned(kind, form):
    X, y = example(kind)
    assert_close(parameters(Ridge().fit(lazy(X), form(y))), parameters(Ridge().fit(X, y)))


@pytest.mark.parametrize(
    "form",
    [
        lambda y: lazy(y, (0, 120, 240)),
        lambda y: lazy(y, (0, 0, 1, 80, 80, 240)),
        lambda y: lazy(y[::-1]),
        lambda y: y[::-1],
        lambda y: y.to_numpy()[1:],
    ],
    ids=["count", "lengths", "order", "order in memory", "short"],
)
def test_rows_that_cannot_be_paired_are_refused(form):
    X, y = example("frame")
    with pytest.raises(ValueError, match=r"paired|row labels|inconsistent"):
        Ridge().fit(lazy(X), form(y))


def test_a_shuffled_frame_is_not_paired_by_position_with_a_labelled_y():
    X, y = example("frame")
    with pytest.raises(ValueError, match=r"paired|labels|order"):
        Ridge().fit(lazy(X.sample(frac=1, random_state=0)), y)


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_values_of_one_shuffled_frame_are_paired_or_refused(kind):
    X, y = problem(800, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y, key=np.arange(800) % 7)
    parts = dd.from_pandas(table, 8).shuffle("key")
    rows = parts[list("abc")].values if kind == "array" else parts[list("abc")]
    try:
        found = Ridge().fit(rows, parts.y.values)
    except ValueError as error:
        refusal = str(error)
    else:
        return assert_close(parameters(found), parameters(Ridge().fit(X, y)))
    assert "paired" in refusal


def test_predict_refuses_the_wrong_width():
    X, y = example("array")
    with pytest.raises(ValueError, match="features"):
        Ridge().fit(X, y).predict(lazy(X[:, :2])).compute()


def test_zero_weights_with_a_text_column_give_the_usual_error():
    with pytest.raises(ValueError, match="Every sample_weight is zero"):
        Ridge().fit(*map(lazy, example("frame")), np.zeros(240))


def test_equal_divisions_with_other_rows_are_refused():
    X, y = example("frame")
    with pytest.raises(ValueError, match="paired"):
        Ridge().fit(dd.from_pandas(X, 3), dd.from_pandas(y.drop(range(5, 60)), 3))


def test_a_filtered_frame():
    X, y = example("frame")
    table = X.assign(y=y)
    parts = dd.from_pandas(table, 4)
    found = Ridge().fit(parts[parts.a > 0], "y")
    assert_close(parameters(found), parameters(Ridge().fit(table[table.a > 0], "y")))


@KINDS
@BOTH
def test_nan_gives_the_usual_error(model, kind):
    X, y = example(kind, 2)
    (X if kind == "array" else X.iloc)[200, 1] = np.nan
    with pytest.raises(ValueError, match="NaN") as usual:
        clone(model).fit(X, y)
    with pytest.raises(ValueError, match="NaN") as found:
        clone(model).fit(lazy(X), lazy(y))
    assert str(found.value) == str(usual.value)


def test_partial_fit_refuses_dask():
    with pytest.raises(TypeError, match="in memory"):
        Ridge().partial_fit(*map(lazy, example("array")))


@BOTH
@pytest.mark.parametrize("verbose", [False, True])
def test_verbose_shows_progress(model, verbose, capsys):
    clone(model).set_params(verbose=verbose).fit(*map(lazy, example("array", 2)))
    assert ("reading" in capsys.readouterr().err) == verbose
