"""A target that was left in X, which makes a perfect and useless model."""

from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.intake.containers import is_table
from fastlin.data.intake.frames import Frame, Kind
from fastlin.data.source import is_dask

LEAST_ROWS = 20  # fewer can be in the same order by chance
UNEXPLAINED = 1e-12  # of y's variance: the rounding of a formula, in float32 too


def _values(frame: Frame, j: int) -> tuple[Floats, bool]:
    """Its numbers, or codes of its levels, with NaN for a gap; and whether they are numbers."""
    if frame.kind(j) is Kind.NUMBER:
        return frame.numbers([j])[:, 0].astype(np.float64), True
    codes = frame.codes(j)[0]
    return np.where(codes < 0, np.nan, codes), False


def _is_monotone(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


@np.errstate(all="ignore")
def _is_a_formula(x: Floats, y: Floats) -> bool:
    forms = x, np.log(x), np.log1p(x), np.sqrt(x)
    return any(1 - np.corrcoef(form, y)[0, 1] ** 2 < UNEXPLAINED for form in forms)


def _restates(x: Floats, x_numeric: bool, y: Floats, y_numeric: bool) -> bool:
    """Whether y is the column itself, or follows from it as a logarithm or a threshold does."""
    present = np.isfinite(x) & np.isfinite(y)
    x, y = x[present], y[present]
    if len(x) < LEAST_ROWS or np.ptp(y) == 0:
        return len(x) > 1 and x_numeric == y_numeric and np.array_equal(x, y)
    order = np.argsort(x, kind="stable")
    ties, changes = np.diff(x[order]) == 0, np.diff(y[order]) != 0
    if (ties & changes).any():
        return False
    if x_numeric and y_numeric and _is_monotone(x):  # a trend's later values rise with it too
        return _is_a_formula(x, y) or (_is_monotone(y) and 2 * changes.sum() < (~ties).sum())
    if 2 * ties.sum() > len(x):
        return True
    if not y_numeric:  # each label is one range of x
        return bool(changes.sum() < min(len(np.unique(y)), len(y) / 2))
    return x_numeric and _is_monotone(y[order])


def _as_table(y: Any) -> Any:
    """Of Dask input, the first partition."""
    if is_dask(y):
        y = y.partitions[0].compute()
    return y if is_table(y) else y.to_frame()


def require_no_leak(X: Any, y: Any) -> None:
    """Only a column of y's own name is suspected, and an earlier value of y is a fair feature."""
    if type(X) is np.ndarray or type(y) is np.ndarray:
        return
    ours, theirs = (one._meta if is_dask(one) else one for one in (X, y))
    if not (is_table(ours) and (is_table(theirs) or hasattr(theirs, "to_frame"))):
        return
    names = Frame(theirs).keys if is_table(theirs) else [str(theirs.name)]
    for name in filter(Frame(ours).place.__contains__, names):
        sides = [Frame(_as_table(one)) for one in (X, y)]
        if sides[0].rows != sides[1].rows:
            return
        x, target = (_values(side, side.place[name]) for side in sides)
        if _restates(*x, *target):
            raise ValueError(
                f"X still has the column {name!r}, and y only restates it, so the model would be "
                f"given the answer. Drop it from X, or pass y={name!r} to predict that column. "
                "To keep it, rename it."
            )
