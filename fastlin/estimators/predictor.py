"""What a fitted linear model does: predictions, the cost and the coefficient table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.intake.features import numbered_layout, split_target
from fastlin.data.intake.frames import require_same_order
from fastlin.data.intake.values import read_weights
from fastlin.data.memory import MemoryRows
from fastlin.data.partitioned import survey
from fastlin.data.rows import Rows
from fastlin.data.source import Part, Source, is_dask, map_rows
from fastlin.estimators import parameters
from fastlin.estimators.base import Estimator, Fitted
from fastlin.inference.summarise import Request, summarise
from fastlin.inference.table import Summary
from fastlin.matrix.dense import prediction_width
from fastlin.solvers.problem import Coefficients, solving


class Predictor(Estimator):
    fit_intercept: bool
    unseen: str
    coef_: Floats
    intercept_: Any
    _l2: Floats  # the penalty on each squared coefficient, in the user's units
    _l1: Floats | float  # and that on each one's size
    _private_state = (*Estimator._private_state, "_l2", "_l1", "_class_weights")
    _penalty_is_mean = False  # whether the penalty is added to the mean loss, not to the sum

    def _match_targets(self, design: MemoryRows, y: Any) -> MemoryRows:
        """New rows with their y, as the fitted model understands it."""
        raise NotImplementedError

    def _loss(self, outputs: int) -> int:
        raise NotImplementedError

    def _unseen_allowed(self) -> bool:
        return parameters.choice("unseen", self.unseen, ("error", "average")) == "average"

    def _scoring_data(self, X: Any, y: Any, sample_weight: Any, training: bool = False) -> Rows:
        """Rows to judge the model on; if `training`, the ones that it was fitted on."""
        X, y = split_target(X, y)
        if is_dask(X):
            reader = self._known_reader(self._unseen_allowed())
            local = self._for_workers()
            source = Source.of(X, y, sample_weight)

            def read(part: Part) -> tuple[MemoryRows, Fitted]:
                return local._match_targets(reader(part), part[1]), {}

            return survey(source, read, moments=training, summary=False, sample=False)[0]
        require_same_order(X, sample_weight, "sample_weight")
        # Training rows of no weight may hold levels that the model does not know.
        design = self._known_features(
            X, self._unseen_allowed() or (training and sample_weight is not None), training
        )
        design.weights = read_weights(sample_weight, design.rows)
        return self._match_targets(design, y)

    def _line(self) -> Coefficients:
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
        return Coefficients(coef, intercept)

    def _line_for(self, design: Rows) -> Coefficients:
        """The same, with coefficients for levels never seen if these rows have any."""
        line = self._line()
        if self._layout and design.columns > line.coef.shape[1]:
            line.coef = self._layout.with_average_levels(line.coef)
        return line

    def _require_consistent(self) -> None:
        super()._require_consistent()
        line = self._line()
        classes = len(getattr(self, "classes_", ()))
        if classes and len(line.coef) != (classes if classes > 2 else classes - 1):
            raise ValueError("its coefficients do not match its classes")
        if (
            not np.isfinite(line.coef * (self._l1 + self._l2)).all()
            or not np.isfinite(line.intercept).all()
        ):
            raise ValueError("its coefficients are not finite")

    def _predict(self, X: Any, kind: int, finish: Callable[[Floats], Array] = np.asarray) -> Any:
        """`finish` of a row of predictions for each row. It must be free to travel to a worker."""
        if type(X) is not np.ndarray and is_dask(X):
            self._require_fitted()
            if not hasattr(X, "columns") and X.ndim == 2:  # a wrong width shows at once
                self._known_features(np.zeros((1, X.shape[1])))
            example = finish(np.empty((0, prediction_width(kind, len(self._line().coef)))))
            return map_rows(
                X, partial(self._for_workers()._predict, kind=kind, finish=finish), example
            )
        design = self._known_features(X, self.unseen == "average")
        line = self._line_for(design)
        return finish(design.predict(kind, line.coef, line.intercept))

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
        line = self._line_for(design)
        coef = self._line().coef
        total = design.loss_of(self._loss(len(coef)), line.coef, line.intercept)
        penalty = float(np.sum(np.abs(coef) * (self._l1 + 0.5 * self._l2 * np.abs(coef))))
        weight = design.total_weight()
        return total / weight + (penalty if self._penalty_is_mean else penalty / weight)

    def _obstacle(self) -> str | None:
        """Why p-values of this fit would mislead, and how to get real ones."""
        if np.any(self._l2) or np.any(self._l1):
            plain = (
                "LogisticRegression(C=np.inf)"
                if hasattr(self, "classes_")
                else "LinearRegression()"
            )
            return f"No p-values: a penalty biases the estimates. For real ones, fit {plain}."
        if getattr(self, "_class_weights", None) is not None:
            return (
                "No p-values: class weights distort the likelihood. For real ones, fit without "
                "class_weight."
            )
        if getattr(self, "positive", False) and not np.all(self.coef_):
            return (
                "No p-values: positive=True holds coefficients at zero. For real ones, fit "
                "without it."
            )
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
            What `sample_weight` means: copies of a row, or 1 / its chance of being drawn.
        errors : "classical", "HC0", "HC1" or "HC3"
            The default is classical errors, or HC1 for sampling weights.
        level : float
            The confidence of the intervals.
        """
        if sample_weight is not None and weights is None:
            raise ValueError(
                "Say what sample_weight means, as the errors differ: weights='counts' if a row "
                "stands for that many identical rows, or weights='sampling' for survey weights."
            )
        sampled = parameters.choice("weights", weights, (None, "counts", "sampling")) == "sampling"
        errors = parameters.choice(
            "errors", errors, (None, "HC0", "HC1", "HC3", *["classical"] * (not sampled))
        )
        level = parameters.number("level", level, positive=True, most=1 - 1e-12)
        design = self._scoring_data(X, y, sample_weight, training=True)
        line = self._line()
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
