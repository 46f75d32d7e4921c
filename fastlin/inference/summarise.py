"""From a fit and its rows to the coefficient table."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fastlin.arrays import Array, Floats
from fastlin.data.layout import Layout
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.families.gaussian import Gaussian
from fastlin.inference.covariance import Information
from fastlin.inference.table import Summary
from fastlin.solvers.problem import Penalty, Problem
from fastlin.solvers.running import running
from fastlin.solvers.separation import no_optimum, separating_direction
from fastlin.solvers.solution import Coefficients

MOST_COEFFICIENTS = 5000
FAR = 1e-3  # a fit whose squared distance from the optimum is more than this many variances


@dataclass(frozen=True)
class Request:
    title: str
    family: Family
    layout: Layout
    fit_intercept: bool
    errors: str
    sampled: bool  # whether weights are sampling weights, not counts
    level: float
    converged: bool
    obstacle: str | None  # why the model has no valid p-values

    @property
    def classes(self) -> list[Any] | None:
        return None if self.family.classes is None else self.family.classes.tolist()


def _against_baselines(
    fit: Coefficients, request: Request
) -> tuple[Coefficients, Array, dict[str, Any]]:
    """The same model with each first level, and the first class, at zero; and the other columns."""
    coef = fit.coef.copy()
    intercept = fit.intercept.copy()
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


def _fit_figures(rows: Rows, request: Request, loss: float, n: float) -> tuple[float, float]:
    """R squared, or its kin, and the log-likelihood."""
    family, implied = request.family, request.fit_intercept or bool(request.layout.categorical)
    if not implied:
        spread = rows.spread()
        implied = bool(((spread.deviation == 0) & (spread.mean != 0))[:-1].any())
    return family.r_squared(rows, loss, implied), family.log_likelihood(rows, loss, n)


def _errors(
    rows: Rows, information: Information, request: Request, n: float, notes: list[str]
) -> Floats | None:
    """The standard errors; or None, with the reason in `notes`."""
    linear = request.family.quadratic
    freedom = n - information.rank
    weight = rows.total_weight()
    if freedom <= 0:
        notes.append(f"No p-values: {n:.10g} rows are too few for {information.rank} coefficients.")
        return None
    variance = 2 * information.total_loss / freedom if linear else weight / n
    # Rounding the coefficients to float64 moves the scores too.
    exact = 1e-27 * weight * information.score_size**2
    if not information.decrement <= FAR * variance + exact:
        notes.append(
            "No p-values: the coefficients are not the unconstrained optimum for these rows. "
            "Pass the rows and weights that the model was fitted on, and let the fit converge."
        )
        return None
    if request.errors == "classical":
        return information.errors(None) * math.sqrt(variance)
    meat = information.meat(rows, request.sampled, jackknife=request.errors == "HC3")
    if np.isnan(meat).any():
        notes.append(
            "No p-values: one row alone fixes a coefficient, so HC3 is undefined. Use errors='HC1'."
        )
        return None
    errors = information.errors(meat * (n / freedom if request.errors == "HC1" else 1.0))
    if (hollow := errors < 1e-6 * information.errors(None) * math.sqrt(variance)).any():
        notes.append("A coefficient that single rows fix exactly has no robust error.")
    return np.where(hollow, np.nan, errors)


def _collinear_notes(information: Information, names: list[str]) -> list[str]:
    notes = []
    for columns in information.collinear[:10]:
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


def _obstacle(rows: Rows, fit: Coefficients, request: Request) -> str | None:
    if fit.coef.size > MOST_COEFFICIENTS:
        return f"No p-values: the limit is {MOST_COEFFICIENTS} coefficients."
    if not request.converged:
        free = Problem(rows, request.family, Penalty(), request.fit_intercept)
        if direction := separating_direction(free, fit):
            return (
                f"No p-values. {no_optimum(free, direction).warning} "
                "For real ones, drop those columns or merge their rare levels."
            )
    return None


def _one(rows: Rows, fit: Coefficients, request: Request) -> Summary:
    """The table of one target, or of a classifier."""
    fit, shown, baselines = _against_baselines(fit, request)
    names = request.layout.coefficient_names
    linear = request.family.quadratic
    n = rows.weighted_count() if request.sampled else rows.total_weight()
    compared = [
        f"{name}={'<missing>' if level is None else level}" for name, level in baselines.items()
    ]
    if request.classes:
        compared.append(f"class {request.classes[0]}")
    notes = [f"Baselines: {', '.join(compared)}."] * bool(compared)
    errors, rank = None, math.nan
    if obstacle := request.obstacle or _obstacle(rows, fit, request):
        notes.append(obstacle)
        total = rows.loss_of(request.family.loss, fit.coef, fit.intercept)
    else:
        information = Information.of(rows, request.family, fit, request.fit_intercept, shown)
        errors = _errors(rows, information, request, n, notes)
        total = information.total_loss
        rank = math.nan if errors is None else information.rank
        notes += _collinear_notes(information, names)

    places = np.r_[[-1] * request.fit_intercept, np.flatnonzero(shown)].astype(np.intp)
    estimates = np.column_stack((fit.coef, fit.intercept))[len(fit.coef) > 1 :, places]
    estimate = estimates.ravel()
    error = np.full(estimate.shape, np.nan) if errors is None else errors[:, places].ravel()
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
    r_squared, likelihood = _fit_figures(rows, request, total, n)
    deviation = np.append(rows.spread().deviation[: rows.columns], np.nan)
    several = request.classes[1:] if request.classes and len(estimates) > 1 else None
    return Summary(
        title=request.title + ("" if errors is None else f", {request.errors} errors"),
        terms=np.array([*names, "intercept"], object)[places].tolist() * len(estimates),
        outputs=several and [label for label in several for _ in places],
        estimate=estimate,
        std_error=error,
        statistic=statistic,
        p_value=2 * tail,
        lower=estimate - margin,
        upper=estimate + margin,
        deviation=np.tile(deviation[places], len(estimates)),
        statistic_name="t" if student else "z",
        level=request.level,
        logistic=bool(request.classes),
        r_squared_name=request.family.r_squared_name,
        deviance=2 * total * n / rows.total_weight(),
        n=n,
        r_squared=r_squared,
        log_likelihood=likelihood,
        aic=math.nan if request.sampled else 2 * rank - 2 * likelihood,
        baselines=baselines,
        notes=notes,
    )


def _summarise(rows: Rows, fit: Coefficients, request: Request) -> Summary:
    if rows.columns > (width := fit.coef.shape[1]):
        if rows.summary().highest[width : rows.columns].any():
            raise ValueError(
                "X has levels that training never saw. Pass the rows that the model was fitted on."
            )
        rows = rows.take_columns(np.arange(width))
    if rows.targets == 1:
        return _one(rows, fit, request)
    request = replace(request, family=Gaussian())
    parts = [
        _one(
            rows.take_targets(np.array([k])),
            Coefficients(fit.coef[[k]], fit.intercept[[k]]),
            request,
        )
        for k in range(rows.targets)
    ]
    arrays = ["estimate", "std_error", "statistic", "p_value", "lower", "upper", "deviation"]
    joined: dict[str, Any] = {
        name: np.hstack([getattr(part, name) for part in parts])
        for name in [*arrays, "r_squared", "deviance", "log_likelihood", "aic"]
    }
    return replace(
        parts[0],
        terms=parts[0].terms * len(parts),
        outputs=[k for k, part in enumerate(parts) for _ in part.terms],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        **joined,
    )


def summarise(rows: Rows, fit: Coefficients, request: Request) -> Summary:
    return running(lambda: _summarise(rows, fit, request), rows, len(fit.coef))
