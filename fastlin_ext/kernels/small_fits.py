"""Least squares, with any penalty, and standard errors for small, well-conditioned problems.

Both end their `record` with the shift of X and y and the Gram matrix about it, and return zero for
whatever needs more care.
"""

from fastlin_ext.codes import LEAST_PLAIN_RCOND, MOST_CANCELLED, ROUNDING, SCORES, SETTLED, SQUARED
from fastlin_ext.kernels.columns import typical_values
from fastlin_ext.kernels.coordinate import minimise_quadratic
from fastlin_ext.kernels.dense import curvature_pass, loss_pass, prediction_pass
from fastlin_ext.kernels.duality import duality_gap
from fastlin_ext.kernels.gram import gram_pass
from fastlin_ext.kernels.pieces import highest_of, lowest_of
from fastlin_ext.kernels.small import small_cholesky, target_scales
from fastlin_ext.kernels.vectors import dot
from fastlin_ext.primitives import Doubles, Longs, Matrix, address, entry, fabs, kernel, sqrt

LEAST_SQUARES, MOST_SQUARES = 1e-200, 1e200
LEAST_SPREAD = 1e-12  # of a column's size, for it to vary by more than its rounding


@kernel
def is_ordinary(gram: Doubles, size: int, shift: Doubles, count: int, deviations: Doubles) -> bool:
    """Whether the first `count` columns are in range, vary, and have kept their digits."""
    weight = gram[size * size - 1]
    for j in range(count):
        squares, offset = gram[j * (size + 1)], gram[(size - 1) * size + j] / weight
        variance = squares / weight - offset * offset
        deviations[j] = sqrt(variance)
        if not (
            LEAST_SQUARES < squares < MOST_SQUARES and offset * offset <= MOST_CANCELLED * variance
        ):
            return False
        if not deviations[j] > LEAST_SPREAD * fabs(shift[j]):
            return False
    return True


@kernel
def measure(
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    deviations: Doubles,
    work: Doubles,
    none: Longs,
) -> bool:
    """The Gram matrix follows the shift."""
    columns = X.columns
    typical_values(X, weights, work)
    for j in range(columns):
        shift[j] = work[j]
    typical_values(y, weights, work)
    shift[columns], gram = work[0], shift + columns + 1
    gram_pass(X, none, columns, y, weights, shift, gram, work)
    return is_ordinary(gram, columns + 2, shift, columns + 1, deviations)


@kernel
def centre(gram: Doubles, size: int, shift: Doubles, intercept: bool, j: int, out: Doubles) -> None:
    """Row j of the products of X and y: about their means, or with no intercept about zero."""
    sums = gram + (size - 1) * size
    weight = sums[size - 1]
    offset = sums[j] / weight
    moved = 0.0 if intercept else weight * (shift[j] + offset)
    for k in range(size - 1):
        out[k] = gram[j * size + k] - offset * sums[k] + moved * (shift[k] + sums[k] / weight)


@kernel
def invert(
    gram: Doubles,
    columns: int,
    shift: Doubles,
    intercept: bool,
    l2: Doubles,
    inverse: Doubles,
    work: Doubles,
) -> float:
    """The centred, penalised products of X, whose diagonal starts `work`. Returns an rcond."""
    diagonal, scale, matrix = work, work + columns, work + 2 * columns
    for j in range(columns):
        centre(gram, columns + 2, shift, intercept, j, matrix + j * columns)
        diagonal[j] = matrix[j * (columns + 1)]
        matrix[j * (columns + 1)] += l2[j] if address(l2) else 0.0
    rcond = small_cholesky(matrix, columns, scale, inverse)
    return rcond if rcond > LEAST_PLAIN_RCOND else 0.0


@kernel
def small_lasso(
    gram: Doubles,
    columns: int,
    shift: Doubles,
    intercept: bool,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    cross: Doubles,
    coef: Doubles,
    members: Longs,
    work: Doubles,
) -> float:
    """`cross` has the products with y, and y's own last. Returns the duality gap, or -1."""
    size, squares = columns + 1, cross[columns]
    slope, lengths, spare, matrix = work, work + size, work + 2 * size, work + 6 * size
    for j in range(columns):
        centre(gram, size + 1, shift, intercept, j, matrix + j * columns)
        coef[j] = min(max(0.0, lowest_of(bounds, j)), highest_of(bounds, columns, j))
        lengths[j] = sqrt(matrix[j * size])
    for j in range(columns):
        slope[j] = dot(matrix + j * columns, coef, columns) - cross[j]
    upper, enough = matrix + size * size, SETTLED * squares / 2.0
    count = minimise_quadratic(
        matrix, columns, coef, slope, l1, l2, bounds, enough, True, upper, members, 0, spare
    )
    cost, terms = squares / 2.0, squares
    for j in range(columns):
        slope[j] = dot(matrix + j * columns, coef, columns) - cross[j] + l2[j] * coef[j]
        cost += coef[j] * (slope[j] - cross[j]) / 2.0 + l1[j] * fabs(coef[j])
        terms += matrix[j * size] * coef[j] * coef[j]
    coef[columns] = slope[columns] = 0.0
    noise = ROUNDING * sqrt(2.0 * terms)
    gap = duality_gap(coef, slope, columns, 1, l1, l2, lengths, noise, cost, bounds, True)
    work[0] = cost
    return gap if count >= 0 else -1.0


