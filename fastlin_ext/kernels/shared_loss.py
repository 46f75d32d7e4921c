"""A loss pass by a crew, over dense columns and any sparse ones beside them."""

from fastlin_ext.kernels.crew import ended_pass, next_block, open_pass
from fastlin_ext.kernels.dense import loss_pass
from fastlin_ext.kernels.sparse import sparse_gradient, sparse_scores
from fastlin_ext.kernels.tiles import fill
from fastlin_ext.kernels.vectors import add_multiple
from fastlin_ext.primitives import Doubles, Ints, Longs, Matrix, address, entry, some_rows


@entry
def shared_loss_pass(
    loss: Doubles,
    starts: Longs,
    columns: Ints,
    values: Doubles,
    table: Doubles,
    table_size: int,
    step: int,
    X: Matrix,
    y: Matrix,
    weights: Matrix,
    shift: Doubles,
    parameters: Doubles,
    outputs: int,
    others: Doubles,
    nothing: Doubles,
    sums: Matrix,
    room: int,
    edges: Longs,
    board: Longs,
    work: Doubles,
    leads: bool,
) -> None:
    """The first row of `sums` gets the gradient, if it is long enough, and last the loss.

    The coefficients of sparse columns are in `table`, and their gradient comes first. They and the
    offsets in `others` are read `step` rows at a time, which stay in the cache; if that is zero,
    there are none. Past the `room` of `loss_pass`, `work` holds a gradient and those rows' scores.
    """
    size, last = outputs * (X.columns + 1), sums.columns - 1
    slopes, scores = work + room if last else nothing, work + room + size
    block = next_block(board, sums.rows, leads)
    while block >= 0:
        own, start, stop = sums.doubles + block * sums.row_step, edges[block], edges[block + 1]
        fill(own, last + 1, 0.0)
        while start < stop:
            count = min(step or stop, stop - start)
            added = others + start * outputs if address(others) else others
            if table_size:
                sparse_scores(starts + start, count, columns, values, table, outputs, scores)
            elif step:
                fill(scores, count * outputs, 0.0)
            if step:
                add_multiple(scores, 1.0, added, count * outputs if address(added) else 0)
                added = scores
            part, targets = some_rows(X, start, count), some_rows(y, start, count)
            row_weights = some_rows(weights, start, count)
            own[last] += loss_pass(
                loss, part, targets, row_weights, shift, parameters, outputs, slopes, work, added
            )
            if last and table_size:
                sparse_gradient(starts + start, count, columns, values, scores, outputs, own)
            add_multiple(own + table_size, 1.0, slopes, size if last else 0)
            start += count
        if ended_pass(board, sums, last + 1, block):
            open_pass(board, sums.rows, False)
        block = next_block(board, sums.rows, leads)
