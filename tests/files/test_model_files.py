"""Model files: round trips, atomic saving, and damage."""

import base64
import hashlib
import json
import os
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold

from fastlin import LassoCV, LinearRegression, LogisticRegression, Ridge, StandardScaler, load, save
from tests.helpers import CLASSIFIERS, ESTIMATORS, MODELS, SCALERS, SELECTORS, assert_close, problem
from tests.tables import each_library, head, homes, scores


@pytest.fixture
def path(tmp_path):
    save(Ridge().fit(*problem()), tmp_path / "model.json")
    return tmp_path / "model.json"


def output(model, X):
    return model.transform(X) if hasattr(model, "transform") else scores(model, X)


def example(kind, table=pd.DataFrame):
    """A fitted estimator with every kind of state, and rows for it."""
    columns, X, y = homes(classes=3 if kind in CLASSIFIERS else 0)
    if kind not in MODELS:
        return kind().fit(X), X
    columns["age"][::5] = [None] * 30
    model = kind(scaling="zscore", missing="mean", unseen="average", ordinal={"size": list("SML")})
    model.fit(table(columns), np.array(["a", "é", "z"])[y] if kind in CLASSIFIERS else y)
    columns["fuel"][1] = "wood"
    return model, table(head(columns, 20))


def write_signed(path, document):
    text = json.dumps(document["model"], sort_keys=True, separators=(",", ":"))
    path.write_text(json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()}))


@each_library
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_round_trip_is_exact(kind, table, path):
    model, X = example(kind, table)
    save(model, path)
    again = load(path)
    assert (type(again), again.get_params()) == (kind, model.get_params())
    for rows in X, X[2:3]:
        assert output(again, rows).tobytes() == output(model, rows).tobytes()
    if kind in MODELS:
        assert list(again.coef_names_) == list(model.coef_names_)
        np.testing.assert_array_equal(again.predict(X), model.predict(X), strict=True)


@pytest.mark.once
@pytest.mark.parametrize("model", SELECTORS, ids=lambda model: type(model).__name__)
def test_round_trip_keeps_what_selection_found(model, path):
    columns, _, y = homes(classes=3 * is_classifier(model))
    X = pd.DataFrame(columns)
    model = clone(model).fit(X, y)
    save(model, path)
    again = load(path)
    assert (type(again), again.get_params()) == (type(model), model.get_params())
    assert output(again, X).tobytes() == output(model, X).tobytes()
    assert again.cost(X, y) == model.cost(X, y)
    for name, value in vars(model).items():
        if name.endswith("_"):
            np.testing.assert_equal(getattr(again, name), value, err_msg=name)


@pytest.mark.once
def test_awkward_parameters_stay_strict_json(path):
    model = LogisticRegression(C=np.inf, class_weight={0: 2.0, 1: 1}).fit(*problem(classes=2))
    save(model, path)
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["version"] == 2
    assert load(path).get_params() == model.get_params()


@pytest.mark.once
@pytest.mark.parametrize(("value", "name"), [(KFold(), "KFold"), (problem, "problem")])
def test_code_is_recorded_by_name_alone(value, name, path):
    save(load(path).set_params(random_state=value), path)
    assert load(path).random_state.name == name


@pytest.mark.once
def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        save(Ridge(5).fit(*problem()), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.once
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "cut off"),
        (lambda text: text[:-1], "cut off"),
        (lambda text: "[1]", "not a fastlin model"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "newer.*Upgrade"),
        (lambda text: text.replace('"alpha": 1.0', '"alpha": 2.0'), "changed"),
    ],
)
def test_damage_is_named(damage, message, path):
    path.write_text(damage(path.read_text()))
    with pytest.raises(ValueError, match=message):
        load(path)


@pytest.mark.once
@pytest.mark.parametrize("change", [{"n_features_in_": 5}, {"coef_": None}, {"predict": 1}])
def test_inconsistent_state_is_refused(change, path):
    document = json.loads(path.read_text())
    write_signed(path, document)
    assert load(path).n_features_in_ == 4
    document["model"]["fitted"] |= change
    write_signed(path, document)
    with pytest.raises(ValueError, match="inconsistent"):
        load(path)


