"""Each job four ways: a plain loop, NumPy, and fastlin's kernels under Numba and under Cython."""

import functools
import time

import numpy as np
import pytest

import fastlin_ext
from benchmarks.work import JOBS
from fastlin_ext import backend

ENGINES = ["loop", "numpy", "numba", "cython"]


@functools.lru_cache(maxsize=1)
def prepared(job):
    styles = JOBS[job]()
    return styles, styles["loop"]()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("job", JOBS)
def test_speed(benchmark, monkeypatch, medians, job, engine):
    styles, expected = prepared(job)
    if engine not in styles:
        monkeypatch.setenv("FASTLIN_BACKEND", engine)
        try:
            entries = backend.choose().entries
        except ImportError as error:
            pytest.skip(str(error))
        for name, entry in entries.items():
            monkeypatch.setattr(fastlin_ext.compiled, name, entry)
    run = styles.get(engine, styles["fastlin"])
    benchmark.group = job
    time.sleep(0.3)  # idle BLAS threads spin for a while
    slow = engine == "loop"
    result = benchmark.pedantic(run, rounds=2 if slow else 30, warmup_rounds=0 if slow else 2)
    np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-11)
    if benchmark.stats:
        medians.setdefault(job, {})[engine] = benchmark.stats.stats.median
