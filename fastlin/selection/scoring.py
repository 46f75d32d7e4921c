"""scikit-learn's names for scores, as functions of a linear model's predictions."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics as reference
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fastlin import metrics
from fastlin.arrays import Array, Floats
from fastlin.data.intake.labels import likeliest, positive_place
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin_ext.codes import PROBABILITIES, SCORES


def for_all_classes(predictions: Floats, kind: int, fitted: Array | None, classes: int) -> Floats:
    """From those for the `fitted` classes. One that training lacked is as unlikely as can be."""
    if fitted is None:
        return predictions
    whole = np.full(
        (len(predictions), classes), 0.0 if kind == PROBABILITIES else np.finfo(float).min
    )
    two_sided = predictions.shape[1] < len(fitted)
    whole[:, fitted] = np.hstack((-predictions, predictions)) / 2 if two_sided else predictions
    return whole


@dataclass(frozen=True)
class Score:
    """Higher is better. Classes are given by their numbers."""

    metric: Callable[..., Any]
    sign: int = 1
    # Or "classes", "probabilities", "scores", the family's own "loss", or "ranks": scores for two
    # classes and probabilities for more.
    needs: str = "values"
    additive: bool = True  # whether sums over blocks of rows give it
    positive: int | None = None  # the number of the positive class, if that matters

    def kind(self, family: Family) -> int:
        """Of the predictions that it takes."""
        two = self.needs == "ranks" and family.outputs == 1
        return SCORES if two or self.needs in ("classes", "scores") else family.mean_kind

    def __call__(
        self,
        truth: Array,
        predictions: Array,
        weights: Floats | None,
        classes: Array | None,
        fitted: Array | None = None,
    ) -> float:
        """`fitted` numbers the classes that the predictions are for, if training lacked some.

        Predictions of one dimension are class numbers already.
        """
        guess, options = predictions, {}
        if self.needs == "classes" and guess.ndim == 2:
            guess = likeliest(guess) if fitted is None else fitted.take(likeliest(guess))
        elif self.needs != "classes" and classes is not None:
            kind = SCORES if self.needs == "scores" else PROBABILITIES
            guess = for_all_classes(guess, kind, fitted, len(classes))
            guess = guess[:, 0] if guess.shape[1] == 1 else guess
            options["labels"] = np.arange(len(classes))
        if self.positive == 0:
            truth, guess = 1 - truth, 1 - guess if self.needs == "classes" else -guess
        return self.sign * float(self.metric(truth, guess, sample_weight=weights, **options))


def call_scorer(scorer: Any, *arguments: Any, sample_weight: Any = None, **params: Any) -> Any:
    """With the weights, if it takes any."""
    if sample_weight is not None:
        own = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
        if "sample_weight" in own or any(p.kind is p.VAR_KEYWORD for p in own.values()):
            params["sample_weight"] = sample_weight
    return scorer(*arguments, **params)


class _Echo(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge predictions that have been made already."""

    def predict(self, X: Floats) -> Floats:
        return X


class _ClassEcho(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, classes: Array) -> None:
        self.classes = self.classes_ = classes

    def decision_function(self, X: Floats) -> Floats:
        return X[:, 0] if X.shape[1] == 1 else X

    def predict(self, X: Floats) -> Array:
        return self.classes.take(likeliest(X))


def by_class_scorer(
    scorer: Any, classes: Array, truth: Array, scores: Floats, **params: Any
) -> Any:
    return call_scorer(scorer, _ClassEcho(classes), scores, classes.take(truth), **params)


def by_scorer(scorer: Any, truth: Floats, guess: Floats, **params: Any) -> Any:
    flat = (part[:, 0] if part.shape[1:] == (1,) else part for part in (guess, truth))
    return call_scorer(scorer, _Echo(), *flat, **params)


def _brier(truth: Array, guess: Floats, sample_weight: Floats | None, labels: Array) -> float:
    squares = np.square(guess - (truth[:, None] == labels)).sum(axis=1)
    return float(np.average(squares, weights=sample_weight)) / (2 if len(labels) == 2 else 1)


def _explained(
    loss: Callable[..., float], truth: Array, guess: Floats, sample_weight: Any, labels: Array
) -> float:
    """The share of the loss of the classes' own frequencies that `guess` avoids."""
    totals = np.bincount(truth, sample_weight, len(labels))
    if np.count_nonzero(totals) < 2:
        return math.nan
    own = partial(loss, truth, sample_weight=sample_weight, labels=labels)
    return 1 - own(guess) / own(np.broadcast_to(totals / totals.sum(), guess.shape))


def _average_precision(truth: Array, guess: Floats, sample_weight: Any, labels: Array) -> Any:
    """For more than two classes, the mean over those that these rows have."""
    if guess.ndim == 2:
        truth, guess = truth[:, None] == np.unique(truth), guess[:, np.unique(truth)]
    return reference.average_precision_score(truth, guess, sample_weight=sample_weight)


def _likelihood_ratio(which: int, truth: Array, guess: Array, sample_weight: Any) -> Any:
    ratios = reference.class_likelihood_ratios
    return ratios(truth, guess, labels=[0, 1], sample_weight=sample_weight)[which]


