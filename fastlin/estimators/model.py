"""What linear models share: intake, predictions and the cost."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from fastlin.arrays import Array, Floats
from fastlin.data import labels
from fastlin.data.design import Design
from fastlin.data.intake import read_column, read_targets, read_weights
from fastlin.estimators import parameters
from fastlin.estimators.base import Estimator
from fastlin.solvers.problem import Line, Objective, Solution
from fastlin_ext import codes

Fitted = dict[str, Any]
"""Attributes that a fit has found so far. They are set together, once nothing can fail."""


class LinearModel(Estimator):
    fit_intercept: bool
    scaling: str | None
    warm_start: bool
    coef_: Floats
    intercept_: Any
    _l2: Floats  # the penalty on each squared coefficient, in the user's units

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, Fitted]:
        """The rows to fit, and what the targets alone tell about the model."""
        raise NotImplementedError

    def _scoring_data(self, X: Any, y: Any, sample_weight: Any) -> Design:
        raise NotImplementedError

    def _loss(self, outputs: int) -> int:
        raise NotImplementedError

    def _shaped(self, line: Line, fitted: Fitted) -> tuple[Floats, Any]:
        """`coef_` and `intercept_` in the shapes that scikit-learn gives them."""
        return line.coef, line.intercept

    def _objective(self, design: Design, fitted: Fitted, l2: float) -> Objective:
        classes = len(fitted.get("classes_", ()))
        outputs = classes if classes > 2 else design.targets
        return Objective(
            self._loss(outputs),
            outputs,
            l2 * parameters.penalty_factors(getattr(self, "penalty_factor", None), design.columns),
            parameters.choice("scaling", self.scaling, parameters.SCALINGS),
            parameters.flag("fit_intercept", self.fit_intercept),
        )

    def _warm_line(self, design: Design, objective: Objective, fitted: Fitted) -> Line | None:
        """The previous fit, if `warm_start` asks for it."""
        if not (parameters.flag("warm_start", self.warm_start) and hasattr(self, "coef_")):
            return None
        names = getattr(self, "feature_names_in_", None)
        line = self._line()
        if (
            line.coef.shape != (objective.outputs, design.columns)
            or not np.array_equal(fitted.get("classes_", ()), getattr(self, "classes_", ()))
            or (design.names and names is not None and set(design.names) != set(names))
        ):
            raise ValueError(
                "warm_start needs the columns and classes of the previous fit. "
                "Set warm_start=False to fit other data."
            )
        if design.names and names is not None:
            place = {name: j for j, name in enumerate(names)}
            line.coef = line.coef.take([place[name] for name in design.names], axis=1)
        return Line(line.coef, line.intercept * objective.fit_intercept)

    def _finish(
        self, design: Design, objective: Objective, solution: Solution, fitted: Fitted
    ) -> None:
        if solution.warning:
            warnings.warn(solution.warning, ConvergenceWarning, stacklevel=3)
        fitted["coef_"], fitted["intercept_"] = self._shaped(solution.line, fitted)
        fitted["_l2"] = objective.l2 * solution.scale * solution.scale
        self._commit(design, fitted)

    def _line(self) -> Line:
        """The fitted coefficients. Users may have replaced them, and kernels check nothing."""
        coef = np.ascontiguousarray(self.coef_, np.float64)
        intercept = np.array(self.intercept_, np.float64, ndmin=1)
        if coef.ndim == 1:
            coef = coef[None]
        if coef.shape[1:] != (self.n_features_in_,) or intercept.shape != coef.shape[:1]:
            if coef.shape[1:] != (self.n_features_in_,) or intercept.size != 1 or not coef.size:
                raise ValueError(
                    f"coef_ has shape {np.shape(self.coef_)} and intercept_ {intercept.shape}, "
                    f"which do not describe a model of {self.n_features_in_} features."
                )
            intercept = np.full(len(coef), intercept.item())
        return Line(coef, intercept)

    def _predict(self, X: Any, kind: int) -> Floats:
        design = self._known_features(X)
        line = self._line()
        return design.predict(kind, line.coef, line.intercept)

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The objective that this model minimises, penalty included, on the given rows."""
        design = self._scoring_data(X, y, sample_weight)
        line = self._line()
        loss, shift = self._loss(len(line.coef)), design.typical_values()
        if loss != codes.SQUARED:
            shift[-1] = 0.0
        total = design.loss(loss, shift, line.at(shift))
        if not math.isfinite(total):
            design.require_finite()
        return (
            total + 0.5 * float(np.sum(self._l2 * line.coef * line.coef))
        ) / design.total_weight()


class Regressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _several_targets = False
    _keeps_one_column = False  # whether y of shape (m, 1) gives coef_ two dimensions

    def _with_targets(self, features: Design, y: Any, sample_weight: Any) -> tuple[Design, bool]:
        targets = read_targets(y, features.rows, self._several_targets)
        features.y = targets[:, None] if targets.ndim == 1 else targets
        features.weights = read_weights(sample_weight, features.rows)
        return features, targets.ndim == 1

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, Fitted]:
        design, flat = self._with_targets(self._new_features(X), y, sample_weight)
        return design, {"_flat": flat}

    def _scoring_data(self, X: Any, y: Any, sample_weight: Any) -> Design:
        design = self._with_targets(self._known_features(X), y, sample_weight)[0]
        if design.targets != (outputs := len(self._line().coef)):
            raise ValueError(f"y has {design.targets} targets, but the model has {outputs}.")
        return design

    def _loss(self, outputs: int) -> int:
        return codes.SQUARED

    def _shaped(self, line: Line, fitted: Fitted) -> tuple[Floats, Any]:
        flat = fitted.pop("_flat")
        single = flat or (len(line.coef) == 1 and not self._keeps_one_column)
        intercept = line.intercept[0] if flat else line.intercept
        return line.coef[0] if single else line.coef, intercept if self.fit_intercept else 0.0

    def predict(self, X: Any) -> Floats:
        """X @ coef_ + intercept_, as float64."""
        scores = self._predict(X, codes.SCORES)
        return scores.ravel() if np.ndim(self.coef_) == 1 else scores


class Classifier(ClassifierMixin, LinearModel):  # type: ignore[misc]
    class_weight: Any
    classes_: Array
    _class_weights: Floats | None

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, Fitted]:
        design = self._new_features(X)
        column = read_column(y, design.rows)
        design.weights = read_weights(sample_weight, design.rows)
        classes, numbers = labels.find_classes(column, design.weights)
        multipliers = None
        if self.class_weight is not None:
            if not isinstance(self.class_weight, Mapping) and self.class_weight != "balanced":
                parameters.refuse("class_weight", "None, 'balanced' or a dict", self.class_weight)
            totals = labels.class_totals(numbers, design.weights, len(classes))
            multipliers = labels.class_weights(self.class_weight, classes, totals)
        fitted = {"classes_": classes, "_class_weights": multipliers}
        return _labelled(design, numbers, multipliers), fitted

    def _scoring_data(self, X: Any, y: Any, sample_weight: Any) -> Design:
        design = self._known_features(X)
        design.weights = read_weights(sample_weight, design.rows)
        numbers = labels.known_classes(read_column(y, design.rows), self.classes_, design.weights)
        return _labelled(design, numbers, self._class_weights)

    def _loss(self, outputs: int) -> int:
        return codes.LOGISTIC if outputs == 1 else codes.SOFTMAX

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second class or, with more than two, a score for each class."""
        scores = self._predict(X, codes.SCORES)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        scores = self.decision_function(X)
        places = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(places)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self._predict(X, codes.PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, accurate even where it rounds to 0 or 1."""
        return self._predict(X, codes.LOG_PROBABILITIES)


def _labelled(design: Design, numbers: Array, multipliers: Floats | None) -> Design:
    design.y = numbers[:, None]
    if multipliers is None:
        return design
    return design.weighted_by(multipliers[labels.as_indices(numbers)])
