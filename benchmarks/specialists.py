"""The specialists in L1 penalties, each behind one call that gives a path of fits.

adelie needs NumPy 1, and so an older Python, which ADELIE_PYTHON names. This file runs there too,
so it imports nothing of fastlin.
"""

import functools
import importlib
import os
import pickle
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.sparse

ABSENT = {}  # the peers that cannot be imported, and why


def optional(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        ABSENT[name] = str(error)
        return None


CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
adelie, celer, glmnet = optional("adelie"), optional("celer"), optional("glmnet")
if adelie and CORES:  # it pins the thread that imports it, and with it every later one
    os.sched_setaffinity(0, CORES)
SQUARED_TOLERANCES = [10.0**-k for k in range(5, 15)]  # they bound a squared change
CELER_TOLERANCES = [10.0**-k for k in range(1, 10)]


def by_glmnet(X, y, alphas, tol, logistic):
    model = glmnet.LogitNet if logistic else glmnet.ElasticNet
    fit = model(lambda_path=np.array(alphas), standardize=False, n_splits=0, tol=tol).fit(X, y)
    return np.moveaxis(fit.coef_path_, -1, 0), np.moveaxis(fit.intercept_path_, -1, 0)


def by_adelie(X, y, alphas, tol, logistic):
    family = adelie.glm.binomial if logistic else adelie.glm.gaussian
    sparse = scipy.sparse.issparse(X)
    y = y.astype(X.dtype)
    X = adelie.matrix.sparse(X.tocsc()) if sparse else np.asfortranarray(X)
    settings = {"early_exit": False, "progress_bar": False, "tol": tol, "irls_tol": tol}
    fit = adelie.grpnet(X, family(y), lmda_path=np.array(alphas), **settings)
    return fit.betas.toarray(), fit.intercepts


def by_celer(X, y, alphas, tol, logistic):
    means = X.mean(axis=0)
    coef = celer.celer_path(X - means, y - y.mean(), "lasso", alphas=np.array(alphas), tol=tol)[1].T
    return coef, y.mean() - coef @ means


def paths(X, y, logistic):
    """For each one that is installed and can do the job: its calls, from loose to tight."""
    plain = X.dtype == np.float64 and not (logistic and y.max() > 1)
    entrants = {
        "glmnet": (glmnet, by_glmnet, SQUARED_TOLERANCES),
        "adelie": (plain and adelie, by_adelie, SQUARED_TOLERANCES),
        "celer": (not logistic and isinstance(X, np.ndarray) and celer, by_celer, CELER_TOLERANCES),
    }
    return {
        name: [partial(path, tol=tol, logistic=logistic) for tol in tolerances]
        for name, (able, path, tolerances) in entrants.items()
        if able
    }


def ask(worker, question):
    pickle.dump(question, worker.stdin, protocol=4)  # NumPy 1 cannot read its successor's fifth
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def with_adelie(maker):
    """Adds adelie's attempts, from a process that is given the data once."""

    @functools.wraps(maker)
    def attempts(*arguments, **options):
        found = maker(*arguments, **options)
        if (python := os.environ.get("ADELIE_PYTHON")) and not adelie:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            worker = subprocess.Popen([python, "-m", __name__], **pipes)
            if count := ask(worker, (maker.__name__, arguments, options)):
                found["adelie"] = [partial(ask, worker, k) for k in range(count)]
        return found

    return attempts


def serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # adelie prints
    name, arguments, options = pickle.load(sys.stdin.buffer)
    calls = globals()[name](*arguments, **options).get("adelie", [])
    answer = len(calls)
    while True:
        pickle.dump(answer, answers)
        answers.flush()
        if not sys.stdin.buffer.peek(1):
            return
        answer = calls[pickle.load(sys.stdin.buffer)]()


@with_adelie
def single_fits(X, y, alpha, logistic):
    # With many classes, glmnet does not converge from a cold start.
    alphas = alpha * np.geomspace(20, 1, 8) if logistic and y.max() > 1 else [alpha]

    def fit(path):
        coef, intercept = path(X, y, alphas)
        return SimpleNamespace(coef_=coef[-1], intercept_=intercept[-1])

    return {
        name: [partial(fit, path) for path in calls]
        for name, calls in paths(X, y, logistic).items()
    }


@with_adelie
def tuning(X, y, alphas, folds, logistic):
    """Calls that give the mean test loss for each alpha, after a last fit to all the rows."""

    def curve(path):
        losses = []
        for train, test in folds:
            coef, intercept = path(X[train], y[train], alphas)
            scores = X[test] @ coef.reshape(len(coef), -1).T + intercept.ravel()
            truth = y[test, None]
            loss = np.logaddexp(0, scores) - truth * scores if logistic else (scores - truth) ** 2
            # A path may stop early, once its fits no longer improve.
            losses.append(np.pad(loss.mean(axis=0), (0, len(alphas) - len(coef)), "edge"))
        mean = np.mean(losses, axis=0)
        path(X, y, alphas[: max(mean.argmin() + 1, 2)])
        return mean

    return {
        name: [partial(curve, path) for path in calls]
        for name, calls in paths(X, y, logistic).items()
    }


if __name__ == "__main__":
    serve()
