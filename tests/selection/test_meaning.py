"""Cross-validation and the tuned models mean what scikit-learn's do."""

import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn import model_selection as ms
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from fastlin import cross_val_predict as predict
from fastlin import cross_val_score as score
from fastlin.selection.scoring import CLASSIFICATION, ONE_SIDED
from tests.helpers import assert_close, parameters, problem
from tests.tables import homes

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore:The best value")]

GROUPS, WEIGHTS = np.arange(200) % 9, 1 + np.arange(200) % 4 * 2.0
NAMES = [name for name in metrics.get_scorer_names() if not name.endswith("_samples")]
ON_CLASSES = [name for name in NAMES if name in CLASSIFICATION]
ON_NUMBERS = [name for name in NAMES if name.startswith(("neg_m", "neg_r", "d2_a", "r2", "expl"))]
EXACT = LogisticRegression(tol=1e-10)


def agree(model, X, y, **options):
    expected = ms.cross_val_score(model, X, y, error_score="raise", **options)
    assert_allclose(score(model, X, y, error_score="raise", **options), expected, 1e-6)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.filterwarnings("ignore:'k'")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ON_CLASSES)
def test_every_named_score_of_classes(name, classes):
    X, y = problem(400, 8, classes)
    text = np.array(["Yes", "no"])[1 - y] if classes == 2 else np.array(list("abcd"))[y]
    if classes > 2 and name in (*ONE_SIDED, "roc_auc") and name != "average_precision":
        with pytest.raises(ValueError, match="scores two classes"):
            score(EXACT, X, text, scoring=name)
        return
    expected = ms.cross_val_score(EXACT, X, y, scoring=name, cv=3, error_score="raise")
    for model, rows, options in [
        (EXACT, X, {}),
        (EXACT, X, {"return_estimator": True}),
        (EXACT, da.from_array(X, chunks=200), {}),
        (make_pipeline(EXACT), X, {}),
    ]:
        found = fastlin.cross_validate(model, rows, text, scoring=name, cv=3, **options)
        assert_allclose(found["test_score"], expected, 1e-6)
    tuned = LogisticRegressionCV(alphas=[1], cv=3, scoring=name, tol=1e-10).fit(X, text)
    assert_allclose(tuned.scores_.ravel(), expected, 1e-6)
    assert tuned.score(X, text) == pytest.approx(metrics.get_scorer(name)(EXACT.fit(X, y), X, y))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [n for n in ON_CLASSES if n not in (*ONE_SIDED, "roc_auc")])
def test_a_class_of_one_row(name):
    X, y = problem(classes=3)
    y = np.array(list("bcd"), object)[y]
    y[0] = "a"
    options = {"scoring": name, "cv": ms.KFold(3), "error_score": "raise"}
    found = score(EXACT, X, y, **options)
    assert_allclose(score(make_pipeline(EXACT), X, y, **options), found, 1e-6)
    # The area under a curve is undefined for a class that the test rows lack.
    assert np.isfinite(found[: 1 if name.startswith("roc_auc_ovr") else None]).all()


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_every_named_score_of_numbers(name):
    X, y = problem()
    agree(Ridge(), X, y + 20, scoring=name)
    lazy = score(Ridge(), da.from_array(X, chunks=100), y + 20, scoring=name)
    assert_allclose(lazy, score(Ridge(), X, y + 20, scoring=name))
    tuned = RidgeCV([1, 50], scoring=name).fit(X, y + 20)
    theirs = linear_model.RidgeCV([1, 50], scoring=name).fit(X, y + 20)
    assert tuned.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("name", ONE_SIDED)
def test_the_positive_class_is_never_guessed(name):
    X, y = problem(classes=2)
    loans, expected = np.array(["good", "bad"])[y], score(EXACT, X, y, scoring=name)
    for model in EXACT, make_pipeline(EXACT):
        with pytest.raises(ValueError, match="pos_label='bad'"):
            score(model, X, loans, scoring=name)
        assert_allclose(score(model, X, loans, scoring=name, pos_label="bad"), expected, 1e-6)
    for labels in [2, 1], [False, True], ["maybe", "TRUE"], [-1.0, 1.0]:
        assert_allclose(score(EXACT, X, np.array(labels)[y], scoring=name), expected, 1e-6)
    tuned = LogisticRegressionCV(alphas=[1], scoring=name, tol=1e-10)
    with pytest.raises(ValueError, match="pos_label"):
        tuned.fit(X, loans)
    assert_allclose(tuned.set_params(pos_label="bad").fit(X, loans).scores_.ravel(), expected, 1e-6)


def test_the_search_on_ones_and_twos_says_what_it_takes():
    X, y = problem(classes=2)
    tuned = LogisticRegressionCV(alphas=[1], scoring="recall")
    with pytest.warns(UserWarning, match="takes the label 2"):
        found = tuned.fit(X, y + 1).scores_
    assert_allclose(found, tuned.fit(X, y).scores_)


