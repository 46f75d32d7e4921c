"""L1 fits with thousands of nonzero coefficients, where a matrix of them would cost the most."""

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.linalg.bounds import Bounds
from fastlin.linalg.projected_cg import projected_cg
from fastlin.linalg.tolerances import NULL_SPACE_ACCURACY, SETTLED
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.conjugate import minimum_norm
from fastlin.solvers.objective import Objective, Point
from fastlin.solvers.solution import Coefficients, with_intercepts

LEAST_SAVING = 0.6  # a copy is made if it has at most this share of the columns
LEAST_VARIANCE = 1e-12  # of the mean square: what their difference can resolve
STALE_COST = 0.95  # of what it was when the diagonal was measured
LONGEST_MOVE = 5.0  # of a score, by one coefficient in one step
NEAR_EDGE = 0.1  # of the penalty: a zero that is this near to moving may well do so in one step
FAR_EDGE = 0.3  # and one that is this near may do so later
MOST_SIGN_ROUNDS = 10


def movable(
    objective: Objective, point: Point, violations: Floats, edge: float = NEAR_EDGE
) -> Array:
    """The nonzero coefficients, and the zeros whose slopes are within `edge` of their penalty."""
    assert objective.l1 is not None
    near = (violations > -edge * objective.l1[:-1]) | (point.parameters[:, :-1] != 0)
    return np.asarray(near & (objective.reach[:-1] > 0))


class SupportProducts:
    """Newton's steps with no matrix, on a copy of the columns that may be nonzero."""

    def __init__(self, objective: Objective) -> None:
        self.rows, self.columns = objective.rows, np.arange(objective.rows.columns)
        self.cost_then: float | None = None

    def _hold(self, objective: Objective, needed: Array, likely: Array) -> None:
        covered = np.count_nonzero(needed[self.columns]) == np.count_nonzero(needed)
        if not covered or np.count_nonzero(likely) < LEAST_SAVING * len(self.columns):
            self.columns, self.cost_then = np.flatnonzero(likely), None
            self.rows = objective.rows.take_columns(self.columns)

    def _measure(self, objective: Objective, product_rows: Rows, shift: Floats) -> None:
        """Each output's weighted means and variances, from passes whose y is its curvature."""
        family, size = objective.family, len(self.columns)
        zeros, origin = np.zeros((family.outputs, size + 1)), np.zeros(size + family.outputs)
        filled = product_rows.X.filled_columns()
        origin[filled] = shift[filled]  # the others have their means near zero

        def squared(block: MemoryRows) -> MemoryRows:
            return block.with_features(
                block.X.mapped(lambda x, j: np.square(x - origin[j] if len(filled) else x))
            )

        curved = product_rows.derived(family.with_curvatures)
        sums = -curved.loss_gradient(SQUARED, origin, zeros)[1]
        squares = -curved.derived(squared).loss_gradient(SQUARED, 0 * origin, zeros)[1]
        means = sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)
        centres = means if objective.fit_intercept else 0 * means - origin[:size]
        variances = squares[:, :-1] + centres * (centres * sums[:, -1:] - 2 * sums[:, :-1])
        variances = np.maximum(variances, LEAST_VARIANCE * squares[:, :-1])
        self.offsets = centres + (origin[:size] - shift)
        self.diagonal = with_intercepts(variances, sums[:, -1])

    def minimise(
        self, objective: Objective, point: Point, violations: Floats, forcing: float, most: int
    ) -> tuple[Floats, bool]:
        """Better parameters, and whether the model's error fell to `forcing` of what it was."""
        assert objective.l1 is not None
        chosen, likely = (movable(objective, point, violations, e) for e in (NEAR_EDGE, FAR_EDGE))
        self._hold(objective, *(np.asarray(one.any(axis=0)) for one in (chosen, likely)))
        family, own = objective.family, np.append(self.columns, -1)
        shift, parameters = objective.shift[self.columns], point.parameters.take(own, 1)
        rows = self.rows.derived(lambda block: family.product_rows(block, shift, parameters))
        if not self.cost_then or (
            point.cost < STALE_COST * self.cost_then and not family.quadratic
        ):
            self._measure(objective, rows, shift)
            self.cost_then = point.cost
        # The variables are the chosen coefficients, and the scores at the weighted means.
        free = with_intercepts(chosen[:, self.columns], objective.fit_intercept)
        outputs, places = np.nonzero(free)
        flat, columns = np.flatnonzero(free), own[places]
        offsets = with_intercepts(self.offsets, 0.0).take(flat)
        origin, diagonal = np.append(shift, np.zeros(len(free))), self.diagonal.take(flat)
        # A row that is badly wrong has a slope and no curvature, and would ask for a vast step.
        pulls = np.maximum(with_intercepts(violations[:, self.columns], 0.0).take(flat), 0.0)
        damping = 0.0 if family.quadratic else pulls * objective.reach[columns] / LONGEST_MOVE
        ridge = objective.l2[columns] + damping

        def expanded(step: Floats) -> Floats:
            whole = np.zeros(free.shape)
            whole.ravel()[flat] = step
            whole[:, -1] -= np.bincount(outputs, step * offsets, len(whole))
            return whole

        def reduced(gradient: Floats) -> Floats:
            return np.asarray(gradient.take(flat) - gradient[:, -1].take(outputs) * offsets)

        def times(step: Floats) -> Floats:
            image = rows.loss_gradient(family.product_loss, origin, expanded(step))[1]
            return np.asarray(reduced(image) + ridge * step)

        start = np.where(columns < 0, 0.0, parameters.take(flat))
        model = times, 1 / (diagonal + ridge), start, reduced(point.gradient.take(own, 1))
        if bounds := objective.problem.bounds:
            bounds = Bounds(np.where(columns < 0, Bounds.open(1).ends, bounds.take(columns).ends))
        penalty = objective.l1[columns], bounds
        end, settled = projected_cg(*model, *penalty, forcing, SETTLED * objective.baseline, most)
        found = point.parameters.copy()
        found[:, own] += expanded(end - start)
        return found, settled


