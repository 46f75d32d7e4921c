"""A basis in which nearly collinear columns are well conditioned, and their null space.

A Gram matrix cannot tell a combination of columns that is zero from one that is 1e-8, so it only
names suspects. Each is replaced by what the other columns leave of it, which is worked out from
the rows in twice the working precision, and that is repeated until it is orthogonal to them or
vanishes. This is Cholesky QR with reorthogonalisation (Fukaya et al., 2014), on the suspects alone:
the other columns stay as they are, and sparse ones stay sparse.

A combination is a row of parameters: its coefficients, and then its constant.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg

from fastlin.arrays import Array, Floats
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.linalg.cholesky import Cholesky, independent_columns
from fastlin.linalg.null_space import NullSpace
from fastlin.linalg.tolerances import (
    EPS,
    EPS_FLOAT32,
    LEAST_PIVOT,
    LEAST_RCOND,
    NEGLIGIBLE_PENALTY,
    ROUNDING,
)
from fastlin.matrix.losses import SQUARED

MOST_ROUNDS = 12  # each gains at least the 2.5 digits of LEAST_PIVOT, and most gain far more
MOST_NOISE_GROWTH = 1e3  # in a null vector, through the combinations that were taken from it
TILE_ROWS = 4096


class Rounding:
    """The length of the rounding errors that each column came with."""

    def __init__(self, rows: Rows, magnitude: Floats, lengths: Floats) -> None:
        """The columns' `magnitude` is about zero, and their `lengths` about the centre."""
        self.lengths = lengths
        inherited = rows.inherited_rounding
        self.rows, self.magnitude, self.looked = rows, magnitude, False
        self.least = ROUNDING * magnitude if inherited is None else inherited
        self.most = EPS_FLOAT32 * magnitude if inherited is None else inherited

    @cached_property
    def actual(self) -> Floats:
        """This takes a look at the rows."""
        if self.most is self.least:
            return self.least
        return np.where(self.rows.rounded_to_float32(), self.most, self.least)

    def of(self, combinations: Floats, lengths: Floats) -> Floats:
        """For combinations that are about this long, the length below which each is zero."""
        terms = np.abs(combinations[:, :-1])
        least = terms @ self.least
        self.looked |= bool(((least < lengths) & (lengths <= 10 * terms @ self.most)).any())
        return terms @ self.actual if self.looked else least


@dataclass(slots=True)
class Combinations:
    """Each has a column of its `own`, in which those before it are zero."""

    mixed: Floats  # orthonormal, with the penalty counted
    null: Floats  # without their constants
    own: Array


def _products(
    rows: Rows, shift: Floats, l2: Floats, combinations: Floats, precise: bool
) -> tuple[Floats, Floats]:
    """Their products with the columns, and with each other. The penalty counts as more rows."""
    count, columns = len(combinations), rows.columns
    origin, zeros = np.append(shift, np.zeros(count)), np.zeros(combinations.shape)

    def part(tile: MemoryRows) -> Floats:
        if precise:
            values = tile.X.precise_scores(shift, combinations)
        else:
            values = tile.X.times(shift, combinations[:, :-1].T) + combinations[:, -1]
        cross = tile.alone().with_targets(-values).loss_gradient(SQUARED, origin, zeros)[1]
        return np.hstack((cross, values.T @ (values * tile.row_weights[:, None])))

    both = rows.reduce(
        lambda block: np.asarray(sum(map(part, block.tiles(max(TILE_ROWS, columns))))),
        effort=4 * count,
        size=count * (columns + count),
    )
    pulls = combinations[:, :-1] * l2
    both[:, :columns] += pulls
    return both[:, : columns + 1], both[:, columns + 1 :] + pulls @ combinations[:, :-1].T


