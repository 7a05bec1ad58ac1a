"""Refusing work that would not fit in memory, before it starts."""

import math
from pathlib import Path

import psutil

from intervalstats.errors import TooLargeError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> float:
    """Bytes that this process can still take, under ``ulimit -v`` or a container's cap too."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS"):
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        free.append(math.inf if cap == psutil.RLIM_INFINITY else cap - used.vms)
    if _CONTAINER_LIMIT.exists():
        text = _CONTAINER_LIMIT.read_text().strip()
        free.append(int(text) - used.rss if text.isdigit() else math.inf)
    return max(min(free), 0)


def require(floats: float, what: str, remedy: str) -> None:
    """Raise unless there is room for this many double-precision numbers."""
    needed = 8 * floats
    if needed > 5e7 and needed > (free := available()):
        raise TooLargeError(
            f"{what} needs about {needed / 1e9:,.2f} GB of memory, "
            f"and {free / 1e9:,.2f} GB is free. {remedy}"
        )
