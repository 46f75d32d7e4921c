"""Standard errors: the inverse Hessian, or the sandwich of White (1980) and MacKinnon (1985).

The covariance is kept as a product of roots in whitened coordinates, so that it loses no more
digits than the columns' own conditioning does.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.intake.labels import as_indices
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.matrix.dense import TILE_ROWS
from fastlin.solvers.basis import Basis, Centred, find_basis
from fastlin.solvers.factor import Factor
from fastlin.solvers.logistic.curvature import hessian
from fastlin.solvers.problem import Coefficients, with_intercepts
from fastlin_ext.codes import PROBABILITIES, SQUARED


def _inverse_root(matrix: Floats, free: Array) -> Floats:
    """In each class's `free` parameters, with the first of many classes held. NaN if singular."""
    moving = np.tile(free, len(matrix) // len(free))
    if len(moving) > len(free):
        moving[: len(free)] = False
    factor = Factor.of(matrix[np.ix_(moving, moving)])
    root = np.full((len(moving), np.count_nonzero(moving)), 0.0 if factor.rcond else np.nan)
    if factor.rcond:
        root[moving] = factor.inverse_root()
    return root


def _ties(basis: Basis, constant: Array, means: Floats) -> tuple[list[Array], Array]:
    """The groups of columns that tie, and which coefficients and intercept they leave open."""
    ties = np.eye(len(means))[constant]
    ties = ties if basis.ties is None else np.vstack((ties, basis.ties))
    moves_intercept = np.abs(ties @ means) > 1e-9 * (np.abs(ties) @ np.abs(means))
    return [np.flatnonzero(tie) for tie in ties], np.append(ties.any(axis=0), moves_intercept.any())


@dataclass
class Information:
    """What the rows say about one model. With many classes, the first is held at zero."""

    design: Rows  # in working columns, which are independent and well conditioned
    loss: int
    shift: Floats
    parameters: Floats
    root: Floats  # of the inverse Hessian: a block of rows for each class but the first
    to_user: Floats  # from one class's working parameters to its coefficients and intercept
    ties: list[Array]  # the groups of columns that cannot be told apart
    unclear: Array  # for each coefficient and the intercept, whether a tie leaves it open
    total_loss: float
    gain: float  # twice what the loss would fall by, on the way to its unpenalised optimum
    score_size: float  # of the terms that a score is summed from

    @staticmethod
    def of(
        design: Rows, loss: int, line: Coefficients, fit_intercept: bool, allowed: Array
    ) -> "Information":
        """`line` must be zero outside the `allowed` columns."""
        columns, features = design.columns, design.moments()
        centred = Centred.of(features, columns, fit_intercept)
        basis = find_basis(design, centred, np.zeros(columns), allowed)
        shift = centred.shift.copy()
        shift[columns:] *= loss == SQUARED
        means = centred.centre[:columns]
        parameters = line.at(shift)
        free = np.zeros(columns + 1, bool)
        free[:-1][basis.kept], free[-1] = True, fit_intercept
        turn, working = np.eye(columns), shift
        if basis.factor.rcond < 1e-6:  # the Hessian in these columns would lose too many digits
            turn = np.zeros((columns, len(basis.factor.size)))
            turn[basis.kept] = basis.factor.inverse_root()
            design = design.turned(shift, turn)
            coef = line.coef @ basis.root(np.ones(columns)).T
            parameters = with_intercepts(coef, parameters[:, -1])
            free = np.append(np.ones(turn.shape[1], bool), fit_intercept)
            working = np.append(np.zeros(turn.shape[1]), shift[columns:])
        to_user = np.block([[turn, np.zeros((columns, 1))], [-shift[:columns] @ turn, 1.0]])

        if loss != SQUARED:
            matrix = hessian(design, working, parameters)
        elif working is shift:
            kept = np.r_[:columns, -1]
            matrix = features.about(shift)[np.ix_(kept, kept)]
        else:
            matrix = design.without_targets().gram(working[:-1])
        root = _inverse_root(matrix, free)
        total, gradient = design.loss_gradient(loss, working, parameters)
        gain = float(np.sum((gradient.ravel() @ root) ** 2))
        root = root.reshape(len(parameters), len(free), -1)[len(parameters) > 1 :]

        groups, unclear = _ties(basis, allowed & ~centred.varies, means)
        terms = np.abs(line.coef) @ (np.abs(means) + features.deviation[:columns])
        size = float(np.max(terms + np.abs(line.intercept)))
        return Information(
            design, loss, working, parameters, root, to_user, groups, unclear, total, gain, size
        )

    @property
    def rank(self) -> int:
        return int(self.root.shape[2])

    def _residuals(self, block: MemoryRows) -> tuple[Floats, Floats]:
        """Each row's derivative of the loss by its scores; and the probabilities, or ones."""
        assert block.y is not None
        if self.loss == SQUARED:
            residuals = block.scores(self.shift, self.parameters) - (block.y - self.shift[-1])
            return residuals, np.ones((block.rows, 1))
        probabilities = block.scores(self.shift, self.parameters, PROBABILITIES)[:, 1:]
        return probabilities - (
            as_indices(block.y) == np.arange(1, probabilities.shape[1] + 1)
        ), probabilities

    def _whitened(self, block: MemoryRows) -> Floats:
        """For each row and score, its gradient by the whitened parameters."""
        coef = self.root[:, :-1].transpose(1, 0, 2).reshape(block.columns, -1)
        return (
            block.X.times(self.shift, coef).reshape(block.rows, len(self.root), -1)
            + self.root[:, -1]
        )

    def meat(self, sampled: bool, jackknife: bool) -> Floats:
        """The sum of the rows' squared gradients, in whitened coordinates.

        Weights are counts unless `sampled`. `jackknife` inflates each residual by its leverage.
        """
        single, local = len(self.root) == 1, replace(self, design=None)  # type: ignore[arg-type]

        def part(block: MemoryRows) -> Floats:
            residuals, probabilities = local._residuals(block)
            weights = np.ones(block.rows) if block.weights is None else block.weights
            rows = local._whitened(block) if jackknife or not single else None
            if jackknife and rows is not None:
                own = (
                    np.einsum("ika,ila->ikl", rows, rows)
                    * (weights if sampled else weights > 0)[:, None, None]
                )
                if local.loss != SQUARED:
                    own = probabilities[:, :, None] * (
                        own - np.einsum("ik,ikl->il", probabilities, own)[:, None]
                    )
                residuals = _inflated(residuals, own)
            residuals = residuals * (weights if sampled else np.sqrt(weights))[:, None]
            if single:
                gram = block.X.gram(None, np.square(residuals[:, 0]), local.shift[: block.columns])
                return np.asarray(gram + 0.0 * residuals.sum())
            assert rows is not None
            gradients = np.einsum("ik,ika->ia", residuals, rows)
            return np.asarray(gradients.T @ gradients)

        def task(block: MemoryRows) -> Floats:
            step = 4 * TILE_ROWS if jackknife or not single else block.rows
            return np.asarray(sum(map(part, block.tiles(step))))

        total = self.design.reduce(
            task, effort=2 * self.design.X.gram_effort(), size=4 * self.rank**2
        )
        return np.asarray(self.root[0].T @ total @ self.root[0]) if single else total

    def errors(self, meat: Floats | None) -> Floats:
        """Of each score's coefficients and intercept. With no `meat`, from the Hessian alone."""
        rows = self.to_user @ self.root
        variances = np.sum(rows * (rows if meat is None else rows @ meat), axis=2)
        return np.where(self.unclear, np.nan, np.sqrt(np.maximum(variances, 0.0)))


def _inflated(residuals: Floats, leverages: Floats) -> Floats:
    """Each residual had its row been left out. NaN if that row alone fixes a score."""
    rest = np.eye(residuals.shape[1]) - leverages
    alone = (rest[:, 0, 0] if rest.shape[1] == 1 else np.linalg.det(rest)) < 1e-10
    rest[alone] = np.eye(residuals.shape[1])
    solved = (
        residuals / rest[:, 0]
        if rest.shape[1] == 1
        else np.linalg.solve(rest, residuals[:, :, None])[:, :, 0]
    )
    return np.where(alone[:, None], np.nan, solved)
