"""Two ways to split rows that scikit-learn lacks, and what `cv=` may be."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.multiclass import type_of_target

from fastlin import parameters
from fastlin.arrays import Array

Split = tuple[Array, Array]
Params = dict[str, Any]


def _rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


class HoldOut(model_selection.BaseCrossValidator):  # type: ignore[misc]
    """One random split into training and test rows.

    Parameters
    ----------
    test_size : float or int
        The share of the rows to hold out, or their number.
    stratify : bool
        If y holds classes, keep their shares equal on both sides. Values too rare to have a test
        row of their own, such as prices, are split at random.
    random_state : int, RandomState or None
    """

    def __init__(
        self, test_size: float = 0.25, *, stratify: bool = True, random_state: Any = None
    ) -> None:
        self.test_size, self.stratify, self.random_state = test_size, stratify, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return 1

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yields the numbers of the training rows and of the test rows."""
        generator = check_random_state(self.random_state)
        train, test = next(
            model_selection.ShuffleSplit(1, test_size=self.test_size, random_state=generator).split(
                X
            )
        )
        if self.stratify and y is not None and type_of_target(y) in ("binary", "multiclass"):
            # Evenly spaced places among the rows, shuffled within each class, give each its share.
            _, classes, sizes = np.unique(
                np.asarray(y).ravel(), return_inverse=True, return_counts=True
            )
            pooled = np.where(sizes * len(test) >= len(classes), np.arange(len(sizes)), -1)[classes]
            shuffled = generator.permutation(len(classes))
            order = shuffled[np.argsort(pooled[shuffled], kind="stable")]
            places = (
                (np.arange(len(test)) + generator.random_sample()) * len(order) / len(test)
            ).astype(np.intp)
            train = np.delete(order, places)
            test = order[places]
        yield np.sort(train), np.sort(test)


class Bootstrap(model_selection.BaseCrossValidator):  # type: ignore[misc]
    """Train on m rows drawn with replacement, and test on those never drawn: about 36.8%.

    Parameters
    ----------
    n_splits : int
        The number of rounds.
    random_state : int, RandomState or None
    """

    def __init__(self, n_splits: int = 200, *, random_state: Any = None) -> None:
        self.n_splits, self.random_state = n_splits, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return parameters.count("n_splits", self.n_splits)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yields the numbers of the training rows and of the test rows."""
        rows, remaining = _rows(X), self.get_n_splits()
        if rows < 2:
            raise ValueError(f"The bootstrap needs at least 2 rows, not {rows}.")
        generator = np.random.default_rng(
            check_random_state(self.random_state).randint(2**31, size=4)
        )
        while remaining:
            drawn = generator.integers(rows, size=rows)
            left_out = np.ones(rows, bool)
            left_out[drawn] = False
            if left_out.any():
                remaining -= 1
                yield drawn, np.flatnonzero(left_out)


def as_splitter(cv: Any, classifier: bool) -> Any:
    """An integer is that many folds, stratified for classes, and None is 5."""
    if isinstance(cv, str):
        parameters.choice("cv", cv, ("loo",))
        return model_selection.LeaveOneOut()
    if isinstance(cv, Integral):
        parameters.count("cv", cv, 2)
    if cv is None or isinstance(cv, Integral):
        return (model_selection.StratifiedKFold if classifier else model_selection.KFold)(cv or 5)
    if not (hasattr(cv, "split") or np.iterable(cv)):
        parameters.refuse("cv", "an integer, 'loo', a splitter or a list of splits", cv)
    return model_selection.check_cv(cv)


def needs(splitter: Any) -> str:
    """What it reads, apart from groups: only a "count" of the rows, "y" too, or "anything"."""
    kind = type(splitter)
    if kind.__module__ not in (__name__, model_selection.KFold.__module__):
        return "anything"
    return "y" if kind is HoldOut or "Stratified" in kind.__name__ else "count"


def takes_groups(cv: Any) -> bool:
    return hasattr(cv, "split") and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def checked_splits(splitter: Any, rows: int, X: Any, y: Any, params: Params) -> Iterator[Split]:
    """The splitter's row numbers, which kernels will trust."""
    if (folds := getattr(splitter, "n_splits", 0)) > rows and "Fold" in type(splitter).__name__:
        raise ValueError(
            f"Cannot have {folds} folds (n_splits) with only {rows} sample(s). Use fewer folds."
        )
    count = 0
    for count, pair in enumerate(splitter.split(X, y, **params), start=1):
        parts = []
        for name, given in zip(("training", "test"), pair, strict=True):
            part = np.asarray(given)
            part = np.flatnonzero(part) if part.dtype == bool and part.shape == (rows,) else part
            if not part.size:
                raise ValueError(f"The {name} set of split {count} is empty.")
            lowest = part.min() if part.ndim == 1 and part.dtype.kind in "iu" else None
            if lowest is None or lowest < -rows or part.max() >= rows:
                raise ValueError(
                    f"The {name} set of split {count} must hold row numbers below {rows}."
                )
            parts.append(
                part.astype(np.intp, copy=False) if lowest >= 0 else part.astype(np.intp) % rows
            )
        yield parts[0], parts[1]
    if not count:
        raise ValueError("cv gave no splits. A generator can be used only once.")
