"""Which cross-validations are ours to run. scikit-learn runs the others, with our scorers."""

from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier

from fastlin.data.intake.features import split_target
from fastlin.data.intake.labels import encode_labels
from fastlin.data.intake.values import as_array
from fastlin.estimators.base import LinearModel
from fastlin.estimators.foreign import positive_label, scorer_for
from fastlin.selection.splitters import Params, as_splitter, takes_groups
from fastlin.selection.validator import by_name


def is_routing() -> bool:
    return bool(sklearn.get_config()["enable_metadata_routing"])


def model_in(estimator: Any) -> Any:
    """The one that a PenaltySearch tunes, or else the estimator itself."""
    return getattr(estimator, "model", estimator)


def is_ours(estimator: Any, params: Params | None) -> bool:
    """A subclass may have its own `fit` or `score`, and routing may send `params` anywhere."""
    model = model_in(estimator)
    own = all(type(one).__module__.startswith("fastlin.") for one in (estimator, model))
    return own and isinstance(model, LinearModel) and not (params and is_routing())


def unfitted(estimator: LinearModel, n_jobs: int | None) -> LinearModel:
    """A model that has no earlier fit to start from."""
    model: LinearModel = clone(estimator)
    if n_jobs is not None:
        model_in(model).set_params(n_jobs=n_jobs)
    return model


def hand_over(function: Any, asked: Params) -> Any:
    """Call scikit-learn's `function`, with what only we understand put into its terms."""
    estimator = asked.pop("estimator")
    pos_label = positive_label(estimator, asked.pop("pos_label", None))
    X, y = split_target(asked.pop("X"), asked.pop("y"))
    if (scoring := asked.get("scoring")) is not None:
        labels = as_array(y, "y") if is_classifier(estimator) and y is not None else None
        single = labels is not None and labels.shape[1:] in ((), (1,))
        classes = encode_labels(np.ravel(labels))[0] if single and labels is not None else None
        scorers = {
            name: scorer_for(one, classes, pos_label) for name, one in by_name(scoring).items()
        }
        several = isinstance(scoring, list | tuple | set | dict)
        asked["scoring"] = scorers if several else scorers["score"]
    if isinstance(asked["cv"], str):
        asked["cv"] = as_splitter(asked["cv"], is_classifier(estimator))
    asked["verbose"] = int(asked["verbose"])
    if not isinstance(estimator, LinearModel):
        return function(estimator, X, y, **asked)
    if asked["groups"] is not None and takes_groups(getattr(estimator, "cv", None)):
        asked["params"] = {"groups": asked["groups"]} | (asked["params"] or {})
    lenient = clone(estimator)
    if "unseen" in lenient.get_params(deep=False):
        lenient.set_params(unseen="average")
    found = function(lenient, X, y, **asked)
    for fitted in found["estimator"] if asked.get("return_estimator") else ():
        fitted.unseen = estimator.unseen
    return found
