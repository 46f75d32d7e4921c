"""Every route, forced on small awkward problems, against 200-digit arithmetic.

A route may decline a problem, or fail its certificate, but a certificate is never wrong and the
plan ends in one wherever float64 can hold the answer.

FASTLIN_ROUTE_CASES sets how many problems each test draws.
"""

import functools
import itertools
import os
from collections import Counter

import numpy as np
import pytest
from scipy import sparse

from fastlin.data.intake.scipy_input import read_sparse
from fastlin.data.memory import MemoryRows
from fastlin.families.binomial import Binomial
from fastlin.families.categorical import categorical
from fastlin.families.gaussian import Gaussian
from fastlin.families.huber import Huber
from fastlin.families.negative_binomial import NegativeBinomial
from fastlin.families.tweedie import GAMMA, POISSON, Tweedie
from fastlin.linalg.bounds import Bounds
from fastlin.matrix.dense import Dense
from fastlin.matrix.sparse import Sparse
from fastlin.solvers.plan import Method, Route
from fastlin.solvers.problem import Limits, Penalty, Problem
from fastlin.solvers.solution import Coefficients
from fastlin.solvers.solve import NoRouteError, solve_as_given
from tests.exact import Exact

CASES = int(os.environ.get("FASTLIN_ROUTE_CASES", 20))
FAMILIES = ["gaussian", "binomial", "multinomial", "poisson"]
FAMILIES += ["gamma", "tweedie", "negative binomial", "shares", "huber"]
PENALTIES = {"none": 0.0, "l2": 0.0, "l1": 1.0, "both": 0.5}
ITERATIVE = Method.CONJUGATE_GRADIENTS, Method.PRODUCTS_FIRST
LEVELS = 3
# Each with the number that shapes its loss.
REGRESSIONS = {
    "gaussian": (Gaussian(), 0),
    "poisson": (POISSON, 0),
    "gamma": (GAMMA, 0),
    "tweedie": (Tweedie(1.25), 1.25),
    "negative binomial": (NegativeBinomial(0.5), 2),
    "shares": (Binomial(), 0),
    "huber": (Huber(2.0, 0.75), 0.75),
}


def numbers(rng, *shape):
    """With 30 bits, so that sums of them are exact, and float32 could not hold them."""
    return np.round(rng.normal(size=shape) * 2.0**28) / 2.0**28


def near_dependence(rng, X):
    j, k = rng.choice(X.shape[1], 2, replace=False)
    X[:, k] = (
        X[:, j]
        + X[:, k] * 10.0 ** -rng.integers(3, 10) * np.abs(X[:, j]).max() / np.abs(X[:, k]).max()
    )
    return X


def timestamps(rng, X):
    start = 1.7e9 + np.round(3e7 * rng.random(len(X)))
    return np.column_stack([start, start + np.round(60 * np.abs(X[:, 0])), X[:, 2:]])


def huge_units(rng, X):
    return X * 2.0 ** rng.integers(-25, 25, X.shape[1])


def giant_value(rng, X):
    j = rng.integers(X.shape[1])
    X[0, j] = np.abs(X[:, j]).max() * 10.0 ** rng.integers(4, 13)
    return X


def duplicates(rng, X):
    return np.column_stack([X, X[:, rng.integers(X.shape[1])] * rng.choice([1, 1, -1, 4])])


def mostly_zero(rng, X):
    return X * (np.arange(len(X)) % 3 == 0)[:, None]


AWKWARD = [timestamps, near_dependence, mostly_zero, giant_value, huge_units, duplicates]


def stored(rng, X, levels):
    """The columns of X and then those of the levels, in any storage."""
    whole = np.column_stack([X, np.eye(LEVELS)[levels]]) if levels is not None else X
    kind = rng.integers(4)
    if kind == 3 and levels is not None:
        count, width = X.shape
        categories = np.r_[np.full(width, -1), np.zeros(LEVELS, int)]
        rows = np.arange(count + 1), (width + levels).astype(np.int32), None, width + LEVELS
        return whole, Sparse(*rows, Dense(X), np.arange(width), categories)
    if kind >= 2:
        return whole, read_sparse(sparse.csr_array(whole), for_fit=True)
    return whole, Dense(whole.copy("CF"[kind]))


def boxes(rng, X):
    """Signs, limits on either side of zero, and ranges that leave it out."""
    kinds = [(0, np.inf), (-np.inf, 0), (-0.3, 0.2), (-np.inf, 0.1), (0.1, 0.5), (-np.inf, np.inf)]
    ends = np.array(kinds)[rng.integers(len(kinds), size=X.shape[1])].T
    return np.ascontiguousarray(ends / np.maximum(np.abs(X).max(axis=0), 1e-30))


