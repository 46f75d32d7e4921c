"""What a model remembers about one column of a table."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from fastlin.arrays import Array
from fastlin.data.intake.mistakes import spelling

MISSING_LABEL = "<missing>"
UNSEEN, MISSING = -1, -2


@dataclass
class Column:
    """One number; or one of `levels`, which gives a coefficient each unless the column is ordinal.

    None among the levels stands for a missing category.
    """

    name: str
    levels: list[Any] | None = None
    # Of the training weight: each level's share, or the share that is not missing.
    shares: list[float] = field(default_factory=list)
    ordinal: bool = False
    mean: float | None = None  # fills a missing number
    flagged: bool = False  # whether missing numbers have an indicator
    declared: list[Any] | None = None  # for a categorical type, any order that came with it

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}  # without what is cached

    @property
    def categorical(self) -> bool:
        return self.levels is not None and not self.ordinal

    @cached_property
    def places(self) -> dict[Any, int]:
        return {level: place for place, level in enumerate(self.levels or [])}

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for level, place in self.places.items():
            if level is not None:
                found[spelling(level)] = UNSEEN if spelling(level) in found else place
        return found

    def place_of(self, value: Any) -> int:
        if is_blank(value):
            return MISSING if self.ordinal else self.places.get(None, UNSEEN)
        place = self.places.get(value)
        return self._by_spelling.get(spelling(value), UNSEEN) if place is None else place

    def renumbered(self, codes: Array, values: list[Any], unseen_allowed: bool | Array) -> Array:
        """A table's own codes as places among our levels. -1 in `codes` means missing."""
        mapping = np.array([self.place_of(value) for value in [*values, None]], np.int32)
        places = mapping.take(codes)
        if unseen_allowed is not True and UNSEEN in mapping:
            wrong = (places == UNSEEN) & ~np.asarray(unseen_allowed)
            if wrong.any():
                row = int(wrong.argmax())
                raise ValueError(self._unseen([*values, None][codes[row]], row))
        return places

    def _unseen(self, value: Any, row: int) -> str:
        what = "a missing value" if is_blank(value) else repr(value)
        levels = [level for level in self.levels or [] if level is not None]
        known = f"{levels[:10]}{' and more' if len(levels) > 10 else ''}"
        if self.ordinal:
            return (
                f"Column {self.name!r} has {what} at row {row}, but its order is {known}. Correct "
                "the value, or add it to `ordinal`."
            )
        return (
            f"Column {self.name!r} has {what} at row {row}, which was not seen in training; the "
            f"levels are {known}. Correct the value, or set unseen='average' to score it as the "
            "average level."
        )

    def coefficient_names(self) -> list[str]:
        if not self.categorical:
            return [self.name]
        return [
            f"{self.name}={MISSING_LABEL if level is None else level}"
            for level in self.levels or []
        ]


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
