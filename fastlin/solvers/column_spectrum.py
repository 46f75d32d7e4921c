"""Ridge for many penalties when rows outnumber columns, from one decomposition."""

import math

import numpy as np

from fastlin.arrays import Floats
from fastlin.linalg.tiled import LEAST_TASK, product
from fastlin.linalg.tolerances import LEAST_SPECTRUM_RCOND
from fastlin.solvers.normal_equations import NormalEquations, factorise
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Path
from fastlin_ext.threads import each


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
        self.cross = product(equations.cross, self.basis)

    def shrinkage(self, strengths: Floats) -> Floats:
        """An array (new columns, strengths): the inverse of the penalised Gram matrix."""
        return 1 / (1 + np.outer(self.penalties, strengths - self.anchor))

    def path(self, strengths: Floats) -> Path | None:
        """None if the coefficients would need refinement, or columns are collinear."""
        if not (self.precise and strengths.min() >= self.anchor):
            return None
        coef = np.empty((len(strengths), len(self.cross), len(self.basis)))
        shrink, apart = self.shrinkage(strengths).T, coef[0].size * len(self.basis) > LEAST_TASK

        def task(part: slice) -> None:
            scaled = (self.cross * shrink[part, None]).reshape(math.prod(coef[part].shape[:2]), -1)
            np.matmul(scaled, self.basis.T, out=coef[part].reshape(len(scaled), -1))

        each(task, [slice(k, k + 1) for k in range(len(coef))] if apart else [slice(None)])
        return Path.through(coef, self.centre)
