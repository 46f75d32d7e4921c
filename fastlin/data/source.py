"""Dask collections as aligned partitions of (X, y, weights, offset, exposure)."""

import copy
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
lazy import dask
lazy import dask.array
lazy from tqdm.dask import TqdmCallback

from fastlin.data.intake.values import as_array
from fastlin_ext.limits import serial_blas

FAN_IN = 8  # of the tree that merges summaries
BARRIER = re.compile(r"(shuffle-)?barrier-[0-9a-f]{32}")  # Dask's names for that task
BESIDE_X = "y", "sample_weight", "offset", "exposure"
Part = tuple[Any, ...]
"""X, and each of BESIDE_X or None."""


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


class PartitionError(ValueError):
    """Bad input in one partition. Its arguments are the message and the partition's number."""

    def __str__(self) -> str:
        return f"{self.args[0]} (That is in partition {self.args[1]}, counting its rows from 0.)"


def _pack(X: Any, *others: Any, given: Sequence[bool]) -> Part:
    remaining = iter(others)
    return X, *(next(remaining) if is_given else None for is_given in given)


def _require_paired(part: Part) -> None:
    X = part[0]
    for name, other in zip(BESIDE_X, part[1:], strict=True):
        if other is not None and not np.isscalar(other):
            labelled = hasattr(X, "index") and hasattr(other, "iloc")
            if other.shape[0] != X.shape[0] or (labelled and not X.index.equals(other.index)):
                raise ValueError(
                    f"X and {name} are partitioned differently, so their rows cannot be paired. "
                    "Take both from one Dask data frame, or pass arrays with known chunk sizes."
                )


def _run(task: Callable[..., Any], number: int, part: Any, *extras: Any) -> Any:
    """An empty partition has nothing to tell, which is None."""
    try:
        if isinstance(part, tuple):
            _require_paired(part)
        if part is None or (isinstance(part, tuple) and not part[0].shape[0]):
            return None
        with serial_blas(), np.errstate(all="ignore"):
            return task(part, *extras)
    except ValueError as error:
        raise PartitionError(str(error), number) from None


def _merge(merge: Callable[[Any, Any], Any], *results: Any) -> Any:
    merged = None
    for result in results:
        if result is not None:  # a task may run again, so what it is given must stay as it is
            merged = copy.deepcopy(result) if merged is None else merge(merged, result)
    return merged


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _length(part: Any) -> int:
    return int((part[0] if isinstance(part, tuple) else part).shape[0])


def _by_rows(collection: Any) -> Any:
    if hasattr(collection, "rechunk") and collection.ndim > 1:
        return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return collection


def _delayed(collection: Any) -> list[Any]:
    if hasattr(collection, "rechunk"):  # unoptimised, so that X and y share what they come from
        return list(collection.to_delayed(optimize_graph=False).ravel())
    return list(collection.to_delayed())


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    chunks: Any = collection.chunks[0] if hasattr(collection, "rechunk") else (np.nan,)
    return None if np.isnan(chunks).any() else chunks


def _lengths(collection: Any) -> tuple[int, ...]:
    return _known_lengths(collection) or dask.compute(
        *map(dask.delayed(_length), _delayed(collection))
    )


def _aligned(other: Any, name: str, X: Any) -> list[Any]:
    """`other` in the partitions of X."""
    if other is None or np.isscalar(other):
        return [other] * X.npartitions
    if is_dask(other):
        other = _by_rows(other)
        if not _known_lengths(other):
            if other.npartitions != X.npartitions:
                raise ValueError(
                    f"X has {X.npartitions} partitions and {name} has {other.npartitions}, of "
                    "unknown lengths, so their rows cannot be paired. Take both from one Dask "
                    "data frame."
                )
            return _delayed(other)
    elif not (hasattr(other, "iloc") and hasattr(X, "columns")):  # labels stay, to be compared
        other = as_array(other, name)
    lengths = _lengths(X)
    if sum(lengths) != other.shape[0]:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(lengths)} and "
            f"{other.shape[0]}."
        )
    if is_dask(other):
        return _delayed(other.rechunk({0: lengths}))
    rows = getattr(other, "iloc", other)
    return [rows[start:stop] for start, stop in pairwise(np.cumsum((0, *lengths)))]


def _shown(*lazy: Any) -> tuple[Any, ...]:
    """Run, with a bar that counts the tasks."""
    with TqdmCallback(desc="reading", leave=False):
        running: tuple[Any, ...] = dask.persist(*lazy)
    if (distributed := sys.modules.get("distributed")) and (
        futures := distributed.futures_of(running)
    ):
        distributed.progress(futures, notebook=False, out=sys.stderr)
    return running


