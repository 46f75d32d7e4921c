"""Contests in choosing features and penalties, and in judging a model."""

from functools import partial

import numpy as np
from scipy.special import expit
from sklearn import linear_model, metrics, model_selection

import fastlin
from benchmarks import data, specialists
from benchmarks.contests import (
    Contest,
    agreement,
    by_liblinear,
    fitting,
    glum,
    intelex,
    linear_scores,
    log_loss,
    skglm,
)


def sparse_response(X, true=50):
    """A y that depends on about so many `true` columns, and a fifth of them at most."""
    return data.response(X[:, :: max(X.shape[1] // true, 5)])


def strongest_alpha(X, y):
    return np.abs((y - y.mean()) @ X).max() / len(y)


def lasso_cost(X, y, alpha, model, ratio=1.0):
    scores, coef = linear_scores(model, X)
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) / 2 * np.sum(coef**2)
    return np.mean((scores[:, 0] - y) ** 2) / 2 + alpha * penalty


def lasso(X, share, ratio=1.0, true=50):
    """With `share` of the penalty that flattens every coefficient, of which `ratio` is L1."""
    y = sparse_response(X, true)
    once, tightening = fitting(X, y)
    alpha = share * float(strongest_alpha(X, y)) / ratio
    name = "Lasso" if ratio == 1 else "ElasticNet"
    penalty = {"alpha": alpha} | ({} if ratio == 1 else {"l1_ratio": ratio})
    theirs = getattr(linear_model, name)
    peers = specialists.single_fits(X, y, alpha, False) if ratio == 1 else {}
    if X.shape[0] > X.shape[1] and isinstance(X, np.ndarray):
        peers["Gram"] = tightening(theirs, precompute=True, **penalty)
    if skglm:
        peers["skglm"] = tightening(getattr(skglm, name), **penalty)
        peers["skglm"][0]()  # compiles
    peers["scikit-learn"] = tightening(theirs, max_iter=10_000, **penalty)
    ours = once(getattr(fastlin, name), **penalty)[0]
    return Contest(X, ours, peers, partial(lasso_cost, X, y, alpha, ratio=ratio))


def sparse_labels(X):
    return data.classes(X[:, :: max(X.shape[1] // 50, 5)])


def sparse_logistic(X, share=None, y=None, C=None):
    """Logistic regression with an L1 penalty: C, or a `share` of the one that flattens all."""
    y = sparse_labels(X) if y is None else y
    once, tightening = fitting(X, y)
    alpha = 1 / (C * len(y)) if C else share * float(strongest_alpha(X, y))
    penalty = {"C": 1 / (alpha * len(y)), "l1_ratio": 1.0}
    theirs, peers = linear_model.LogisticRegression, specialists.single_fits(X, y, alpha, True)
    if y.max() == 1:
        if X.shape[1] < 1000:
            peers["newton-cd-gram"] = tightening(theirs, solver="newton-cd-gram", **penalty)
        if X.shape[1] < 1000 and glum:
            settings = {"family": "binomial", "alpha": alpha, "l1_ratio": 1}
            peers["glum"] = tightening(glum.GeneralizedLinearRegressor, "gradient_tol", **settings)
        if skglm and isinstance(X, np.ndarray):
            peers["skglm"] = tightening(skglm.SparseLogisticRegression, alpha=alpha)
            peers["skglm"][0]()  # compiles
        if not isinstance(X, np.ndarray):
            peers |= by_liblinear(X, y, penalty["C"], l1=True)
        peers["liblinear"] = tightening(
            theirs, solver="liblinear", intercept_scaling=100, **penalty
        )

    def score(model):
        scores, coef = linear_scores(model, X)
        return log_loss(scores, y) / len(y) + alpha * np.abs(coef).sum()

    return Contest(X, once(fastlin.LogisticRegression, **penalty)[0], peers, score)


def tuned_l1(X, logistic, count):
    """Five folds of one grid. Accurate means that the curve of test losses is right to 0.1%."""
    y = sparse_labels(X) if logistic else sparse_response(X)
    grid = strongest_alpha(X, y) * np.geomspace(1, 1e-3 if len(X) > X.shape[1] else 1e-2, count)
    folds = list(model_selection.KFold(5).split(X))
    peers = specialists.tuning(X, y, grid, folds, logistic)

    def ours():
        if not logistic:
            return fastlin.LassoCV(alphas=grid, cv=folds).fit(X, y).mse_path_.mean(axis=1)
        summed = grid * len(folds[0][0])  # this model's loss is a sum
        model = fastlin.LogisticRegressionCV(alphas=summed, l1_ratios=[1.0], cv=folds).fit(X, y)
        return -model.scores_.mean(axis=0).ravel()

    expected = next(iter(peers.values()))[-3]() if peers else ours()
    return Contest(X, ours, peers, lambda curve: 1 + 1e-3 * np.abs(curve / expected - 1).max())


def ridge_cv_by_target(X, targets):
    noise = np.random.default_rng(0).standard_normal((len(X), targets))
    once = fitting(X, data.scores(X, targets) + noise * np.geomspace(0.3, 10, targets))[0]
    settings = {"alphas": np.geomspace(1e-1, 1e5, 13), "alpha_per_target": True}
    peers = {"scikit-learn": once(linear_model.RidgeCV, **settings)}
    ours = once(fastlin.RidgeCV, **settings)[0]
    return Contest(X, ours, peers, lambda model: -model.best_score_.sum())


def lasso_cv(X):
    """On one grid. The score is the cost at the alpha that fastlin picks."""
    y = sparse_response(X)
    grid = strongest_alpha(X, y) * np.geomspace(1, 1e-3 if len(X) > X.shape[1] else 1e-2, 100)
    once, tightening = fitting(X, y)
    ours = once(fastlin.LassoCV, alphas=grid)[0]
    peers = {"scikit-learn": tightening(linear_model.LassoCV, alphas=grid, max_iter=10_000)}
    if skglm:
        from skglm.cv import GeneralizedLinearEstimatorCV

        def by_skglm(tol):
            parts = (
                skglm.datafits.Quadratic(),
                skglm.penalties.L1(1.0),
                skglm.solvers.AndersonCD(tol=tol),
            )
            return GeneralizedLinearEstimatorCV(*parts, alphas=grid, cv=5)

        peers["skglm"] = tightening(by_skglm)
    return Contest(X, ours, peers, partial(lasso_cost, X, y, ours().alpha_))


def ridge_cv(X):
    once, grid = fitting(X, data.response(X))[0], np.geomspace(1e-2, 1e6, 25)
    peers = {"scikit-learn": once(linear_model.RidgeCV, alphas=grid)}
    return Contest(
        X, once(fastlin.RidgeCV, alphas=grid)[0], peers, lambda model: -model.best_score_
    )


def validation(X, cv):
    y = data.response(X)

    def scores(function, ridge):
        return function(ridge(), X, y, cv=cv)["test_score"]

    modules = {"intelex": intelex, "scikit-learn": linear_model}
    peers = {
        name: partial(scores, model_selection.cross_validate, m.Ridge)
        for name, m in modules.items()
        if m
    }
    return agreement(X, partial(scores, fastlin.cross_validate, fastlin.Ridge), peers)


def curve(X, name):
    """The test scores of ridge's learning curve or validation curve."""
    y = data.response(X)
    grid = {"param_name": "alpha", "param_range": np.geomspace(1e-2, 1e3, 6)}

    def scores(module, ridge):
        return getattr(module, name)(ridge(), X, y, **grid if "valid" in name else {})[-1]

    theirs = partial(scores, model_selection, linear_model.Ridge)
    return agreement(X, partial(scores, fastlin, fastlin.Ridge), {"scikit-learn": theirs})


def logistic_cv(X):
    y = data.classes(X)
    once, tightening = fitting(X, y)
    settings = {"Cs": np.geomspace(1e-4, 1e4, 10), "scoring": "neg_log_loss"}
    ours = once(fastlin.LogisticRegressionCV, **settings)[0]
    peers = {
        solver: tightening(
            linear_model.LogisticRegressionCV, solver=solver, max_iter=1000, **settings
        )
        for solver in ("newton-cholesky", "lbfgs")
    }

    def score(model, C=ours().C_):  # noqa: B008
        scores, coef = linear_scores(model, X)
        return log_loss(scores, y) + np.sum(coef**2) / (2 * C)

    return Contest(X, ours, peers, score)


def f_scores(X):
    truth, guess = data.classes(X), data.classes(X, seed=4)

    def scores(module):
        return np.array(module.precision_recall_fscore_support(truth, guess, average="binary")[:3])

    return agreement(
        X, partial(scores, fastlin.metrics), {"scikit-learn": partial(scores, metrics)}
    )


def metric(X, name):
    if name in ("r2_score", "mean_absolute_error"):
        arguments = data.response(X), data.response(X, seed=4)
    elif name in ("log_loss", "roc_auc_score"):
        arguments = data.classes(X), expit(data.scores(X)[:, 0])
    else:
        arguments = data.classes(X, 5), data.classes(X, 5, seed=4)
    ours, theirs = (partial(getattr(m, name), *arguments) for m in (fastlin.metrics, metrics))
    return agreement(X, ours, {"scikit-learn": theirs})
