"""Newton's steps under an L1 penalty or bounds, on a working set (Massias et al., 2018).

A pass gives the gradient in every column. The nonzero coefficients, and the zeros that violate the
KKT conditions the most, form a small quadratic model that is minimised exactly.

The edge is the coefficients that are nonzero or about to be. Only if their columns are nearly
collinear can there be other solutions, or a better point behind a step that looks negligible.
"""

import math

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.linalg import bounds as kkt
from fastlin.linalg.cholesky import Cholesky, plus_diagonal
from fastlin.linalg.null_space import NullSpace
from fastlin.linalg.tolerances import (
    EDGE,
    EPS,
    GAP_SHARE,
    GRAM_ZERO,
    LEAST_PIVOT,
    LEAST_RCOND,
    NEGLIGIBLE_PENALTY,
    ROUNDING,
    SETTLED,
)
from fastlin.matrix.losses import SQUARED
from fastlin.solvers.certificate import Certificate, by_gap
from fastlin.solvers.inner import InnerSolver
from fastlin.solvers.large_support import SupportProducts, minimum_norm_on, movable
from fastlin.solvers.objective import Objective, Point
from fastlin.solvers.plan import LARGEST_MATRIX
from fastlin.solvers.quadratic_model import QuadraticModel, SquareRootModel
from fastlin.solvers.sampler import LEAST_SAMPLE_RATE, SAMPLE_PACE, Sampler
from fastlin_ext import codes, compiled

LEAST_WORKING_SET, LARGEST_WORKING_SET = 100, 2500  # coefficients. More are taken in turns
MOST_CHEAP_FACTOR = 1500
MOST_FACTORED = 300  # nonzero coefficients; past this, sparse columns take steps with no matrix
LEAST_FORCING = 0.003  # the share of its error that a step with no matrix may leave
MOST_EXACT_STEPS = 5  # with no matrix. If those are not enough, only a factor will do
TINY_GAIN, MOST_SETBACKS = 1e-7, 2  # the former, of the cost
MOST_PRODUCTS, FEW_PRODUCTS = 3000, 150  # in a step; few if a matrix could take over
SLOW_PACE, MOST_SLOW_STEPS = 0.3, 2  # with a sample's Hessian, after which all rows give it
MOST_TURNS = 60  # after which the working set takes the whole support, whatever that costs
MOST_SINGULAR_STEPS = 6  # that a loss which is not quadratic may need anyway
WIDEST_EDGE = 1e-4  # of the penalty


