"""Model files: round trips, atomic saving, and damage."""

import hashlib
import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold

from fastlin import LogisticRegression, Ridge, load, save
from tests.helpers import CLASSIFIERS, ESTIMATORS, MODELS, SELECTORS, problem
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
        except (ValueError, TypeError):
            return
        assert found.shape == output(model, X).shape

    check()
