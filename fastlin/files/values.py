"""Python's and NumPy's values as JSON.

JSON's own types stand for themselves. Any other is an object whose "type" says which.
"""

import base64
import math
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastlin.arrays import Floats


@dataclass(frozen=True)
class NotSaved:
    """Stands for a splitter or a callable, which a file records by name alone."""

    name: str


def encode(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, tuple | range):
        return {"type": "tuple", "items": encode(list(value))}
    if isinstance(value, Mapping) or (
        hasattr(value, "items") and all(isinstance(key, str) for key, _ in value.items())
    ):
        return {"type": "dict", "items": [encode(list(pair)) for pair in value.items()]}
    if isinstance(value, NotSaved):
        return {"type": "not saved", "name": value.name}
    if hasattr(value, "__array__"):
        return _encode_array(np.asarray(value))
    return encode(NotSaved(getattr(value, "__name__", type(value).__name__)))


def _encode_array(array: Any) -> Any:
    array = array.astype(object) if array.dtype.kind == "T" else array
    kind, flat = array.dtype.kind, array.ravel()
    values = flat.astype({"m": np.int64, "M": np.int64, "f": np.float64}.get(kind, flat.dtype))
    if kind == "S":
        values = np.char.decode(flat, "latin-1")
    plain = kind in "biu" or (kind == "f" and np.isfinite(flat).all())
    items = values.tolist() if plain else encode(values.tolist())
    if kind == "O" and any(
        isinstance(item, dict) and item["type"] == "not saved" for item in items
    ):
        raise TypeError(
            f"A model file cannot hold values such as {flat[0]!r}. Use text or numbers as labels."
        )
    return {
        "type": "array",
        "dtype": array.dtype.str[:2] if kind in "US" else array.dtype.str,
        "shape": list(array.shape),
        "values": items,
    }


def _decode_array(dtype: str, shape: list[int], values: list[Any]) -> Any:
    kind = np.dtype(dtype).kind
    if kind not in "biufmMOSU" or (kind in "US" and np.dtype(dtype).itemsize):
        raise ValueError(f"an array has the dtype {dtype!r}")
    if kind == "O":
        return np.fromiter(values, object, len(values)).reshape(shape)
    return np.array(
        [v.encode("latin-1") for v in values] if kind == "S" else values, dtype
    ).reshape(shape)


def packed(matrix: Floats) -> Any:
    """For a factor, which has millions of numbers and is half zeros or more."""
    data = zlib.compress(matrix.astype("<f8").tobytes(), 1)
    return {"type": "packed", "shape": list(matrix.shape), "data": base64.b64encode(data).decode()}


def _unpack(shape: list[int], data: str) -> Floats:
    numbers = zlib.decompressobj().decompress(base64.b64decode(data), 8 * math.prod(shape) + 1)
    return np.frombuffer(numbers, "<f8").astype(np.float64).reshape(shape)


DECODERS: dict[str, Callable[..., Any]] = {
    "float": lambda value: float(value),
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "array": _decode_array,
    "packed": _unpack,
    "not saved": NotSaved,
}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, dict):
        return DECODERS[value["type"]](**{k: decode(v) for k, v in value.items() if k != "type"})
    return value
