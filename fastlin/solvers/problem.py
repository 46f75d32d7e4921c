"""What a solver is asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastlin.arrays import Array, Floats, filled, shallow_copy
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.families.gaussian import Gaussian
from fastlin.linalg.bounds import Bounds, violations

type Report = Callable[[int, float], None]
"""Told the steps taken and the cost, now and then."""

FREE_METRIC = 1e-20  # of a penalised column's, so that a free one takes all that it can


@dataclass(slots=True)
class Limits:
    """When an iterative solver stops, and whom it tells meanwhile."""

    tolerance: float = 1e-10
    most_steps: int = 1000
    report: Report | None = None


@dataclass(slots=True)
class Penalty:
    """strength * sum(factors * (l1_ratio * |w| + (1 - l1_ratio) * w**2 / 2)), w = coef * scale"""

    strength: float = 0.0
    l1_ratio: float = 0.0
    factors: Floats | None = None
    scaling: str | None = None  # names the scale
    on_mean: bool = False  # whether it is added to the mean of the losses, not to their sum
    by_target: Floats | None = None  # multiplies the strength for each target


class Problem:
    """Minimise the rows' sum of weight * loss, plus sum(l1 * |coef| + l2 * coef**2 / 2)."""

    def __init__(
        self,
        given: Rows,
        family: Family,
        penalty: Penalty,
        fit_intercept: bool = True,
        bounds: Bounds | None = None,
    ) -> None:
        self.given, self.given_family = given, family  # before class weights
        self.rows, self.family = family.weigh(given)
        self.penalty, self.fit_intercept, self.bounds = penalty, fit_intercept, bounds
        self.known_scale: Floats | None = None
        self.known_nuisance: float | None = None  # of a similar problem, to start from
        self._l2: Floats | None = None

    @property
    def scale(self) -> Floats:
        """Found when it is first needed, by when a solver's first pass may have told it."""
        if self.known_scale is None:
            self.known_scale = self.given.scaling(self.penalty.scaling).scale
        return self.known_scale

    def strengths(self, share: float = 1.0) -> Floats:
        """Each scaled weight's penalty, beside the sum of the losses."""
        penalty = self.penalty
        share *= penalty.strength * (self.rows.total_weight() if penalty.on_mean else 1.0)
        factors = penalty.factors
        return filled(self.rows.columns, share) if factors is None else share * factors

    @property
    def l2(self) -> Floats:
        if self._l2 is None:
            l2 = self.strengths(1 - self.penalty.l1_ratio)
            self._l2 = l2 if self.penalty.scaling is None else l2 * self.scale**2
        return self._l2

    @property
    def has_l1(self) -> bool:
        penalty = self.penalty
        any_factor = penalty.factors is None or penalty.factors.any()
        return bool(penalty.strength and penalty.l1_ratio and any_factor)

    @property
    def l1(self) -> Floats:
        l1 = self.strengths(self.penalty.l1_ratio)
        return l1 if self.penalty.scaling is None else l1 * self.scale

    @property
    def is_smooth(self) -> bool:
        return not (self.bounds or self.has_l1)

    @property
    def free(self) -> Array:
        """Which columns have no penalty."""
        return np.asarray(self.strengths() == 0)

    @property
    def metric(self) -> Floats:
        """Of many solutions, the one with the least |coef * metric| is returned.

        An L2 penalty that is negligible beside the loss still decides among them.
        """
        relative = self.strengths(1 - self.penalty.l1_ratio)
        if not relative.any():
            return self.scale
        least = FREE_METRIC * np.sqrt(relative[relative > 0].min() / relative.max())
        return np.asarray(self.scale * np.maximum(np.sqrt(relative / relative.max()), least))

    def feasible_slopes(self, slopes: Floats) -> Floats:
        """How hard each slope drives a zero coefficient, in the directions that it may take."""
        if not self.bounds:
            return np.abs(slopes)
        return violations(zeros := np.zeros(self.rows.columns), slopes, zeros, self.bounds)

    def occupied(self) -> Array | None:
        """The columns that have entries, if the others are worth dropping and may stay at zero."""
        forced = self.bounds and self.bounds.clipped(np.zeros(self.rows.columns)).any()
        return self.rows.X.occupied() if self.rows.at_hand and not forced else None

    # Related problems

    def on(self, given: Rows) -> Problem:
        """The same question of other rows, which have their own scales and class weights."""
        return Problem(given, self.given_family, self.penalty, self.fit_intercept, self.bounds)

    def with_penalty(self, penalty: Penalty) -> Problem:
        """`penalty` must name the same scaling."""
        other = shallow_copy(self)
        other.penalty, other._l2 = penalty, None
        return other

    def with_family(self, family: Family) -> Problem:
        """For one that weighs the rows as this one's does."""
        other = shallow_copy(self)
        other.family = other.given_family = family
        return other

    def with_strength(self, strength: float) -> Problem:
        p = self.penalty
        return self.with_penalty(
            Penalty(strength, p.l1_ratio, p.factors, p.scaling, p.on_mean, p.by_target)
        )

    def posed_as(self, rows: Rows, l2: Floats) -> Problem:
        """The same loss on other columns, whose only penalty is `l2`."""
        return Problem(rows, self.family, Penalty(1.0, factors=l2), self.fit_intercept)

    def take_targets(self, targets: Array) -> Problem:
        """These must have one strength."""
        penalty = self.penalty
        if penalty.by_target is not None:
            strength = penalty.strength * float(penalty.by_target[targets[0]])
            penalty = replace(penalty, strength=strength, by_target=None)
        rows = self.rows.take_targets(targets)
        other = Problem(rows, Gaussian(len(targets)), penalty, self.fit_intercept, self.bounds)
        other.known_scale = self.scale
        return other

    def take_columns(self, columns: Array) -> Problem:
        factors = self.penalty.factors
        penalty = replace(self.penalty, factors=None if factors is None else factors[columns])
        other = self.with_penalty(penalty)
        other.bounds = self.bounds and self.bounds.take(columns)
        return other.on(self.given.take_columns(columns))
