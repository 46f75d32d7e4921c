"""Thread limits, repeatability, concurrent fits, fork and Ctrl-C."""

import _thread
import operator
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import fastlin
from fastlin.linalg.cholesky import Cholesky
from fastlin_ext import limits, threads
from tests.helpers import ESTIMATORS, MODELS, output_of, parameters, problem, problem_for

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.mark.once
def test_limits_are_obeyed_unless_n_jobs_overrides_them(monkeypatch):
    allowed = fastlin.backend().threads
    assert 1 <= allowed <= joblib.cpu_count()
    assert limits.thread_count(-1) == allowed
    assert limits.thread_count(-2) == max(allowed - 1, 1)
    with threadpool_limits(1):
        assert fastlin.backend().threads == 1
        assert limits.thread_count(2) == 2
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert fastlin.backend().threads == 1


@pytest.mark.once
def test_fold_runs_items_together_and_merges_them_in_order():
    second_began = threading.Event()

    def task(item):
        if item == 0:
            assert second_began.wait(60)
        if item == 2:
            second_began.set()
        return [item]

    assert threads.fold(task, range(20), operator.add, 2) == list(range(20))


@pytest.mark.once
def test_fold_passes_on_an_error_and_still_works():
    with pytest.raises(ZeroDivisionError):
        threads.fold(lambda item: 1 / (item - 7), range(20), operator.add, 2)
    assert threads.fold(abs, range(20), operator.add, 2) == 190


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_threads_change_no_bit(estimator):
    X, y = problem_for(estimator, 50_000, 12)
    weights = np.random.default_rng(0).uniform(size=len(X))
    one, two = (estimator(n_jobs=n).fit(X, y, sample_weight=weights) for n in (1, 2))
    if estimator in MODELS:
        assert_array_equal(parameters(one), parameters(two))
        assert one.cost(X, y) == two.cost(X, y)
    else:
        assert_array_equal(one.transform(X), two.transform(X))


def test_concurrent_fits_match_lone_ones_and_restore_blas():
    X, y = problem(40_000, 12, classes=2)
    before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}

    def fit(estimator):
        return parameters(estimator(n_jobs=2).fit(X, y))

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, MODELS * 2))
    assert_array_equal(together, list(map(fit, MODELS)) * 2)
    after = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    assert before.items() <= after.items()


@posix
@pytest.mark.once
def test_fit_after_fork():
    code = """
        import os, signal, numpy as np, fastlin

        X = np.random.default_rng(0).normal(size=(100_000, 10))
        fit = lambda: fastlin.Ridge(n_jobs=2).fit(X, X[:, 0]).coef_.tolist()
        expected = fit()
        if not os.fork():
            signal.alarm(60)
            os._exit(0 if fit() == expected else 1)
        print(os.wait()[1], fit() == expected)
    """
    assert output_of(code) == "0 True"


@posix
@pytest.mark.once
def test_ctrl_c_stops_every_route_and_keeps_the_earlier_fit():
    code = """
        import os, signal, threading, numpy as np, fastlin

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(300)
        rng = np.random.default_rng(0)
        cases = (fastlin.GDRegressor, 500), (fastlin.GDClassifier, 500)
        for estimator, rows in *cases, (fastlin.GDClassifier, 60_000):
            X, y = rng.normal(size=(rows, 30)), rng.integers(2, size=rows)
            model = estimator(1e-9, max_iter=3, tol=0, n_jobs=2).fit(X, y)
            before = model.coef_.copy()
            try:
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
                model.set_params(max_iter=10**9).fit(X, y)
            except KeyboardInterrupt:
                print(model.n_iter_, np.array_equal(model.coef_, before))
    """
    assert output_of(code).splitlines() == ["3 True"] * 3


class Stall:
    """Stands for a compiled call, during which Ctrl-C is pressed. It lasts until it is released."""

    def __init__(self):
        self.released, self.over = threading.Event(), threading.Event()

    def __call__(self, *arguments, **options):
        self.thread = threading.current_thread()
        try:
            _thread.interrupt_main()
            self.released.wait(60)
        finally:
            self.over.set()

    def assert_ctrl_c_ends(self, task):
        try:
            with pytest.raises(KeyboardInterrupt):
                task()
            assert not self.over.is_set()
        finally:
            self.released.set()
        self.thread.join(60)
        assert not self.thread.is_alive()


@pytest.fixture
def stall():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield Stall()
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.once
def test_an_interrupted_task_stops_at_its_next_pass(stall):
    items = []

    def task():
        stall()
        threads.fold(items.append, range(3), lambda first, second: None, 1)

    stall.assert_ctrl_c_ends(lambda: threads.interruptible(task))
    assert not items
    assert threads.interruptible(lambda: threads.fold(abs, range(20), operator.add, 2)) == 190
    with pytest.raises(ZeroDivisionError):
        threads.interruptible(lambda: 1 / 0)


@pytest.mark.once
@pytest.mark.parametrize(
    ("model", "method", "rows"),
    [
        (fastlin.LinearRegression(), "fit", 900),
        (fastlin.LinearRegression(), "fit", 750),
        (fastlin.LinearRegression(), "partial_fit", 900),
        (fastlin.RidgeCV(), "fit", 900),
        (fastlin.Ridge(1e-6), "fit", 900),
    ],
    ids=str,
)
def test_ctrl_c_does_not_wait_for_a_factorisation(model, method, rows, stall, monkeypatch):
    X, y = problem(rows, 800)
    model, factorise = clone(model), Cholesky.of
    if method == "fit":
        model.fit(X[:, :3], y)
    before = dict(vars(model))

    def slowly(*arguments, **options):
        if not stall.over.is_set():
            stall()
        return factorise(*arguments, **options)

    monkeypatch.setattr(Cholesky, "of", slowly)
    stall.assert_ctrl_c_ends(lambda: getattr(model, method)(X, y))
    np.testing.assert_equal(vars(model), before)


@pytest.mark.once
def test_fits_leave_the_limits_as_they_found_them():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, fastlin
        from threadpoolctl import threadpool_info, threadpool_limits

        def blas():
            return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

        def limited():
            with threadpool_limits(1):
                fit(0)
                return blas()

        X = np.random.default_rng(0).normal(size=(20_000, 12))
        fit = lambda _: fastlin.LogisticRegression().fit(X, X[:, 0] + X[::-1, 1] > 0)
        before = blas(), fastlin.backend()
        fit(0)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(fit, range(30)))
            print(pool.submit(limited).result(), limited())
        print(before == (blas(), fastlin.backend()))
    """
    assert output_of(code).splitlines() == ["{1} {1}", "True"]


class PerThreadBlas(threading.local):
    """Stands for MKL, whose limit belongs to the thread that sets it."""

    user_api, limit = "blas", 4

    def get_num_threads(self):
        return self.limit

    def set_num_threads(self, limit):
        self.limit = limit


@pytest.mark.once
def test_a_limit_for_each_thread_reaches_the_workers_and_comes_back(monkeypatch):
    library, both = PerThreadBlas(), threading.Barrier(2, timeout=60)
    monkeypatch.setattr(limits, "_libraries", lambda: [library])

    def seen(_):
        both.wait()
        return [library.limit]

    with limits.serial_blas():
        assert threads.fold(seen, range(2), operator.add, 2) == [1, 1]
    assert threads.fold(seen, range(2), operator.add, 2) == [4, 4]
