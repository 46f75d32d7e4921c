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


def minimise_quadratic(hessian, gradient, start, l1, low, high):
    """An active set for gradient @ d + d @ hessian @ d / 2 + l1 @ |start + d|, within bounds."""
    point = np.minimum(np.maximum(start, low), high)
    signs = np.array([(v > 0) - (v < 0) for v in point])
    active = ((signs != 0) | (l1 == 0)) & (low < point) & (point < high)
    while True:
        slope = gradient + hessian @ (point - start)
        step = 0 * point
        step[active] = -solve_linear(hessian[np.ix_(active, active)], (slope + l1 * signs)[active])
        stops = [(low[j] if step[j] < 0 else high[j], j) for j in np.flatnonzero(step != 0)]
        stops += [(Decimal(0), j) for j in np.flatnonzero((l1 > 0) & (step * signs < 0))]
        limits = (((kink - point[j]) / step[j], j, kink) for kink, j in stops)
        share, first, kink = min(limits, default=(1, None, None))
        point = point + min(share, 1) * step
        if share < 1:
            point[first], active[first] = kink, False
            continue
        slope = gradient + hessian @ (point - start)
        up = (-slope - np.where(point >= 0, l1, -l1)) * (point < high) * ~active
        down = (slope - np.where(point <= 0, l1, -l1)) * (point > low) * ~active
        excess = np.maximum(up, down)
        if excess[j := excess.argmax()] <= Decimal("1e-150"):
            return point
        leaning = point[j] or up[j] - down[j]
        active[j], signs[j] = True, 1 if leaning > 0 else -1


def x_log(x, of):
    return x * log(of + (x == 0))


def log_link_terms(family, shape, y, scores):
    mean = exp(scores)
    if family == "poisson":
        return mean - y + x_log(y, y) - y * scores, mean - y, mean
    if family == "gamma":
        return y / mean - 1 + scores - log(y), 1 - y / mean, y / mean
    if family == "tweedie":
        a, b = 1 - shape, 2 - shape
        upper, lower = exp(b * scores), y * exp(a * scores)
        return y**b / (a * b) - lower / a + upper / b, upper - lower, b * upper - a * lower
    loss = x_log(y, y) - y * scores - (y + shape) * log((y + shape) / (mean + shape))
    whole = mean + shape
    return loss, shape * (mean - y) / whole, shape * mean * (y + shape) / whole**2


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
    bounds: np.ndarray = None  # the lows and the highs
    shape: float = 0.0  # the power, the size of a negative binomial, or Huber's scale

    def __post_init__(self):
        if self.bounds is None:
            self.bounds = np.tile([[-np.inf], [np.inf]], len(self.l1))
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
        shape = Decimal(self.shape)
        if self.family in ("poisson", "gamma", "tweedie", "negative binomial"):
            loss, slope, curvature = log_link_terms(self.family, shape, y, scores)
            return loss, slope, curvature[:, None]
        if self.family == "shares":
            p, q = 1 / (1 + exp(-scores)), 1 / (1 + exp(scores))
            return x_log(y, y / p) + x_log(1 - y, (1 - y) / q), p - y, (p * q)[:, None]
        if self.family == "huber":  # with an epsilon of 2
            clipped = np.minimum(np.maximum(errors := scores - y, -2 * shape), 2 * shape)
            loss = shape + clipped * (2 * errors - clipped) / shape
            return loss, 2 * clipped / shape, ((clipped == errors) * (2 / shape))[:, None]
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
            ends = np.tile(exactly(np.column_stack([self.bounds, [-np.inf, np.inf]])), outputs)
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
                end = minimise_quadratic(hessian, gradient, point.ravel(), l1, *ends)
                step = end.reshape(point.shape) - point
                if self.family == "gaussian" or abs(self.A @ step.T).max() < Decimal("1e-15"):
                    return (point + step).astype(float)
                while (trial := self._cost(point + step)) > cost:
                    step = step / 2
                point, cost = point + step, trial
        raise AssertionError("the exact solver did not converge")
