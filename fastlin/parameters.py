"""Checks of constructor arguments. Each returns the value in the form that solvers take."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.intake.frames import plain
from fastlin.data.layout import Layout
from fastlin.linalg.bounds import Bounds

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


def _by_column(name: str, value: Any, layout: Layout | None, columns: int, default: Any) -> Any:
    """A dict by name as a list. Anything else stays as it is."""
    names = layout.names if layout and layout.named else []
    if not hasattr(value, "keys") or not (
        isinstance(value, Mapping) or (names and isinstance(next(iter(value.keys())), str))
    ):
        return value
    if unknown := [key for key in dict(value) if key not in names]:
        raise ValueError(f"{name} names {unknown}, but the named columns of X are {names}.")
    return [value.get(key, default) for key in names] or [default] * columns


def _ends(pair: Any, label: str) -> tuple[float, float]:
    pair = (None, None) if pair is None else pair
    ends = list(pair) if np.iterable(pair) and not isinstance(pair, str | set | Mapping) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = -math.inf if ends[0] is None else float(ends[0])
        high = math.inf if ends[1] is None else float(ends[1])
        if low <= high and low < 1e100 and high > -1e100:
            return low, high
    raise ValueError(
        f"The bounds of {label} must be (low, high), with low <= high and None for an open end, "
        f"not {pair!r}."
    )


def bounds(value: Any, positive: bool, layout: Layout | None, coefficients: int) -> Bounds | None:
    """From a pair for each column of X, for some by name, or for all. None if none has an end."""
    if value is None and not positive:
        return None
    found, columns = Bounds.open(coefficients), len(layout.columns) if layout else coefficients
    if value is not None:
        pairs = _by_column("bounds", value, layout, columns, None)
        pairs = list(pairs) if np.iterable(pairs) and not isinstance(pairs, str) else [pairs]
        if len(pairs) == 2 and all(end is None or isinstance(end, Real) for end in pairs):
            ends = np.array([_ends(pairs, "the columns")]).repeat(columns, axis=0)
        elif len(pairs) == columns:
            names = layout.names if layout and layout.named else range(columns)
            ends = np.array([_ends(p, f"column {n!r}") for p, n in zip(pairs, names, strict=True)])
        else:
            wanted = f"a (low, high) for each of the {columns} columns, one for all, or a dict"
            refuse("bounds", wanted, value)
        own = layout.own_coefficients() if layout else np.arange(columns)
        found.ends[:, own] = ends[layout.owners[own] if layout else own].T
    if positive:
        if (found.high < 0).any():
            raise ValueError("positive=True contradicts bounds that are below 0. Set one of them.")
        np.maximum(found.low, 0.0, out=found.low)
    return found if np.isfinite(found.ends).any() else None


def penalty_factors(value: Any, layout: Layout | None, coefficients: int) -> Floats:
    """One for each coefficient, from one for each column of X or a dict by name."""
    if value is None:
        return np.ones(coefficients)
    columns = len(layout.columns) if layout else coefficients
    value = _by_column("penalty_factor", value, layout, columns, 1.0)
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
