"""Sparse products with several outputs, whose kernels read a padded row of a table at a time."""

import operator
from collections.abc import Callable

import numpy as np

from fastlin.arrays import Array, Floats, aligned
from fastlin_ext import compiled
from fastlin_ext.threads import each, fold

Piece = tuple[slice, tuple[Array, int, Array, Floats | None]]
"""Some columns, and their entries as the kernels take the rows of a matrix."""


def zero_table(rows: int, outputs: int) -> Floats:
    width = outputs + -outputs % 8 if outputs > 1 else 1
    return aligned(rows * width, np.zeros).reshape(rows, width)


def as_table(coef: Floats) -> Floats:
    """With a row for each column, which kernels read as whole registers."""
    if len(coef) == 1:
        return np.ascontiguousarray(coef[0])
    table = zero_table(*coef.shape[::-1])
    compiled.copy_matrix(coef.T, table[:, : len(coef)])
    return table


def with_room(rows: int, outputs: int) -> Floats:
    """Past its end is room for a register."""
    whole = np.empty(rows * outputs + 8)
    whole[-8:] = 0.0
    return whole[:-8].reshape(rows, outputs)


def pass_by_columns(
    pieces: list[list[Piece]],
    rows: int,
    shift: Floats,
    parameters: Floats,
    loss_at: Callable[[Floats], float],
    threads: int,
) -> tuple[float, Floats]:
    """Only the rows' scores are read out of order, and they are fewer than the coefficients."""
    outputs, gradient = len(parameters), np.empty(parameters.shape)

    def scored(piece: Piece) -> Floats:
        part, columns = piece
        coef, table = with_room(columns[1], outputs), zero_table(rows + 1, outputs)
        compiled.copy_matrix(parameters[:, part].T, coef)
        compiled.sparse_gradient(*columns, coef, outputs, table)
        table[-1, :outputs] = shift[part] @ coef
        return table

    def sloped(piece: Piece) -> None:
        part, columns = piece
        slopes = with_room(columns[1], outputs)
        compiled.sparse_scores(*columns, table, outputs, slopes)
        compiled.copy_matrix(slopes.T, gradient[:, part])
        gradient[:, part] -= gradient[:, -1:] * shift[part]

    table = fold(scored, pieces[0], operator.iadd, threads)
    errors = table[:-1, :outputs] + (parameters[:, -1] - table[-1, :outputs])
    value = loss_at(errors)
    table[:-1, :outputs], gradient[:, -1] = errors, np.ones(rows) @ errors
    each(sloped, pieces[1], threads)
    return value, gradient
