"""The types and machine operations that kernels are written in, as Numba and mypy see them.

They are the only code that exists twice: Cython's are in primitives.pxi and lanes.h.
"""

import operator
import os
from collections.abc import Callable
from math import fabs as fabs
from math import isfinite as isfinite
from math import sqrt as sqrt
from typing import Any, Protocol, Self

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from .jit import ADDRESS, INDEX, LANES, MATRIX, VECTOR, PointerType
from .jit import WIDTH as WIDTH
from .jit import entry as entry
from .jit import inline as inline
from .jit import kernel as kernel


class Lanes(Protocol):
    """WIDTH doubles in one register. Arithmetic acts on each, rounded exactly as written."""

    def __add__(self, other: Operand) -> Lanes: ...
    def __sub__(self, other: Operand) -> Lanes: ...
    def __mul__(self, other: Operand) -> Lanes: ...
    def __truediv__(self, other: Operand) -> Lanes: ...
    def __radd__(self, other: float) -> Lanes: ...
    def __rsub__(self, other: float) -> Lanes: ...
    def __rmul__(self, other: float) -> Lanes: ...


type Operand = Lanes | float


class Numbers(Protocol):
    """An unchecked pointer to float64, float32 or uint8."""

    def __getitem__(self, at: int) -> float: ...
    def __setitem__(self, at: int, value: float) -> None: ...
    def __add__(self, offset: int) -> Self: ...


class Floats(Numbers, Protocol):
    """A pointer to float64 or float32."""


class Doubles(Floats, Protocol):
    """A pointer to float64. Python passes a C-contiguous array, or None for null."""


class Bytes(Numbers, Protocol):
    """A pointer to uint8."""


class Ints(Protocol):
    """A pointer to int32."""

    def __add__(self, offset: int) -> Self: ...
    def __getitem__(self, at: int) -> int: ...
    def __setitem__(self, at: int, value: int) -> None: ...


class Longs(Ints, Protocol):
    """A pointer to int64."""


class Matrix(Protocol):
    """A strided array of one or two dimensions; `itemsize` tells which pointer to read."""

    doubles: Doubles
    singles: Floats
    bytes: Bytes
    itemsize: int
    rows: int
    columns: int
    row_step: int
    column_step: int


_INT = ir.IntType(32)
_BITS = ir.VectorType(INDEX, WIDTH)


def _operation(result: Any, emit: Callable[..., Any]) -> Any:
    """A Numba function from one that emits LLVM. Floats among its arguments become Lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        values = [_splat(builder, v) if kind == types.float64 else v for kind, v in pairs]
        value = emit(builder, *values)
        return context.get_dummy_value() if result == types.none else value

    def operation(typing_context: Any, *arguments: Any) -> Any:
        return (result or arguments[0])(types.StarArgTuple.from_types(arguments)), generate

    return extending.intrinsic(operation)


def _splat(b: Any, x: Any) -> Any:
    first = b.insert_element(VECTOR(ir.Undefined), x, _INT(0))
    return b.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))


def _call(b: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), arguments)


def _llvm(name: str) -> Any:
    return _operation(LANES, lambda b, *x: _call(b, f"llvm.{name}.v{WIDTH}f64", VECTOR, *x))


def _vector_at(b: Any, values: Any, at: Any) -> Any:
    return b.bitcast(b.gep(values, [at]), ir.VectorType(values.type.pointee, WIDTH).as_pointer())


def _widen(b: Any, x: Any) -> Any:
    return (b.uitofp if isinstance(x.type.element, ir.IntType) else b.fpext)(x, VECTOR)


def _gather(b: Any, values: Any, at: Any, step: Any) -> Any:
    x = ir.VectorType(values.type.pointee, WIDTH)(ir.Undefined)
    for lane in range(WIDTH):
        value = b.load(b.gep(values, [b.add(at, b.mul(step, INDEX(lane)))]))
        x = b.insert_element(x, value, _INT(lane))
    return _widen(b, x)


def _store(b: Any, values: Any, at: Any, x: Any) -> None:
    target = _vector_at(b, values, at)
    b.store(b.fptrunc(x, target.type.pointee), target, align=1)


def _total(b: Any, x: Any) -> Any:
    half = WIDTH
    while half := half // 2:
        partners = ir.VectorType(_INT, WIDTH)([lane ^ half for lane in range(WIDTH)])
        x = b.fadd(x, b.shuffle_vector(x, x, partners))
    return b.extract_element(x, _INT(0))


def _pair_sums(b: Any, x: Any, y: Any) -> Any:
    places = (ir.VectorType(_INT, WIDTH)(list(range(k, 2 * WIDTH, 2))) for k in range(2))
    return b.fadd(*(b.shuffle_vector(x, y, some) for some in places))


def _where_less(b: Any, left: Any, right: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered("<", left, right), x, y)


def _bits_up(b: Any, x: Any) -> Any:
    return b.bitcast(b.shl(b.bitcast(x, _BITS), _BITS([52] * WIDTH)), VECTOR)


def _bits_down(b: Any, x: Any) -> Any:
    field = b.lshr(b.bitcast(x, _BITS), _BITS([52] * WIDTH))
    return b.bitcast(b.or_(field, _BITS([0x433 << 52] * WIDTH)), VECTOR)


def _prefetch(b: Any, values: Any, at: Any) -> None:
    line = b.bitcast(b.gep(values, [at]), ADDRESS)
    _call(b, "llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(2), _INT(1))


def _some_rows(b: Any, X: Any, start: Any, count: Any) -> Any:
    """Its fields are three pointers, the item size, the rows, the columns and the two steps."""
    size, rows, step = (b.extract_value(X, field) for field in (3, 4, 6))
    first = b.gep(b.extract_value(X, 2), [b.mul(start, b.mul(step, size))])
    for field in range(3):
        X = b.insert_value(X, b.bitcast(first, X.type.elements[field]), field)
    return b.insert_value(X, b.select(cgutils.is_null(b, rows), rows, count), 4)


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    on_lanes = _operation(LANES, lambda b, x, y: getattr(b, instruction)(x, y))
    for symbol in symbols:
        extending.overload(symbol, jit_options={"forceinline": True})(
            lambda x, y: (lambda x, y: on_lanes(x, y)) if LANES in (x, y) else None
        )


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")
_advance = _operation(None, lambda b, values, at: b.gep(values, [at]))
extending.overload(operator.add, jit_options={"forceinline": True})(
    lambda x, y: (lambda x, y: _advance(x, y)) if isinstance(x, PointerType) else None
)

splat: Callable[[float], Lanes] = _operation(LANES, lambda b, x: x)
"""The same number in every lane."""
load: Callable[[Numbers, int], Lanes] = _operation(
    LANES, lambda b, values, at: _widen(b, b.load(_vector_at(b, values, at), align=1))
)
"""values[at : at + WIDTH]"""
gather: Callable[[Numbers, int, int], Lanes] = _operation(LANES, _gather)
"""values[at : at + WIDTH * step : step]"""
store: Callable[[Floats, int, Lanes], None] = _operation(types.none, _store)
"""values[at : at + WIDTH] = x"""
fma: Callable[[Operand, Operand, Operand], Lanes] = (
    _llvm("fma") if WIDTH > 2 else _operation(LANES, lambda b, x, y, z: b.fadd(b.fmul(x, y), z))
)
"""a * b + c, rounded once if WIDTH > 2, and maybe twice if not."""
where_less: Callable[[Operand, Operand, Operand, Operand], Lanes] = _operation(LANES, _where_less)
"""x if a < b else y"""
larger: Callable[[Operand, Operand], Lanes] = _operation(
    LANES, lambda b, x, y: _where_less(b, y, x, x, y)
)
"""a if a > b else b, so a NaN in `a` is passed over."""
smaller: Callable[[Operand, Operand], Lanes] = _operation(
    LANES, lambda b, x, y: _where_less(b, x, y, x, y)
)
"""a if a < b else b"""
absolute: Callable[[Lanes], Lanes] = _llvm("fabs")
root: Callable[[Lanes], Lanes] = _llvm("sqrt")
bits_up: Callable[[Lanes], Lanes] = _operation(LANES, _bits_up)
"""The lowest 12 bits, moved to where the sign and exponent are."""
bits_down: Callable[[Lanes], Lanes] = _operation(LANES, _bits_down)
"""2**52 plus the sign and exponent bits, read as an integer."""
pair_sums: Callable[[Lanes, Lanes], Lanes] = _operation(LANES, _pair_sums)
"""The sums of neighbouring lanes: first those of a, then those of b."""
total: Callable[[Lanes], float] = _operation(types.float64, _total)
"""The sum of the lanes."""
prefetch: Callable[[Bytes, int], None] = _operation(types.none, _prefetch)
"""Start to fetch values[at] into the cache. Any address is safe."""
prefetch_doubles: Callable[[Doubles, int], None] = _operation(types.none, _prefetch)
prefetch_ints: Callable[[Ints, int], None] = _operation(types.none, _prefetch)
address: Callable[[Doubles], int] = _operation(types.int64, lambda b, p: b.ptrtoint(p, INDEX))
"""Where a pointer points: zero for None."""
some_rows: Callable[[Matrix, int, int], Matrix] = _operation(MATRIX, _some_rows)
"""X[start : start + count], or None for None."""
atomic_add: Callable[[Longs, int, int], int] = _operation(
    types.int64, lambda b, values, at, x: b.atomic_rmw("add", b.gep(values, [at]), x, "acq_rel")
)
"""values[at] += x in one step, and what it was. It publishes what this thread wrote before."""
atomic_read: Callable[[Longs, int], int] = _operation(
    types.int64, lambda b, values, at: b.load_atomic(b.gep(values, [at]), "acquire", 8)
)
"""values[at], and with it all that was published there."""
give_way: Callable[[], None] = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.none()
)
"""Let another thread have this core."""
