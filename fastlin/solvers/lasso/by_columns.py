"""Coordinate descent on sparse columns themselves. With thousands of nonzero coefficients, a sweep
of the entries costs far less than a matrix of the working set."""

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.memory import MemoryRows
from fastlin.matrix.sparse import Sparse
from fastlin_ext import compiled

MOST_SWEEPS = 2000
MOST_WORK = 1e10  # entries read, before the working sets take over again


def sweep_sparse(
    design: MemoryRows,
    shift: Floats,
    parameters: Floats,
    squares: Floats,
    l1: Floats,
    l2: Floats,
    positive: bool,
    enough: float,
) -> Floats:
    """Better parameters for the squared loss. `shift` is the means, or zero with no intercept."""
    assert isinstance(design.X, Sparse)
    roots = np.ones(design.rows) if design.weights is None else np.sqrt(design.weights)
    matrix, means = design.X.by_columns(shift, roots)
    errors = (design.scores(shift, parameters) - (design.labelled - shift[-1]))[:, 0] * roots
    improved, total = parameters.copy(), np.array([errors @ roots, roots @ roots])
    entries = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    columns = *entries, design.columns, means, squares
    for _ in range(int(min(MOST_SWEEPS, MOST_WORK / (matrix.nnz + 1)))):
        if compiled.sweep_columns(*columns, errors, total, improved, l1, l2, positive) <= enough:
            break
    return improved
