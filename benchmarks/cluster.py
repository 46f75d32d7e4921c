"""Dask on a local cluster of processes: `python -m benchmarks.cluster [race] [growth]`.

"race" fits 20M x 30 in the workers' memory beside dask-ml, at equal accuracy. "growth" fits 10M and
100M rows that are made as they are read, and reports the time and the peak memory.
"""

import os
import resource
import sys
import time
import warnings
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, wait

import fastlin
from benchmarks import data
from benchmarks.contests import linear_scores, log_loss, optional
from benchmarks.race import close

COLUMNS, CHUNK = 30, 500_000
SOLVERS = os.environ.get("SOLVERS", "newton").split(",")  # lbfgs and admm take far longer
PATIENCE = 12  # dask-ml is stopped at the first tolerance that takes this many times our time


def chunk(seed, logistic):
    """Rows and targets of one planted model, made about as fast as a disk could give them."""
    rng = np.random.default_rng(seed)
    X = data.shared_features(CHUNK, COLUMNS) + rng.normal(0, 0.1, COLUMNS)
    y = X @ np.cos(np.arange(COLUMNS)) / 2 + rng.logistic(size=CHUNK)
    return X, y > 0 if logistic else y


def made(rows, logistic):
    parts = [dask.delayed(chunk, nout=2)(seed, logistic) for seed in range(rows // CHUNK)]
    X = da.concatenate([da.from_delayed(part[0], (CHUNK, COLUMNS), float) for part in parts])
    y = da.concatenate(
        [da.from_delayed(part[1], (CHUNK,), bool if logistic else float) for part in parts]
    )
    return X, y


def objective(model, X, y, logistic):
    def loss(block, targets):
        scores = linear_scores(model, block)[0]
        return np.array(
            [
                log_loss(scores, targets.astype(int))
                if logistic
                else np.sum((scores[:, 0] - targets) ** 2) / 2
            ]
        )

    total = da.blockwise(
        loss, "i", X, "ij", y, "i", concatenate=True, adjust_chunks={"i": 1}, meta=np.empty(0)
    )
    return total.sum().compute() + np.sum(np.square(model.coef_)) / 2


def timed(fit):
    start = time.perf_counter()
    return fit(), time.perf_counter() - start


def race(client, logistic):
    X, y = client.persist(list(made(20_000_000, logistic)))
    wait([X, y])
    ours = partial((fastlin.LogisticRegression if logistic else fastlin.Ridge)().fit, X, y)
    ours()
    model, took = timed(ours)
    best, name = objective(model, X, y, logistic), "logistic" if logistic else "linear"
    print(f"{name}: fastlin {took:.2f} s", flush=True)
    if not (peers := optional("dask_ml.linear_model")):
        return
    for solver in SOLVERS:
        for tol in 1e-1, 1e-2, 1e-4, 1e-6:
            peer = (peers.LogisticRegression if logistic else peers.LinearRegression)(
                solver=solver, tol=tol
            )
            with warnings.catch_warnings(action="ignore"):
                fitted, theirs = timed(partial(peer.fit, X, y))
            accurate = close(objective(fitted, X, y, logistic), best)
            if accurate or theirs > PATIENCE * took:
                verdict = "" if accurate else " or more: not yet accurate"
                print(
                    f"  dask-ml {solver} {theirs:.1f} s, {theirs / took:.1f}x{verdict}", flush=True
                )
                break


def growth(client, logistic):
    for rows in 10_000_000, 100_000_000:
        client.restart()
        model = (fastlin.LogisticRegression if logistic else fastlin.Ridge)()
        took = timed(partial(model.fit, *made(rows, logistic)))[1]
        peak = max(client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss).values())
        print(
            f"{type(model).__name__} {rows:>11,} rows {took:6.1f} s, a worker's peak "
            f"{peak / 1024:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    with Client(
        n_workers=os.cpu_count(), threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for job in race, growth:
            if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
                for is_logistic in False, True:
                    job(cluster, is_logistic)
