"""The normal equations, and a factor of them that is accurate however collinear the columns are."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.rows import Rows
from fastlin.data.summaries import Moments, Spread
from fastlin.linalg.cholesky import Cholesky, independent_columns, plus_diagonal
from fastlin.linalg.tolerances import GRAM_NOISE, LEAST_FLOAT32_RCOND, LEAST_PIVOT, LEAST_RCOND
from fastlin.matrix.dense import Dense
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.basis import Basis, Combinations, Rounding, orthogonalise
from fastlin.solvers.solution import with_intercepts

MOST_GRAM_TARGETS = 64  # with more, their needless products with each other would cost the most
LEAST_EVENNESS = 1e-3  # below this, a Gram matrix may not see the rows that weigh little


@dataclass(slots=True)
class NormalEquations:
    """The second moments of X and y, once the intercept has taken what it can."""

    gram: Floats
    cross: Floats  # a row for each target
    squares: Floats  # of each target
    shift: Floats  # of X and y, for passes
    offset: Floats  # the centre minus the shift
    weight: float
    varies: Array  # for each column of X
    fit_intercept: bool
    spread: Spread

    @staticmethod
    def of_moments(moments: Moments, columns: int, fit_intercept: bool) -> NormalEquations:
        if fit_intercept:
            whole = moments.sums[:, None] * -moments.offset
            whole += moments.gram[:-1, :-1]
            shift, offset, varies = moments.shift, moments.offset, moments.varies
        else:
            shift = offset = np.zeros(len(moments.shift))
            whole = moments.about(shift)[:-1, :-1]
            varies = whole.diagonal() > 0
        parts = whole[:columns, :columns], whole[columns:, :columns], whole.diagonal()[columns:]
        rest = shift, offset, moments.weight, varies[:columns], fit_intercept, moments
        return NormalEquations(parts[0], parts[1], parts[2], *rest)

    @staticmethod
    def of(rows: Rows, fit_intercept: bool) -> NormalEquations:
        columns, targets = rows.columns, rows.targets
        if rows.known[0] or not (targets > MOST_GRAM_TARGETS or rows.shares_moments):
            return NormalEquations.of_moments(rows.moments(), columns, fit_intercept)
        rows.require_finite_targets()
        found = NormalEquations.of_moments(rows.features().moments(), columns, fit_intercept)
        y = rows.derived(lambda block: block.alone().with_features(Dense(block.labelled))).summary()
        found.shift = np.append(found.shift, y.shift * fit_intercept)
        found.offset = np.append(found.offset, y.offset * fit_intercept)
        found.squares = found.weight * y.size(fit_intercept) ** 2
        start = with_intercepts(np.zeros((targets, columns)), found.offset[columns:])
        found.cross = -found.slopes(rows.loss_gradient(SQUARED, found.shift, start)[1])
        return found

    @property
    def centre(self) -> Floats:
        return self.shift + self.offset

    @property
    def lengths(self) -> Floats:
        return np.asarray(np.sqrt(np.abs(self.gram.diagonal())))

    def completed(self, coef: Floats, mean_score: Floats | float = 0.0) -> Floats:
        """The parameters of a pass whose scores are `mean_score` at the centre."""
        return with_intercepts(coef, mean_score - coef @ self.offset[: coef.shape[1]])

    def slopes(self, gradient: Floats) -> Floats:
        """A pass's gradient in the coefficients, with the intercept kept at its best."""
        return gradient[:, :-1] - gradient[:, -1:] * self.offset[: gradient.shape[1] - 1]


@dataclass(slots=True)
class GramFactor:
    """Of gram + diag(l2): a Cholesky factor of the kept columns, and a basis if that is not all."""

    equations: NormalEquations
    l2: Floats
    kept: Array | slice
    cholesky: Cholesky
    basis: Basis | None = None

    @property
    def rcond(self) -> float:
        return min(self.cholesky.rcond, self.basis.rcond) if self.basis else self.cholesky.rcond

    def solve(self, slopes: Floats, mean_score: Floats | float = 0.0) -> Floats:
        """The minimum-norm parameters with gram @ coef = slopes."""
        if type(self.kept) is slice:
            return self.equations.completed(self.cholesky.solve(slopes), mean_score)
        coef = np.zeros(slopes.shape)
        coef[:, self.kept] = self.cholesky.solve(slopes[:, self.kept])
        if not (basis := self.basis):
            return self.equations.completed(coef, mean_score)
        coef += slopes @ basis.mixed[:, :-1].T @ basis.mixed[:, :-1]
        return basis.minimum_norm(self.equations.completed(coef, mean_score), basis.shift)

    def step(self, gradient: Floats) -> Floats:
        """Newton's step for a pass's gradient, which includes the penalty."""
        equations = self.equations
        mean_error = gradient[:, -1] * (equations.fit_intercept / equations.weight)
        return self.solve(equations.slopes(gradient), mean_error)

    def whitened(self, slopes: Floats) -> Floats:
        """slopes @ inverse(R)"""
        own = self.cholesky.whitened(slopes[:, self.kept])
        return np.hstack((own, slopes @ self.basis.mixed[:, :-1].T)) if self.basis else own

    def root(self) -> Floats:
        """R, with a row for each independent column and R.T @ R = the factored matrix."""
        own = self.cholesky.root()
        if not (basis := self.basis):
            root = np.zeros((len(own), len(self.l2)))
            root[:, self.kept] = own
            return root
        root = basis.coordinates(basis.shift)[:-1, :-1]
        root[: len(own)] = own @ root[: len(own)]
        return root


