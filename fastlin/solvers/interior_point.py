"""The pinball loss as a linear program, by Mehrotra's predictor and corrector (1992).

This is the Frisch-Newton method of Portnoy and Koenker (1997), whose steps are weighted Gram
matrices. Each term of the cost is a kink: weight * (max(r, 0) - (1 - share) * r), for a residual r.
A row has one, and so has an L1 penalty. A bound is a kink that is too steep to cross.
"""

import math
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.families.gaussian import Gaussian
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.basis import Basis
from fastlin.solvers.hessian import HessianFactor, hessian, hessian_root
from fastlin.solvers.problem import Limits
from fastlin_ext import compiled
from fastlin_ext.codes import (
    ABOVE,
    ABOVE_SIZE,
    BELOW,
    BELOW_SIZE,
    CURVATURE,
    DUAL,
    KINK_ROWS,
    KINK_WEIGHT,
    PULL,
    ROOM,
)

SETTLED_GAP = 1e-14  # of a typical residual, for each row
USABLE_GAP = 1e-9  # if rounding ends the steps before that
SHORT_OF_THE_WALL, TO_THE_WALL = 0.95, 0.99995  # of the longest step: at first, and at last
RUNAWAY = 1e4  # a gap that has grown so far means that no rows stop the fit
MOST_IMBALANCE = 1e-7  # of the slopes, beside the most that they could be
MOST_SNAP = 1e-8  # of a typical residual: how far a score may move, to put a coefficient on a kink
FIRST_CENTRE = 2.0  # of the mean residual: far outliers count, as the optimum may lie among them


@dataclass(slots=True)
class Kinks:
    """Of single coefficients, whose residuals are `places` - coefficient."""

    columns: Array
    places: Floats
    weights: Floats
    shares: Floats


@dataclass(slots=True)
class Vertex:
    parameters: Floats  # of a pass, with one row
    slopes: Floats  # for each row: the dual solution, from share - 1 to share
    gap: float  # infinite if it has not settled
    steps: int


