"""The jobs that `pytest benchmarks` times, each in three styles."""

import functools

import numpy as np

import fastlin
from benchmarks import data, references

SCALERS = {
    "max": fastlin.MaxAbsScaler,
    "mean": fastlin.MeanNormalizer,
    "zscore": fastlin.StandardScaler,
}


def stable_rate(columns):
    return min(0.05, 2 / columns)


def textbook_model(columns, logistic, steps):
    model = fastlin.GDClassifier if logistic else fastlin.GDRegressor
    return model(learning_rate=stable_rate(columns), scaling=None, max_iter=steps, tol=0)


def target(X, logistic):
    return data.classes(X).astype(X.dtype) if logistic else data.response(X)


def descent(X, logistic, steps):
    y = target(X, logistic)
    lists = functools.cache(lambda: (X.tolist(), y.tolist()))

    def compiled():
        model = textbook_model(X.shape[1], logistic, steps).fit(X, y)
        return np.r_[model.coef_.ravel(), model.intercept_, model.cost_history_[-2]]

    return {
        "loop": lambda: references.loop_descent(*lists(), stable_rate(X.shape[1]), steps, logistic),
        "numpy": lambda: references.numpy_descent(X, y, stable_rate(X.shape[1]), steps, logistic),
        "fastlin": compiled,
    }


def cost(X, logistic):
    y = target(X, logistic)
    lists = functools.cache(lambda: (X.tolist(), y.tolist()))
    model = textbook_model(X.shape[1], logistic, 5).fit(X, y)
    w, b = model.coef_.ravel(), np.ravel(model.intercept_).item()
    return {
        "loop": lambda: references.loop_cost(*lists(), w.tolist(), b, logistic),
        "numpy": lambda: references.numpy_cost(X, y, w, b, logistic),
        "fastlin": lambda: model.cost(X, y),
    }


def scaling(X, name):
    rows = functools.cache(X.tolist)
    return {
        "loop": lambda: references.loop_scale(rows(), name),
        "numpy": lambda: references.numpy_scale(X, name),
        "fastlin": lambda: SCALERS[name]().fit_transform(X),
    }


JOBS = {
    "descent-linear": lambda: descent(data.features(20_000, 20), False, 50),
    "descent-logistic": lambda: descent(data.features(20_000, 20), True, 50),
    "cost-linear": lambda: cost(data.features(200_000, 20), False),
    "cost-logistic": lambda: cost(data.features(200_000, 20), True),
    **{
        f"scale-{name}": lambda name=name: scaling(data.features(200_000, 20), name)
        for name in SCALERS
    },
}