@dataclass
class Source:
    parts: list[Any]  # each a Delayed
    verbose: bool = False

    @staticmethod
    def of(X: Any, *beside: Any) -> Source:
        """`beside` starts BESIDE_X."""
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions (rows and columns), but it has {X.ndim}.")
        X = _by_rows(X)
        beside += (None,) * (len(BESIDE_X) - len(beside))
        others = [other for other in beside if other is not None]
        if all(
            hasattr(each, "map_partitions") and each.npartitions == X.npartitions
            for each in (X, *others)
        ):
            # One expression, so that a file is read once for all of them, in the columns used.
            given = tuple(other is not None for other in beside)
            packed = X.map_partitions(
                _pack, *others, given=given, meta=(None, object), enforce_metadata=False
            )
            return Source(packed.to_delayed())
        aligned = (_aligned(other, name, X) for other, name in zip(beside, BESIDE_X, strict=True))
        parts, given = zip(_delayed(X), *aligned, strict=True), (True,) * len(beside)
        source = Source([dask.delayed(_pack)(*part, given=given) for part in parts])
        if not all(map(np.isscalar, others)):
            source.require_fixed_order()
        return source

    def require_fixed_order(self) -> None:
        """A lazy shuffle, which waits at a barrier task, orders its rows anew each time."""
        if any(BARRIER.fullmatch(_name(key)) for key in self.parts[0].__dask_graph__()):
            raise ValueError(
                "These rows come from a shuffle, a merge or a sort, so their order changes from "
                "one read to the next and they cannot be paired by position. Call .persist() on "
                "the data frame first."
            )

    def mapped(self, task: Callable[..., Any], *extras: Sequence[Any]) -> Source:
        """task(part, *that part's extras) for each part, lazily."""
        run, shared = dask.delayed(_run), _Opaque(task)
        each = zip(self.parts, *extras, strict=True)
        return Source([run(shared, k, *arguments) for k, arguments in enumerate(each)])

    def tree(self, merge: Callable[[Any, Any], Any]) -> Any:
        """The parts merged, lazily, in their own order."""
        level = self.parts
        while len(level) > 1:
            level = [
                dask.delayed(_merge)(_Opaque(merge), *level[k : k + FAN_IN])
                for k in range(0, len(level), FAN_IN)
            ]
        return level[0]

    def persisted(self, *lazy: Any) -> tuple[Any, ...]:
        return _shown(*lazy) if self.verbose else tuple(dask.persist(*lazy))

    def result(self, lazy: Any) -> Any:
        """Compute a tree of these parts. An error gets its row's number among all the rows."""
        try:
            found = _shown(lazy)[0].compute() if self.verbose else lazy.compute()
        except PartitionError as error:
            message, number = error.args
            before = sum(dask.compute(*map(dask.delayed(_length), self.parts[:number])))
            raise ValueError(
                re.sub(r"(?<= row )\d+\b", lambda row: str(int(row[0]) + before), message, count=1)
            ) from None
        if found is None:
            raise ValueError("X has no rows: 0 sample(s), while a minimum of 1 is required.")
        return found

    def reduce(
        self, task: Callable[..., Any], merge: Callable[[Any, Any], Any], *extras: Sequence[Any]
    ) -> Any:
        return self.result(self.mapped(task, *extras).tree(merge))


class _Opaque:
    """A function that Dask passes on as data, without looking inside it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def map_rows(X: Any, function: Callable[..., Any], example: Any, *offsets: Any) -> Any:
    """`function` of each partition and its `offsets`. `example` is its result for no rows."""

    def apply(part: Any, *beside: Any) -> Any:
        try:
            _require_paired((part, None, None, *(beside or (None, None))))
            return function(part, *beside) if part.shape[0] else example
        except ValueError as error:
            raise ValueError(f"{error} (Rows are counted from the start of a partition.)") from None

    if offsets:
        parts = Source.of(X, None, None, *offsets).parts
        run = dask.delayed(lambda p: apply(p[0], *p[3:]))
        lengths = _known_lengths(X) or (np.nan,) * len(parts)
        return dask.array.concatenate(
            [
                dask.array.from_delayed(run(part), (length, *example.shape[1:]), meta=example)
                for part, length in zip(parts, lengths, strict=True)
            ]
        )
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions (rows and columns), but it has {X.ndim}.")
    if hasattr(X, "map_partitions"):
        return X.map_partitions(apply, meta=example)
    X = _by_rows(X)
    chunks = X.chunks[0], *((length,) for length in example.shape[1:])
    return X.map_blocks(apply, chunks=chunks, drop_axis=[1] * (example.ndim == 1), meta=example)
