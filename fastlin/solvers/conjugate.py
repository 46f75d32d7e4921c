"""Preconditioned conjugate gradients (Hestenes and Stiefel, 1952): one pass a step, no matrix."""

import math
from collections.abc import Callable

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.solvers.problem import Coefficients
from fastlin_ext import compiled
from fastlin_ext.codes import SQUARED

Product = Callable[[Floats], Floats]

MOST_STEPS = 10_000
MOST_TIES = 100


def conjugate_gradients(
    times: Product,
    precondition: Product,
    right: Floats,
    tolerance: float,
    most_steps: int,
    least_steps: int = 0,
) -> tuple[Floats, int, bool]:
    """Solve times(x) = right. Returns x, the steps, and whether the residual met `tolerance`."""
    solution = np.zeros(right.shape)
    residual = right.copy()
    direction = precondition(residual)
    length = float(np.vdot(residual, direction))
    goal, steps = tolerance * tolerance * length, 0
    while length > goal * (1e-12 if steps < least_steps else 1.0) and steps < most_steps:
        image = times(direction)
        bend = float(np.vdot(direction, image))
        if not bend > 0:
            break
        compiled.combine(solution, 1.0, length / bend, direction, right.size)
        compiled.combine(residual, 1.0, -length / bend, image, right.size)
        turned = precondition(residual)
        before = length
        length = float(np.vdot(residual, turned))
        compiled.combine(direction, length / before, 1.0, turned, right.size)
        steps += 1
    return solution, steps, length <= goal


def diagonal_bends(squares: Floats, l2: Floats, rows: int) -> Floats:
    """The Hessian's diagonal, with that of the weakest columns raised if they outnumber the rows.

    Most directions among those bend by their penalty alone. Scaled alike, they are all solved
    in one step, which halves the steps on word counts.
    """
    penalised = l2 > 0
    if np.count_nonzero(penalised) <= rows:
        return squares + l2
    ranks = [rows // 2, rows]
    middle, last = -np.partition(-squares[penalised] / l2[penalised], ranks)[ranks]
    return np.asarray(squares + l2 * (1 + min(middle, 4 * last)))


def likely_steps(design: Rows, l2: Floats, fit_intercept: bool) -> float:
    """For least squares, going by the spectrum of a random matrix (Marchenko and Pastur, 1967).

    Infinite if some penalty is so faint that a small residual would not mean a small error.
    """
    squares = design.total_weight() * design.summary().size(fit_intercept)[: len(l2)] ** 2
    shares = (l2 / (squares + l2))[squares > 0]
    if not shares.min(initial=1.0) > 1e-5 or not len(shares):
        return math.inf
    aspect = math.sqrt(len(shares) / design.rows)
    # Dense columns are too often correlated to count on more than their penalty.
    own = 0.0 if isinstance(design.X, Dense) else max(1 - aspect, 0.0) ** 2
    return 20 * (1 + aspect) / math.sqrt(shares.mean() + own)


def diagonal_preconditioner(bend: Floats, offset: Floats, weight: float) -> Product:
    """Centre the columns and even out their curvatures. A zero holds a parameter still."""
    inverse = np.divide(1.0, bend, out=np.zeros(len(bend)), where=bend > 0)
    per_weight = 1.0 / weight if weight else 0.0

    def precondition(gradient: Floats) -> Floats:
        step = np.empty(gradient.shape)
        compiled.even_out(gradient, len(bend), len(gradient), inverse, offset, per_weight, step)
        return step

    return precondition


class Iterative:
    """Least squares by passes alone."""

    def __init__(
        self,
        design: Rows,
        l2: Floats,
        scale: Floats,
        fit_intercept: bool,
        most_steps: int = MOST_STEPS,
    ) -> None:
        self.most_steps = most_steps
        spread = design.summary()
        weight = design.total_weight()
        self.design, self.steps = design, 0
        self.rows: Rows = design.without_targets()
        self.shift = spread.mean * fit_intercept
        self.penalty: Floats = np.append(l2, 0.0)
        self.metric = np.append(scale * scale, 0.0)
        squares = weight * spread.size(fit_intercept)[:-1] ** 2
        bend = diagonal_bends(squares, l2, design.rows)
        free = l2 == 0
        # Ties abound if free columns outnumber rows. One step size for all then ends shortest.
        self.ends_shortest = not free.any() or np.count_nonzero(free & (squares > 0)) >= design.rows
        if self.ends_shortest:
            bend[free] = (squares / scale**2)[free].max(initial=0.0) * scale[free] ** 2
        self.precondition = diagonal_preconditioner(
            bend * (squares > 0), np.zeros(len(l2)), weight * fit_intercept
        )
        self.bend = np.append(bend, weight)
        self.converged = True

    def _times(self, point: Floats) -> Floats:
        image = self.rows.loss_gradient(SQUARED, self.shift, point)[1]
        compiled.add_penalty(image, point, self.penalty, len(self.penalty), 1)
        return image

    def _solve(self, right: Floats) -> Floats:
        point, steps, converged = conjugate_gradients(
            self._times, self.precondition, right, 1e-13, self.most_steps
        )
        self.steps = self.steps + steps
        self.converged = self.converged and converged
        return point

    def _tie_near(self, gradient: Floats) -> Floats:
        """The part of a step along `gradient` that changes no score."""
        step = self.precondition(gradient)
        tie = step - self._solve(self._times(step))
        return (
            tie
            if np.vdot(tie, self.bend * tie) > 1e-16 * np.vdot(step, self.bend * step)
            else 0 * tie
        )

    def shortest(self, point: Floats) -> Floats:
        """Of the points that tie with this one, the shortest. Takes about a solve for each tie."""
        if self.ends_shortest:
            return point
        tie, _, converged = conjugate_gradients(
            lambda v: self.metric * v, self._tie_near, self.metric * point, 1e-7, MOST_TIES
        )
        self.converged &= converged
        return point - tie

    def fit(self) -> Coefficients:
        """For one target."""
        zeros = np.zeros((1, len(self.penalty)))
        loss, gradient = self.design.loss_gradient(SQUARED, self.shift, zeros)
        if not np.isfinite(loss):
            self.design.require_finite()
        return Coefficients.of(self.shortest(self._solve(-gradient)), self.shift)
