"""L1 fits with thousands of nonzero coefficients, where a matrix of them would cost the most."""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.linalg.tolerances import NULL_SPACE_ACCURACY, SETTLED
from fastlin.solvers.conjugate import minimum_norm
from fastlin.solvers.objective import Objective
from fastlin.solvers.solution import Coefficients
from fastlin_ext import compiled

MOST_SWEEPS = 2000
MOST_WORK = 1e10  # entries read, before the working sets take over again
MOST_SIGN_ROUNDS = 10


def sweep_columns(objective: Objective, parameters: Floats) -> Floats | None:
    """Better parameters for the squared loss, by coordinate descent on the sparse columns."""
    rows, shift = objective.rows.at_hand, objective.shift
    if not rows or rows.count >= 2**31:
        return None
    roots = np.sqrt(rows.row_weights)
    if not (copy := rows.X.by_columns(shift, roots)):
        return None
    matrix, means = copy
    errors = (rows.scores(shift, parameters) - (rows.labelled - shift[-1]))[:, 0] * roots
    improved, total = parameters.copy(), np.array([errors @ roots, roots @ roots])
    entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    columns = *entries, rows.columns, means, objective.lengths**2
    penalty = objective.l1, objective.l2, objective.problem.positive
    for _ in range(int(min(MOST_SWEEPS, MOST_WORK / (matrix.nnz + 1)))):
        gain = compiled.sweep_columns(*columns, errors, total, improved, *penalty)
        if gain <= SETTLED * objective.baseline:
            break
    return improved


def minimum_norm_on(
    objective: Objective, parameters: Floats, edge: Array, signs: Floats
) -> Floats | None:
    """The minimum-norm parameters with the same scores on the `edge` columns, and the same signs.

    It goes by conjugate gradients. A zero that would take the wrong sign stays at zero.
    """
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
            return moved
        if not (wrong & (start[0, :-1] == 0)).any():
            break
        edge[columns[wrong & (start[0, :-1] == 0)]] = False
    return None
