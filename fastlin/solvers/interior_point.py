"""The pinball loss as a linear program, by Mehrotra's predictor and corrector (1992).

This is the Frisch-Newton method of Portnoy and Koenker (1997), whose steps are weighted Gram
matrices. Each term of the cost is a kink: weight * (max(r, 0) - (1 - share) * r), for a residual r.
A row has one, and so has an L1 penalty. A bound is a kink that is too steep to cross.
"""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.basis import Basis
from fastlin.solvers.hessian import HessianFactor, sum_over_pairs
from fastlin.solvers.problem import Limits
from fastlin_ext import compiled
from fastlin_ext.codes import ABOVE, BELOW, CURVATURE, DUAL, KINK_ROWS, KINK_WEIGHT, PULL, ROOM

SETTLED_GAP = 1e-14  # of a typical residual, for each row
USABLE_GAP = 1e-9  # if rounding ends the steps before that
TO_THE_WALL = 0.99995
RUNAWAY = 1e6  # typical residuals. A step that goes so far has found no rows to stop it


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
    moving: Array
    basis: Basis | None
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
        matrix = sum_over_pairs(weighted, 1, self.shift, lambda _: iter([(0, 0, None)]), self.basis)
        own = np.bincount(self.kinks.columns, curvatures[count:], len(self.shift))
        factor = HessianFactor(matrix, own, self.moving, self.shift, self.basis)
        factor.damp()
        return factor

    def minimise(self, limits: Limits) -> Vertex:
        rows, kinks, parameters = self.rows, self.kinks, self.start.copy()
        errors = np.append(rows.labelled, kinks.places - parameters[0, kinks.columns])
        count, weight = len(errors), rows.total_weight()
        shares = np.append(np.full(rows.count, self.share), kinks.shares)
        state = np.zeros((KINK_ROWS, count))
        state[KINK_WEIGHT] = np.append(rows.row_weights, kinks.weights)
        # A kink of one coefficient is weighed as one row's worth, whatever its column's unit.
        sizes = np.append(np.ones(rows.count), weight / rows.count / kinks.weights)
        barriers = state[KINK_WEIGHT] * sizes
        state[DUAL] = np.clip(1 - shares, 1e-3, 1 - 1e-3)
        state[ROOM] = 1 - state[DUAL]
        spread = self.unit * np.append(
            np.ones(rows.count), weight / kinks.weights / np.sqrt(rows.count)
        )
        state[ABOVE], state[BELOW] = np.maximum(errors, 0) + spread, np.maximum(-errors, 0) + spread
        wanted = self.gradient - self._pulls(state[KINK_WEIGHT] * (shares - 1))
        found, least = Vertex(parameters, state[DUAL], np.inf, 0), np.inf
        lengths, left = np.empty(3), 1.0  # the share of the first infeasibility
        gap = float(state[KINK_WEIGHT] @ (state[DUAL] * state[BELOW] + state[ROOM] * state[ABOVE]))
        for steps in range(1, limits.most_steps + 1):
            compiled.kink_curvatures(state, count)
            factor, centre = self._factor(state[CURVATURE]), 0.0
            for correcting in False, True:
                compiled.kink_pulls(state, count, sizes, centre, correcting)
                step = factor.solve(self._pulls(state[PULL]) - wanted)
                moves = self._moves(step)
                compiled.kink_steps(state, count, moves, lengths)
                centre = min(lengths[2] / gap, 1.0) ** 3 * gap / (2 * barriers.sum())
            primal, dual = np.minimum(TO_THE_WALL * lengths[:2], 1.0).tolist()
            gap = compiled.kink_advance(state, count, primal, dual)
            parameters, left = parameters + primal * step, left * (1 - dual)
            if not np.isfinite(gap):
                break
            error = max(gap / (self.unit * weight), left)
            if error < least:
                slopes = (state[DUAL] + shares - 1)[: rows.count]
                found = Vertex(self._snapped(parameters, state), slopes, gap, steps)
            stuck, least = least < USABLE_GAP and error > least / 2, min(error, least)
            if limits.report:
                limits.report(steps, gap / weight)
            if (
                stuck
                or error < SETTLED_GAP
                or primal * np.abs(moves[: rows.count]).min() > RUNAWAY * self.unit
            ):
                break
        if least > USABLE_GAP:
            return Vertex(parameters, found.slopes, np.inf, steps)
        return found

    def _snapped(self, parameters: Floats, state: Floats) -> Floats:
        """A coefficient whose kink has a slope strictly between its two is exactly there."""
        own, kinks = state[:, self.rows.count :], self.kinks
        costs = (
            own[KINK_WEIGHT] * (own[ABOVE] + own[BELOW]) / (self.unit * self.rows.total_weight())
        )
        held = costs < np.minimum(np.minimum(own[DUAL], own[ROOM]), 1e-9)
        snapped = parameters.copy()
        snapped[0, kinks.columns[held]] = kinks.places[held]
        return snapped
