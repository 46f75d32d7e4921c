"""Read the user's models and data for drawing."""

from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.intake.containers import is_table, native_table
from fastlin.data.intake.frames import require_same_order
from fastlin.data.intake.labels import known_classes
from fastlin.data.intake.offsets import NO_OFFSETS
from fastlin.data.intake.values import as_array

MOST_POINTS = 2000
EXTREMES = 25


def steps_of(model: Any) -> list[Any]:
    """A pipeline's steps, with those of pipelines inside it; or the model alone."""
    if not isinstance(model, Pipeline):
        return [model]
    return [inner for _, step in model.steps for inner in steps_of(step)]


def last_step(model: Any) -> Any:
    return steps_of(model)[-1]


def require(model: Any, attribute: str, cure: str) -> Any:
    """An attribute of a fitted model, or of the last step of a pipeline."""
    model = last_step(model)
    check_is_fitted(model)
    if not hasattr(model, attribute):
        raise TypeError(f"{type(model).__name__} has no {attribute}. {cure}")
    return getattr(model, attribute)


def sample(points: Floats, groups: Array | None = None) -> Array:
    """The same rows every time: each axis's extremes, some of each group, and others at random."""
    rows = len(points)
    if rows <= MOST_POINTS:
        return np.arange(rows)
    order = np.random.default_rng(0).permutation(rows)
    kept = [np.argpartition(side, EXTREMES)[:EXTREMES] for side in (*points.T, *-points.T)]
    if groups is not None:
        shuffled, found = groups[order], np.unique(groups)
        kept += [order[shuffled == group][: MOST_POINTS // 4 // len(found) + 1] for group in found]
    wanted = np.concatenate([*kept, order[:MOST_POINTS]])
    firsts = np.sort(np.unique(wanted, return_index=True)[1])
    return np.asarray(np.sort(wanted[firsts[:MOST_POINTS]]))


def as_table(X: Any) -> Any:
    """X in narwhals, or None if it is not a table."""
    return nw.from_native(native_table(X), eager_only=True) if is_table(X) else None


def read_column(values: Any, default: str) -> tuple[Array, str]:
    """The values of a target, and its name."""
    if (table := as_table(values)) is not None and len(table.columns) == 1:
        values = table.get_column(table.columns[0]).to_native()
    array = as_array(values, default)
    name = getattr(values, "name", None)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1:
        raise ValueError(f"Pass one column of targets at a time, not shape {array.shape}.")
    return array, default if name in (None, "") else str(name)


@dataclass(frozen=True)
class Data:
    """The columns that a model reads, in its order, and the target."""

    X: Any
    y: Array
    target: str

    @classmethod
    def read(cls, model: Any, X: Any, y: Any) -> Data:
        check_is_fitted(model)
        table = as_table(X)
        if isinstance(y, str):
            if table is None or y not in table.columns:
                raise ValueError(f"X has no column {y!r}. Pass the target's values as y.")
            values, target = as_array(table.get_column(y).to_native(), y), y
            table = table.drop(y)
        else:
            values, target = read_column(y, "y")
            require_same_order(X, y, "y")
        if table is None:
            X = X.tocsr() if hasattr(X, "tocsr") else as_array(X, "X")
        else:
            names = list(getattr(model, "feature_names_in_", []))
            names += getattr(model, "_offsets", NO_OFFSETS).columns
            place = {str(name): j for j, name in enumerate(table.columns)}
            if absent := [name for name in names if name not in place]:
                raise ValueError(f"X lacks the columns {absent}, which the model was fitted on.")
            X = (table[:, [place[name] for name in names]] if names else table).to_native()
        if len(X.shape) != 2 or X.shape[0] != len(values) or not len(values):
            raise ValueError(
                f"X has shape {X.shape}, and y has {len(values)} rows. "
                "Pass a table or 2-D array with a row for each y."
            )
        return cls(X, values, target)

    def class_numbers(self, classes: Array) -> Array:
        return as_indices(known_classes(self.y, classes, None))

    def numbers(self, widths: tuple[int, ...], cure: str) -> tuple[Floats, list[str]]:
        """X as numbers, and the names of its columns, of which there must be one of `widths`."""
        table, width = as_table(self.X), self.X.shape[1]
        if width not in widths:
            wanted = " or ".join(map(str, widths))
            raise ValueError(f"This picture needs {wanted} feature(s), but X has {width}. {cure}")
        if table is None:
            dense = self.X if isinstance(self.X, np.ndarray) else self.X.toarray()
            return np.asarray(dense, np.float64), [f"x{j}" for j in range(width)]
        for name, kind in table.schema.items():
            if not (kind.is_numeric() or kind == nw.Boolean):
                raise ValueError(f"An axis needs numbers, but {name!r} holds {kind}. {cure}")
        columns = [column.cast(nw.Float64).to_numpy() for column in table.iter_columns()]
        return np.column_stack(columns), [str(name) for name in table.columns]

    def like(self, points: Floats) -> Any:
        """New rows in the form of X, since a pipeline may pick its columns by name."""
        if (table := as_table(self.X)) is None:
            return points
        columns = dict(zip(table.columns, points.T, strict=True))
        return nw.from_dict(columns, backend=table.implementation).to_native()
