"""Which columns are independent, and which combinations of them change nothing.

A Gram matrix cannot tell a combination that is zero from one that is 1e-8. So it only names
suspects, and the rows decide. If they clear one, the matrix is factored again by QR.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from fastlin.arrays import EPS, Array, Floats
from fastlin.data.rows import Rows
from fastlin.data.summaries import Moments, Spread
from fastlin.solvers.factor import Factor, plus_diagonal
from fastlin.solvers.problem import with_intercepts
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
    spread: Spread

    @staticmethod
    def of(moments: Moments, columns: int, fit_intercept: bool) -> "Centred":
        if fit_intercept:
            scatter = moments.sums[:, None] * -moments.offset
            scatter += moments.gram[:-1, :-1]
            shift, offset, varies = moments.shift, moments.offset, moments.varies
        else:
            shift = offset = np.zeros(len(moments.shift))
            scatter = moments.about(shift)[:-1, :-1].copy()
            varies = scatter.diagonal() > 0
        varies = varies[:columns]
        return Centred(scatter, shift, offset, moments.weight, varies, fit_intercept, moments)

    @property
    def centre(self) -> Floats:
        return self.shift + self.offset

    def completed(self, coef: Floats, mean_score: Floats | float = 0.0) -> Floats:
        """The parameters of a pass whose scores are `mean_score` at the centre."""
        score = mean_score - coef @ self.offset[: coef.shape[1]]
        return with_intercepts(coef, score)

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

    def diagonaliser(self, l2: Floats) -> tuple[Floats, Floats]:
        """Columns in which the factored matrix is I and diag(l2) is diagonal; and that diagonal."""
        turn = np.zeros((len(l2), len(self.factor.size)))
        if not turn.size:
            return turn, np.zeros(0)
        turn[self.kept] = self.factor.inverse_root()
        bends, penalised = np.zeros(turn.shape[1]), l2 > 0
        if penalised.any():
            _, values, rotation = np.linalg.svd(np.sqrt(l2[penalised, None]) * turn[penalised])
            turn, bends[: len(values)] = turn @ rotation.T, values**2
        return turn, bends

    def shortest(self, coef: Floats, metric: Floats) -> Floats:
        """Of the coefficients that tie with `coef`, those with the least |coef * metric|."""
        if self.ties is None:
            return coef
        coef = coef.copy()
        kept = np.zeros(len(metric), bool)
        kept[self.kept] = True
        linked = scipy.sparse.csr_array(self.ties != 0, dtype=np.float64)
        groups = connected_components(linked @ linked.T, directed=False)[1]
        for group in range(groups.max() + 1):
            ties = self.ties[groups == group]
            columns = np.flatnonzero(ties.any(axis=0))
            ties, inside = ties[:, columns], kept[columns]
            # Scores depend on these columns' coefficients through `makes @ coef` alone.
            makes = np.eye(len(columns))[inside] - ties[:, inside].T @ (ties * ~inside)
            solved = least_length(makes / metric[columns], coef[:, columns] @ makes.T)
            coef[:, columns] = solved / metric[columns]
        return coef


def graded_qr(matrix: Floats) -> tuple[Floats, Floats, Array]:
    """Pivoted QR. It keeps rows of very different sizes accurate if the largest come first."""
    order = np.argsort(-np.abs(matrix).max(axis=1, initial=0.0), kind="stable")
    q, r, pivots = scipy.linalg.qr(matrix[order], mode="economic", pivoting=True)
    return np.asarray(q[np.argsort(order)]), np.asarray(r), pivots


def least_length(matrix: Floats, goals: Floats) -> Floats:
    """The shortest rows x with x @ matrix.T = goals."""
    if not len(matrix):
        return np.zeros((len(goals), matrix.shape[1]))
    q, r, pivots = graded_qr(matrix.T)
    return np.asarray((q @ scipy.linalg.solve_triangular(r, goals.T[pivots], trans="T")).T)


def _magnitudes(centred: Centred, columns: int) -> Floats:
    """Each column's length before centring, which is what its rounding errors scale with."""
    means = centred.centre[:columns]
    own = centred.spread.blur**2 * centred.scatter.diagonal()[:columns]
    return np.asarray(np.sqrt(own + centred.spread.evenness * centred.weight * means * means))


def _rounding(centred: Centred, ties: Floats) -> Floats:
    """For each combination of columns, the length below which it is zero."""
    return np.asarray(ROUNDING * np.abs(ties) @ _magnitudes(centred, ties.shape[1]))


