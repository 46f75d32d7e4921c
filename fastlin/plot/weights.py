"""The coefficients: how sure they are, and how a penalty shrinks them."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fastlin.arrays import Floats
from fastlin.estimators.logistic import is_given
from fastlin.estimators.ridge_classifier import RidgeClassifierCV
from fastlin.estimators.ridge_cv import RidgeCV
from fastlin.inference.table import Summary
from fastlin.plot.canvas import GUIDE, LITERAL, axes, legend, point_style, spaced, spread_out
from fastlin.plot.inputs import as_table, last_step, require, steps_of

MOST_TERMS = 25
MOST_NAMED_PATHS = 10


def _largest(sizes: Floats, most: int) -> list[int]:
    """The places of the largest sizes, in their given order."""
    return sorted(np.argsort(-np.abs(sizes), kind="stable")[:most].tolist())


def _multipliers(scale: Any, names: list[str], deviations: Floats | None) -> Floats:
    """What `scale=` multiplies each of the named coefficients by."""
    if scale is None:
        return np.ones(len(names))
    if isinstance(scale, str):
        if scale != "zscore" or deviations is None:
            raise ValueError("scale must be numbers, or 'zscore' for a model that has deviations_.")
        return deviations
    if (table := as_table(scale)) is not None and len(table) == 1:
        scale = table.rows(named=True)[0]
    if hasattr(scale, "keys"):
        named = {str(name): value for name, value in scale.items()}
        if named.keys() >= set(names):
            return np.array([named[name] for name in names], float)
        if named.keys() & set(names):
            raise ValueError(
                f"scale lacks {sorted(set(names) - set(named))[:10]}. Try scale='zscore'."
            )
    if np.shape(scale) != (len(names),):
        raise ValueError(
            f"scale must be 'zscore', or have a number for each of {len(names)} terms."
        )
    return np.asarray(scale, float)


def _unit(scale: Any) -> str:
    if scale is None:
        return "Coefficient"
    return "Coefficient × standard deviation" if isinstance(scale, str) else "Scaled coefficient"


def _rows_of(summary: Summary, terms: Any) -> list[int]:
    if terms is None:
        return [k for k, deviation in enumerate(summary.deviation) if not np.isnan(deviation)]
    if not len(terms) or set(terms) - set(summary.terms):
        raise ValueError(f"terms must be a list of names from summary.terms, not {terms!r}.")
    return [k for wanted in terms for k, term in enumerate(summary.terms) if term == wanted]


def coefficients(
    summary: Summary, *, terms: Any = None, scale: Any = None, ax: Axes | None = None
) -> Axes:
    """Each estimate and its interval. An estimate that has no interval is a point alone.

    Parameters
    ----------
    summary : the result of `model.summary(X, y)`
    terms : list of str, or None
        The terms to show, in order. By default all but the intercept, or the 25 that move the
        score most, whatever their units.
    scale : "zscore", numbers by name or for each term shown, or None
        Multiplies the coefficients. "zscore" makes them comparable, by their standard deviations.
    """
    if not isinstance(summary, Summary):
        raise TypeError("Pass the result of model.summary(X, y), which holds the intervals.")
    found = np.array(_rows_of(summary, terms), np.intp)
    effects = (summary.estimate * summary.deviation)[found]
    rows = found[_largest(effects, MOST_TERMS)] if terms is None else found
    names = [summary.terms[row] for row in rows]
    factors = _multipliers(scale, names, np.nan_to_num(summary.deviation[rows], nan=1.0))
    lower, upper = summary.lower[rows] * factors, summary.upper[rows] * factors
    if summary.outputs is not None:
        names = [f"{summary.outputs[row]}: {summary.terms[row]}" for row in rows]

    unit = _unit(scale) + " (log odds)" * summary.logistic + " (log ratio)" * summary.has_rates
    level = f"with {100 * summary.level:g}% interval"
    note = level if np.isfinite(lower).any() else "with no interval: see the summary's notes"
    part = f"The {len(rows)} strongest of {len(found):,}" if len(rows) < len(found) else ""
    ax = axes(ax, f"{unit},\n{note}", part)
    style, places = point_style(0), np.arange(len(rows))
    ax.plot(summary.estimate[rows] * factors, places, **style)
    ax.hlines(places, lower, upper, color=style["color"])
    ax.axvline(0, linestyle="--", **GUIDE)
    ax.set_yticks(places, names, **LITERAL)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    return ax


def _coefficient_names(model: Any) -> list[str]:
    """Steps in front may have passed on a bare array, but most of them know its names."""
    *front, tuned = steps_of(model)
    names, given = list(tuned.coef_names_), None
    if hasattr(tuned, "feature_names_in_"):
        return names
    with suppress(AttributeError):
        for step in front:
            given = given if step in (None, "passthrough") else step.get_feature_names_out(given)
        if given is not None:
            return [re.sub(r"^x(\d+)", lambda x: str(given[int(x[1])]), name) for name in names]
    return names


def _path(model: Any, output: int | None) -> tuple[str, Floats, Floats]:
    """The penalty's name, its values, and a row of coefficients for each value."""
    cure = "Fit a PenaltySearch, or a tuned model such as LassoCV."
    path = np.asarray(require(model, "coef_path_", cure))
    name = "C" if is_given(getattr(model, "Cs", None)) else "alpha"
    values = np.asarray(getattr(model, f"{name}s_"))
    several_ratios = path.ndim > model.coef_.ndim + 1
    if several_ratios or values.ndim > 1:
        ratios = model.l1_ratios_ if hasattr(model, "l1_ratios_") else model.l1_ratio
        chosen = np.argmin(np.abs(np.ravel(ratios) - np.ravel(model.l1_ratio_)[0]))
        path = path[chosen] if several_ratios else path
        values = values[chosen] if values.ndim > 1 else values
    path = path.reshape(len(path), -1, path.shape[-1])
    outputs = path.shape[1]
    if (output is None and outputs > 1) or (output or 0) not in range(outputs):
        raise ValueError(f"Pass output= from 0 to {outputs - 1}, to choose a row of coef_.")
    real = np.flatnonzero(~np.isnan(values[: len(path)]))  # short grids are padded with NaN
    real = real[np.argsort(values[real] * (1 if name == "C" else -1), kind="stable")]
    return name, values[real], path[real, output or 0]


