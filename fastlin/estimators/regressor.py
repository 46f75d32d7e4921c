"""What regressors share: numeric targets, and their predictions."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from fastlin.arrays import Floats
from fastlin.data.intake.features import split_target
from fastlin.data.intake.values import read_targets
from fastlin.data.memory import MemoryRows
from fastlin.data.source import is_dask
from fastlin.estimators.base import Fitted
from fastlin.estimators.model import LinearModel
from fastlin.matrix.dense import Dense
from fastlin.metrics import r2_score
from fastlin.solvers.problem import Coefficients, solving
from fastlin_ext import codes


class Regressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _several_targets = False
    _keeps_one_column = False  # whether y of shape (m, 1) gives coef_ two dimensions

    def _read_targets(self, design: MemoryRows, y: Any, fitted: Fitted) -> MemoryRows:
        targets = read_targets(y, design.rows, self._several_targets)
        design.y = targets.reshape(design.rows, -1)
        fitted["_flat"] = targets.ndim == 1
        return design

    def _match_targets(self, design: MemoryRows, y: Any) -> MemoryRows:
        design = self._read_targets(design, y, {})
        if design.targets != (outputs := len(self._line().coef)):
            raise ValueError(f"y has {design.targets} targets, but the model has {outputs}.")
        return design

    def _loss(self, outputs: int) -> int:
        return codes.SQUARED

    def _shaped(self, line: Coefficients, fitted: Fitted) -> tuple[Floats, Any]:
        flat = fitted.pop("_flat")
        single = flat or (len(line.coef) == 1 and not self._keeps_one_column)
        intercept = line.intercept[0] if flat else line.intercept
        return line.coef[0] if single else line.coef, intercept if self.fit_intercept else 0.0

    def predict(self, X: Any) -> Any:
        """X @ coef_ + intercept_, as float64."""
        return self._predict(
            X, codes.SCORES, np.ravel if np.ndim(self.__dict__.get("coef_", 0)) == 1 else np.asarray
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared."""
        X, y = split_target(X, y)
        if not is_dask(X):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        design = self._scoring_data(X, y, sample_weight)
        line = self._line_for(design)

        def errors(block: MemoryRows) -> MemoryRows:
            values = block.labelled - block.predict(codes.SCORES, line.coef, line.intercept)
            return block.with_features(Dense(values))

        with solving():
            spread = design.derived(errors).summary()
            unexplained = (spread.variance + spread.mean**2)[: design.targets]
            variance = spread.variance[design.targets :]
            return float(
                np.where(variance > 0, 1 - unexplained / variance, unexplained == 0).mean()
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags
