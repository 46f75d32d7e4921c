"""Seeded data, and answers that owe nothing to fastlin."""

import os
import subprocess
import sys
import textwrap
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.special import expit, log_softmax, softmax
from sklearn import linear_model
from threadpoolctl import ThreadpoolController

import fastlin

REGRESSORS = [fastlin.LinearRegression, fastlin.Ridge, fastlin.GDRegressor]
CLASSIFIERS = [fastlin.LogisticRegression, fastlin.GDClassifier]
MODELS = REGRESSORS + CLASSIFIERS
SCALERS = {
    "max": fastlin.MaxAbsScaler,
    "mean": fastlin.MeanNormalizer,
    "zscore": fastlin.StandardScaler,
}
ESTIMATORS = [*MODELS, *SCALERS.values()]
SELECTORS = [
    fastlin.Lasso(0.01),
    fastlin.ElasticNet(0.01),
    fastlin.LogisticRegression(l1_ratio=1),
    fastlin.RidgeCV(),
    fastlin.LassoCV(alphas=5, cv=3),
    fastlin.ElasticNetCV(alphas=5, cv=3),
    fastlin.LogisticRegressionCV(Cs=3, cv=3),
]

# On a busy machine, BLAS threads that wait for each other make small references very slow.
one_thread = ThreadpoolController().wrap(limits=1)


def problem(rows=200, columns=4, classes=0, seed=0):
    """Columns of unit spread, and a noisy y: numbers, or labels if `classes` is given."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) + rng.uniform(-1, 1, columns)
    scores = X @ rng.normal(size=(columns, classes or 1)) / np.sqrt(columns)
    if not classes:
        return X, scores[:, 0] + 2 + rng.normal(size=rows)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)
    return X, y


def problem_for(estimator, rows=200, columns=4, seed=0):
    return problem(rows, columns, 2 if estimator in CLASSIFIERS else 0, seed)


def penalised(estimator, strength=3.0, **options):
    """A model whose lambda is `strength`."""
    if estimator is fastlin.LogisticRegression:
        return estimator(C=1 / strength, tol=1e-10, **options)
    return estimator(**{"alpha" if estimator is fastlin.Ridge else "l2": strength}, **options)


def parameters(model):
    """One row for each output: the coefficients, then the intercept."""
    return np.column_stack([np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)])


def assert_close(actual, expected, tolerance=1e-9):
    """Equal to within `tolerance` of the largest expected value."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def centre_and_scale(X, scaling, weights=None, fit_intercept=True):
    mean = np.average(X, axis=0, weights=weights)
    centre, scale = {
        None: (0 * mean, np.ones_like(mean)),
        "max": (0 * mean, np.abs(X).max(axis=0)),
        "mean": (mean, np.ptp(X, axis=0)),
        "zscore": (mean, np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))),
    }[scaling]
    return centre * fit_intercept, scale


@one_thread
def textbook(X, y, classes, rate, steps, l2=0.0, scaling=None, weights=None, fit_intercept=True):
    """Batch descent from zero: the parameters in the units of X, and every cost."""
    X = np.asarray(X, float)
    weights = np.ones(len(X)) if weights is None else weights
    centre, scale = centre_and_scale(X, scaling, weights, fit_intercept)
    Z, m = (X - centre) / scale, weights.sum()
    Y = np.eye(classes)[y] if classes > 2 else np.asarray(y, float)[:, None]
    w, b, costs = np.zeros((Y.shape[1], X.shape[1])), np.zeros(Y.shape[1]), []
    while True:
        f = Z @ w.T + b
        if classes > 2:
            predicted, losses = softmax(f, axis=1), -Y * log_softmax(f, axis=1)
        elif classes:
            predicted, losses = expit(f), np.logaddexp(0, f) - Y * f
        else:
            predicted, losses = f, (f - Y) ** 2 / 2
        costs.append((weights @ losses.sum(axis=1) + np.sum(l2 * w**2) / 2) / m)
        if len(costs) > steps:
            return np.column_stack([w / scale, b - (w / scale) @ centre]), np.array(costs)
        errors = (predicted - Y) * weights[:, None]
        w = w - rate * (errors.T @ Z + l2 * w) / m
        b = b - rate * errors.sum(axis=0) / m * fit_intercept


def exact_least_squares(X, y, alpha=0.0):
    """The coefficients and then the intercept, solved in rational arithmetic."""
    rational = np.vectorize(Fraction, otypes=[object])
    A = rational(np.column_stack([X, np.ones(len(X)), y]).astype(float))
    system = A[:, :-1].T @ A
    for j in range(X.shape[1]):
        system[j, j] += Fraction(alpha)
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system -= np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


@one_thread
def svd_least_squares(X, y, alpha=0.0, weights=None, fit_intercept=True):
    """The shortest solution, laid out like `parameters`. For well-scaled columns only."""
    X, Y = np.asarray(X, float), np.asarray(y, float).reshape(len(X), -1)
    root = np.sqrt(np.ones(len(X)) if weights is None else weights)[:, None]
    x_mean, y_mean = (np.average(A, axis=0, weights=weights) * fit_intercept for A in (X, Y))
    A = np.vstack([(X - x_mean) * root, np.diag(np.sqrt(alpha * np.ones(X.shape[1])))])
    B = np.vstack([(Y - y_mean) * root, np.zeros((X.shape[1], Y.shape[1]))])
    coef = np.linalg.lstsq(A, B, rcond=1e-11)[0].T
    return np.column_stack([coef, y_mean - coef @ x_mean])


@one_thread
def newton_logistic(X, y, C=1.0, weights=None, **options):
    """scikit-learn's exact solver, laid out like `parameters`. For well-scaled columns only."""
    model = linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12, **options)
    found = parameters(model.fit(np.asarray(X, float), y, sample_weight=weights))
    return found if len(found) == 1 else found - found.mean(axis=0)


def run_python(code, *arguments, cwd=None, **variables):
    """Run `code` in a new interpreter on this fastlin. A variable set to None is removed."""
    search = [str(Path(fastlin.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search))} | variables
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={name: value for name, value in environment.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=600,
    )


def output_of(code, *arguments, **options):
    result = run_python(code, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