def test_a_subclass_keeps_its_own_methods():
    class Clipped(Ridge):
        def fit(self, X, y):
            return super().fit(X, np.clip(y, 0, 2))

    class Harsh(Ridge):
        def score(self, X, y):
            return -np.abs(self.predict(X) - y).max()

    X, y = problem()
    for model in Clipped(), Harsh():
        agree(model, X, y)
        assert not np.allclose(score(model, X, y), score(Ridge(), X, y))
    assert_allclose(predict(Clipped(), X, y), predict(Ridge(), X, np.clip(y, 0, 2)))
    agree(LogisticRegressionCV(alphas=[1], scoring="neg_log_loss"), *problem(classes=2))


class ByValue:
    """Reads a column of X by name, and the labels themselves."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y, groups=None):
        chosen = (X["age"] > 3).to_numpy() ^ (np.asarray(y) == y[0]) ^ (np.arange(len(y)) % 3 == 0)
        yield np.flatnonzero(chosen), np.flatnonzero(~chosen)
        yield np.flatnonzero(~chosen), np.flatnonzero(chosen)


def test_splitters_that_read_the_data():
    columns, _, y = homes(classes=2)
    X = pd.DataFrame(columns)
    for cv in ByValue(), ms.StratifiedKFold(3), fastlin.HoldOut(random_state=0):
        agree(Ridge(), X, y, cv=cv)
        agree(EXACT, X, np.array(["u", "v"])[y], cv=cv)
        errors = -ms.cross_val_score(
            fastlin.Lasso(0.01), X, y, cv=cv, scoring="neg_mean_squared_error"
        )
        assert_allclose(LassoCV(alphas=[0.01], cv=cv).fit(X, y).mse_path_.ravel(), errors)


def test_groups_reach_the_inner_folds():
    X, y = problem()
    model, outer = LassoCV(alphas=[0.3, 0.1, 0.01], cv=ms.GroupKFold(3)), ms.GroupKFold(4)
    expected = ms.cross_val_score(model, X, y, groups=GROUPS, cv=outer, params={"groups": GROUPS})
    assert_allclose(score(model, X, y, groups=GROUPS, cv=outer), expected)


@pytest.mark.parametrize("kind", [LassoCV, fastlin.ElasticNetCV, RidgeCV, LogisticRegressionCV])
def test_routed_groups(kind, routing):
    X, y = problem(classes=2)
    model, outer = kind(alphas=[3, 0.1, 0.01], cv=ms.GroupKFold(3)), ms.GroupKFold(4)
    agree(model, X, y, cv=outer, params={"groups": GROUPS})
    renamed = kind(alphas=[3, 0.1, 0.01], cv=ms.GroupKFold(3).set_split_request(groups="ids"))
    assert_array_equal(renamed.fit(X, y, ids=GROUPS).coef_, model.fit(X, y, groups=GROUPS).coef_)


@pytest.mark.parametrize(("in_fit", "in_score"), [(True, False), (False, True)])
def test_routed_weights(in_fit, in_score, routing):
    model = Ridge().set_fit_request(sample_weight=in_fit).set_score_request(sample_weight=in_score)
    agree(model, *problem(), params={"sample_weight": WEIGHTS})


def test_metadata_reaches_the_scorer_of_a_tuned_model(routing):
    def costly(y_true, y_pred, price):
        return -np.mean(price * np.abs(y_true - y_pred))

    X, y = problem()
    scorer = metrics.make_scorer(costly).set_score_request(price=True)
    for cv in None, 3:
        ours, theirs = (
            kind([1, 50], scoring=scorer, cv=cv).fit(X, y, price=WEIGHTS).best_score_
            for kind in (RidgeCV, linear_model.RidgeCV)
        )
        assert ours == pytest.approx(theirs)


def test_a_scorer_that_takes_no_weights():
    options = {"scoring": lambda model, X, y: model.score(X, y)}
    agree(Ridge(), *problem(), params={"sample_weight": WEIGHTS}, **options)
    agree(Ridge(), *problem(), params={"sample_weight": WEIGHTS}, scoring="neg_max_error")


def test_a_score_that_fails_gets_the_error_score():
    X, y = problem()
    names = ["r2", "neg_mean_squared_log_error"]
    with pytest.warns(UserWarning, match="Scoring failed"):
        found = fastlin.cross_validate(Ridge(), X, y - 9, scoring=names, error_score=-7)
    assert_array_equal(found["test_neg_mean_squared_log_error"], [-7] * 5)
    assert_allclose(found["test_r2"], score(Ridge(), X, y))
    with pytest.raises(ValueError, match="Logarithmic"):
        fastlin.cross_validate(Ridge(), X, y - 9, scoring=names, error_score="raise")


def test_a_failed_fit_has_the_keys_of_the_others():
    X, y = problem(30)[0], np.arange(30) < 3
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (
            run(EXACT, X, y, cv=ms.KFold(3), scoring=lambda *_: {"a": 1}, return_estimator=True)
            for run in (fastlin.cross_validate, ms.cross_validate)
        )
    assert ours.keys() == theirs.keys()
    assert_array_equal(ours["test_a"], theirs["test_a"])
    assert isinstance(ours["estimator"][0], LogisticRegression)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba"])
@pytest.mark.parametrize("classes", [2, 3, "rare"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_predictions_of_classes(method, classes):
    X, y = problem(classes=2 if classes == "rare" else classes)
    y[0] += 5 * (classes == "rare")
    cv = ms.KFold(3, shuffle=True, random_state=0)
    expected = ms.cross_val_predict(EXACT, X, y, cv=cv, method=method)
    tuned = LogisticRegressionCV(alphas=[1], tol=1e-10, cv=ms.KFold(2))
    for model, rows in (EXACT, X), (EXACT, da.from_array(X, chunks=100)), (tuned, X):
        assert_allclose(predict(model, rows, y, cv=cv, method=method), expected, 1e-6)


@pytest.mark.parametrize("targets", [None, 1, 2])
@pytest.mark.parametrize("model", [fastlin.LinearRegression(), Ridge()], ids=repr)
def test_predictions_of_numbers(model, targets):
    X, y = problem()
    y = y if targets is None else np.outer(y, [1, 3][:targets])
    options = {"params": {"sample_weight": WEIGHTS}, "cv": ms.GroupKFold(3), "groups": GROUPS}
    expected = ms.cross_val_predict(model, X, y, **options)
    assert_allclose(predict(model, X, y, **options), expected, strict=True)
    with pytest.raises(ValueError, match="each row once"):
        predict(model, X, y, cv=fastlin.HoldOut())


def test_predictions_of_counts_keep_their_exposure():
    X, y = problem()[0], np.random.default_rng(0).poisson(WEIGHTS)
    table, model = pd.DataFrame(X).add_prefix("x").assign(t=WEIGHTS), fastlin.PoissonRegressor()
    expected = ms.cross_val_predict(model, table, y, params={"exposure": "t"})
    assert_allclose(predict(model, X, y, params={"exposure": WEIGHTS}), expected, 1e-6)


def test_alpha_is_the_inverse_of_c():
    X, y = problem(classes=3)
    by_alpha, by_c = LogisticRegression(alpha=4), LogisticRegression(C=0.25)
    assert_array_equal(by_alpha.fit(X, y).coef_, by_c.fit(X, y).coef_)
    by_alpha, by_c = (
        LogisticRegressionCV(alphas=[2, 8, 1]),
        LogisticRegressionCV(Cs=[0.5, 1 / 8, 1]),
    )
    for name in "alphas_", "Cs_", "alpha_", "C_", "scores_", "coefs_paths_", "coef_path_":
        assert_array_equal(getattr(by_alpha.fit(X, y), name), getattr(by_c.fit(X, y), name))
    assert_array_equal(by_c.alphas_, [2, 8, 1])
    for model in LogisticRegression(alpha=2, C=2), LogisticRegressionCV(alphas=[1], Cs=[1]):
        with pytest.raises(ValueError, match="not both"):
            model.fit(X, y)


@pytest.mark.skipif(
    "alphas" not in linear_model.LogisticRegressionCV().get_params(), reason="needs 1.10"
)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [{}, {"refit": False}, {"use_legacy_attributes": True}, {"class_weight": "balanced"}],
    ids=str,
)
def test_the_tuned_logistic_model_has_the_attributes_of_its_namesake(options, classes):
    X, y = problem(classes=classes)
    options = options | {"alphas": [3, 30, 0.3], "l1_ratios": [0.1, 0.5], "cv": 3, "tol": 1e-10}
    theirs = linear_model.LogisticRegressionCV(scoring="neg_log_loss", **options)
    ours = LogisticRegressionCV(**theirs.get_params()).fit(X, y, WEIGHTS)
    theirs.fit(X, y, WEIGHTS)
    for name in "alpha_", "alphas_", "l1_ratio_", "l1_ratios_", "scores_":
        found, expected = (getattr(one, name) for one in (ours, theirs))
        found, expected = (one[1] if isinstance(one, dict) else one for one in (found, expected))
        assert_allclose(found, expected, 1e-5, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert np.shape(ours.coefs_paths_[1]) == np.shape(theirs.coefs_paths_[1])
    assert_close(parameters(ours)[:, :-1], theirs.coef_, 1e-5)


@pytest.mark.parametrize("refit", [True, False])
def test_a_fold_that_trains_on_one_class_has_no_say(refit):
    X, y = problem(90)[0], np.arange(90) < 5
    splits, options = list(ms.KFold(3).split(X)), {"alphas": [10, 1, 0.1], "refit": refit}
    with pytest.warns(FitFailedWarning, match="only one class"):
        found = LogisticRegressionCV(cv=splits, **options).fit(X, y)
    assert_close(found.coef_, LogisticRegressionCV(cv=splits[1:], **options).fit(X, y).coef_)


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_the_positive_class_survives_a_handover():
    class Tuned(LogisticRegressionCV):
        pass

    X, y = problem(classes=2)
    expected = score(EXACT, X, 1 - y, scoring="recall")
    assert_allclose(
        score(make_pipeline(EXACT), X, y[:, None], scoring="recall", pos_label=0), expected
    )
    assert_allclose(score(Tuned(alphas=[1], pos_label=0), X, y, scoring="recall"), expected)
