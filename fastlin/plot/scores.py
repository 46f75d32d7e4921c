"""How well a model does: scores against size or a parameter, and mistakes by class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastlin import metrics
from fastlin.plot.canvas import LITERAL, axes, legend, line_style
from fastlin.plot.inputs import read_column

MOST_NUMBERED_CLASSES = 20


def _curves(x: Any, train: Any, test: Any, name: str, score: str, ax: Axes | None) -> Axes:
    tables = {"Training": np.asarray(train, float), "Held out": np.asarray(test, float)}
    for table in tables.values():
        if table.ndim != 2 or len(table) != len(x):
            raise ValueError(
                f"The scores have shape {table.shape}. Pass {len(x)} rows, one for each point, "
                "and a column for each split."
            )
    ax = axes(ax, name, score)
    entries = []
    order = np.argsort(x)
    for k, (label, table) in enumerate(tables.items()):
        mean = table[order].mean(axis=1)
        spread = table[order].std(axis=1)
        style = line_style(k)
        ax.fill_between(x[order], mean - spread, mean + spread, color=style["color"], alpha=0.12)
        entries.append((ax.plot(x[order], mean, **style)[0], label))
    legend(ax, entries)
    return ax


def learning_curve(
    sizes: Any, train: Any, test: Any, *, score: str = "Score", ax: Axes | None = None
) -> Axes:
    """Mean scores against the number of rows, with a band of one standard deviation.

    Parameters
    ----------
    sizes, train, test : the result of `fastlin.learning_curve`
    score : str
        The label of the vertical axis.
    """
    return _curves(np.asarray(sizes), train, test, "Training rows", score, ax)


def validation_curve(
    values: Any,
    train: Any,
    test: Any,
    *,
    name: str = "Parameter",
    score: str = "Score",
    ax: Axes | None = None,
) -> Axes:
    """Mean scores against one parameter, with a band of one standard deviation.

    Parameters
    ----------
    values : the `param_range` that was tried
        Positive numbers that span two decades or more get a logarithmic axis.
    train, test : the result of `fastlin.validation_curve`
    name : str
        The label of the horizontal axis.
    score : str
        The label of the vertical axis.
    """
    x = np.asarray(values)
    numeric = x.dtype.kind in "iuf" and np.isfinite(x).all()
    ax = _curves(x if numeric else np.arange(len(x)), train, test, name, score, ax)
    if not numeric:
        ax.set_xticks(range(len(x)), [str(value) for value in values], **LITERAL)
    elif 0 < 100 * x.min() <= x.max():
        ax.set_xscale("log")
    return ax


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A row for each true class and a column for each predicted one. Darker cells hold more.

    The arguments are those of `fastlin.metrics.confusion_matrix`.
    """
    table = metrics.confusion_matrix(
        y_true, y_pred, labels=labels, sample_weight=sample_weight, normalize=normalize
    )
    truth, target = read_column(y_true, "class")
    if labels is None:
        labels = np.union1d(truth, read_column(y_pred, "class")[0])
    ax = axes(ax, f"Predicted {target}", f"True {target}")
    names = [str(one) for one in labels]
    ax.imshow(table, cmap="Blues", vmin=0)
    crowded = len(names) * max(map(len, names)) > 36
    ax.set_xticks(range(len(names)), names, rotation=90 * crowded, **LITERAL)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    if len(names) <= MOST_NUMBERED_CLASSES:
        form = ",d" if table.dtype.kind == "i" else ",.2f"
        for (i, j), value in np.ndenumerate(table):
            ink = "white" if value > 0.6 * table.max() else "black"
            ax.text(j, i, format(value, form), color=ink, ha="center", va="center")
    return ax