def _suspects(kept: Array, rest: Array, made_of: Floats, columns: int) -> Floats:
    """Each of the `rest` columns minus what it is `made_of`."""
    ties = np.zeros((len(rest), columns))
    ties[:, kept] = -made_of
    ties[np.arange(len(rest)), rest] = 1.0
    return ties


def _with_ties(design: Rows, centred: Centred, l2: Floats, basis: Basis, ties: Floats) -> Basis:
    """Clear the ties of noise, which would link them to columns in far smaller units."""
    kept, factor = basis.kept, basis.factor
    noise = _rounding(centred, ties)[:, None] / factor.size
    for _ in range(3):
        size = np.abs(ties[:, kept])
        doubtful = ((size > noise) & (size < 100 * noise / np.sqrt(factor.rcond))).any(axis=1)
        doubtful |= factor.rcond < 1e-6
        if not doubtful.any():
            break
        point = centred.completed(ties[doubtful])
        gradient = design.without_targets().precise_gradient(centred.shift[: design.columns], point)
        ties[doubtful] -= basis.solve(centred.projected(gradient) + l2 * ties[doubtful])
    ties[:, kept] *= np.abs(ties[:, kept]) > noise
    return replace(basis, ties=ties)


def _by_pivoting(design: Rows, centred: Centred, l2: Floats, used: Array) -> Basis | None:
    matrix = plus_diagonal(centred.scatter[np.ix_(used, used)], l2[used])
    size = np.sqrt(matrix.diagonal())
    _, pivots, rank, _ = lapack.dpstrf(matrix / size / size[:, None], tol=100 * LEAST_RCOND)
    inside, outside = np.sort(pivots[:rank] - 1), np.sort(pivots[rank:] - 1)
    basis = Basis(used[inside], Factor.of(matrix[np.ix_(inside, inside)]))
    if basis.factor.rcond < LEAST_RCOND or not len(outside):
        return None
    made_of = basis.factor.solve(matrix[np.ix_(outside, inside)])
    ties = _suspects(used[inside], used[outside], made_of, design.columns)
    # Levels are exactly 0 or 1, so a whole-number combination of them cannot be merely tiny.
    whole = np.round(ties) * design.X.indicators()
    levels = size[np.abs(whole[:, used]).sum(axis=0) > 0]
    exact = len(levels) and np.abs((ties - whole)[:, used] * size).max() < 1e-9 * levels.min()
    if exact and centred.spread.evenness > 1e-3 and not (whole * l2).any():
        return replace(basis, ties=whole)
    gradient = design.without_targets().loss_gradient(
        SQUARED, centred.shift, centred.completed(ties)
    )[1]
    pull = centred.projected(gradient) + l2 * ties
    ties -= basis.solve(pull)
    if ((ties * pull).sum(axis=1) > _rounding(centred, ties) ** 2).any():
        return None
    return _with_ties(design, centred, l2, basis, ties)


def _by_qr(design: Rows, centred: Centred, l2: Floats, used: Array) -> Basis:
    columns = design.columns
    triangle = design.without_targets().triangle(centred.shift[:columns])
    body = triangle[:, used]
    if centred.fit_intercept:
        body = np.asarray(np.linalg.qr(triangle[:, np.r_[columns, used]], mode="r"))[1:, 1:]
    magnitudes = np.sqrt(_magnitudes(centred, columns) ** 2 + l2)[used]
    stacked = np.vstack((body, np.diag(np.sqrt(l2[used])))) / magnitudes
    upper, pivots = scipy.linalg.qr(stacked, mode="r", pivoting=True)
    rank = int(np.count_nonzero(np.abs(upper.diagonal()) > ROUNDING * np.sqrt(len(used))))
    upper = upper[:rank] * magnitudes[pivots]
    size = np.linalg.norm(upper[:, :rank], axis=0)
    scaled = np.asfortranarray(upper[:, :rank] / size)
    factor = Factor(scaled, size, float(np.linalg.cond(scaled)) ** -2 if rank else 1.0)
    kept, rest = used[pivots[:rank]], used[pivots[rank:]]
    basis = Basis(kept, factor, by_qr=True)
    if not len(rest):
        return basis
    made_of = scipy.linalg.solve_triangular(scaled, upper[:, rank:]).T / size
    return _with_ties(design, centred, l2, basis, _suspects(kept, rest, made_of, columns))


def find_basis(design: Rows, centred: Centred, l2: Floats, allowed: Array | None = None) -> Basis:
    """Factor scatter + diag(l2) over the `allowed` columns that vary, as cheaply as works."""
    wanted = centred.varies if allowed is None else centred.varies & allowed
    if np.count_nonzero(wanted) == len(wanted):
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
