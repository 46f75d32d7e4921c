"""Tuned estimators keep the scores of plain refits, and choose the best."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, StratifiedKFold

import fastlin
from fastlin import ElasticNetCV, LassoCV, LogisticRegressionCV, Ridge, RidgeCV
from tests.helpers import assert_close, parameters, problem
from tests.selection.test_cross_validate import MSE, refits
from tests.tables import homes

any_edge = pytest.mark.filterwarnings("ignore:The best value in")


def data(flaw):
    X, y = problem(24, 40 if flaw == "wide" else 3)
    if flaw == "table":
        columns, _, y = homes(24)
        columns["fuel"][3] = "wood"
        return pd.DataFrame(columns), y
    X[:, 0] = {
        "timestamp": 1.7e9 + 1e6 * X[:, 0],
        "outlier": np.where(np.arange(24) == 5, 1e10, X[:, 0]),
        "duplicated": X[:, 1],
        "leverage 1": np.arange(24) == 5,
    }.get(flaw, X[:, 0])
    return X, y


FLAWS = pytest.mark.parametrize(
    "flaw", ["timestamp", "outlier", "leverage 1", "duplicated", "wide", "table"]
)


@any_edge
@FLAWS
@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_scores_equal_refits(fit_intercept, cv, flaw):
    (X, y), alphas, weights = data(flaw), [100, 3, 0.1, 1e-3], 1.0 + np.arange(24) % 3
    model = RidgeCV(alphas, cv=cv, fit_intercept=fit_intercept).fit(X, y, weights)
    plain = [Ridge(alpha, fit_intercept=fit_intercept) for alpha in alphas]
    errors = [refits(one, X, y, KFold(cv or 24).split(y), MSE, weights)[0] for one in plain]
    assert_allclose(model.scores_, np.average(errors, 1, None if cv else weights), 1e-6)
    assert_allclose(model.coef_path_, [one.fit(X, y, weights).coef_ for one in plain], 1e-5, 1e-9)
    assert_close(parameters(model), parameters(plain[alphas.index(model.alpha_)]))
    assert model.best_score_ == pytest.approx(model.scores_.max())


@FLAWS
@pytest.mark.parametrize("scaling", [None, "zscore"])
@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
def test_l1_scores_equal_refits(name, scaling, flaw):
    (X, y), plain = data(flaw), getattr(fastlin, name)
    model = getattr(fastlin, name + "CV")(alphas=5, cv=3, scaling=scaling).fit(X, y)
    errors = [
        refits(plain(alpha, scaling=scaling), X, y, KFold(3).split(y), MSE)[0]
        for alpha in model.alphas_
    ]
    assert_allclose(model.mse_path_, np.negative(errors), 1e-5)
    assert model.alpha_ == model.alphas_[model.mse_path_.mean(axis=1).argmin()]
    assert_close(parameters(model), parameters(plain(model.alpha_, scaling=scaling).fit(X, y)))


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_scores_are_the_log_loss_of_refits(classes, ratio):
    X, y = problem(classes=classes)
    options = {"tol": 1e-10, "scaling": "zscore"}
    model = LogisticRegressionCV(Cs=4, cv=3, l1_ratios=[ratio], **options).fit(X, y)
    plain = [fastlin.LogisticRegression(C=C, l1_ratio=ratio, **options) for C in model.Cs_]
    losses = [
        [log_loss(y[b], one.fit(X[a], y[a]).predict_proba(X[b])) for one in plain]
        for a, b in StratifiedKFold(3).split(X, y)
    ]
    assert_allclose(-model.scores_[:, 0], losses, 1e-6)
    best = plain[np.mean(losses, axis=0).argmin()].fit(X, y)
    assert_close(parameters(model), parameters(best), 1e-6)


def test_a_class_that_one_fold_lacks_does_not_stop_the_search():
    X, y = problem(90, classes=3)
    y[0] = 3
    assert list(LogisticRegressionCV(cv=KFold(3)).fit(X, y).classes_) == [0, 1, 2, 3]


@any_edge
@pytest.mark.parametrize("flaw", ["wide", "duplicated", "leverage 1"])
def test_a_zero_in_the_grid_does_not_change_the_other_scores(flaw):
    X, y = data(flaw)
    errors = [refits(Ridge(alpha), X, y, KFold(24).split(y), MSE)[0] for alpha in (10, 1, 0)]
    assert_allclose(RidgeCV([10, 1, 0]).fit(X, y).scores_, np.mean(errors, axis=1), 1e-6)


def test_the_best_of_several_ratios():
    X, y = problem(60, 30)
    each = {ratio: ElasticNetCV(l1_ratio=ratio, alphas=10).fit(X, y) for ratio in (0.1, 0.6, 1)}
    best = min(each, key=lambda ratio: each[ratio].mse_path_.mean(axis=1).min())
    model = ElasticNetCV(l1_ratio=list(each), alphas=10).fit(X, y)
    assert (model.l1_ratio_, model.alpha_) == (best, each[best].alpha_)


@pytest.mark.parametrize("kind", [RidgeCV, LassoCV, ElasticNetCV])
@pytest.mark.parametrize(
    ("x_unit", "y_unit"), [(1e6, 1), (1e-6, 1), (1, 1e6), (1, 1e10), (1, 1e-6)]
)
def test_the_default_grid_suits_any_units(kind, x_unit, y_unit):
    X, y = problem()
    X, y = X * x_unit, (y + X.sum(axis=1)) * y_unit
    assert kind().fit(X, y).score(X, y) > fastlin.LinearRegression().fit(X, y).score(X, y) - 0.02


@pytest.mark.parametrize("kind", [RidgeCV, LassoCV, ElasticNetCV])
def test_a_timestamp_does_not_hide_the_other_columns(kind):
    X, y = problem()
    y += X.sum(axis=1)
    more = np.column_stack([X, 1.7e9 + np.random.default_rng(1).uniform(0, 3e7, 200)])
    assert kind().fit(more, y).score(more, y) > kind().fit(X, y).score(X, y) - 0.02


def test_the_grid_grows_by_six_decades_at_most():
    X, _ = problem()
    model = LassoCV(alphas=10).fit(X, X @ [1, 2, 3, 4])
    assert model.alpha_ == model.alphas_[-1] == pytest.approx(model.alphas_[0] * 1e-9, abs=1e-15)


def test_ties_take_the_stronger_penalty_and_an_edge_is_reported():
    with pytest.warns(UserWarning, match="edge of the grid"):
        model = LassoCV(alphas=[200, 300, 100]).fit(*problem())
    assert (model.alpha_, list(model.alphas_)) == (300, [300, 200, 100])


def test_a_given_grid_does_not_grow():
    with pytest.warns(UserWarning, match="`alphas`.*edge"):
        assert RidgeCV([1e4, 1e5]).fit(*problem()).alpha_ == 1e4
    with pytest.warns(UserWarning, match="`Cs`.*edge"):
        assert_allclose(LogisticRegressionCV(Cs=[1e-5, 1e-4]).fit(*problem(classes=2)).C_, 1e-4)


@any_edge
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1_ratio": 0.5, "scaling": "zscore"},
        {"positive": True, "fit_intercept": False},
        {"penalty_factor": np.arange(700) % 350 > 0},
    ],
)
def test_a_path_on_working_sets_equals_refits(options, store):
    (X, y), weights = problem(60, 700), np.arange(60) % 4 * 0.7
    options = {"l1_ratio": 1.0} | options
    model = ElasticNetCV(alphas=45, eps=1e-2, cv=2, **options).fit(store(X), y, weights)
    errors = [
        refits(fastlin.ElasticNet(alpha, **options), X, y, KFold(2).split(y), MSE, weights)[0]
        for alpha in model.alphas_[::4]
    ]
    assert_allclose(model.mse_path_[::4], np.negative(errors), 1e-6)


@any_edge
@pytest.mark.parametrize("factors", [None, np.arange(40) % 20 > 0], ids=["penalised", "two free"])
@pytest.mark.parametrize("span", [1, 1e7], ids=["even units", "uneven units"])
def test_wide_leave_one_out_with_two_targets_equals_refits(span, factors):
    (X, y), alphas = data("wide"), [100, 3, 0.1, 1e-3]
    X, y = X * np.geomspace(1 / span, span, 40), np.column_stack([y, y**2])
    model = RidgeCV(alphas, penalty_factor=factors).fit(X, y)
    plain = [Ridge(alpha, penalty_factor=factors) for alpha in alphas]
    errors = [refits(one, X, y, KFold(24).split(y), MSE)[0] for one in plain]
    assert_allclose(model.scores_, np.mean(errors, axis=1), 1e-6)
    assert_allclose(model.coef_path_, [one.fit(X, y).coef_ for one in plain], 1e-5, 1e-12)


@any_edge
@pytest.mark.parametrize("common", [1e2, 1e4, 1e5])
@pytest.mark.parametrize("columns", [10, 100])
def test_a_path_goes_on_when_one_column_explains_nearly_all(columns, common):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, columns)) + common * rng.normal(size=(60, 1))
    y = X[:, :3].sum(axis=1) + rng.normal(size=60)
    model = LassoCV(alphas=np.geomspace(1, 0.003, 12), cv=3).fit(X, y)
    errors = [refits(fastlin.Lasso(a), X, y, KFold(3).split(y), MSE)[0] for a in model.alphas_]
    assert_allclose(model.mse_path_, np.negative(errors), 1e-3)


@any_edge
def test_a_zero_in_an_l1_grid_is_scored_as_least_squares():
    X, y = problem(30, 60)
    model = LassoCV(alphas=[1, 0.01, 0], cv=3).fit(X, y)
    errors = refits(fastlin.LinearRegression(), X, y, KFold(3).split(y), MSE)[0]
    assert_allclose(model.mse_path_[-1], np.negative(errors), 1e-8)


@any_edge
def test_a_mean_of_the_folds_has_converged_only_if_they_have(tmp_path):
    X, y = problem(classes=2)
    model = LogisticRegressionCV(Cs=3, cv=3, l1_ratios=[1], refit=False).fit(X, y)
    fastlin.save(model, tmp_path / "model.json")
    assert model.converged_
    assert fastlin.load(tmp_path / "model.json").dual_gap_ == np.inf
    with pytest.warns(ConvergenceWarning):
        assert not model.set_params(max_iter=1).fit(X, y).converged_


@any_edge
def test_the_softmax_path_of_an_elastic_net_is_that_of_plain_fits():
    X, y = problem(classes=3)
    model = LogisticRegressionCV(Cs=[0.1, 1], cv=3, l1_ratios=[0, 0.5]).fit(X, y)
    train = next(StratifiedKFold(3).split(X, y))[0]
    for k, C in enumerate([0.1, 1]):
        plain = fastlin.LogisticRegression(C=C, l1_ratio=0.5).fit(X[train], y[train])
        found = model.coefs_paths_[0, 1, k]
        assert_close(found, parameters(plain), 1e-5)


@pytest.mark.parametrize("model", [LogisticRegressionCV(), LassoCV(), RidgeCV(cv=5)], ids=repr)
def test_a_missing_value_is_named_by_its_row_among_all(model):
    X, y = problem(40, 3)[0], np.arange(40) % 2
    X[39, 2] = np.nan
    with pytest.raises(ValueError, match="row 39"):
        model.fit(X, y)
