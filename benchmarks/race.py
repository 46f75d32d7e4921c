"""fastlin beside the installed peers, at equal accuracy: `python -m benchmarks.race [job ...]`.

One independent function scores every entrant. A peer is timed at the loosest tolerance that comes
within 1e-6 of the best score. fastlin runs at its defaults, and must come as close.
"""

import argparse
import math
import statistics
import time
import warnings
from dataclasses import replace

import numpy as np

import fastlin
from benchmarks.jobs import JOBS
from benchmarks.specialists import ABSENT
from benchmarks.timing import read_seconds, seconds

CLOSE = 1e-6
HOPELESS = 2  # a peer is dropped once a run takes this many times that of one that qualified


def close(score, best):
    return score <= best + CLOSE * abs(best)


def race(contest):
    """Our time and accuracy, and each peer's time: inf if dropped, None if inaccurate."""
    warnings.filterwarnings("ignore", "The best value")
    ours = best = contest.score(contest.ours())
    times = {}
    for name, attempts in contest.peers.items():
        times[name], quickest = None, min(filter(None, times.values()), default=math.inf)
        for attempt in attempts:
            with warnings.catch_warnings(action="ignore"):
                start = time.perf_counter()
                result = attempt()
                took, score = time.perf_counter() - start, contest.score(result)
                best = min(best, score)
                if took > HOPELESS * quickest + 0.2:
                    times[name] = math.inf
                elif close(score, ours):
                    times[name] = seconds(attempt)
            if times[name]:
                break
    return seconds(contest.ours), close(ours, best), times


def report(name, contest, target=None, verbose=False):
    """Print one row, and return its ratio."""
    ours, accurate, times = race(contest)
    qualified = {peer: took for peer, took in times.items() if took and took < math.inf}
    peer = min(qualified, key=qualified.get, default="none")
    ratio = qualified.get(peer, math.nan) / ours
    large = isinstance(contest.X, np.ndarray) and contest.X.nbytes > 3e7
    reads = f"{ours / read_seconds(contest.X):.1f}" if large else "-"
    notes = [] if accurate else ["FASTLIN IS LESS ACCURATE"]
    if target and ratio < target:
        notes.append(f"short of {target}x")
    if never := [peer for peer, took in times.items() if took is None]:
        notes.append(f"never accurate: {', '.join(never)}")
    if verbose:
        notes += [f"{peer} {1e3 * took:.4g}" for peer, took in qualified.items()]
    row = (
        f"{name:38} {1e3 * ours:9.4g} {reads:>6} {1e3 * ratio * ours:9.4g} {ratio:6.1f}x  {peer:16}"
    )
    print(row, "; ".join(notes), flush=True)
    return ratio


def draw(ratios, path):
    from matplotlib.figure import Figure

    names = sorted(ratios, key=ratios.get)
    figure = Figure(figsize=(7, 0.2 * len(names) + 0.8), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(names, [ratios[name] - 1 for name in names], left=1, color="#35618f")
    ax.bar_label(
        bars, [f"{ratios[name]:.{ratios[name] < 10:d}f}×" for name in names], padding=3, fontsize=8
    )
    ax.set(
        xscale="log", xlabel="the fastest peer's time over fastlin's", ylim=(-0.7, len(names) - 0.3)
    )
    ax.set_xlim(min(1, min(ratios.values()) / 2), 2 * max(ratios.values()))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.tick_params(axis="y", labelsize=8, length=0)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def run(jobs, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="run the jobs whose names hold one of these")
    parser.add_argument("--size", type=float, default=1.0, help="multiplies the number of rows")
    parser.add_argument("--verbose", action="store_true", help="give every peer's time")
    parser.add_argument("--chart", metavar="FILE", help="draw the ratios into this image")
    parser.add_argument("--alone", action="store_true", help="time fastlin only, as on Numba")
    options = parser.parse_args()
    print(fastlin.backend())
    for name, reason in ABSENT.items():
        print(f"{name} cannot be imported here: {reason}")
    print(f"{'job':38} {'ms':>9} {'reads':>6} {'peer, ms':>9} {'ratio':>7}  fastest peer")

    def entered(contest):
        return replace(contest, peers={}) if options.alone else contest

    ratios = {
        name: report(name, entered(build(options.size)), target, options.verbose)
        for name, (build, target) in jobs.items()
        if not options.words or any(word in name for word in options.words)
    }
    if measured := {name: ratio for name, ratio in ratios.items() if not math.isnan(ratio)}:
        print(f"geometric mean {statistics.geometric_mean(measured.values()):.1f}x")
        if options.chart:
            draw(measured, options.chart)


if __name__ == "__main__":
    run(JOBS, __doc__)
