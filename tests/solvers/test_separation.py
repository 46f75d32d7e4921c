"""Separated classes are reported with their columns, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from fastlin import GDClassifier, LogisticRegression
from tests.helpers import assert_close, newton_logistic, parameters, problem


@pytest.fixture(params=["newton", "descent"])
def model(request):
    return LogisticRegression(C=np.inf) if request.param == "newton" else GDClassifier()


def assert_separated(model, X, y, columns):
    with pytest.warns(ConvergenceWarning, match=f"separated by {columns}"):
        model.fit(X, y)
    assert not model.converged_
    assert np.isfinite(parameters(model)).all()


def test_complete(model):
    X, y = problem(classes=2)
    frame = pd.DataFrame(X).add_prefix("x").assign(leak=1e-4 * (y + np.linspace(0, 0.1, 200)))
    assert_separated(model, frame, y, "column 'leak':")
    assert model.score(frame, y) == 1


@pytest.mark.parametrize(("rows", "classes"), [(300, 2), (300, 3), (40_000, 2)])
def test_in_one_group_of_rows(model, rows, classes):
    X, y = problem(rows, 8, classes)
    X[:, 2] = 0
    X[np.flatnonzero(y == 1)[10:16], 2] = 1
    assert_separated(model, X, y, "column 2:")


def test_one_class_of_three(model):
    assert_separated(model, *load_iris(return_X_y=True), "column")


def test_by_many_columns_together(model):
    assert_separated(model, *load_breast_cancer(return_X_y=True), "column")


def test_by_a_column_that_the_penalty_leaves_free():
    X, y = problem(classes=2)
    X[:, 1] = y
    assert_separated(LogisticRegression(penalty_factor=[1, 0, 1, 1]), X, y, "column 1:")


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_a_far_outlier_is_not_separation(model, far):
    X, y = problem(300, 1, 2)
    expected = newton_logistic(X, y, np.inf)
    model.fit(np.vstack([X, [far]]), np.r_[y, expected[0, 0] > 0])
    assert model.converged_
    assert_close(parameters(model), expected, 1e-5)


def test_one_overlapping_pair_is_not_separation(model):
    X, y = np.arange(100.0)[:, None], np.arange(100) >= 50
    y[[49, 50]] = True, False
    assert model.fit(X, y).converged_
    assert_close(parameters(model), newton_logistic(X, y, np.inf), 1e-5)


def test_a_penalty_cures_it():
    X, y = load_iris(return_X_y=True)
    model = LogisticRegression(C=1e4).fit(X, y)
    assert model.converged_
    assert_close(parameters(model), newton_logistic(X, y, 1e4), 1e-5)


def test_a_fixed_rate_names_a_separation_that_it_is_too_slow_to_reach():
    X, y = problem(300, 8, 2)
    X[:, 2] = 0
    X[np.flatnonzero(y == 1)[10:16], 2] = 1
    assert_separated(GDClassifier(0.1, max_iter=200), X, y, "column 2:")