def orthogonalise(
    rows: Rows,
    shift: Floats,
    l2: Floats,
    suspects: Floats,
    own: Array,
    regress: Callable[[Floats], Floats],
    rounding: Rounding,
    cancelling: bool = True,
) -> Combinations:
    """`regress` turns products with the columns into a fit on the ones that are not suspects.

    `cancelling` is false if the suspects are still single columns.
    """
    mixed = null = suspects[:0]
    mixed_own = null_own = own[:0]
    for attempt in range(MOST_ROUNDS):
        if not len(suspects):
            break
        both, done = np.vstack((mixed, suspects)), len(mixed)
        cross, products = _products(rows, shift, l2, both, cancelling or attempt > 0)
        measured, fits = products.diagonal()[done:].copy(), regress(cross)
        both -= fits
        schur = products - cross @ fits.T
        mixed, suspects = both[:done], both[done:]
        amounts = Cholesky.of(schur[:done, :done].copy()).solve(schur[done:, :done])
        schur = schur[done:, done:] - amounts @ schur[:done, done:]

        penalties = np.square(suspects[:, :-1]) @ l2
        # What a subtraction leaves is known only to a share of what it started from.
        left = np.maximum(schur.diagonal() - penalties, 0.0) + measured * (EPS / LEAST_RCOND)
        noise = rounding.of(suspects, np.sqrt(left))
        suspects -= amounts * (np.abs(amounts) > noise[:, None]) @ mixed
        noise = rounding.of(suspects, np.sqrt(left))
        terms = np.abs(suspects[:, :-1]) @ rounding.magnitude
        vanish = (left <= noise**2) & (penalties <= NEGLIGIBLE_PENALTY * terms**2)
        null, null_own = np.vstack((null, suspects[vanish])), np.append(null_own, own[vanish])

        others = np.flatnonzero(~vanish)
        floor = np.where(penalties > NEGLIGIBLE_PENALTY * terms**2, 0.0, noise**2 / LEAST_PIVOT)
        size = np.sqrt(np.maximum(measured, floor))[others]
        split = independent_columns(schur[np.ix_(others, others)], size, LEAST_PIVOT)
        good, rest = (others[part] for part in split)
        factor = Cholesky.of(schur[np.ix_(good, good)])
        new = factor.whitened(suspects[good].T).T
        amounts = factor.whitened(schur[np.ix_(rest, good)])
        suspects = suspects[rest] - amounts * (np.abs(amounts) > noise[rest, None]) @ new
        mixed, mixed_own = np.vstack((mixed, new)), np.append(mixed_own, own[good])
        own = own[rest]
    # Any that are left hover at the size of their own rounding.
    null, null_own = np.vstack((null, suspects))[:, :-1], np.append(null_own, own)
    # Noise in a null vector would link it to columns in far smaller units.
    noise = rounding.of(np.pad(null, ((0, 0), (0, 1))), np.zeros(len(null)))
    growth = np.clip(np.abs(mixed[:, :-1]).sum(axis=0) * rounding.lengths, 1.0, MOST_NOISE_GROWTH)
    null = null * (np.abs(null) * rounding.lengths > np.outer(noise, growth))
    null[np.arange(len(null)), null_own] = 1.0
    return Combinations(mixed, null, np.append(mixed_own, null_own))