def attempt(family, penalty, seed):
    """A problem, the same for exact arithmetic, and a start."""
    rng = np.random.default_rng([*seed, FAMILIES.index(family), list(PENALTIES).index(penalty)])
    wide = rng.random() < 0.2 and (family == "gaussian" or penalty != "none")
    count, width = (5, 7) if wide else (rng.integers(12, 25), rng.integers(3, 5))
    X = plain = numbers(rng, count, width)
    for change in AWKWARD:
        X = change(rng, X.copy()) if rng.random() < 0.3 else X
    levels = rng.permutation(count) % LEVELS if rng.random() < 0.4 else None
    scores = plain[:, :3] @ rng.normal(size=(3, 3))
    classes = {"binomial": 2, "multinomial": 3}.get(family, 0)
    weights = rng.choice([0, 0.5, 1, 3, 100], count) if rng.random() < 0.3 else np.ones(count)
    weights[:4] = np.maximum(weights[:4], 1)
    y = scores[:, 0] + rng.normal(size=count) + rng.choice([0, 1e4])
    offset = np.zeros(count)
    if family in ("poisson", "gamma", "tweedie", "negative binomial"):
        offset = rng.normal(size=count) * rng.integers(2)
        y = rng.poisson(np.exp(scores[:, 0] / 2 + offset + rng.choice([0, 0, 12]))) * 1.0
        # Zeros could be separated, which only a penalty on every column rules out.
        y[1:] += penalty == "none" or not wide
        y[1] += 1
        if family in ("gamma", "tweedie"):
            y = (y + (family == "gamma")) * rng.gamma(3, 10.0 ** rng.choice([-6, 0, 4]), count)
    if family == "shares":
        y = (rng.binomial(8, 1 / (1 + np.exp(-scores[:, 0]))) + 1) / 10
        y[0], offset = rng.integers(2), rng.normal(size=count) * rng.integers(2)
    if classes:
        y = (scores + rng.gumbel(size=scores.shape))[:, :classes].argmax(axis=1)
        y[1 : 1 + classes] = np.arange(classes)
        if not wide:  # every row but the first has every label, so nothing separates them
            again = np.r_[np.arange(count), np.tile(np.arange(1, count), classes - 1)]
            turns = np.repeat(np.arange(classes), [count] + [count - 1] * (classes - 1))
            X, y, offset = X[again], (y[again] + turns) % classes, offset[again]
            weights, levels = (
                weights[again] / (1 + 7 * (turns > 0)),
                None if levels is None else levels[again],
            )
    whole, matrix = stored(rng, X, levels)

    strength = (
        0.0
        if penalty == "none"
        else 10.0 ** rng.choice([-10, -3, -1, 0] if family == "gaussian" or not wide else [-2, 0])
    )
    factors = (
        rng.choice([0.0, 1, 1, 8], whole.shape[1]) if rng.random() < 0.2 and not wide else None
    )
    scaling = rng.choice([None, None, "zscore", "max"])
    own = np.uint8 if classes else np.float64
    rows = MemoryRows(matrix, y.astype(own)[:, None], None if (weights == 1).all() else weights)
    rows.offset = offset if offset.any() else None
    kind, shape = (categorical(np.arange(classes)), 0) if classes else REGRESSIONS[family]
    positive, intercept = family == "gaussian" and rng.random() < 0.2, bool(rng.random() < 0.85)
    ends = np.array([[0.0 if positive else -np.inf], [np.inf]]).repeat(whole.shape[1], axis=1)
    if len(seed) > 2:
        ends = boxes(np.random.default_rng(seed), whole)
    bounds = Bounds(ends) if np.isfinite(ends).any() else None
    problem = Problem(
        rows, kind, Penalty(strength, PENALTIES[penalty], factors, scaling), intercept, bounds
    )

    seen = whole[weights > 0]
    deviations = np.sqrt(np.cov(whole.T, aweights=weights, ddof=0).diagonal()) * (
        np.ptp(seen, axis=0) > 0
    )
    scale = {None: np.ones(whole.shape[1]), "zscore": deviations, "max": np.abs(seen).max(axis=0)}[
        scaling
    ]
    scale = np.where(scale > 0, scale, 1.0)
    each = strength * (1.0 if factors is None else factors)
    l1, l2 = each * PENALTIES[penalty] * scale, each * (1 - PENALTIES[penalty]) * scale**2
    exact = Exact(family, whole, y, weights, offset, l1, l2, scale, intercept, ends, shape)
    shape = problem.family.outputs, whole.shape[1]
    start = Coefficients(
        rng.normal(size=shape) / rng.choice([1, 10 * np.abs(whole).max()]), np.zeros(shape[0])
    )
    return problem, exact, start if rng.random() < 0.3 else None


