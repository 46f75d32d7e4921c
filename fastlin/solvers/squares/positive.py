"""Least squares with no negative coefficient.

Lawson and Hanson's method guesses which coefficients are above zero. MemoryRows pivoting (Judice and
Pires, 1994) then corrects that guess with exact fits, so the answer is as accurate as they are.
"""

from collections.abc import Callable

import numpy as np
import scipy.optimize

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import Dense
from fastlin.solvers.basis import Centred
from fastlin.solvers.factor import plus_diagonal
from fastlin.solvers.problem import Coefficients
from fastlin_ext.codes import SQUARED

MOST_ROUNDS = 200


def guess_support(centred: Centred, l2: Floats, target: int) -> Array:
    used = np.flatnonzero(centred.varies)
    support = np.zeros(len(l2), bool)
    if len(used) and centred.scatter[target, target] > 0:
        matrix = plus_diagonal(centred.scatter[np.ix_(used, used)], l2[used])
        size = np.sqrt(matrix.diagonal())
        # The small ridge makes the factor exist, and spreads the weight over columns that tie.
        lower = np.linalg.cholesky(
            plus_diagonal(matrix / size / size[:, None], np.full(len(used), 1e-11))
        )
        right = centred.scatter[target, used] / size / np.sqrt(centred.scatter[target, target])
        goal = scipy.linalg.solve_triangular(lower, right, lower=True)
        support[used] = scipy.optimize.nnls(lower.T, goal, maxiter=30 * len(used))[0] > 0
    return support


def guess_wide_support(design: Rows, l2: Floats, fit_intercept: bool) -> Array:
    if l2.all() or not (isinstance(design, MemoryRows) and isinstance(design.X, Dense)):
        return np.ones(len(l2), bool)
    design.require_finite()
    shift = design.spread().mean * fit_intercept
    table = design.X.shifted(design.y, design.weights, shift, np.float64)[:, :-1]
    table /= np.linalg.norm(table, axis=0) + 1e-300
    return np.asarray(scipy.optimize.nnls(table[:, :-1], table[:, -1], maxiter=30 * len(l2))[0] > 0)


def solve_positive(
    design: Rows, fit_on: Callable[[Array], Coefficients], support: Array, fit_intercept: bool
) -> tuple[Coefficients, bool]:
    """For one target, from a guess at the support. `fit_on` solves with some columns alone."""
    spread = design.spread()
    shift = spread.mean * fit_intercept
    size = spread.size(fit_intercept)
    noise = 1e-13 * design.total_weight() * size[:-1] * size[-1]
    fewest, patience = len(support) + 1, 0
    for _ in range(MOST_ROUNDS):
        line = fit_on(support)
        gradient = design.loss_gradient(SQUARED, shift, line.at(shift))[1]
        slope = gradient[0, :-1]
        wrong = np.where(support, line.coef[0] < 0, (slope < -noise) & (size[:-1] > 0))
        count = int(np.count_nonzero(wrong))
        if not count:
            return line, True
        fewest, patience = (count, 3) if count < fewest else (fewest, patience - 1)
        if patience < 0:  # exchanging one at a time cannot cycle
            wrong[: np.flatnonzero(wrong)[-1]] = False
        support = support ^ wrong
    while (line.coef < 0).any():
        line = fit_on(line.coef[0] > 0)
    return line, False
