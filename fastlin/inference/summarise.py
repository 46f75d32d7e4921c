"""From a fitted line and its rows to the coefficient table."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fastlin.arrays import Array, Floats
from fastlin.data.layout import Layout
from fastlin.data.rows import Rows
from fastlin.inference.covariance import Information
from fastlin.inference.table import Summary
from fastlin.solvers.logistic.separation import separating_direction, separation_message
from fastlin.solvers.problem import Coefficients, Objective
from fastlin_ext.codes import SQUARED

MOST_COEFFICIENTS = 5000
FAR = 1e-3  # a fit whose squared distance from the optimum is more than this many variances


@dataclass(frozen=True)
class Request:
    title: str
    loss: int
    layout: Layout
    classes: list[Any] | None
    fit_intercept: bool
    errors: str
    sampled: bool  # whether weights are sampling weights, not counts
    level: float
    converged: bool
    obstacle: str | None  # why the model has no valid p-values


def _against_baselines(
    line: Coefficients, request: Request
) -> tuple[Coefficients, Array, dict[str, Any]]:
    """The same model with each first level, and the first class, at zero; and the other columns."""
    coef = line.coef.copy()
    intercept = line.intercept.copy()
    layout = request.layout
    shown = np.ones(coef.shape[1], bool)
    baselines = {}
    parts = layout.levels()
    # With no intercept, the levels of the first categorical column stand in for it.
    for k, part in list(zip(layout.categorical, parts, strict=True))[not request.fit_intercept :]:
        first = coef[:, part.start].copy()
        coef[:, part] -= first[:, None]
        if request.fit_intercept:
            intercept += first
        else:
            coef[:, parts[0]] += first[:, None]
        shown[part.start] = False
        baselines[layout.names[k]] = (layout.columns[k].levels or [])[0]
    if request.classes and len(coef) > 1:
        coef, intercept = coef - coef[0], intercept - intercept[0]
    return Coefficients(coef, intercept), shown, baselines


def _fit_figures(design: Rows, request: Request, loss: float, n: float) -> tuple[float, float]:
    """R squared and the log-likelihood."""
    weight = design.total_weight()
    if request.loss != SQUARED:
        totals = design.class_totals(len(request.classes or ()))
        return 1 + loss / float(special.xlogy(totals, totals / weight).sum()), -loss * n / weight
    spread = design.spread()
    constant = ((spread.deviation == 0) & (spread.mean != 0))[:-1].any()
    about_the_mean = request.fit_intercept or constant or request.layout.categorical
    variance = spread.variance[-1] + (0.0 if about_the_mean else spread.mean[-1] ** 2)
    mean_square = 2 * loss / weight
    likelihood = -n / 2 * (math.log(2 * math.pi * mean_square) + 1) if mean_square else math.inf
    return 1 - mean_square / variance if variance > 0 else math.nan, likelihood


def _errors(
    information: Information, request: Request, n: float, notes: list[str]
) -> Floats | None:
    """The standard errors; or None, with the reason in `notes`."""
    design = information.design
    linear = request.loss == SQUARED
    freedom = n - information.rank
    weight = design.total_weight()
    if freedom <= 0:
        notes.append(f"No p-values: {n:.10g} rows are too few for {information.rank} coefficients.")
        return None
    variance = 2 * information.total_loss / freedom if linear else weight / n
    # Rounding the coefficients to float64 moves the scores too.
    exact = 1e-27 * weight * information.score_size**2
    if not information.gain <= FAR * variance + exact:
        notes.append(
            "No p-values: the coefficients are not the unconstrained optimum for these rows. "
            "Pass the rows and weights that the model was fitted on, and let the fit converge."
        )
        return None
    if request.errors == "classical":
        return information.errors(None) * math.sqrt(variance)
    meat = information.meat(request.sampled, jackknife=request.errors == "HC3")
    if np.isnan(meat).any():
        notes.append(
            "No p-values: one row alone fixes a coefficient, so HC3 is undefined. Use errors='HC1'."
        )
        return None
    errors = information.errors(meat * (n / freedom if request.errors == "HC1" else 1.0))
    if (hollow := errors < 1e-6 * information.errors(None) * math.sqrt(variance)).any():
        notes.append("A coefficient that single rows fix exactly has no robust error.")
    return np.where(hollow, np.nan, errors)


def _tie_notes(information: Information, names: list[str]) -> list[str]:
    notes = []
    for columns in information.ties[:10]:
        listed = ", ".join(repr(names[j]) for j in columns[:10])
        what = (
            f"{listed} is constant"
            if len(columns) == 1
            else f"The effects of {listed} cannot be told apart"
        )
        notes.append(
            f"{what}, so there is no standard error. Drop "
            f"{'it' if len(columns) == 1 else 'one of them'}."
        )
    return notes


def _obstacle(design: Rows, line: Coefficients, request: Request) -> str | None:
    if line.coef.size > MOST_COEFFICIENTS:
        return f"No p-values: the limit is {MOST_COEFFICIENTS} coefficients."
    if request.loss != SQUARED and not request.converged:
        free = Objective(
            request.loss, len(line.coef), np.zeros(design.columns), None, request.fit_intercept
        )
        if direction := separating_direction(design, free, line):
            return (
                f"No p-values. {separation_message(design, request.layout.levels(), direction)} "
                "For real ones, drop those columns or merge their rare levels."
            )
    return None


def _one(design: Rows, line: Coefficients, request: Request) -> Summary:
    """The table of one target, or of a classifier."""
    line, shown, baselines = _against_baselines(line, request)
    names = request.layout.coefficient_names
    linear = request.loss == SQUARED
    n = design.weighted_rows() if request.sampled else design.total_weight()
    compared = [
        f"{name}={'<missing>' if level is None else level}" for name, level in baselines.items()
    ]
    if request.classes:
        compared.append(f"class {request.classes[0]}")
    notes = [f"Baselines: {', '.join(compared)}."] * bool(compared)
    errors, rank = None, math.nan
    if obstacle := request.obstacle or _obstacle(design, line, request):
        notes.append(obstacle)
        total = design.loss_of(request.loss, line.coef, line.intercept)
    else:
        information = Information.of(design, request.loss, line, request.fit_intercept, shown)
        errors = _errors(information, request, n, notes)
        total = information.total_loss
        rank = math.nan if errors is None else information.rank
        notes += _tie_notes(information, names)

    rows = np.r_[[-1] * request.fit_intercept, np.flatnonzero(shown)].astype(np.intp)
    estimates = np.column_stack((line.coef, line.intercept))[len(line.coef) > 1 :, rows]
    estimate = estimates.ravel()
    error = np.full(estimate.shape, np.nan) if errors is None else errors[:, rows].ravel()
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / error
    student = linear and request.errors == "classical"
    upper_share = (1 + request.level) / 2
    tail = (
        special.stdtr(n - rank, -np.abs(statistic)) if student else special.ndtr(-np.abs(statistic))
    )
    margin = error * (
        special.stdtrit(n - rank, upper_share) if student else special.ndtri(upper_share)
    )
    r_squared, likelihood = _fit_figures(design, request, total, n)
    deviation = np.append(design.spread().deviation[: design.columns], np.nan)
    several = request.classes[1:] if request.classes and len(estimates) > 1 else None
    return Summary(
        title=request.title + ("" if errors is None else f", {request.errors} errors"),
        terms=np.array([*names, "intercept"], object)[rows].tolist() * len(estimates),
        outputs=several and [label for label in several for _ in rows],
        estimate=estimate,
        std_error=error,
        statistic=statistic,
        p_value=2 * tail,
        lower=estimate - margin,
        upper=estimate + margin,
        deviation=np.tile(deviation[rows], len(estimates)),
        statistic_name="t" if student else "z",
        level=request.level,
        logistic=not linear,
        n=n,
        r_squared=r_squared,
        log_likelihood=likelihood,
        aic=math.nan if request.sampled else 2 * rank - 2 * likelihood,
        baselines=baselines,
        notes=notes,
    )


def summarise(design: Rows, line: Coefficients, request: Request) -> Summary:
    if design.columns > (width := line.coef.shape[1]):
        if design.summary().highest[width : design.columns].any():
            raise ValueError(
                "X has levels that training never saw. Pass the rows that the model was fitted on."
            )
        design = design.take_columns(np.arange(width))
    if design.targets == 1:
        return _one(design, line, request)
    parts = [
        _one(
            design.take_targets(np.array([k])),
            Coefficients(line.coef[[k]], line.intercept[[k]]),
            request,
        )
        for k in range(design.targets)
    ]
    arrays = ["estimate", "std_error", "statistic", "p_value", "lower", "upper", "deviation"]
    joined: dict[str, Any] = {
        name: np.hstack([getattr(part, name) for part in parts])
        for name in [*arrays, "r_squared", "log_likelihood", "aic"]
    }
    return replace(
        parts[0],
        terms=parts[0].terms * len(parts),
        outputs=[k for k, part in enumerate(parts) for _ in part.terms],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        **joined,
    )
