"""What a solver runs in."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlin.data.rows import Rows
from fastlin_ext.limits import serial_blas
from fastlin_ext.threads import interruptible, with_jobs

LEAST_UNINTERRUPTED = 700  # coefficients. With fewer, no factorisation takes a quarter of a second


def running[Result](task: Callable[[], Result], rows: Rows, outputs: int = 1) -> Result:
    """`task()`, which looks for overflow and NaN itself, so that NumPy need not warn."""
    size = rows.columns * outputs
    with serial_blas(rows.count * size * size), np.errstate(all="ignore"):
        # Dask finds its client, and shows its progress, on the thread that it was called from.
        long = min(size, rows.count * 4) >= LEAST_UNINTERRUPTED and not rows.slow_to_read
        n_jobs = rows.at_hand.n_jobs if rows.at_hand else None
        return with_jobs(n_jobs, partial(interruptible, task) if long else task)
