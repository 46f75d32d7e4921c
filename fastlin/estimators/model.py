"""The steps of a fit that all linear models share: intake, the objective, and the result."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from fastlin.arrays import Floats
from fastlin.data.intake.features import Encoding, split_target
from fastlin.data.intake.values import NO_WEIGHT
from fastlin.data.memory import MemoryRows
from fastlin.data.partitioned import survey
from fastlin.data.rows import Rows
from fastlin.data.source import Part, Source, is_dask
from fastlin.estimators import parameters
from fastlin.estimators.base import Fitted
from fastlin.estimators.predictor import Predictor
from fastlin.solvers.problem import Coefficients, Objective, Solution, solving, with_intercepts
from fastlin.solvers.squares.routes import LARGEST_SPARSE_MATRIX


def _outputs(design: Rows, fitted: Fitted) -> int:
    """The number of scores a row: one for two classes."""
    classes = len(fitted.get("classes_", ()))
    return classes if classes > 2 else design.targets


class LinearModel(Predictor):
    scaling: str | None
    ordinal: Any
    missing: str
    positive: bool
    warm_start: bool
    _is_part = False  # set while fitting a fold, which cannot show that a column is an identifier
    _gains_from_a_start = False  # whether a nearby solution saves work, and changes no answer

    def _read_targets(self, design: MemoryRows, y: Any, fitted: Fitted) -> MemoryRows:
        """Training rows with their y. What y alone tells about the model goes into `fitted`."""
        raise NotImplementedError

    def _shaped(self, line: Coefficients, fitted: Fitted) -> tuple[Floats, Any]:
        """`coef_` and `intercept_` in the shapes that scikit-learn gives them."""
        return line.coef, line.intercept

    def _weigh(self, design: Rows, fitted: Fitted) -> Rows:
        """The rows as the objective counts them."""
        return design

    def _fits_on_moments(self, design: Rows) -> bool:
        """Whether a fit needs little more than the moments of these rows."""
        return False

    def _solve(
        self, design: Rows, fitted: Fitted, warm: Coefficients | None
    ) -> tuple[Objective, Solution]:
        """Run the solver. What it tells besides the coefficients goes into `fitted`."""
        raise NotImplementedError

    def _encoding(self) -> Encoding:
        self._unseen_allowed()
        fill = parameters.choice("missing", self.missing, ("error", "mean")) == "mean"
        return Encoding(parameters.orders(self.ordinal), fill, whole=not self._is_part)

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Fitted]:
        X, y = split_target(X, y)
        if is_dask(X):
            return self._read_partitions(X, y, sample_weight)
        design, fitted = self._new_features(X, sample_weight, self._encoding())
        return self._read_targets(design, y, fitted), fitted

    def _read_partitions(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Fitted]:
        source = Source.of(X, y, sample_weight)
        local = clone(self)
        source.verbose = bool(getattr(self, "verbose", False))
        reader, fitted = self._new_reader(X, source, self._encoding())

        def read(part: Part) -> tuple[MemoryRows, Fitted]:
            found: Fitted = {}
            return local._read_targets(reader(part), part[1], found), found

        width = len(reader.layout.owners) if reader.layout else reader.count
        moments = not is_classifier(self) and width <= LARGEST_SPARSE_MATRIX
        summary = self.scaling not in (None, "zscore" if moments else None) or hasattr(self, "cv")
        design, found = survey(source, read, moments, summary, sample=is_classifier(self))
        if not design.total_weight():
            raise ValueError(NO_WEIGHT)
        return design, fitted | found

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Fitted]:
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

    def _objective(self, design: Rows, fitted: Fitted, l2: float, l1: float = 0.0) -> Objective:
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

    def _penalised(self, design: Rows, fitted: Fitted, strength: float, ratio: float) -> Objective:
        """The objective whose penalty has this strength, and this share of L1."""
        strength *= design.total_weight() if self._penalty_is_mean else 1.0
        return self._objective(design, fitted, strength * (1 - ratio), strength * ratio)

    def _warm_line(self, design: Rows, fitted: Fitted) -> Coefficients | None:
        """The previous fit, if `warm_start` asks for it. A new level starts from zero."""
        asked = parameters.flag("warm_start", getattr(self, "warm_start", False))
        if not (asked and hasattr(self, "coef_")):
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
        same_shape = line.coef.shape == (_outputs(design, fitted), design.columns)
        if not (same_columns and same_classes and same_shape):
            raise ValueError(
                "warm_start needs the columns and classes of the previous fit. "
                "Set warm_start=False to fit other data."
            )
        return Coefficients(line.coef, line.intercept * bool(self.fit_intercept))

    def _finish(
        self, design: Rows, objective: Objective, solution: Solution, fitted: Fitted
    ) -> None:
        line = solution.line
        if not math.isfinite(sum(line.intercept.tolist(), float(line.coef.sum()))):
            raise ValueError("The coefficients overflow. Change the units of X or y.")
        if solution.warning:
            warnings.warn(solution.warning, ConvergenceWarning, stacklevel=3)
        fitted["coef_"], fitted["intercept_"] = self._shaped(line, fitted)
        unit = solution.scale / design.total_weight() if self._penalty_is_mean else solution.scale
        fitted["_l2"] = objective.l2 * unit * solution.scale
        fitted["_l1"] = 0.0 if objective.l1 is None else objective.l1 * unit
        self._commit(fitted)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "mean"
        return tags
