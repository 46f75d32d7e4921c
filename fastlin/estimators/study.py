"""A model and its data, ready for cross-validation: as a problem if possible, or by refits."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fastlin.arrays import Array, Floats, shallow_copy
from fastlin.data.intake.features import part_of_a_table, split_target
from fastlin.data.intake.offsets import NAMES
from fastlin.estimators.base import NOT_GIVEN, Given, LinearModel
from fastlin.estimators.foreign import positive_label, scorer_for, take_params, take_rows
from fastlin.estimators.handover import model_in
from fastlin.selection.folds import Fold
from fastlin.selection.scoring import call_scorer
from fastlin.selection.splitters import Params, Split, takes_groups
from fastlin.selection.validator import CrossValidator, Fitted
from fastlin.solvers.solution import Coefficients


def _offsets(params: Params) -> Given:
    return params.get("offset"), params.get("exposure")


class Study:
    def __init__(self, model: LinearModel, asked: Params, refit: bool = False) -> None:
        """`asked` holds the arguments of `cross_validate`, or of one of its kin."""
        self.params, (self.X, self.y) = (
            dict(asked["params"] or {}),
            split_target(asked["X"], asked["y"]),
        )
        self.groups, weights = asked["groups"], self.params.pop("sample_weight", None)
        if self.groups is not None and takes_groups(getattr(model, "cv", None)):
            self.params.setdefault("groups", self.groups)
        reader = model_in(model)
        own = [name for name in NAMES if name in self.params and has_fit_parameter(reader, name)]
        given = reader._given(*_offsets(self.params)) if own else NOT_GIVEN
        self.data = data = reader._read(self.X, self.y, weights, given)
        scoring = reader._own_scoring() if asked.get("scoring") is None else asked["scoring"]
        self.validator = CrossValidator(
            data.rows,
            reader._family(data),
            data.columns.layout,
            scoring,
            asked.get("error_score", "raise"),
            positive_label(model, asked.get("pos_label")),
        )
        self.splitter = self.validator.splitter(asked["cv"])
        foreign = len(self.params) > len(own) or not all(self.validator.scores.values())
        self.in_place = not (refit or foreign or hasattr(model, "cv"))
        if not (self.in_place or data.rows.at_hand):
            raise ValueError(
                "On Dask input, use a named score, a model that is not tuned, and no "
                "return_estimator."
            )

    def splits(self) -> Iterator[Split]:
        return self.validator.splits(self.splitter, self.X, self.y, {"groups": self.groups})

    def folds(self, model: LinearModel, splits: Iterable[Split]) -> Iterator[Fold]:
        try:
            problem = model._problem(self.data) if self.in_place else None
        except ValueError:  # each fold will report it
            problem = None
        return self.validator.folds(problem, splits)

    def warm_start(self, model: LinearModel) -> Coefficients | None:
        """The fit on all rows. Each fold's optimum is near it, and does not depend on its start."""
        if not (self.in_place and model._gains_from_a_start):
            return None
        solution = model._solve(model._problem(self.data), None)
        return solution.coefficients if solution.certificate.holds else None

    def fitter(
        self, model: LinearModel, start: Coefficients | None = None
    ) -> Callable[[Fold], Fitted]:
        if self.in_place:
            return lambda fold: self.validator.solved(
                model._problem(self.data), model._solve, fold, start
            )
        return lambda fold: self._refit(model, fold)

    def _rows(self, rows: Array) -> tuple[Any, Any, Floats | None, Params]:
        params = take_params(self.params, rows, self.data.rows.count)
        X, y = take_rows(self.X, rows), take_rows(self.y, rows)
        return X, y, self.validator.weights_of(rows), params

    def _refit(self, model: LinearModel, fold: Fold) -> Fitted:
        *data, params = self._rows(fold.train_rows)
        with part_of_a_table():
            estimator = clone(model).fit(*data, **params)
        best = getattr(estimator, "best_estimator_", estimator)
        lenient, validator = shallow_copy(best).set_params(unseen="average"), self.validator
        family = best._fitted_family()

        def predictions(kind: int, rows: Array) -> Any:
            X, _, _, params = self._rows(rows)
            return lenient._predict(X, kind, given=_offsets(params))

        def scorer(name: str, rows: Array) -> Any:
            own, weights = validator.scores[name], validator.weights_of(rows)
            if own and own.needs != "loss":
                guess = predictions(
                    own.kind(family if family.classes is None else validator.family), rows
                )
                known = validator.known_classes(family.classes)
                return own(validator.truth[rows], guess, weights, validator.classes, known)
            X, y, _, params = self._rows(rows)
            if not own:
                foreign = scorer_for(validator.scoring[name], None)
                return call_scorer(foreign, lenient, X, y, sample_weight=weights)
            tested = lenient._scoring_rows(X, y, weights, _offsets(params))
            return own.sign * own.metric(family, tested, lenient._loss_on(tested))

        return Fitted(scorer, predictions, family.classes, estimator)
