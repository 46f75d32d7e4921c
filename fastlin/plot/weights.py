"""The coefficients: how sure they are, and how a penalty shrinks them."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fastlin import Summary
from fastlin.arrays import Floats
from fastlin.plot.canvas import GUIDE, LITERAL, axes, legend_beside, point_style, spaced
from fastlin.plot.inputs import last_step, require

MOST_TERMS = 25
MOST_NAMED_PATHS = 10


def _largest(sizes: Floats, most: int) -> list[int]:
    """The places of the largest sizes, in their given order."""
    return sorted(np.argsort(-np.abs(sizes), kind="stable")[:most].tolist())


def coefficients(summary: Summary, *, terms: Any = None, ax: Axes | None = None) -> Axes:
    """Each estimate and its interval. An estimate that has no interval is a point alone.

    Parameters
    ----------
    summary : the result of `model.summary(X, y)`
    terms : list of str, or None
        The terms to show. By default all but the intercept, or the 25 largest.
    """
    if not isinstance(summary, Summary):
        raise TypeError("Pass the result of model.summary(X, y), which holds the intervals.")
    wanted = set(summary.terms) - {"intercept"} if terms is None else set(terms)
    if not wanted or wanted - set(summary.terms):
        raise ValueError(f"terms must be a list of names from summary.terms, not {terms!r}.")
    found = np.flatnonzero([term in wanted for term in summary.terms])
    rows = found[_largest(summary.estimate[found], MOST_TERMS if terms is None else len(found))]
    lower = summary.lower[rows]
    upper = summary.upper[rows]
    places = np.arange(len(rows))
    names = [summary.terms[row] for row in rows]
    if summary.outputs is not None:
        names = [f"{summary.outputs[row]}: {summary.terms[row]}" for row in rows]

    unit = "Coefficient (log odds)" if summary.logistic else "Coefficient"
    level = f"with {100 * summary.level:g}% interval"
    note = level if np.isfinite(lower).any() else "with no interval: see the summary's notes"
    part = f"The {len(rows)} largest of {len(found):,}" if len(rows) < len(found) else ""
    ax = axes(ax, f"{unit}, {note}", part)
    style = point_style(0)
    ax.plot(summary.estimate[rows], places, **style)
    ax.hlines(places, lower, upper, color=style["color"])
    ax.axvline(0, linestyle="--", **GUIDE)
    ax.set_yticks(places, names, **LITERAL)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return ax


def _path(model: Any, output: int | None) -> tuple[str, Floats, Floats]:
    """The penalty's name, its values, and a row of coefficients for each value."""
    cure = "Fit RidgeCV, LassoCV, ElasticNetCV or LogisticRegressionCV."
    path = np.asarray(require(model, "coef_path_", cure))
    name = "C" if hasattr(model, "Cs_") else "alpha"
    values = np.asarray(getattr(model, f"{name}s_"))
    several_ratios = path.ndim > model.coef_.ndim + 1
    if several_ratios or values.ndim > 1:
        ratios = model.l1_ratios_ if name == "C" else model.l1_ratio
        chosen = np.argmax(np.ravel(ratios) == np.ravel(model.l1_ratio_)[0])
        path = path[chosen] if several_ratios else path
        values = values[chosen] if values.ndim > 1 else values
    path = path.reshape(len(path), -1, path.shape[-1])
    outputs = path.shape[1]
    if (output is None and outputs > 1) or (output or 0) not in range(outputs):
        raise ValueError(f"Pass output= from 0 to {outputs - 1}, to choose a row of coef_.")
    real = np.flatnonzero(np.isfinite(values[: len(path)]))  # short grids are padded with NaN
    return name, values[real], path[real, output or 0]


def regularisation_path(
    model: Any, *, scale: Any = None, output: int | None = None, ax: Axes | None = None
) -> Axes:
    """Each coefficient against the penalty, and the penalty that was chosen.

    The ten largest coefficients are named, and the others are thin and grey.

    Parameters
    ----------
    model : fitted RidgeCV, LassoCV, ElasticNetCV or LogisticRegressionCV
        Or a pipeline that ends in one. Of several L1 ratios, the chosen one is shown.
    scale : array with an entry for each coefficient, or None
        Multiplies the coefficients. The columns' standard deviations make them comparable.
    output : int or None
        The row of `coef_` to show, if there are several classes or targets.
    """
    tuned = last_step(model)
    name, values, path = _path(tuned, output)
    names = tuned.coef_names_
    if tuned is not model and len(model) > 1 and not hasattr(tuned, "feature_names_in_"):
        # The steps in front passed on a bare array, but most of them know its names.
        with suppress(AttributeError):
            given = model[:-1].get_feature_names_out()
            names = given if len(given) == len(names) else names
    if scale is not None:
        if np.shape(scale) != names.shape:
            raise ValueError(f"scale must have {len(names)} numbers, one for each of coef_names_.")
        path = path * np.asarray(scale, float)

    ax = axes(ax, name, "Coefficient" if scale is None else "Scaled coefficient")
    named = _largest(np.abs(path).max(axis=0), MOST_NAMED_PATHS)
    entries = [
        (ax.plot(values, path[:, j], **spaced(k, len(values)))[0], names[j])
        for k, j in enumerate(named)
    ]
    others = np.delete(path, named, axis=1).T
    lines = [np.column_stack([values, other]) for other in others]
    ax.add_collection(LineCollection(lines, colors="0.75", linewidths=0.6, zorder=1))
    chosen = np.ravel(getattr(tuned, f"{name}_"))
    best = chosen[(output or 0) if len(chosen) > 1 else 0]
    entries.append((ax.axvline(best, **GUIDE), f"Chosen: {best:.3g}"))
    ax.set_xscale("log" if values.min() > 0 else "linear")
    ax.autoscale_view()
    legend_beside(ax, entries)
    return ax
