"""The one base class: intake, a Problem to the solver, and what a fitted model does."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

from fastlin import parameters
from fastlin.arrays import Array, Floats
from fastlin.data.intake.features import Encoding, split_target
from fastlin.data.intake.frames import require_same_order
from fastlin.data.intake.leaks import require_no_leak
from fastlin.data.intake.offsets import NO_OFFSETS, Offsets, read_offset, split_offsets
from fastlin.data.intake.values import NO_WEIGHT, read_weights
from fastlin.data.memory import MemoryRows
from fastlin.data.partitioned import survey
from fastlin.data.rows import Rows
from fastlin.data.source import Part, Source, is_dask, map_rows
from fastlin.data.stream import Stream
from fastlin.data.target import Target
from fastlin.estimators.columns import Columns, for_workers
from fastlin.estimators.progress import progress
from fastlin.families.base import Family
from fastlin.inference.summarise import Request, summarise
from fastlin.inference.table import Summary
from fastlin.linalg.bounds import Bounds
from fastlin.matrix.dense import prediction_width
from fastlin.matrix.sparse import Sparse
from fastlin.solvers.problem import Limits, Penalty, Problem
from fastlin.solvers.solution import Coefficients, Solution, with_intercepts
from fastlin.solvers.solve import solve

Given = tuple[Any, Any]
"""What a caller passed as offset= and exposure=."""
NOT_GIVEN: Given = None, None


@dataclass(slots=True)
class Data:
    """Training rows, as they were given."""

    rows: Rows
    columns: Columns
    target: Target
    offsets: Offsets = NO_OFFSETS


@dataclass(slots=True)
class Fit:
    data: Data
    problem: Problem
    solution: Solution
    stream: Stream | None = None  # of all the rows so far, if `data` is only the last of them

    @property
    def family(self) -> Family:
        return self.solution.family or self.problem.family


def _total(found: Coefficients) -> float:
    coef = found.coef.ravel()
    return float(
        sum(found.intercept.tolist(), sum(coef.tolist()) if len(coef) < 50 else coef.sum())
    )


class LinearModel(BaseEstimator):  # type: ignore[misc]
    fit_intercept: bool
    bounds: Any
    scaling: str | None
    ordinal: Any
    unseen: str
    missing: str
    n_jobs: int | None
    coef_: Floats
    intercept_: Any
    n_features_in_: int
    _columns: Columns
    deviations_: Floats
    # The penalty on each coefficient's size and on its square, in the user's units, after a fit.
    _l1: Any = None
    _l2: Any = None
    _class_weights: Floats | None = None
    _offsets = NO_OFFSETS
    _penalty_unit: ClassVar[float] = 1.0  # the strength that alpha=1 stands for
    _penalty_on_mean: ClassVar[bool] = False
    _gains_from_a_start: ClassVar[bool] = False  # whether one saves work, and changes no answer
    _unpenalised: ClassVar[str]  # the model that has valid p-values
    _weights_are: ClassVar[str | None] = None  # for `summary`, if they can mean only one thing

    # What a regressor or a classifier adds

    def _read_target(self, rows: MemoryRows, y: Any) -> Target:
        """Give training rows their y."""
        raise NotImplementedError

    def _match_target(self, rows: MemoryRows, y: Any) -> MemoryRows:
        """New rows with their y, as the fitted model understands it."""
        raise NotImplementedError

    def _family(self, data: Data) -> Family:
        raise NotImplementedError

    def _fitted_family(self) -> Family:
        raise NotImplementedError

    def _is_quadratic(self) -> bool:
        """Whether its family will be."""
        return False

    def _has_log_link(self) -> bool:
        return False

    def _hold(self, coefficients: Coefficients, data: Data, family: Family) -> None:
        """Set what predictions need, in the shapes that scikit-learn gives it."""
        raise NotImplementedError

    # What a public class adds

    def _strength(self, data: Data) -> tuple[float | Floats, float]:
        """Of the penalty, maybe for each target; and its share of L1."""
        return 0.0, 0.0

    def _limits(self) -> Limits | None:
        """None if the fit is exact."""
        return None

    def _solve(self, problem: Problem, start: Coefficients | None) -> Solution:
        if not (limits := self._limits()):
            return solve(problem)
        with progress(self.verbose, type(self).__name__, limits.most_steps) as limits.report:
            return solve(problem, limits, start)

    def _own_scoring(self) -> Any:
        """What `score` gives, if not the default."""
        return None

    def _record(self, fit: Fit) -> None:
        """Set the other fitted attributes, once nothing can fail, so that a fit lands whole."""

    # Fitting

    def _unseen_allowed(self) -> bool:
        return parameters.choice("unseen", self.unseen, ("error", "average")) == "average"

    def _encoding(self) -> Encoding:
        self._unseen_allowed()
        fill = parameters.choice("missing", self.missing, ("error", "mean")) == "mean"
        return Encoding(parameters.orders(self.ordinal), fill)

    def _given(self, offset: Any, exposure: Any) -> Given:
        if exposure is not None and not self._has_log_link():
            raise ValueError(
                f"An exposure multiplies the mean of a log link, which this {type(self).__name__} "
                "does not have. Fit PoissonRegressor or TweedieRegressor(link='log'), or pass "
                "offset= to add a known part to each score."
            )
        return NOT_GIVEN if offset is None and exposure is None else (offset, exposure)

    def _read(self, X: Any, y: Any, sample_weight: Any, given: Given = NOT_GIVEN) -> Data:
        X, y = split_target(X, y)
        require_no_leak(X, y)
        offsets = NO_OFFSETS
        if given is not NOT_GIVEN:
            offsets, (X, given) = Offsets.of(given), split_offsets(X, given)
        if type(X) is np.ndarray or not is_dask(X):
            columns, block = Columns.learn(self, X, sample_weight, self._encoding())
            block.offset = read_offset(block.count, block.weights, *given)
            return Data(block, columns, self._read_target(block, y), offsets)
        source, local = Source.of(X, y, sample_weight, *given), clone(self)
        source.verbose = bool(getattr(self, "verbose", False))
        columns = Columns.learn_lazily(self, X, source, self._encoding())
        reader = columns.reader()

        def read(part: Part) -> tuple[MemoryRows, Target]:
            return (block := reader(part)), local._read_target(block, part[1])

        quadratic = self._is_quadratic()
        moments = quadratic and given is NOT_GIVEN and columns.width <= Sparse.most_gram_columns
        summary = self.scaling not in (None, "zscore" if moments else None) or hasattr(self, "cv")
        rows, target = survey(source, read, moments, summary, sample=not quadratic)
        if not rows.total_weight():
            raise ValueError(NO_WEIGHT)
        return Data(rows, columns, target, offsets)

    def _penalty(self, data: Data) -> Penalty:
        strength, ratio = self._strength(data)
        factors = getattr(self, "penalty_factor", None)
        if factors is not None or self._penalty_unit != 1:
            factors = parameters.penalty_factors(factors, data.columns.layout, data.rows.columns)
            factors = self._penalty_unit * factors
        scaling = parameters.choice("scaling", self.scaling, parameters.SCALINGS)
        if isinstance(strength, float):
            return Penalty(strength, ratio, factors, scaling, self._penalty_on_mean)
        return Penalty(1.0, ratio, factors, scaling, self._penalty_on_mean, strength)

    def _problem(self, data: Data) -> Problem:
        intercept = parameters.flag("fit_intercept", self.fit_intercept)
        bounds = self._bounds(data.columns)
        return Problem(data.rows, self._family(data), self._penalty(data), intercept, bounds)

    def _bounds(self, columns: Columns) -> Bounds | None:
        positive = parameters.flag("positive", getattr(self, "positive", False))
        return parameters.bounds(self.bounds, positive, columns.layout, columns.width)

    def _warm_start(self, data: Data, problem: Problem) -> Coefficients | None:
        """The previous fit, if `warm_start` asks for it. A new level starts from zero."""
        asked = parameters.flag("warm_start", getattr(self, "warm_start", False))
        if not (asked and hasattr(self, "coef_")):
            return None
        found, old, new = self._coefficients(), Columns.of(self).layout, data.columns.layout
        same_columns = True
        if old and new and old.named == new.named:
            same_columns = set(old.names) == set(new.names)
            place = {name: j for j, name in enumerate(old.coefficient_names)}
            places = [place.get(name, -1) for name in new.coefficient_names]
            found.coef = with_intercepts(found.coef, 0.0).take(places, axis=1)
        classes = problem.family.classes
        same_classes = classes is None or np.array_equal(classes, self.classes_)
        same_shape = found.coef.shape == (problem.family.outputs, data.rows.columns)
        if not (same_columns and same_classes and same_shape):
            raise ValueError(
                "warm_start needs the columns and classes of the previous fit. "
                "Set warm_start=False to fit other data."
            )
        return Coefficients(found.coef, found.intercept * problem.fit_intercept)

    def _land(self, fit: Fit) -> Self:
        """The last step of a fit, and the only one that changes the estimator."""
        problem, found, penalty = fit.problem, fit.solution.coefficients, fit.problem.penalty
        if not math.isfinite(_total(found)):
            raise ValueError("The coefficients overflow. Change the units of X or y.")
        if warning := fit.solution.certificate.warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=4)
        l1, l2 = problem.l1 if problem.has_l1 else 0.0, problem.l2
        if penalty.by_target is not None:
            l2 = np.outer(penalty.by_target, l2)
        if penalty.on_mean:
            l1, l2 = l1 / problem.rows.total_weight(), l2 / problem.rows.total_weight()
        deviations = fit.solution.deviations
        if deviations is None:
            deviations = problem.given.rough_deviations()
        self._record(fit)
        self.deviations_ = deviations
        self._hold(found, fit.data, problem.family)
        self._l1, self._l2, self._offsets = l1, l2, fit.data.offsets
        return self

    def _fit(self, data: Data, guess: Coefficients | None = None) -> Self:
        problem = self._problem(data)
        start = self._warm_start(data, problem)
        if guess and self._gains_from_a_start and len(guess.coef) == problem.family.outputs:
            start = guess
        return self._land(Fit(data, problem, self._solve(problem, start)))

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Find the optimum. For a table, y may be the name of one of its columns.

        Parameters
        ----------
        sample_weight : array of shape (n_samples,)
            A row of weight k counts as k copies of it.
        offset, exposure : array of shape (n_samples,), a number, or a column's name
            The offset is added to each row's score. With a log link, the exposure multiplies its
            mean. A named column is no feature, and the other methods read it from their own
            tables. If the fit was given numbers, they need numbers too.
        """
        return self._fit(self._read(X, y, sample_weight, self._given(offset, exposure)))

    # Using the fit

    def _coefficients(self, rows: Rows | None = None) -> Coefficients:
        """Users may have replaced them, and kernels check nothing.

        They include those of levels never seen, if `rows` have any.
        """
        coef, columns = np.ascontiguousarray(self.coef_, np.float64), Columns.of(self)
        intercept, width = np.array(self.intercept_, np.float64, ndmin=1), columns.width
        if coef.ndim == 1:
            coef = coef[None]
        if coef.shape[1:] != (width,) or intercept.shape != coef.shape[:1] or not len(coef):
            if coef.shape[1:] != (width,) or intercept.size != 1 or not len(coef):
                raise ValueError(
                    f"coef_ has shape {np.shape(self.coef_)} and intercept_ {intercept.shape}, "
                    f"which do not describe a model with {width} coefficients for each score."
                )
            intercept = np.full(len(coef), intercept.item())
        if rows and columns.layout and rows.columns > width:
            coef = columns.layout.with_average_levels(coef)
        return Coefficients(coef, intercept)

    def _with_offsets(self, X: Any, given: Given) -> tuple[Any, Given]:
        if given is NOT_GIVEN and self._offsets is NO_OFFSETS:
            return X, given
        return split_offsets(X, self._offsets.completed(given))

    def _scoring_rows(
        self, X: Any, y: Any, sample_weight: Any, given: Given = NOT_GIVEN, training: bool = False
    ) -> Rows:
        """Rows to score the model on; if `training`, the ones that it was fitted on."""
        columns, (X, y) = Columns.of(self), split_target(X, y)
        X, given = self._with_offsets(X, given)
        if is_dask(X):
            reader, local = columns.reader(self._unseen_allowed()), for_workers(self)

            def read(part: Part) -> tuple[MemoryRows, Target]:
                return local._match_target(reader(part), part[1]), Target()

            return survey(Source.of(X, y, sample_weight, *given), read, moments=training)[0]
        require_same_order(X, sample_weight, "sample_weight")
        # Training rows of no weight may hold levels that the model does not know.
        unseen_allowed = self._unseen_allowed() or (training and sample_weight is not None)
        rows = columns.read(X, self.n_jobs, unseen_allowed, training)
        rows.weights = read_weights(sample_weight, rows.count)
        rows.offset = read_offset(rows.count, rows.weights, *given)
        return self._match_target(rows, y)

    def _predict_rows(
        self, kind: int, finish: Callable[[Floats], Array], X: Any, *given: Any
    ) -> Array:
        rows = Columns.of(self).read(X, self.n_jobs, self.unseen == "average")
        if given:
            rows.offset = read_offset(rows.count, None, *given)
        found = self._coefficients(rows)
        return finish(rows.predict(kind, found.coef, found.intercept))

    def _predict(
        self,
        X: Any,
        kind: int,
        finish: Callable[[Floats], Array] = np.asarray,
        given: Given = NOT_GIVEN,
    ) -> Any:
        """`finish` of a row of predictions for each row. It must be free to travel to a worker."""
        beside: tuple[Any, ...] = ()
        if given is not NOT_GIVEN or self._offsets is not NO_OFFSETS:
            X, given = self._with_offsets(X, given)
            beside = () if given[0] is None and given[1] is None else given
        if type(X) is np.ndarray or not is_dask(X):
            return self._predict_rows(kind, finish, X, *beside)
        columns = Columns.of(self)
        if not hasattr(X, "columns") and X.ndim == 2:  # a wrong width shows at once
            columns.read(np.zeros((1, X.shape[1])), 1)
        example = finish(np.empty((0, prediction_width(kind, len(self._coefficients().coef)))))
        predict = partial(for_workers(self)._predict_rows, kind, finish)
        return map_rows(X, predict, example, *beside)

    @property
    def coef_names_(self) -> Array:
        """A name for each coefficient: a column's, or "column=level"."""
        return np.array(Columns.of(self).described.coefficient_names, object)

    @property
    def feature_importances_(self) -> Floats:
        """For each input column, the standard deviation of its part of the score in training.

        It does not depend on the column's units. Classes or targets add in quadrature.
        """
        coef, layout = self._coefficients().coef, Columns.of(self).layout
        if "deviations_" not in self.__dict__:
            raise AttributeError("feature_importances_ needs deviations_, which fit sets.")
        if len(coef) > 1 and hasattr(self, "classes_"):  # what all classes share moves nothing
            coef = coef - coef.mean(axis=0)
        effects = coef * self.deviations_
        if not layout:
            return np.asarray(np.linalg.norm(effects, axis=0))
        for k, levels in zip(layout.categorical, layout.levels(), strict=True):
            shares, own = np.array(layout.columns[k].shares), coef[:, levels]
            effects[:, levels] = (own - (own @ shares)[:, None]) * np.sqrt(shares)
        # A column that is filled with its mean is uncorrelated with its indicator.
        return np.sqrt(np.bincount(layout.owners, np.square(effects).sum(axis=0)))

    def _loss_on(self, rows: Rows) -> float:
        found = self._coefficients(rows)
        return rows.loss_of(self._fitted_family().loss, found.coef, found.intercept)

    def _cost(self, rows: Rows) -> float:
        if self._l2 is None:
            raise ValueError("cost needs a fit, as coefficients set by hand have no known penalty.")
        penalty, weight = 0.0, rows.total_weight()
        if np.count_nonzero(self._l2) or np.count_nonzero(self._l1):
            sizes = np.abs(self._coefficients().coef)
            penalty = float(np.vdot(sizes, self._l1 + 0.5 * self._l2 * sizes))
        return self._loss_on(rows) / weight + (
            penalty if self._penalty_on_mean else penalty / weight
        )

    def cost(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """The objective that this model minimises, penalty included, on the given rows."""
        return self._cost(self._scoring_rows(X, y, sample_weight, self._given(offset, exposure)))

    def _is_held(self) -> bool:
        bounds = self._bounds(Columns.of(self))
        return bool(bounds and bounds.holds(self._coefficients().coef).any())

    def _obstacle(self) -> str | None:
        """Why p-values of this fit would mislead, and how to get real ones."""
        if np.count_nonzero(self._l2) or np.count_nonzero(self._l1):
            cure = self._unpenalised
            return f"No p-values: a penalty biases the estimates. For real ones, fit {cure}."
        if self._class_weights is not None:
            return (
                "No p-values: class weights distort the likelihood. For real ones, fit without "
                "class_weight."
            )
        if self._is_held():
            name = "positive=True holds" if self.bounds is None else "bounds hold"
            return f"No p-values: {name} some coefficients at a limit. For real ones, fit without."
        return None

    def summary(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        weights: str | None = None,
        errors: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        exposure: Any = None,
    ) -> Summary:
        """The coefficient table, from the rows that the model was fitted on.

        Parameters
        ----------
        weights : "counts", "sampling" or "precision"
            What `sample_weight` means: copies of a row, 1 / its sampling probability, or the
            number of observations that its y is the mean of.
        errors : "classical", "HC0", "HC1" or "HC3"
            The default is classical errors, or HC1 for sampling weights.
        level : float
            The confidence of the intervals.
        """
        weights = self._weights_are if weights is None else weights
        if sample_weight is not None and weights is None:
            raise ValueError(
                "Say what sample_weight means, as the errors differ: weights='counts' if a row "
                "stands for that many identical rows, weights='precision' if its y is a mean of "
                "that many, or weights='sampling' for survey weights."
            )
        described, family = Columns.of(self).described, self._fitted_family()
        meanings = None, "counts", "sampling", *["precision"] * family.has_likelihood
        weights = parameters.choice("weights", weights, meanings) or "counts"
        sampled = weights == "sampling"
        kinds = None, "HC0", "HC1", "HC3", *["classical"] * (not sampled)
        errors = parameters.choice("errors", errors, kinds) or ("HC1" if sampled else "classical")
        level = parameters.number("level", level, positive=True, most=1 - 1e-12)
        rows = self._scoring_rows(X, y, sample_weight, self._given(offset, exposure), training=True)
        model = type(self).__name__, family, described, self.fit_intercept
        converged = getattr(self, "converged_", self._l2 is not None)
        zeros = bool(np.count_nonzero(self._l1) and not np.all(self.coef_)) or self._is_held()
        request = Request(*model, errors, weights, level, converged, self._obstacle(), zeros)
        return summarise(rows, self._coefficients(), request)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "mean"
        return tags
