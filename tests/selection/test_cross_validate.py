"""Cross-validation gives the scores of plain refits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import Bootstrap, HoldOut, Lasso, LogisticRegression, Ridge, cross_validate
from tests.helpers import problem
from tests.tables import LIBRARIES, homes

MSE = "neg_mean_squared_error"
SPLITTERS = {
    "folds": ms.KFold(4),
    "shuffled": ms.KFold(4, shuffle=True, random_state=0),
    "groups": ms.GroupKFold(3),
    "time": ms.TimeSeriesSplit(3),
    "hold-out": HoldOut(random_state=0),
    "bootstrap": Bootstrap(3, random_state=0),
}


def refits(model, X, y, splits, scoring, weights=None):
    """The test scores and the training scores."""
    rows, found = getattr(X, "iloc", X), []
    weights = np.ones(len(y)) if weights is None else weights
    for train, test in splits:
        one = clone(model).set_params(unseen="average")
        one.fit(rows[train], y[train], sample_weight=weights[train])
        scorer = metrics.get_scorer(scoring)
        found.append([scorer(one, rows[k], y[k], sample_weight=weights[k]) for k in (test, train)])
    return np.transpose(found)


@pytest.mark.parametrize("cv", SPLITTERS)
@pytest.mark.parametrize(
    ("model", "classes", "names"),
    [
        (Ridge(30, scaling="zscore"), 0, ["r2", MSE, "neg_mean_absolute_error"]),
        (Lasso(0.02, scaling="max"), 0, ["neg_root_mean_squared_error"]),
        (LogisticRegression(tol=1e-10, scaling="mean"), 2, ["f1", "roc_auc", "neg_log_loss"]),
        (LogisticRegression(tol=1e-10, class_weight="balanced"), 3, ["accuracy", "recall_macro"]),
    ],
    ids=["ridge", "lasso", "binary", "multinomial"],
)
def test_weighted_scores_equal_refits(model, classes, names, cv):
    (X, y), weights = problem(classes=classes), np.arange(200) % 4 * 0.5
    groups = np.arange(200) % 7 if cv == "groups" else None
    options = {"groups": groups, "params": {"sample_weight": weights}, "return_train_score": True}
    result = cross_validate(model, X, y, cv=SPLITTERS[cv], scoring=names, **options)
    for name in names:
        expected = refits(model, X, y, SPLITTERS[cv].split(X, y, groups), name, weights)
        assert_allclose([result[f"test_{name}"], result[f"train_{name}"]], expected, 1e-6)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize("cv", [4, "loo"])
@pytest.mark.parametrize("flaw", ["timestamp", "outlier in X", "outlier in y", "leverage 1"])
@pytest.mark.parametrize("model", [fastlin.LinearRegression(), Ridge(), Lasso(0.01)], ids=repr)
def test_awkward_data(model, flaw, cv, store):
    X, y = problem(24, 3)
    if flaw == "timestamp":
        X[:, 0] = 1.7e9 + 1e3 * X[:, 0]
    elif flaw == "leverage 1":
        X[:, 0] = np.arange(24) == 5
    else:
        (y if flaw == "outlier in y" else X[:, 0])[5] = 1e12
    splits = ms.KFold(24 if cv == "loo" else cv).split(X)
    found = cross_validate(model, store(X), y, cv=cv, scoring=MSE)["test_score"]
    assert_allclose(found, refits(model, X, y, splits, MSE)[0], 1e-5)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("cv", [ms.KFold(4), ms.LeaveOneOut(), SPLITTERS["bootstrap"]], ids=repr)
@pytest.mark.parametrize("model", [Ridge(2), Ridge(2, scaling="zscore"), Lasso(0.01)], ids=repr)
def test_means_and_levels_come_from_training_rows(model, cv, gaps):
    columns, _, y = homes(32)
    columns["fuel"][3], columns["age"][2] = "wood", 50.0
    columns["age"][::5] = [None if gaps else 1.0] * 7
    model = clone(model).set_params(missing="mean")
    expected = refits(model, pd.DataFrame(columns), y, cv.split(y), MSE)[0]
    for table in LIBRARIES.values():
        found = cross_validate(model, table(columns), y, cv=cv, scoring=MSE)["test_score"]
        assert_allclose(found, expected, 1e-6)


@pytest.mark.parametrize("keep", [False, True], ids=["in place", "return_estimator"])
def test_a_class_that_one_training_set_lacks(keep):
    X, y = problem(90, classes=3)
    y, model, expected = np.append(0, y[1:] + 1), LogisticRegression(tol=1e-10), []
    for train, test in ms.KFold(3).split(X):
        one, chances = clone(model).fit(X[train], y[train]), np.zeros((30, 4))
        chances[:, one.classes_] = one.predict_proba(X[test])
        expected.append(-metrics.log_loss(y[test], chances, labels=range(4)))
    result = cross_validate(
        model, X, y, cv=ms.KFold(3), scoring="neg_log_loss", return_estimator=keep
    )
    assert_allclose(result["test_score"], expected, 1e-6)


@pytest.mark.once
@pytest.mark.parametrize("keep", [False, True], ids=["in place", "return_estimator"])
def test_the_second_class_is_positive_if_none_is_one(keep):
    X, y = problem(classes=2)
    expected = refits(LogisticRegression(), X, y, ms.StratifiedKFold().split(X, y), "f1")[0]
    words = np.array(["no", "yes"])[y]
    result = cross_validate(LogisticRegression(), X, words, scoring="f1", return_estimator=keep)
    assert_allclose(result["test_score"], expected)


@pytest.mark.once
def test_result_has_the_keys_of_scikit_learn(capsys):
    X, y = problem()
    options = {"return_estimator": True, "return_indices": True, "return_train_score": True}
    options["scoring"] = {"a": "r2", "b": lambda model, X, y: model.predict(X).max()}
    ours = cross_validate(Ridge(), X, y, verbose=True, **options)
    assert "5/5" in capsys.readouterr().err
    theirs = ms.cross_validate(linear_model.Ridge(), X, y, **options)
    assert ours.keys() == theirs.keys()
    assert_allclose(ours["test_b"], theirs["test_b"])
    assert_array_equal(ours["indices"]["test"], theirs["indices"]["test"])
    assert_allclose(ours["estimator"][2].coef_, theirs["estimator"][2].coef_)


@pytest.mark.once
@pytest.mark.parametrize("scoring", ["accuracy", "neg_error_rate"])
def test_pipelines_and_other_estimators(scoring):
    X, y = problem(classes=2)
    for model in make_pipeline(LogisticRegression()), linear_model.RidgeClassifier():
        expected = ms.cross_val_score(model, X, y) - (scoring != "accuracy")
        assert_allclose(cross_validate(model, X, y, scoring=scoring)["test_score"], expected)


@pytest.mark.once
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 21}, "21 folds.*20"),
        ({"cv": [([], [0, 1])]}, "training set.*empty"),
        ({"cv": [([0, 1], [20])]}, "below 20"),
        ({"cv": 2, "params": {"sample_weight": np.arange(20) < 10}}, "training set is empty"),
        ({"scoring": "r3"}, "Unknown score 'r3'"),
        ({"scoring": "accuracy"}, "regressor"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(Ridge(), *problem(20), **options)


@pytest.mark.once
def test_a_fold_that_cannot_be_fitted_gets_the_error_score():
    X, y = problem(30)[0], np.isin(np.arange(30), [0, 1, 2])
    with pytest.warns(FitFailedWarning, match="1 fit"):
        result = cross_validate(LogisticRegression(), X, y, cv=ms.KFold(3), error_score=-1)
    assert list(result["test_score"] == -1) == [True, False, False]


@pytest.mark.once
@pytest.mark.parametrize("cv", ["shuffled", "bootstrap"])
def test_folds_do_not_copy_x(cv):
    X, y = problem(40_000, 100)
    cross_validate(Ridge(), X[:200], y[:200], cv=SPLITTERS[cv])
    tracemalloc.start()
    try:
        cross_validate(Ridge(n_jobs=1), X, y, cv=SPLITTERS[cv])
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shuffle", [False, True])
def test_learning_curve(shuffle):
    X, y = problem()
    options = {"shuffle": shuffle, "random_state": 0, "cv": 3}
    theirs = ms.learning_curve(linear_model.Ridge(5), X, y, **options)
    for pair in zip(fastlin.learning_curve(Ridge(5), X, y, **options), theirs, strict=True):
        assert_allclose(*pair)


def test_validation_curve():
    X, y = problem()
    options = {"param_name": "alpha", "param_range": [0.01, 0.1, 0.3]}
    theirs = ms.validation_curve(linear_model.Lasso(tol=1e-14), X, y, **options)
    assert_allclose(fastlin.validation_curve(Lasso(), X, y, **options), theirs, 1e-7, 1e-12)


@pytest.mark.once
def test_hold_out_keeps_a_quarter_of_each_class():
    y = np.repeat(["a", "b", "c"], [160, 32, 8])
    ((train, test),) = HoldOut(random_state=0).split(y, y)
    assert sorted([*train, *test]) == list(range(200))
    assert list(np.unique(y[test], return_counts=True)[1]) == [40, 8, 2]


@pytest.mark.once
def test_hold_out_is_random_for_a_regressor_of_whole_numbers():
    X, prices = problem()[0], np.arange(200.0) * 1000
    first, second = (
        ms.cross_val_score(Ridge(), X, prices, cv=HoldOut(random_state=seed)) for seed in (0, 1)
    )
    assert first != second


@pytest.mark.once
def test_bootstrap_tests_on_the_rows_never_drawn():
    splits = list(Bootstrap(50, random_state=0).split(np.zeros(1000)))
    assert len(splits) == 50
    for train, test in splits:
        assert len(train) == 1000
        assert_array_equal(test, np.setdiff1d(np.arange(1000), train))
    assert np.mean([len(test) for _, test in splits]) == pytest.approx(368, abs=6)


@pytest.mark.once
@pytest.mark.parametrize("cv", ["hold-out", "bootstrap"])
def test_splitters_work_in_scikit_learn(cv):
    X, y = problem()
    search = ms.GridSearchCV(linear_model.Ridge(), {"alpha": [2]}, cv=SPLITTERS[cv]).fit(X, y)
    ours = cross_validate(Ridge(2), X, y, cv=SPLITTERS[cv])["test_score"]
    assert_allclose(ours.mean(), search.best_score_)
