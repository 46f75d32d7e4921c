"""The search along the ladder of learning rates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import GDClassifier, GDRegressor, Ridge, search_learning_rate
from tests.helpers import problem, textbook

LADDER = [float(f"{digit}e{power}") for power in range(-30, 10) for digit in (1, 3)]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_each_rung_has_the_textbook_curve(classes):
    X, y = problem(classes=classes)
    model, weights = (GDClassifier if classes else GDRegressor)(l2=2), np.linspace(1, 2, 200)
    search = search_learning_rate(model, X, y, weights, max_iter=8)
    first = LADDER.index(search.rates[0])
    assert search.rates.tolist() == LADDER[first : first + len(search.rates)]
    assert search.diverged.tolist() == [False] * (len(search.rates) - 1) + [True]
    for rate, costs, rose in zip(search.rates, search.cost_histories, search.diverged, strict=True):
        expected = textbook(X, y, classes, rate, len(costs) - 1, 2, "zscore", weights)[1]
        assert_allclose(costs, expected, rtol=1e-9)
        assert rose == (expected[-1] > expected[-2] * (1 + 1e-12))
    lowest = np.argmin([costs[-1] for costs in search.cost_histories[:-1]])
    assert search.best_rate == search.rates[lowest]
    assert not hasattr(model, "coef_")


def test_best_rate_converges_in_the_fewest_steps():
    X, y = problem()
    search = search_learning_rate(GDRegressor(), X, y)
    steps = {r: GDRegressor(r).fit(X, y).n_iter_ for r in search.rates[search.converged]}
    assert len(steps) > 1
    assert search.best_rate == min(steps, key=steps.get)
    best = [line.split()[0] for line in repr(search).splitlines() if "best" in line]
    assert best == [f"{search.best_rate:g}"]


@pytest.mark.parametrize("unit", [1, 1e3, 1e8])
def test_ladder_brackets_the_limit_of_stability_in_any_units(unit):
    X, y = problem()
    A = np.column_stack([X * unit, np.ones(200)])
    limit = 2 / np.linalg.eigvalsh(A.T @ A / 200)[-1]
    search = search_learning_rate(GDRegressor(scaling=None), X * unit, y)
    assert search.rates[-2] < limit < search.rates[-1]


@pytest.mark.once
def test_bad_arguments():
    with pytest.raises(TypeError, match="GDRegressor or GDClassifier"):
        search_learning_rate(Ridge(), *problem())
    with pytest.raises(ValueError, match="max_iter"):
        search_learning_rate(GDRegressor(), *problem(), max_iter=0)
