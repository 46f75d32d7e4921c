"""The cost after each step of descent."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fastlin.arrays import Floats
from fastlin.estimators.learning_rate import LearningRateSearch
from fastlin.parameters import count
from fastlin.plot.canvas import axes, legend, spaced
from fastlin.plot.inputs import require


def cost_history(model: Any) -> Floats:
    cure = "Only GDRegressor and GDClassifier keep the cost of each step, so fit one of them."
    return np.asarray(require(model, "cost_history_", cure))


def _draw(ax: Axes, costs: Floats) -> Line2D:
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax.plot(costs, **spaced(len(ax.lines), len(costs)))[0]


def cost_curve(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """The cost at the start and after each step.

    Parameters
    ----------
    model : fitted GDRegressor or GDClassifier, or a pipeline that ends in one
    label : str or None
        A name for the legend, to compare several models on the same axes.
    """
    costs = cost_history(model)
    ax = axes(ax, "Step", "Cost J")
    line = _draw(ax, costs)
    if label is not None:
        legend(ax, [(line, label)])
    return ax


def learning_rates(search: LearningRateSearch, *, steps: int = 50, ax: Axes | None = None) -> Axes:
    """The cost curve of each rate that `search_learning_rate` tried. The best is the thickest.

    Parameters
    ----------
    steps : int
        How many of the first steps to show.
    """
    if not isinstance(search, LearningRateSearch):
        raise TypeError("Pass the result of search_learning_rate(model, X, y).")
    steps = count("steps", steps)
    ax, entries = axes(ax, "Step", "Cost J"), []
    shown = [costs[: steps + 1] for costs in search.cost_histories]
    for rate, costs, diverged in zip(search.rates, shown, search.diverged, strict=True):
        line = _draw(ax, costs)
        best = rate == search.best_rate
        if best:
            line.set(linewidth=3, linestyle="-", zorder=1.5)
        verdict = " (best)" if best else " (diverged)" if diverged else ""
        entries.append((line, f"{rate:g}{verdict}"))
    # A rate that diverges leaves through the top, so that it cannot flatten the others.
    start = shown[0][0]
    lowest = min(np.nanmin(costs) for costs in shown)
    if fall := start - lowest:
        ax.set_ylim(lowest - 0.05 * fall, start + 0.2 * fall)
    legend(ax, entries, title="Learning rate")
    return ax
