"""More columns than rows. The best coefficients are then a combination of the rows."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.linalg.cholesky import Cholesky
from fastlin.linalg.null_space import NullSpace
from fastlin.linalg.qr import graded_qr
from fastlin.linalg.refine import refine
from fastlin.linalg.tiled import copy_scaled, sum_of_grams
from fastlin.linalg.tolerances import (
    ACCURACY,
    EPS,
    LEAST_FLOAT32_STEERING_RCOND,
    LEAST_RCOND,
    LEAST_UNREFINED_RCOND,
    ROUNDING,
)
from fastlin.matrix.dense import Dense
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.certificate import Certificate, by_refinement
from fastlin.solvers.least_squares import FLOAT32_SQUARES
from fastlin.solvers.problem import Problem
from fastlin.solvers.solution import Coefficients, Solution

PANEL_COLUMNS = 512
MOST_MERGED_ROWS = 1400  # more have tiles enough for all threads
LEAST_FLOAT32_ROWS, MOST_FLOAT32_TARGETS = 200, 3  # where its extra passes cost less than it saves

Reduction = tuple[Problem, Callable[[Coefficients], Coefficients]]
"""A smaller problem with the same optimum, and the way back from it."""


def _filled(problem: Problem) -> MemoryRows:
    """The rows that have weight, with every cell stored."""
    rows = problem.rows.at_hand
    assert rows
    if not rows.X.is_filled:
        rows.require_finite()
        rows = rows.with_features(Dense(rows.X.cells()), rows.names)
    return rows.with_weight()


def _means(rows: MemoryRows) -> Floats:
    """Of X and y. Exact for a constant column, and quicker than a summary of many columns."""
    shift = rows.typical_values()
    ones = np.append(np.zeros(rows.columns), 1.0)[None]
    sums = rows.alone().loss_gradient(SQUARED, shift, ones)[1][0]
    targets = np.average(rows.labelled - shift[rows.columns :], axis=0, weights=rows.weights)
    return shift + np.append(sums[:-1] / sums[-1], targets)


def combined(rows: MemoryRows, centre: Floats, amounts: Floats) -> Floats:
    """amounts @ (X - centre)"""
    outputs = len(amounts)
    shift = np.append(centre[: rows.columns], np.zeros(outputs))
    zeros = np.zeros((outputs, rows.columns + 1))
    weighted = MemoryRows(rows.X, amounts.T, n_jobs=rows.n_jobs)
    return -weighted.loss_gradient(SQUARED, shift, zeros)[1][:, :-1]


def row_products(
    rows: MemoryRows, centre: Floats, factors: Floats, roots: Floats, dtype: type
) -> Array:
    """The lower triangle of Z @ Z.T for Z = (X - centre) * factors * roots[:, None].

    It goes by panels of columns, so that X is not copied.
    """
    width = max(PANEL_COLUMNS, 100_000 // rows.count)

    def panel(start: int, stop: int) -> Array:
        part = slice(start, min(start + width, stop))
        values = rows.X.panel(part)
        out: Array = np.empty_like(values, dtype)
        copy_scaled(values, centre[part], factors[part], roots, out)
        return out.T

    def task(block: slice) -> Array:
        return sum_of_grams(panel(j, block.stop) for j in range(block.start, block.stop, width))

    if rows.count > MOST_MERGED_ROWS:
        return task(slice(0, rows.columns))
    columns = MemoryRows(
        Dense(np.broadcast_to(0.0, (rows.columns, rows.count))), n_jobs=rows.n_jobs
    )
    return columns.over_blocks(task, operator.iadd, columns.X.gram_effort(), 2 * rows.count**2)


class Dual:
    """Least squares from the m x m products of the rows. Its penalty is on all columns or none."""

    def __init__(self, problem: Problem) -> None:
        problem.rows.require_finite_targets()
        self.rows, self.centred = _filled(problem), problem.fit_intercept
        self.shift = _means(self.rows) * self.centred
        self.ridge = bool(problem.l2.any())
        self.factors = 1 / (np.sqrt(problem.l2) if self.ridge else problem.scale)
        self.roots = np.sqrt(self.rows.row_weights)

    def factor(self, float32: bool) -> Cholesky | None:
        """None if the products are out of range or ill conditioned."""
        count, roots, dtype = self.rows.count, self.roots, np.float32 if float32 else np.float64
        products = row_products(self.rows, self.shift, self.factors, roots, dtype)
        trace = float(products.trace(dtype=np.float64))
        if not trace < (FLOAT32_SQUARES[1] if float32 else np.inf):
            self.rows.require_finite()
            return None
        if self.centred:  # centring leaves this one direction empty, and y has nothing along it
            add_outer = scipy.linalg.get_blas_funcs("syr", [products])
            add_outer(trace / count, roots / np.linalg.norm(roots), a=products.T, overwrite_a=True)
        products.ravel()[:: count + 1] += self.ridge
        if float32 and products.diagonal().min() < FLOAT32_SQUARES[0]:
            return None
        factor = Cholesky.of(products, float32)
        least = LEAST_FLOAT32_STEERING_RCOND if float32 else LEAST_RCOND
        return factor if factor.rcond >= least else None

    def solve(self, factor: Cholesky, first_pace: float) -> tuple[Coefficients, Certificate]:
        """`first_pace` is the share of the first step that rounding may get wrong."""
        rows, roots, columns = self.rows, self.roots, self.rows.columns
        origin = np.append(self.shift[:columns], np.zeros(rows.targets))
        targets = (rows.labelled - self.shift[columns:]).T
        parameters, dual = np.zeros((rows.targets, columns + 1)), np.zeros(targets.shape)
        errors = targets.copy()

        def correct() -> Floats:
            residual = errors * roots - self.ridge * dual
            if self.centred:
                residual -= np.outer(residual @ roots / (roots @ roots), roots)
            change = factor.solve(residual)
            dual[:] += change
            step = combined(rows, self.shift, change * roots) * self.factors
            parameters[:, :-1] += step * self.factors
            errors[:] = targets - rows.scores(origin, parameters).T
            return np.asarray(np.abs(step).max(axis=1))

        size = correct()
        error, allowed = first_pace * size, 0.01 * ACCURACY * size
        if (error > allowed).any():
            error = refine(correct, size, allowed, EPS / factor.rcond)
        parameters[:, -1] = errors @ (roots * roots) / (roots @ roots) * self.centred
        return Coefficients.of(parameters, self.shift), by_refinement(error, allowed, size, 1.0)


def solve_dual(problem: Problem) -> Solution | None:
    dual = Dual(problem)
    quicker = dual.rows.count > LEAST_FLOAT32_ROWS and dual.rows.targets <= MOST_FLOAT32_TARGETS
    for float32 in (True, False) if quicker else (False,):
        if factor := dual.factor(float32):
            found = dual.solve(factor, 1.0 if float32 else EPS / factor.rcond)
            if found[1].holds:
                root = partial(_dual_root, factor, dual.roots, dual.centred)
                return Solution(*found, "Cholesky on the rows' products", root=root)
    return None


def _dual_root(factor: Cholesky, roots: Floats, centred: bool) -> Floats:
    return np.asarray(scipy.linalg.null_space(roots[None] * centred).T @ factor.root().T)


def reduce_by_products(problem: Problem) -> Reduction | None:
    """m columns with a penalty of 1. None if the rows' products are too ill conditioned."""
    rows, l2, intercept = _filled(problem), problem.l2, problem.fit_intercept
    centre = _means(rows)[: rows.columns] * intercept
    products = row_products(rows, centre, 1 / np.sqrt(l2), np.ones(rows.count), np.float64)
    # Centring empties one direction. A constant added to every score is free, so may fill it.
    products += intercept * (added := products.trace() / rows.count**2)
    factor = Cholesky.of(products)
    # The way back sums the rows, so rounding in the small ones would move a giant one's score.
    if not factor.rcond * factor.size.min() > LEAST_UNREFINED_RCOND * factor.size.max():
        return None
    root = factor.root()

    def restore(found: Coefficients) -> Coefficients:
        amounts = scipy.linalg.solve_triangular(root, found.coef.T).T
        coef = combined(rows, centre, amounts) / l2
        constant = intercept * added * amounts.sum(axis=1)
        return Coefficients(coef, found.intercept - coef @ centre + constant)

    reduced = rows.with_features(Dense(np.ascontiguousarray(root.T)))
    return problem.posed_as(reduced, np.ones(rows.count)), restore


