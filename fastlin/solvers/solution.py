"""What a solver answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.families.base import Family
from fastlin.matrix.dense import Dense
from fastlin.solvers.certificate import Certificate
lazy from fastlin.solvers.normal_equations import GramFactor
lazy from fastlin.solvers.small import SmallFit


def with_intercepts(coef: Floats, intercept: Floats | float) -> Floats:
    """The layout of a pass's parameters."""
    parameters = np.empty((len(coef), coef.shape[1] + 1))
    parameters[:, :-1], parameters[:, -1] = coef, intercept
    return parameters


def widened(values: Floats, columns: Array, width: int, axis: int = -1) -> Floats:
    """With `values` at these places along an axis, and zeros at the others."""
    values = np.moveaxis(values, axis, -1)
    whole = np.zeros((*values.shape[:-1], width))
    whole[..., columns] = values
    return np.moveaxis(whole, -1, axis)


@dataclass(slots=True)
class Coefficients:
    """In the user's units, with a row for each output."""

    coef: Floats
    intercept: Floats

    def at(self, shift: Floats) -> Floats:
        """The parameters of a pass that subtracts `shift` from X, and what follows it from y."""
        columns = self.coef.shape[1]
        score = self.intercept + self.coef @ shift[:columns] - shift[columns:]
        return with_intercepts(self.coef, score)

    @staticmethod
    def of(parameters: Floats, shift: Floats) -> Coefficients:
        """The inverse of `at`."""
        coef = parameters[:, :-1].copy()
        columns = coef.shape[1]
        return Coefficients(coef, parameters[:, -1] + (shift[columns:] - coef @ shift[:columns]))

    @staticmethod
    def precisely_of(parameters: Floats, shift: Floats, low: Floats | None = None) -> Coefficients:
        """The same for `parameters + low`, where a small intercept is the difference of large
        numbers, which are summed without rounding."""
        parts = [parameters] if low is None else [parameters, low]
        columns = parameters.shape[1] - 1
        origin = Dense(np.append(-shift[:columns], 1.0)[None])
        terms = np.zeros((len(parameters), 2, 1))
        terms[:, 0, 0] = shift[columns:]
        for part in parts:
            intercept = origin.precise_scores(
                np.zeros(columns + 1), with_intercepts(part, 0.0), terms
            )
        return Coefficients(np.sum(parts, axis=0)[:, :-1].copy(), intercept[0])

    @staticmethod
    def zeros(outputs: int, columns: int) -> Coefficients:
        return Coefficients(np.zeros((outputs, columns)), np.zeros(outputs))

    def centred(self) -> Coefficients:
        """The same class probabilities, from rows that sum to zero."""
        coef, intercept = self.coef, self.intercept
        return Coefficients(coef - coef.mean(axis=0), intercept - intercept.mean())


@dataclass(slots=True)
class Solution:
    coefficients: Coefficients
    certificate: Certificate
    route: str  # how it was found, and why that way
    steps: int = 0
    factor: GramFactor | None = None  # of the columns, if the route made one
    root: Callable[[], Floats] | None = None  # has the singular values of the centred, scaled X
    costs: Floats | None = None  # at the start and after each step of a descent
    deviations: Floats | None = None  # of the columns, if the problem's own rows would not tell
    regular: bool = True  # whether a factor has shown the columns to be far from collinear
    parts: Sequence[Solution] = ()  # for each target, if they were solved apart
    small: SmallFit | None = None  # in place of a factor
    family: Family | None = None  # with its nuisance parameter, if that was fitted too

    @staticmethod
    def joined(groups: Sequence[Array], solutions: Sequence[Solution]) -> Solution:
        """From the solutions for these groups of targets."""
        order = np.argsort(np.concatenate(groups))
        coef = np.vstack([one.coefficients.coef for one in solutions])[order]
        intercept = np.concatenate([one.coefficients.intercept for one in solutions])[order]
        parts = [one for one, group in zip(solutions, groups, strict=True) for _ in group]
        worst = min(solutions, key=lambda one: one.certificate.holds)
        return replace(
            worst, coefficients=Coefficients(coef, intercept), parts=[parts[k] for k in order]
        )

    def widened(self, columns: Array, width: int) -> Solution:
        """From the solution on these columns, where the others are empty."""
        coef = widened(self.coefficients.coef, columns, width)
        coefficients = Coefficients(coef, self.coefficients.intercept)
        known = None if self.deviations is None else widened(self.deviations, columns, width)
        return replace(self, coefficients=coefficients, factor=None, deviations=known)


@dataclass(slots=True)
class Path:
    """The solutions for a sequence of penalty strengths, which is the first axis of each array."""

    coef: Floats
    intercept: Floats
    steps: Array
    warnings: set[str] = field(default_factory=set)
    families: Sequence[Family] = ()  # if each has a nuisance parameter of its own

    @staticmethod
    def through(coef: Floats, centre: Floats) -> Path:
        """The fits with these coefficients that pass through `centre`, a point of X and y."""
        columns = coef.shape[-1]
        return Path(coef, centre[columns:] - coef @ centre[:columns], np.ones(len(coef), int))

    @staticmethod
    def of(solutions: Sequence[Solution]) -> Path:
        return Path(
            np.array([one.coefficients.coef for one in solutions]),
            np.array([one.coefficients.intercept for one in solutions]),
            np.array([one.steps for one in solutions]),
            {one.certificate.warning for one in solutions if one.certificate.warning},
            [one.family for one in solutions if one.family],
        )

    @staticmethod
    def joined(parts: Sequence[Path]) -> Path:
        if len(parts) == 1:
            return parts[0]
        return Path(
            np.concatenate([part.coef for part in parts]),
            np.concatenate([part.intercept for part in parts]),
            np.concatenate([part.steps for part in parts]),
            {warning for part in parts for warning in part.warnings},
        )

    def points(self) -> list[Coefficients]:
        return [Coefficients(*pair) for pair in zip(self.coef, self.intercept, strict=True)]
