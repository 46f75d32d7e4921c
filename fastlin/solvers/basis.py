"""Which columns are independent, and which combinations of them change nothing.

A Gram matrix cannot tell a combination that is zero from one that is 1e-8. So it only names
suspects, and the rows decide. If they clear one, the matrix is factored again by QR.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.design import Design
from fastlin.data.summaries import Moments
from fastlin.solvers.factor import Factor, plus_diagonal
from fastlin_ext.codes import SQUARED

LEAST_RCOND = 1e-11  # refinement still gains four digits a pass at this
ROUNDING = 8 * EPS  # a combination that is this small beside its terms is zero


@dataclass(slots=True)
class Centred:
    """The second moments of [X, y] once the intercept has taken what it can."""

    scatter: Floats
    shift: Floats  # for passes
    offset: Floats  # the centre minus the shift
    weight: float
    varies: Array  # for each column of X
    fit_intercept: bool

    @staticmethod
    def of(moments: Moments, columns: int, fit_intercept: bool) -> "Centred":
        if fit_intercept:
            scatter = moments.gram[:-1, :-1] - moments.sums[:, None] * moments.offset
            shift, offset, varies = moments.shift, moments.offset, moments.deviation > 0
        else:
            shift = offset = np.zeros(len(moments.shift))
            scatter = moments.about(shift)[:-1, :-1]
            varies = scatter.diagonal() > 0
        return Centred(scatter, shift, offset, moments.weight, varies[:columns], fit_intercept)

    def completed(self, coef: Floats, mean_score: Floats | float = 0.0) -> Floats:
        """The parameters of a pass whose scores are `mean_score` at the centre."""
        score = mean_score - coef @ self.offset[: coef.shape[1]]
        return np.concatenate((coef, score[:, None]), axis=1)

    def projected(self, gradient: Floats) -> Floats:
        """A pass's gradient in the coefficients, with the intercept kept at its best."""
        return gradient[:, :-1] - gradient[:, -1:] * self.offset[: gradient.shape[1] - 1]


@dataclass(slots=True)
class Basis:
    kept: Array | slice
    factor: Factor  # of the kept columns' scatter plus penalty
    ties: Floats | None = None  # a row for each combination that changes no score
    by_qr: bool = False

    def solve(self, rows: Floats) -> Floats:
        """The solution that uses the kept columns alone."""
        if type(self.kept) is slice:
            return self.factor.solve(rows)
        solved = np.zeros(rows.shape)
        solved[:, self.kept] = self.factor.solve(rows[:, self.kept])
        return solved

    def root(self, scale: Floats) -> Floats:
        """R with R.T @ R = the factored matrix, over all the columns, divided by `scale`."""
        root = np.zeros((len(self.factor.size), len(scale)))
        root[:, self.kept] = self.factor.root()
        if self.ties is not None:
            own = self.ties.copy()
            own[:, self.kept] = 0.0
            root -= root @ self.ties.T @ own
        return root / scale

    def shortest(self, coef: Floats, metric: Floats) -> Floats:
        """Of the coefficients that tie with `coef`, those with the least |coef * metric|."""
        if self.ties is None:
            return coef
        # Householder QR keeps rows of very different sizes accurate if the largest come first.
        directions = (self.ties * metric).T
        directions /= np.abs(directions).max(axis=0)
        order = np.argsort(-np.abs(directions).max(axis=1), kind="stable")
        q, r, pivots = scipy.linalg.qr(directions[order], mode="economic", pivoting=True)
        amounts = scipy.linalg.solve_triangular(r, q.T @ (coef * metric)[:, order].T)
        return np.asarray(coef - amounts.T @ directions.T[pivots] / metric)


def _ties(factor: Factor, kept: Array, rest: Array, made_of: Floats, columns: int) -> Floats:
    """Each of the `rest` columns minus what it is `made_of`."""
    # Noise in a tie would couple it to unrelated columns, which may be in far smaller units.
    shares = np.abs(made_of) * factor.size
    noise = 16 * EPS / np.sqrt(max(factor.rcond, 1e-16)) * shares.max(axis=1, initial=0.0)
    ties = np.zeros((len(rest), columns))
    ties[:, kept] = np.where(shares > noise[:, None], -made_of, 0.0)
    ties[np.arange(len(rest)), rest] = 1.0
    return ties


