"""Ridge for many penalties when rows outnumber columns, from one decomposition."""

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.tolerances import LEAST_SPECTRUM_RCOND
from fastlin.solvers.normal_equations import NormalEquations, factorise
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Path


class ColumnSpectrum:
    """In the columns X @ basis, both the Gram matrix and the penalty are diagonal.

    It serves multiples of the penalty of `unit` that are near or above `anchor`.
    """

    def __init__(self, unit: Problem, anchor: float) -> None:
        equations = NormalEquations.of(unit.rows, unit.fit_intercept)
        self.anchor, l2 = anchor, unit.l2
        factor = factorise(unit.rows, equations, anchor * l2, lambda: unit.metric)
        self.precise = not factor.basis and factor.rcond > LEAST_SPECTRUM_RCOND
        self.basis = factor.whitened(np.eye(len(l2)))
        self.penalties, penalised = np.zeros(self.basis.shape[1]), l2 > 0
        if self.basis.size and penalised.any():
            _, values, rotation = np.linalg.svd(
                np.sqrt(l2[penalised, None]) * self.basis[penalised]
            )
            self.basis, self.penalties[: len(values)] = self.basis @ rotation.T, values**2
        self.centre = equations.centre
        self.least_leverage = unit.fit_intercept / equations.weight
        self.cross = equations.cross @ self.basis

    def shrinkage(self, strengths: Floats) -> Floats:
        """An array (new columns, strengths): the inverse of the penalised Gram matrix."""
        return 1 / (1 + np.outer(self.penalties, strengths - self.anchor))

    def path(self, strengths: Floats) -> Path | None:
        """None if the coefficients would need refinement, or columns are collinear."""
        if not (self.precise and strengths.min() >= self.anchor):
            return None
        coef = (self.cross * self.shrinkage(strengths).T[:, None]) @ self.basis.T
        return Path.through(coef, self.centre)
