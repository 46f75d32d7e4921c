"""Made-up data with the habits of real data: correlated, skewed and 0/1 columns."""

import functools

import numpy as np
import scipy.sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder


def features(rows, columns, dtype=np.float64, order="C", raw=False, seed=0):
    """Columns of about unit spread or, if `raw`, with units and offsets over six decades."""
    rng = np.random.default_rng(seed)
    X = np.empty((rows, columns), dtype, order="F")
    common, previous = rng.standard_normal((2, rows))
    for j in range(columns):
        previous = 0.6 * previous + 0.8 * rng.standard_normal(rows)
        value = 0.9 * previous + 0.4 * common
        if j % 5 == 3:
            value = np.exp(0.7 * value)
        elif j % 5 == 4:
            value = value > 0.8
        X[:, j] = (value + rng.uniform(0, 20)) * 10 ** rng.uniform(-2, 4) if raw else value
    return np.asarray(X, order=order)


def documents(rows, words, length, seed=0):
    """Word counts with Zipf's frequencies, as a CSR matrix."""
    chance = 1 / (np.arange(words) + 10.0)
    drawn = np.random.default_rng(seed).choice(words, rows * length, p=chance / chance.sum())
    places = np.repeat(np.arange(rows, dtype=np.int32), length), drawn.astype(np.int32)
    return scipy.sparse.csr_matrix((np.ones(len(drawn)), places), shape=(rows, words))


def scores(X, outputs=1, seed=1):
    """Planted linear scores with a spread of about 1.5."""
    if scipy.sparse.issparse(X):
        planted = X @ np.random.default_rng(seed).standard_normal((X.shape[1], outputs))
        return 1.5 * (planted - planted.mean(axis=0)) / planted.std(axis=0)
    sample = X[:5000].astype(np.float64)
    coef = np.random.default_rng(seed).standard_normal((X.shape[1], outputs))
    coef *= (
        1.5
        / np.sqrt(X.shape[1])
        / (sample.std(axis=0)[:, None] + 1e-12 + (np.ptp(sample, axis=0) == 0)[:, None])
    )
    return X @ coef - sample.mean(axis=0) @ coef


def response(X, seed=2):
    noise = np.random.default_rng(seed).standard_normal(X.shape[0])
    return (3 + scores(X)[:, 0] + noise).astype(X.dtype)


def classes(X, count=2, offset=0.0, seed=3):
    """Labels drawn from a softmax model. A negative `offset` makes the last class rare."""
    logits = scores(X, count) / np.sqrt(2)
    logits[:, -1] += offset
    chance = np.random.default_rng(seed).random((X.shape[0], 1))
    return (chance > softmax(logits, axis=1).cumsum(axis=1)[:, :-1]).sum(axis=1)


shared_features = functools.cache(features)


def tf_idf(rows, words, length):
    return TfidfTransformer().fit_transform(documents(rows, words, length))


def topics(X, count, share, seed=5):
    """Labels that a `share` of the words bear on, far more firmly than in `classes`."""
    rng = np.random.default_rng(seed)
    shape = X.shape[1], count
    planted = X @ (rng.standard_normal(shape) * (rng.random(shape) < share))
    planted = 3.5 * (planted - planted.mean(axis=0)) / planted.std()
    return (planted + rng.gumbel(size=planted.shape)).argmax(axis=1)


def embeddings(rows, columns, count, seed=0):
    """Rows of unit length with a decaying spectrum, around a centre for each class; and labels."""
    rng = np.random.default_rng(seed)
    y = rng.integers(count, size=rows)
    X = 0.55 * rng.standard_normal((count, columns))[y] + rng.normal(0.5, 1, (rows, columns))
    rotation = np.linalg.qr(rng.standard_normal((columns, columns)))[0]
    X = X * np.arange(1, columns + 1) ** -0.6 @ rotation
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def ratings(rows, *levels, seed=0):
    """One-hot columns for items and users, a few of whom are far the busiest."""
    rng = np.random.default_rng(seed)
    codes = [(count * rng.random(rows) ** 2).astype(int) for count in levels]
    return OneHotEncoder().fit_transform(np.column_stack(codes))
