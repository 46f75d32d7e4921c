"""How every figure is taken."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

PAUSE = 0.3  # idle BLAS threads spin, and would slow whoever runs next


def seconds(run, budget=0.5):
    """The median of repeated runs, after a pause and a warm-up."""
    time.sleep(PAUSE)
    times, deadline = [], time.perf_counter() + budget
    while len(times) < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def read_seconds(X):
    """One read of a contiguous X on all cores, by NumPy's fastest reduction."""
    parts = np.array_split(X.ravel(order="K"), os.cpu_count())
    with ThreadPoolExecutor(len(parts)) as pool:
        return seconds(lambda: list(pool.map(np.max, parts)), 0.3)