REGRESSION = {
    "r2": Score(metrics.r2_score),
    "neg_mean_squared_error": Score(metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": Score(metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": Score(metrics.mean_absolute_error, -1),
}
BY_CLASS = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "jaccard": reference.jaccard_score,
}
ONE_SIDED = {
    **{name: Score(metric, needs="classes") for name, metric in BY_CLASS.items()},
    "positive_likelihood_ratio": Score(partial(_likelihood_ratio, 0), 1, "classes"),
    "neg_negative_likelihood_ratio": Score(partial(_likelihood_ratio, 1), -1, "classes"),
    "average_precision": Score(_average_precision, 1, "scores", False),
}
CLASSIFICATION = ONE_SIDED | {
    "accuracy": Score(metrics.accuracy_score, needs="classes"),
    "neg_error_rate": Score(metrics.error_rate, -1, "classes"),
    "balanced_accuracy": Score(reference.balanced_accuracy_score, needs="classes"),
    "matthews_corrcoef": Score(reference.matthews_corrcoef, needs="classes"),
    "neg_log_loss": Score(metrics.log_loss, -1, "probabilities"),
    "neg_brier_score": Score(_brier, -1, "probabilities"),
    "d2_log_loss_score": Score(partial(_explained, metrics.log_loss), 1, "probabilities", False),
    "d2_brier_score": Score(partial(_explained, _brier), 1, "probabilities", False),
    "top_k_accuracy": Score(reference.top_k_accuracy_score, 1, "scores", False),
    "roc_auc": Score(metrics.roc_auc_score, 1, "ranks", False),
    **{
        f"roc_auc_{way}{suffix}": Score(
            partial(metrics.roc_auc_score, multi_class=way, average=average), 1, "ranks", False
        )
        for way in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    **{
        f"{name}_{average}": Score(partial(metric, average=average), needs="classes")
        for name, metric in BY_CLASS.items()
        for average in ("macro", "micro", "weighted")
    },
}


def _d_squared(family: Family, rows: Rows, loss: float) -> float:
    return family.r_squared(rows, loss, implied_constant=True)


def _mean_deviance(family: Family, rows: Rows, loss: float) -> float:
    return 2 * loss / rows.total_weight()


def _mean_loss(family: Family, rows: Rows, loss: float) -> float:
    return loss / rows.total_weight()


def _mean_log_likelihood(family: Family, rows: Rows, loss: float) -> float:
    return family.log_likelihood(rows, loss, math.nan, True) / rows.total_weight()


D_SQUARED = Score(_d_squared, 1, "loss")
BY_LOSS = {
    "neg_mean_deviance": Score(_mean_deviance, -1, "loss"),
    "mean_log_likelihood": Score(_mean_log_likelihood, 1, "loss"),
    "neg_mean_huber_loss": Score(_mean_loss, -1, "loss"),
    "neg_mean_pinball_loss": Score(_mean_loss, -1, "loss"),
}


def _regression_scores(family: Family) -> dict[str, Score]:
    """The first is what the model's `score` gives."""
    own = {name: score for name, score in BY_LOSS.items() if name == family.tuning_score}
    if not family.deviance_name:
        return REGRESSION | own | ({} if family.is_smooth else {"d2": D_SQUARED})
    if family.nuisance is not None:  # a worse fit has more dispersion, and so less deviance
        return {"d2": D_SQUARED} | own | REGRESSION
    names = "neg_mean_deviance", f"neg_mean_{family.deviance_name}_deviance"
    return {"d2": D_SQUARED} | dict.fromkeys(names, BY_LOSS[names[0]]) | own | REGRESSION


def class_score(name: str, classes: Array, pos_label: Any) -> Score:
    score = CLASSIFICATION[name]
    if len(classes) <= 2 and name in ONE_SIDED:
        return replace(score, positive=positive_place(classes, pos_label))
    if len(classes) > 2 and name in (*ONE_SIDED, "roc_auc") and score.needs != "scores":
        others = [other for other in CLASSIFICATION if other.startswith(f"{name}_")]
        raise ValueError(
            f"{name!r} scores two classes, and y has {len(classes)}. Use one of "
            f"{others or ['balanced_accuracy', 'neg_log_loss']}."
        )
    return score


def find_score(scoring: Any, family: Family, pos_label: Any = None) -> Score | None:
    """None for a callable, or for a name that needs the labels themselves."""
    classes, known = family.classes, _regression_scores(family)
    if scoring is None:
        scoring = next(iter(known)) if classes is None else "accuracy"
    if callable(scoring):
        return None
    names = [*known, *CLASSIFICATION, *reference.get_scorer_names()]
    if not isinstance(scoring, str) or scoring not in names:
        raise ValueError(
            f"Unknown score {scoring!r}. Use one of "
            f"{list(known if classes is None else CLASSIFICATION)}, another of scikit-learn's, or "
            "a callable."
        )
    if classes is not None:
        score = class_score(scoring, classes, pos_label) if scoring in CLASSIFICATION else None
        by_probability = score and score.needs in ("probabilities", "ranks" * (len(classes) > 2))
        if by_probability and family.mean_kind != PROBABILITIES:
            raise ValueError(
                f"{scoring!r} needs probabilities, which this model does not give. Use 'accuracy', "
                "or fit LogisticRegression."
            )
        return score
    if scoring in CLASSIFICATION:
        raise ValueError(
            f"{scoring!r} scores classes, but this model is a regressor. Use one of {list(known)}."
        )
    if scoring in known:
        return known[scoring]
    return Score(partial(by_scorer, reference.get_scorer(scoring)), additive=False)
