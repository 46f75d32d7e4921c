"""Choose the compiler and the CPU level, once, at import."""

import importlib
import os
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from fastlin_ext.codes import LEVEL_WIDTHS


class Build(NamedTuple):
    name: str
    cpu_level: str
    entries: dict[str, Callable[..., Any]]


def runnable_levels() -> list[str]:
    """The compiled levels that this processor can run, slowest first."""
    widest = importlib.import_module("fastlin_ext._baseline").processor_width()
    built = {module.name for module in pkgutil.iter_modules([os.path.dirname(__file__)])}
    return [name for name, width in LEVEL_WIDTHS.items() if width <= widest and f"_{name}" in built]


def _cython(level: str | None) -> Build:
    levels = runnable_levels()
    if level and level not in levels:
        raise RuntimeError(f"FASTLIN_CPU={level} cannot run here; choose from {levels}.")
    level = level or levels[-1]
    return Build("cython", level, importlib.import_module(f"fastlin_ext._{level}").ENTRIES)


def _numba(level: str | None) -> Build:
    from fastlin_ext import kernels
    from fastlin_ext.primitives import jit

    for module in pkgutil.iter_modules(kernels.__path__):
        importlib.import_module(f"{kernels.__name__}.{module.name}")
    return Build("numba", jit.LEVEL, jit.ENTRIES)


LOADERS = {
    "cython": (_cython, "reinstall fastlin where there is a C compiler"),
    "numba": (_numba, "run `pip install numba`"),
}


def _setting(variable: str, allowed: list[str]) -> str | None:
    value = os.environ.get(variable)
    if value and value not in allowed:
        raise ImportError(f"{variable} must be one of {allowed}, not {value!r}.")
    return value


def choose() -> Build:
    """The compiled extension if it is there, and Numba if not."""
    forced = _setting("FASTLIN_BACKEND", list(LOADERS))
    level = _setting("FASTLIN_CPU", list(LEVEL_WIDTHS))
    failures = []
    for name in [forced] if forced else LOADERS:
        load, cure = LOADERS[name]
        try:
            return load(level)
        except ImportError as error:
            failures.append(f"The {name} backend is not available ({error}): {cure}.")
    if forced:
        failures.append(f"Or unset FASTLIN_BACKEND={forced}.")
    raise ImportError(" ".join(failures))
