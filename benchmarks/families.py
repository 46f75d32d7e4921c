"""Contests for counts, costs and outliers."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import scipy.sparse
import statsmodels.api as sm
from scipy.special import expit, gammaln
from sklearn import linear_model, metrics, model_selection

import fastlin
from benchmarks import data
from benchmarks.contests import TOLERANCES, Contest, fitting, glum, linear_scores
from benchmarks.specialists import optional

pyfixest = optional("pyfixest")
NAMES = {1: "PoissonRegressor", 2: "GammaRegressor"}


def costs(X, power, seed=6):
    """Counts, amounts, or totals of a count of amounts."""
    rng, mean = np.random.default_rng(seed), np.exp(data.scores(X)[:, 0].clip(-8, 8) / 3)
    if power == 2:
        return rng.gamma(2, 500 * mean)
    counts = rng.poisson(mean if power == 1 else 0.3 * np.sqrt(mean)) + (np.arange(len(mean)) == 0)
    return 1.0 * counts if power == 1 else rng.gamma(counts, np.sqrt(mean))


def by_glum(tightening, **settings):
    return (
        {"glum": tightening(glum.GeneralizedLinearRegressor, "gradient_tol", **settings)}
        if glum
        else {}
    )


def tweedie(X, power, l1_ratio=0.0):
    y, name = costs(X, power), NAMES.get(power, "TweedieRegressor")
    once, tightening = fitting(X, y)
    summed = 0.03 * np.abs((y - y.mean()) @ X).max() * y.mean() ** (1 - power) if l1_ratio else 1.0
    alpha = float(summed) / len(y)
    settings = {"alpha": alpha} | ({} if power in NAMES else {"power": power})
    settings |= {"l1_ratio": l1_ratio} if l1_ratio else {}
    solvers = (
        ["newton-cd-gram", "newton-cd"] if l1_ratio else ["newton-cholesky", "lbfgs", "newton-cg"]
    )
    peers = {
        solver: tightening(getattr(linear_model, name), solver=solver, max_iter=1000, **settings)
        for solver in solvers[X.shape[1] > 2000 :]
    }
    if l1_ratio or X.shape[1] < 2000:
        peers |= by_glum(
            tightening, family=f"tweedie ({power})", link="log", alpha=alpha, l1_ratio=l1_ratio
        )

    def score(model):
        scores, coef = linear_scores(model, X)
        penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) / 2 * np.sum(coef**2)
        means = np.exp(scores[:, 0].clip(-200, 200))
        return metrics.mean_tweedie_deviance(y, means, power=power) / 2 + alpha * penalty

    return Contest(X, once(getattr(fastlin, name), **settings)[0], peers, score)


def claims(size):
    """Counts with an exposure, on five numbers and 200 levels in four columns."""
    rng, rows = np.random.default_rng(0), int(600_000 * size)
    X = pd.DataFrame(numbers := data.features(rows, 5)).add_prefix("x")
    scores, years = data.scores(numbers)[:, 0] / 4 - 1.5, rng.uniform(0.05, 1, rows)
    for count in 5, 15, 50, 130:
        codes = (count * rng.random(rows) ** 2).astype(int)
        X[f"c{count}"], scores = pd.Categorical(codes), scores + rng.normal(0, 0.2, count)[codes]
    y, alpha = rng.poisson(years * np.exp(scores)), 1 / rows

    def ours():
        model = fastlin.PoissonRegressor(alpha=alpha).fit(X, y, exposure=years)
        return model.coef_, partial(model.predict, X, exposure=years)

    def theirs(tol):
        model = glum.GeneralizedLinearRegressor(
            family="poisson", alpha=alpha, l1_ratio=0, gradient_tol=tol
        )
        model.fit(X, y, offset=np.log(years))
        return model.coef_, partial(model.predict, X, offset=np.log(years))

    def score(fit):
        return metrics.mean_poisson_deviance(y, fit[1]()) + alpha * np.sum(fit[0] ** 2)

    return Contest(
        X, ours, {"glum": [partial(theirs, t) for t in TOLERANCES]} if glum else {}, score
    )


def tuned_poisson(X, count=30):
    """An L1 path on five folds. Accurate means that the curve of test losses is right to 0.1%."""
    y, folds = costs(X, 1), model_selection.KFold(5)
    grid = np.abs((y - y.mean()) @ X).max() / len(y) * np.geomspace(1, 1e-2, count)

    def ours():
        model = fastlin.PoissonRegressor(l1_ratio=1)
        return -fastlin.PenaltySearch(model, alphas=grid, cv=folds).fit(X, y).scores_

    def theirs(tol):
        settings = {"family": "poisson", "l1_ratio": 1, "gradient_tol": tol}
        model = glum.GeneralizedLinearRegressorCV(alphas=grid, cv=folds, **settings).fit(X, y)
        return model.deviance_path_[:, 0].mean(axis=0)

    peers = {"glum": [partial(theirs, tol) for tol in TOLERANCES]} if glum else {}
    expected = theirs(1e-7) if glum else ours()
    return Contest(X, ours, peers, lambda curve: 1 + 1e-3 * np.abs(curve / expected - 1).max())


def as_model(parameters, **others):
    return SimpleNamespace(coef_=parameters[1:], intercept_=parameters[0], **others)


def negative_binomial(X):
    rng = np.random.default_rng(6)
    y = rng.poisson(rng.gamma(2, np.exp(data.scores(X)[:, 0].clip(-8, 8) / 3)))

    def theirs(method, tol):
        options = {"gtol" if method == "bfgs" else "tol": tol, "maxiter": 500, "disp": 0}
        fit = sm.NegativeBinomial(y, sm.add_constant(X)).fit(method=method, **options)
        return as_model(fit.params[:-1], dispersion_=fit.params[-1])

    def score(model):
        scores, size = linear_scores(model, X)[0][:, 0], 1 / max(model.dispersion_, 1e-7)
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1) + size * np.log(size)
        return -np.sum(ways + y * scores - (y + size) * np.logaddexp(scores, np.log(size)))

    peers = {
        f"statsmodels {m}": [partial(theirs, m, t) for t in TOLERANCES] for m in ("bfgs", "newton")
    }
    return Contest(X, partial(fastlin.NegativeBinomialRegressor().fit, X, y), peers, score)


def shares(X):
    rng = np.random.default_rng(6)
    trials = rng.integers(1, 30, X.shape[0])
    y = rng.binomial(trials, expit(data.scores(X)[:, 0])) / trials
    (once, tightening), alpha = fitting(X, y, trials), float(1 / trials.sum())

    def score(model):
        scores, coef = linear_scores(model, X)
        return trials @ (np.logaddexp(0, scores[:, 0]) - y * scores[:, 0]) + np.sum(coef**2) / 2

    peers = by_glum(tightening, family="binomial", alpha=alpha, l1_ratio=0)
    return Contest(X, once(fastlin.BinomialRegressor, alpha=alpha)[0], peers, score)


def heavy_tailed(X):
    return data.scores(X)[:, 0] + np.random.default_rng(6).standard_t(2, X.shape[0])


def huber(X):
    y = heavy_tailed(X)
    once, tightening = fitting(X, y)

    def score(model):
        scores, coef = linear_scores(model, X)
        sizes = np.abs(y - scores[:, 0]) / model.scale_
        losses = 1 + np.where(sizes < 1.35, sizes**2, 2.7 * sizes - 1.35**2)
        return model.scale_ * losses.sum() + 1e-4 * np.sum(coef**2)

    peers = {"scikit-learn": tightening(linear_model.HuberRegressor, max_iter=2000)}
    return Contest(X, once(fastlin.HuberRegressor)[0], peers, score)


def quantile(X, share=0.8):
    y, peers = heavy_tailed(X), {}
    once = fitting(X, y)[0]
    if pyfixest and not scipy.sparse.issparse(X):
        table = pd.DataFrame(X).add_prefix("x")
        formula, table = f"y ~ {' + '.join(table)}", table.assign(y=y)

        def by_pyfixest(method, tol):
            fit = pyfixest.quantreg(
                formula, table, quantile=share, method=method, vcov="iid", tol=tol
            )
            return as_model(fit.coef().to_numpy())

        def by_statsmodels(tol):
            return as_model(sm.QuantReg(y, sm.add_constant(X)).fit(share, p_tol=tol).params)

        peers = {
            f"pyfixest {m}": [partial(by_pyfixest, m, t) for t in TOLERANCES] for m in ("pfn", "fn")
        }
        peers["statsmodels"] = [partial(by_statsmodels, tol) for tol in TOLERANCES]
    if len(y) <= 5000:  # it takes minutes on more
        peers["scikit-learn"] = once(linear_model.QuantileRegressor, quantile=share, alpha=0)

    def score(model):
        return metrics.mean_pinball_loss(y, linear_scores(model, X)[0][:, 0], alpha=share) + 1e-6

    return Contest(X, once(fastlin.QuantileRegressor, quantile=share, alpha=0)[0], peers, score)


def ridge_classifier(X, count=5):
    y = data.classes(X, count)
    y[:count] = np.arange(count)
    once, signs = fitting(X, y)[0], 2.0 * (y[:, None] == np.arange(count)) - 1

    def score(model):
        scores, coef = linear_scores(model, X)
        return np.sum((scores - signs) ** 2) + np.sum(coef**2)

    return Contest(
        X,
        once(fastlin.RidgeClassifier)[0],
        {"scikit-learn": once(linear_model.RidgeClassifier)},
        score,
    )
