"""What the tuned estimators share: search a grid of penalties, for each share of L1."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from fastlin import parameters
from fastlin.arrays import Array, Floats, shallow_copy
from fastlin.data.intake.features import split_target
from fastlin.estimators.base import Data, LinearModel
from fastlin.estimators.foreign import scorer_for, take_params, take_rows
from fastlin.estimators.handover import is_routing
from fastlin.estimators.progress import counted
from fastlin.families.base import Family
from fastlin.selection.grid import (
    Trials,
    given_strengths,
    scaled_strengths,
    search,
    strongest_best,
    warn_if_on_edge,
)
from fastlin.selection.scoring import call_scorer
from fastlin.selection.splitters import Params
from fastlin.selection.tuning import FoldPaths
from fastlin.selection.validator import CrossValidator
from fastlin.solvers.problem import Limits, Problem
from fastlin.solvers.running import running
from fastlin.solvers.solution import Coefficients, widened

Attempt = Callable[[Problem, Floats], Trials]
"""Tries some strengths of the problem that has strength 1."""


@dataclass
class Paths:
    """Coefficients along the grid. Empty columns take no room until an attribute is read."""

    width: int
    occupied: Array | None
    coef: Floats
    by_fold: Any = None  # an array, or a dict of them by class. Each may end in the intercept

    def whole(self, values: Any) -> Any:
        if isinstance(values, dict):
            return {label: self.whole(one) for label, one in values.items()}
        if self.occupied is None:
            return values
        extra = values.shape[-1] - len(self.occupied)
        return widened(
            values,
            np.append(self.occupied, [self.width] * extra).astype(np.intp),
            self.width + extra,
        )


def _coef_path(model: Any) -> Any:
    return model._paths.whole(model._paths.coef)


coef_path = property(_coef_path, doc="The coefficients at each value of the grid.")


SPLITTER_DECIDES = {"groups": UNUSED}
"""A tuned model's own request for metadata in `fit`."""


def get_metadata_routing(self: LinearModel) -> Any:
    """Where metadata goes: to this model, its splitter and a scorer that it was given."""
    router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
    router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    if callable(scoring := getattr(self, "scoring", None)):
        scored = MethodMapping().add(caller="fit", callee="score")
        router.add(scorer=scoring, method_mapping=scored)
    return router


def _routed(model: LinearModel, params: Params) -> tuple[Params, Params | None]:
    """What the splitter gets, and what a scorer gets if it has asked for itself."""
    params = {key: value for key, value in params.items() if value is not None}
    if is_routing() and params:
        routed = process_routing(model, "fit", **params)
        return routed["splitter"]["split"], routed.get("scorer", {}).get("score")
    if others := sorted(params.keys() - {"groups", "sample_weight"}):
        raise TypeError(f"fit takes {others} only if scikit-learn's metadata routing is on.")
    return {"groups": params.get("groups")}, None


