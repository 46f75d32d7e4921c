"""For scores and fits that are not ours: copies of rows, and scikit-learn's scorers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.metrics import get_scorer, make_scorer

from fastlin.arrays import Array, is_sparse
from fastlin.data.intake.frames import is_table
from fastlin.metrics import error_rate


def take_rows(data: Any, rows: Array) -> Any:
    if is_table(data) or nw.dependencies.is_into_series(data):
        return nw.from_native(data, eager_only=True, allow_series=True)[rows].to_native()
    return (data.tocsr() if is_sparse(data) else np.asarray(data))[rows]


def sklearn_scorer(scoring: Any) -> Any:
    if scoring is None:
        return lambda model, *data, **options: model.score(*data, **options)
    if scoring == "neg_error_rate":
        return make_scorer(error_rate, greater_is_better=False)
    return get_scorer(scoring)
