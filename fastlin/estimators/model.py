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
from fastlin.data.features import Encoding, numbered_layout, split_target
from fastlin.data.frames import is_declared, require_same_order
from fastlin.data.intake import read_column, read_targets, read_weights
from fastlin.estimators import parameters
from fastlin.estimators.base import Estimator, Fitted
from fastlin.solvers.problem import Line, Objective, Solution, solving, with_intercepts
from fastlin.summary.inference import Request, summarise
from fastlin.summary.table import Summary
from fastlin_ext import codes


class LinearModel(Estimator):
    fit_intercept: bool
    scaling: str | None
    ordinal: Any
    unseen: str
    missing: str
    warm_start: bool
    coef_: Floats
    intercept_: Any
    _l2: Floats  # the penalty on each squared coefficient, in the user's units
    _private_state = (*Estimator._private_state, "_l2", "_class_weights")

    def _read_targets(self, design: Design, y: Any, fitted: Fitted) -> Design:
        """Training rows with their y. What y alone tells about the model goes into `fitted`."""
        raise NotImplementedError

    def _match_targets(self, design: Design, y: Any) -> Design:
        """New rows with their y, as the fitted model understands it."""
        raise NotImplementedError

    def _loss(self, outputs: int) -> int:
        raise NotImplementedError

    def _shaped(self, line: Line, fitted: Fitted) -> tuple[Floats, Any]:
        """`coef_` and `intercept_` in the shapes that scikit-learn gives them."""
        return line.coef, line.intercept

    def _unseen_allowed(self) -> bool:
        return parameters.choice("unseen", self.unseen, ("error", "average")) == "average"

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, whole: bool = True
    ) -> tuple[Design, Fitted]:
        self._unseen_allowed()
        fill = parameters.choice("missing", self.missing, ("error", "mean")) == "mean"
        X, y = split_target(X, y)
        design, fitted = self._new_features(
            X, sample_weight, Encoding(parameters.orders(self.ordinal), fill, whole=whole)
        )
        return self._read_targets(design, y, fitted), fitted

    def _scoring_data(self, X: Any, y: Any, sample_weight: Any, training: bool = False) -> Design:
        """Rows to judge the model on; if `training`, the ones that it was fitted on."""
        X, y = split_target(X, y)
        require_same_order(X, sample_weight, "sample_weight")
        # Training rows of no weight may hold levels that the model does not know.
        design = self._known_features(
            X, self._unseen_allowed() or (training and sample_weight is not None), training
        )
        design.weights = read_weights(sample_weight, design.rows)
        return self._match_targets(design, y)

    def _objective(self, design: Design, fitted: Fitted, l2: float) -> Objective:
        classes = len(fitted.get("classes_", ()))
        outputs = classes if classes > 2 else design.targets
        factors = getattr(self, "penalty_factor", None)
        return Objective(
            self._loss(outputs),
            outputs,
            l2 * parameters.penalty_factors(factors, fitted["_layout"], design.columns),
            parameters.choice("scaling", self.scaling, parameters.SCALINGS),
            parameters.flag("fit_intercept", self.fit_intercept),
        )

    def _warm_line(self, design: Design, objective: Objective, fitted: Fitted) -> Line | None:
        """The previous fit, if `warm_start` asks for it. A new level starts from zero."""
        if not (parameters.flag("warm_start", self.warm_start) and hasattr(self, "coef_")):
            return None
        line, old, new = self._line(), self._layout, fitted["_layout"]
        same_columns = True
        if old and new and old.named == new.named:
            same_columns = set(old.names) == set(new.names)
            place = {name: j for j, name in enumerate(old.coefficient_names)}
            padded = with_intercepts(line.coef, np.zeros(1))
            line.coef = padded.take([place.get(name, -1) for name in new.coefficient_names], axis=1)
        same_classes = np.array_equal(fitted.get("classes_", ()), getattr(self, "classes_", ()))
        if not (
            same_columns and same_classes and line.coef.shape == (objective.outputs, design.columns)
        ):
            raise ValueError(
                "warm_start needs the columns and classes of the previous fit. "
                "Set warm_start=False to fit other data."
            )
        return Line(line.coef, line.intercept * objective.fit_intercept)

    def _finish(self, objective: Objective, solution: Solution, fitted: Fitted) -> None:
        if not math.isfinite(solution.line.coef.sum() + solution.line.intercept.sum()):
            raise ValueError("The coefficients overflow. Change the units of X or y.")
        if solution.warning:
            warnings.warn(solution.warning, ConvergenceWarning, stacklevel=3)
        fitted["coef_"], fitted["intercept_"] = self._shaped(solution.line, fitted)
        fitted["_l2"] = objective.l2 * solution.scale * solution.scale
        self._commit(fitted)

    def _line(self) -> Line:
        """The fitted coefficients. Users may have replaced them, and kernels check nothing."""
        coef = np.ascontiguousarray(self.coef_, np.float64)
        intercept = np.array(self.intercept_, np.float64, ndmin=1)
        width = len(self._layout.owners) if self._layout else self.n_features_in_
        if coef.ndim == 1:
            coef = coef[None]
        if coef.shape[1:] != (width,) or intercept.shape != coef.shape[:1] or not len(coef):
            if coef.shape[1:] != (width,) or intercept.size != 1 or not len(coef):
                raise ValueError(
                    f"coef_ has shape {np.shape(self.coef_)} and intercept_ {intercept.shape}, "
                    f"which do not describe a model with {width} coefficients for each score."
                )
            intercept = np.full(len(coef), intercept.item())
        return Line(coef, intercept)

    def _line_for(self, design: Design) -> Line:
        """The same, with coefficients for levels never seen if these rows have any."""
        line = self._line()
        if self._layout and design.columns > line.coef.shape[1]:
            line.coef = self._layout.with_average_levels(line.coef)
        return line

    def _require_consistent(self) -> None:
        super()._require_consistent()
        line, classes = self._line(), len(getattr(self, "classes_", ()))
        if classes and len(line.coef) != (classes if classes > 2 else classes - 1):
            raise ValueError("its coefficients do not match its classes")
        if not np.isfinite(line.coef * self._l2).all() or not np.isfinite(line.intercept).all():
            raise ValueError("its coefficients are not finite")

    def _predict(self, X: Any, kind: int) -> Floats:
        design = self._known_features(X, self.unseen == "average")
        line = self._line_for(design)
        return design.predict(kind, line.coef, line.intercept)

    @property
    def coef_names_(self) -> Array:
        """A name for each coefficient: a column's, or "column=level"."""
        self._require_fitted()
        return np.array(
            (self._layout or numbered_layout(self.n_features_in_)).coefficient_names, object
        )

    def cost(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The objective that this model minimises, penalty included, on the given rows."""
        design = self._scoring_data(X, y, sample_weight)
        line, coef = self._line_for(design), self._line().coef
        total = design.loss_of(self._loss(len(coef)), line.coef, line.intercept)
        return (total + 0.5 * float(np.sum(self._l2 * coef * coef))) / design.total_weight()

    def _obstacle(self) -> str | None:
        """Why p-values of this fit would mislead, and how to get real ones."""
        if np.any(self._l2):
            plain = (
                "LogisticRegression(C=np.inf)"
                if hasattr(self, "classes_")
                else "LinearRegression()"
            )
            return f"No p-values: a penalty biases the estimates. For real ones, fit {plain}."
        if getattr(self, "_class_weights", None) is not None:
            return "No p-values: class weights distort the likelihood. For real ones, fit without class_weight."
        if getattr(self, "positive", False) and not np.all(self.coef_):
            return "No p-values: positive=True holds coefficients at zero. For real ones, fit without it."
        return None

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        weights: str | None = None,
        errors: str | None = None,
        level: float = 0.95,
    ) -> Summary:
        """The coefficient table, from the rows that the model was fitted on.

        Parameters
        ----------
        weights : "counts" or "sampling"
            What `sample_weight` means: copies of each row, or the inverse of its chance of being drawn.
        errors : "classical", "HC0", "HC1" or "HC3"
            The default is classical errors, or HC1 for sampling weights.
        level : float
            The confidence of the intervals.
        """
        if sample_weight is not None and weights is None:
            raise ValueError(
                "Say what sample_weight means, as the errors differ: weights='counts' if a row stands "
                "for that many identical rows, or weights='sampling' for survey weights."
            )
        sampled = parameters.choice("weights", weights, (None, "counts", "sampling")) == "sampling"
        errors = parameters.choice(
            "errors", errors, (None, "HC0", "HC1", "HC3", *["classical"] * (not sampled))
        )
        level = parameters.number("level", level, positive=True, most=1 - 1e-12)
        design, line = self._scoring_data(X, y, sample_weight, training=True), self._line()
        classes = self.classes_.tolist() if hasattr(self, "classes_") else None
        request = Request(
            type(self).__name__,
            self._loss(len(line.coef)),
            self._layout or numbered_layout(self.n_features_in_),
            classes,
            self.fit_intercept,
            errors or ("HC1" if sampled else "classical"),
            sampled,
            level,
            getattr(self, "converged_", True),
            self._obstacle(),
        )
        with solving():
            return summarise(design, line, request)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "mean"
        return tags


class Regressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _several_targets = False
    _keeps_one_column = False  # whether y of shape (m, 1) gives coef_ two dimensions

    def _read_targets(self, design: Design, y: Any, fitted: Fitted) -> Design:
        targets = read_targets(y, design.rows, self._several_targets)
        design.y, fitted["_flat"] = targets.reshape(design.rows, -1), targets.ndim == 1
        return design

    def _match_targets(self, design: Design, y: Any) -> Design:
        design = self._read_targets(design, y, {})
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

    def _read_targets(self, design: Design, y: Any, fitted: Fitted) -> Design:
        classes, numbers = labels.find_classes(read_column(y, design.rows), design.weights)
        if classes.dtype.kind in "OU" and not is_declared(y):
            labels.require_one_spelling(classes)
        multipliers, asked = None, self.class_weight
        if asked is not None:
            if not isinstance(asked, Mapping) and not (
                isinstance(asked, str) and asked == "balanced"
            ):
                parameters.refuse("class_weight", "None, 'balanced' or a dict", asked)
            totals = labels.class_totals(numbers, design.weights, len(classes))
            multipliers = labels.class_weights(asked, classes, totals)
            if not multipliers.all():  # a class with no weight is no class
                design = design.weighted_by(multipliers[labels.as_indices(numbers)] > 0)
                kept, numbers = labels.find_classes(numbers, design.weights)
                classes, multipliers = (
                    classes[labels.as_indices(kept)],
                    multipliers[labels.as_indices(kept)],
                )
        fitted |= {"classes_": classes, "_class_weights": multipliers}
        return _labelled(design, numbers, multipliers)

    def _match_targets(self, design: Design, y: Any) -> Design:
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
