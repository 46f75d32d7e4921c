"""What all estimators share: the columns they were fitted on, and fits that land whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastlin.data.design import Design
from fastlin.data.intake import read_features
from fastlin.estimators.parameters import count, jobs
from fastlin.solvers.problem import Report


class Estimator(BaseEstimator):  # type: ignore[misc]
    n_jobs: int | None
    n_features_in_: int

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _new_features(self, X: Any) -> Design:
        matrix, names = read_features(X)
        return Design(matrix, None, None, names, jobs(self.n_jobs))

    def _known_features(self, X: Any) -> Design:
        """X, with the columns that this estimator was fitted on."""
        fitted = self.__dict__
        if "n_features_in_" not in fitted:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        matrix, names = read_features(X, fitted.get("feature_names_in_"))
        if matrix.columns != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return Design(matrix, None, None, names, jobs(self.n_jobs))

    def _commit(self, design: Design, fitted: dict[str, Any]) -> None:
        """The last step of a fit, and the only one that changes the estimator."""
        fitted["n_features_in_"] = design.columns
        if design.names is None:
            self.__dict__.pop("feature_names_in_", None)
        else:
            fitted["feature_names_in_"] = np.array(design.names, dtype=object)
        self.__dict__.update(fitted)


@contextmanager
def progress(verbose: Any, title: str, most_steps: int) -> Iterator[Report | None]:
    """A progress bar on standard error, if `verbose` is set."""
    if verbose is False or not count("verbose", int(verbose) if verbose is True else verbose, 0):
        yield None
        return
    from tqdm import tqdm  # slow to import

    with tqdm(total=most_steps, desc=title, unit="step") as bar:

        def report(steps: int, cost: float) -> None:
            bar.set_postfix_str(f"cost={cost:.6g}", refresh=False)
            bar.update(steps - bar.n)

        yield report
        bar.total = bar.n  # a fit that converges early is finished, not abandoned
