"""Progress bars on standard error, if `verbose` is set."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from tqdm import tqdm

from fastlin.parameters import count
from fastlin.solvers.problem import Report


@contextmanager
def progress(verbose: Any, title: str, most_steps: int) -> Iterator[Report | None]:
    if verbose is not True and (verbose is False or not count("verbose", verbose, 0)):
        yield None
        return

    with tqdm(total=most_steps, desc=title, unit="step") as bar:

        def report(steps: int, cost: float) -> None:
            bar.set_postfix_str(f"cost={cost:.6g}", refresh=False)
            bar.update(steps - bar.n)

        yield report
        bar.total = bar.n  # a fit that converges early is finished, not abandoned


def counted[Item](folds: Iterable[Item], verbose: Any, splitter: Any = None) -> Iterable[Item]:
    if not verbose:
        return folds

    return tqdm(folds, total=getattr(splitter, "n_splits", None), desc="folds", unit="fold")
