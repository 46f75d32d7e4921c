"""What a solver is asked, and what it answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin_ext.threads import serial_blas

Report: TypeAlias = Callable[[int, float], None]
"""Told the steps taken and the cost, now and then."""

Root: TypeAlias = Callable[[], Floats]
"""Makes a matrix with the nonzero singular values of the centred, scaled X, one for each row."""


@dataclass(slots=True)
class Objective:
    """The rows' sum of weight * loss, plus sum(l1 * |w| + l2 * w**2 / 2) for w = coef * scale."""

    loss: int
    outputs: int
    l2: Floats  # one for each column
    scaling: str | None  # names the scale
    fit_intercept: bool
    l1: Floats | None = None
    positive: bool = False
    levels: Sequence[slice] = ()  # the columns that come from each categorical one

    @property
    def free(self) -> Array:
        """Which columns have no penalty."""
        return np.asarray((self.l2 if self.l1 is None else self.l2 + self.l1) == 0)

    def push(self, slopes: Floats) -> Floats:
        """How hard each slope drives a zero coefficient, in the directions that it may take."""
        return np.asarray(-slopes if self.positive else np.abs(slopes))


@dataclass(slots=True)
class Limits:
    """When an iterative solver stops, and whom it tells meanwhile."""

    tolerance: float
    most_steps: int
    report: Report | None = None


def with_intercepts(coef: Floats, intercept: Floats) -> Floats:
    """The layout of a pass's parameters."""
    parameters = np.empty((len(coef), coef.shape[1] + 1))
    parameters[:, :-1], parameters[:, -1] = coef, intercept
    return parameters


@dataclass(slots=True)
class Coefficients:
    """Coefficients in the user's units, with a row for each output."""

    coef: Floats
    intercept: Floats

    def at(self, shift: Floats) -> Floats:
        """The parameters of a pass that subtracts `shift` from X, and what follows it from y."""
        columns = self.coef.shape[1]
        score = self.intercept + self.coef @ shift[:columns] - shift[columns:]
        return with_intercepts(self.coef, score)

    @staticmethod
    def of(parameters: Floats, shift: Floats) -> "Coefficients":
        """The inverse of `at`."""
        coef = parameters[:, :-1].copy()
        columns = coef.shape[1]
        return Coefficients(coef, parameters[:, -1] + (shift[columns:] - coef @ shift[:columns]))

    @staticmethod
    def zeros(outputs: int, columns: int) -> "Coefficients":
        return Coefficients(np.zeros((outputs, columns)), np.zeros(outputs))

    def centred(self) -> "Coefficients":
        """The same class probabilities, from rows that sum to zero."""
        return Coefficients(
            self.coef - self.coef.mean(axis=0), self.intercept - self.intercept.mean()
        )


@dataclass(slots=True)
class Solution:
    line: Coefficients
    scale: Floats
    route: str  # how it was found, and why that way
    steps: int = 0
    converged: bool = True
    warning: str | None = None  # why it did not converge, and what to do
    root: Root | None = None
    by_moments: bool = False  # whether the Gram matrix told all about which columns depend
    gap: float = 0.0  # the duality gap of an L1 fit, as a mean over the rows


@dataclass(slots=True)
class Path:
    """The solutions for a sequence of penalty strengths, which is the first axis of each array."""

    coef: Floats
    intercept: Floats
    steps: Array
    warnings: set[str] = field(default_factory=set)

    @staticmethod
    def through(coef: Floats, centre: Floats) -> "Path":
        """The lines with these coefficients that pass through `centre`, a point of X and y."""
        columns = coef.shape[-1]
        return Path(coef, centre[columns:] - coef @ centre[:columns], np.ones(len(coef), int))

    @staticmethod
    def of(solutions: Sequence[Solution]) -> "Path":
        return Path(
            np.array([solution.line.coef for solution in solutions]),
            np.array([solution.line.intercept for solution in solutions]),
            np.array([solution.steps for solution in solutions]),
            {solution.warning for solution in solutions if solution.warning},
        )

    @staticmethod
    def joined(parts: Sequence["Path"]) -> "Path":
        return Path(
            np.concatenate([part.coef for part in parts]),
            np.concatenate([part.intercept for part in parts]),
            np.concatenate([part.steps for part in parts]),
            {warning for part in parts for warning in part.warnings},
        )

    def lines(self) -> list[Coefficients]:
        return [Coefficients(*pair) for pair in zip(self.coef, self.intercept, strict=True)]


class solving:
    """What a solver runs in. It looks for overflow and NaN itself, so NumPy need not warn."""

    def __init__(self, work: float = math.inf) -> None:
        self.blas = serial_blas(work)
        self.errors = np.errstate(all="ignore")

    def __enter__(self) -> None:
        self.blas.__enter__()
        self.errors.__enter__()

    def __exit__(self, *error: Any) -> None:
        self.errors.__exit__(*error)
        self.blas.__exit__(*error)


def best_constant(totals: Floats, fit_intercept: bool) -> tuple[Floats, float]:
    """The intercepts of a classifier with no coefficients, and its loss."""
    logs = np.log(totals / totals.sum() if fit_intercept else np.full(len(totals), 1 / len(totals)))
    return (logs[1:] - logs[0] if len(totals) == 2 else logs - logs.mean()), -float(totals @ logs)
