"""A positive tridiagonal matrix plus a ridge, applied to many vectors side by side.

The vectors are the columns of `lines`, which has `size` rows of `width` numbers.
"""

from fastlin_ext.primitives import Doubles, entry


@entry
def solve_tridiagonal(
    diagonal: Doubles,
    beside: Doubles,
    size: int,
    ridge: float,
    lines: Doubles,
    width: int,
    pivots: Doubles,
) -> None:
    """In place. `beside[i]` links rows i - 1 and i, and `beside[0]` is zero."""
    for i in range(size):
        share = beside[i] / pivots[i - 1] if i else 0.0
        pivots[i] = diagonal[i] + ridge - share * beside[i]
        for j in range(i * width, (i + 1) * width if i else 0):
            lines[j] -= share * lines[j - width]
    for i in range(size - 1, -1, -1):
        for j in range(i * width, (i + 1) * width):
            later = beside[i + 1] * lines[j + width] if i + 1 < size else 0.0
            lines[j] = (lines[j] - later) / pivots[i]


@entry
def inverse_squares(
    diagonal: Doubles,
    beside: Doubles,
    size: int,
    ridge: float,
    lines: Doubles,
    width: int,
    out: Doubles,
    work: Doubles,
) -> None:
    """Add v @ inverse @ v to `out` for each vector v. `work` starts as zeros."""
    pivot = 1.0
    for i in range(size):
        share, line = beside[i] / pivot, lines + i * width
        pivot = diagonal[i] + ridge - share * beside[i]
        unit = 1.0 / pivot
        for j in range(width):
            value = line[j] - share * work[j]
            work[j] = value
            out[j] += unit * value * value