def regularisation_path(
    model: Any, *, scale: Any = None, output: int | None = None, ax: Axes | None = None
) -> Axes:
    """Each coefficient against the penalty, and the penalty that was chosen.

    The ten that move the score most are named, and the others are thin and grey. Except for
    RidgeCV, a path is the mean over the folds, so it passes near `coef_` and not through it.

    Parameters
    ----------
    model : fitted PenaltySearch, or a tuned model such as LassoCV
        Or a pipeline that ends in one. Of several L1 ratios, the chosen one is shown.
    scale : "zscore", numbers by name or for each coefficient, or None
        Multiplies the coefficients. "zscore" makes them comparable, by their standard deviations.
    output : int or None
        The row of `coef_` to show, if there are several classes or targets.
    """
    tuned = last_step(model)
    name, values, path = _path(tuned, output)
    names, deviations = _coefficient_names(model), getattr(tuned, "deviations_", None)
    effects = np.abs(path).max(axis=0) * (1.0 if deviations is None else deviations)
    named = _largest(effects, MOST_NAMED_PATHS)
    path = path * _multipliers(scale, names, deviations)
    best = np.ravel(getattr(tuned, f"{name}_")).take(output or 0, mode="clip")
    chosen = f"Chosen: {best:.3g}"
    # C=inf has no place on the axis, so it stands a decade past the others.
    beyond = 10 * values[np.isfinite(values)].max(initial=1e-300)
    values, best = np.minimum(values, beyond), min(best, beyond)

    unit = _unit(scale) + (
        "" if isinstance(tuned, RidgeCV | RidgeClassifierCV) else ",\nmean of the folds"
    )
    ax = axes(ax, name, unit)
    entries = [
        (ax.plot(values, path[:, j], **spaced(k, len(values)))[0], names[j])
        for k, j in enumerate(named)
    ]
    others = np.delete(path, named, axis=1).T
    lines = [np.column_stack([values, other]) for other in others]
    ax.add_collection(LineCollection(lines, colors="0.75", linewidths=0.6, zorder=1))
    entries.append((ax.axvline(best, **GUIDE), chosen))
    spread_out(ax, values)
    ax.autoscale_view()
    legend(ax, entries)
    if output is not None and len(classes := getattr(tuned, "classes_", ())) > 2:
        ax.set_title(f"Class {classes[output]}", **LITERAL)
    return ax
