"""A seeded table in each library, and its one-hot matrix."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
LEVELS = {"fuel": ["coal", "gas", "oil"], "size": ["L", "M", "S"]}
NAMES = ["age", "fuel=coal", "fuel=gas", "fuel=oil", "new", "size=L", "size=M", "size=S"]

each_library = pytest.mark.parametrize("table", LIBRARIES.values(), ids=LIBRARIES)
few_and_many = pytest.mark.parametrize("rows", [2, 40])  # predictions have a route for each


def homes(rows=150, classes=0):
    """Columns as lists, their one-hot matrix in the order of NAMES, and a noisy y."""
    rng = np.random.default_rng(0)
    fuel, size = rng.choice(3, rows, p=[0.2, 0.5, 0.3]), rng.integers(3, size=rows)
    age, new = rng.normal(3, 2, rows), rng.random(rows) < 0.4
    columns = {
        "age": age.tolist(),
        "fuel": [LEVELS["fuel"][k] for k in fuel],
        "new": new.tolist(),
        "size": [LEVELS["size"][k] for k in size],
    }
    X = np.column_stack([age, np.eye(3)[fuel], new, np.eye(3)[size]])
    scores = (X - X.mean(axis=0)) @ rng.normal(0, 0.4, (8, classes or 1))
    noisy = scores + rng.gumbel(size=scores.shape)
    return columns, X, noisy.argmax(axis=1) if classes else noisy[:, 0] + 2


def head(columns, rows):
    return {name: values[:rows] for name, values in columns.items()}


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)
