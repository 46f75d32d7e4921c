"""Exact leave-one-out residuals of least squares and ridge, for arrays and tables alike."""

from dataclasses import replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.design import Design
from fastlin.data.layout import Layout
from fastlin.data.sparse import Sparse
from fastlin.selection.folds import Fold
from fastlin.solvers.least_squares import solve_least_squares
from fastlin.solvers.leave_one_out import Probes, leave_one_out
from fastlin.solvers.problem import Objective
from fastlin_ext.codes import SCORES


def _lone_levels(design: Design, layout: Layout | None) -> Probes:
    """Without its row, a level that one row alone has is unseen, so it scores as the average."""
    if not (layout and layout.categorical and isinstance(design.X, Sparse)):
        return Probes(np.empty(0, np.intp), np.empty((0, design.columns)), np.empty(0))
    levels = design.X.indices.reshape(design.rows, -1)
    rows, columns = np.nonzero(np.bincount(levels.ravel())[levels] == 1)
    shares, averages = design.spread().mean, np.zeros((levels.shape[1], design.columns))
    for average, part in zip(averages, layout.levels(), strict=True):
        average[part] = shares[part]
    return Probes(rows, averages[columns], 1 / (1 - shares[levels[rows, columns]]))


class LeftOut:
    """Rows of no weight are dropped. Scales are taken once, from all the rows."""

    def __init__(self, design: Design, layout: Layout | None, objective: Objective) -> None:
        self.rows: slice | Array = slice(None)
        if design.weights is not None and not design.weights.all():
            design.require_finite()
            self.rows = np.flatnonzero(design.weights)
            design = design.take(self.rows)
        if design.rows < 2:
            raise ValueError("Leave-one-out needs at least 2 rows, but X has 1 sample.")
        self.design, self.layout = design, layout
        if design.columns < design.rows and design.columns < 2000:
            design.moments()
        scale = design.scaling(objective.scaling).scale
        self.objective = replace(objective, l2=objective.l2 * scale * scale, scaling=None)

    def residuals(self, strengths: Floats) -> Floats:
        """An array (rows, targets, strengths), for penalties of strength * objective.l2."""
        design, objective, layout = self.design, self.objective, self.layout
        probes, anchor = _lone_levels(design, layout), float(strengths.min())
        residuals = leave_one_out(design, objective.l2, objective.fit_intercept, probes, anchor)(
            strengths
        )
        if np.isnan(residuals.sum()):
            assert design.y is not None
            for row, k in np.argwhere(np.isnan(residuals).any(axis=1)).tolist():
                fold = Fold(design, layout, np.delete(np.arange(design.rows), row), np.array([row]))
                fold.source = design  # gaps stay filled as they are
                line = solve_least_squares(
                    fold.train, replace(objective, l2=strengths[k] * objective.l2)
                ).line
                residuals[row, :, k] = design.y[row] - fold.predictions(
                    SCORES, fold.completed(line), fold.test_rows
                )
        return residuals
