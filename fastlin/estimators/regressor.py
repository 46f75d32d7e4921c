"""What regressors share: numeric targets, and their predictions."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import RegressorMixin

from fastlin.data.intake.features import split_target
from fastlin.data.intake.values import read_targets
from fastlin.data.memory import MemoryRows
from fastlin.data.source import is_dask
from fastlin.data.target import Target
from fastlin.estimators.base import Data, LinearModel
from fastlin.families.base import Family
from fastlin.families.gaussian import Gaussian
from fastlin.matrix.dense import Dense
from fastlin.metrics import r2_score
from fastlin.solvers.running import running
from fastlin.solvers.solution import Coefficients
from fastlin_ext.codes import SCORES


class Regressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _kind: ClassVar[type[Family]] = Gaussian
    _quadratic = True
    _unpenalised = "LinearRegression()"
    _several_targets: ClassVar[bool] = False
    _keeps_one_column: ClassVar[bool] = (
        False  # whether y of shape (m, 1) gives coef_ two dimensions
    )

    def _read_target(self, rows: MemoryRows, y: Any) -> Target:
        targets = read_targets(y, rows.count, self._several_targets)
        rows.y = targets.reshape(rows.count, -1)
        self._kind.require_valid(rows)
        return Target(flat=targets.ndim == 1)

    def _outputs(self) -> int:
        return len(self.coef_) if np.ndim(self.coef_) > 1 else 1

    def _match_target(self, rows: MemoryRows, y: Any) -> MemoryRows:
        self._read_target(rows, y)
        if rows.targets != (outputs := self._outputs()):
            raise ValueError(f"y has {rows.targets} targets, but the model has {outputs}.")
        return rows

    def _family(self, data: Data) -> Family:
        return self._kind(data.rows.targets)

    def _fitted_family(self) -> Family:
        return self._kind(self._outputs())

    def _hold(self, coefficients: Coefficients, data: Data, family: Family) -> None:
        coef, flat = coefficients.coef, data.target.flat
        self.coef_ = coef[0] if flat or (len(coef) == 1 and not self._keeps_one_column) else coef
        intercept = coefficients.intercept[0] if flat else coefficients.intercept
        self.intercept_ = intercept if self.fit_intercept else 0.0
        data.columns.give_to(self)

    def predict(self, X: Any) -> Any:
        """X @ coef_ + intercept_, as float64."""
        flat = np.ndim(self.__dict__.get("coef_", 0)) == 1
        return self._predict(X, SCORES, np.ravel if flat else np.asarray)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared."""
        X, y = split_target(X, y)
        if not is_dask(X):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        rows = self._scoring_rows(X, y, sample_weight)
        found, targets = self._coefficients(rows), rows.targets

        def errors(block: MemoryRows) -> MemoryRows:
            values = block.labelled - block.predict(SCORES, found.coef, found.intercept)
            return block.with_features(Dense(values))

        def mean_share() -> float:
            spread = rows.derived(errors).summary()
            unexplained = (spread.variance + spread.mean**2)[:targets]
            variance = spread.variance[targets:]
            return float(
                np.where(variance > 0, 1 - unexplained / variance, unexplained == 0).mean()
            )

        return running(mean_share, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._several_targets
        return tags
