"""Each model takes every option, storage and tool that makes sense for it."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import linear_model, model_selection
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning

import fastlin
from tests.helpers import assert_close, parameters, problem

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore:The best value")]

PENALISED = [
    fastlin.Ridge(3.0),
    fastlin.Lasso(0.01),
    fastlin.ElasticNet(0.02),
    fastlin.GDRegressor(l2=3.0),
    fastlin.PoissonRegressor(alpha=0.02),
    fastlin.GammaRegressor(alpha=0.02),
    fastlin.GammaRegressor(alpha=0.02, l1_ratio=1),
    fastlin.TweedieRegressor(alpha=0.02),
    fastlin.TweedieRegressor(power=1.5, alpha=0.02, l1_ratio=0.5),
    fastlin.NegativeBinomialRegressor(alpha=0.02),
    fastlin.NegativeBinomialRegressor(alpha=0.02, l1_ratio=1),
    fastlin.BinomialRegressor(alpha=0.002, l1_ratio=0.5),
    fastlin.HuberRegressor(alpha=3.0),
    fastlin.QuantileRegressor(quantile=0.63, alpha=0.005),
    fastlin.LogisticRegression(),
    fastlin.LogisticRegression(l1_ratio=1),
    fastlin.GDClassifier(l2=1.0),
    fastlin.RidgeClassifier(),
]
TUNED = [
    fastlin.RidgeCV([1.0, 30], cv=3),
    fastlin.LassoCV(alphas=[0.1, 0.01], cv=3),
    fastlin.ElasticNetCV(alphas=[0.1, 0.01], cv=3),
    fastlin.LogisticRegressionCV(alphas=[1, 30], cv=3),
    fastlin.RidgeClassifierCV([1.0, 30], cv=3),
]
PLAIN = [fastlin.LinearRegression(), *PENALISED]
each = pytest.mark.parametrize("model", PLAIN, ids=repr)
each_with_tuned = pytest.mark.parametrize("model", PLAIN + TUNED, ids=repr)


def rows_for(model, classes=2):
    X, y = problem(241, 4, classes * is_classifier(model))
    if isinstance(model, fastlin.BinomialRegressor):
        return X, expit(y - 2)
    if not is_classifier(model):
        y = np.exp(y / 1.5)
    return X, y.round() if isinstance(model, fastlin.NegativeBinomialRegressor) else y


def fitted(model, *arguments, settings=None, **options):
    return clone(model).set_params(**settings or {}).fit(*arguments, **options)


def strength(model):
    return "l2" if hasattr(model, "l2") else "alpha"


@each
def test_weights_count_rows(model):
    X, y = rows_for(model)
    counts = np.arange(len(y)) % 4
    copies = fitted(model, X.repeat(counts, axis=0), y.repeat(counts))
    assert_close(parameters(fitted(model, X, y, counts)), parameters(copies), 1e-6)


@each
@pytest.mark.parametrize("storage", ["sparse", "table", "dask"])
def test_storage_changes_nothing(model, storage):
    X, y = rows_for(model)
    X[:, 2:] = np.eye(2)[np.arange(len(y)) // 2 % 2]
    offset = np.sin(np.arange(len(y)))
    expected, stored = fitted(model, X, y, offset=offset), (sparse.csr_array(X), y, offset)
    if storage == "table":
        columns = {"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2], "p", "q"), "known": offset}
        stored = pd.DataFrame(columns), y, "known"
    if storage == "dask":
        stored = tuple(da.from_array(part, (100, 4)[: part.ndim]) for part in (X, y, offset))
    found = fitted(model, *stored[:2], offset=stored[2])
    assert_close(parameters(found), parameters(expected), 1e-6)
    for method in "score", "cost":
        own = getattr(found, method)(*stored[:2], offset=stored[2])
        assert own == pytest.approx(getattr(expected, method)(X, y, offset=offset), 1e-6)
    assert_close(
        np.asarray(found.predict(stored[0], offset=stored[2])),
        expected.predict(X, offset=offset),
        1e-6,
    )


@pytest.mark.parametrize("model", PENALISED, ids=repr)
def test_scaling_and_penalty_factors(model):
    X, y = rows_for(model)
    units, settings = (
        np.array([1e-4, 1, 1e3, 1e6]),
        {"scaling": "zscore", "penalty_factor": [1, 0, 1e6, 1]},
    )
    raw = fitted(model, X * units, y, settings=settings)
    scaled = fitted(model, X / X.std(axis=0), y, settings=settings | {"scaling": None})
    assert_close(raw.coef_ * units * X.std(axis=0), scaled.coef_, 1e-6)
    assert abs(scaled.coef_.ravel()[2]) < 1e-3


@each_with_tuned
def test_an_offset_is_a_column_whose_coefficient_is_one(model):
    X, y = rows_for(model)
    offset = np.sin(np.arange(len(y)))
    found = fitted(model, X, y, offset=offset)
    settings = {"bounds": [None] * 4 + [(1, 1)], "penalty_factor": [1, 1, 1, 1, 0]}
    wider = fitted(model, np.column_stack([X, offset]), y, settings=settings)
    assert_close(parameters(found), np.delete(parameters(wider), 4, axis=1), 1e-6)
    assert_close(found.predict(X, offset=offset), wider.predict(np.column_stack([X, offset])), 1e-6)
    with pytest.raises(ValueError, match="offset="):
        found.predict(X)


@pytest.mark.parametrize(
    "model", [fastlin.Ridge(), fastlin.Lasso(0.01), fastlin.RidgeCV()], ids=repr
)
def test_an_offset_serves_every_target(model):
    (X, y), offset = rows_for(model), np.sin(np.arange(241))
    Y = np.column_stack([y, X[:, 0] - y])
    found, expected = fitted(model, X, Y, offset=offset), fitted(model, X, Y - offset[:, None])
    assert_close(found.predict(X, offset=offset), expected.predict(X) + offset[:, None])
    assert found.cost(X, Y, offset=offset) == pytest.approx(expected.cost(X, Y - offset[:, None]))


def test_offsets_that_mean_nothing_are_refused():
    X, y = problem(classes=3)
    with pytest.raises(ValueError, match="two classes"):
        fastlin.LogisticRegression().fit(X, y, offset=1.0)
    with pytest.raises(ValueError, match="log link"):
        fastlin.Ridge().fit(X, y, exposure=2.0)


def test_chunks_take_offsets_and_bounds():
    (X, y), offset, model = problem(), np.sin(np.arange(200)), fastlin.Ridge(bounds=(-0.1, 0.1))
    chunked = fitted(model, X[:90], y[:90], offset=offset[:90])
    chunked.partial_fit(X[90:], y[90:], offset=offset[90:])
    assert_close(parameters(chunked), parameters(fitted(model, X, y, offset=offset)))


@pytest.mark.parametrize(
    ("model", "classes"),
    [(m, k) for m in PLAIN + TUNED for k in (2, 3)[: 1 + is_classifier(m)]],
    ids=repr,
)
def test_no_point_within_the_bounds_costs_less(model, classes):
    X, y = rows_for(model, classes)
    bounds = [(0, None), (None, 0), (-0.02, 0.03), (0.2, 0.25)]
    found = fitted(model, X, y, settings={"bounds": bounds})
    best, start = found.cost(X, y), parameters(found)
    low, high = np.array([(0, -9, -0.02, 0.2, -9), (9, 0, 0.03, 0.25, 9)])
    assert ((low <= start) & (start <= high)).all()
    assert ((low == start) | (start == high)).any()
    assert np.isnan(found.summary(X, y).p_value).all()
    shape = found.coef_.shape

    def cost(flat):
        point = flat.reshape(start.shape)
        found.coef_, found.intercept_ = point[:, :-1].reshape(shape), point[:, -1]
        return found.cost(X, y)

    ends = list(zip(low, high, strict=True)) * len(start)
    assert minimize(cost, start.ravel(), bounds=ends, tol=1e-14).fun > best * (1 - 1e-10)


def test_bounds_by_name_reach_levels_but_not_indicators():
    X, y = problem(300, 2)
    table = pd.DataFrame({"a": np.where(y < 1, np.nan, X[:, 0]), "b": np.where(y > 2, "p", "q")})
    model = fastlin.Ridge(bounds={"a": (0.5, None), "b": (-0.1, 0.1)}, missing="mean").fit(table, y)
    assert_array_equal(model.coef_[:3], [0.5, 0.1, -0.1])
    assert model.coef_[3] < 0
    for bounds, message in [
        ({"c": (0, 1)}, "names"),
        ({"a": (1, 0)}, "'a'"),
        ([(0, 1)], "each of the 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(bounds=bounds).fit(table, y)


@pytest.mark.parametrize("bounds", [(0, None), (-0.05, 0.1)])
def test_bounds_on_thousands_of_words(bounds):
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 3000), density=0.005, rng=rng, format="csr")
    y = X @ rng.normal(size=3000) + rng.normal(size=4000) > 0
    model = fastlin.LogisticRegression(bounds=bounds).fit(X, y)
    coef = model.coef_[0]
    gradient = (model.predict_proba(X)[:, 1] - y) @ X + coef
    assert np.abs((coef - gradient).clip(*bounds) - coef).max() < 1e-5


@each
def test_cross_validation_gives_the_models_own_score(model):
    X, y = rows_for(model)
    offset, folds = np.sin(np.arange(len(y))), model_selection.KFold(3)
    found = fastlin.cross_val_score(model, X, y, cv=folds, params={"offset": offset})
    guesses = fastlin.cross_val_predict(model, X, y, cv=folds, params={"offset": offset})
    for score, (train, test) in zip(found, folds.split(X), strict=True):
        own = fitted(model, X[train], y[train], offset=offset[train])
        assert score == pytest.approx(own.score(X[test], y[test], offset=offset[test]), abs=1e-6)
        assert_close(guesses[test], own.predict(X[test], offset=offset[test]), 1e-6)


@pytest.mark.parametrize("model", PENALISED, ids=repr)
def test_a_search_scores_what_refits_would(model, tmp_path):
    X, y = rows_for(model)
    grid = getattr(model, strength(model)) * np.array([30, 3, 0.1])
    scoring, folds = "roc_auc" if is_classifier(model) else "r2", model_selection.KFold(3)
    search = fastlin.PenaltySearch(model, alphas=grid, cv=folds, scoring=scoring).fit(X, y)
    theirs = model_selection.GridSearchCV(model, {strength(model): grid}, cv=folds, scoring=scoring)
    assert_allclose(search.scores_, theirs.fit(X, y).cv_results_["mean_test_score"], atol=2e-5)
    assert search.best_params_ == theirs.best_params_
    assert_close(parameters(search), parameters(theirs.best_estimator_), 1e-6)
    fastlin.save(search, tmp_path / "search.json")
    loaded = fastlin.load(tmp_path / "search.json")
    assert_array_equal(loaded.predict(X), search.predict(X))
    assert_array_equal(loaded.coef_path_, search.coef_path_)
    assert loaded.cost(X, y) == search.cost(X, y)


@pytest.mark.parametrize("model", PENALISED, ids=repr)
def test_the_default_grid_brackets_the_best_and_one_se_is_stronger(model):
    X, y = rows_for(model)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=(len(y), 20))])
    search = fastlin.PenaltySearch(model, alphas=12, cv=4, rule="one_se").fit(X, y)
    best, errors = search.scores_.argmax(), search.fold_scores_.std(axis=0, ddof=1) / 2
    assert (
        search.alpha_ == search.alphas_[search.scores_ >= search.scores_[best] - errors[best]].max()
    )
    assert is_classifier(model) or 0 < best < len(search.alphas_) - 1
    assert fastlin.plot.regularisation_path(search, ax=Figure().subplots()).lines


@pytest.mark.parametrize(
    "model", [*TUNED, fastlin.RidgeCV(), fastlin.RidgeClassifierCV()], ids=repr
)
def test_tuned_models_take_the_rule(model):
    X, y = rows_for(model)
    best, simple = (
        fitted(model, X, y, settings={"rule": rule, "alphas": 30}) for rule in ("best", "one_se")
    )
    assert simple.alpha_ > best.alpha_ or (
        model.cv == 3 and isinstance(model, fastlin.RidgeClassifierCV)
    )
    assert np.abs(simple.coef_).sum() <= np.abs(best.coef_).sum()


@each_with_tuned
def test_a_saved_model_is_whole(model, tmp_path):
    X, y = rows_for(model)
    found = fitted(model, X, y, offset=0.1, settings={"bounds": (-5, None)})
    fastlin.save(found, tmp_path / "model.json")
    loaded = fastlin.load(tmp_path / "model.json")
    assert loaded.cost(X, y, offset=0.1) == found.cost(X, y, offset=0.1)
    assert repr(loaded.summary(X, y, offset=0.1)) == repr(found.summary(X, y, offset=0.1))
    assert fastlin.plot.coefficients(loaded.summary(X, y, offset=0.1), ax=Figure().subplots()).lines


@each
def test_a_progress_bar_changes_nothing(model, capsys):
    X, y = rows_for(model)
    shown = fitted(model, X, y, settings={"verbose": 1})
    assert_close(parameters(shown), parameters(fitted(model, X, y)), 1e-6)
    assert ("step" in capsys.readouterr().err) == hasattr(shown, "converged_")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize(
    ("name", "settings", "classes"),
    [
        *(("RidgeClassifier", {"alpha": 20.0}, classes) for classes in (2, 4)),
        *(("RidgeClassifierCV", {"alphas": [1e3, 30, 1]}, classes) for classes in (2, 4)),
        # For two classes, scikit-learn 1.10 gives every alpha an accuracy of 1.
        ("RidgeClassifierCV", {"alphas": [1e3, 30, 1], "scoring": "accuracy"}, 4),
    ],
)
def test_ridge_classifiers_are_their_namesakes(name, settings, classes, class_weight):
    X, y = problem(150, 12, classes)
    y = np.array(list("abcd"))[y]
    ours, theirs = (
        getattr(module, name)(**settings, class_weight=class_weight).fit(X, y)
        for module in (fastlin, linear_model)
    )
    assert_close(ours.decision_function(X), theirs.decision_function(X))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert not hasattr(ours, "predict_proba")


def claims_table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=300), "town": rng.choice(["a", "b", "c"], 300)})
    table.loc[0, "town"], years = "only here", rng.uniform(0.1, 3, 300)
    return table, rng.poisson(years * np.exp(table.x / 2)), years, rng.integers(0, 9, 300)


@pytest.mark.parametrize("scoring", [None, "neg_mean_deviance", "neg_mean_squared_error"])
def test_a_search_of_one_value_cross_validates_as_its_model_does(scoring):
    table, y, years, weights = claims_table()
    model, folds = fastlin.PoissonRegressor(alpha=0.01), model_selection.GroupKFold(3)
    search = fastlin.PenaltySearch(model, alphas=[0.01], cv=folds)
    asked = {"cv": folds, "groups": np.arange(300) % 9, "n_jobs": 1}
    asked["params"] = {"sample_weight": weights, "exposure": years}
    for function, more in (
        (fastlin.cross_val_score, {"scoring": scoring}),
        (fastlin.cross_val_predict, {}),
    ):
        ours, plain = (function(one, table, y, **asked, **more) for one in (search, model))
        assert_allclose(ours, plain, 1e-5, equal_nan=False)


def test_a_row_of_no_weight_keeps_its_exposure():
    table, y, years, weights = claims_table()
    X, model, train = table[["x"]], fastlin.PoissonRegressor(alpha=0), slice(150, None)
    params = {"sample_weight": weights, "exposure": years}
    found = fastlin.cross_val_predict(model, X, y, cv=2, params=params)
    model.fit(X[train], y[train], weights[train], exposure=years[train])
    assert_allclose(found[:150], model.predict(X[:150], exposure=years[:150]), 1e-6)


def test_a_row_of_no_weight_may_lie_outside_the_range():
    table, counts, costs, _ = claims_table()
    X, y, kept = table[["x"]], costs * (counts > 0), counts > 0
    whole = fastlin.GammaRegressor().fit(X, y, counts)
    part = fastlin.GammaRegressor().fit(X[kept], y[kept], counts[kept])
    assert_close(parameters(whole), parameters(part), 1e-7)
    assert not y[~kept].any()


@pytest.mark.parametrize(
    "model", [fastlin.PoissonRegressor(), fastlin.BinomialRegressor()], ids=repr
)
def test_a_fold_with_no_events_has_no_say(model):
    X, y = problem(100, 3)[0], 1.0 * (np.arange(100) < 3)
    with pytest.warns(FitFailedWarning, match="no say"):
        search = fastlin.PenaltySearch(model, alphas=[1, 0.1]).fit(X, y)
    assert_array_equal(np.isnan(search.fold_scores_).all(axis=1), [1, 0, 0, 0, 0])
    assert_allclose(search.scores_, search.fold_scores_[1:].mean(axis=0))


def test_deviances_at_two_dispersions_are_not_compared():
    table, y, _, _ = claims_table()
    with pytest.raises(ValueError, match="mean_log_likelihood"):
        fastlin.cross_val_score(
            fastlin.NegativeBinomialRegressor(), table, y, scoring="neg_mean_deviance"
        )
