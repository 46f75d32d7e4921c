"""Threads that share passes with no Python between blocks, by counters on a `board`.

Each takes a ticket for a block, and waits until the pass that it belongs to is open. Results are
merged up a binary tree. Whoever merges its root may take a step, and open the next pass. So any
number of threads may join, at any time, and the result is the same to the bit.
"""

from fastlin_ext.codes import BOARD, CLAIMED, FINISHED, OPEN
from fastlin_ext.kernels.vectors import add_multiple
from fastlin_ext.primitives import Longs, Matrix, atomic_add, atomic_read, give_way, inline, kernel

CLOSED = -(2**62)
MOST_SPINS = 20_000  # some microseconds. After that, the thread that we wait for may need this core


@kernel
def next_block(board: Longs, blocks: int, waits: bool) -> int:
    """The block that this thread is to do. -1 if the work is over, or none is open to wait for."""
    ticket, spins = atomic_add(board, CLAIMED, 1), 0
    while True:
        limit = atomic_read(board, OPEN)
        if ticket < limit:
            return ticket % blocks
        if limit < 0 or not waits:
            return -1
        spins += 1
        if spins > MOST_SPINS:
            give_way()


@kernel
def ended_pass(board: Longs, sums: Matrix, size: int, block: int) -> int:
    """Report a block's row of `sums`, which has a power of two of rows, as done.

    If it was the last, the first row has the totals, and this returns how many passes that makes.
    """
    span = 1
    while span < sums.rows:
        if not atomic_add(board, BOARD + (sums.rows + block) // (2 * span), 1) & 1:
            return 0  # whoever finishes the sibling merges them
        block &= ~span
        own = sums.doubles + block * sums.row_step
        add_multiple(own, 1.0, own + span * sums.row_step, size)
        span *= 2
    return atomic_add(board, FINISHED, 1) + 1


@inline
def open_pass(board: Longs, blocks: int, going: bool) -> None:
    atomic_add(board, OPEN, blocks if going else CLOSED)
