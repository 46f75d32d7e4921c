"""The loss's curvature in some working columns, with the intercepts kept at their best."""

from dataclasses import dataclass

import numpy as np

from fastlin.arrays import Array, Floats
from fastlin.data.rows import Rows, stacked_triangle
from fastlin.solvers.basis import Centred
from fastlin.solvers.lasso.quadratic import Quadratic
from fastlin.solvers.logistic.curvature import hessian


def root_of(design: Rows, shift: Floats, columns: Array, intercept: bool) -> Floats:
    """Of the squared loss's curvature, by QR, which keeps the digits that the matrix loses."""
    rows = design.take_columns(columns).without_targets()
    upper = stacked_triangle(np.roll(rows.triangle(shift[columns]), 1, axis=1))
    return upper[1:, 1:] if intercept else upper[:, 1:]


def nearly_tied(root: Floats) -> bool:
    """Whether a combination of the columns is too small for their Gram matrix, yet not zero."""
    values = np.linalg.svd(root / np.linalg.norm(root, axis=0), compute_uv=False)
    return bool(((values > 1e-13) & (values < 1e-6)).any())


@dataclass(slots=True)
class Bowl:
    """Its coefficients are those of the working columns, for one output after another."""

    working: Array
    matrix: Floats
    per_intercept: Floats  # the inverse of the intercepts' own Hessian
    lean: Floats  # how far each intercept falls as each coefficient rises
    root: Floats | None = None  # of the matrix, where that has too few digits

    @staticmethod
    def of_moments(centred: Centred, working: Array) -> "Bowl":
        per_intercept = np.array([[centred.fit_intercept / centred.weight]])
        matrix = centred.scatter.take(working, 0).take(working, 1)
        return Bowl(working, matrix, per_intercept, np.zeros((1, len(working))))

    @staticmethod
    def of_rows(
        design: Rows, shift: Floats, parameters: Floats | None, working: Array, intercept: bool
    ) -> "Bowl":
        """Of the log loss at `parameters` or, with none, of the squared loss."""
        whole = hessian(design, shift, parameters, columns=working)
        count = len(working)
        outputs = len(whole) // (count + 1)
        blocks = whole.reshape(outputs, count + 1, outputs, count + 1)
        own = blocks[:, -1, :, -1] * intercept
        cross = blocks[:, -1, :, :-1].reshape(outputs, -1)
        if outputs == 1:
            per_intercept = np.divide(1.0, own, out=np.zeros((1, 1)), where=own > 0)
        else:
            per_intercept = np.linalg.pinv(own, 1e-13, hermitian=True)
        lean = per_intercept @ cross
        matrix = np.dot(cross.T, -lean)
        matrix += blocks[:, :-1, :, :-1].reshape(matrix.shape)
        return Bowl(working, matrix, per_intercept, lean)

    def for_each(self, values: Floats) -> Floats:
        """From a value for each column of X, one for each of these coefficients."""
        return np.concatenate([values[self.working]] * len(self.lean))

    def quadratic(self, parameters: Floats, gradient: Floats, positive: bool) -> Quadratic:
        slope = gradient.take(self.working, 1).ravel() - gradient[:, -1] @ self.lean
        coef = parameters.take(self.working, 1).ravel()
        return Quadratic(self.matrix, coef, slope, positive, self.root)

    def moved(self, parameters: Floats, gradient: Floats, coef: Floats) -> Floats:
        """The parameters with these coefficients, and the intercepts that suit them."""
        end = parameters.copy()
        change = coef - parameters.take(self.working, 1).ravel()
        end[:, self.working] = coef.reshape(len(end), -1)
        end[:, -1] -= self.per_intercept @ gradient[:, -1] + self.lean @ change
        return end
