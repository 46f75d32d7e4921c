"""From a fit and its rows to the coefficient table."""

import functools
import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fastlin.arrays import Array, Floats
from fastlin.data.layout import Layout
from fastlin.data.rows import Rows
from fastlin.data.summaries import Spread
from fastlin.families.base import Family
from fastlin.families.gaussian import Gaussian
from fastlin.inference.covariance import Information, PlainInformation, implies_a_constant
from fastlin.inference.table import Summary
from fastlin.solvers.problem import Penalty, Problem
from fastlin.solvers.running import running
from fastlin.solvers.separation import no_optimum, separating_direction
from fastlin.solvers.solution import Coefficients, with_intercepts
from fastlin_ext.codes import EXPONENTIAL, SHARES

MOST_COEFFICIENTS = 5000
FAR = 1e-3  # a fit whose squared distance from the optimum is more than this many variances
LEAST_OVERDISPERSION = 1.2  # which makes errors a tenth too small
MOST_NAMED = 10  # in one note


@dataclass(slots=True)
class Request:
    title: str
    family: Family
    layout: Layout
    fit_intercept: bool
    errors: str
    weights: str  # what they are: "counts", "sampling" or "precision"
    level: float
    converged: bool
    obstacle: str | None  # why the model has no valid p-values
    has_zeros: bool  # whether a penalty or a bound has set coefficients to zero

    @property
    def by_row(self) -> bool:
        """Whether each row is one observation, whatever its weight."""
        return self.weights != "counts"

    @property
    def classes(self) -> list[Any] | None:
        plain = self.family.classes is None or self.family.quadratic
        return None if plain else np.asarray(self.family.classes).tolist()


def _against_baselines(
    fit: Coefficients, request: Request
) -> tuple[Coefficients, Array, dict[str, Any]]:
    """The same model with each first level, and the first class, at zero; and the other columns."""
    layout, shown = request.layout, np.ones(fit.coef.shape[1], bool)
    baselines: dict[str, Any] = {}
    if request.has_zeros:  # a baseline would show them as effects
        return fit, shown, baselines
    coef, intercept, parts = fit.coef.copy(), fit.intercept.copy(), layout.levels()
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


def _r_squared(rows: Rows, request: Request, loss: float) -> float:
    """Or its kin."""
    family, implied = request.family, request.fit_intercept or bool(request.layout.categorical)
    if not implied and family.quadratic:
        spread = rows.spread()
        implied = bool(((spread.deviation == 0) & (spread.mean != 0))[:-1].any())
        few = rows.columns < min(MOST_COEFFICIENTS, rows.weighted_count())
        implied = implied or (few and implies_a_constant(rows))
    return family.r_squared(rows, loss, implied)


def _dispersion(
    rows: Rows, fit: Coefficients, family: Family, loss: float, freedom: float
) -> float:
    if not freedom > 0:
        return math.nan
    if family.quadratic:
        return 2 * loss / freedom
    return family.dispersion(rows, fit.coef, fit.intercept, freedom)


def _overdispersion(request: Request, dispersion: float, freedom: float) -> list[str]:
    """A note, if classical errors assume a dispersion of 1 that the residuals rule out."""
    family, plain = request.family, request.errors == "classical"
    if family.has_dispersion or family.nuisance is not None or not plain:
        return []
    if not (
        dispersion > LEAST_OVERDISPERSION and special.chdtrc(freedom, dispersion * freedom) < 0.01
    ):
        return []
    other = ", or fit NegativeBinomialRegressor" * (family.mean_kind == EXPONENTIAL)
    return [
        f"Overdispersion: y varies {dispersion:.3g} times as much as this model assumes, so these "
        f"errors are too small. Pass errors='HC1'{other}."
    ]


