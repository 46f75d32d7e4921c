"""What conjugate gradients know of a Hessian: its diagonal, and a block for the few columns that
may be nearly collinear.

Only columns whose penalty is faint can be. Numeric ones are orthogonalised against each other and
against the largest categorical column, whose own block is diagonal (Frisch and Waugh, 1933).
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from fastlin.arrays import Array, Floats
from fastlin.data.rows import Rows
from fastlin.linalg.null_space import orthonormal
from fastlin.linalg.tiled import LEAST_VECTOR
from fastlin.linalg.tolerances import FAINT_PENALTY, GRAM_ZERO, LEAST_EIGENVALUE, NEGLIGIBLE_PENALTY
from fastlin.solvers.basis import Rounding, orthogonalise
from fastlin.solvers.objective import Objective
from fastlin.solvers.solution import widened
from fastlin_ext import compiled
from fastlin_ext.codes import SQUARES, SUM
from fastlin_ext.threads import each

MOST_FILLED_COLUMNS, MOST_SPARSE_COLUMNS = 512, 64  # in the block, which takes m * those**2
WEAK_PENALTY = 1e-2  # of the sum of squares. A few such numeric columns are worth a block too
OUTSIZED = 1e4  # times the median sum of squares: a measurement, and no word or level
MOST_CANCELLATION = 1e-6  # an rcond. Past this, a combination's rounding would pass for null


def _diagonal(squares: Floats, l2: Floats, rows: int) -> Floats:
    """The Hessian's diagonal, with that of the weakest columns raised if they outnumber the rows.

    Most directions among those have only their penalty for curvature. Scaled alike, they are all
    solved in one step, which halves the steps on word counts.
    """
    penalised = l2 > 0
    if np.count_nonzero(penalised) <= rows:
        return squares + l2
    ranks = [rows // 2, rows]
    middle, last = -np.partition(-squares[penalised] / l2[penalised], ranks)[ranks]
    return np.asarray(squares + l2 * (1 + min(middle, 4 * last)))


def _block(rows: Rows, faint: Array, squares: Floats) -> Array:
    candidates = faint & (rows.X.categories() < 0)
    filled = np.zeros(len(faint), bool)
    filled[rows.X.filled_columns()] = True
    few = np.count_nonzero(candidates & ~filled) <= MOST_SPARSE_COLUMNS
    outsized = ~filled & (few | (squares > OUTSIZED * np.median(squares[squares > 0])))
    order, chosen = np.argsort(-squares, kind="stable"), []
    for kind, most in (filled, MOST_FILLED_COLUMNS), (outsized, MOST_SPARSE_COLUMNS):
        chosen.append(order[(candidates & kind)[order]][:most])
    return np.sort(np.concatenate(chosen))


class Preconditioner:
    """For `rows`, which are X with its working weights."""

    def __init__(self, rows: Rows, objective: Objective) -> None:
        self.shift = shift = objective.shift[:-1]
        l2, moving = objective.l2[:-1], objective.reach[:-1] > 0
        self.l2, self.moving, weight = l2, moving, rows.total_weight()
        self.weight = weight * objective.fit_intercept
        if objective.family.quadratic:  # the shift is the centre
            self.offset, squares = np.zeros(rows.columns), objective.lengths**2
        else:
            table = rows.table(shift)
            self.offset = table[SUM] / weight if self.weight else np.zeros(rows.columns)
            least = 1e-12 * table[SQUARES] + 1e-300  # what the subtraction can resolve
            squares = np.maximum(table[SQUARES] - table[SUM] * self.offset, least)
        self.squares, self.diagonal = squares, _diagonal(squares, l2, rows.count) * moving
        self.unpenalised = moving & (l2 <= NEGLIGIBLE_PENALTY * squares)
        shares = np.where(moving, l2 / (squares + l2), 1.0)
        self.columns, self.rcond = np.zeros(0, np.intp), 1.0  # that the block's combinations use
        self.mixed, self.metric = np.zeros((0, 0)), objective.problem.metric**2
        categories = range(rows.X.categories().max(initial=-1) + 1)
        faint = shares < FAINT_PENALTY
        self.null: Any = [self._whole_category(rows, category) for category in categories]
        self.explained = np.zeros(
            rows.columns, bool
        )  # the columns whose null vectors are all known
        self.any_faint = bool(faint.any())
        for few in rows.X.filled_columns(), np.flatnonzero(rows.X.categories() < 0):
            faint[few] |= (shares[few] < WEAK_PENALTY) & (len(few) <= MOST_SPARSE_COLUMNS)
        if faint.any():
            metric = self.metric
            block = _block(rows, faint, squares * moving)
            if len(block):
                self._orthogonalise(rows, block, l2, weight)
                self.diagonal[block], shares[block] = 0.0, 1.0
            # If free columns outnumber rows, one step size for all ends at the minimum norm.
            free = self.unpenalised & (self.diagonal > 0)
            if np.count_nonzero(free) >= rows.count:
                self.diagonal[free] = (squares / metric)[free].max() * metric[free]
        self.null = scipy.sparse.vstack(self.null) if self.null else np.zeros((0, rows.columns))
        self.least_eigenvalue = max(float(shares.min()), LEAST_EIGENVALUE)
        zeros = np.zeros(rows.columns)
        self.inverse = np.divide(1.0, self.diagonal, out=zeros, where=self.diagonal > 0)

    def _orthogonalise(self, rows: Rows, block: Array, l2: Floats, weight: float) -> None:
        categories = rows.X.categories()
        largest = np.bincount(categories[categories >= 0], minlength=1).argmax()
        levels = np.flatnonzero((categories == largest) & (self.diagonal > 0))
        columns = np.union1d(block, levels)
        shift, offset, l2 = self.shift[columns], self.offset[columns], l2[columns]
        own, mean = np.searchsorted(columns, block), shift + offset
        magnitude = np.sqrt(self.squares[columns] + self.weight * mean**2)
        per_level = np.isin(columns, levels) / (magnitude**2 + l2)

        def regress(cross: Floats) -> Floats:
            means = (cross[:, :-1] + cross[:, -1:] * shift) * per_level
            return np.column_stack((means, means @ shift))

        part = rows if len(columns) == rows.columns else rows.take_columns(columns)
        suspects = np.column_stack((np.arange(len(columns)) == own[:, None], -offset[own]))
        lengths = np.sqrt(self.squares[columns])
        rounding = Rounding(part, magnitude, lengths)
        found = orthogonalise(part, shift, l2, suspects, own, regress, rounding, cancelling=False)
        self.columns, self.mixed = np.append(columns, rows.columns), found.mixed
        self.rconds = (np.abs(found.mixed[:, :-1]) @ lengths) ** -2
        self.rcond = float(self.rconds.min(initial=1.0))
        self.null.append(scipy.sparse.csr_array(widened(found.null, columns, rows.columns)))
        self.explained[columns] = True

    def _whole_category(self, rows: Rows, category: int) -> Any:
        """Its levels sum to the intercept, so the penalty alone fixes what they share."""
        levels = (rows.X.categories() == category) & self.moving
        whole = self.weight and abs((self.shift + self.offset)[levels].sum() - 1) < GRAM_ZERO
        return scipy.sparse.csr_array(levels[None][: bool(whole)] * 1.0)

    @cached_property
    def _orthonormal_null(self) -> Any:
        return orthonormal(scipy.sparse.csr_array(self.null.multiply(np.sqrt(self.metric))))

    def without_null(self, parameters: Floats) -> Floats:
        """The minimum-norm parameters that differ from these by the null vectors that are known."""
        for _ in range(2 if self.null.shape[0] else 0):  # the second undoes the first's rounding
            basis, unit = self._orthonormal_null, np.sqrt(self.metric)
            change = (basis @ (parameters[:, :-1] * unit).T).T @ basis / unit
            parameters = parameters - np.column_stack((change, -change @ self.offset))
        return parameters

    def _jacobi(self, gradient: Floats, inverse: Floats) -> Floats:
        step, per_weight = np.empty(gradient.shape), 1.0 / self.weight if self.weight else 0.0

        def task(some: slice) -> None:
            shape, out = (len(inverse), len(step[some])), step[some]
            compiled.centred_jacobi(gradient[some], *shape, inverse, self.offset, per_weight, out)

        count = LEAST_VECTOR // len(inverse) + 1
        each(task, [slice(k, k + count) for k in range(0, len(step), count)])
        return step

    def _apply(self, gradient: Floats, combinations: Floats) -> Floats:
        step = self._jacobi(gradient, self.inverse)
        if len(combinations):
            step[:, self.columns] += gradient[:, self.columns] @ combinations.T @ combinations
        return step

    def __call__(self, gradient: Floats) -> Floats:
        return self._apply(gradient, self.mixed)

    def bound(self, gradient: Floats) -> float:
        """On the Newton decrement, from the penalty's curvature alone; if every column has some."""
        if not self.l2[self.moving].all():
            return math.inf
        inverse = np.divide(1.0, self.l2, out=np.zeros(len(self.l2)), where=self.moving)
        return float(np.vdot(gradient, self._jacobi(gradient, inverse)))

    def probe(self, gradient: Floats) -> Floats:
        """A step along every unknown null vector, and hardly along the weakest other directions."""
        if not len(self.columns):
            return self(gradient)
        return self._apply(gradient, self.mixed[self.rconds > MOST_CANCELLATION])
