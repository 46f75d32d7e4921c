"""The metrics have scikit-learn's values."""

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