@functools.cache
def fair_seed(family, penalty, seed):
    """Columns that are collinear only to rounding have no one right answer, and a first row that
    alone has some direction may be separated. A negative seed gives bounds."""
    for turn in itertools.count():
        drawn = (seed, turn) if seed >= 0 else (-seed, turn, 1)
        exact = attempt(family, penalty, drawn)[1]
        pivots = exact.pivots(exact.weights > 0)
        others = exact.pivots((exact.weights > 0) & (np.arange(len(exact.y)) > 0))
        alone = family != "gaussian" and len(exact.y) > 5
        alone = alone and (len(others) < len(pivots) or min(others) < 1e-26)
        if min(pivots) > 1e-26 and not alone:
            return drawn


def draw(family, penalty, seed):
    return attempt(family, penalty, fair_seed(family, penalty, seed))


def routes_for(problem):
    quadratic, free = problem.family.quadratic, problem.free
    if not problem.is_smooth:
        methods = [Method.COORDINATE_DESCENT] + [Method.GRAM_COORDINATE_DESCENT] * quadratic
    elif quadratic:
        methods = [
            Method.NORMAL_EQUATIONS,
            Method.FLOAT32_NORMAL_EQUATIONS,
            Method.CONJUGATE_GRADIENTS,
        ]
    else:
        methods = [Method.NEWTON, Method.PRODUCTS_FIRST, Method.CONJUGATE_GRADIENTS]
    routes = [*map(Route, methods), Route(methods[0], precise=True)]
    if problem.is_smooth and problem.rows.columns >= problem.rows.count:
        routes += [Route(Method.ROW_PRODUCTS)] * bool(free.all() or not free.any())
        routes += [Route(Method.ROW_QR)] * quadratic
    if not quadratic and problem.rows.count >= 24:
        routes.append(Route(methods[0], stride=3))
    return routes


def flat(solution):
    return np.column_stack([solution.coefficients.coef, solution.coefficients.intercept])


def largest_effect(change, exact, best):
    """The most that a column's `change` moves a margin. One that is past all doubt has no say."""
    curved, unit = np.abs(exact.curvatures(best)) > 1e-10, np.eye(len(best))
    largest = 0.0
    for a, b in list(itertools.combinations(range(len(best)), 2)) or [(0, 0)]:
        if len(X := exact.X[curved[:, a, b]]):
            size = np.ptp(X, axis=0) if exact.fit_intercept else np.abs(X).max(axis=0)
            along = (unit[a] - (a != b) * unit[b]) @ change[:, :-1]
            largest = max(largest, np.abs(along * size).max())
    return largest


def faults(solution, exact, best, least, allowed=1e-5):
    """What is wrong with a solution. A coefficient may be off by the `allowed` share."""
    found, X = flat(solution), exact.X[exact.weights > 0]
    terms = (np.abs(X) @ np.abs(best[:, :-1]).T + np.abs(best[:, -1])).max(axis=1)
    # Rounding each coefficient to float64 moves every score by a share of its terms.
    blur = 1e-12 * terms if exact.family == "gaussian" else np.minimum(1e-14 * terms, 1e-2)
    floor = exact.weights[exact.weights > 0] @ blur**2 + 1e-24
    floor += 1e-6 * least * is_beyond_float64(exact, best)
    by_tol = 1e-12 * np.abs(exact.curvatures(best)).sum() * (exact.family != "gaussian")
    excess = exact.cost(found) - least
    if ((found[:, :-1] < exact.bounds[0]) | (found[:, :-1] > exact.bounds[1])).any():
        yield "a coefficient is out of its bounds"
    if excess > 1e-9 * least + by_tol + floor:
        yield f"the cost is {excess:.1e} above {least:.1e}"
    elif exact.l1.any() and excess > 2 * solution.certificate.gap + 1e-13 * least + floor:
        yield f"the gap is {solution.certificate.gap:.1e}, but the excess is {excess:.1e}"
    change = (found - best) * (np.abs(found - best) > 1e-8 * np.abs(best))
    error = largest_effect(change, exact, best) / max(largest_effect(best, exact, best), 1.0)
    # An L1 penalty can leave solutions whose costs differ by less than their rounding.
    boxed = (np.isfinite(exact.bounds) & (exact.bounds != 0)).any()
    tied = (boxed or exact.family == "huber") and excess < 1e-13 * least + floor
    if (
        error > allowed
        and not tied
        and not (
            exact.l1.any() and excess < 1e-13 * least and is_short(found, exact, best, solution)
        )
    ):
        yield f"a coefficient is off by {error:.1e}"