def slots(node):
    """Every container and key in a document, but only the start of long lists."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 4)):
            yield node, key
            yield from slots(node[key])


ODD = [None, True, -1, 0, 2, 10**30, 0.5, "", "<i1", "|O", "load", [], [1], [[]], ["a"], {}]


@pytest.mark.once
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_mutated_file_predicts_or_is_a_clean_error(kind, path):
    model, X = example(kind)
    save(model, path)
    text = path.read_text()
    count = len(list(slots(json.loads(text)["model"])))

    @settings(
        max_examples=150,
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(st.integers(0, count - 1), st.sampled_from([*ODD, ...]))
    def check(slot, value):
        document = json.loads(text)
        node, key = list(slots(document["model"]))[slot]
        node[key] = value
        if value is ...:
            del node[key]
        write_signed(path, document)
        try:
            again = load(path)
        except ValueError:
            return
        try:
            found = output(again, X)
        except ValueError, TypeError:
            return
        assert found.shape == output(model, X).shape

    check()


def saved(model, path):
    save(model, path)
    return json.loads(path.read_text())


def array_in(value):
    """Read as a program without fastlin would."""
    if value["type"] == "packed":
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(value["data"])), "<f8")
        return numbers.reshape(value["shape"])
    assert set(value) == {"type", "dtype", "shape", "values"}
    return np.array(value["values"], value["dtype"]).reshape(value["shape"])


SECTIONS = {
    "table": "named columns",
    "penalty": "l1 l2",
    "spectrum": "rank singular_values",
    "stream": "factor rows weight shift offset evenness extremes digits blur",
    "paths": "columns coef by_fold",
    "statistics": "shift weight sum squares lowest highest",
}


@pytest.mark.once
@pytest.mark.parametrize(
    ("model", "sections"),
    [
        (LinearRegression(), "table penalty spectrum stream"),
        (Ridge(), "table penalty stream"),
        (LassoCV(alphas=5, cv=3), "table penalty paths"),
        (LogisticRegression(class_weight="balanced"), "table penalty class_weights"),
        (StandardScaler(), "table statistics"),
    ],
    ids=str,
)
def test_a_file_has_the_sections_of_its_schema_and_no_private_name(model, sections, path):
    X, y = problem(classes=2 * is_classifier(model))
    model = clone(model).fit(pd.DataFrame(X, columns=list("abcd")), y)
    model._scratch = 1
    document = saved(model, path)
    content = document.pop("model")
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    checksum = hashlib.sha256(text.encode()).hexdigest()
    assert document == {"format": "fastlin model", "version": 2, "sha256": checksum}
    assert set(content) == {"class", "parameters", "fitted", *sections.split()}
    assert (content["class"], content["parameters"]) == (type(model).__name__, model.get_params())
    for name in SECTIONS.keys() & content.keys():
        assert set(content[name]) == set(SECTIONS[name].split())
    assert all(name.endswith("_") for name in content["fitted"])
    assert not [key for _, key in slots(content) if str(key).startswith("_")]


@pytest.mark.once
def test_a_file_is_enough_to_predict_without_fastlin(path):
    columns, _, y = homes()
    model = Ridge(3).fit(pd.DataFrame(columns), y)
    content, parts = saved(model, path)["model"], []
    for column in content["table"]["columns"]:
        assert set(column) == {"name", "levels", "shares", "ordinal", "mean", "flagged", "declared"}
        values, levels = np.array(columns[column["name"]])[:, None], column["levels"]
        parts.append(values == levels if levels else values)
    found = np.hstack(parts) @ array_in(content["fitted"]["coef_"])
    assert_close(found + content["fitted"]["intercept_"], model.predict(pd.DataFrame(columns)))
    assert_close(array_in(content["penalty"]["l2"]), np.full(8, 3))
    assert content["stream"]["rows"] == len(y)
    assert array_in(content["stream"]["factor"]).shape[1] == 9


@pytest.mark.once
@pytest.mark.parametrize(
    ("library", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame), (None, np.ndarray)]
)
@pytest.mark.parametrize("scaler", SCALERS.values())
def test_a_scaler_keeps_its_kind_of_output(scaler, library, kind, path):
    X = pd.DataFrame(problem(6, 2)[0], columns=["depth", "width"])
    model = scaler().set_output(transform=library).fit(X)
    assert saved(model, path)["model"].get("output") == library
    found = load(path).transform(X)
    assert type(found) is kind
    np.testing.assert_array_equal(found, model.transform(X))