def minimum_norm_on(
    objective: Objective, parameters: Floats, edge: Array, signs: Floats
) -> Floats | None:
    """The minimum-norm parameters with the same scores on the `edge` columns, and the same signs.

    It goes by conjugate gradients, an output at a time. A zero that would take the wrong sign stays
    at zero.
    """
    found = parameters.copy()
    for k in np.flatnonzero(edge.any(axis=1)):
        if (own := _least_of_one(objective, parameters[[k]], edge[k], signs[k])) is None:
            return None
        found[k] = own
    return found


def _least_of_one(
    objective: Objective, parameters: Floats, edge: Array, signs: Floats
) -> Floats | None:
    found, edge = Coefficients.of(parameters, objective.shift), edge.copy()
    noise = NULL_SPACE_ACCURACY * np.abs(found.coef[0] * objective.lengths).max()
    for _ in range(MOST_SIGN_ROUNDS):
        columns = np.flatnonzero(edge)
        part = Objective(objective.problem.take_columns(columns).with_strength(0.0))
        start = np.append(found.coef[0, columns], 0.0)[None]
        end = minimum_norm(part, start)
        effects = end[0, :-1] * objective.lengths[columns]
        wrong = effects * signs[columns] < -noise
        if not wrong.any():
            end[0, :-1] *= (np.abs(effects) > noise) | (start[0, :-1] != 0) & (
                effects * signs[columns] >= 0
            )
            moved = parameters.copy()
            moved[0, columns] = end[0, :-1]
            moved[0, -1] += end[0, -1] + (end - start)[0, :-1] @ (
                objective.shift[columns] - part.shift[:-1]
            )
            return np.asarray(moved[0])
        if not (wrong & (start[0, :-1] == 0)).any():
            break
        edge[columns[wrong & (start[0, :-1] == 0)]] = False
    return None
