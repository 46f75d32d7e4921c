"""Labels, class weights and probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

from tests.helpers import CLASSIFIERS, assert_close, newton_logistic, parameters, penalised, problem

pytestmark = pytest.mark.parametrize("estimator", CLASSIFIERS)


@pytest.mark.once
@pytest.mark.parametrize(
    "labels",
    [["yes", "no"], [True, False], [-1, 1], [0.5, 1.5], [2**60 + 1, 2**60], list("qwertyuiop")],
    ids=str,
)
def test_any_labels(estimator, labels):
    X, y = problem(classes=len(labels))
    labels = np.array(labels)
    model = penalised(estimator).fit(X, labels[y])
    assert_array_equal(model.classes_, np.sort(labels))
    assert_array_equal(model.predict(X), labels[penalised(estimator).fit(X, y).predict(X)])


@pytest.mark.once
def test_a_class_with_one_row_among_many_is_found(estimator):
    X, y = problem(5000, 2, 2)
    y[1234] = 7
    assert penalised(estimator).fit(X, y).classes_.tolist() == [0, 1, 7]


@pytest.mark.parametrize("reach", [1, 1e4])
@pytest.mark.parametrize("classes", [2, 3, 9])
def test_probabilities_keep_their_digits(estimator, classes, reach):
    X, y = problem(203, 4, classes)
    model = penalised(estimator, scaling=None).fit(X, y)
    scores = reach * X @ model.coef_.T + model.intercept_
    logs = log_softmax(np.column_stack([0 * y, scores]) if classes == 2 else scores, axis=1)
    assert_close(model.decision_function(reach * X), scores.squeeze(), 1e-13)
    assert_allclose(model.predict_log_proba(reach * X), logs, rtol=1e-10, atol=1e-15)
    assert_allclose(model.predict_proba(reach * X), np.exp(logs), rtol=1e-10, atol=1e-300)
    assert_array_equal(model.predict(reach * X), logs.argmax(axis=1))
    cost = (1.5 * np.sum(model.coef_**2) - logs[np.arange(203), y].sum()) / 203
    assert model.cost(reach * X, y) == pytest.approx(cost, rel=1e-12)


@pytest.mark.parametrize("balanced", [True, False])
def test_class_weight_multiplies_the_weights(estimator, balanced):
    X, y = problem(classes=3)
    weights = np.linspace(0.5, 3, len(y))
    each = weights.sum() / (3 * np.bincount(y, weights)) if balanced else np.array([4, 1, 0.5])
    class_weight = "balanced" if balanced else {0: 4, 2: 0.5}
    model = penalised(estimator, scaling=None, class_weight=class_weight).fit(X, y, weights)
    assert_close(parameters(model), newton_logistic(X, y, 1 / 3, weights * each[y]), 1e-7)


def test_a_class_of_no_weight_is_left_out(estimator):
    X, y = problem(classes=3)
    model = penalised(estimator, scaling=None).fit(X, y, y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert_close(parameters(model), newton_logistic(X[y != 1], y[y != 1], 1 / 3), 1e-7)


@pytest.mark.once
@pytest.mark.parametrize("verbose", [True, False])
def test_progress_bar_only_if_asked_for(estimator, verbose, capsys):
    estimator(verbose=verbose).fit(*problem(classes=2))
    printed = capsys.readouterr()
    assert not printed.out
    assert "cost=" in printed.err if verbose else not printed.err
