"""Each kind of job: fastlin's call, the peers' calls, and one independent score for all."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import log_softmax
from sklearn import linear_model

import fastlin
from benchmarks import data
from benchmarks.specialists import optional

TOLERANCES = [10.0**-k for k in range(2, 10)]


intelex, glum, skglm = optional("sklearnex.linear_model"), optional("glum"), optional("skglm")
liblinear = optional("liblinear.liblinearutil")
logging.getLogger("sklearnex").setLevel(logging.ERROR)
try:
    intelex_logistic = intelex and type(intelex.LogisticRegression())
except TypeError:  # it lags behind scikit-learn's arguments
    intelex_logistic = None


@dataclass
class Contest:
    X: Any
    ours: Callable
    peers: dict[str, list[Callable]]  # each peer's attempts, from loose to tight
    score: Callable  # of an entrant's result; lower is better


def agreement(X, ours, peers):
    """A job with one right answer, which the first peer gives to the digits that X has."""
    expected = next(iter(peers.values()))()
    digits = 1e-3 if getattr(X, "dtype", None) == np.float32 else 1.0

    def score(result):
        return 1 + digits * np.abs(result - expected).max() / np.abs(expected).max()

    return Contest(X, ours, {name: [run] for name, run in peers.items()}, score)


def fitting(X, y, weights=None):
    """Two makers of a peer's attempts: with one try, and with a ladder of tolerances."""

    def fit(model, **settings):
        extra = {} if weights is None else {"sample_weight": weights}
        return model(**settings).fit(X, y, **extra)

    def once(model, **settings):
        return [partial(fit, model, **settings)]

    def tightening(model, option="tol", **settings):
        return [partial(fit, model, **settings, **{option: tol}) for tol in TOLERANCES]

    return once, tightening


def by_liblinear(X, y, C, l1):
    """Attempts of liblinear's threaded build, with its intercept free."""

    def fit(tol):
        options = f"-s {6 if l1 else 0} -c {C} -e {tol} -B 1 -R -m {os.cpu_count()} -q"
        model = liblinear.train(y, scipy.sparse.csr_matrix(X), options)
        coef, intercept = model.get_decfun(model.get_labels().index(1))
        return SimpleNamespace(coef_=np.array(coef), intercept_=intercept)

    return {"liblinear-multicore": [partial(fit, tol) for tol in TOLERANCES]} if liblinear else {}


def linear_scores(model, X):
    coef = np.atleast_2d(model.coef_).astype(np.float64)
    return X @ coef.T + np.asarray(model.intercept_, np.float64), coef


def least_squares(X, alpha, weights=None, y=None):
    y = data.response(X) if y is None else y
    once, tightening = fitting(X, y, weights)
    name, penalty = ("Ridge", {"alpha": alpha}) if alpha else ("LinearRegression", {})
    peers = {}
    if isinstance(X, np.ndarray):
        peers = {"intelex": once(getattr(intelex, name), **penalty)} if intelex else {}
        peers["scikit-learn"] = once(getattr(linear_model, name), **penalty)
    if not alpha:
        peers["cholesky"] = once(linear_model.Ridge, alpha=0.0)
    for solver in "lsqr", "sparse_cg":
        peers[solver] = tightening(linear_model.Ridge, alpha=alpha, solver=solver, max_iter=1000)

    def score(model):
        scores, coef = linear_scores(model, X)
        errors = np.sum((scores - y.reshape(len(y), -1)) ** 2, axis=1)
        penalty = alpha * np.sum(coef**2) / (len(y) if weights is None else weights.sum())
        return np.average(errors, weights=weights) + penalty + 1e-6 * np.var(y)

    return Contest(X, once(getattr(fastlin, name), **penalty)[0], peers, score)


def bare_least_squares(X):
    """Beside LAPACK, which checks nothing, and is given its column of ones."""
    y, with_ones = data.response(X), np.column_stack((X, np.ones(len(X))))
    peers = {"lstsq": lambda: np.linalg.lstsq(with_ones, y)[0][:-1]}
    return agreement(X, lambda: fastlin.LinearRegression().fit(X, y).coef_, peers)


def log_loss(scores, y, weights=None):
    if scores.shape[1] == 1:
        scores = np.hstack((0 * scores, scores))
    losses = -log_softmax(scores, axis=1)[np.arange(len(y)), y]
    return losses.sum() if weights is None else losses @ weights


def logistic(X, classes=2, weights=None, y=None, C=1.0):
    y = data.classes(X, classes) if y is None else y
    once, tightening = fitting(X, y, weights)
    tighter = partial(tightening, C=C)
    rows, columns = X.shape
    peers = {}
    if columns * classes < 1000:
        peers["newton-cholesky"] = tighter(
            linear_model.LogisticRegression, solver="newton-cholesky"
        )
    for solver in "newton-cg", "lbfgs":
        peers[solver] = tighter(linear_model.LogisticRegression, solver=solver, max_iter=1000)
    if intelex_logistic and isinstance(X, np.ndarray):
        peers["intelex"] = tighter(intelex_logistic, max_iter=1000)
    if classes == 2 and not isinstance(X, np.ndarray):  # a large constant frees its intercept
        peers["liblinear"] = tighter(
            linear_model.LogisticRegression, solver="liblinear", intercept_scaling=10
        )
        peers |= by_liblinear(X, y, C, l1=False) if weights is None else {}
    if glum and classes == 2 and columns < 1000:
        alpha = 1 / C / float(rows if weights is None else weights.sum())
        peers["glum"] = tightening(
            glum.GeneralizedLinearRegressor,
            "gradient_tol",
            family="binomial",
            alpha=alpha,
            l1_ratio=0,
        )

    def score(model):
        scores, coef = linear_scores(model, X)
        return log_loss(scores, y, weights) + np.sum(coef**2) / (2 * C)

    return Contest(X, once(fastlin.LogisticRegression, C=C)[0], peers, score)


def predictions(X, rows=None, classes=2):
    """`predict_proba` of a classifier or, with no `classes`, `predict` of a regressor."""
    known, new = X[:5000], X[:rows]
    y = data.classes(known, classes) if classes else data.response(known)
    name, call = ("LogisticRegression", "predict_proba") if classes else ("Ridge", "predict")
    ours, peers = getattr(fastlin, name)().fit(known, y), {}
    for peer, module in {"scikit-learn": linear_model, "intelex": intelex}.items():
        if module and (module is linear_model or intelex_logistic or not classes):
            model = getattr(module, name)().fit(known, y)
            if classes:  # a default fit stops short of the optimum
                model.coef_, model.intercept_ = ours.coef_, ours.intercept_
            peers[peer] = partial(getattr(model, call), new)
    return agreement(new, partial(getattr(ours, call), new), peers)
