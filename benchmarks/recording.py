"""Time a job's tasks, merges and serial stretches on one thread, and which of them hold the GIL."""

import gc
import itertools
import sys
import time
import timeit
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

from threadpoolctl import threadpool_limits

from fastlin_ext import codes, limits, threads

# Python code is never this long between two calls or returns. So such a stretch is a kernel, BLAS
# or one of NumPy's loops, which release the GIL.
LEAST_RELEASED = 8e-6
clock = time.perf_counter


@dataclass
class Stretch:
    seconds: float
    holds_gil: bool
    place: str = ""


@dataclass
class Fold:
    """Each claim, task and merge is a list of steps: a Stretch, a Fold or a Crew."""

    claims: list = field(default_factory=list)
    tasks: list = field(default_factory=list)
    merges: list = field(default_factory=list)


@dataclass
class Crew:
    """A compiled loop whose threads share the blocks of each pass."""

    seconds: float
    blocks: int
    passes: int


class Recorder:
    def __init__(self, overhead=0.0):
        self.fold, self.count, self.run = threads.fold, limits.thread_count, threads.Crew.run
        self.steps, self.held, self.since, self.overhead = [], 0.0, clock(), overhead

    def profile(self, frame, event, argument):
        gap = clock() - self.since
        frame = frame.f_back if event == "call" else frame
        if gap >= LEAST_RELEASED:
            self.flush()
            self.steps.append(Stretch(gap, False, f"{frame.f_code.co_qualname}:{frame.f_lineno}"))
        elif frame.f_globals is not globals() or not self.overhead:
            self.held += gap - self.overhead
        self.since = clock()

    def flush(self):
        held, self.held = max(self.held, 0.0), 0.0
        self.steps.append(Stretch(held, True, "Python"))

    def into(self, records, function):
        """`function`, which adds the steps of each call to `records`."""

        def recorded(*arguments):
            self.flush()
            outer, self.steps = self.steps, []
            result = function(*arguments)
            self.flush()
            records.append(self.steps)
            self.steps = outer
            return result

        return recorded

    def folding(self, task, items, merge, count):
        if count < 2:
            return self.fold(task, items, merge, 1)
        found, remaining = Fold(), iter(items)
        self.flush()
        self.steps.append(found)
        claim = self.into(found.claims, lambda: next(remaining, self))
        claims = (claim() for _ in itertools.count())
        drawn = itertools.takewhile(lambda item: item is not self, claims)
        return self.fold(self.into(found.tasks, task), drawn, self.into(found.merges, merge), 1)

    def counting(self, n_jobs=None):
        self.count(n_jobs)
        return n_jobs or 64

    def sharing(self, crew, kernel, *arguments):
        found, crew.threads = [], 1
        board = self.run(crew, self.into(found, kernel), *arguments)
        took = sum(stretch.seconds for stretch in found[0])
        self.steps.append(Crew(took, crew.blocks, int(board[codes.FINISHED])))
        return board


def profiling_overhead(calls=2000):
    """What the profiler adds to the time between two of its events."""

    def idle():
        return len(())

    def calling():
        for _ in range(calls):
            idle()

    def profiled():
        recorder = Recorder()
        sys.setprofile(recorder.profile)
        calling()
        sys.setprofile(None)
        return recorder.held + sum(step.seconds for step in recorder.steps)

    plain = min(timeit.repeat(calling, number=1))
    return (min(profiled() for _ in range(5)) - plain) / (4 * calls)


def record(job):
    """The job's steps, with every fold taken as if there were threads for it."""
    recorder = Recorder(profiling_overhead())
    changes = {
        id(threads.fold): recorder.folding,
        id(limits.thread_count): recorder.counting,
        id(threads.interruptible): lambda task: task(),
    }
    with ExitStack() as stack, threadpool_limits(1):
        for module in [one for name, one in sys.modules.items() if name.startswith("fastlin")]:
            for name, value in list(vars(module).items()):
                if id(value) in changes:
                    stack.enter_context(mock.patch.object(module, name, changes[id(value)]))
        stack.enter_context(
            mock.patch.object(threads.Crew, "run", lambda *given: recorder.sharing(*given))
        )
        stack.callback(sys.setprofile, None)
        stack.callback(gc.enable)
        gc.disable()  # it would time the collection of these records
        recorder.since = clock()
        sys.setprofile(recorder.profile)
        job()
        sys.setprofile(None)
    recorder.flush()
    return recorder.steps
