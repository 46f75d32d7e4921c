"""L1 fits with thousands of nonzero coefficients, where a matrix of them would cost the most."""

from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.linalg.tolerances import NULL_SPACE_ACCURACY, SETTLED
from fastlin.solvers.conjugate import minimum_norm
from fastlin.solvers.objective import Objective
from fastlin.solvers.solution import Coefficients
from fastlin_ext import compiled

SWEEPS_BETWEEN_ALL = 4  # which leave out the zeros
MOST_WORK = 1e10  # entries read, before the working sets take over again
DAMPING = 1.0  # times the forcing term: a first step moves a score by 3 at most, later ones freely
MOST_SIGN_ROUNDS = 10

Entries = tuple[Array, Array, Floats]


class _Sweeps:
    """One output's share of the quadratic model, on its chosen columns."""

    def __init__(self, entries: Entries, chosen: Array, weights: Floats, intercept: bool) -> None:
        starts, self.weights = entries[0], weights
        self.work = int((starts[chosen + 1] - starts[chosen]).sum())
        self.columns = *entries, chosen, len(chosen)
        self.moments = np.full(2 * len(chosen), -1.0)
        self.per_weight = intercept / (float(weights.sum()) or np.inf)

    def sweep(self, objective: Objective, errors: Floats, own: Floats, zeros_too: bool) -> float:
        """Improve one output's parameters, and keep its `errors` in step."""
        total = np.array([errors.sum()])
        model = self.weights, self.moments, self.per_weight, errors, total, own
        penalty = objective.l1, objective.l2, objective.problem.positive
        gain = compiled.sweep_columns(*self.columns, *model, *penalty, zeros_too)
        own[-1] -= (fall := total[0] * self.per_weight)
        compiled.combine(errors, 1.0, -fall, self.weights, len(errors))
        return float(gain + fall * total[0])


class SparseColumns:
    """Newton's steps by coordinate descent on a copy of the entries (Yuan, Ho and Lin, 2012)."""

    def __init__(self, rows: MemoryRows, matrix: Any, means: Floats) -> None:
        self.rows, self.means = rows, means  # the part of the shift that the entries still have
        self.entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data

    @staticmethod
    def of(objective: Objective) -> "SparseColumns | None":
        rows = objective.rows.at_hand
        copy = rows and rows.count < 2**31 and rows.X.by_columns(objective.shift)
        return SparseColumns(rows, *copy) if rows and copy else None

    def minimise(
        self, objective: Objective, parameters: Floats, chosen: Array, forcing: float, most: int
    ) -> tuple[Floats, bool]:
        """Better parameters, and whether the model's error fell to `forcing` of what it was."""
        rows, family, shift = self.rows, objective.family, objective.shift
        many, found = family.outputs > 1, parameters.copy()
        slopes = rows.alone().scores(shift, parameters)
        rows.loss_at(family.loss, shift[rows.columns :], slopes)
        slopes = slopes.T.copy()
        if many:
            chances = rows.scores(shift, parameters, family.mean_kind).T.copy()
            pulls = chances * rows.row_weights
            curvatures = pulls * (1 - chances)
        else:
            curvatures = family.product_rows(rows, shift, parameters).row_weights[None]
        # A row that is badly wrong has a slope and no curvature, and would ask for a vast step.
        curvatures = np.maximum(curvatures, DAMPING * forcing * np.abs(slopes))
        parts = [
            _Sweeps(self.entries, np.flatnonzero(own), weights, objective.fit_intercept)
            for own, weights in zip(chosen, curvatures, strict=True)
        ]
        if many:
            pushed, shares = np.zeros(rows.count), pulls / np.where(curvatures, curvatures, 1.0)

        def sweep(zeros_too: bool) -> float:
            if not many:
                return parts[0].sweep(objective, slopes[0], found[0], zeros_too)
            gain = 0.0
            for k, part in enumerate(parts):  # a class's rise pushes all the others down
                errors = slopes[k] - chances[k] * pushed
                before = errors.copy()
                gain += part.sweep(objective, errors, found[k], zeros_too)
                pushed[:] += (errors - before) * shares[k]
                slopes[k] = errors + chances[k] * pushed
            return gain

        enough = max(forcing**2 * sweep(True), SETTLED * objective.baseline)
        zeros_too = settled = False
        for turn in range(int(min(most, MOST_WORK / (sum(one.work for one in parts) + 1)))):
            quiet = sweep(zeros_too) <= enough
            if settled := quiet and zeros_too:
                break
            zeros_too = quiet or turn % SWEEPS_BETWEEN_ALL == SWEEPS_BETWEEN_ALL - 1
        found[:, -1] += (found - parameters)[:, :-1] @ self.means
        return found, settled


def minimum_norm_on(
    objective: Objective, parameters: Floats, edge: Array, signs: Floats
) -> Floats | None:
    """The minimum-norm parameters with the same scores on the `edge` columns, and the same signs.

    It goes by conjugate gradients, an output at a time. A zero that would take the wrong sign stays
    at zero.
    """
    found = parameters.copy()
    for k in np.flatnonzero(edge.any(axis=1)):
        if (own := _least_of_one(objective, parameters[[k]], edge[k], signs[k])) is None:
            return None
        found[k] = own
    return found


def _least_of_one(
    objective: Objective, parameters: Floats, edge: Array, signs: Floats
) -> Floats | None:
    found, edge = Coefficients.of(parameters, objective.shift), edge.copy()
    noise = NULL_SPACE_ACCURACY * np.abs(found.coef[0] * objective.lengths).max()
    for _ in range(MOST_SIGN_ROUNDS):
        columns = np.flatnonzero(edge)
        part = Objective(objective.problem.take_columns(columns).with_strength(0.0))
        start = np.append(found.coef[0, columns], 0.0)[None]
        end = minimum_norm(part, start)
        effects = end[0, :-1] * objective.lengths[columns]
        wrong = effects * signs[columns] < -noise
        if not wrong.any():
            end[0, :-1] *= (np.abs(effects) > noise) | (start[0, :-1] != 0) & (
                effects * signs[columns] >= 0
            )
            moved = parameters.copy()
            moved[0, columns] = end[0, :-1]
            moved[0, -1] += end[0, -1] + (end - start)[0, :-1] @ (
                objective.shift[columns] - part.shift[:-1]
            )
            return np.asarray(moved[0])
        if not (wrong & (start[0, :-1] == 0)).any():
            break
        edge[columns[wrong & (start[0, :-1] == 0)]] = False
    return None
