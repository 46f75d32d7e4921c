"""Fits on a cluster of processes on loopback."""

import os

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

from fastlin import LinearRegression, LogisticRegression
from tests.helpers import assert_close, parameters, problem

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_fit_and_predict_with_progress(client, capsys):
    X, y = problem(3000, 4, 3)
    rows = da.from_array(X, (300, 4))
    model = LogisticRegression(verbose=True).fit(rows, y)
    assert "Completed" in "".join(capsys.readouterr())
    expected = LogisticRegression().fit(X, y).predict_proba(X)
    assert_close(model.predict_proba(rows).compute(), expected, 1e-6)


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
def test_nan_on_a_worker(client, estimator):
    X, y = problem(300, 4, 2)
    X[250, 2] = np.nan
    with pytest.raises(ValueError, match="row 250"):
        estimator().fit(da.from_array(X, (100, 4)), y)


@pytest.mark.parametrize(("estimator", "read"), [(LinearRegression, 1), (LogisticRegression, 2)])
def test_a_worker_dies_during_a_fit(client, estimator, read, tmp_path):
    tester, marker = os.getpid(), tmp_path / "visits"

    def fatal_once(block, block_id=None):
        if block_id[0] == 2 and os.getpid() != tester:
            with marker.open("a") as file:
                file.write(".")
            if len(marker.read_text()) == read:
                os._exit(1)
        return block

    client.wait_for_workers(2, timeout=60)
    X, y = problem(4000, 4, 2)
    rows = da.from_array(X, (1000, 4)).map_blocks(fatal_once, meta=X[:0])
    assert_close(parameters(estimator().fit(rows, y)), parameters(estimator().fit(X, y)), 1e-6)
    assert len(marker.read_text()) > read
