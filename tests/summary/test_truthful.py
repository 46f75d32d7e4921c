"""The coefficient table shows what the fit found, and withholds what would mislead."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from fastlin import Lasso, LinearRegression, LogisticRegression, PoissonRegressor
from tests.helpers import problem
from tests.tables import homes

pytestmark = pytest.mark.once


def with_a_rare_level(name, rows=1, classes=0):
    columns, _, y = homes(300, classes)
    columns["fuel"][:rows] = [name] * rows
    return pd.DataFrame(columns), y


def withheld(summary):
    return {
        term for term, error in zip(summary.terms, summary.std_error, strict=True) if error != error
    }


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (Lasso(0.03), 0),
        (LinearRegression(positive=True), 0),
        (LogisticRegression(alpha=3, l1_ratio=1), 2),
        (LogisticRegression(alpha=3, l1_ratio=1), 3),
    ],
    ids=str,
)
def test_zeros_are_shown_as_zeros(model, classes):
    columns, _, y = homes(classes=classes)
    found = model.fit(pd.DataFrame(columns), y).summary(pd.DataFrame(columns), y)
    coef = np.atleast_2d(model.coef_)
    assert 0 < np.count_nonzero(coef) < coef.size
    assert_array_equal(found.estimate.reshape(len(coef), -1)[:, 1:], coef)
    assert (found.odds_ratio is not None) == (classes == 2)


@pytest.mark.parametrize("errors", ["HC0", "HC1", "HC3"])
@pytest.mark.parametrize("model", [LinearRegression(), PoissonRegressor(alpha=0)], ids=repr)
def test_robust_errors_that_rest_on_one_row_are_withheld(model, errors):
    X, y = with_a_rare_level("acorns")
    y = np.ceil(y**2)
    found = model.fit(X, y).summary(X, y, errors=errors)
    assert withheld(found) == {"intercept", "fuel=coal", "fuel=gas", "fuel=oil"}
    assert "choose another baseline" in found.notes[-1]

    X = with_a_rare_level("wood")[0]
    found = model.fit(X, y).summary(X, y, errors=errors)
    assert withheld(found) == {"fuel=wood"}
    if errors != "HC1":  # which counts the rows
        without = model.fit(X[1:], y[1:]).summary(X[1:], y[1:], errors=errors)
        assert_allclose(found.to_frame().std_error.dropna(), without.std_error, 1e-6)


def test_a_level_whose_rows_agree_keeps_its_robust_error():
    X, y = with_a_rare_level("wood", 3)
    X, y[:3] = X[["fuel"]], 1.0
    assert not withheld(LinearRegression().fit(X, y).summary(X, y, errors="HC1"))


@pytest.mark.parametrize("errors", ["classical", "HC0", "HC3"])
@pytest.mark.parametrize("name", ["acorns", "wood"])
@pytest.mark.parametrize("classes", [2, 3, 0], ids=["two", "three", "counts"])
def test_a_separated_level_leaves_the_other_terms_their_errors(classes, name, errors):
    X, y = with_a_rare_level(name, 4, classes or 3)
    y[:4], model = 0, LogisticRegression(alpha=0) if classes else PoissonRegressor(alpha=0)
    with pytest.warns(ConvergenceWarning, match=name):
        found = model.fit(X, y).summary(X, y, errors=errors)
    levels = {"intercept", "fuel=coal", "fuel=gas", "fuel=oil"}
    assert withheld(found) == ({"fuel=wood"} if name == "wood" else levels)
    assert name in found.notes[-1]
    kept = found.to_frame().dropna()
    without = model.fit(X[4:], y[4:]).summary(X[4:], y[4:], errors=errors).to_frame()
    assert_allclose(kept, without.loc[kept.index], 1e-4)


def test_a_level_that_lacks_one_class_keeps_its_error_for_another():
    X, y = with_a_rare_level("wood", 10, 3)
    y[:10] = np.arange(10) % 2
    with pytest.warns(ConvergenceWarning):
        found = LogisticRegression(alpha=0).fit(X, y).summary(X, y).to_frame()
    assert list(found.index[found.std_error.isna()]) == [(2, "fuel=wood")]


def panel():
    rng, person = np.random.default_rng(0), np.arange(600) // 4
    columns = {"person": pd.Categorical(person), "union": rng.normal(size=600)}
    return pd.DataFrame(columns).assign(school=9 + person % 7), rng.normal(size=600)


@pytest.mark.parametrize("dummies", [False, True])
def test_the_collinearity_note_names_the_culprit(dummies):
    X, y = panel()
    X = pd.get_dummies(X, drop_first=True) if dummies else X
    found = LinearRegression().fit(X, y).summary(X, y)
    assert found.notes[-1].endswith("Drop 'school'.")
    assert "union" not in withheld(found)


def test_many_levels_print_as_one_line():
    X, y = panel()
    X = pd.concat([X, pd.DataFrame(problem(600, 300)[0]).add_prefix("x")], axis=1)
    found = LinearRegression().fit(X, y).summary(X, y)
    for text in str(found), found._repr_html_():
        assert all(term in text for term in ["person (149 levels)", "union", "x299"])
        assert "person=77" not in text
    assert "person=77" in found.to_frame().index


def test_r_squared_is_centred_if_the_columns_imply_a_constant():
    X, y = problem()
    shares = np.random.default_rng(0).dirichlet([2, 2, 2], 200)
    for columns in X, np.c_[X, np.eye(3)[np.arange(200) % 3]], np.c_[X, shares]:
        found = LinearRegression(fit_intercept=False).fit(columns, y + 50).summary(columns, y + 50)
        assert found.r_squared == pytest.approx(sm.OLS(y + 50, columns).fit().rsquared)


def test_sampling_weights_give_no_likelihood():
    (X, y), weights = problem(), 1 + np.arange(200) % 3
    found = LinearRegression().fit(X, y, weights).summary(X, y, weights, weights="sampling")
    assert np.isnan([found.log_likelihood, found.aic]).all()


def test_a_category_within_another_is_named_once():
    X, y = panel()
    X = X.astype({"school": "category"})
    notes = LinearRegression().fit(X, y).summary(X, y).notes
    assert [note.rpartition(". ")[2] for note in notes[1:]] == ["Drop 'school'."]