class CoordinateDescent(InnerSolver):
    def __init__(self, objective: Objective, sampler: Sampler) -> None:
        self.sampler, self.bounds = sampler, objective.problem.bounds
        self.usable = objective.reach[:-1] > 0
        self.model: QuadraticModel | None = None
        self.root: SquareRootModel | None = None
        self.products: SupportProducts | None = None
        self.working = np.zeros(0, np.intp)
        self.lengths = objective.lengths.copy()  # under the latest working weights that are known
        self.stale = True  # whether the model is too unlike the loss here
        self.largest = LARGEST_WORKING_SET
        self.careful = objective.precise
        self.unique: Floats | None = None  # parameters that are known to have no ties
        self.only_scored = False  # if so, any coefficients will do whose cost is the least
        self.adopt(objective)

    def adopt(self, objective: Objective) -> None:
        assert objective.l1 is not None
        self.objective, self.l1, objective.precise = objective, objective.l1[:-1], self.careful
        rows = objective.rows
        self.may_iterate = bool(rows.at_hand) and not (objective.equations or rows.X.is_filled)
        self.iterated = False  # whether the last step was made so
        self.exact = False  # whether the last step was the model's minimum
        self.rcond, self.factored = 0.0, np.zeros(0, bool)  # of the model's support, which is that
        self.slow_steps = 0
        self.last_decrement, self.setbacks, self.exact_steps = math.inf, 0, 0
        self.promised, self.singular_steps, self.turns = math.inf, 0, 0

    @property
    def route(self) -> str:
        if self.objective.precise:
            return "Newton and active sets by QR, as columns are nearly collinear"
        way = "one Gram matrix" if self.objective.equations else "working sets"
        return f"coordinate descent and Newton on {way}"

    # The optimality conditions

    def _noise(self, point: Point) -> float:
        """The rounding in a slope, over its column's length."""
        terms = point.parameters[:, :-1] * self.lengths  # whose errors add in quadrature
        return ROUNDING * math.sqrt(4 * self.objective.baseline + 2 * np.vdot(terms, terms))

    def gap(self, point: Point) -> float:
        objective, parameters = self.objective, point.parameters
        vectors = parameters, point.gradient, len(self.l1), len(parameters), self.l1, objective.l2
        kind = self.bounds and self.bounds.ends, objective.family.quadratic
        rounding = objective.lengths, self._noise(point)
        return float(compiled.duality_gap(*vectors, *rounding, point.cost, *kind))

    def _violations(self, point: Point) -> Floats:
        return kkt.violations(
            point.parameters[:, :-1], point.gradient[:, :-1], self.l1, self.bounds
        )

    def _edge(self, point: Point, blur: float = 0.0) -> Array:
        """`blur` is how far the scores may yet move."""
        violations, support = (
            self._violations(point),
            kkt.loose(point.parameters[:, :-1], self.bounds),
        )
        unsettled = (violations / self.l1)[support & (self.l1 > 0)].max(initial=0.0)
        share = min(EDGE + 10 * unsettled, WIDEST_EDGE)
        margin = share * self.l1 + (blur + self._noise(point)) * self.objective.lengths
        return np.asarray(self.usable & (support | (violations >= -margin)))

    def _is_factored(self, model: QuadraticModel, edge: Array) -> bool:
        """Whether the last step had a well-conditioned factor of just these coefficients."""
        return self.rcond >= LEAST_RCOND and model.own(edge).tobytes() == self.factored.tobytes()

    def _is_regular(self, model: QuadraticModel, edge: Array) -> bool:
        """Whether the Hessian is well conditioned on the edge."""
        if self._is_factored(model, edge):
            return True
        if len(edge) > 1:  # all the classes may shift together, and that is settled at the end
            edge = edge.copy()
            edge[0] &= ~edge.all(axis=0)
        return Cholesky.of(self._hessian_on(model, edge)[1]).rcond >= LEAST_RCOND

    def _hessian_on(self, model: QuadraticModel, edge: Array) -> tuple[Array, Floats]:
        chosen = np.flatnonzero(model.own(edge))
        matrix = model.matrix.take(chosen, 0).take(chosen, 1)
        return chosen, plus_diagonal(matrix, model.for_each(self.objective.l2)[chosen])

    # Working sets

    def most_violated(self, point: Point, violations: Floats, count: int) -> Array:
        """The nonzero coefficients' columns, and those whose zeros would gain the most."""
        rows, outputs = self.objective.rows, len(point.parameters)
        most = min(max(self.largest // outputs, 10), int(np.count_nonzero(self.usable)))
        support = point.parameters[:, :-1].any(axis=0)
        nonzero = int(np.count_nonzero(support))
        # A working set that is nearly all nonzero says little of how many more will be.
        growth = 2.5 if nonzero > 0.9 * len(self.working) and 4 * nonzero < rows.count else 1.6
        count = max(count, min(int(growth * nonzero), nonzero + LARGEST_WORKING_SET // 2))
        if (
            self.objective.family.quadratic
            and 0.55 * rows.columns < count
            and rows.columns < rows.count
        ):
            count = most  # one last Gram matrix, rather than several nearly as large
        count = min(count, most)
        urgency = np.where(self.usable, violations / self.objective.lengths, -np.inf)
        if 1.1 * nonzero < most or most == np.count_nonzero(self.usable):
            urgency[support] = np.inf  # otherwise the support is taken in turns
        return np.sort(np.argpartition(-urgency, count - 1)[:count])

    def _covers(self, edge: Array) -> bool:
        if len(self.working) == len(self.usable):
            return True
        return bool(np.count_nonzero(edge[:, self.working]) == np.count_nonzero(edge))

    def _choose(self, point: Point) -> bool:
        """Set the working set. Returns whether the last one lacked a column that wants to move."""
        usable, outputs = np.count_nonzero(self.usable), len(point.parameters)
        if len(self.working) == usable:
            return False
        if self.objective.equations or len(self.usable) <= LEAST_WORKING_SET // outputs:
            self.working = np.flatnonzero(self.usable)
            return True
        edge = self._edge(point)
        if len(self.working) and self._covers(edge):
            return False
        violations = self._violations(point).max(axis=0)
        # Zeros that are only on the edge join too, if there is room.
        quiet = edge.any(axis=0) & (
            violations <= WIDEST_EDGE * self.l1 + self._noise(point) * self.objective.lengths
        )
        held = np.count_nonzero(quiet | point.parameters[:, :-1].any(axis=0))
        count = max(LEAST_WORKING_SET, int(1.2 * held))
        urgency = np.where(edge.any(axis=0), np.maximum(violations, 0.0), violations)
        self.working = self.most_violated(point, urgency, count)
        return True

    def renew(self, point: Point, working: Array) -> QuadraticModel:
        self.model = QuadraticModel(self.objective, point, working, self.sampler, self.model)
        self.working = working
        self.stale = False
        if not self.objective.family.quadratic:
            squares = self.model.matrix.diagonal().reshape(len(point.parameters), -1)
            self.lengths[working] = np.sqrt(squares.max(axis=0, initial=0.0))
        return self.model

    # Steps

    def _iterated(self, point: Point, state: Floats) -> Floats | None:
        """Better parameters with no matrix, if the columns are sparse and many want to move."""
        objective, quadratic = self.objective, self.objective.family.quadratic
        self.iterated = False
        if objective.precise or not self.may_iterate:
            return None
        violations = self._violations(point)
        chosen = movable(objective, point, violations)
        count = np.count_nonzero(point.parameters[:, :-1] if quadratic else chosen)
        if count <= MOST_FACTORED:
            return None
        self.products = self.products or SupportProducts(objective)
        # Tiny gains that rise come from a weak direction, which loose solves creep along.
        decrement = state[codes.DECREMENT]
        self.setbacks += self.last_decrement < decrement < TINY_GAIN * point.cost
        self.last_decrement, loose = decrement, self.setbacks < MOST_SETBACKS
        forcing = min(max(state[codes.LENGTH], LEAST_FORCING), 0.3) * loose
        matrix_size = np.count_nonzero(chosen.any(axis=0)) * len(chosen)
        most = MOST_PRODUCTS if matrix_size > MOST_CHEAP_FACTOR else FEW_PRODUCTS
        found, settled = self.products.minimise(objective, point, violations, forcing, most)
        self.exact, self.iterated = False, settled
        self.may_iterate = settled and self.exact_steps < MOST_EXACT_STEPS
        self.exact_steps += not loose
        return found

    def _judge_sample(self, state: Floats) -> None:
        state[codes.LEAST_PACE] = SAMPLE_PACE
        self.slow_steps += state[codes.SHRINKAGE] > SLOW_PACE
        overshot = 0 < state[codes.SHORT_RATE] < LEAST_SAMPLE_RATE
        if overshot or self.singular_steps or self.slow_steps > MOST_SLOW_STEPS:
            self._use_all_rows()

    def _use_all_rows(self) -> None:
        self.sampler.draw(1)
        self.objective.measure_all_rows()
        self.model, self.lengths, self.exact = None, self.objective.lengths.copy(), False

    def step(self, point: Point, state: Floats) -> Floats:
        objective, support = self.objective, point.parameters[:, :-1] != 0
        if (found := self._iterated(point, state)) is not None:
            state[codes.NOISE] = self._noise(point)
            return point.parameters - found
        if self.sampler.stride > 1:
            self._judge_sample(state)
        changed = self._choose(point)
        self.turns += not self._covers(support)
        self.patience = 10 if self.turns else 1
        patience = 1 if objective.family.quadratic else MOST_SINGULAR_STEPS
        if self.turns > MOST_TURNS and self.largest < LARGEST_MATRIX:
            self.escalate(point)
            self._choose(point)
        elif self.singular_steps >= patience and self.model and not (changed or objective.precise):
            self.singular_steps = 0
            if not self._is_regular(self.model, self._edge(point)):
                self.escalate(point)
        step = self._careful_step(point) if objective.precise else self._quick_step(point, changed)
        # A cost from the Gram matrix has only half the digits.
        on_gram = objective.equations and not objective.precise
        state[codes.NOISE] = self._noise(point) / (8 * math.sqrt(EPS) if on_gram else 1.0)
        return step

    def _quick_step(self, point: Point, changed: bool) -> Floats:
        objective, model = self.objective, self.model
        if not model or self.stale or self.working is not model.working:
            model = self.renew(point, self.working)
        quadratic = model.quadratic(objective, point)
        penalties = model.for_each(self.l1), model.for_each(objective.l2)
        # A large factor is wasted on a working set that the next step will change.
        large = changed and len(model.matrix) > MOST_CHEAP_FACTOR and not objective.equations
        self.exact = not (large and quadratic.approach(*penalties))
        if self.exact:
            self.rcond = quadratic.minimise(*penalties, SETTLED * objective.baseline)
            self.factored = kkt.loose(quadratic.coef, quadratic.bounds)
            self.singular_steps += self.rcond < LEAST_RCOND or self.singular_steps > 0
            if self.rcond < LEAST_PIVOT:  # the Gram matrix's gradient has too few digits
                objective.equations = None
        return model.step(point, quadratic.coef)

    def _careful_step(self, point: Point) -> Floats:
        root = self.root
        if not root or self.working is not root.working or not self.objective.family.quadratic:
            self.root = root = SquareRootModel(self.objective, point, self.working)
            lengths = root.lengths.reshape(len(point.parameters), -1).max(axis=0)
            self.lengths[self.working] = lengths[: len(self.working)]
        step, self.exact = root.step(self.objective, point)
        cost = max(point.cost, 1e-3 * self.objective.baseline)  # an exact fit has none
        if root.is_in_null_space(step, cost):  # which a line search could not judge
            self.objective.refresh(point, point.parameters - step)
            step, self.exact = root.step(self.objective, point)
        return step

    def learn(self, start: Point, end: Point, passes: int) -> None:
        gain = start.cost - end.cost
        slow = gain > 1e-4 * end.cost or gain > 0.01 * self.promised
        if self.model and self.sampler.stride > 1 and not self.iterated:
            slow = gain > 1e-2 * end.cost
            self.model.learn(self.objective, start, end)
        moved = self.model and self.objective.has_moved(self.model.then, end.parameters)
        self.stale |= bool(moved) or (slow and not self.objective.family.quadratic)
        self.promised = gain

    # The end

    def escalate(self, point: Point) -> bool:
        objective = self.objective
        if self.sampler.stride > 1:
            self._use_all_rows()
            return True
        if (
            self.largest < LARGEST_MATRIX
            and np.count_nonzero(self._edge(point)) > 0.8 * self.largest
        ):
            self.largest, self.working = LARGEST_MATRIX, self.working[:0]
            return True
        if objective.precise:
            return False
        objective.precise, self.root = True, None
        objective.refresh(point)
        return True

    def confirm(self, point: Point, decrement: float) -> bool:
        objective, edge = self.objective, self._edge(point, math.sqrt(max(decrement, 0.0)))
        if (
            self.iterated
        ):  # only a gap can tell; once products have nothing to add, a matrix goes on
            self.may_iterate &= bool(decrement > 100 * SETTLED * objective.baseline)
            return False
        if not self._covers(edge):
            if np.count_nonzero(edge.any(axis=0)) * len(edge) > 0.8 * self.largest:
                self.escalate(point)
            return False
        if objective.precise or not self.exact:
            return self.exact
        assert self.model
        if objective.has_moved(self.model.then, point.parameters):
            self.stale = True
            return False
        return self._is_regular(self.model, edge) or not self.escalate(point)

    def _are_exact(
        self, model: QuadraticModel, chosen: Array, matrix: Floats, null_space: NullSpace
    ) -> bool:
        """Whether the rows bear out a Hessian's null space, and the rest is well conditioned."""
        objective, count = self.objective, len(null_space.effects)
        dependent, places = null_space.columns[count:], chosen[null_space.columns]
        others = np.delete(np.arange(len(matrix)), dependent)
        if Cholesky.of(matrix[np.ix_(others, others)]).rcond < LEAST_RCOND:
            return False
        if (model.for_each(objective.rows.X.categories())[places] >= 0).all():
            return True  # levels are exactly 0 or 1
        amounts = np.random.default_rng(0).uniform(1, 2, len(dependent)) / np.sqrt(
            matrix.diagonal()[dependent]
        )
        null = np.zeros(len(model.matrix))
        null[places] = np.append(-null_space.effects[:, count:] @ amounts, amounts)
        move = model.move(null, objective.rows.columns)
        move -= move[0] * (len(move) > 1)
        rows = objective.rows.features()
        origin = np.append(objective.shift[:-1], np.zeros(len(move)))
        length = math.sqrt(2 * rows.loss(SQUARED, origin, move))
        return bool(length <= 0.1 * GRAM_ZERO * (np.abs(move[:, :-1]) @ objective.lengths).max())

    def _minimum_norm(self, point: Point, edge: Array) -> Floats | None:
        """The minimum-norm point with the same cost. None if a Hessian cannot tell."""
        objective, problem, model = self.objective, self.objective.problem, self.model
        coef, slope = point.parameters[:, :-1], point.gradient[:, :-1]
        covered = model and self.working is model.working and self._covers(edge)
        if model and covered and self._is_factored(model, edge):
            return point.parameters
        unpenalised = edge & (objective.l2[:-1] <= NEGLIGIBLE_PENALTY * objective.lengths**2)
        large = np.count_nonzero(edge) > LARGEST_WORKING_SET
        if not coef[unpenalised if self.only_scored or large else edge].any():
            return point.parameters
        signs = -np.sign(slope) * (self.l1 > 0)
        if self.bounds:
            signs = np.where(forced := self.bounds.signs(), forced, signs)
        signs = np.where((coef != 0) & (signs != 0), np.sign(coef), signs)
        if not (model and covered):
            if large or self.iterated:
                return minimum_norm_on(objective, point.parameters, unpenalised, signs)
            model = QuadraticModel(objective, point, np.flatnonzero(edge.any(axis=0)), self.sampler)
            self.rcond = 0.0
        if self._is_regular(model, edge):
            return point.parameters
        if self.sampler.stride > 1:
            return None
        chosen, matrix = self._hessian_on(model, edge)
        null_space = NullSpace.of_gram(matrix)
        if not (self.only_scored or large):
            free = null_space and model.own(unpenalised)[chosen[null_space.columns]].all()
            if not (null_space and free and self._are_exact(model, chosen, matrix, null_space)):
                return None
        if not null_space:
            return point.parameters
        found, metric = model.own(coef), model.for_each(problem.metric)
        found[chosen] = null_space.minimum_norm(
            found[chosen], metric[chosen], model.own(signs)[chosen]
        )
        return point.parameters - model.step(point, found)

    def certify(self, point: Point, tolerance: float) -> tuple[Floats, Certificate] | None:
        objective = self.objective
        if objective.precise and self._covers(point.parameters[:, :-1] != 0):
            return None  # the careful steps find the minimum norm, and see what a gap cannot
        share = tolerance if objective.family.quadratic else GAP_SHARE * tolerance
        if self.iterated and not (self.may_iterate or objective.family.quadratic):
            share = 100 * tolerance  # no coefficient can gain, so the gap is its own rounding
        allowed = share * point.cost if objective.problem.has_l1 else share**2 * objective.baseline
        if not (certificate := by_gap(self.gap(point), allowed)):
            return None
        if point.parameters is self.unique:
            return point.parameters, certificate
        edge = self._edge(point)
        # A zero may want to move, however little.
        if not (self.turns or self.iterated or self._covers(edge)):
            outside = (
                self._violations(point)
                > WIDEST_EDGE * self.l1 + self._noise(point) * objective.lengths
            )
            if not self._covers(outside & edge & (point.parameters[:, :-1] == 0)):
                return None
        least = self._minimum_norm(point, edge)
        if least is not None and least is not point.parameters:
            if self.bounds:
                change = least - point.parameters
                change *= self.bounds.share_inside(point.parameters[:, :-1], least[:, :-1])
                self.bounds.snap((least := point.parameters + change)[:, :-1], change[:, :-1])
            certificate = by_gap(self.gap(objective.at(least)), allowed)
        if least is not None and certificate:
            return least, certificate
        if objective.family.quadratic or least is None:
            self.escalate(point)
        return None
