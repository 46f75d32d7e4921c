"""Leave-one-out residuals for many targets and penalties at once."""

from fastlin_ext.kernels.tiles import value_at
from fastlin_ext.primitives import Doubles, Matrix, entry


@entry
def changed_residuals(
    errors: Doubles, changes: Matrix, units: Doubles, targets: int, factors: Doubles, out: Doubles
) -> None:
    """out[i, k, t] = (errors[i, t] - changes[i, k, t] * units[t]) * factors[i, k]"""
    count = changes.columns // targets
    single: bool = targets == 1 and changes.itemsize == 8
    for i in range(changes.rows):
        error, unit = errors[i], units[0]
        for at in range(i * count, (i + 1) * count if single else 0):
            out[at] = (error - changes.doubles[at] * unit) * factors[at]
        for k in range(0 if single else count):
            at, factor, own = (
                (i * count + k) * targets,
                factors[i * count + k],
                errors + i * targets,
            )
            if changes.itemsize == 8:
                for t in range(targets):
                    out[at + t] = (own[t] - changes.doubles[at + t] * units[t]) * factor
            else:
                for t in range(targets):
                    out[at + t] = (own[t] - changes.singles[at + t] * units[t]) * factor


@entry
def inflations(leverages: Matrix, weights: Matrix, base: float, least: float) -> None:
    """In place, 1 / (1 - weight * (base + leverage)); or NaN, if that leaves under `least`."""
    for i in range(leverages.rows):
        weight = value_at(weights, i, 0) if weights.rows else 1.0
        row = leverages.doubles + i * leverages.columns
        for k in range(leverages.columns):
            room = 1.0 - weight * (base + row[k])
            row[k] = 1.0 / (room if room > least else 1e999 - 1e999)
