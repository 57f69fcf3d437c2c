"""Limits on the threads and the memory that a run, and one fit within it, may use."""

import os
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

lazy import psutil
lazy from joblib import cpu_count

from outpredict.core.errors import InputError, Key

granted_threads: ContextVar[int | None] = ContextVar("granted_threads", default=None)
"""The number of threads that the scheduler grants to the current task."""


def count_cores() -> int:
    """Return the number of cores that this process may use, after affinity and container quotas."""
    return int(cpu_count())


def threads() -> int:
    """Return the number of threads that a fit may use. Its result must not depend on this."""
    if granted := granted_threads.get():
        return granted
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(count_cores(), int(limit))) if limit.isdigit() else count_cores()


def get_memory_limit() -> int:
    """Return the bytes that this process may use, after a container's quota and `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_bytes()))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0))


def afford(numbers: float, what: str, key: Key = ()) -> None:
    """Check, before allocating it, that an array fits in half of the memory limit.

    Args:
        numbers: the array's size, as a count of float64 values.
        what: its description, which begins the error message.
        key: the path of the setting that controls its size, such as `("data", "train")`.

    Raises:
        InputError: the array is too large.
    """
    # An array under 128 MB is accepted without reading the limit, which is slow.
    if numbers >= 2**24 and 8 * numbers > (limit := get_memory_limit() / 2):
        raise InputError(
            f"{what} would take {8 * numbers / 1e9:,.1f} GB; the limit is half of this "
            f"computer's memory, {limit / 1e9:,.1f} GB. Ask for less.",
            key,
        )