class Basis:
    """Its coordinates are the `kept` columns, the mixed ones and the intercept, about `shift`.

    Steps in them never move a solution off the minimum-norm one.
    """

    def __init__(
        self,
        kept: Array,
        found: Combinations,
        shift: Floats,
        offset: Floats,
        lengths: Floats,
        metric: Floats,
    ) -> None:
        """`offset` is the centre minus the shift, and `lengths` are about the centre."""
        self.kept, self.mixed, self.null, self.own = kept, found.mixed, found.null, found.own
        self.shift, self.offset, self.metric = shift, offset, metric
        self.size = len(kept) + len(self.mixed) + 1
        terms = (np.abs(self.mixed[:, :-1]) @ lengths).max(initial=1.0)
        self.rcond = float(terms**-2)  # about that of the columns as they came

    @cached_property
    def null_space(self) -> NullSpace:
        return NullSpace.of_vectors(self.null, self.own[len(self.mixed) :])

    @cached_property
    def _spreader(self) -> Floats:
        return self.null_space.spreader(self.metric)

    def minimum_norm(self, parameters: Floats, shift: Floats) -> Floats:
        """The minimum-norm parameters, of a pass about `shift`, that give the same scores."""
        if not len(self.null):
            return parameters
        columns, moved = self.null_space.columns, parameters.copy()
        moved[:, columns] = parameters[:, columns] @ self.null_space.effects.T @ self._spreader
        centre = (self.shift[columns] - shift[columns]) + self.offset[columns]
        moved[:, -1] += (parameters[:, columns] - moved[:, columns]) @ centre
        return moved

    def expanded(self, coordinates: Floats, shift: Floats) -> Floats:
        """As the parameters of a pass about `shift`."""
        parameters: Floats = coordinates[:, len(self.kept) : -1] @ self.mixed
        parameters[:, self.kept] += coordinates[:, : len(self.kept)]
        change = shift[: len(self.shift)] - self.shift
        parameters[:, -1] += coordinates[:, -1] + parameters[:, :-1] @ change
        return parameters

    def reduced(self, gradient: Floats, shift: Floats) -> Floats:
        """A pass's gradient, in these coordinates."""
        gradient = gradient + gradient[:, -1:] * np.append(shift[: len(self.shift)] - self.shift, 0)
        return np.hstack((gradient[:, self.kept], gradient @ self.mixed.T, gradient[:, -1:]))

    def coordinates(self, shift: Floats) -> Floats:
        """C, such that C @ parameters are the coordinates that give the same scores."""
        kept = self.kept
        made = np.vstack((self.mixed, np.column_stack((self.null, -self.null @ self.offset))))
        whole = np.zeros((self.size, len(self.shift) + 1))
        whole[np.arange(len(kept)), kept] = whole[-1, -1] = 1.0
        wanted = (
            np.eye(len(made), self.size, len(kept))
            * (np.arange(len(made)) < len(self.mixed))[:, None]
        )
        if len(made):
            rest = wanted - made @ whole.T
            whole[:, self.own] = scipy.linalg.solve_triangular(
                made[:, self.own], rest, lower=True
            ).T
        whole[-1, :-1] -= shift[: len(self.shift)] - self.shift
        return whole

    def penalty(self, l2: Floats) -> Floats:
        """The Hessian of an L2 penalty on the coefficients, in these coordinates."""
        count, mixed = len(self.kept), self.mixed[:, :-1]
        matrix = np.diag(np.append(l2[self.kept], np.zeros(len(mixed) + 1)))
        matrix[count:-1, :count] = (mixed * l2)[:, self.kept]
        matrix[:count, count:-1] = matrix[count:-1, :count].T
        matrix[count:-1, count:-1] = mixed * l2 @ mixed.T
        return matrix

    def values(self, block: MemoryRows) -> Floats | None:
        """The mixed columns."""
        return block.X.precise_scores(self.shift, self.mixed) if len(self.mixed) else None

    def _chosen(self, columns: int) -> Array:
        return np.append(self.kept, np.arange(columns, columns + len(self.mixed) + 1))

    def cells(self, block: MemoryRows) -> Floats:
        """The rows in these coordinates."""
        shift = np.append(self.shift, np.zeros(len(self.mixed)))
        whole = block.X.shifted(self.values(block), None, shift, np.float64)
        return whole[:, self._chosen(block.columns)]

    def gram(self, block: MemoryRows, values: Floats | None, weights: Floats | None) -> Floats:
        whole = block.X.gram(values, weights, np.append(self.shift, np.zeros(len(self.mixed))))
        chosen = self._chosen(block.columns)
        return whole.take(chosen, 0).take(chosen, 1)
