"""Which kernels run, and on how many threads."""

from typing import NamedTuple

from fastlin_ext import build
from fastlin_ext.limits import thread_count


class Backend(NamedTuple):
    name: str  # "cython" or "numba"
    cpu_level: str  # "baseline", "avx2" or "avx512"
    threads: int  # what n_jobs=None would use now


def backend() -> Backend:
    """The compiler of the kernels in use, their CPU level, and the number of threads."""
    return Backend(build.name, build.cpu_level, thread_count())
