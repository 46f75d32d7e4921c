# The kernels' types and machine operations as Cython sees them; __init__.py describes each.
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport fabs, isfinite, sqrt


cdef extern from "lanes.h":
    ctypedef double AnyDouble
    ctypedef float AnySingle
    ctypedef int AnyInt
    ctypedef long long AnyLong

ctypedef bint Flag
ctypedef AnyDouble* Doubles
ctypedef AnySingle* Singles
ctypedef unsigned char* Bytes
ctypedef AnyInt* Ints
ctypedef AnyLong* Longs

ctypedef fused Floats:
    Doubles
    Singles

ctypedef fused Numbers:
    Doubles
    Singles
    Bytes

cdef struct Matrix:
    Doubles doubles
    Singles singles
    Bytes bytes
    Py_ssize_t itemsize, rows, columns, row_step, column_step

cdef extern from "lanes.h" nogil:
    # Cython takes Lanes for the widest number, so arithmetic that involves it infers as Lanes.
    ctypedef long double Lanes
    Lanes splat(Lanes x)
    Lanes load_doubles(Doubles values, Py_ssize_t at)
    Lanes load_singles(Singles values, Py_ssize_t at)
    Lanes load_bytes(Bytes values, Py_ssize_t at)
    Lanes gather_doubles "gather"(Doubles values, Py_ssize_t at, Py_ssize_t step)
    Lanes gather_singles "gather"(Singles values, Py_ssize_t at, Py_ssize_t step)
    Lanes gather_bytes "gather"(Bytes values, Py_ssize_t at, Py_ssize_t step)
    void store_doubles(Doubles values, Py_ssize_t at, Lanes x)
    void store_singles(Singles values, Py_ssize_t at, Lanes x)
    Lanes fma "multiply_add"(Lanes a, Lanes b, Lanes c)
    Lanes where_less(Lanes a, Lanes b, Lanes x, Lanes y)
    Lanes larger(Lanes a, Lanes b)
    Lanes smaller(Lanes a, Lanes b)
    Lanes absolute(Lanes x)
    Lanes root(Lanes x)
    Lanes bits_up(Lanes x)
    Lanes bits_down(Lanes x)
    Lanes pair_sums(Lanes a, Lanes b)
    double total(Lanes x)
    void prefetch(Bytes values, Py_ssize_t at)
    void prefetch_doubles "prefetch"(Doubles values, Py_ssize_t at)
    void prefetch_ints "prefetch"(Ints values, Py_ssize_t at)
    Py_ssize_t atomic_add(Longs values, Py_ssize_t at, Py_ssize_t amount)
    Py_ssize_t atomic_read(Longs values, Py_ssize_t at)
    void give_way()
    int widest_lanes()


cdef inline Lanes load(Numbers values, Py_ssize_t at) noexcept nogil:
    if Numbers is Doubles:
        return load_doubles(values, at)
    elif Numbers is Singles:
        return load_singles(values, at)
    else:
        return load_bytes(values, at)


cdef inline Lanes gather(Numbers values, Py_ssize_t at, Py_ssize_t step) noexcept nogil:
    if Numbers is Doubles:
        return gather_doubles(values, at, step)
    elif Numbers is Singles:
        return gather_singles(values, at, step)
    else:
        return gather_bytes(values, at, step)


cdef inline void store(Floats values, Py_ssize_t at, Lanes x) noexcept nogil:
    if Floats is Doubles:
        store_doubles(values, at, x)
    else:
        store_singles(values, at, x)


cdef inline size_t address(Doubles values) noexcept nogil:
    return <size_t>values


cdef inline Matrix some_rows(Matrix X, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    if X.rows:
        X.bytes += start * X.row_step * X.itemsize
        X.doubles, X.singles, X.rows = <Doubles>X.bytes, <Singles>X.bytes, count
    return X


cdef void* contiguous(object array, Py_ssize_t wanted) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* values = view.buf
    cdef Py_ssize_t itemsize = view.itemsize
    PyBuffer_Release(&view)  # the caller keeps the array alive
    if itemsize != wanted:
        raise TypeError("a kernel was given an array of the wrong type")
    return values


cdef Doubles as_doubles(object array) except? NULL:
    return <Doubles>contiguous(array, 8)


cdef Ints as_ints(object array) except? NULL:
    return <Ints>contiguous(array, 4)


cdef Longs as_longs(object array) except? NULL:
    return <Longs>contiguous(array, 8)


cdef Matrix as_matrix(object array) except *:
    cdef Py_buffer view
    cdef Matrix matrix = Matrix(NULL, NULL, NULL, 0, 0, 0, 0, 0)
    if array is None:
        return matrix
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    matrix = Matrix(
        <Doubles>view.buf,
        <Singles>view.buf,
        <Bytes>view.buf,
        view.itemsize,
        view.shape[0],
        view.shape[1] if view.ndim > 1 else 1,
        view.strides[0] // view.itemsize,
        view.strides[view.ndim - 1] // view.itemsize,
    )
    PyBuffer_Release(&view)
    return matrix


def processor_width():
    """The most doubles that one register of this processor holds."""
    return widest_lanes()
