"""The same work as a learner first writes it, in plain loops, and as vectorised NumPy."""

import math

import numpy as np


def loop_predict(row, w, b, logistic):
    score = b
    for j in range(len(w)):
        score += w[j] * row[j]
    return 1 / (1 + math.exp(-score)) if logistic else score


def loop_cost(X, y, w, b, logistic):
    total = 0.0
    for row, target in zip(X, y, strict=True):
        f = loop_predict(row, w, b, logistic)
        total += -math.log(f if target else 1 - f) if logistic else (f - target) ** 2 / 2
    return total / len(y)


def loop_descent(X, y, rate, steps, logistic):
    """The weights and intercept, and the cost before each step. X is a list of rows."""
    w, b, costs = [0.0] * len(X[0]), 0.0, []
    for _ in range(steps):
        costs.append(loop_cost(X, y, w, b, logistic))
        dw, db = [0.0] * len(w), 0.0
        for row, target in zip(X, y, strict=True):
            error = loop_predict(row, w, b, logistic) - target
            for j in range(len(w)):
                dw[j] += error * row[j]
            db += error
        w = [w[j] - rate * dw[j] / len(y) for j in range(len(w))]
        b -= rate * db / len(y)
    return np.array([*w, b, costs[-1]])


def loop_scale(X, scaling):
    scaled = [[] for _ in X]
    for column in zip(*X, strict=True):
        centre = 0.0 if scaling == "max" else sum(column) / len(column)
        if scaling == "max":
            scale = max(abs(x) for x in column)
        elif scaling == "mean":
            scale = max(column) - min(column)
        else:
            scale = math.sqrt(sum((x - centre) ** 2 for x in column) / len(column))
        for row, x in zip(scaled, column, strict=True):
            row.append((x - centre) / scale)
    return scaled


def numpy_forward(X, y, w, b, logistic):
    """The cost; and the residuals or, if `logistic`, one over each probability.

    It works in place with one `exp` and one `log`, which take whole registers at a time.
    """
    values = X @ -w
    values -= b
    if not logistic:
        values += y
        return values @ values / (2 * len(y)), values
    linear = values @ y - values.sum()
    np.exp(values, out=values)
    values += 1
    return (np.log(values).sum() + linear) / len(y), values


def numpy_cost(X, y, w, b, logistic):
    return numpy_forward(X, y, w, b, logistic)[0]


def numpy_descent(X, y, rate, steps, logistic):
    w, b, costs = np.zeros(X.shape[1]), 0.0, []
    for _ in range(steps):
        cost, values = numpy_forward(X, y, w, b, logistic)
        if logistic:
            np.subtract(y, np.reciprocal(values, out=values), out=values)
        costs.append(cost)
        w += rate / len(y) * (values @ X)
        b += rate / len(y) * values.sum()
    return np.array([*w, b, costs[-1]])


def numpy_scale(X, scaling):
    if scaling == "max":
        return X / np.abs(X).max(axis=0)
    scaled = X - X.mean(axis=0)
    scaled /= np.ptp(X, axis=0) if scaling == "mean" else X.std(axis=0)
    return scaled