class Search:
    """A strength is alpha, or 1 / C. Everything here is on the columns that are not empty."""

    def __init__(
        self,
        owner: Any,
        X: Any,
        y: Any,
        params: Params,
        model: LinearModel | None = None,
        default_score: str | None = None,
    ) -> None:
        """The `owner` has the settings, and the `model`, if that is another, has strength 1.

        `params` holds `sample_weight`, and the other arguments of `fit`.
        """
        model, params, self.owner = owner if model is None else model, dict(params), owner
        given = model._given(params.pop("offset", None), params.pop("exposure", None))
        self.one_se = parameters.choice("rule", owner.rule, ("best", "one_se")) == "one_se"
        self.split_params, self.score_params = _routed(owner, params)
        scoring = getattr(owner, "scoring", None)
        if isinstance(scoring, list | tuple | set | dict):
            parameters.refuse("scoring", "one score", scoring)
        self.model, (self.X, self.y) = model, split_target(X, y)
        self.data: Data = model._read(self.X, self.y, params["sample_weight"], given)
        self.whole = self.unit = whole = model._problem(self.data)
        if scoring in (None, "warn"):
            scoring = default_score or whole.given_family.tuning_score
        class_weights = None
        if (multipliers := whole.family.class_weights) is not None:
            # As in scikit-learn, they come from all the rows, and weigh the scores too.
            labels, classes = (
                np.asarray(whole.family.classes),
                np.asarray(whole.given_family.classes),
            )
            class_weights = np.zeros(len(classes))
            class_weights[np.searchsorted(classes, labels)] = multipliers
            fixed = dict(zip(classes.tolist(), class_weights, strict=True))
            whole.given_family = shallow_copy(whole.given_family)
            whole.given_family.class_weight = fixed
        self.occupied = whole.occupied()
        if self.occupied is not None:
            self.unit = self.whole.take_columns(self.occupied)
        layout = self.data.columns.layout
        asked = scoring, "raise", getattr(owner, "pos_label", None)
        self.validator = CrossValidator(self.unit.given, self.unit.given_family, layout, *asked)
        self.validator.class_weights = class_weights
        self.ratios: list[float] = []
        self.trials: list[Trials] = []

    def widened(self, coef: Floats) -> Floats:
        return self.paths(coef).whole(coef)  # type: ignore[no-any-return]

    def paths(self, coef: Floats, by_fold: Any = None) -> Paths:
        return Paths(self.data.rows.columns, self.occupied, coef, by_fold)

    def scorer_params(self, rows: Array) -> Params:
        if self.score_params is None:
            return {"sample_weight": self.validator.weights_of(rows)}
        return take_params(self.score_params, rows, self.data.rows.count)

    def _foreign_score(self, fit: Coefficients, family: Family, rows: Array) -> float:
        model = copy.copy(self.model)
        model._offsets = self.data.offsets
        model._hold(Coefficients(self.widened(fit.coef), fit.intercept), self.data, family)
        scorer = scorer_for(self.validator.scoring["score"], None)
        X, y = take_rows(self.X, rows), take_rows(self.y, rows)
        return float(call_scorer(scorer, model, X, y, **self.scorer_params(rows)))

    def by_folds(self) -> Attempt:
        validator, model, owner = self.validator, self.model, self.owner
        splits = validator.splits(validator.splitter(owner.cv), self.X, self.y, self.split_params)
        folds = validator.over([splits], lambda s: list(validator.folds(self.unit, s)), False)[0]
        shown = partial(counted, verbose=getattr(owner, "verbose", 0))
        return FoldPaths(
            validator, folds, model._limits() or Limits(), self._foreign_score, shown
        ).attempt

    def run(
        self, attempt: Attempt, name: str, ratios: list[float], depth: Callable[[float], float]
    ) -> None:
        """`name` is the parameter that holds the grid, and `depth` its default ratio of ends."""
        grid = getattr(self.owner, name)
        given = given_strengths(name, grid, inverse=name == "Cs")
        count = parameters.count(name, grid) if given is None and grid is not None else None
        for ratio in ratios:
            unit = self.unit.with_penalty(replace(self.unit.penalty, l1_ratio=ratio))
            default = partial(scaled_strengths, unit, count, depth(ratio))
            strengths = running(default, unit.rows) if given is None else given
            self.trials.append(search(partial(attempt, unit), strengths, grows=given is None))
        self.ratios = ratios
        chosen = strongest_best(np.array([one.scores[one.best] for one in self.trials]))
        self.ratio, self.found = ratios[chosen], self.trials[chosen]
        self.place = self.found.within_one_error() if self.one_se else self.found.best
        self.strength = float(self.found.strengths[self.place])
        spread = running(self.unit.given.spread, self.unit.given)
        self.deviations = self.widened(spread.deviation[: self.unit.rows.columns])
        if given is not None:
            best = float(self.found.strengths[self.found.best])
            warn_if_on_edge(self.found, name, 1 / best if name == "Cs" and best else best)

    def chosen(self, strength: float | Floats | None = None) -> Problem:
        """On all the rows and columns, with the best penalty or another, maybe for each target."""
        penalty = replace(self.whole.penalty, l1_ratio=self.ratio)
        if isinstance(strength, np.ndarray):
            return self.whole.with_penalty(replace(penalty, by_target=strength))
        return self.whole.with_penalty(
            replace(penalty, strength=self.strength if strength is None else strength)
        )


def fit[Tuned: BaseEstimator](
    self: Tuned,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    offset: Any = None,
    exposure: Any = None,
    **params: Any,
) -> Tuned:
    """Choose the penalty by cross-validation, then fit on all rows with it.

    A row of weight k counts as k copies of it, which are held out together. `groups` goes to
    the splitter, and `params` wherever scikit-learn's metadata routing sends it. `offset` and
    `exposure` are as for a model that is not tuned.
    """
    own = {"sample_weight": sample_weight, "groups": groups, "offset": offset, "exposure": exposure}
    self._tune(X, y, params | own)
    return self


def by_ratio(arrays: list[Any]) -> Array:
    """Stack the ratios' arrays. Grids that grew less are padded with NaN."""
    most = max(array.shape[-1] for array in arrays)
    if all(array.shape[-1] == most for array in arrays):
        return np.array(arrays)
    padding = [[(0, 0)] * (array.ndim - 1) + [(0, most - array.shape[-1])] for array in arrays]
    pairs = zip(arrays, padding, strict=True)
    return np.array([np.pad(array * 1.0, pad, constant_values=np.nan) for array, pad in pairs])
