"""One pool of threads for every pass. Kernels release the GIL, so Python threads are enough."""

import atexit
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence, Sized
from queue import SimpleQueue

import numpy as np
from numpy.typing import NDArray

from fastlin_ext.codes import BOARD, OPEN
from fastlin_ext.limits import inherited_hold, thread_count


class _Shared:
    """What the threads of one process share. A forked child starts afresh."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.workers = 0
        self.abandoned: list[_Invitation] = []  # by Ctrl-C, and maybe still running


def _start_afresh() -> None:
    global _shared
    _shared = _Shared()


class _Job(threading.local):
    """What this thread is working for. The list gets an entry when the job is given up."""

    given_up: list[bool] | None = None
    n_jobs: int | None = 1


_shared, _job = _Shared(), _Job()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def _serve(jobs: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        jobs.get()()


class _Fold[Item, Result]:
    """Threads claim items one by one. Results are merged up a binary tree, in the items' order."""

    def __init__(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        merge: Callable[[Result, Result], Result],
    ) -> None:
        self.task, self.merge, self.unclaimed = task, merge, enumerate(items)
        self.waiting: dict[tuple[int, int], Result] = {}  # by their first item, and their count
        self.claiming, self.merging = threading.Lock(), threading.Lock()
        self.errors: list[BaseException] = []

    def claim(self) -> tuple[int, Item] | None:
        with self.claiming:
            return None if self.errors else next(self.unclaimed, None)

    def work(self) -> None:
        with np.errstate(all="ignore"):  # a sum that is not finite is reported by its reader
            try:
                while claimed := self.claim():
                    self.collect(claimed[0], self.task(claimed[1]))
            except BaseException as error:  # Ctrl-C too: the others stop at their next item
                self.errors.append(error)

    def collect(self, first: int, result: Result) -> None:
        """Whoever finishes the second of two siblings merges them."""
        count = 1
        while True:
            with self.merging:
                if (first ^ count, count) not in self.waiting:
                    self.waiting[first, count] = result
                    return
                sibling = self.waiting.pop((first ^ count, count))
            result = self.merge(sibling, result) if first & count else self.merge(result, sibling)
            first, count = first & ~count, 2 * count

    def result(self) -> Result:
        return functools.reduce(self.merge, map(self.waiting.pop, sorted(self.waiting)))


class _Invitation:
    """Asks one worker to join in. It can be withdrawn, so a busy worker is never waited for."""

    def __init__(self, work: Callable[[], None], given_up: list[bool]) -> None:
        self.work: Callable[[], None] | None = work
        self.given_up, self.n_jobs = given_up, _job.n_jobs
        self.busy, self.hold = threading.Lock(), inherited_hold()

    def __call__(self) -> None:
        with self.busy:
            if self.work:
                _job.given_up, _job.n_jobs = self.given_up, self.n_jobs
                with self.hold:
                    self.work()
                self.work = None

    def close(self) -> None:
        with self.busy:
            self.work = None


def _abandon(invitations: list[_Invitation]) -> None:
    """Leave the workers to stop at their next pass, and do not wait for that."""
    for invitation in invitations:
        invitation.given_up.append(True)
    _shared.abandoned = [one for one in _shared.abandoned if one.work] + invitations


@atexit.register
def _wait_for_the_abandoned() -> None:
    """BLAS frees its memory at exit. After an uncaught Ctrl-C the process dies before that."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for invitation in _shared.abandoned:
            invitation.close()


def _post(jobs: Sequence[Callable[[], None]]) -> None:
    """With a worker for each."""
    with _shared.lock:
        while _shared.workers < len(jobs):
            threading.Thread(
                target=_serve, args=(_shared.jobs,), name="fastlin", daemon=True
            ).start()
            _shared.workers += 1
    for job in jobs:
        _shared.jobs.put(job)


def fold[Item, Result](
    task: Callable[[Item], Result],
    items: Iterable[Item],
    merge: Callable[[Result, Result], Result],
    threads: int,
) -> Result:
    """The merged results of all the items, the same to the bit on any threads. Folds may nest."""
    if _job.given_up:
        raise KeyboardInterrupt
    helpers = min(threads, len(items) if isinstance(items, Sized) else threads) - 1
    job = _Fold(task, items, merge)
    if helpers < 1:
        for index, item in job.unclaimed:
            job.collect(index, task(item))
        return job.result()
    given_up = [] if _job.given_up is None else _job.given_up
    invitations = [_Invitation(job.work, given_up) for _ in range(helpers)]
    try:
        _post(invitations)
        job.work()
        if not (job.errors and isinstance(job.errors[0], KeyboardInterrupt)):
            for invitation in invitations:
                invitation.close()
        if job.errors:
            raise job.errors[0]
    except KeyboardInterrupt:
        _abandon(invitations)
        raise
    return job.result()


class Crew:
    """Threads that claim blocks of rows inside one compiled call each: see `kernels/crew.py`."""

    def __init__(self, edges: Sequence[int], threads: int) -> None:
        self.edges, self.blocks = np.array(edges, np.int64), len(edges) - 1
        self.threads = min(threads, self.blocks)

    def run(self, kernel: Callable[..., None], room: int, *arguments: object) -> NDArray[np.int64]:
        """Each calls kernel(*arguments, edges, board, work, whether it leads). Returns the board.

        The leader's call ends when the work is done, so helpers are never waited for.
        """
        if _job.given_up:
            raise KeyboardInterrupt
        board, works = np.zeros(BOARD + self.blocks, np.int64), np.empty((self.threads, room + 8))
        board[OPEN] = self.blocks
        calls = [(*arguments, self.edges, board, work) for work in works]

        def join() -> None:
            with contextlib.suppress(IndexError):
                kernel(*calls.pop(), False)

        own = calls.pop()
        if calls:
            _post([join] * len(calls))
        try:
            kernel(*own, True)
        finally:
            calls.clear()  # so that the queue of a busy worker holds none of the data
        return board


def job_threads() -> int:
    """How many `with_jobs` allows here."""
    return thread_count(_job.n_jobs)


def each[Item](
    task: Callable[[Item], object], items: Sequence[Item], threads: int | None = None
) -> None:
    """For tasks that write their results in place; by default, on the threads of `with_jobs`."""
    if len(items) > 1:
        fold(task, items, lambda first, second: None, threads or job_threads())
    elif items:
        task(items[0])


def with_jobs[Result](n_jobs: int | None, task: Callable[[], Result]) -> Result:
    """`task()`, whose algebra may use this many threads. Elsewhere it has one."""
    before, _job.n_jobs = _job.n_jobs, n_jobs
    try:
        return task()
    finally:
        _job.n_jobs = before


def interruptible[Result](task: Callable[[], Result]) -> Result:
    """`task()`, on a thread of its own, so that Ctrl-C need not wait for a long compiled call."""
    if threading.current_thread() is not threading.main_thread():
        return task()
    job = _Fold(lambda _: task(), [None], lambda first, second: first)
    invitation = _Invitation(job.work, [])
    thread = threading.Thread(target=invitation, name="fastlin", daemon=True)
    try:
        thread.start()
        while thread.is_alive():
            thread.join(0.1)  # on Windows, a wait with no limit cannot be interrupted
    except BaseException:
        _abandon([invitation])
        raise
    if job.errors:
        raise job.errors[0]
    return job.result()
