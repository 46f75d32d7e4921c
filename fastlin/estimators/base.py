"""What all estimators share: the columns they were fitted on, and fits that land whole."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastlin.arrays import Array
from fastlin.data.intake.features import Encoding, known_features, learn_features
from fastlin.data.intake.lazy_features import Reader, lazy_layout
from fastlin.data.layout import Layout
from fastlin.data.memory import MemoryRows
from fastlin.data.source import Source
from fastlin.estimators.parameters import count, jobs
from fastlin.solvers.problem import Report

Item = TypeVar("Item")
Fitted = dict[str, Any]
"""Attributes that a fit has found so far. They are set together, once nothing can fail."""


def described(layout: Layout | None, columns: int) -> Fitted:
    fitted: Fitted = {
        "_layout": layout,
        "n_features_in_": len(layout.columns) if layout else columns,
    }
    if layout and layout.named:
        fitted["feature_names_in_"] = np.array(layout.names, dtype=object)
    return fitted


class Estimator(BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None
    n_features_in_: int
    _layout: Layout | None = None
    _private_state: tuple[str, ...] = ("_layout",)

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _new_features(
        self, X: Any, sample_weight: Any, encoding: Encoding
    ) -> tuple[MemoryRows, Fitted]:
        n_jobs = jobs(self.n_jobs)
        storage, layout, weights = learn_features(X, sample_weight, encoding, n_jobs)
        return MemoryRows(
            storage, None, weights, layout.labels if layout else None, n_jobs
        ), described(layout, storage.columns)

    def _new_reader(self, X: Any, source: Source, encoding: Encoding) -> tuple[Reader, Fitted]:
        """The same for Dask input."""
        fitted = described(lazy_layout(X, source, encoding), X.shape[1])
        return Reader(fitted["_layout"], fitted["n_features_in_"], type(self).__name__), fitted

    def _known_reader(self, unseen_allowed: bool = False) -> Reader:
        self._require_fitted()
        return Reader(self._layout, self.n_features_in_, type(self).__name__, unseen_allowed)

    def _for_workers(self) -> Self:
        """A copy that later fits do not change, and that keeps to one thread."""
        local = copy.copy(self)
        local.n_jobs = 1
        return local

    def _require_fitted(self) -> None:
        if "n_features_in_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _known_features(
        self, X: Any, unseen_allowed: bool | Array = False, for_fit: bool = False
    ) -> MemoryRows:
        """X, with the columns that this estimator was fitted on."""
        self._require_fitted()
        n_jobs, layout = jobs(self.n_jobs), self._layout
        storage = known_features(
            X, layout, self.n_features_in_, type(self).__name__, unseen_allowed, n_jobs, for_fit
        )
        return MemoryRows(storage, None, None, layout.labels if layout else None, n_jobs)

    def _commit(self, fitted: Fitted) -> None:
        """The last step of a fit, and the only one that changes the estimator."""
        if "n_features_in_" in fitted:
            self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update(fitted)

    def _is_fitted_state(self, name: str) -> bool:
        """Whether a model file holds this attribute. The names are part of its format."""
        return name in self._private_state or (name.endswith("_") and not name.startswith("_"))

    def _require_consistent(self) -> None:
        """Raise unless the fitted attributes, which came from a file, describe one estimator."""
        count("n_features_in_", self.n_features_in_)
        if self._layout and not self._layout.is_consistent(self.n_features_in_):
            raise ValueError("its columns do not match n_features_in_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@contextmanager
def progress(verbose: Any, title: str, most_steps: int) -> Iterator[Report | None]:
    """A progress bar on standard error, if `verbose` is set."""
    if verbose is not True and (verbose is False or not count("verbose", verbose, 0)):
        yield None
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=most_steps, desc=title, unit="step") as bar:

        def report(steps: int, cost: float) -> None:
            bar.set_postfix_str(f"cost={cost:.6g}", refresh=False)
            bar.update(steps - bar.n)

        yield report
        bar.total = bar.n  # a fit that converges early is finished, not abandoned


def counted(folds: Iterable[Item], verbose: Any, total: int | None) -> Iterable[Item]:
    """The same for folds."""
    if not verbose:
        return folds
    from tqdm import tqdm

    return tqdm(folds, total=total, desc="folds", unit="fold")
