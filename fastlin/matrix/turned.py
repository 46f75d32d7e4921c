"""A matrix seen through a change of columns, worked out one block at a time."""

import numpy as np

from fastlin.arrays import Array, Floats, remembered
from fastlin.matrix.base import Matrix
from fastlin.matrix.dense import Dense


class Turned(Dense):
    """(X - centre) @ turn. A pass takes blocks, so only their values are ever computed."""

    def __init__(self, X: Matrix, centre: Floats, turn: Floats) -> None:
        self.X, self.centre, self.turn = X, centre, turn
        self.rows, self.columns = X.rows, turn.shape[1]

    @remembered
    def values(self) -> Array:
        return self.X.times(self.centre, self.turn)

    def take(self, rows: slice | Array, threads: int = 1) -> "Turned":
        return Turned(self.X.take(rows, threads), self.centre, self.turn)

    def typical_values(self, weights: Floats | None) -> Floats:
        return np.zeros(self.columns)
