"""Plain Newton steps on a small two-class problem, where Python would cost more than they do."""

from fastlin_ext.codes import LOGISTIC, PROBABILITIES
from fastlin_ext.kernels.dense import loss_pass, prediction_pass
from fastlin_ext.kernels.gram import gram_pass
from fastlin_ext.kernels.small import small_cholesky
from fastlin_ext.kernels.tiles import value_at
from fastlin_ext.kernels.vectors import add_penalty, dot
from fastlin_ext.primitives import Doubles, Matrix, entry


@entry
def head_start(
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    work: Doubles,
    others: Doubles,
    penalty: Doubles,
    best: Doubles,
    hessian: Doubles,
    bends: Matrix,
    nothing: Matrix,
    scratch: Doubles,
    most_steps: int,
) -> int:
    """Improve `best` while whole steps do, and return how many. The caller judges the result.

    `hessian` gets the loss's last one.
    `bends` has room for a number a row, and `scratch` for two a row and 2 * (size + 2)**2 more.
    """
    size = X.columns + 1
    trial, gradient, scale = scratch, scratch + size, scratch + 2 * size
    matrix = scratch + 3 * size
    inverse = matrix + size * size
    chances = inverse + size * size
    for j in range(size):
        trial[j] = best[j]
    lowest, gain, shrinkage = 1e999, 1e999, 1.0
    for steps in range(most_steps + 1):
        cost = loss_pass(LOGISTIC, X, y, weights, shift, trial, 1, gradient, work, others)
        cost += add_penalty(gradient, trial, penalty, size, 1)
        if not cost <= lowest * (1.0 + 1e-13):
            return max(steps - 1, 0)
        lowest = cost
        for j in range(size):
            best[j] = trial[j]
        if shrinkage > 1e-3 or gain > 1e-3 * cost:  # otherwise the last Hessian will do
            prediction_pass(
                PROBABILITIES, X, shift, best, best + X.columns, 1, chances, work, others
            )
            for i in range(X.rows):
                weight = value_at(weights, i, 0) if weights.rows else 1.0
                bends.doubles[i] = weight * chances[2 * i] * chances[2 * i + 1]
            gram_pass(X, nothing, bends, shift, hessian, work)
            for j in range(size * size):
                matrix[j] = hessian[j]
            for j in range(size):
                matrix[j * size + j] += penalty[j]
            if not small_cholesky(matrix, size, scale, inverse) > 1e-10:
                return steps
        before, gain = gain, 0.0
        for j in range(size):
            step = dot(inverse + j * size, gradient, size)
            trial[j] -= step
            gain += step * gradient[j]
        shrinkage = gain / before
        if gain < 1e-22 * cost:
            return steps
    return most_steps
