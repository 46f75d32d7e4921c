"""How many threads the process allows us, and holding BLAS to one while we use them."""

import functools
import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

LEAST_THREADED_WORK = 1e6  # below this, BLAS starts no threads, and holding it only costs time


class _Hold:
    """The libraries that are held to one thread. The last of overlapping holders lets them go."""

    def __init__(self) -> None:
        self.holders = 0
        self.limits: dict[Any, int] = {}  # what each goes back to

    def release(self) -> None:
        while self.limits:
            library, limit = self.limits.popitem()
            if library.get_num_threads() == 1:  # otherwise somebody has set a limit since
                _set_limit(library, limit)


class _ThreadHold(_Hold, threading.local):
    """For libraries whose limit belongs to the thread that sets it, such as MKL."""


_lock, _process, _thread = threading.Lock(), _Hold(), _ThreadHold()
_per_thread: dict[Any, bool] = {}


def _start_afresh() -> None:
    global _lock
    _lock, _process.holders = threading.Lock(), _thread.holders
    if not _process.holders:
        _process.release()
    _cores.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@functools.cache
def _cores() -> int:
    """Counts affinity masks and container quotas too."""
    return int(cpu_count())


@functools.cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().lib_controllers)


def _set_limit(library: Any, limit: int) -> None:
    # The public setter makes this thread the only one that OpenBLAS obeys.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(limit)


def thread_count(n_jobs: int | None = None) -> int:
    """How many threads a pass may use. A positive `n_jobs` overrides the process's limits."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, 4 * _cores())
    with _lock:
        held = _process.limits | _thread.limits
        limits = [held.get(library) or library.get_num_threads() for library in _libraries()]
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    limits.append(int(requested) if requested.isdecimal() else None)
    allowed: int = min(_cores(), *filter(None, limits), _cores())
    return max(1, allowed + 1 + (n_jobs or -1))


def _hold(library: Any, limit: int) -> None:
    _set_limit(library, 1)
    if library not in _per_thread:
        with ThreadPoolExecutor(1) as other:
            _per_thread[library] = other.submit(library.get_num_threads).result() != 1
    (_thread if _per_thread[library] else _process).limits[library] = limit


@contextmanager
def _holding_blas() -> Iterator[None]:
    try:
        with _lock:
            _process.holders += 1
            _thread.holders += 1
            for library in _libraries() if _thread.holders == 1 else ():
                if library.user_api == "blas" and (limit := library.get_num_threads() or 1) > 1:
                    _hold(library, limit)
        yield
    finally:
        with _lock:
            for hold in _process, _thread:
                hold.holders -= 1
                if not hold.holders:
                    hold.release()


def serial_blas(work: float = math.inf) -> AbstractContextManager[None]:
    """Hold BLAS to one thread, for `work` products: its idle threads spin, and take our cores."""
    return _holding_blas() if work > LEAST_THREADED_WORK else nullcontext()


def inherited_hold() -> AbstractContextManager[None]:
    """For a worker, if this thread holds a limit that would not reach it."""
    return _holding_blas() if _thread.limits else nullcontext()
