"""Ridge for many penalties when rows outnumber columns, from one decomposition."""

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.rows import Rows
from fastlin.solvers.basis import Centred, find_basis
from fastlin.solvers.problem import Path


class ColumnSpectrum:
    """In the columns X @ turn, both the Gram matrix and the penalty are diagonal.

    It serves the penalties strength * l2, with strengths near or above `anchor`.
    """

    def __init__(self, design: Rows, l2: Floats, fit_intercept: bool, anchor: float) -> None:
        self.anchor, self.columns = anchor, design.columns
        centred = Centred.of(design.moments(), self.columns, fit_intercept)
        basis = find_basis(design, centred, anchor * l2)
        self.precise = basis.ties is None and basis.factor.rcond > 1e-8
        self.turn, self.bends = basis.diagonaliser(l2)
        self.centre = centred.centre
        self.least_leverage = fit_intercept / centred.weight
        self.cross = centred.scatter[self.columns :, : self.columns] @ self.turn

    def shrinkage(self, strengths: Floats) -> Floats:
        """An array (turned columns, strengths): the inverse of the penalised Gram matrix."""
        return 1 / (1 + np.outer(self.bends, strengths - self.anchor))

    def path(self, strengths: Floats) -> Path | None:
        """None if the coefficients would need refinement, or a choice among ties."""
        if not (self.precise and strengths.min() >= self.anchor):
            return None
        coef = (self.cross * self.shrinkage(strengths).T[:, None]) @ self.turn.T
        return Path.through(coef, self.centre)
