"""Which routes to try, in order, going by what each would cost. Every route ends at the optimum.

Costs are counted in passes: reads of X that give a loss and its gradient.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from fastlin.data.capacity import fits_in_memory
from fastlin.data.rows import Rows
from fastlin.linalg.tolerances import FAINT_PENALTY
from fastlin.solvers.hessian import hessian_effort
from fastlin.solvers.problem import Problem

LARGEST_MATRIX = 10_000  # that side takes 800 MB, and a factor needs a few of those
LARGEST_HESSIAN = 6000
MOST_FREE_SAMPLE = 4e6  # values. A larger sample must be small beside X, for the sake of memory
CHEAP_HESSIAN = 8  # passes. Below this, it may as well be exact and new at each step
FIRST_HESSIAN_BUDGET = 16  # passes. A dearer one waits until products have cost as much
LEAST_SAMPLED_VALUES = 300_000  # below this, Python costs more than a Hessian of all the rows
LEAST_L1_SAMPLED, L1_HESSIAN_PASSES = 2e6, 0.7  # a gap takes more digits, so a better Hessian
LEAST_ITERATED_COLUMNS = 500  # below this, a factor takes a few milliseconds at most
LEAST_FLOAT32_COLUMNS = 280  # for each target, whose passes that route repeats
MOST_QUICK_CELLS, MOST_CELLS = 300_000, 50_000_000  # in a dense copy of sparse rows
MOST_REDUCED_ROWS = 1200  # past this, Hessian products in the columns cost less
MOST_NULL_COLUMNS = 1000  # up to here, a wide matrix's null space is affordable
MOST_L1_GRAM_COLUMNS, MOST_WIDE_L1_GRAM_COLUMNS = 600, 100
MOST_CHEAP_COLUMNS, MOST_CHEAP_PRODUCTS = 220, 5e8  # past both, L1 working sets beat a Gram matrix


class Method(Enum):
    NORMAL_EQUATIONS = auto()  # least squares alone
    FLOAT32_NORMAL_EQUATIONS = auto()  # least squares alone
    ROW_PRODUCTS = auto()
    ROW_QR = auto()
    NEWTON = auto()  # with a Hessian from the start
    PRODUCTS_FIRST = auto()  # with conjugate gradients, until a Hessian would have been cheaper
    CONJUGATE_GRADIENTS = auto()
    COORDINATE_DESCENT = auto()  # on working sets
    GRAM_COORDINATE_DESCENT = auto()  # least squares alone


@dataclass(frozen=True, slots=True)
class Route:
    method: Method
    reason: str = ""
    precise: bool = False  # take from the start the care that a failed certificate would bring
    stride: int = 1  # between the rows of the sample that Hessians come from
    most_passes: int = 10_000


TALL = Route(Method.NORMAL_EQUATIONS)


def is_tall(rows: Rows) -> bool:
    """Whether the Gram matrix of the columns is the smaller thing to factor."""
    by_rows = rows.X.is_filled and rows.at_hand is not None and rows.columns >= rows.count
    return rows.columns <= rows.X.most_gram_columns and not by_rows


def hessian_price(rows: Rows, outputs: int, stride: int) -> float:
    """Of a Hessian on one row in `stride`, and its factor."""
    size, values = outputs * (rows.columns + 1), rows.work() * outputs
    if size > LARGEST_HESSIAN:
        return math.inf
    # A pass is never cheaper than the Python around it.
    forming = hessian_effort(rows, outputs) * values / stride
    return (forming + size**3 / 60 + 20 * size**2 + 100_000) / (values + 80_000)


def sampling_stride(rows: Rows, outputs: int, passes: float) -> int:
    """Enough rows for a useful Hessian, and as many more as `passes` pay for."""
    if rows.work() * outputs < LEAST_SAMPLED_VALUES:
        return rows.sampling_stride(1)
    affordable = rows.count * min(passes / hessian_effort(rows, outputs), passes / 5)
    affordable = min(affordable, max(rows.count / 24, MOST_FREE_SAMPLE / rows.work() * rows.count))
    return rows.sampling_stride(
        int(rows.count / max(affordable, 12 * (rows.columns + 1) * outputs, 1500))
    )


def _factor_price(rows: Rows) -> float:
    side = min(rows.count, rows.columns) if rows.X.is_filled else rows.columns
    forming = side / 48 if rows.X.is_filled else rows.X.gram_effort()
    return forming + (side**3 / 60 + 40 * side**2) / (rows.work() + 4 * rows.columns + 100_000)


def _likely_passes(problem: Problem) -> float:
    """Of conjugate gradients, by the spectrum of a random matrix (Marchenko and Pastur, 1967)."""
    rows = problem.rows
    squares = rows.total_weight() * rows.summary().size(problem.fit_intercept)[: rows.columns] ** 2
    shares = (problem.l2 / (squares + problem.l2))[squares > 0]
    if not (len(shares) and shares.min() > 10 * FAINT_PENALTY):
        return math.inf
    aspect = math.sqrt(len(shares) / rows.count)
    # Dense columns are too often correlated to count on more than their penalty.
    own = 0.0 if rows.X.is_filled else max(1 - aspect, 0.0) ** 2
    return 20 * (1 + aspect) / math.sqrt(shares.mean() + own)


def _can_fill(rows: Rows, most_cells: int) -> bool:
    """Whether the rows can be had with every cell stored."""
    return bool(rows.at_hand) and (rows.X.is_filled or rows.count * rows.columns <= most_cells)


def _least_squares(problem: Problem) -> Iterator[Route]:
    rows, columns = problem.rows, problem.rows.columns
    tall = is_tall(rows)
    if tall and (columns <= 200 or rows.known[0] or rows.shares_moments):
        yield TALL
        return
    free = problem.free
    # With no penalty, conjugate gradients are slow to find the minimum norm.
    cells = MOST_CELLS if free.any() else MOST_QUICK_CELLS
    wide = columns >= (1.0 if rows.X.is_filled else 1.5) * rows.count and _can_fill(rows, cells)
    wide &= rows.count <= LARGEST_MATRIX
    if (tall or wide) and rows.at_hand and columns > LEAST_ITERATED_COLUMNS and not free.any():
        affordable = int(_factor_price(rows) / rows.targets)
        if (
            affordable > 40
            and (rows.X.is_filled or not wide)
            and _likely_passes(problem) < affordable
        ):
            yield Route(Method.CONJUGATE_GRADIENTS, "few passes are enough", most_passes=affordable)
    if wide:
        if free.all() or not free.any():
            yield Route(Method.ROW_PRODUCTS, "columns outnumber rows")
        if columns <= MOST_NULL_COLUMNS:
            yield TALL
        yield Route(Method.ROW_QR, "rows are few and ill conditioned")
    elif tall:
        many = columns >= LEAST_FLOAT32_COLUMNS * rows.targets and rows.count > 2 * columns
        if many and rows.at_hand and rows.X.has_float32_gram():
            yield Route(Method.FLOAT32_NORMAL_EQUATIONS, "there are many columns")
        yield TALL
    else:
        yield Route(Method.CONJUGATE_GRADIENTS, "a Gram matrix would be too large")
        if columns <= LARGEST_MATRIX and fits_in_memory(6 * columns**2):
            yield Route(Method.NORMAL_EQUATIONS, "conjugate gradients did not settle")


def _on_gram(problem: Problem) -> bool:
    """Whether one Gram matrix of all the columns is cheaper than working sets."""
    rows, columns = problem.rows, problem.rows.columns
    if not problem.family.quadratic:
        return False
    if not problem.has_l1:  # about half of the coefficients will be nonzero
        return is_tall(rows) and columns <= rows.X.most_gram_columns // 4
    if columns > (MOST_L1_GRAM_COLUMNS if is_tall(rows) else MOST_WIDE_L1_GRAM_COLUMNS):
        return False
    dear = columns > MOST_CHEAP_COLUMNS and rows.count * columns**2 > MOST_CHEAP_PRODUCTS
    return not (dear and rows.X.is_filled) or bool(rows.known[0]) or rows.shares_moments


def needs_only_moments(problem: Problem) -> bool:
    """Whether a fit would read the rows for little but their moments, if those were known."""
    rows = problem.rows
    if not (problem.family.quadratic and is_tall(rows) and rows.targets <= 64):
        return False
    return problem.is_smooth or rows.columns <= MOST_L1_GRAM_COLUMNS


def plan(problem: Problem, warm: bool = False, hessian_passes: float = 0.3) -> Iterator[Route]:
    """A route is tried only if those before it failed. A sample's Hessian may cost the passes."""
    rows, outputs = problem.rows, problem.family.outputs
    if not problem.is_smooth:
        sampled = (
            not problem.family.quadratic and rows.X.is_filled and rows.work() > LEAST_L1_SAMPLED
        )
        stride = sampling_stride(rows, outputs, L1_HESSIAN_PASSES) if sampled else 1
        method = Method.GRAM_COORDINATE_DESCENT if _on_gram(problem) else Method.COORDINATE_DESCENT
        yield Route(method, stride=stride)
    elif problem.family.quadratic:
        yield from _least_squares(problem)
    else:
        few = 2 * rows.count <= rows.columns and rows.count <= MOST_REDUCED_ROWS
        if few and not warm and _can_fill(rows, 0) and not problem.free.any():
            yield Route(Method.ROW_PRODUCTS, "columns outnumber rows")
        stride = sampling_stride(rows, outputs, hessian_passes)
        if hessian_price(rows, outputs, stride if stride >= 3 else 1) <= FIRST_HESSIAN_BUDGET:
            yield Route(Method.NEWTON, stride=stride)
        else:
            yield Route(Method.PRODUCTS_FIRST, stride=stride)
