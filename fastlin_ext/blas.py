"""BLAS and LAPACK with the GIL released, which SciPy's Python wrappers do not offer."""

import ctypes
import functools
from typing import Any

from numpy.typing import NDArray
from scipy.linalg import cython_blas, cython_lapack

from fastlin_ext.threads import interruptible

MOST_UNINTERRUPTED = 1500  # rows of a matrix, whose factor takes about a tenth of a second


@functools.cache
def _routine(name: str, arguments: int) -> Any:
    capsule = (vars(cython_blas)["__pyx_capi__"] | vars(cython_lapack)["__pyx_capi__"])[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    label = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    pointer = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, label)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(pointer)


def _reference(argument: bytes | int | NDArray[Any]) -> Any:
    if isinstance(argument, int):
        return ctypes.byref(ctypes.c_int(argument))
    return argument if isinstance(argument, bytes) else argument.ctypes.data


def fortran(name: str, *arguments: bytes | int | NDArray[Any]) -> None:
    """Call a routine by its Fortran signature. Real numbers and outputs are passed as arrays."""
    _routine(name, len(arguments))(*map(_reference, arguments))


def factor_in_place(name: str, size: int, *arguments: bytes | int | NDArray[Any]) -> None:
    """`fortran`, for a factorisation of this size. Ctrl-C does not wait for a long one."""
    call = functools.partial(fortran, name, *arguments)
    interruptible(call) if size > MOST_UNINTERRUPTED else call()
