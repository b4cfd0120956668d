"""Tuning of CPU priority, the GIL, garbage collection and malloc, to keep the GUI responsive."""

import atexit
import gc
import os
import sys
from typing import Any

_THREAD_NICENESS = 5
PARSER_NICENESS = 15
"""A much lower priority than the threads', since a thread that waits for a CPU may be holding the GIL."""


def lower_priority(niceness: int = _THREAD_NICENESS) -> None:
    """Raise the calling thread's nice value to `niceness`, so that the GUI thread is scheduled first.

    Does nothing except on Linux, the only system with a nice value per thread.
    """
    if sys.platform == "linux":
        os.nice(max(niceness - os.nice(0), 0))


def reduce_gc_frequency() -> None:
    """Collect garbage rarely, for commands and parsers, which allocate many objects and few cycles."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def tune_for_gui() -> None:
    """Tune the GIL switch interval and garbage collection for low latency. Call once the window is shown."""
    # Painting releases the GIL at every call into Qt. With the default interval of 5 ms it would be
    # very slow whenever another thread is busy.
    sys.setswitchinterval(0.0002)
    # The objects loaded so far are permanent, and traversing them in every collection would stall the GUI.
    gc.freeze()
    gc.set_threshold(2000, 10, 100)


def _load_glibc() -> Any:
    """Return the C library as a `ctypes.CDLL`, or None if it is not glibc."""
    import ctypes
    import platform

    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def configure_malloc() -> None:
    """Limit the freed memory that glibc retains. Call before any thread starts.

    By default glibc keeps an arena per thread, which retains the largest arrays after they are freed.
    """
    if glibc := _load_glibc():
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for parameter, value in ((trim_threshold, 8 << 20), (mmap_threshold, 2 << 20), (arena_max, 1)):
            glibc.mallopt(parameter, value)


def release_memory() -> None:
    """Return a closed window's memory to the system, including the objects that `tune_for_gui` froze."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    if glibc := _load_glibc():
        glibc.malloc_trim(0)