def reduce_by_qr(problem: Problem) -> Reduction:
    """At most m penalised columns and m free ones, on a copy of X.

    Each group is rotated, which changes neither the scores nor the length of its scaled weights.
    """
    rows, l2 = _filled(problem), problem.l2
    rows.require_finite()
    summary = rows.summary()
    centre = summary.mean[: rows.columns] * problem.fit_intercept
    varies = summary.size(problem.fit_intercept)[: rows.columns] > 0
    values = rows.X.shifted(None, None, centre, np.float64)[:, :-1]
    metric = np.where(l2 > 0, np.sqrt(l2), problem.scale)
    parts, backs, penalties = [np.zeros((rows.count, 1))], [np.zeros((1, len(l2)))], [0.0]
    for penalised in (False, True):
        group = np.flatnonzero(varies & ((l2 > 0) == penalised))
        if len(group):
            part, rotation = _rotate(values[:, group], centre[group], metric[group])
            parts.append(part)
            backs.append(np.zeros((len(rotation), len(l2))))
            backs[-1][:, group] = rotation / metric[group]
            penalties += [float(penalised)] * len(rotation)

    def restore(found: Coefficients) -> Coefficients:
        coef = found.coef @ np.vstack(backs)
        return Coefficients(coef, found.intercept - coef @ centre)

    rotated = rows.with_features(Dense(np.hstack(parts)))
    return problem.posed_as(rotated, np.array(penalties)), restore


def _rotate(values: Floats, centre: Floats, metric: Floats) -> tuple[Floats, Floats]:
    """(part, rotation) with part @ rotation = values / metric, and orthonormal rows in rotation."""
    # The rank is judged with all columns at one size, which is that of their rounding errors.
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    even = values / np.hypot(lengths, np.sqrt(len(values)) * centre)
    upper, order = scipy.linalg.qr(even.T, mode="r", pivoting=True, overwrite_a=True)
    rank = np.count_nonzero(np.abs(upper.diagonal()) > ROUNDING * np.sqrt(max(values.shape)))
    scaled = values / metric
    rotation = graded_qr(scaled[order[: max(rank, 1)]].T)[0]
    # Rounding in the largest columns outweighs the others, and would split duplicates unevenly.
    largest = np.argsort(-lengths / metric)[:rank]
    if rank and (null_space := NullSpace.of_columns(scaled[:, largest])):
        columns, spreader = largest[null_space.columns], null_space.spreader(np.ones(rank))
        rotation[columns] = spreader.T @ (null_space.effects @ rotation[columns])
    return scaled @ rotation, rotation.T
