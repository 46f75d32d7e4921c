"""Threads that share pass after pass with no Python between, by counters on a `board`.

Each takes a ticket for a block, and waits until the pass that it belongs to is open. Whoever
finishes a pass's last block merges the results, takes the step, and opens the next pass. So any
number of threads may join, at any time, and the result is the same to the bit.
"""

from fastlin_ext.codes import CLAIMED, FINISHED, OPEN
from fastlin_ext.primitives import Longs, atomic_add, atomic_read, give_way, inline, kernel

CLOSED = -(2**62)
MOST_SPINS = 20_000  # some microseconds. After that, the thread that we wait for may need this core


@kernel
def next_block(board: Longs, blocks: int) -> int:
    """The block that this thread is to do, or -1 if the work is over."""
    ticket, spins = atomic_add(board, CLAIMED, 1), 0
    while True:
        limit = atomic_read(board, OPEN)
        if limit < 0 or ticket < limit:
            return -1 if limit < 0 else ticket % blocks
        spins += 1
        if spins > MOST_SPINS:
            give_way()


@inline
def ended_pass(board: Longs, blocks: int) -> int:
    """Report a block as done. If it was a pass's last, how many passes that makes; else zero."""
    finished = atomic_add(board, FINISHED, 1) + 1
    return 0 if finished % blocks else finished // blocks


@inline
def open_pass(board: Longs, blocks: int, going: bool) -> None:
    atomic_add(board, OPEN, blocks if going else CLOSED)
