"""Arithmetic on vectors of parameters, in place: NumPy would allocate for each operation."""

from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    entry,
    fma,
    inline,
    kernel,
    load,
    splat,
    store,
    total,
)

DOUBLE_WIDTH = 2 * WIDTH


@kernel
def dot(a: Doubles, b: Doubles, count: int) -> float:
    even = odd = splat(0.0)
    whole = count & -DOUBLE_WIDTH
    for i in range(0, whole, DOUBLE_WIDTH):
        even = fma(load(a, i), load(b, i), even)
        odd = fma(load(a, i + WIDTH), load(b, i + WIDTH), odd)
    result = total(even + odd)
    for i in range(whole, count):
        result += a[i] * b[i]
    return result


@inline
def add_multiple(out: Doubles, factor: float, source: Doubles, count: int) -> None:
    whole = count & -WIDTH
    for k in range(0, whole, WIDTH):
        store(out, k, fma(load(source, k), factor, load(out, k)))
    for k in range(whole, count):
        out[k] += factor * source[k]


@entry
def combine(out: Doubles, kept: float, factor: float, source: Doubles, count: int) -> None:
    """out = kept * out + factor * source"""
    for k in range(count):
        out[k] = kept * out[k] + factor * source[k]


@entry
def add_penalty(
    gradient: Doubles, parameters: Doubles, penalty: Doubles, size: int, outputs: int
) -> float:
    """Add the gradient of sum(penalty * parameters**2) / 2, and return that sum."""
    values, value, whole = splat(0.0), 0.0, size & -WIDTH
    for k in range(outputs):
        point, slope = parameters + k * size, gradient + k * size
        for j in range(0, whole, WIDTH):
            pulls = load(penalty, j) * load(point, j)
            store(slope, j, load(slope, j) + pulls)
            values = fma(pulls, load(point, j), values)
        for j in range(whole, size):
            slope[j] += penalty[j] * point[j]
            value += penalty[j] * point[j] * point[j]
    return 0.5 * (value + total(values))


@entry
def centred_jacobi(
    gradient: Doubles,
    columns: int,
    outputs: int,
    inverse: Doubles,
    offset: Doubles,
    per_weight: float,
    out: Doubles,
) -> None:
    """The step for a Hessian that is diagonal once `offset` is subtracted from the columns."""
    for k in range(outputs):
        slope, step = gradient + k * (columns + 1), out + k * (columns + 1)
        error = slope[columns]
        for j in range(columns):
            step[j] = (slope[j] - error * offset[j]) * inverse[j]
        step[columns] = error * per_weight - dot(step, offset, columns)
