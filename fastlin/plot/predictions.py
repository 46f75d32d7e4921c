"""What a model predicts, next to the data. Each picture shows at most 2,000 rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from sklearn.base import is_classifier

from fastlin.arrays import Array, Floats
from fastlin.plot.canvas import (
    BELOW,
    MARKERS,
    axes,
    legend,
    line_style,
    point_style,
    titled,
)
from fastlin.plot.inputs import Data, require, sample

PIXELS = 300
CROWD = 200  # more dots than this are drawn small and faint, to show their density


def _shown(rows: Array, among: int) -> str:
    return "Data" if len(rows) == among else f"{len(rows):,} of {among:,} rows, with the extremes"


def _scatter(ax: Axes, x: Array, y: Array, groups: Array | None = None) -> tuple[Line2D, str]:
    rows = sample(np.column_stack((x, y)), groups)
    size, opacity = (3.5, 0.5) if len(rows) > CROWD else (5.0, 0.9)
    marker = MARKERS[len(ax.lines) // 2 % len(MARKERS)]
    (dots,) = ax.plot(x[rows], y[rows], marker, color="0.45", markersize=size, alpha=opacity, mew=0)
    return dots, _shown(rows, len(x))


def _ticks(columns: Floats) -> Floats:
    """Even steps over the range of each column. Outside it, a step such as a logarithm may fail."""
    low, high = np.nanmin(columns, axis=0), np.nanmax(columns, axis=0)
    pad = np.where(high > low, 0.0, 0.5)
    return np.asarray(np.linspace(low - pad, high + pad, PIXELS))


def _on_grid(predict: Callable[[Any], Any], data: Data, points: Floats) -> Array:
    try:
        return np.asarray(predict(data.like(points)))
    except ValueError as error:
        predict(data.X)  # a fault in the user's own rows is reported as such
        raise ValueError(
            "This picture predicts at even steps between the values in X, and the model refuses "
            "those, as it would for categories. Draw residuals or confusion_matrix instead."
        ) from error


def _one_target(predicted: Any) -> Array:
    if np.size(predicted) != len(predicted):
        raise ValueError("The model predicts several targets. Fit one for each picture.")
    return np.ravel(predicted)


def fitted_curve(
    model: Any, X: Any, y: Any, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """The data and the fitted line or curve, against one feature.

    Parameters
    ----------
    model : fitted model or pipeline
        A classifier of two classes shows the probability of the second.
    X : table or array with one numeric feature
    y : array, or the name of a column of X
    label : str or None
        A name for the legend, to compare several models on the same axes.
    """
    data = Data.read(model, X, y)
    x, (name,) = data.numbers((1,), "Fit one numeric feature, or draw residuals.")
    grid, truth, target, groups = _ticks(x), data.y, data.target, None
    if not is_classifier(model):
        curve = _one_target(_on_grid(model.predict, data, grid))
    elif len(model.classes_) == 2:
        truth = groups = data.class_numbers(model.classes_)
        curve = _on_grid(model.predict_proba, data, grid)[:, 1]
        target = f"Probability that {data.target} is {model.classes_[1]}"
    else:
        raise ValueError("A curve shows two classes. For more, draw decision_boundary.")
    ax = axes(ax, name, target)
    style = line_style(len(ax.lines) // 2)
    style.update(marker="none", linewidth=2.5, zorder=3)
    dots, shown = _scatter(ax, x[:, 0], truth.astype(np.float64), groups)
    (line,) = ax.plot(grid[:, 0], curve, **style)
    legend(ax, [(dots, titled(label, shown)), (line, titled(label, "Fit"))], **BELOW)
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
    predicted = _one_target(model.predict(data.X))
    ax = axes(ax, f"Predicted {data.target}", f"{data.target} − predicted")
    legend(ax, [_scatter(ax, predicted, data.y.astype(np.float64) - predicted)], **BELOW)
    ax.axhline(0, color="black", linewidth=0.8)
    return ax


def _leads(model: Any, data: Data, points: Floats) -> Floats:
    """How far each class's score is above the best of the others: zero on its boundary."""
    scorer = getattr(model, "decision_function", None) or model.predict_proba
    scores = _on_grid(scorer, data, points)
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
    classes = require(model, "classes_", "Pass a classifier, or draw fitted_curve.")
    data = Data.read(model, X, y)
    points, names = data.numbers((2,), "Fit two numeric features, or draw confusion_matrix.")
    numbers = data.class_numbers(classes)
    xs, ys = np.meshgrid(*_ticks(points).T)
    leads = _leads(model, data, np.column_stack([xs.ravel(), ys.ravel()]))
    rows = sample(points, numbers)
    ax, entries = axes(ax, names[0], names[1]), []
    for k, label in enumerate(classes.tolist()):
        style = point_style(k)
        lead = leads[:, k].reshape(xs.shape)
        if lead.max() > 0:
            tint = to_rgba(style["color"], (0.2, 0.04, 0.12)[k % 3])
            ax.contourf(xs, ys, lead, [0, lead.max()], colors=[tint])
        if lead.min() < 0 < lead.max():
            ax.contour(xs, ys, lead, [0], colors="black", linewidths=1.5, zorder=3)
        own = rows[numbers[rows] == k]
        # The rarer a class, the nearer the front.
        front = 3 - len(own) / len(rows)
        entries.append((ax.plot(*points[own].T, clip_on=False, zorder=front, **style)[0], label))
    note = None if len(rows) == len(points) else f"{len(rows):,} of\n{len(points):,} rows"
    legend(ax, entries, title=note, title_fontsize="small", handlelength=1)
    return ax
