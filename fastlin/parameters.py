"""Checks of constructor arguments. Each returns the value in the form that solvers take."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.intake.frames import plain
from fastlin.data.layout import Layout

SCALINGS = (None, "max", "mean", "zscore")


def refuse(name: str, wanted: str, value: Any) -> NoReturn:
    raise ValueError(f"The {name!r} parameter must be {wanted}, not {value!r}.")


def number(name: str, value: Any, positive: bool = False, most: float = 1e300) -> float:
    is_number = type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))
    if not (is_number and (value > 0 if positive else value >= 0) and value <= most):
        lower = "above 0" if positive else "of at least 0"
        upper = "" if most >= 1e300 else f" and at most {most:g}"
        refuse(name, f"a {'' if math.isinf(most) else 'finite '}number {lower}{upper}", value)
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or int(value) < least:
        refuse(name, f"an integer of at least {least}", value)
    return int(value)


def flag(name: str, value: Any) -> bool:
    if value is not True and value is not False and not isinstance(value, np.bool_):
        refuse(name, "True or False", value)
    return bool(value)


def choice(name: str, value: Any, allowed: Collection[str | None]) -> str | None:
    if not ((value is None or isinstance(value, str)) and value in allowed):
        refuse(name, f"one of {list(allowed)}", value)
    return value


def jobs(value: Any) -> int | None:
    if value is not None and not (isinstance(value, Integral) and value != 0):
        refuse("n_jobs", "None or an integer other than 0", value)
    return None if value is None else int(value)


def finite_array(name: str, value: Any, shape: tuple[int, ...], wanted: str) -> Floats:
    """A copy of `value` with the given shape, which it must have apart from axes of length one."""
    try:
        array = np.array(value).astype(np.float64, order="C", casting="same_kind")
    except TypeError, ValueError:
        refuse(name, wanted, value)
    if array.squeeze().shape != tuple(n for n in shape if n != 1) or not np.isfinite(array).all():
        refuse(name, wanted, value)
    return array.reshape(shape)


def penalty_factors(value: Any, layout: Layout | None, coefficients: int) -> Floats:
    """One for each coefficient, from one for each column of X or a dict by name."""
    if value is None:
        return np.ones(coefficients)
    columns = len(layout.columns) if layout else coefficients
    if hasattr(value, "keys") and (
        isinstance(value, Mapping)
        or (layout and layout.named and isinstance(next(iter(value.keys())), str))
    ):
        names = layout.names if layout and layout.named else []
        if unknown := [name for name in dict(value) if name not in names]:
            raise ValueError(
                f"penalty_factor names {unknown}, but the named columns of X are {names}."
            )
        value = [value.get(name, 1.0) for name in names] or [1.0] * columns
    wanted = f"one finite number of at least 0 for each of the {columns} columns"
    factors = finite_array("penalty_factor", value, (columns,), wanted)
    if (factors < 0).any():
        refuse("penalty_factor", wanted, value)
    return factors[layout.owners] if layout else factors


def orders(value: Any) -> dict[str, list[Any]]:
    """The `ordinal` parameter."""
    if value is None:
        return {}
    wanted = "a dict from column names to lists of different levels, lowest first"
    if not isinstance(value, Mapping) or any(
        isinstance(order, str | set) or not np.iterable(order) for order in value.values()
    ):
        refuse("ordinal", wanted, value)
    found = {str(name): [plain(level) for level in order] for name, order in value.items()}
    if any(not order or len(set(order)) < len(order) for order in found.values()):
        refuse("ordinal", wanted, value)
    return found


def ratios(name: str, value: Any) -> list[float]:
    """One share of L1, or a list of them."""
    values = np.array(value, object).ravel().tolist()
    return [number(name, ratio, most=1.0) for ratio in values or [None]]
