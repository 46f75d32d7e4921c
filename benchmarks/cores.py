"""Predict the speed-up on more cores than there are: `python -m benchmarks.cores [job ...]`.

A job of the race is recorded on one thread, and then scheduled on paper as the pool would schedule
it, with one GIL. Memory bandwidth is left out, so a job that streams its data will gain less.
"""

import argparse
import heapq
import itertools
import math
import statistics
import warnings
from collections import Counter, deque

from threadpoolctl import threadpool_limits

from benchmarks.jobs import JOBS
from benchmarks.recording import Crew, Fold, Stretch, record
from benchmarks.timing import seconds

CORES, GOAL = (2, 4, 16, 64), 8
LEAST_SECONDS = 0.05  # on one thread, for a job to count
WAKING, HANDOVER = 30e-6, 3e-6  # for a sleeping thread to start, and for the GIL to change hands
INVITING, JOINING = 1e-6, 5e-6  # the Python on either side
CREW_STEP = 2e-6  # for the news of a step to cross the processor


class Sharing:
    """A fold under way."""

    def __init__(self, fold):
        self.claims, self.merges = deque(fold.claims), deque(fold.merges)
        self.tasks, self.unmerged = deque(enumerate(fold.tasks)), set()
        self.helpers, self.leader, self.claimed_until = 0, None, 0.0


class Machine:
    """A thread is a generator of stretches. One that yields a Sharing waits for its helpers."""

    def __init__(self, cores):
        self.cores, self.idle, self.invitations = cores, cores - 1, deque()
        self.now = self.gil_free = 0.0
        self.due, self.order = [], itertools.count()
        self.alone = Counter()  # seconds, by place, in which under half of the cores were busy

    def resume(self, thread, time):
        heapq.heappush(self.due, (time, next(self.order), thread))

    def steps(self, steps):
        for step in steps:
            if isinstance(step, Fold):
                yield from self.lead(Sharing(step))
            elif isinstance(step, Crew):
                yield from self.share(step)
            elif step.seconds:
                yield step

    def share(self, crew):
        """Idle threads join one by one, as each needs the GIL to make its call."""
        helpers = min(self.idle, crew.blocks - 1)
        self.idle -= helpers
        yield Stretch(helpers * INVITING, True, "Python")
        share = math.ceil(crew.blocks / (helpers + 1)) / crew.blocks
        meeting = WAKING + helpers * (JOINING + HANDOVER) / 2 + crew.passes * CREW_STEP
        yield Stretch(min(crew.seconds * share + meeting, crew.seconds), False, "")
        self.idle += helpers

    def work(self, job):
        while job.tasks:
            (first, task), claim, count = job.tasks.popleft(), job.claims.popleft(), 1
            start = max(self.now, job.claimed_until)
            job.claimed_until = start + Machine(1).run(claim)
            yield Stretch(start - self.now, False, "claiming")
            yield from self.steps(claim + task)
            while (first ^ count, count) in job.unmerged:
                job.unmerged.remove((first ^ count, count))
                yield from self.steps(job.merges.popleft())
                first, count = first & ~count, 2 * count
            job.unmerged.add((first, count))

    def lead(self, job):
        for _ in range(min(self.cores, len(job.tasks)) - 1):
            yield Stretch(INVITING, True, "Python")
            self.invitations.append(job)
            if self.idle:
                self.idle -= 1
                self.resume(self.serve(), self.now + WAKING)
        yield from self.work(job)
        if job.helpers:
            yield job
        yield from self.steps(itertools.chain(*job.merges, *job.claims))

    def serve(self):
        while self.invitations:
            if (job := self.invitations.popleft()).tasks:
                job.helpers += 1
                yield Stretch(JOINING, True, "Python")
                yield from self.work(job)
                job.helpers -= 1
                if job.leader and not job.helpers:
                    self.resume(job.leader, self.now + WAKING)
        self.idle += 1

    def run(self, steps):
        """The seconds that they take."""
        self.resume(self.steps(steps), 0.0)
        while self.due:
            self.now, _, thread = heapq.heappop(self.due)
            step, start = next(thread, None), self.now
            if isinstance(step, Sharing):
                step.leader = thread
            elif step:
                if step.holds_gil:
                    start = self.gil_free + HANDOVER if self.gil_free > start else start
                    self.gil_free = start + step.seconds
                if 2 * (busy := self.cores - self.idle) < self.cores:
                    self.alone[step.place] += step.seconds / busy
                self.resume(thread, start + step.seconds)
        return self.now


def report(name, job, verbose):
    """Print one row, and return its speed-ups; or None if the job is too short to count."""
    with threadpool_limits(1):
        one = seconds(job)
    if one < LEAST_SECONDS:
        return None
    steps, machines = record(job), {cores: Machine(cores) for cores in CORES}
    whole = Machine(1).run(steps)
    gains = {cores: whole / machine.run(steps) for cores, machine in machines.items()}
    with threadpool_limits(2):
        measured = one / seconds(job)
    figures = "".join(f"{gain:7.1f}" for gain in (measured, *gains.values()))
    print(
        f"{name:34}{1e3 * one:9.0f}{figures}", f" short of {GOAL}" * (gains[16] < GOAL), flush=True
    )
    for place, took in machines[16].alone.most_common(8 * verbose):
        print(
            f"    {took / machines[16].now:4.0%} of the time on 16, with most cores idle: {place}"
        )
    return measured, *gains.values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run the jobs whose names hold one of these")
    parser.add_argument("--verbose", action="store_true", help="say what keeps cores idle")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'job':34}{'ms on 1':>9}{'clock':>7}", *(f"{cores:6}" for cores in CORES))
    rows = [
        report(name, build(1.0).ours, options.verbose)
        for name, (build, _) in JOBS.items()
        if not options.words or any(word in name for word in options.words)
    ]
    means = map(statistics.geometric_mean, zip(*filter(None, rows), strict=True))
    print(f"{'geometric mean':43}", *(f"{mean:6.1f}" for mean in means))


if __name__ == "__main__":
    main()
