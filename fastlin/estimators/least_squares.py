"""What the least-squares models share: the exact fit, at once or a chunk at a time."""

import copy
from typing import Any, Self

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.intake import learning
from fastlin.data.intake.features import part_layout, split_target
from fastlin.data.intake.frames import require_same_order
from fastlin.data.intake.values import read_targets, read_weights
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.source import is_dask
from fastlin.data.stream import Stream
from fastlin.estimators.base import Fitted
from fastlin.estimators.regressor import Regressor
from fastlin.solvers.problem import Coefficients, Objective, Solution, solving
from fastlin.solvers.squares.routes import (
    LARGEST_SPARSE_MATRIX,
    TARGETS_AT_ONCE,
    is_tall,
    solve_least_squares,
)
from fastlin.solvers.squares.streaming import stream_of, with_factor

MOST_KEPT_COLUMNS = 128  # past this, `fit` does not keep its moments for `partial_fit`


class LeastSquares(Regressor):
    positive: bool
    _several_targets = True

    def _strengths(self, targets: int) -> Floats:
        """The penalty: one number, or one for each target."""
        return np.zeros(1)

    def _extras(self, design: Rows, solution: Solution) -> Fitted:
        return {}

    def _fits_on_moments(self, design: Rows) -> bool:
        return is_tall(design) and design.targets <= TARGETS_AT_ONCE

    def _solve(
        self, design: Rows, fitted: Fitted, warm: Coefficients | None
    ) -> tuple[Objective, Solution]:
        strengths = self._strengths(design.targets)
        each = strengths if len(strengths) > 1 else None
        objective = self._objective(design, fitted, strengths[0] if each is None else 1.0)
        solution = solve_least_squares(design, objective, each)
        if each is not None:
            objective.l2 = np.outer(each, objective.l2)
        fitted |= {"solver_": solution.route} | self._extras(design, solution)
        return objective, solution


class Streamed(LeastSquares):
    _stream: Stream | None = None
    _private_state = (*LeastSquares._private_state, "_stream")

    def _solve(
        self, design: Rows, fitted: Fitted, warm: Coefficients | None
    ) -> tuple[Objective, Solution]:
        objective, solution = super()._solve(design, fitted, warm)
        (moments, summary), fitted["_stream"] = design.known, None
        small = max(design.columns, design.targets) <= MOST_KEPT_COLUMNS
        if isinstance(design, Stream):
            fitted["_stream"] = design
        elif moments and solution.by_moments and small:
            extremes = np.array([summary.lowest, summary.highest]) if summary else None
            fitted["_stream"] = Stream(None, moments, extremes, design.rows, design.columns)
        return objective, solution

    def _require_consistent(self) -> None:
        super()._require_consistent()
        if self._stream and not self._stream.has_shape(*self._line().coef.shape):
            raise ValueError("its stream does not match its coefficients")

    def _next_chunk(self, X: Any, y: Any, sample_weight: Any) -> tuple[MemoryRows, Fitted]:
        """More rows, under a layout that takes in their new levels and their means."""
        X, y = split_target(X, y)
        require_same_order(X, sample_weight, "sample_weight")
        weights = read_weights(sample_weight, len(np.atleast_1d(y)), all_zero_allowed=True)
        local = copy.copy(self)
        layout = self._layout
        encoding = self._encoding()
        weight = float(len(np.atleast_1d(y)) if weights is None else weights.sum())
        if layout and self._stream and weight:
            read_targets(y, np.shape(X)[0], several=True)
            encoding.fill = any(column.mean is not None for column in layout.columns)
            own = part_layout(X, weights, encoding, layout, self.n_jobs)
            local._layout = learning.merged(
                layout, own, weight / (weight + self._stream.total_weight())
            )
            learning.require_sensible(local._layout, rows=0)
        chunk = local._known_features(X, weights is not None and weights == 0, for_fit=True)
        chunk.weights = weights
        fitted = {"_layout": local._layout}
        chunk = self._read_targets(chunk, y, fitted)
        if chunk.targets != len(self._line().coef):
            raise ValueError(
                f"y has {chunk.targets} targets, but the model has {len(self._line().coef)}."
            )
        return chunk, fitted | {"_flat": np.ndim(self.coef_) == 1 and not np.ndim(self.intercept_)}

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a chunk of rows. The model then equals one `fit` on all the rows so far.

        Memory does not grow with the rows. A chunk that is refused changes nothing.
        """
        if is_dask(X):
            raise TypeError("partial_fit takes chunks that are in memory. Pass Dask input to fit.")
        with solving():
            if "coef_" in self.__dict__:
                chunk, fitted = self._next_chunk(X, y, sample_weight)
                earlier = self._stream and with_factor(self._stream)
                if earlier is None:
                    raise ValueError(
                        "partial_fit cannot go on from this fit, which kept too little: it had "
                        f"over {MOST_KEPT_COLUMNS} columns, few rows or nearly dependent columns. "
                        "Give all the rows to partial_fit of a new model."
                    )
                if self._layout and self._layout != fitted["_layout"]:
                    earlier = earlier.mixed(
                        learning.change_of_columns(self._layout, fitted["_layout"], chunk.targets),
                        chunk.columns,
                    )
            else:
                local = copy.copy(self)
                local._is_part, earlier = True, None
                chunk, fitted = local._read(X, y, sample_weight)  # type: ignore[assignment]
            if chunk.columns > LARGEST_SPARSE_MATRIX:
                raise ValueError(
                    f"partial_fit takes at most {LARGEST_SPARSE_MATRIX} coefficients, not "
                    f"{chunk.columns}. Use fit."
                )
            if not chunk.total_weight():
                return self
            stream = earlier.merged(stream_of(chunk)) if earlier else stream_of(chunk)
            objective, solution = self._solve(stream, fitted, None)
        self._finish(stream, objective, solution, fitted)
        return self
