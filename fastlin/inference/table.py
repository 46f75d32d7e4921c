"""The coefficient table, in a terminal, in a notebook and as a data frame."""

import html
import math
from dataclasses import dataclass
from itertools import groupby, repeat
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fastlin.arrays import Floats

MOST_LEVELS = 25  # a column with more is printed as one line
MOST_LINES = 5000


def _ratios(flag: str, logarithms: str) -> property:
    @np.errstate(over="ignore")
    def ratios(table: Summary) -> Any:
        return np.exp(getattr(table, logarithms)) if getattr(table, flag) else None

    return property(ratios)


@dataclass(repr=False, eq=False)
class Summary:
    """What `model.summary(X, y)` returns. Each array has an entry for each of `terms`.

    An entry that would mislead is NaN, and `notes` says why.

    Attributes
    ----------
    terms : list of str
        "intercept", then the coefficients. A baseline level has no row.
    columns : list
        The input column that each term comes from; None for the intercept.
    outputs : list or None
        Each row's class or target, if there are several.
    estimate, std_error, statistic, p_value, lower, upper : arrays
        `statistic` is t for classical least squares and z otherwise.
    deviation : array
        The standard deviation of each term's column; NaN for the intercept.
    odds_ratio, odds_lower, odds_upper : arrays, or None if there is no baseline class
    rate_ratio, rate_lower, rate_upper : arrays, or None if the link is not the logarithm
    n, r_squared, deviance, log_likelihood, aic : numbers; arrays for several targets
        For a classifier, `r_squared` is McFadden's, and for a generalised linear model D².
        For least squares, `deviance` is the sum of the squared residuals.
    dispersion : number, or an array for several targets
        Pearson's estimate, which for least squares is the residuals' variance. For a negative
        binomial model, its `dispersion_`.
    baselines : dict
        The level that each categorical column's others are compared with.
    notes : list of str
    """

    title: str
    terms: list[str]
    columns: list[str | None]
    outputs: list[Any] | None
    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    lower: Floats
    upper: Floats
    deviation: Floats
    statistic_name: str
    level: float
    logistic: bool
    has_odds: bool  # whether estimates are log odds against one class
    has_rates: bool  # whether they are logarithms of ratios of means
    is_glm: bool  # whether the deviance and the dispersion are worth printing
    n: float
    r_squared: Any
    r_squared_name: str
    deviance: Any
    dispersion: Any
    log_likelihood: Any
    aic: Any
    baselines: dict[str, Any]
    notes: list[str]

    odds_ratio = _ratios("has_odds", "estimate")
    odds_lower, odds_upper = _ratios("has_odds", "lower"), _ratios("has_odds", "upper")
    rate_ratio = _ratios("has_rates", "estimate")
    rate_lower, rate_upper = _ratios("has_rates", "lower"), _ratios("has_rates", "upper")

    def _labels(self) -> dict[str, list[Any]]:
        output = "class" if self.logistic else "target"
        return ({} if self.outputs is None else {output: self.outputs}) | {"term": self.terms}

    def _numbers(self) -> dict[str, Floats]:
        names = ["estimate", "std_error", "statistic", "p_value", "lower", "upper"]
        names += ["odds_ratio", "odds_lower", "odds_upper"] * self.has_odds
        names += ["rate_ratio", "rate_lower", "rate_upper"] * self.has_rates
        return {name: getattr(self, name) for name in names}

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A "pandas", "polars" or "pyarrow" table. In pandas, the terms are the index."""
        frame = nw.from_dict(self._labels() | self._numbers(), backend=backend)
        if frame.implementation.is_pandas():
            frame = nw.maybe_set_index(frame, list(self._labels()))
        return frame.to_native()

    def _lines(self) -> list[range]:
        """The terms that each printed line stands for."""
        lines: list[range] = []
        start = 0
        for _, group in groupby(zip(self.outputs or repeat(0), self.columns, strict=False)):
            run = range(start, start := start + len(list(group)))
            lines += [run] if len(run) > MOST_LEVELS else [range(k, k + 1) for k in run]
        return lines

    def _folded(self, line: range) -> str:
        if len(line) == 1:
            return self.terms[line[0]]
        estimates = self.estimate[line.start : line.stop]
        nonzero = int(np.count_nonzero(estimates))
        count = f"{len(line):,} levels" + f", {nonzero:,} not zero" * (nonzero < len(line))
        return f"{self.columns[line[0]]} ({count})"

    def _cells(self) -> list[list[str]]:
        """The header, and then the rows. Columns with nothing to show are left out."""
        tail = 50 * (1 - self.level)
        headers = {
            "std_error": "std error",
            "statistic": self.statistic_name,
            "p_value": "p",
            "lower": f"[{tail:.4g}%",
            "upper": f"{100 - tail:.4g}%]",
        }
        for kind in "odds", "rate":
            headers[f"{kind}_ratio"] = f"{kind} ratio"
            headers |= {f"{kind}_{side}": headers[side] for side in ("lower", "upper")}
        lines = self._lines()[:MOST_LINES]
        firsts, folded = [line[0] for line in lines], np.array([len(line) > 1 for line in lines])
        labels = {name: [values[k] for k in firsts] for name, values in self._labels().items()}
        labels["term"] = list(map(self._folded, lines))
        columns = [[name, *map(_printable, values)] for name, values in labels.items()]
        for name, values in self._numbers().items():
            if not np.isnan(values).all():
                digits = 6 if name == "estimate" else 3 if name in ("statistic", "p_value") else 4
                shown = np.where(folded, np.nan, values[firsts])
                columns.append([headers.get(name, name), *(_number(v, digits) for v in shown)])
        return [list(row) for row in zip(*columns, strict=True)]

    def _footer(self) -> list[str]:
        fit = {
            self.r_squared_name: self.r_squared,
            **({"deviance": self.deviance, "dispersion": self.dispersion} if self.is_glm else {}),
            "log-likelihood": self.log_likelihood,
            "AIC": self.aic,
        }
        figures = [
            f"{name} = {', '.join(_number(value, 6) for value in np.atleast_1d(values))}"
            for name, values in fit.items()
            if not np.isnan(values).all()
        ]
        lines = ["   ".join([f"n = {self.n:.10g}", *figures]), *self.notes]
        if (count := len(self._lines())) > MOST_LINES:
            lines.insert(0, f"... and {count - MOST_LINES} more rows; see to_frame().")
        elif count < len(self.terms):
            lines.insert(0, "to_frame() has a row for every level.")
        return [_printable(line) for line in lines]

    def __repr__(self) -> str:
        cells, labels = self._cells(), len(self._labels())
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        rows = [
            "  ".join(
                cell.ljust(w) if k < labels else cell.rjust(w)
                for k, (cell, w) in enumerate(zip(row, widths, strict=True))
            )
            for row in cells
        ]
        rule = "-" * len(rows[0])
        return "\n".join([_printable(self.title), rows[0], rule, *rows[1:], rule, *self._footer()])

    def _repr_html_(self) -> str:
        header, *body = self._cells()

        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        # These classes keep notebooks from reading a name with dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><caption>{html.escape(self.title)}</caption><thead>{row(header, 'th')}</thead>"
            f"<tbody>{''.join(row(cells, 'td') for cells in body)}</tbody></table>"
            f"{''.join(f'<p>{html.escape(line)}</p>' for line in self._footer())}</div>"
        )


def _printable(value: Any) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def _number(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value + 0.0:.{digits}g}"
