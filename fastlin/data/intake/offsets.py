"""A known part of each row's score: an offset, the logarithm of an exposure, or their sum."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.intake.features import split_column
from fastlin.data.intake.values import as_array, as_numbers

NAMES = "offset", "exposure"


@dataclass(frozen=True, slots=True)
class Offsets:
    """What a fit was given for each: a column's name, True for numbers, or False for nothing."""

    offset: str | bool = False
    exposure: str | bool = False

    @staticmethod
    def of(given: tuple[Any, Any]) -> Offsets:
        return Offsets(*(one if isinstance(one, str) else one is not None for one in given))

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.offset, self.exposure) if isinstance(name, str)]

    def completed(self, given: tuple[Any, Any]) -> tuple[Any, Any]:
        """With the names that the fit was given, where the caller gives nothing."""
        found = []
        for name, own, known in zip(NAMES, given, (self.offset, self.exposure), strict=True):
            if own is None and known is True:
                raise ValueError(
                    f"This model was fitted with {name}=, so it needs {name}= for these rows too. "
                    f"For a score without it, pass {name}={int(name == 'exposure')}."
                )
            found.append(known or None if own is None else own)
        return found[0], found[1]


NO_OFFSETS = Offsets()


def split_offsets(X: Any, given: tuple[Any, Any]) -> tuple[Any, tuple[Any, Any]]:
    """X without the columns that are named as its offset or exposure, and the values of both."""
    found = []
    for name, own in zip(NAMES, given, strict=True):
        X, values = (X, None) if own is None else split_column(X, own, name, f"for the {name}")
        if isinstance(values, str):
            raise ValueError(f"{name}={own!r} names a column, but X is not a table.")
        found.append(values)
    return X, (found[0], found[1])


def _numbers(given: Any, name: str, count: int, weights: Floats | None) -> Floats:
    if isinstance(given, bool):
        raise ValueError(f"{name} must be numbers or the name of a column, not {given}.")
    values = as_numbers(as_array(given, name), name).astype(np.float64, copy=False)
    if values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must have one value for each of the {count} rows, but its shape is "
            f"{values.shape}."
        )
    values = np.broadcast_to(values, count)
    valid = np.isfinite(values) if name == "offset" else (values > 0) & (values < np.inf)
    if weights is not None:  # rows of no weight may hold anything
        values, valid = np.where(valid | (weights > 0), values, 1.0), valid | (weights == 0)
    if not valid.all():
        row, wanted = int(valid.argmin()), "finite" if name == "offset" else "finite and above 0"
        raise ValueError(
            f"{name} must be {wanted}, but is {values[row]} at row {row}. Drop that row."
        )
    return values


def read_offset(count: int, weights: Floats | None, offset: Any, exposure: Any) -> Floats | None:
    total = None if offset is None else _numbers(offset, "offset", count, weights)
    if exposure is None:
        return total
    logs = np.log(_numbers(exposure, "exposure", count, weights))
    return np.asarray(logs if total is None else logs + total)
