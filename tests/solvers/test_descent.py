"""Descent takes the textbook's steps when given a rate, and reaches the optimum when not."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastlin import GDClassifier, GDRegressor
from tests.helpers import (
    assert_close,
    exact_least_squares,
    newton_logistic,
    parameters,
    problem,
    textbook,
)

every_loss = pytest.mark.parametrize("classes", [0, 2, 3])
# Few rows run in one compiled loop, many in threaded passes; tall regression uses a Gram matrix.
SHAPES = {"small": (150, 5), "tall": (30_000, 12), "wide": (20, 60), "large-wide": (300, 1600)}


def descent(classes, *arguments, **options):
    return (GDClassifier if classes else GDRegressor)(*arguments, **options)


@every_loss
@pytest.mark.parametrize("shape", SHAPES)
def test_textbook_steps_on_every_route(shape, classes):
    X, y = problem(*SHAPES[shape], classes)
    weights = np.random.default_rng(0).uniform(0.1, 2, len(y))
    model = descent(classes, 0.05, l2=2, max_iter=10, tol=0).fit(X, y, weights)
    expected, costs = textbook(X, y, classes, 0.05, 10, 2, "zscore", weights)
    assert model.n_iter_ == 10
    assert_close(parameters(model), expected, 1e-11)
    assert_allclose(model.cost_history_, costs, rtol=1e-10)
    assert model.cost(X, y, sample_weight=weights) == pytest.approx(costs[-1], rel=1e-10)


@every_loss
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("scaling", [None, "max", "mean", "zscore"])
def test_textbook_steps_with_every_scaling(scaling, fit_intercept, classes):
    X, y = problem(classes=classes)
    factors, options = (
        np.array([0, 1, 5, 0.5]),
        {"scaling": scaling, "fit_intercept": fit_intercept},
    )
    model = descent(classes, 0.1, l2=3, penalty_factor=factors, max_iter=40, tol=0, **options)
    expected, costs = textbook(X, y, classes, 0.1, 40, 3 * factors, **options)
    assert_close(parameters(model.fit(X, y)), expected, 1e-11)
    assert_allclose(model.cost_history_, costs, rtol=1e-11)


@pytest.mark.parametrize("classes", [4, 5, 8, 9, 17])
def test_textbook_steps_with_many_classes(classes):
    X, y = problem(131, 7, classes)
    model = GDClassifier(0.1, l2=1, scaling=None, max_iter=5, tol=0).fit(X, y)
    assert_close(parameters(model), textbook(X, y, classes, 0.1, 5, 1)[0], 1e-11)


@every_loss
@pytest.mark.parametrize("rate", [0.5, "auto"])
def test_zero_tol_takes_every_step_even_at_the_optimum(rate, classes):
    model = descent(classes, rate, max_iter=3000, tol=0).fit(*problem(classes=classes))
    assert model.n_iter_ == len(model.cost_history_) - 1 == 3000


def test_cost_keeps_its_digits_as_a_perfect_fit_nears():
    X, _ = problem()
    y = X @ [1, -2, 3, 4] + 5
    model = GDRegressor(0.3, max_iter=50, tol=0).fit(X, y)
    costs = textbook(X, y, 0, 0.3, 50, scaling="zscore")[1]
    assert costs[-1] < 1e-10
    assert_allclose(model.cost_history_, costs, rtol=1e-5)


@every_loss
def test_epsilon_stops_at_the_first_small_fall(classes):
    model = descent(classes, 0.1, epsilon=0.001).fit(*problem(classes=classes))
    falls = -np.diff(model.cost_history_)
    assert model.converged_
    assert falls[-1] < 0.001 <= falls[:-1].min()


@every_loss
@pytest.mark.parametrize("rate", [1e-9, "auto"])
def test_running_out_of_steps_warns(rate, classes):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = descent(classes, rate, max_iter=2).fit(*problem(classes=classes))
    assert not model.converged_
    assert model.n_iter_ == 2


@every_loss
@pytest.mark.parametrize("rate", [1.0, 1e200])
def test_rising_cost_names_a_stable_rate(rate, classes):
    X, y = problem(classes=classes)
    X = X * [1, 300, 10, 1]
    with pytest.raises(ValueError, match="too large") as error:
        descent(classes, rate, scaling=None).fit(X, y)
    stable = float(re.search(r"learning_rate=(\S+) is stable", str(error.value))[1])
    assert stable > 0.1 / np.linalg.eigvalsh(X.T @ X / len(X))[-1]
    assert (np.diff(textbook(X, y, classes, stable, 100)[1]) < 0).all()


@every_loss
def test_warm_start_and_a_given_start_continue_the_steps(classes):
    X, y = problem(classes=classes)
    expected, costs = textbook(X * 50, y, classes, 0.1, 20, scaling="zscore")
    warm = descent(classes, 0.1, max_iter=10, tol=0, warm_start=True).fit(X * 50, y)
    start = {"coef_init": warm.coef_, "intercept_init": warm.intercept_}
    given = descent(classes, 0.1, max_iter=10, tol=0).fit(X * 50, y, **start)
    for model in warm.fit(X * 50, y), given:
        assert_close(parameters(model), expected)
        assert_allclose(model.cost_history_, costs[10:], rtol=1e-11)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("scaling", [None, "zscore"])
@pytest.mark.parametrize("independence", [1, 1e-4])
def test_default_regression_reaches_the_optimum_in_any_units(independence, scaling, unit):
    X, y = problem(60)
    X[:, 1] = X[:, 0] + independence * X[:, 1]
    X = X * [1e-6, 1e3, 1, 1e6] + [0, 0, 2000, 1.7e9]
    model = GDRegressor(scaling=scaling).fit(X, y * unit)
    assert model.converged_
    assert_allclose(parameters(model)[0], exact_least_squares(X, y * unit), rtol=1e-5)
    assert np.diff(model.cost_history_).max() <= 1e-12 * model.cost_history_[0]


@pytest.mark.parametrize("classes", [2, 4])
def test_default_classification_reaches_the_optimum_in_any_units(classes):
    X, y = problem(400, 4, classes)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    units = np.array([1e-6, 1e3, 1, 1e6])
    model = GDClassifier().fit(X * units + [0, 0, 2000, 1.7e9], y)
    assert model.converged_
    assert_close(model.coef_ * units, newton_logistic(X, y, np.inf)[:, :-1], 1e-6)


def test_automatic_steps_alone_reach_the_optimum():
    """With tol=0 no exact solver takes the last step."""
    X, y = problem(classes=2)
    model = GDClassifier(max_iter=60, tol=0).fit(X, y)
    assert_close(parameters(model), newton_logistic(X, y, np.inf), 1e-6)
    model = GDRegressor(max_iter=20, tol=0).fit(X, y)
    assert_close(parameters(model)[0], exact_least_squares(X, y), 1e-7)
