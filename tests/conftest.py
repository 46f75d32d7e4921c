"""Every test runs on this machine's widest CPU level and on Numba, and many on each level.

FASTLIN_BACKEND and FASTLIN_CPU narrow that down. A test marked `once` runs on one engine.
"""

import functools
import os

import pytest

import fastlin_ext
from fastlin_ext import backend

# Narrower CPU levels differ only in their kernels, so they run only the tests of those.
KERNEL_FOLDERS = {"data", "engine", "solvers"}
LOGIC_TESTS = {"test_giants", "test_routes"}


def engines():
    name, level = fastlin_ext.build.name, fastlin_ext.build.cpu_level
    if name == "numba" or os.environ.get("FASTLIN_CPU"):
        return [(name, level)]
    compiled = [("cython", level) for level in reversed(backend.runnable_levels())]
    return compiled if os.environ.get("FASTLIN_BACKEND") else [*compiled, ("numba", None)]


def pytest_generate_tests(metafunc):
    chosen = engines()[:1] if metafunc.definition.get_closest_marker("once") else engines()
    path = metafunc.definition.path
    if path.parent.name not in KERNEL_FOLDERS or path.stem in LOGIC_TESTS:
        chosen = chosen[:1] + [engine for engine in chosen[1:] if engine[0] == "numba"]
    ids = [level if name == "cython" else name for name, level in chosen]
    metafunc.parametrize("engine", chosen, ids=ids, indirect=True)


@functools.cache
def entries(name, level):
    return backend.LOADERS[name][0](level).entries


@pytest.fixture(autouse=True)
def engine(request):
    vars(fastlin_ext.compiled).update(entries(*request.param))
    return request.param