def _exact_by_structure(rows: Rows, equations: NormalEquations, suspects: Floats) -> Array:
    """Levels are exactly 0 or 1, so a whole-number combination of them cannot be merely tiny."""
    whole = np.round(suspects[:, :-1]) * (rows.X.categories() >= 0)
    size = equations.lengths
    smallest = np.where(whole != 0, size, np.inf).min(axis=1)
    close = (np.abs(suspects[:, :-1] - whole) * size).max(axis=1) < GRAM_NOISE * smallest
    return np.asarray(close & whole.any(axis=1) & (equations.spread.evenness > LEAST_EVENNESS))


def _with_basis(
    rows: Rows, plain: GramFactor, metric: Floats, rounding: Rounding, pivot: float
) -> GramFactor:
    equations, l2, columns = plain.equations, plain.l2, rows.columns
    used = np.arange(columns)[plain.kept]
    matrix = plus_diagonal(equations.gram[np.ix_(used, used)], l2[used])
    size = np.sqrt(np.maximum(matrix.diagonal(), rounding.least[used] ** 2))
    inside, outside = map(np.sort, independent_columns(matrix, size, pivot))
    kept, own = used[inside], used[outside]
    factor = GramFactor(equations, l2, kept, Cholesky.of(matrix[np.ix_(inside, inside)]))
    suspects = equations.completed(np.arange(columns) == own[:, None])
    suspects -= factor.solve(equations.gram[own])
    exact = _exact_by_structure(rows, equations, suspects)
    exact &= ~(np.round(suspects[:, :-1]) * l2).any(axis=1)

    shift, offset = equations.shift[:columns], equations.offset[:columns]
    found = orthogonalise(rows, shift, l2, suspects[~exact], own[~exact], factor.step, rounding)
    null = np.vstack((found.null, np.round(suspects[exact, :-1])))
    found = Combinations(found.mixed, null, np.append(found.own, own[exact]))
    factor.basis = Basis(kept, found, shift, offset, rounding.lengths, metric)
    return factor


def factorise(
    rows: Rows,
    equations: NormalEquations,
    l2: Floats,
    metric: Floats | Callable[[], Floats],
    allowed: Array | None = None,
    least_rcond: float = LEAST_RCOND,
) -> GramFactor:
    """Over the `allowed` columns that vary. It reads the rows only if Cholesky is not enough."""
    wanted = equations.varies if allowed is None else equations.varies & allowed
    kept: Array | slice
    if np.count_nonzero(wanted) == len(wanted):
        kept, matrix = slice(None), plus_diagonal(equations.gram, l2)
    else:
        kept = np.flatnonzero(wanted)
        matrix = plus_diagonal(equations.gram[np.ix_(kept, kept)], l2[kept])
    factor = GramFactor(equations, l2, kept, Cholesky.of(matrix))
    rcond = factor.cholesky.rcond
    if rcond >= LEAST_FLOAT32_RCOND and rcond >= least_rcond:
        return factor

    # Columns far from zero may be collinear but for their rounding, and still have a fair pivot.
    rounding = Rounding(rows, equations.spread.magnitude()[: rows.columns], equations.lengths)

    def blur(errors: Floats) -> float:
        shares = errors[kept] ** 2 / (equations.gram.diagonal() + l2)[kept]
        return 100 * float(shares.max(initial=0.0))

    needed = rcond if rcond >= least_rcond else LEAST_PIVOT
    blurred = blur(rounding.actual) if blur(rounding.most) > needed else 0.0
    if rcond >= max(least_rcond, blurred):
        return factor
    pivot = min(max(blurred, LEAST_PIVOT), 10 * LEAST_FLOAT32_RCOND)
    metric = metric() if callable(metric) else metric
    return _with_basis(rows, factor, metric, rounding, pivot)
