"""Model files: versioned JSON that holds no code. docs/files.md describes the format."""

import hashlib
import json
import os
import secrets
import shutil
import zlib
from pathlib import Path
from typing import Any

from fastlin.files.migration import from_version_1, with_alphas
from fastlin.files.schema import describe, rebuild

FORMAT, VERSION = "fastlin model", 2
DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    zlib.error,
)


def _checksum(content: Any) -> str:
    return hashlib.sha256(
        json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model or scaler to a JSON file. If that fails, an earlier file stays whole."""
    content = describe(model)
    try:
        rebuild(content)
    except DAMAGE as error:
        raise ValueError(f"This model cannot be saved, as it would not load: {error}") from None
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
            file.write(json.dumps(document, allow_nan=False))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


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
        if version not in (1, VERSION) or document["sha256"] != _checksum(document["model"]):
            raise ValueError("it was changed after it was saved")
        content = document["model"]
        return rebuild(with_alphas(from_version_1(content) if version == 1 else content))
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{shown} is damaged or inconsistent: {cause}") from None