def _magnitudes(centred: Centred, columns: int) -> Floats:
    """Each column's length before centring, which is what its rounding errors scale with."""
    means = (centred.shift + centred.offset)[:columns]
    return np.sqrt(centred.scatter.diagonal()[:columns] + centred.weight * means * means)


def _by_pivoting(design: Design, centred: Centred, l2: Floats, used: Array) -> Basis | None:
    columns = design.columns
    matrix = plus_diagonal(centred.scatter[np.ix_(used, used)], l2[used])
    size = np.sqrt(matrix.diagonal())
    _, pivots, rank, _ = lapack.dpstrf(matrix / size / size[:, None], tol=100 * LEAST_RCOND)
    inside, outside = np.sort(pivots[:rank] - 1), np.sort(pivots[rank:] - 1)
    factor = Factor.of(matrix[np.ix_(inside, inside)])
    kept, rest = used[inside], used[outside]
    if factor.rcond < LEAST_RCOND or not len(rest):
        return None
    made_of = factor.solve(matrix[np.ix_(outside, inside)])
    suspects = _ties(factor, kept, rest, made_of, columns)
    gradient = design.with_targets(None).loss_gradient(SQUARED, centred.shift, centred.completed(suspects))[1]
    pull = centred.projected(gradient) + l2 * suspects
    correction = factor.solve(pull[:, kept])
    left = (suspects * pull).sum(axis=1) - (correction * pull[:, kept]).sum(axis=1)
    if (left > (ROUNDING * np.abs(suspects) @ _magnitudes(centred, columns)) ** 2).any():
        return None
    return Basis(kept, factor, _ties(factor, kept, rest, correction - suspects[:, kept], columns))


def _by_qr(design: Design, centred: Centred, l2: Floats, used: Array) -> Basis:
    columns = design.columns
    triangle = design.with_targets(None).triangle(centred.shift[:columns])
    body = triangle[:, used]
    if centred.fit_intercept:
        body = np.linalg.qr(triangle[:, np.r_[columns, used]], mode="r")[1:, 1:]
    magnitudes = np.sqrt(_magnitudes(centred, columns) ** 2 + l2)[used]
    stacked = np.vstack((body, np.diag(np.sqrt(l2[used])))) / magnitudes
    upper, pivots = scipy.linalg.qr(stacked, mode="r", pivoting=True)
    rank = int(np.count_nonzero(np.abs(upper.diagonal()) > ROUNDING * np.sqrt(len(used))))
    upper = upper[:rank] * magnitudes[pivots]
    size = np.linalg.norm(upper[:, :rank], axis=0)
    scaled = np.asfortranarray(upper[:, :rank] / size)
    factor = Factor(scaled, size, float(np.linalg.cond(scaled)) ** -2 if rank else 1.0)
    kept, rest = used[pivots[:rank]], used[pivots[rank:]]
    if not len(rest):
        return Basis(kept, factor, by_qr=True)
    made_of = scipy.linalg.solve_triangular(scaled, upper[:, rank:]).T / size
    return Basis(kept, factor, _ties(factor, kept, rest, made_of, columns), by_qr=True)


def find_basis(design: Design, centred: Centred, l2: Floats, allowed: Array | None = None) -> Basis:
    """Factor scatter + diag(l2) over the `allowed` columns that vary, the cheapest way that works."""
    wanted = centred.varies if allowed is None else centred.varies & allowed
    if wanted.all():
        kept: Array | slice = slice(0, design.columns)
        factor = Factor.of(plus_diagonal(centred.scatter[kept, kept], l2))
    else:
        kept = np.flatnonzero(wanted)
        factor = Factor.of(plus_diagonal(centred.scatter[np.ix_(kept, kept)], l2[kept]))
    if factor.rcond >= LEAST_RCOND:
        return Basis(kept, factor)
    used = np.flatnonzero(wanted)
    return _by_pivoting(design, centred, l2, used) or _by_qr(design, centred, l2, used)


def tie_metric(l2: Floats, scale: Floats) -> Floats:
    """What "shortest" is measured in. Penalised columns tie only if the penalty is negligible."""
    return np.sqrt(l2 / l2.max()) if l2.all() else scale
