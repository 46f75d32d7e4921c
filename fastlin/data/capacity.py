"""A quick refusal of work that cannot fit in memory."""

import contextlib
import math
import os
import sys
from pathlib import Path

LEAST_CHECKED_BYTES = 1e9  # any machine that runs NumPy has this much


def memory_limit() -> float:
    """The bytes that this process may have at most: the machine's, or a lower limit."""
    if sys.platform == "win32":
        return math.inf  # where an allocation that is too large fails at once
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    with contextlib.suppress(OSError, ValueError):  # no container, or one with no limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)


def fits_in_memory(numbers: float) -> bool:
    return 8 * numbers < LEAST_CHECKED_BYTES or 8 * numbers <= memory_limit()


def require_memory(numbers: float, cause: str, cure: str) -> None:
    """For this many float64 numbers."""
    if not fits_in_memory(numbers):
        raise ValueError(
            f"{cause} need about {8e-9 * numbers:,.1f} GB of memory, and there are only "
            f"{1e-9 * memory_limit():,.1f} GB. {cure}"
        )