def _errors(
    rows: Rows,
    information: Information | PlainInformation,
    request: Request,
    n: float,
    dispersion: float,
    notes: list[str],
) -> Floats | None:
    """The standard errors; or None, with the reason in `notes`."""
    freedom = n - information.rank
    weight = rows.total_weight()
    if freedom <= 0:
        notes.append(f"No p-values: {n:.10g} rows are too few for {information.rank} coefficients.")
        return None
    variance = weight / n if request.weights == "sampling" else 1.0
    variance = dispersion if request.family.has_dispersion else variance
    # Rounding the coefficients to float64 moves the scores too.
    exact = 1e-27 * weight * information.score_size**2
    exact *= 1.0 if request.family.quadratic else request.family.typical_curvature(rows)
    if request.family.is_smooth and not information.decrement <= FAR * variance + exact:
        notes.append(
            "No p-values: the coefficients are not the unconstrained optimum for these rows. "
            "Pass the rows and weights that the model was fitted on, and let the fit converge."
        )
        return None
    if request.errors == "classical":
        return information.errors(None) * math.sqrt(variance)
    assert isinstance(information, Information)
    meat = information.meat(rows, request.by_row, jackknife=request.errors == "HC3")
    errors = information.errors(meat * (n / freedom if request.errors == "HC1" else 1.0))
    classical = information.errors(None)
    hollow = errors < 1e-6 * classical * math.sqrt(variance)
    if (lone := information.lone_rows(rows, request.by_row)).any():
        hollow |= information.errors(lone) > 1e-5 * classical
    if hollow.any():
        notes.append(_hollow_note(hollow.max(axis=0), request.layout))
    return np.where(hollow, np.nan, errors)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
    return ", ".join(names[:MOST_NAMED]) + more


def _hollow_note(hollow: Array, layout: Layout) -> str:
    names = [
        repr(name) for name in np.array([*layout.coefficient_names, "intercept"])[hollow].tolist()
    ]
    note = f"Robust errors are withheld for {_listed(names)}, which single rows fix exactly."
    rebased = [
        repr(layout.names[k])
        for k, levels in zip(layout.categorical, layout.levels(), strict=True)
        if hollow[levels][1:].all() and layout.columns[k].shares[0] <= min(layout.columns[k].shares)
    ]
    if not rebased:
        return f"{note} Merge levels that have one row with others."
    return (
        f"{note} The baseline of {_listed(rebased)} is such a row: choose another baseline, by "
        "making the column categorical with a common level first."
    )


def _collinear_notes(groups: list[Array], layout: Layout, spread: Spread) -> list[str]:
    """The culprits come first: a measurement is likelier to be one than a level or a dummy is."""
    notes: dict[str, None] = {}
    mean, variance = spread.mean, spread.variance
    dummy = np.isclose(variance, mean * (1 - mean))
    for group in groups:
        owners = layout.owners[group]
        order = np.lexsort((-group, np.bincount(layout.owners)[owners], dummy[group]))
        # A level cannot be dropped, so its column is named.
        names = (
            layout.names[k]
            if k in layout.categorical and len(group) > 1
            else layout.coefficient_names[j]
            for j, k in zip(group[order].tolist(), owners[order].tolist(), strict=True)
        )
        first, *others = map(repr, dict.fromkeys(names))
        what = (
            f"collinear with {_listed(others)}, so none has a" if others else "constant, so has no"
        )
        notes[f"{first}: {what} standard error. Drop {first}."] = None
    return list(notes)[:MOST_NAMED]


def _separation(rows: Rows, fit: Coefficients, request: Request) -> tuple[Coefficients | None, str]:
    """A direction along which the fit has no optimum, and the words for it."""
    free = Problem(rows, request.family, Penalty(), request.fit_intercept)
    if request.converged or not (direction := separating_direction(free, fit)):
        return None, ""
    return direction, (no_optimum(free, direction).warning or "").rpartition(" Add a")[0]


@dataclass(slots=True)
class _Evidence:
    """What the rows say about a fit, before it is laid out as a table."""

    fit: Coefficients  # against the baselines
    places: Array  # of the terms that are shown; -1 is the intercept
    baselines: dict[str, Any]
    errors: Floats | None
    rank: float
    loss: float
    dispersion: float
    r_squared: float
    deviation: Floats  # of each column, and one more
    notes: list[str]