@dataclass
class Program:
    """`rows` has the residuals at `start` for y. Other rows add `gradient` @ parameters."""

    rows: MemoryRows
    share: float
    kinks: Kinks
    gradient: Floats
    start: Floats
    shift: Floats
    sizes: Floats  # of the columns and the intercept: the root mean square, or zero if held still
    basis: Basis | None
    by_qr: bool  # whether columns outside the basis are too nearly collinear for a Gram matrix
    unit: float  # a typical residual

    def _moves(self, step: Floats) -> Floats:
        scores = self.rows.scores(self.shift, step)[:, 0]
        return (
            np.concatenate((scores, step[0, self.kinks.columns]))
            if len(self.kinks.columns)
            else scores
        )

    def _pulls(self, forces: Floats) -> Floats:
        """The transpose of `_moves`."""
        count, size = self.rows.count, len(self.shift)
        forced = MemoryRows(self.rows.X, forces[:count, None], n_jobs=self.rows.n_jobs)
        own = np.bincount(self.kinks.columns, forces[count:], size)
        return own - forced.loss_gradient(SQUARED, self.shift, np.zeros((1, size)))[1]

    def _factor(self, curvatures: Floats) -> HessianFactor:
        count = self.rows.count
        weighted = MemoryRows(self.rows.X, None, curvatures[:count], n_jobs=self.rows.n_jobs)
        matrix = hessian(weighted, Gaussian(), self.shift, self.start, self.basis)
        own = np.bincount(self.kinks.columns, curvatures[count:], len(self.shift))
        factor = HessianFactor(matrix, own, self.sizes > 0, self.shift, self.basis)
        if self.by_qr and self.basis:
            factor.sharpen(hessian_root(weighted, Gaussian(), self.shift, self.start, self.basis))
        else:
            factor.damp()
        return factor

    def _centred(self, centre: float) -> Floats:
        """The state on the central path at the start, but for the dual's equations."""
        rows, kinks = self.rows, self.kinks
        errors = np.append(rows.labelled, kinks.places - self.start[0, kinks.columns])
        state = np.zeros((KINK_ROWS, len(errors)))
        state[KINK_WEIGHT] = np.append(rows.row_weights, kinks.weights)
        # A kink of one coefficient has the barrier of an average row, whatever its column's unit.
        # Those of the rows lean towards the quantile, which saves a third of the steps in a tail.
        sizes = rows.total_weight() / rows.count / kinks.weights
        state[ABOVE_SIZE] = np.append(np.full(rows.count, math.sqrt(2 * self.share)), sizes)
        state[BELOW_SIZE] = np.append(np.full(rows.count, math.sqrt(2 - 2 * self.share)), sizes)
        over, under = centre * state[[ABOVE_SIZE, BELOW_SIZE]]
        # The lesser side solves a quadratic, for which DUAL + ROOM = 1.
        size, own = np.abs(errors), np.where(errors > 0, under, over)
        middle = (size - over - under) / 2
        root = np.sqrt(middle * middle + own * size) + np.abs(middle)
        less = np.where(middle > 0, own * size / root, root)
        state[ABOVE], state[BELOW] = less + np.maximum(errors, 0), less + np.maximum(-errors, 0)
        state[DUAL], state[ROOM] = under / state[BELOW], over / state[ABOVE]
        return state

    def minimise(self, limits: Limits) -> Vertex:
        rows, kinks, parameters = self.rows, self.kinks, self.start
        shares = np.append(np.full(rows.count, self.share), kinks.shares)
        count, weight = len(shares), rows.total_weight()
        spread = max(float(rows.row_weights @ np.abs(rows.labelled[:, 0])) / weight, self.unit)
        state, whole, lengths = (
            self._centred(FIRST_CENTRE * spread),
            self.unit * weight,
            np.empty(3),
        )
        barriers = float(state[KINK_WEIGHT] @ (state[ABOVE_SIZE] + state[BELOW_SIZE]))
        wanted = self.gradient - self._pulls(state[KINK_WEIGHT] * (shares - 1))
        found, least = Vertex(parameters, np.zeros(rows.count), np.inf, 0), np.inf
        gap, left = barriers * FIRST_CENTRE * spread, 1.0  # the share of the dual's first error
        for steps in range(1, limits.most_steps + 1):
            compiled.kink_curvatures(state, count)
            factor, centre = self._factor(state[CURVATURE]), 0.0
            for _ in "predictor", "corrector":
                compiled.kink_pulls(state, count, centre)
                step = factor.solve(self._pulls(state[PULL]) - wanted)
                compiled.kink_steps(state, count, self._moves(step), lengths)
                centre = min(max(lengths[2] / gap, 1e-10), 1.0) ** 3 * gap / barriers
            nearness = 1 - min(max(gap / whole, 1 - TO_THE_WALL), 1 - SHORT_OF_THE_WALL)
            primal, dual = np.minimum(nearness * lengths[:2], 1.0).tolist()
            gap = compiled.kink_advance(state, count, primal, dual)
            parameters, left = parameters + primal * step, left * (1 - dual)
            if not gap < RUNAWAY * spread * weight:
                break
            error = max(gap / whole, left)
            if error < min(least, USABLE_GAP) and self._is_balanced(state, wanted):
                slopes = (state[DUAL] + shares - 1)[: rows.count]
                found = Vertex(self._snapped(parameters, state), slopes, gap, steps)
            stuck, least = least < USABLE_GAP and error > least / 2, min(error, least)
            if limits.report:
                limits.report(steps, gap / weight)
            if stuck or error < SETTLED_GAP:
                break
        return found if found.steps else Vertex(parameters, found.slopes, np.inf, steps)

    def _is_balanced(self, state: Floats, wanted: Floats) -> bool:
        """Whether the dual's equations hold, which a damped factor cannot promise."""
        errors = np.abs(self._pulls(state[KINK_WEIGHT] * state[DUAL]) - wanted)[0]
        allowed = MOST_IMBALANCE * (self.rows.total_weight() * self.sizes + np.abs(wanted[0]))
        return bool((errors <= allowed)[self.sizes > 0].all())

    def _snapped(self, parameters: Floats, state: Floats) -> Floats:
        """A coefficient whose kink has a slope strictly between its two is exactly there."""
        own, kinks = state[:, self.rows.count :], self.kinks
        moves = (own[ABOVE] + own[BELOW]) * self.sizes[kinks.columns] / self.unit
        held = moves < np.minimum(np.minimum(own[DUAL], own[ROOM]), MOST_SNAP)
        snapped = parameters.copy()
        snapped[0, kinks.columns[held]] = kinks.places[held]
        return snapped