def is_short(found, exact, best, solution):
    lengths = [np.linalg.norm(one[:, :-1] * exact.metric) for one in (found, best)]
    return lengths[0] <= lengths[1] * (1 + 1e-9) or not solution.certificate.holds


def is_beyond_float64(exact, best):
    """Whether rounding the optimum's coefficients would move a score by more than `tol`."""
    terms = np.abs(exact.X) @ np.abs(best[:, :-1]).T
    return exact.family != "gaussian" and terms.max() * 2.0**-52 > 1e-6


def is_saturated(exact, best):
    """Whether some row is fitted so well that the cost cannot show its loss."""
    return np.abs(exact.curvatures(best))[exact.weights > 0].min() < 1e-13


@functools.cache
def reference(family, penalty, seed):
    problem, exact, _ = draw(family, penalty, seed)
    best = exact.optimum(flat(solve_as_given(problem, Limits(), None)))
    return best, exact.cost(best)


def check(family, penalty, seed, tally):
    limits = Limits(1e-10, 1000) if family == "gaussian" else Limits(1e-6, 100)
    for route in [None, *routes_for(draw(family, penalty, seed)[0])]:
        problem, exact, start = draw(family, penalty, seed)
        name = "plan" if route is None else f"{route.method.name} {route.precise} {route.stride}"
        try:
            solution = solve_as_given(problem, limits, start, route and [route])
        except NoRouteError:
            tally["declined"] += 1
            continue
        tally[name] += solution.certificate.holds
        if not (solution.certificate.holds or route is None):
            continue
        best, least = reference(family, penalty, seed)
        allowed = 1e-4 if route and route.method in ITERATIVE else 1e-5
        if not solution.certificate.holds:
            tally["plan"] += 1
            tally["warned"] += 1
            if not (is_beyond_float64(exact, best) or is_saturated(exact, best)):
                yield f"seed {seed}, {name}: {solution.certificate.warning}"
        for fault in faults(solution, exact, best, least, allowed):
            yield f"seed {seed}, {name}{'' if solution.certificate.holds else ' (warned)'}: {fault}"


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("family", FAMILIES)
def test_no_certificate_is_wrong_and_the_plan_ends_in_one(family, penalty):
    tally = Counter()
    count = CASES if family in ("gaussian", "binomial", "poisson") else CASES // 3
    seeds = range(-(CASES // 5), count)
    assert [fault for seed in seeds for fault in check(family, penalty, seed, tally)] == []
    print(dict(tally))
    assert tally["plan"] == len(seeds)
    assert all(count for name, count in tally.items())  # each route has certified something


@pytest.mark.parametrize(
    ("family", "penalty", "seed"),
    [
        pytest.param("gaussian", "none", 126, id="bounded exact fit beside timestamps"),
        pytest.param("gaussian", "none", 149, id="bounded exact fit in huge units"),
        pytest.param("gaussian", "both", 99, id="faint L2 penalty that decides"),
        pytest.param("gaussian", "l2", 77, id="bounded duplicates with a faint penalty"),
        pytest.param("gaussian", "l2", 473, id="duplicates in wide rows"),
        pytest.param("gaussian", "none", 156, id="minimum norm by conjugate gradients"),
        pytest.param("binomial", "none", 43, id="near copies that a giant value hides"),
        pytest.param("multinomial", "none", 7, id="giant value in one of two timestamps"),
        pytest.param("multinomial", "none", 295, id="optimum that rounding would lose"),
        pytest.param("multinomial", "l2", 59, id="classes of very unequal curvature"),
        pytest.param("binomial", "none", 55, id="giant value that is no separation"),
        pytest.param("binomial", "l2", 265, id="giant value that a sample lacks"),
        pytest.param("multinomial", "none", 21, id="the same with three classes"),
        pytest.param("multinomial", "l1", 58, id="duplicate among near copies"),
        pytest.param("poisson", "both", 329, id="L2 penalty that decides among duplicates"),
        pytest.param("poisson", "none", 15, id="exponential wall in the line search"),
        pytest.param("poisson", "l2", 143, id="levels with a faint penalty"),
    ],
)
def test_rare_kinds_that_a_short_run_does_not_draw(family, penalty, seed):
    assert list(check(family, penalty, seed, Counter())) == []
