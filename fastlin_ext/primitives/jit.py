"""The Numba fallback: the kernels' types, and the decorators that compile on first use."""

import contextlib
import functools
import hashlib
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

from fastlin_ext.codes import LEVEL_WIDTHS


def _host_level() -> str:
    has = binding.get_host_cpu_features().get
    if not (has("avx2") and has("fma")):
        return "baseline"
    return "avx512" if has("avx512f") else "avx2"


# LLVM splits vectors that are too wide for the processor, so any level can be asked for.
LEVEL = os.environ.get("FASTLIN_CPU") or _host_level()
WIDTH: int = LEVEL_WIDTHS[LEVEL]

# Numba's disk cache notices edits to an entry's own file alone. It does key on argument types,
# so their names carry a digest of all the source.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
_VERSION = f"{hashlib.sha256(_SOURCE).hexdigest()[:12]}x{WIDTH}"

INDEX = ir.IntType(64)
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
ADDRESS = ir.IntType(8).as_pointer()


class LanesType(types.Type):  # type: ignore[misc]
    pass


class MatrixType(types.Type):  # type: ignore[misc]
    pass


class PointerType(types.CPointer):  # type: ignore[misc]
    def __init__(self, dtype: Any, version: str = _VERSION) -> None:
        super().__init__(dtype)
        self.name = f"{dtype}_pointer_{version}"

    @property
    def key(self) -> str:
        return self.name


LANES, MATRIX = LanesType("Lanes"), MatrixType(f"Matrix_{_VERSION}")
DOUBLES = PointerType(types.float64)
_POINTERS = {
    "doubles": DOUBLES,
    "singles": PointerType(types.float32),
    "bytes": PointerType(types.uint8),
}
_SIZES = dict.fromkeys(["itemsize", "rows", "columns", "row_step", "column_step"], types.int64)
_models = extending.models
extending.register_model(LanesType)(lambda dmm, kind: _models.PrimitiveModel(dmm, kind, VECTOR))
extending.register_model(PointerType)(_models.PointerModel)
extending.register_model(MatrixType)(
    lambda dmm, kind: _models.StructModel(dmm, kind, list((_POINTERS | _SIZES).items()))
)
for _field in _POINTERS | _SIZES:
    extending.make_attribute_wrapper(MatrixType, _field, _field)

# Py_buffer, from CPython's stable ABI
_DATA, _ITEMSIZE, _NDIM, _SHAPE, _STRIDES = 0, 3, 5, 7, 8
_INT, _INDICES = ir.IntType(32), INDEX.as_pointer()
_BUFFER = ir.LiteralStructType(
    [ADDRESS, ADDRESS, INDEX, INDEX, _INT, _INT, ADDRESS, _INDICES, _INDICES, _INDICES, ADDRESS]
)


def _unbox_matrix(kind: Any, array: Any, c: Any) -> Any:
    """Describe an array without copying it. None has no rows and null pointers."""
    b = c.builder
    matrix = cgutils.create_struct_proxy(MATRIX)(c.context, b)
    with b.if_then(b.icmp_unsigned("!=", array, c.pyapi.borrow_none())):
        view = cgutils.alloca_once(b, _BUFFER)
        opaque = b.bitcast(view, c.pyapi.py_buffer_t.as_pointer())
        with b.if_then(cgutils.is_null(b, c.pyapi.get_buffer(array, opaque))):
            field = functools.partial(b.extract_value, b.load(view))
            for name, pointer in _POINTERS.items():
                setattr(matrix, name, b.bitcast(field(_DATA), c.context.get_value_type(pointer)))
            last = b.sub(field(_NDIM), _INT(1))
            matrix.itemsize = field(_ITEMSIZE)
            matrix.rows = b.load(field(_SHAPE))
            columns = b.load(b.gep(field(_SHAPE), [last]))
            matrix.columns = b.select(cgutils.is_null(b, last), INDEX(1), columns)
            matrix.row_step = b.sdiv(b.load(field(_STRIDES)), matrix.itemsize)
            matrix.column_step = b.sdiv(b.load(b.gep(field(_STRIDES), [last])), matrix.itemsize)
            c.pyapi.release_buffer(opaque)  # the caller keeps the array alive
    value = (
        matrix._getvalue()
        if kind == MATRIX
        else b.bitcast(matrix.bytes, c.context.get_value_type(kind))
    )
    return extending.NativeValue(value, is_error=c.pyapi.c_api_error())


extending.unbox(MatrixType)(_unbox_matrix)
extending.unbox(PointerType)(_unbox_matrix)

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_ARGUMENTS = {
    "Matrix": MATRIX,
    "Doubles": DOUBLES,
    "Ints": PointerType(types.int32),
    "Longs": PointerType(types.int64),
    "int": types.int64,
    "float": types.float64,
    "bool": types.boolean,
}
ENTRIES: dict[str, Callable[..., Any]] = {}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A compiled function that other kernels call."""
    compiled: Function = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)
    return compiled


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A small kernel that belongs inside its caller's loop."""
    compiled: Function = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return compiled


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that Python calls too, with arrays or None for its matrices and pointers."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_ARGUMENTS[p.annotation.__name__] for p in parameters)

    @functools.cache
    def compiled() -> Any:
        return dispatcher.compile(signature)

    ENTRIES[function.__name__] = lambda *arguments: compiled()(*arguments)
    return kernel(function)
