"""The cost as a landscape, with the path that descent takes over it."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import RectBivariateSpline
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline

from fastlin.arrays import Floats
from fastlin.estimators.scalers import MaxAbsScaler, MeanNormalizer, StandardScaler
from fastlin.parameters import count
from fastlin.plot.canvas import BELOW, COLOURS, axes, legend
from fastlin.plot.costs import cost_history
from fastlin.plot.inputs import Data

SCALERS = {"max": MaxAbsScaler, "mean": MeanNormalizer, "zscore": StandardScaler}
MOST_STEPS = 200  # step k is replayed from the start, so the work grows with the square
PIXELS = 200
LEVELS = 12


@dataclass(frozen=True)
class Coordinates:
    """Where descent steps: the weights of the scaled columns, and then their intercept."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, model: Any, columns: Floats, sample_weight: Any) -> Coordinates:
        zeros = np.zeros(columns.shape[1])
        if model.scaling is None:
            return cls(zeros, zeros + 1)
        scaler = SCALERS[model.scaling]().fit(columns, sample_weight=sample_weight)
        centre = getattr(scaler, "mean_", zeros) if model.fit_intercept else zeros
        return cls(centre, np.asarray(scaler.scale_))

    def point(self, coef: Any, intercept: Any) -> Floats:
        coef = np.ravel(coef)
        return np.append(coef * self.scale, intercept + coef @ self.centre)

    def move(self, model: Any, point: Floats) -> None:
        coef = point[:-1] / self.scale
        model.coef_ = coef.reshape(model.coef_.shape)
        model.intercept_ = point[-1] - coef @ self.centre


def _replay(model: Any, data: Data, steps: int, fit: dict[str, Any]) -> list[tuple[Any, Any]]:
    """The coefficients and the intercept at the start and after each step."""
    quiet = clone(model).set_params(tol=0, epsilon=None, warm_start=False, verbose=False)
    coef, intercept = fit["coef_init"], fit["intercept_init"]
    path = [(0 * model.coef_ if coef is None else coef, 0.0 if intercept is None else intercept)]
    last = copy.deepcopy(model).cost(data.X, data.y, fit["sample_weight"])
    for k in range(1, min(steps, model.n_iter_) + 1):
        replayed = clone(quiet).set_params(max_iter=k).fit(data.X, data.y, **fit)
        first = replayed.cost_history_[0]
        if not np.allclose([first, last], model.cost_history_[[0, -1]], 1e-6, 1e-12 * first):
            raise ValueError(
                "These arguments do not repeat the model's descent. Pass the X, y, sample_weight, "
                "coef_init and intercept_init of its fit, and fit without warm_start."
            )
        path.append((replayed.coef_, replayed.intercept_))
    return path


def _landscape(
    model: Any, data: Data, sample_weight: Any, space: Coordinates, grid: Floats
) -> Floats:
    """The cost over a grid whose two columns are the ticks of the axes. Entry (i, j) is at x[i]."""
    # Squared error is a quadratic, which three knots a side give exactly. Log loss is smooth.
    knots, degree = (3, 2) if is_regressor(model) else (25, 3)
    probe = copy.deepcopy(model)
    point = space.point(model.coef_, model.intercept_)
    xs, ys = np.linspace(grid[0], grid[-1], knots).T
    costs = np.empty((knots, knots))
    for i, j in np.ndindex(knots, knots):
        point[:2] = xs[i], ys[j]
        space.move(probe, point)
        costs[i, j] = probe.cost(data.X, data.y, sample_weight)
    return np.asarray(RectBivariateSpline(xs, ys, costs, kx=degree, ky=degree)(*grid.T))


def _read(model: Any, X: Any, y: Any) -> tuple[Data, Floats, list[str]]:
    cost_history(model)
    if isinstance(model, Pipeline):
        raise TypeError("For a pipeline, pass its last step and the transformed X.")
    data = Data.read(model, X, y)
    cure = "Fit one numeric feature with an intercept, or two, for one target or two classes."
    columns, names = data.numbers((1, 2) if model.fit_intercept else (2,), cure)
    if model.coef_.size != len(names):
        raise ValueError(f"A plane cannot show {model.coef_.size} coefficients. {cure}")
    return data, columns, names


def cost_contours(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    coef_init: Any = None,
    intercept_init: Any = None,
    steps: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """Contours of the cost, and the first steps of descent, on axes of equal scale.

    The plane is the one that the steps are taken in, so its weights are scaled if `scaling` is set.
    One feature gives its weight and the intercept. Two give their weights, with the intercept held
    at its fitted value.

    Parameters
    ----------
    model : fitted GDRegressor, or GDClassifier of two classes
    X, y, sample_weight, coef_init, intercept_init : as given to `fit`
    steps : int
        The most steps to draw, up to 200.
    """
    if count("steps", steps) > MOST_STEPS:
        raise ValueError(f"steps must be from 1 to {MOST_STEPS}, not {steps!r}.")
    data, columns, names = _read(model, X, y)
    fit = {"sample_weight": sample_weight, "coef_init": coef_init, "intercept_init": intercept_init}
    space = Coordinates.of(model, columns, sample_weight)
    path = np.array([space.point(*line)[:2] for line in _replay(model, data, steps, fit)])
    end = space.point(model.coef_, model.intercept_)[:2]

    seen = np.vstack([path, end])
    middle = (seen.min(axis=0) + seen.max(axis=0) + 2 * end) / 4
    reach = 1.25 * np.abs(seen - middle).max() or 1.0
    grid = np.linspace(middle - reach, middle + reach, PIXELS)
    costs = _landscape(model, data, sample_weight, space, grid)
    # The contours of a bowl are evenly spaced if their levels rise as squares.
    levels = costs.min() + np.ptp(costs) * np.linspace(0, 1, LEVELS + 2)[1:-1] ** 2

    scaled = "" if model.scaling is None else " (scaled)"
    labels = [*(f"Weight of {name}{scaled}" for name in names), f"Intercept{scaled}"]
    ax = axes(ax, labels[0], labels[1])
    ax.contour(*grid.T, costs.T, np.unique(levels), colors="0.6", linewidths=0.8)
    (trail,) = ax.plot(*path.T, "o-", color=COLOURS[0], markersize=3, linewidth=1.2)
    (start,) = ax.plot(*path[0], "ks", markerfacecolor="white")
    (fitted,) = ax.plot(*end, "k*", markersize=12, markerfacecolor="white")
    ax.set_aspect("equal")
    ax.locator_params(nbins=5)
    entries = [
        (start, "Start"),
        (trail, f"To step {len(path) - 1}"),
        (fitted, "Optimum" if model.converged_ else f"Step {model.n_iter_}"),
    ]
    legend(ax, entries, **BELOW | {"ncols": 3, "handlelength": 1})
    return ax
