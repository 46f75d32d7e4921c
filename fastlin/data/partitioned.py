"""Rows in Dask partitions. A pass is a task for each, and a tree that merges their summaries."""

import operator
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import dask

from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.data.sampling import RUN
from fastlin.data.source import Source
from fastlin.data.summaries import ColumnSummary, Moments
from fastlin.data.target import Target

SAMPLE_ROWS, SAMPLE_VALUES = 250_000, 2e7
Load = Callable[..., MemoryRows]
"""From a partition, and its entry in each list of extras, its rows."""


class DaskRows(Rows):
    slow_to_read = True

    def __init__(
        self,
        source: Source,
        load: Load,
        example: MemoryRows,
        lengths: list[int],
        extras: tuple[list[Any], ...] = (),
    ) -> None:
        """`example` has no rows, and `lengths` has the number in each partition."""
        self.source = source
        self.load = load
        self.example = example
        self.lengths = lengths
        self.extras = extras
        self.X, self.names = example.X, example.names
        self.has_offset = example.has_offset
        self.count = sum(lengths)
        self.columns = example.columns
        self.kept: DaskRows | None = None  # a sample that stays on the workers

    def __reduce__(self) -> Any:
        raise TypeError("A task must not carry all the rows with it.")

    @property
    def targets(self) -> int:
        return self.example.targets

    def reduce[Result](
        self,
        task: Callable[[MemoryRows], Result],
        merge: Callable[[Result, Result], Result] = operator.iadd,
        effort: float = 1.0,
        size: int = 0,
    ) -> Result:
        load = self.load
        found: tuple[Result] = self.source.reduce(
            lambda *part: (task(load(*part)),), lambda a, b: (merge(a[0], b[0]),), *self.extras
        )
        return found[0]

    def derived(self, change: Callable[[MemoryRows], MemoryRows]) -> DaskRows:
        load = self.load
        changed = DaskRows(
            self.source,
            lambda *part: change(load(*part)),
            change(self.example),
            self.lengths,
            self.extras,
        )
        changed.kept = self.kept and self.kept.derived(change)
        return changed

    def weighted_by(self, factors: Array) -> DaskRows:
        """The factors are counts of rows, which for folds compress to almost nothing."""
        self.source.require_fixed_order()
        load = self.load
        dtype = np.min_scalar_type(int(factors.max()))
        pieces = np.split(factors.astype(dtype), np.cumsum(self.lengths)[:-1])

        def weighted(*part: Any) -> MemoryRows:
            return load(*part[:-1]).weighted_by(np.frombuffer(zlib.decompress(part[-1]), dtype))

        packed = [zlib.compress(piece.tobytes(), 1) for piece in pieces]
        return DaskRows(self.source, weighted, self.example, self.lengths, (*self.extras, packed))

    def sampling_stride(self, wanted: int) -> int:
        return max(self.count // self.kept.count, 3) if self.kept else 1

    def sample(self, stride: int, totals: Floats | None) -> DaskRows | None:
        return self.kept if stride >= self.sampling_stride(stride) else None


@dataclass
class Survey:
    """What the first read learns: enough for least squares, and to start anything else."""

    lengths: dict[int, int]
    sampled: dict[int, int]
    example: MemoryRows
    target: Target  # its classes are those seen so far
    totals: Floats | None
    summary: ColumnSummary | None
    moments: Moments | None

    def merged(self, other: Survey) -> Survey:
        target, totals = self.target, None
        if target.classes is not None and other.target.classes is not None:
            classes = np.union1d(target.classes, other.target.classes)
            target, totals = replace(target, classes=classes), np.zeros(len(classes))
            for part in self, other:
                assert part.target.classes is not None
                assert part.totals is not None
                totals[np.searchsorted(classes, part.target.classes)] += part.totals
        summary = self.summary and other.summary and self.summary.merged(other.summary)
        moments = self.moments and other.moments and self.moments.merged(other.moments)
        sizes = self.lengths | other.lengths, self.sampled | other.sampled
        return Survey(*sizes, self.example, target, totals, summary, moments)


def _stand_in(block: MemoryRows, totals: Floats | None, quota: int, seed: int) -> MemoryRows:
    """About `quota` rows, weighted to stand for the whole partition."""
    stride = min(block.count // quota, block.count // RUN)
    if stride < 2:
        return block.take(np.arange(block.count))
    sample = block.sample(stride, totals, seed)
    inflation = block.total_weight() / (sample.total_weight() or 1.0)
    return sample.weighted_by(np.full(sample.count, inflation))


def survey(
    source: Source,
    read: Callable[[Any], tuple[MemoryRows, Target]],
    moments: bool = False,
    summary: bool = False,
    sample: bool = False,
) -> tuple[DaskRows, Target]:
    """Read each partition once. `read` gives its rows, and what their y tells."""

    count = len(source.parts)

    def look(part: Any, number: int) -> list[Any]:
        block, target = read(part)
        totals = None if target.classes is None else block.class_totals(len(target.classes))
        quota = max(int(min(SAMPLE_ROWS, SAMPLE_VALUES / block.X.row_work()) / count), 4 * RUN)
        kept = _stand_in(block, totals, quota, number) if sample else None
        statistics = block.summary() if summary else None, block.moments() if moments else None
        sizes = {number: block.count}, {number: kept.count if kept else 0}
        return [
            Survey(*sizes, block.take(np.arange(0)), target, totals, *statistics),
            kept and [kept, target],
        ]

    looks = source.mapped(look, range(count)).parts
    first, second = (dask.delayed(lambda both, k=k: both and both[k]) for k in range(2))
    tree = Source([first(one) for one in looks]).tree(Survey.merged)
    kept = [second(one) for one in looks]
    try:
        tree, *kept = source.persisted(tree, *kept) if sample else (tree,)
    except ValueError:
        source.result(tree)  # says which row among all
        raise
    whole: Survey = source.result(tree)
    classes = whole.target.classes

    def numbered(block: MemoryRows, target: Target) -> MemoryRows:
        if classes is None or target.classes is None or len(classes) == len(target.classes):
            return block
        places = np.searchsorted(classes, target.classes)
        places = places.astype(np.uint8 if len(classes) <= 256 else np.float64)
        return block.with_targets(places[as_indices(block.labelled)])

    def rows(parts: Source, load: Load, lengths: dict[int, int]) -> DaskRows:
        return DaskRows(parts, load, whole.example, [lengths.get(k, 0) for k in range(count)])

    result = rows(source, lambda part: numbered(*read(part)), whole.lengths)
    result.know(whole.moments, whole.summary, whole.totals)
    if kept:
        result.kept = rows(Source(kept), lambda pair: numbered(*pair), whole.sampled)
    return result, whole.target
