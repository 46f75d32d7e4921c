"""Model files: versioned JSON that holds no code. docs/files.md describes the format."""

import hashlib
import json
import math
import os
import secrets
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import fastlin
from fastlin.data.columns import Column
from fastlin.data.layout import Layout
from fastlin.data.stream import Stream
from fastlin.data.summaries import ColumnSummary, Moments
from fastlin.estimators.base import Estimator
from fastlin.estimators.linear import Spectrum

FORMAT, VERSION = "fastlin model", 1


@dataclass(frozen=True)
class NotSaved:
    """Stands for a splitter or a callable, which a file records by name alone."""

    name: str


# The classes of fitted state: their tag in a file, their fields, and how to rebuild them.
RECORDS: dict[str, tuple[type, Callable[[Any], dict[str, Any]], Callable[..., Any]]] = {
    "layout": (Layout, lambda x: {"columns": x.columns, "named": x.named}, Layout),
    "column": (Column, asdict, Column),
    "column summary": (
        ColumnSummary,
        lambda x: {"shift": x.shift, "table": x.table},
        ColumnSummary,
    ),
    "spectrum": (Spectrum, lambda x: {"known": x.measured()}, Spectrum),
    "moments": (
        Moments,
        lambda x: {"shift": x.shift, "gram": x.gram, "evenness": x.evenness},
        Moments,
    ),
    "stream": (
        Stream,
        lambda x: {
            "root": x.root,
            "moments": x.moments(),
            "extremes": x.extremes,
            "rows": x.rows,
            "columns": x.columns,
        },
        Stream,
    ),
    "not saved": (NotSaved, asdict, NotSaved),
}


def _encode(value: Any) -> Any:
    """JSON's own types stand for themselves. Any other is an object whose "type" says which."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, tuple | range):
        return {"type": "tuple", "items": _encode(list(value))}
    if isinstance(value, Mapping) or (
        hasattr(value, "items") and all(isinstance(key, str) for key, _ in value.items())
    ):
        return {"type": "dict", "items": [_encode(list(pair)) for pair in value.items()]}
    for tag, (kind, fields, _) in RECORDS.items():
        if isinstance(value, kind):
            return {"type": tag} | {name: _encode(field) for name, field in fields(value).items()}
    if hasattr(value, "__array__"):
        return _encode_array(np.asarray(value))
    return _encode(NotSaved(getattr(value, "__name__", type(value).__name__)))


def _encode_array(array: Any) -> Any:
    kind, flat = array.dtype.kind, array.ravel()
    values = flat.astype(np.int64) if kind in "mM" else flat
    if kind == "S":
        values = np.char.decode(flat, "latin-1")
    items = _encode(values.tolist())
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


DECODERS: dict[str, Callable[..., Any]] = {
    "float": lambda value: float(value),
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
    "array": _decode_array,
    **{tag: rebuild for tag, (_, _, rebuild) in RECORDS.items()},
}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if isinstance(value, dict):
        return DECODERS[value["type"]](**{k: _decode(v) for k, v in value.items() if k != "type"})
    return value


def _checksum(content: Any) -> str:
    return hashlib.sha256(
        json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def _estimator_class(name: str) -> type[Estimator] | None:
    found = getattr(fastlin, name) if name in fastlin.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model or scaler to a JSON file. If that fails, an earlier file stays whole."""
    name = type(model).__name__
    if _estimator_class(name) is not type(model):
        raise TypeError(f"save(model, path) takes one of fastlin's own estimators, not a {name}.")
    model._require_fitted()
    content = {
        "class": name,
        "parameters": {key: _encode(value) for key, value in model.get_params(deep=False).items()},
        "fitted": {
            key: _encode(value) for key, value in vars(model).items() if model._is_fitted_state(key)
        },
    }
    document = {
        "format": FORMAT,
        "version": VERSION,
        "sha256": _checksum(content),
        "model": content,
    }
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            json.dump(document, file, allow_nan=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _rebuild(content: Any) -> Estimator:
    kind = _estimator_class(content["class"])
    if kind is None:
        raise ValueError(f"there is no estimator named {content['class']!r}")
    model = kind(**{key: _decode(value) for key, value in content["parameters"].items()})
    if strangers := [key for key in content["fitted"] if not model._is_fitted_state(key)]:
        raise ValueError(f"{strangers} are not fitted attributes")
    model._commit({key: _decode(value) for key, value in content["fitted"].items()})
    model._require_consistent()
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Read a file that `save` wrote. Its predictions are the same to the bit."""
    shown = os.fspath(path)
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{shown} is cut off, or is not a fastlin model file: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{shown} is not a fastlin model file.")
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{shown} has format version {version}, which is newer than this fastlin reads "
            f"({VERSION}). Upgrade fastlin."
        )
    try:
        if version != VERSION or document["sha256"] != _checksum(document["model"]):
            raise ValueError("it was changed after it was saved")
        return _rebuild(document["model"])
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{shown} is damaged or inconsistent: {cause}") from None
