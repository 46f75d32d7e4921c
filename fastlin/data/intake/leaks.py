"""A target that was left in X, which makes a perfect and useless model."""

import re
from typing import Any

import numpy as np
import scipy.stats
from numpy.polynomial.chebyshev import chebvander

from fastlin.arrays import Array, Floats
from fastlin.data.intake.containers import is_table
from fastlin.data.intake.frames import Frame, Kind
from fastlin.data.source import is_dask
from fastlin.linalg.tolerances import EPS_FLOAT32

LEAST_ROWS = 20  # fewer can be in the same order by chance
EXACT = 1e-4  # of the mean step between sorted values of y
MOST_ROWS = 5000
POSITIONAL = re.compile(r"column_\d+|")  # Polars' names for columns that have none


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
    """For sorted x. A trend's later values rise with it too, but by uneven steps."""
    ranks, step = scipy.stats.rankdata(x), np.ptp(y) / len(y)
    x, y, ranks = (values[:: len(values) // MOST_ROWS + 1] for values in (x, y, ranks))
    logs = np.log(x if x[0] > 0 else x - x[0] + np.ptp(x))
    smooth = chebvander(2 * (logs - logs[0]) / np.ptp(logs) - 1, min(len(x) // 5, 10))
    forms = np.column_stack((smooth, x - x[0], x * x, np.log1p(x), np.sqrt(x), 1 / x, ranks))
    forms = forms[:, np.isfinite(forms).all(axis=0)]
    forms /= np.abs(forms).max(axis=0)
    errors = y - forms @ np.linalg.lstsq(forms, y, rcond=None)[0]
    return bool(errors.std() <= EXACT * step + EPS_FLOAT32 * np.abs(y).max())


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
    if not (x_numeric and y_numeric):  # each level, or each range of numbers, has one y
        ranges = changes.sum() < min(len(np.unique(y)), len(y) / 2)
        return bool(2 * ties.sum() > len(x) or (x_numeric and ranges))
    if not _is_monotone(y[order]):
        return bool(2 * ties.sum() > len(x))
    coarser = changes.sum() < (~ties).sum() - 2  # as after rounding, or a threshold
    return bool(coarser) or _is_a_formula(x[order], y[order])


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
    names = Frame(theirs).labels if is_table(theirs) else [theirs.name]
    names = [name for name in names if isinstance(name, str) and not POSITIONAL.fullmatch(name)]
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
