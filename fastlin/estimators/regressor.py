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
from fastlin_ext.codes import EXPONENTIAL, SCORES

LEAST_SQUARES = Gaussian()


class Regressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _unpenalised = "LinearRegression()"
    _several_targets: ClassVar[bool] = False
    _keeps_one_column: ClassVar[bool] = (
        False  # whether y of shape (m, 1) gives coef_ two dimensions
    )

    def _kind(self, fitted: bool = False) -> Family:
        """The family of one target: as the parameters ask, or as it was `fitted`."""
        return LEAST_SQUARES

    def _is_quadratic(self) -> bool:
        return self._kind().quadratic

    def _has_log_link(self) -> bool:
        return self._kind().mean_kind == EXPONENTIAL

    def _read_target(self, rows: MemoryRows, y: Any) -> Target:
        targets = read_targets(y, rows.count, self._several_targets)
        rows.y = targets.reshape(rows.count, -1)
        try:
            self._kind().require_valid(rows)
        except ValueError:
            if rows.weights is None:
                raise
            rows.y = np.where(rows.weights[:, None] > 0, rows.y, 1)  # which suits every family
            self._kind().require_valid(rows)
        return Target(flat=targets.ndim == 1)

    def _outputs(self) -> int:
        return len(self.coef_) if np.ndim(self.coef_) > 1 else 1

    def _match_target(self, rows: MemoryRows, y: Any) -> MemoryRows:
        self._read_target(rows, y)
        if rows.targets != (outputs := self._outputs()):
            raise ValueError(f"y has {rows.targets} targets, but the model has {outputs}.")
        return rows

    def _family(self, data: Data) -> Family:
        return self._kind() if data.rows.targets == 1 else Gaussian(data.rows.targets)

    def _fitted_family(self) -> Family:
        return self._kind(True) if self._outputs() == 1 else Gaussian(self._outputs())

    def _hold(self, coefficients: Coefficients, data: Data, family: Family) -> None:
        coef, flat = coefficients.coef, data.target.flat
        self.coef_ = coef[0] if flat or (len(coef) == 1 and not self._keeps_one_column) else coef
        intercept = coefficients.intercept[0] if flat else coefficients.intercept
        self.intercept_ = intercept if self.fit_intercept else 0.0
        data.columns.give_to(self)

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Any:
        """The fitted y, as float64. For an identity link, that is X @ coef_ + intercept_."""
        finish = np.ravel if np.ndim(self.__dict__.get("coef_", 0)) == 1 else np.asarray
        return self._predict(X, self._kind(True).mean_kind, finish, self._given(offset, exposure))

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """R². For a generalised linear model, D²: the share of the deviance that it explains."""
        (X, y), family = split_target(X, y), self._kind(True)
        if not (is_dask(X) or family.deviance_name):
            guess = self.predict(X, offset=offset, exposure=exposure)
            return float(r2_score(y, guess, sample_weight=sample_weight))
        rows = self._scoring_rows(X, y, sample_weight, self._given(offset, exposure))
        if family.deviance_name:
            return running(lambda: family.r_squared(rows, self._loss_on(rows), True), rows)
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
