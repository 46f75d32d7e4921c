"""What a model predicts, next to the data. Each picture shows at most 2,000 rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from sklearn.base import is_classifier

from fastlin.arrays import Array, Floats
from fastlin.plot.canvas import COLOURS, axes, legend, point_style
from fastlin.plot.inputs import Data, require, sample

PIXELS = 300
CROWD = 200  # more dots than this are drawn small and faint, to show their density


def _scatter(ax: Axes, x: Array, y: Array) -> tuple[Line2D, str]:
    rows = sample(len(x))
    size, opacity = (3.5, 0.5) if len(rows) > CROWD else (5.0, 0.9)
    (dots,) = ax.plot(x[rows], y[rows], "o", color="0.45", markersize=size, alpha=opacity, mew=0)
    return dots, "Data" if len(rows) == len(x) else f"{len(rows):,} of {len(x):,} rows"


def _ticks(columns: Floats, margin: float) -> Floats:
    """Even steps over the range of each column."""
    low = np.nanmin(columns, axis=0)
    high = np.nanmax(columns, axis=0)
    pad = np.where(high > low, margin * (high - low), 0.5)
    return np.asarray(np.linspace(low - pad, high + pad, PIXELS))


def _predict(model: Any, X: Any) -> Array:
    predicted = np.asarray(model.predict(X))
    if predicted.size != len(predicted):
        raise ValueError("The model predicts several targets. Fit one for each picture.")
    return predicted.ravel()


def fitted_curve(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The data and the fitted line or curve, against one feature.

    Parameters
    ----------
    model : fitted model or pipeline
        A classifier of two classes shows the probability of the second.
    X : table or array with one numeric feature
    y : array, or the name of a column of X
    """
    data = Data.read(model, X, y)
    x, (name,) = data.numbers((1,), "Fit one numeric feature, or draw residuals.")
    grid = _ticks(x, 0.0)
    if not is_classifier(model):
        curve = _predict(model, data.like(grid))
        truth = data.y
        target = data.target
    elif len(model.classes_) == 2:
        curve = model.predict_proba(data.like(grid))[:, 1]
        truth = data.y == model.classes_[1]
        target = f"Probability that {data.target} is {model.classes_[1]}"
    else:
        raise ValueError("A curve shows two classes. For more, draw decision_boundary.")
    ax = axes(ax, name, target)
    dots = _scatter(ax, x[:, 0], truth.astype(np.float64))
    (line,) = ax.plot(grid[:, 0], curve, color=COLOURS[0], linewidth=2.5)
    legend(ax, [dots, (line, "Fit")])
    return ax


def residuals(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """y minus the prediction, against the prediction. A pattern is something the model misses.

    Parameters
    ----------
    model : fitted regressor or pipeline
    X : table, array or sparse matrix
    y : array, or the name of a column of X
    """
    data = Data.read(model, X, y)
    if is_classifier(model):
        raise TypeError("Residuals need a regressor. For a classifier, draw confusion_matrix.")
    predicted = _predict(model, data.X)
    ax = axes(ax, f"Predicted {data.target}", f"{data.target} − predicted")
    legend(ax, [_scatter(ax, predicted, data.y.astype(np.float64) - predicted)])
    ax.axhline(0, color="black", linewidth=0.8)
    return ax


def _leads(model: Any, X: Any) -> Floats:
    """How far each class's score is above the best of the others: zero on its boundary."""
    scorer = getattr(model, "decision_function", None) or model.predict_proba
    scores = np.asarray(scorer(X))
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    second, first = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return np.asarray(scores - np.where(scores == first, second, first))


def decision_boundary(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The region where each class is predicted, and the data with a marker for each class.

    Parameters
    ----------
    model : fitted classifier or pipeline
        With `PolynomialFeatures` in front, the boundary curves.
    X : table or array with two numeric features
    y : array, or the name of a column of X
    """
    classes = require(model, "classes_", "Pass a classifier, or draw fitted_curve.").tolist()
    data = Data.read(model, X, y)
    points, names = data.numbers((2,), "Fit two numeric features, or draw confusion_matrix.")
    if unknown := set(data.y.tolist()) - set(classes):
        raise ValueError(f"y holds {unknown.pop()!r}. Pass only the model's classes: {classes}.")
    xs, ys = np.meshgrid(*_ticks(points, 0.05).T)
    leads = _leads(model, data.like(np.column_stack([xs.ravel(), ys.ravel()])))
    rows = sample(len(points))
    ax, entries = axes(ax, names[0], names[1]), []
    for k, label in enumerate(classes):
        style = point_style(k)
        lead = leads[:, k].reshape(xs.shape)
        if lead.max() > 0:
            tint = to_rgba(style["color"], (0.2, 0.04, 0.12)[k % 3])
            ax.contourf(xs, ys, lead, [0, lead.max()], colors=[tint])
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors="black", linewidths=1.5, zorder=3)
        own = rows[data.y[rows] == label]
        entries.append((ax.plot(*points[own].T, **style)[0], label))
    legend(ax, entries)
    return ax
