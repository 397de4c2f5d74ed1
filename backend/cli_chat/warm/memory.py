"""A fork copies each page of memory as it first writes to it: thousands of faults in a turn."""

import ctypes
import sys
from collections.abc import Callable

import psutil

_MADV_POPULATE_READ, _MADV_POPULATE_WRITE = 22, 23
_STEP_BYTES = 1 << 22


def take_own_pages(until: Callable[[], bool]) -> None:
    """Have those faults now, while nobody waits. Only Linux can be asked to."""
    if sys.platform != "linux" or until():
        return
    madvise = ctypes.CDLL(None).madvise
    for region in psutil.Process().memory_maps(grouped=False):
        is_written = region.anonymous > region.size / 2
        advice = _MADV_POPULATE_WRITE if is_written else _MADV_POPULATE_READ
        start, end = (int(each, 16) for each in region.addr.split("-"))
        for at in range(start, end, _STEP_BYTES):
            if until():
                return
            madvise(ctypes.c_void_p(at), ctypes.c_size_t(min(end - at, _STEP_BYTES)), advice)
