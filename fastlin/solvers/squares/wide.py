"""More columns than rows. The best coefficients are then a combination of the rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.matrix.dense import Dense
from fastlin.solvers.basis import ROUNDING, graded_qr
from fastlin.solvers.factor import Factor
from fastlin.solvers.problem import Coefficients, Solution
from fastlin.solvers.squares.normal import ACCURACY, LEAST_ROUGH_RCOND
from fastlin_ext import compiled
from fastlin_ext.blas import sum_of_grams
from fastlin_ext.codes import SQUARED

PANEL_COLUMNS = 512


def _means(design: MemoryRows) -> Floats:
    """Of X and y. Exact for a constant column, and quicker than a summary of many columns."""
    shift = design.typical_values()
    ones = np.append(np.zeros(design.columns), 1.0)[None]
    sums = design.with_targets(None).loss_gradient(SQUARED, shift, ones)[1][0]
    targets = np.average(design.labelled - shift[design.columns :], axis=0, weights=design.weights)
    return shift + np.append(sums[:-1] / sums[-1], targets)


def combined(design: MemoryRows, centre: Floats, amounts: Floats) -> Floats:
    """amounts @ (X - centre)"""
    rows = MemoryRows(design.X, amounts.T, n_jobs=design.n_jobs)
    outputs = len(amounts)
    shift = np.append(centre[: design.columns], np.zeros(outputs))
    zeros = np.zeros((outputs, design.columns + 1))
    return -rows.loss_gradient(SQUARED, shift, zeros)[1][:, :-1]


def row_products(
    design: MemoryRows, centre: Floats, reach: Floats, roots: Floats, dtype: type
) -> Array:
    """The lower triangle of Z @ Z.T for Z = (X - centre) * reach * roots[:, None].

    It goes by panels of columns, so that X is not copied.
    """
    assert isinstance(design.X, Dense)
    values = design.X.values
    columns = MemoryRows(Dense(values.T), n_jobs=design.n_jobs)

    def panel(part: slice) -> Array:
        out: Array = np.empty_like(values[:, part], dtype)
        compiled.copy_scaled(values[:, part], centre[part], reach[part], roots, out)
        return out.T

    def task(block: slice) -> Array:
        width = max(PANEL_COLUMNS, 100_000 // design.rows)
        starts = range(block.start, block.stop, width)
        return sum_of_grams(panel(slice(j, min(j + width, block.stop))) for j in starts)

    return columns.over_blocks(task, operator.iadd, columns.X.gram_effort(), 2 * design.rows**2)


def solve_dual(
    design: MemoryRows, l2: Floats, scale: Floats, fit_intercept: bool
) -> Solution | None:
    """Least squares from the m x m products of the rows; None if they are too ill conditioned."""
    if l2.any() and not l2.all():
        return None
    shift = _means(design) * fit_intercept
    rows = design.rows
    reach = 1 / (np.sqrt(l2) if l2.any() else scale)
    roots = np.ones(rows) if design.weights is None else np.sqrt(design.weights)
    for rough in (True, False) if rows > 200 and design.targets < 4 else (False,):
        products = row_products(design, shift, reach, roots, np.float32 if rough else np.float64)
        trace = float(products.trace(dtype=np.float64))
        if not trace < (1e35 if rough else np.inf):
            design.require_finite()
            continue
        if fit_intercept:  # centring leaves this one direction empty, and y has nothing along it
            add_outer = scipy.linalg.get_blas_funcs("syr", [products])
            add_outer(trace / rows, roots / np.linalg.norm(roots), a=products.T, overwrite_a=True)
        products.ravel()[:: rows + 1] += l2.any()
        tiny = rough and products.diagonal().min() < 1e-25
        factor = Factor.of(products, rough)
        if factor.rcond >= (LEAST_ROUGH_RCOND if rough else 1e-9) and not tiny:
            pace = 1.0 if rough else EPS / factor.rcond
            problem = shift, reach * reach, roots, fit_intercept, bool(l2.any())
            line = _refine_dual(design, factor, *problem, pace)
            if line is None:
                continue
            route = "Cholesky on the rows' products, as columns outnumber rows"
            return Solution(
                line, scale, route, root=partial(_dual_root, factor, roots, fit_intercept)
            )
    return None


def _dual_root(factor: Factor, roots: Floats, centred: bool) -> Floats:
    return np.asarray(scipy.linalg.null_space(roots[None] * centred).T @ factor.root().T)


def _refine_dual(
    design: MemoryRows,
    factor: Factor,
    shift: Floats,
    reach: Floats,
    roots: Floats,
    centred: bool,
    ridge: bool,
    first_pace: float,
) -> Coefficients | None:
    """`first_pace` is the share of the first step that rounding may get wrong."""
    assert design.y is not None
    columns, outputs = design.columns, design.targets
    origin = np.concatenate((shift[:columns], np.zeros(outputs)))
    parameters, dual = np.zeros((outputs, columns + 1)), np.zeros((outputs, design.rows))
    targets = (design.y - shift[columns:]).T
    errors, before = targets, np.zeros(outputs)
    for steps in range(8):
        residual = errors * roots - ridge * dual
        if centred:
            residual -= np.outer(residual @ roots / (roots @ roots), roots)
        change = factor.solve(residual)
        dual += change
        pull = combined(design, shift, change * roots)
        parameters[:, :-1] += pull * reach
        errors = targets - design.scores(origin, parameters).T
        length = np.abs(pull * np.sqrt(reach)).max(axis=1)
        size = np.abs(parameters[:, :-1] / np.sqrt(reach + (reach == 0))).max(axis=1)
        pace = length / np.maximum(before, length + 1e-300) if steps else first_pace
        if (length * pace <= 0.01 * ACCURACY * size).all():
            break
        before = length
    else:
        return None
    parameters[:, -1] = errors @ (roots * roots) / (roots @ roots) * centred
    return Coefficients.of(parameters, shift)


def reduce_by_products(
    design: MemoryRows, l2: Floats, fit_intercept: bool
) -> tuple[MemoryRows, Callable[[Coefficients], Coefficients]] | None:
    """m columns with a penalty of 1 that pose the same problem, and the way back from them.

    None if the rows' products are too ill conditioned for that.
    """
    centre = _means(design)[: design.columns] * fit_intercept
    products = row_products(design, centre, 1 / np.sqrt(l2), np.ones(design.rows), np.float64)
    # Centring empties one direction. A constant added to every score is free, so may fill it.
    products += fit_intercept * (added := products.trace() / design.rows**2)
    if not (factor := Factor.of(products)).rcond > 1e-6:
        return None
    root = factor.root()

    def restore(line: Coefficients) -> Coefficients:
        amounts = scipy.linalg.solve_triangular(root, line.coef.T).T
        coef = combined(design, centre, amounts) / l2
        return Coefficients(
            coef, line.intercept - coef @ centre + fit_intercept * added * amounts.sum(axis=1)
        )

    return design.with_features(Dense(np.ascontiguousarray(root.T))), restore


@dataclass
class RowSpace:
    """The same problem in at most m penalised columns and m free ones.

    Each group is rotated, which changes neither the scores nor the length of its scaled weights.
    """

    design: MemoryRows
    l2: Floats
    _back: Floats  # from the new coefficients to the old
    _centre: Floats

    @staticmethod
    def of(design: MemoryRows, l2: Floats, scale: Floats, fit_intercept: bool) -> "RowSpace":
        design.require_finite()
        summary = design.summary()
        centre = summary.mean[: design.columns] * fit_intercept
        varies = summary.size(fit_intercept)[: design.columns] > 0
        values = design.X.shifted(None, None, centre, np.float64)[:, :-1]
        metric = np.where(l2 > 0, np.sqrt(l2), scale)
        parts, backs, penalties = [np.zeros((design.rows, 1))], [np.zeros((1, len(l2)))], [0.0]
        for penalised in (False, True):
            group = np.flatnonzero(varies & ((l2 > 0) == penalised))
            if len(group):
                part, rotation = _rotate(values[:, group], centre[group], metric[group])
                parts.append(part)
                backs.append(np.zeros((len(rotation), len(l2))))
                backs[-1][:, group] = rotation / metric[group]
                penalties += [float(penalised)] * len(rotation)
        turned = MemoryRows(Dense(np.hstack(parts)), design.y, design.weights, None, design.n_jobs)
        return RowSpace(turned, np.array(penalties), np.vstack(backs), centre)

    def restore(self, line: Coefficients) -> Coefficients:
        coef = line.coef @ self._back
        return Coefficients(coef, line.intercept - coef @ self._centre)


def _rotate(values: Floats, centre: Floats, metric: Floats) -> tuple[Floats, Floats]:
    """(part, rotation) with part @ rotation = values / metric, and orthonormal rows in rotation."""
    # The rank is judged with all columns at one size, which is that of their rounding errors.
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    even = values / np.hypot(lengths, np.sqrt(len(values)) * centre)
    upper, rows = scipy.linalg.qr(even.T, mode="r", pivoting=True, overwrite_a=True)
    pivots = np.abs(upper.diagonal())
    independent = rows[: max(np.count_nonzero(pivots > ROUNDING * np.sqrt(max(values.shape))), 1)]
    scaled = values / metric
    turn = graded_qr(scaled[independent].T)[0]
    return scaled @ turn, turn.T
