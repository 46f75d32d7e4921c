"""The metrics have scikit-learn's values."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

from fastlin import metrics

WEIGHTS = pytest.mark.parametrize("weights", [None, np.arange(90) % 4 * 0.3], ids=["plain", "w"])
LABELS = [[0, 1], [-1, 1], [False, True], [0, 1, 2], [5, 700, 10**6], ["cat", "dog", "owl"]]


def agree(name, *arguments, **options):
    ours, theirs = (getattr(side, name)(*arguments, **options) for side in (metrics, reference))
    assert_allclose(ours, theirs, 1e-10, err_msg=f"{name} {options.get('average')}")


@WEIGHTS
@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_scores_of_classes(labels, weights):
    pair = np.random.default_rng(0).choice(labels, (2, 90))
    agree("accuracy_score", *pair, sample_weight=weights)
    wrong = np.average(pair[0] != pair[1], weights=weights)
    assert_allclose(metrics.error_rate(*pair, sample_weight=weights), wrong)
    for normalize in None, "true", "pred", "all":
        agree("confusion_matrix", *pair, sample_weight=weights, normalize=normalize)
    for average in [None, "macro", "micro", "weighted"] + ["binary"] * (len(labels) == 2):
        for name in "precision_score", "recall_score", "f1_score":
            agree(name, *pair, sample_weight=weights, average=average)
        agree("fbeta_score", *pair, sample_weight=weights, average=average, beta=2)
    agree("precision_recall_fscore_support", *pair, sample_weight=weights, labels=labels[:0:-1])


@pytest.mark.once
@WEIGHTS
def test_scores_of_probabilities(weights):
    rng = np.random.default_rng(0)
    truth, tied = rng.integers(3, size=90), rng.integers(11, size=90) / 10
    agree("log_loss", truth, rng.dirichlet([1, 1, 1], 90), sample_weight=weights)
    for name in "log_loss", "roc_auc_score":
        agree(name, truth > 0, tied, sample_weight=weights)


@pytest.mark.once
@WEIGHTS
@pytest.mark.parametrize("shape", [(90,), (90, 3)])
def test_scores_of_numbers(shape, weights):
    pair = np.random.default_rng(0).normal(1e6, 1, (2, *shape))
    for name in "mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "r2_score":
        agree(name, *pair, sample_weight=weights)
        agree(name, *pair, sample_weight=weights, multioutput="raw_values")


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "truth", "guess", "value", "reason"),
    [
        ("precision_score", [0, 1], [0, 0], 0, "no row is predicted"),
        ("recall_score", [0, 0], [0, 1], 0, "no row belongs"),
        ("roc_auc_score", [1, 1], [0.2, 0.4], np.nan, "one class"),
        ("r2_score", [1.0], [2.0], np.nan, "two rows"),
        ("r2_score", [1.0, 1.0], [2.0, 1.0], 0, "constant"),
    ],
)
def test_an_undefined_score_says_why(name, truth, guess, value, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        assert_allclose(getattr(metrics, name)(truth, guess), value)


@pytest.mark.once
def test_the_positive_label():
    truth, guess = np.array([1, 1, 1, 0]), np.array([1, 0, 0, 0])
    for labels in ["no", "Yes"], ["z", "true"], [2, 1], [False, True]:
        assert metrics.recall_score(*np.array(labels)[[truth, guess]]) == pytest.approx(1 / 3)
    loans = np.array(["good", "bad"])[[truth, guess]]
    assert metrics.recall_score(*loans, pos_label="bad") == pytest.approx(1 / 3)
    for pair in loans, (["bad"], ["bad"]), ([2, 3], [2, 3]), (["yes", "true"], ["yes", "yes"]):
        with pytest.raises(ValueError, match="pos_label="):
            metrics.f1_score(*pair)
    assert metrics.precision_score(["no"], ["no"], zero_division=0) == 0


@pytest.mark.once
@pytest.mark.parametrize("truth", [[0, 1, 1], [0.0, 1.0, 1.0], [False, True, True]], ids=str)
def test_probabilities_are_no_labels(truth):
    for pair in (truth, [0.1, 0.9, 1.0]), ([0.1, 0.9, 1.0], truth):
        with pytest.raises(ValueError, match="not predict_proba"):
            metrics.accuracy_score(*pair)


@pytest.mark.once
def test_columns_follow_labels():
    truth, chances, loss = ["win", "lose"], [[0.9, 0.1], [0.2, 0.8]], -np.log([0.9, 0.8]).mean()
    assert metrics.log_loss(truth, chances, labels=truth) == pytest.approx(loss)
    assert metrics.log_loss(truth, y_pred=[0.1, 0.8], labels=truth) == pytest.approx(loss)
    assert metrics.log_loss(np.eye(2), chances) == pytest.approx(loss)
    assert metrics.roc_auc_score(truth, [0.1, 0.8], labels=truth) == 1
    three = 0.1 + 0.7 * np.eye(3)
    assert metrics.roc_auc_score(list("cab"), three, labels=list("cab"), multi_class="ovr") == 1
    assert metrics.log_loss([0, 1, 2], [[0.33] * 3] * 3) == pytest.approx(-np.log(0.33))
    with pytest.raises(ValueError, match="row 1"):
        metrics.log_loss(truth, [[0.9, 0.1], [0.5, 0.8]])


@pytest.mark.once
@pytest.mark.parametrize("name", sorted(set(metrics.__all__) & set(dir(reference))))
def test_arguments_are_spelt_out(name):
    ours, theirs = (inspect.signature(getattr(side, name)) for side in (metrics, reference))
    assert theirs.parameters.keys() <= ours.parameters.keys()


@pytest.mark.parametrize(("dtype", "order"), [("f8", "C"), ("f4", "F"), ("u1", "C")])
@pytest.mark.parametrize(("rows", "targets"), [(1031, 1), (77, 3), (19, 300)])
def test_errors_of_any_layout(rows, targets, dtype, order):
    rng = np.random.default_rng(0)
    truth, guess = np.asarray(rng.integers(9, size=(2, rows, targets)), dtype, order=order)
    errors, weights = truth.astype(float) - guess, rng.integers(3, size=rows)
    asked = {"sample_weight": weights, "multioutput": "raw_values"}
    squares, variance = np.mean(errors.repeat(weights, 0) ** 2, 0), truth.repeat(weights, 0)
    np.testing.assert_allclose(metrics.mean_squared_error(truth, guess, **asked), squares)
    np.testing.assert_allclose(
        metrics.mean_absolute_error(truth, guess, **asked), np.average(abs(errors), 0, weights)
    )
    np.testing.assert_allclose(
        1 - metrics.r2_score(truth, guess, **asked), squares / variance.var(0, float)
    )


def test_r2_keeps_its_digits_when_the_first_value_is_far_from_the_rest():
    truth = np.append(0.0, 1e9 + np.arange(99_999) % 7)
    expected = 1e16 / np.var(truth)
    assert 1 - metrics.r2_score(truth, truth + 1e8) == pytest.approx(expected, rel=1e-12)
