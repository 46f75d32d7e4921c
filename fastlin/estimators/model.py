"""What linear models share: intake, predictions and the cost."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastlin.arrays import Array, Floats
from fastlin.data.block import Block
from fastlin.data.design import Design
from fastlin.data.intake.features import Encoding, numbered_layout, split_target
from fastlin.data.intake.frames import require_same_order
from fastlin.data.intake.values import NO_WEIGHT, read_weights
from fastlin.data.partitioned import survey
from fastlin.data.source import Part, Source, is_dask, map_rows
from fastlin.data.storage.dense import prediction_width
from fastlin.estimators import parameters
from fastlin.estimators.base import Estimator, Fitted
from fastlin.solvers.problem import Line, Objective, Solution, solving, with_intercepts
from fastlin.solvers.squares.routes import LARGEST_SPARSE_MATRIX
from fastlin.summary.inference import Request, summarise
from fastlin.summary.table import Summary


def _outputs(design: Design, fitted: Fitted) -> int:
    """The number of scores a row: one for two classes."""
    classes = len(fitted.get("classes_", ()))
    return classes if classes > 2 else design.targets


class LinearModel(Estimator):
    fit_intercept: bool
    scaling: str | None
    ordinal: Any
    unseen: str
    missing: str
    positive: bool
    warm_start: bool
    coef_: Floats
    intercept_: Any
    _l2: Floats  # the penalty on each squared coefficient, in the user's units
    _l1: Floats | float  # and that on each one's size
    _private_state = (*Estimator._private_state, "_l2", "_l1", "_class_weights")
    _penalty_is_mean = False  # whether the penalty is added to the mean loss, not to the sum
    _is_part = False  # set while fitting a fold, which cannot show that a column is an identifier
    _gains_from_a_start = False  # whether a nearby solution saves work, and changes no answer

    def _read_targets(self, design: Block, y: Any, fitted: Fitted) -> Block:
        """Training rows with their y. What y alone tells about the model goes into `fitted`."""
        raise NotImplementedError

    def _match_targets(self, design: Block, y: Any) -> Block:
        """New rows with their y, as the fitted model understands it."""
        raise NotImplementedError

    def _loss(self, outputs: int) -> int:
        raise NotImplementedError

    def _shaped(self, line: Line, fitted: Fitted) -> tuple[Floats, Any]:
        """`coef_` and `intercept_` in the shapes that scikit-learn gives them."""
        return line.coef, line.intercept

    def _unseen_allowed(self) -> bool:
        return parameters.choice("unseen", self.unseen, ("error", "average")) == "average"

    def _weigh(self, design: Design, fitted: Fitted) -> Design:
        """The rows as the objective counts them."""
        return design

    def _fits_on_moments(self, design: Design) -> bool:
        """Whether a fit needs little more than the moments of these rows."""
        return False

    def _solve(
        self, design: Design, fitted: Fitted, warm: Line | None
    ) -> tuple[Objective, Solution]:
        """Run the solver. What it tells besides the coefficients goes into `fitted`."""
        raise NotImplementedError

    def _encoding(self) -> Encoding:
        self._unseen_allowed()
        fill = parameters.choice("missing", self.missing, ("error", "mean")) == "mean"
        return Encoding(parameters.orders(self.ordinal), fill, whole=not self._is_part)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, Fitted]:
        X, y = split_target(X, y)
        if is_dask(X):
            return self._read_partitions(X, y, sample_weight)
        design, fitted = self._new_features(X, sample_weight, self._encoding())
        return self._read_targets(design, y, fitted), fitted

    def _read_partitions(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, Fitted]:
        source = Source.of(X, y, sample_weight)
        local = clone(self)
        source.verbose = bool(getattr(self, "verbose", False))
        reader, fitted = self._new_reader(X, source, self._encoding())

        def read(part: Part) -> tuple[Block, Fitted]:
            found: Fitted = {}
            return local._read_targets(reader(part), part[1], found), found

        width = len(reader.layout.owners) if reader.layout else reader.count
        moments = not is_classifier(self) and width <= LARGEST_SPARSE_MATRIX
        summary = self.scaling not in (None, "zscore" if moments else None) or hasattr(self, "cv")
        design, found = survey(source, read, moments, summary, sample=is_classifier(self))
        if not design.total_weight():
            raise ValueError(NO_WEIGHT)
        return design, fitted | found

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Design, Fitted]:
        design, fitted = self._read(X, y, sample_weight)
        return self._weigh(design, fitted), fitted

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the optimum. For a table, y may be the name of one of its columns.

        A row of weight k counts as k copies of it.
        """
        design, fitted = self._training_data(X, y, sample_weight)
        warm = self._warm_line(design, fitted)
        with solving(design.rows * (design.columns * _outputs(design, fitted)) ** 2):
            objective, solution = self._solve(design, fitted, warm)
        self._finish(design, objective, solution, fitted)
        return self

    def _scoring_data(self, X: Any, y: Any, sample_weight: Any, training: bool = False) -> Design:
        """Rows to judge the model on; if `training`, the ones that it was fitted on."""
        X, y = split_target(X, y)
        if is_dask(X):
            reader = self._known_reader(self._unseen_allowed())
            local = self._for_workers()
            source = Source.of(X, y, sample_weight)
            return survey(
                source,
                lambda part: (local._match_targets(reader(part), part[1]), {}),
                training,
                False,
                False,
            )[0]
        require_same_order(X, sample_weight, "sample_weight")
        # Training rows of no weight may hold levels that the model does not know.
        design = self._known_features(
            X, self._unseen_allowed() or (training and sample_weight is not None), training
        )
        design.weights = read_weights(sample_weight, design.rows)
        return self._match_targets(design, y)

    def _objective(self, design: Design, fitted: Fitted, l2: float, l1: float = 0.0) -> Objective:
        outputs = _outputs(design, fitted)
        given = getattr(self, "penalty_factor", None)
        factors = parameters.penalty_factors(given, fitted["_layout"], design.columns)
        return Objective(
            self._loss(outputs),
            outputs,
            l2 * factors,
            parameters.choice("scaling", self.scaling, parameters.SCALINGS),
            parameters.flag("fit_intercept", self.fit_intercept),
            l1 * factors if l1 and factors.any() else None,
            parameters.flag("positive", getattr(self, "positive", False)),
            fitted["_layout"].levels() if fitted["_layout"] else (),
        )

    def _penalised(
        self, design: Design, fitted: Fitted, strength: float, ratio: float
    ) -> Objective:
        """The objective whose penalty has this strength, and this share of L1."""
        strength *= design.total_weight() if self._penalty_is_mean else 1.0
        return self._objective(design, fitted, strength * (1 - ratio), strength * ratio)

    def _warm_line(self, design: Design, fitted: Fitted) -> Line | None:
        """The previous fit, if `warm_start` asks for it. A new level starts from zero."""
        if not (
            parameters.flag("warm_start", getattr(self, "warm_start", False))
            and hasattr(self, "coef_")
        ):
            return None
        line = self._line()
        old = self._layout
        new = fitted["_layout"]
        same_columns = True
        if old and new and old.named == new.named:
            same_columns = set(old.names) == set(new.names)
            place = {name: j for j, name in enumerate(old.coefficient_names)}
            padded = with_intercepts(line.coef, np.zeros(1))
            line.coef = padded.take([place.get(name, -1) for name in new.coefficient_names], axis=1)
        same_classes = np.array_equal(fitted.get("classes_", ()), getattr(self, "classes_", ()))
        if not (
            same_columns
            and same_classes
            and line.coef.shape == (_outputs(design, fitted), design.columns)
        ):
            raise ValueError(
                "warm_start needs the columns and classes of the previous fit. "
                "Set warm_start=False to fit other data."
            )
        return Line(line.coef, line.intercept * bool(self.fit_intercept))

    def _finish(
        self, design: Design, objective: Objective, solution: Solution, fitted: Fitted
    ) -> None:
        if not math.isfinite(
            sum(solution.line.intercept.tolist(), float(solution.line.coef.sum()))
        ):
            raise ValueError("The coefficients overflow. Change the units of X or y.")
        if solution.warning:
            warnings.warn(solution.warning, ConvergenceWarning, stacklevel=3)
        fitted["coef_"], fitted["intercept_"] = self._shaped(solution.line, fitted)
        unit = solution.scale / design.total_weight() if self._penalty_is_mean else solution.scale
        fitted["_l2"] = objective.l2 * unit * solution.scale
        fitted["_l1"] = 0.0 if objective.l1 is None else objective.l1 * unit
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "mean"
        return tags