@entry
def small_least_squares(
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    l1: Doubles,
    l2: Doubles,
    bounds: Doubles,
    intercept: bool,
    out: Doubles,
    record: Doubles,
    work: Doubles,
    members: Longs,
) -> float:
    """`out` gets the coefficients, the intercept, the columns' deviations and, given `l1`, the
    duality gap and the cost. `record` starts with the coefficients too.

    Returns the rcond over the ratio of `target_scales`.
    """
    columns, size = X.columns, X.columns + 2
    shift, inverse = record + size + 1, work + 3 * size
    gram, cross, origin, rest = (
        shift + columns + 1,
        work + size,
        work + 2 * size,
        inverse + size * size,
    )
    if not measure(X, y, weights, shift, work, rest, members):
        return 0.0
    rcond = invert(gram, columns, shift, intercept, l2, inverse, rest)
    if not rcond:
        return 0.0
    centre(gram, size, shift, intercept, columns, cross)
    sums, weight = gram + (size - 1) * size, gram[size * size - 1]
    for j in range(columns):
        out[j] = record[j] = dot(inverse + j * columns, cross, columns)
        out[columns + 1 + j] = work[j]
    if address(l1):
        room = rest + size
        gap = small_lasso(
            gram, columns, shift, intercept, l1, l2, bounds, cross, out, members, room
        )
        out[2 * columns + 1], out[2 * columns + 2] = gap, room[0]
    for j in range(columns + 1):
        origin[j] = shift[j] if intercept else 0.0
    out[columns] = (sums[columns] - dot(out, sums, columns)) / weight if intercept else 0.0
    ratio = target_scales(
        rest, 1, columns, cross, cross[columns], origin, origin[columns], weight, out, work
    )
    out[columns] += origin[columns] - dot(out, origin, columns)
    return rcond / ratio


@entry
def small_information(
    loss: Doubles,
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    coef: Doubles,
    level: float,
    intercept: bool,
    out: Doubles,
    record: Doubles,
    working_weights: Matrix,
    work: Doubles,
    none: Longs,
    nothing: Doubles,
) -> bool:
    """`out` gets the roots of the inverse Hessian's diagonal, with the intercept's last; the
    deviations of X and y; and the loss, the Newton decrement and the size of a score's terms."""
    columns, size, shift = X.columns, X.columns + 2, record
    point, gradient, centres, inverse = work, work + size, work + 2 * size, work + 3 * size
    gram, deviations, rest = shift + columns + 1, out + columns + 1, inverse + 2 * size * size
    if not measure(X, y, weights, shift, deviations, rest, none):
        return False
    terms = fabs(level)
    for j in range(columns):
        point[j], centres[j] = coef[j], shift[j]
        terms += fabs(coef[j]) * (fabs(shift[j]) + deviations[j])
    centres[columns] = shift[columns] if loss[0] == SQUARED else 0.0
    point[columns] = level + dot(coef, shift, columns) - centres[columns]
    value = loss_pass(loss, X, y, weights, centres, point, 1, gradient, rest, nothing)
    if loss[0] != SQUARED:
        row_weights, gram = working_weights.doubles, inverse + size * size
        prediction_pass(SCORES, X, shift, point, point + columns, 1, row_weights, rest, nothing)
        curvature_pass(loss, row_weights, y, weights, centres + columns, rest)
        gram_pass(X, none, columns, y, working_weights, shift, gram, rest)
    if not is_ordinary(gram, size, shift, columns, point):
        return False
    if not invert(gram, columns, shift, intercept, nothing, inverse, rest):
        return False
    sums, weight, error = gram + (size - 1) * size, gram[size * size - 1], gradient[columns]
    for j in range(columns):
        centres[j] = shift[j] + sums[j] / weight
        gradient[j] += error * (-sums[j] / weight if intercept else shift[j])
    variance, decrement = 1.0 / weight, error * error / weight if intercept else 0.0
    for j in range(columns):
        out[j] = sqrt(inverse[j * (columns + 1)])
        variance += centres[j] * dot(inverse + j * columns, centres, columns)
        decrement += gradient[j] * dot(inverse + j * columns, gradient, columns)
    out[columns] = sqrt(variance)
    out[2 * columns + 2], out[2 * columns + 3], out[2 * columns + 4] = value, decrement, terms
    return True
