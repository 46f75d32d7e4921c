"""Algebra on small matrices, where calling LAPACK or NumPy costs more than the arithmetic."""

from fastlin_ext.kernels.tiles import value_at
from fastlin_ext.kernels.vectors import dot
from fastlin_ext.primitives import Doubles, Matrix, entry, fabs, kernel, sqrt


@entry
def small_cholesky(matrix: Doubles, size: int, scale: Doubles, inverse: Doubles) -> float:
    """Scale `matrix` to a unit diagonal and overwrite its lower triangle with its Cholesky factor.

    Also fills `scale` and the matrix's `inverse`. Returns 1 / the scaled inverse's trace, which is
    about its least eigenvalue; or zero if it is not positive definite.
    """
    for j in range(size):
        if not matrix[j * size + j] > 0.0:
            return 0.0
        scale[j] = sqrt(matrix[j * size + j])
    for j in range(size):
        row = matrix + j * size
        pivot = 1.0 - dot(row, row, j)
        if not pivot > 0.0:
            return 0.0
        row[j] = sqrt(pivot)
        shrink, unit = 1.0 / row[j], 1.0 / scale[j]
        for k in range(j + 1, size):
            below = matrix + k * size
            below[j] = (below[j] * unit / scale[k] - dot(below, row, j)) * shrink
    # The factor's inverse, transposed, goes in the upper triangle of `inverse`.
    for k in range(size):
        shrink = 1.0 / matrix[k * size + k]
        inverse[k * size + k] = shrink
        for j in range(k):
            inverse[j * size + k] = -shrink * dot(
                matrix + k * size + j, inverse + j * size + j, k - j
            )
    trace = 0.0
    for j in range(size):
        own = dot(inverse + j * size + j, inverse + j * size + j, size - j)
        trace += own
        for k in range(j + 1, size):
            both = dot(inverse + j * size + k, inverse + k * size + k, size - k)
            inverse[j * size + k] = inverse[k * size + j] = both / (scale[j] * scale[k])
        inverse[j * size + j] = own / (scale[j] * scale[j])
    return 1.0 / trace


@kernel
def target_scales(
    diagonal: Doubles,
    step: int,
    columns: int,
    cross: Doubles,
    squares: float,
    shift: Doubles,
    y_shift: float,
    weight: float,
    point: Doubles,
    out: Doubles,
) -> float:
    """What errors grow with, and the least standardised coefficient whose digits matter. Returns
    their ratio.

    The digits of a coefficient below the noise in y do not matter. The intercept counts too: it
    takes up every coefficient's error, times how far that column lies from zero.
    """
    largest, smallest, distance = 0.0, 1e999, 0.0
    for j in range(columns):
        own = diagonal[j * step]
        if own > 0.0:
            effect = fabs(point[j]) * sqrt(own)
            largest, smallest = max(largest, effect), min(smallest, effect)
            distance += shift[j] * shift[j] / own
    noise = sqrt(max(squares - dot(point, cross, columns), 0.0))
    intercept = point[columns] + y_shift - dot(point, shift, columns)
    most, least = max(largest, noise), max(smallest, noise)
    if distance > 0.0:
        least = min(least, max(fabs(intercept), noise / sqrt(weight)) / sqrt(distance))
    out[0], out[1] = most, least
    return 1.0 if not most > least else most / least if least > 0.0 else 1e999


@entry
def least_squares_scales(
    gram: Matrix,
    cross: Doubles,
    squares: Matrix,
    shift: Doubles,
    weight: float,
    parameters: Doubles,
    out: Doubles,
) -> float:
    """`target_scales` for each target. Returns the largest ratio."""
    columns, step, ratio = gram.rows, gram.row_step + gram.column_step, 1.0
    for k in range(squares.rows):
        point, own, y_shift = (
            parameters + k * (columns + 1),
            cross + k * columns,
            shift[columns + k],
        )
        length, scales = value_at(squares, k, 0), out + 2 * k
        found = target_scales(
            gram.doubles, step, columns, own, length, shift, y_shift, weight, point, scales
        )
        ratio = max(ratio, found)
    return ratio
