"""The two products of a pass, (X - shift) @ coef and residuals @ (X - shift), on one block.

Each comes in a form for rows and a form for columns that lie together in memory, and takes four
of those lines at a time. Where fewer than four are left, the last is repeated with no effect.
Each product also fetches half of the next block, which starts at `ahead`, so that memory is
never idle while the processor works in its cache.
"""

from fastlin_ext.primitives import (
    WIDTH,
    Bytes,
    Doubles,
    Floats,
    fma,
    inline,
    kernel,
    load,
    pair_sums,
    prefetch,
    splat,
    store,
    total,
)


@inline
def fetch(ahead: Bytes, values_read: int, pace: int) -> None:
    """Keep up with four registers of reading, at `pace` bytes a value."""
    prefetch(ahead, values_read * pace)
    if WIDTH * pace > 16:
        prefetch(ahead, values_read * pace + 64)
    if WIDTH * pace > 32:
        prefetch(ahead, values_read * pace + 128)
        prefetch(ahead, values_read * pace + 192)


@kernel
def row_scores(
    values: Floats,
    step: int,
    rows: int,
    columns: int,
    shift: Doubles,
    coef: Doubles,
    out: Doubles,
    ahead: Bytes,
    pace: int,
) -> None:
    """Needs WIDTH columns or more: the last register overlaps the one before it."""
    last = columns - WIDTH
    for j in range(WIDTH):  # `out` is free until the first score, and wide enough
        out[j] = coef[last + j] if j >= (0 - columns) & (WIDTH - 1) else 0.0
    last_coef, last_shift, earlier = load(out, 0), load(shift, last), splat(0.0)
    for i in range(0, rows, 4):
        a, b = values + i * step, values + min(i + 1, rows - 1) * step
        c, d = values + min(i + 2, rows - 1) * step, values + min(i + 3, rows - 1) * step
        sum_a = (load(a, last) - last_shift) * last_coef
        sum_b = (load(b, last) - last_shift) * last_coef
        sum_c = (load(c, last) - last_shift) * last_coef
        sum_d = (load(d, last) - last_shift) * last_coef
        fetch(ahead, i * step, pace)
        for j in range(0, last, WIDTH):
            fetch(ahead, i * step + 4 * (j + WIDTH), pace)
            centre, weight = load(shift, j), load(coef, j)
            sum_a = fma(load(a, j) - centre, weight, sum_a)
            sum_b = fma(load(b, j) - centre, weight, sum_b)
            sum_c = fma(load(c, j) - centre, weight, sum_c)
            sum_d = fma(load(d, j) - centre, weight, sum_d)
        first, second = pair_sums(sum_a, sum_b), pair_sums(sum_c, sum_d)
        if WIDTH == 2:
            store(out, i, first)
            store(out, i + 2, second)
        elif WIDTH == 4:
            store(out, i, pair_sums(first, second))
        else:  # a register takes these four scores and the four beside them
            second = pair_sums(first, second)
            earlier = earlier if i & 4 else second
            store(out, i & -8, pair_sums(earlier, second))


@kernel
def row_gradient(
    values: Floats,
    step: int,
    rows: int,
    columns: int,
    shift: Doubles,
    residuals: Doubles,
    sums: Doubles,
    ahead: Bytes,
    pace: int,
) -> None:
    """Adds to `sums`, whose last register holds the last WIDTH columns."""
    last = columns - WIDTH
    for i in range(0, rows, 4):
        a, b = values + i * step, values + min(i + 1, rows - 1) * step
        c, d = values + min(i + 2, rows - 1) * step, values + min(i + 3, rows - 1) * step
        error_a, error_b = splat(residuals[i]), splat(residuals[i + 1])
        error_c, error_d = splat(residuals[i + 2]), splat(residuals[i + 3])
        for j in range(0, columns, WIDTH):
            fetch(ahead, (rows + i) * step + 4 * j, pace)
            at = min(j, last)
            centre = load(shift, at)
            part = fma(load(a, at) - centre, error_a, load(sums, j))
            part = fma(load(b, at) - centre, error_b, part)
            part = fma(load(c, at) - centre, error_c, part)
            store(sums, j, fma(load(d, at) - centre, error_d, part))


@kernel
def column_scores(
    values: Floats,
    step: int,
    rows: int,
    columns: int,
    shift: Doubles,
    coef: Doubles,
    out: Doubles,
    ahead: Bytes,
    ahead_step: int,
    itemsize: int,
) -> None:
    """Needs whole registers of rows."""
    for i in range(0, rows, WIDTH):
        store(out, i, splat(0.0))
    for j in range(0, columns - 3, 4):
        a, b = values + j * step, values + (j + 1) * step
        c, d = values + (j + 2) * step, values + (j + 3) * step
        shift_a, shift_b = splat(shift[j]), splat(shift[j + 1])
        shift_c, shift_d = splat(shift[j + 2]), splat(shift[j + 3])
        coef_a, coef_b = splat(coef[j]), splat(coef[j + 1])
        coef_c, coef_d = splat(coef[j + 2]), splat(coef[j + 3])
        next_a, next_b = ahead + j * ahead_step, ahead + (j + 1) * ahead_step
        for i in range(0, rows, WIDTH):
            prefetch(next_a, i * itemsize)
            prefetch(next_b, i * itemsize)
            part = fma(load(a, i) - shift_a, coef_a, load(out, i))
            part = fma(load(b, i) - shift_b, coef_b, part)
            part = fma(load(c, i) - shift_c, coef_c, part)
            store(out, i, fma(load(d, i) - shift_d, coef_d, part))
    for j in range(columns & -4, columns):
        a, shift_a, coef_a = values + j * step, splat(shift[j]), splat(coef[j])
        for i in range(0, rows, WIDTH):
            prefetch(ahead + j * ahead_step, i * itemsize)
            store(out, i, fma(load(a, i) - shift_a, coef_a, load(out, i)))


@kernel
def column_gradient(
    values: Floats,
    step: int,
    rows: int,
    columns: int,
    shift: Doubles,
    residuals: Doubles,
    sums: Doubles,
    ahead: Bytes,
    ahead_step: int,
    itemsize: int,
) -> None:
    """Adds to `sums`, which has room for whole fours. Needs whole registers of rows."""
    for j in range(0, columns, 4):
        jb, jc, jd = min(j + 1, columns - 1), min(j + 2, columns - 1), min(j + 3, columns - 1)
        a, b, c, d = values + j * step, values + jb * step, values + jc * step, values + jd * step
        shift_a, shift_b = splat(shift[j]), splat(shift[jb])
        shift_c, shift_d = splat(shift[jc]), splat(shift[jd])
        sum_a = sum_b = sum_c = sum_d = splat(0.0)
        next_c, next_d = ahead + jc * ahead_step, ahead + jd * ahead_step
        for i in range(0, rows, WIDTH):
            prefetch(next_c, i * itemsize)
            prefetch(next_d, i * itemsize)
            error = load(residuals, i)
            sum_a = fma(load(a, i) - shift_a, error, sum_a)
            sum_b = fma(load(b, i) - shift_b, error, sum_b)
            sum_c = fma(load(c, i) - shift_c, error, sum_c)
            sum_d = fma(load(d, i) - shift_d, error, sum_d)
        sums[j] += total(sum_a)
        sums[j + 1] += total(sum_b)
        sums[j + 2] += total(sum_c)
        sums[j + 3] += total(sum_d)
