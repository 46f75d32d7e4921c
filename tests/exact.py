"""The optimum of a small problem in 200-digit arithmetic, by an algorithm of its own.

Of many solutions it finds the minimum-norm one, through a ridge far too faint to matter otherwise.
"""

import decimal
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

CONTEXT = decimal.Context(prec=200, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)
FAINT = Decimal("1e-70")
exactly = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])
exp = np.vectorize(lambda value: min(value, Decimal(10**6)).exp(), otypes=[object])
log = np.vectorize(Decimal.ln, otypes=[object])


def solve_linear(matrix, right):
    system = np.column_stack([matrix, right])
    for j in range(len(right)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1]


def minimise_quadratic(hessian, gradient, start, l1, positive):
    """Feature-sign search: gradient @ d + d @ hessian @ d / 2 + l1 @ |start + d|."""
    point, signed = start.copy(), (l1 > 0) | positive
    signs = np.array([(v > 0) - (v < 0) for v in point])
    active = (signs != 0) | ~signed
    while True:
        slope = gradient + hessian @ (point - start)
        step = 0 * point
        step[active] = -solve_linear(hessian[np.ix_(active, active)], (slope + l1 * signs)[active])
        falling = np.flatnonzero(signed & (step * signs < 0))
        share, first = min(((-point[j] / step[j], j) for j in falling), default=(1, None))
        point = point + min(share, 1) * step
        if share < 1:
            point[first], signs[first], active[first] = Decimal(0), 0, False
            continue
        slope = gradient + hessian @ (point - start)
        excess = (np.where(positive, -slope, abs(slope)) - l1) * ~active
        if excess.max() <= Decimal("1e-150"):
            return point
        j = excess.argmax()
        active[j], signs[j] = True, -1 if slope[j] > 0 else 1


@dataclass
class Exact:
    """Parameters have a row for each output: the coefficients, then the intercept."""

    family: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    l1: np.ndarray
    l2: np.ndarray
    metric: np.ndarray
    fit_intercept: bool
    positive: bool

    def __post_init__(self):
        self.A = exactly(np.column_stack([self.X, np.full(len(self.X), self.fit_intercept)]))
        self.w, self.base = exactly(self.weights)[:, None], exactly(self.offset)[:, None]
        self.L1, self.L2 = (exactly(np.append(part, 0)) for part in (self.l1, self.l2))
        self.ridge = (
            exactly(np.append(self.metric, 1e-14 * self.metric.min()) / self.metric.max()) ** 2
        )

    def _terms(self, parameters):
        """Each row's loss, its derivatives, and its Hessian in the scores."""
        scores, outputs = self.A @ parameters.T + self.base, len(parameters)
        if self.family == "multinomial":
            scores = scores - scores.max(axis=1)[:, None]
            odds, own = exp(scores), np.eye(outputs, dtype=int)[self.y]
            p = odds / odds.sum(axis=1)[:, None]
            curvature = p[:, :, None] * (np.eye(outputs, dtype=int) - p[:, None, :])
            return (
                log(odds.sum(axis=1))[:, None] - (scores * own).sum(axis=1)[:, None],
                p - own,
                curvature,
            )
        y = exactly(self.y)[:, None]
        if self.family == "gaussian":
            return (scores - y) ** 2 / 2, scores - y, (0 * scores + 1)[:, None]
        if self.family == "poisson":
            mean = exp(scores)
            return mean - y + y * (log(y + (y == 0)) - scores), mean - y, mean[:, None]
        wrong = scores * (1 - 2 * y)
        odds = exp(-abs(wrong))
        p = np.where(wrong > 0, 1, odds) / (1 + odds)
        return (
            np.maximum(wrong, 0) + log(1 + odds),
            p * (1 - 2 * y),
            (odds / (1 + odds) ** 2)[:, None],
        )

    def _cost(self, parameters):
        penalty = abs(parameters) * self.L1 + parameters**2 * (self.L2 + FAINT * self.ridge) / 2
        return (self.w * self._terms(parameters)[0]).sum() + penalty.sum()

    def pivots(self, rows):
        """Those of the rows' Gram matrix that are not zero, over its diagonal."""
        with decimal.localcontext(CONTEXT):
            gram, found = self.A[rows].T @ self.A[rows], []
            size = gram.diagonal() + FAINT**2
            while (shares := gram.diagonal() / size).max() > FAINT:
                j = shares.argmax()
                found.append(float(shares[j]))
                gram = gram - np.outer(gram[j], gram[j] / gram[j, j])
            return found

    def cost(self, parameters):
        with decimal.localcontext(CONTEXT):
            return float(self._cost(exactly(parameters)))

    def curvatures(self, parameters):
        with decimal.localcontext(CONTEXT):
            return self._terms(exactly(parameters))[2].astype(float) * self.weights[:, None, None]

    def optimum(self, start):
        with decimal.localcontext(CONTEXT):
            point, outputs = exactly(start), len(start)
            l2, l1 = np.tile(self.L2 + FAINT * self.ridge, outputs), np.tile(self.L1, outputs)
            positive = np.tile(np.arange(point.shape[1]) < len(self.l1), outputs) & self.positive
            cost = self._cost(point)
            for _ in range(400):
                _, derivatives, curvature = self._terms(point)
                gradient = ((self.w * derivatives).T @ self.A).ravel() + l2 * point.ravel()
                hessian = np.diag(l2) + np.block(
                    [
                        [
                            self.A.T @ (self.w * curvature[:, a, b, None] * self.A)
                            for b in range(outputs)
                        ]
                        for a in range(outputs)
                    ]
                )
                end = minimise_quadratic(hessian, gradient, point.ravel(), l1, positive)
                step = end.reshape(point.shape) - point
                if self.family == "gaussian" or abs(self.A @ step.T).max() < Decimal("1e-15"):
                    return (point + step).astype(float)
                while (trial := self._cost(point + step)) > cost:
                    step = step / 2
                point, cost = point + step, trial
        raise AssertionError("the exact solver did not converge")
