"""What regressors share: numeric targets, and their predictions."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from fastlin.arrays import Floats
from fastlin.data.design import Design
from fastlin.data.features import split_target
from fastlin.data.intake import read_targets
from fastlin.estimators.base import Fitted
from fastlin.estimators.model import LinearModel
from fastlin.metrics import r2_score
from fastlin.solvers.problem import Line
from fastlin_ext import codes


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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared."""
        X, y = split_target(X, y)
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags
