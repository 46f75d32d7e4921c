"""From a chunk of rows, or from the moments of a fit, to a stream's factor."""

import numpy as np
import scipy.linalg

from fastlin.arrays import Floats
from fastlin.data.rows import Rows, stacked_triangle
from fastlin.data.stream import Stream
from fastlin.solvers.basis import Centred, find_basis

LEAST_RCOND = 1e-5  # above this a Gram matrix, which is several times quicker, has the digits too


def _with_targets(root: Floats, kept: Floats, cross: Floats) -> Floats:
    return np.hstack((root, scipy.linalg.solve_triangular(kept, cross, trans="T")))


def stream_of(chunk: Rows) -> Stream:
    moments = chunk.moments()
    summary = chunk.summary()
    columns = chunk.columns
    centred = Centred.of(moments, columns, fit_intercept=True)
    root = None
    if (
        chunk.rows > 4 * columns
        and centred.varies.any()
        and (centred.varies | (moments.squares[:columns] == 0)).all()
    ):
        basis = find_basis(chunk, centred, np.zeros(columns))
        if basis.factor.rcond > LEAST_RCOND:
            root = _with_targets(
                basis.root(np.ones(columns)),
                basis.factor.root(),
                centred.scatter[basis.kept, columns:],
            )
    if root is None:
        root = stacked_triangle(np.roll(chunk.triangle(moments.shift), 1, axis=1))[1:, 1:]
    return Stream(root, moments, np.array([summary.lowest, summary.highest]), chunk.rows, columns)


def with_factor(stream: Stream) -> Stream | None:
    """The stream that a fit left, ready to go on; or None if its moments have too few digits."""
    if stream.root is not None:
        return stream
    columns, scatter = stream.columns, Centred.of(stream.moments(), stream.columns, True).scatter
    size = np.sqrt(np.maximum(scatter.diagonal()[:columns], 0.0))
    unit = np.where(size > 0, size, 1.0)
    values, vectors = np.linalg.eigh(scatter[:columns, :columns] / np.outer(unit, unit))
    if ((values > 1e-14 * columns) & (values < 0.1 * LEAST_RCOND)).any():
        return None
    roots = np.sqrt(values[values > 1e-7])[:, None]
    vectors = vectors[:, values > 1e-7].T
    root = np.hstack(
        (roots * vectors * size, vectors @ (scatter[:columns, columns:] / unit[:, None]) / roots)
    )
    return Stream(root, stream.moments(), stream.extremes, stream.rows, columns)
