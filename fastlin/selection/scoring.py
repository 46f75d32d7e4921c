"""scikit-learn's names for scores, as functions of a linear model's predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from fastlin import metrics
from fastlin.arrays import Array, Floats
from fastlin.data.intake.labels import likeliest
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin_ext.codes import SCORES


@dataclass(frozen=True)
class Score:
    """Higher is better. Classes are given by their numbers."""

    metric: Callable[..., Any]
    sign: int = 1
    needs: str = "values"  # or "classes", "probabilities", "ranks", or the family's own "loss"

    def kind(self, family: Family) -> int:
        """Of the predictions that it takes."""
        by_scores = self.needs == "classes" or (self.needs == "ranks" and family.outputs == 1)
        return SCORES if by_scores else family.mean_kind

    def __call__(
        self,
        truth: Array,
        predictions: Floats,
        weights: Floats | None,
        classes: Array | None,
        fitted: Array | None = None,
    ) -> float:
        """`fitted` numbers the classes that the predictions are for, if training lacked some."""
        options: dict[str, Any] = {}
        guess: Array = predictions
        if classes is not None:
            fitted = np.arange(len(classes)) if fitted is None else fitted
            if self.needs == "classes":
                guess = fitted.take(likeliest(predictions))
                if self.metric in BINARY:
                    options["pos_label"] = classes.tolist().index(1) if 1 in classes.tolist() else 1
            elif predictions.shape[1] > 1:
                options["labels"] = np.arange(len(classes))
                guess = np.zeros((len(truth), len(classes)))
                guess[:, fitted] = predictions
        return self.sign * float(self.metric(truth, guess, sample_weight=weights, **options))


BINARY = {
    metrics.precision_score: "precision",
    metrics.recall_score: "recall",
    metrics.f1_score: "f1",
}
REGRESSION = {
    "r2": Score(metrics.r2_score),
    "neg_mean_squared_error": Score(metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": Score(metrics.root_mean_squared_error, -1),
    "neg_mean_absolute_error": Score(metrics.mean_absolute_error, -1),
}
CLASSIFICATION = {
    "accuracy": Score(metrics.accuracy_score, needs="classes"),
    "neg_error_rate": Score(metrics.error_rate, -1, "classes"),
    "neg_log_loss": Score(metrics.log_loss, -1, "probabilities"),
    "roc_auc": Score(metrics.roc_auc_score, needs="ranks"),
    "roc_auc_ovr": Score(partial(metrics.roc_auc_score, multi_class="ovr"), needs="ranks"),
    **{name: Score(metric, needs="classes") for metric, name in BINARY.items()},
    **{
        f"{name}_{average}": Score(partial(metric, average=average), needs="classes")
        for metric, name in BINARY.items()
        for average in ("macro", "micro", "weighted")
    },
}


def _d_squared(family: Family, rows: Rows, loss: float) -> float:
    return family.r_squared(rows, loss, implied_constant=True)


def _mean_deviance(family: Family, rows: Rows, loss: float) -> float:
    return 2 * loss / rows.total_weight()


D_SQUARED = Score(_d_squared, 1, "loss")


def find_score(scoring: Any, family: Family) -> Score | None:
    """Our own score of that name. None for a callable, or a name that only scikit-learn knows."""
    classifier = family.classes is not None
    known = CLASSIFICATION if classifier else REGRESSION
    if family.deviance_name:
        deviance = f"neg_mean_{family.deviance_name}_deviance"
        known = {
            "d2": D_SQUARED,
            deviance: Score(_mean_deviance, -1, "loss"),
        } | known
    if scoring is None:
        return next(iter(known.values()))
    if callable(scoring):
        return None
    if not isinstance(scoring, str) or (scoring not in known and scoring not in get_scorer_names()):
        raise ValueError(
            f"Unknown score {scoring!r}. Use one of {list(known)}, another of scikit-learn's, or "
            "a callable."
        )
    if not classifier and scoring in CLASSIFICATION:
        raise ValueError(
            f"{scoring!r} scores classes, but this model is a regressor. Use one of {list(known)}."
        )
    return known.get(scoring)