def _plainly(rows: Rows, fit: Coefficients, request: Request, n: float) -> _Evidence | None:
    """For the classical errors of a small fit on numbers, where Python would cost the most."""
    family, plain = request.family, request.errors == "classical" and request.converged
    if not (plain and request.fit_intercept) or request.obstacle or request.layout.categorical:
        return None
    if not (information := PlainInformation.of(rows, family, fit, True)):
        return None
    notes: list[str] = []
    loss = information.total_loss
    dispersion = _dispersion(rows, fit, family, loss, n - information.rank)
    errors = _errors(rows, information, request, n, dispersion, notes)
    if family.quadratic:
        r_squared = 1 - 2 * loss / (rows.total_weight() * float(information.deviation[-1]) ** 2)
    else:
        r_squared = family.r_squared(rows, loss, True)
    rank, places = math.nan if errors is None else information.rank, np.arange(-1, rows.columns)
    figures = rank, loss, dispersion, r_squared, information.deviation
    return _Evidence(fit, places, {}, errors, *figures, notes)


def _obstacle(rows: Rows, fit: Coefficients, request: Request) -> str | None:
    if request.obstacle:
        return request.obstacle
    if fit.coef.size > MOST_COEFFICIENTS:
        return f"No p-values: the limit is {MOST_COEFFICIENTS} coefficients."
    if request.family.ties_with_y(rows, fit.coef, fit.intercept):
        return (
            "No p-values: the fit passes exactly through many rows, as it does if y is mostly one "
            "value. For a y that is mostly zero, fit TweedieRegressor(power=1.5)."
        )
    return None


def _carefully(rows: Rows, fit: Coefficients, request: Request, n: float) -> _Evidence:
    fit, shown, baselines = _against_baselines(fit, request)
    notes: list[str] = []
    errors, rank, dispersion = None, math.nan, request.family.nuisance or math.nan
    if obstacle := _obstacle(rows, fit, request):
        notes.append(obstacle)
        loss = rows.loss_of(request.family.loss, fit.coef, fit.intercept)
    else:
        direction, separation = _separation(rows, fit, request)
        robust = request.errors != "classical"
        family = request.family.for_errors(rows, fit.coef, fit.intercept, n, robust)
        information = Information.of(rows, family, fit, request.fit_intercept, shown, direction)
        dispersion = _dispersion(rows, fit, family, information.total_loss, n - information.rank)
        errors = _errors(rows, information, request, n, dispersion, notes)
        if direction:
            errors = None if errors is None or not np.nansum(errors) else errors
            lacking = "No p-values" if errors is None else "Some terms have no p-value"
            notes.append(
                f"{lacking}. {separation} For real ones, drop those columns or merge their rare "
                "levels."
            )
        loss = information.total_loss
        rank = math.nan if errors is None else information.rank
        if information.collinear:
            notes += _collinear_notes(information.collinear, request.layout, rows.spread())
    places = np.array([-1] * request.fit_intercept + np.flatnonzero(shown).tolist(), np.intp)
    figures = (
        rank,
        loss,
        dispersion,
        _r_squared(rows, request, loss),
        rows.spread().deviation.copy(),
    )
    return _Evidence(fit, places, baselines, errors, *figures, notes)


@functools.lru_cache(4096)  # a loop over groups asks for the same few, and each is slow to find
def _quantile(freedom: float | None, share: float) -> float:
    """Of Student's distribution or, with no `freedom`, of the normal one."""
    return float(special.ndtri(share) if freedom is None else special.stdtrit(freedom, share))


