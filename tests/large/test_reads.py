"""How often a fit reads Parquet files."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fastlin import Lasso, LinearRegression, LogisticRegression, Ridge
from tests.helpers import assert_close, parameters

pytestmark = pytest.mark.once
ROWS, FILES = 800_000, 4
READS = []


def counted(part):
    READS.append(len(part))
    return part


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(ROWS, 3)), rng.logistic(size=ROWS)
    signal = X @ [1, -1, 0.5]
    table = pd.DataFrame(X, columns=list("abc")).assign(
        shop=rng.choice(list("uvw"), ROWS),
        weight=rng.uniform(0.1, 3, ROWS),
        amount=signal + noise,
        ordinary=signal + noise > 0,
        strong=15 * signal + noise > 0,
        rare=signal + noise > 9,
        many=(X @ rng.normal(size=(3, 6)) + rng.gumbel(size=(ROWS, 6))).argmax(axis=1),
    )
    path = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(table, FILES).to_parquet(path)
    return table, path


@pytest.mark.parametrize(
    ("model", "target", "extra", "most"),
    [
        (LinearRegression(), "amount", None, 1),
        (LinearRegression(), "amount", "weight", 1),
        (LinearRegression(), "amount", "shop", 2),
        (Ridge(scaling="zscore"), "amount", None, 1),
        (Lasso(0.01), "amount", None, 1),
        *((LogisticRegression(), y, None, 6) for y in ("ordinary", "strong", "rare", "many")),
        (LogisticRegression(), "ordinary", "weight", 6),
        (LogisticRegression(), "ordinary", "shop", 7),
        (LogisticRegression(scaling="zscore"), "ordinary", None, 6),
    ],
    ids=str,
)
def test_reads(stored, model, target, extra, most):
    def fit(data):
        X = data[["a", "b", "c"] + ["shop"] * (extra == "shop")]
        weights = data["weight"] if extra == "weight" else None
        return parameters(clone(model).fit(X, data[target], weights))

    table, path = stored
    files = dd.read_parquet(path)
    files = files.map_partitions(counted, meta=files.head(0))
    READS.clear()
    assert_close(fit(files), fit(table), 1e-6)
    assert 1 <= sum(READS) / ROWS <= most
