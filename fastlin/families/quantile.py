"""The pinball loss, whose minimum is a quantile of y (Koenker and Bassett, 1978)."""

import math

import numpy as np
from scipy import special

from fastlin.arrays import Floats, shallow_copy
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs
from fastlin.families.residuals import centre_and_spread, gathered, probed_targets, quantile_of
from fastlin.matrix.losses import shaped
from fastlin_ext import codes

TIE = 1e-10  # of y's spread: a residual that is only rounding
MOST_TIED = 0.25  # of the rows, apart from those that any exact fit passes through
NORMAL_QUARTILES = 1.34  # how many deviations they are apart


def _parabola(z: Floats) -> Floats:
    """Epanechnikov's kernel."""
    return np.asarray(0.75 * np.maximum(1 - z * z, 0.0))


class Quantile(Family):
    of_residuals = has_dispersion = True
    is_smooth = is_canonical = has_likelihood = False
    tuning_score, r_squared_name = "neg_mean_pinball_loss", "pseudo R²"
    # For standard errors, the density of the residuals at zero stands in for the curvature.
    bandwidth, density = 1.0, math.nan

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self.loss = share, shaped(codes.PINBALL, share)

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        centre = centre_and_spread(*probed_targets(rows), self.share)[0]
        return self.constant_fit(rows, centre * fit_intercept)

    def null_loss(self, rows: Rows) -> float:
        targets = gathered(rows.labels_alone(), np.zeros((1, 0)), np.zeros(1))
        return self.constant_fit(rows, quantile_of(*targets, self.share))[1]

    def score_unit(self, rows: Rows) -> float:
        return centre_and_spread(*probed_targets(rows))[1]

    def typical_curvature(self, rows: Rows) -> float:
        return 1 / self.score_unit(rows)

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        if not math.isnan(self.density):
            yield 0, 0, np.full(block.count, self.density)
            return
        errors = block.scores(shift, parameters)[:, 0] - (block.labelled[:, 0] - shift[-1])
        yield 0, 0, _parabola(errors / self.bandwidth) / self.bandwidth

    def ties_with_y(self, rows: Rows, coef: Floats, intercept: Floats) -> bool:
        errors, passed = gathered(rows, coef, intercept)[0], int(np.count_nonzero(coef)) + 1
        tied = np.count_nonzero(np.abs(errors) < TIE * self.score_unit(rows))
        return bool(tied - passed > MOST_TIED * max(len(errors) - passed, 0))

    def for_errors(
        self, rows: Rows, coef: Floats, intercept: Floats, n: float, robust: bool
    ) -> Family:
        """One density for all the rows, or each row's own (Powell, 1991). The bandwidth is that of
        Hall and Sheather (1988)."""
        other, (errors, weights) = shallow_copy(self), gathered(rows, coef, intercept)
        z = float(special.ndtri(self.share))
        width = (
            float(special.ndtri(0.975)) ** 2
            * 1.5
            * math.exp(-z * z)
            / math.tau
            / (2 * z * z + 1)
            / n
        ) ** (1 / 3)
        width = min(width, 0.99 * self.share, 0.99 * (1 - self.share))
        if (weights == 1).all():
            low, high = map(float, np.quantile(errors, (0.25, 0.75)))
        else:
            low, high = (quantile_of(errors, weights, share) for share in (0.25, 0.75))
        deviation = rows.spread().deviation[-1]
        spread = min(deviation, (high - low) / NORMAL_QUARTILES) or deviation or 1.0
        ends = special.ndtri([self.share - width, self.share + width])
        other.bandwidth = float(spread * np.ptp(ends))
        if not robust:
            near = np.average(_parabola(errors / other.bandwidth), weights=weights)
            other.density = float(near) / other.bandwidth
        return other

    def dispersion(self, rows: Rows, coef: Floats, intercept: Floats, freedom: float) -> float:
        """What makes the inverse Hessian the covariance."""
        return (
            self.share * (1 - self.share) / self.density
            if self.density > 0
            else 1 / self.typical_curvature(rows)
        )