def _one(rows: Rows, fit: Coefficients, request: Request) -> Summary:
    """The table of one target, or of a classifier."""
    family, layout, classes, weight = (
        request.family,
        request.layout,
        request.classes,
        rows.total_weight(),
    )
    n = rows.weighted_count() if request.by_row else weight
    sampled = request.weights == "sampling"
    found = _plainly(rows, fit, request, n) or running(
        lambda: _carefully(rows, fit, request, n), rows, len(fit.coef)
    )
    fit, places, errors = found.fit, found.places, found.errors
    compared = [
        f"{name}={'<missing>' if level is None else level}"
        for name, level in found.baselines.items()
    ]
    against_a_class = bool(classes) and not (request.has_zeros and len(fit.coef) > 1)
    if classes and against_a_class:
        compared.append(f"class {classes[0]}")
    first_row = int(len(fit.coef) > 1 and against_a_class)
    count = len(fit.coef) - first_row
    estimate = with_intercepts(fit.coef, fit.intercept)[first_row:].take(places, 1).ravel()
    error = np.full(estimate.shape, np.nan) if errors is None else errors.take(places, 1).ravel()
    with nullcontext() if np.count_nonzero(error) == len(error) else np.errstate(all="ignore"):
        statistic = estimate / error
    freedom = n - found.rank if family.quadratic and request.errors == "classical" else None
    lower = np.copysign(statistic, -1.0)
    tail = special.ndtr(lower) if freedom is None else special.stdtr(freedom, lower)
    margin = error * _quantile(freedom, (1 + request.level) / 2)
    # Sampling weights give no likelihood, only estimating equations.
    likelihood, dispersion, share = math.nan, found.dispersion, n / weight if sampled else 1.0
    if family.has_likelihood and not sampled:
        likelihood = family.log_likelihood(rows, found.loss, dispersion, not request.by_row)
    if errors is not None and not math.isnan(dispersion):
        found.notes += _overdispersion(request, dispersion, n - found.rank)
    deviance = 2 * found.loss * share
    if not family.has_likelihood:
        deviance = dispersion = math.nan
    shares, fitted = family.mean_kind == SHARES, family.nuisance is not None
    found.deviation[-1], numbers = np.nan, places.tolist()
    names, owners = [*layout.coefficient_names, "intercept"], [*layout.owner_names, None]
    several = classes[first_row:] if classes and count > 1 else None
    return Summary(
        title=request.title + ("" if errors is None else f", {request.errors} errors"),
        terms=[names[j] for j in numbers] * count,
        columns=[owners[j] for j in numbers] * count,
        outputs=several and [label for label in several for _ in numbers],
        estimate=estimate,
        std_error=error,
        statistic=statistic,
        p_value=tail + tail,
        lower=estimate - margin,
        upper=estimate + margin,
        deviation=found.deviation.take(places if count == 1 else numbers * count),
        statistic_name="z" if freedom is None else "t",
        level=request.level,
        logistic=bool(classes) or shares,
        has_odds=against_a_class or shares,
        has_rates=family.mean_kind == EXPONENTIAL,
        r_squared_name=family.r_squared_name,
        deviance=deviance,
        dispersion=dispersion * (1.0 if fitted else share),
        is_glm=family.deviance_name is not None,
        n=n,
        r_squared=found.r_squared,
        log_likelihood=likelihood,
        aic=2 * (found.rank + fitted) - 2 * likelihood,
        baselines=found.baselines,
        notes=[f"Baselines: {', '.join(compared)}.", *found.notes] if compared else found.notes,
    )


def summarise(rows: Rows, fit: Coefficients, request: Request) -> Summary:
    if rows.columns > (width := fit.coef.shape[1]):
        if running(rows.summary, rows).highest[width : rows.columns].any():
            raise ValueError(
                "X has levels that training never saw. Pass the rows that the model was fitted on."
            )
        rows = rows.take_columns(np.arange(width))
    if rows.has_offset and request.family.quadratic:
        rows = request.family.weigh(rows)[0]
    if rows.targets == 1:
        return _one(rows, fit, request)
    classes, request = request.family.classes, replace(request, family=Gaussian())
    labels = range(rows.targets) if classes is None else classes.tolist()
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
        for name in [*arrays, "r_squared", "deviance", "dispersion", "log_likelihood", "aic"]
    }
    return replace(
        parts[0],
        terms=parts[0].terms * len(parts),
        columns=parts[0].columns * len(parts),
        outputs=[k for k, part in zip(labels, parts, strict=True) for _ in part.terms],
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        **joined,
    )
