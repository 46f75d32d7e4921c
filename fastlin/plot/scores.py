"""How well a model does: scores against size or a parameter, and mistakes by class."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastlin import metrics
from fastlin.arrays import Array, Floats
from fastlin.plot.canvas import LITERAL, axes, legend, line_style, spread_out, titled
from fastlin.plot.inputs import read_column

MOST_TICKS = 24
SMALLEST_FONT = 6.0


def _tables(points: Any, train: Any, test: Any, source: str) -> dict[str, Floats]:
    if hasattr(points, "fit"):
        raise TypeError(f"This draws scores, and does not find them. Pass the result of {source}.")
    tables = {"Training": np.asarray(train, float), "Held out": np.asarray(test, float)}
    for table in tables.values():
        if table.ndim != 2 or len(table) != len(points):
            raise ValueError(
                f"The scores have shape {table.shape}. Pass {len(points)} rows, one for each "
                "point, and a column for each split."
            )
    return tables


def _curves(ax: Axes, x: Array, tables: dict[str, Floats], label: str | None) -> Axes:
    entries, order = [], np.argsort(x)
    for part, table in tables.items():
        scores = np.ma.masked_invalid(table[order])
        mean, spread = scores.mean(axis=1).filled(np.nan), scores.std(axis=1).filled(np.nan)
        style = line_style(len(ax.lines))
        ax.fill_between(x[order], mean - spread, mean + spread, color=style["color"], alpha=0.12)
        missing = table.size - scores.count()
        note = f"\n({missing} of {table.size} scores missing)" if missing else ""
        entries.append((ax.plot(x[order], mean, **style)[0], titled(label, part + note)))
    legend(ax, entries)
    return ax


def learning_curve(
    sizes: Any,
    train: Any,
    test: Any,
    *,
    score: str = "Score",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Mean scores against the number of rows, with a band of one standard deviation.

    Parameters
    ----------
    sizes, train, test : the result of `fastlin.learning_curve`
    score : str
        The label of the vertical axis.
    label : str or None
        A name for the legend, to compare several models on the same axes.
    """
    tables = _tables(sizes, train, test, "fastlin.learning_curve")
    return _curves(axes(ax, "Training rows", score), np.asarray(sizes), tables, label)


def validation_curve(
    values: Any,
    train: Any,
    test: Any,
    *,
    name: str = "Parameter",
    score: str = "Score",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Mean scores against one parameter, with a band of one standard deviation.

    Parameters
    ----------
    values : the `param_range` that was tried
        Numbers that span two decades or more get a logarithmic axis.
    train, test : the result of `fastlin.validation_curve`
    name : str
        The label of the horizontal axis.
    score : str
        The label of the vertical axis.
    label : str or None
        A name for the legend, to compare several models on the same axes.
    """
    tables = _tables(values, train, test, "fastlin.validation_curve")
    ax = axes(ax, name, score)
    if all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in values):
        x = np.asarray(values, float)
        spread_out(ax, x)
    else:
        x = np.arange(float(len(values)))
        ax.set_xticks(x, [str(value) for value in values], **LITERAL)
    return _curves(ax, x, tables, label)


def _write_cells(ax: Axes, table: Array) -> bool:
    """Write each number in its cell, unless the text would have to be too small to read."""
    texts = [format(value, ",d" if table.dtype.kind == "i" else ",.2f") for value in table.flat]
    # In points. Labels will take some of the room, and a digit is 0.65 of the font's size wide.
    cell = 0.85 * min(ax.bbox.width, ax.bbox.height) * 72 / ax.figure.dpi / len(table)
    size = min(10.0, cell / (0.65 * max(2, *map(len, texts))))
    if size < SMALLEST_FONT:
        return False
    for ((i, j), value), text in zip(np.ndenumerate(table), texts, strict=True):
        ink = "white" if value > 0.6 * table.max() else "black"
        ax.text(j, i, text, color=ink, ha="center", va="center", fontsize=size)
    return True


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
    image = ax.imshow(table, cmap="Blues", vmin=0)
    every = math.ceil(len(names) / MOST_TICKS)
    places, names = range(0, len(names), every), names[::every]
    crowded = len(names) * max(map(len, names)) > 36
    ax.set_xticks(places, names, rotation=90 if crowded else 0, **LITERAL)
    ax.set_yticks(places, names, **LITERAL)
    if len(table) > MOST_TICKS or not _write_cells(ax, table):
        ax.figure.colorbar(image, ax=ax, label="Share" if normalize else "Rows")
    return ax
