import ast
import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cli_chat.knowledge.arrays import map_array


@pytest.fixture
def thread_switches_while_parsing():
    """As when the garbage collector runs a finalizer that waits, in the middle of a header."""

    def switch(*_):
        if sys._getframe(1).f_code is ast.parse.__code__:
            time.sleep(0.001)

    thresholds = gc.get_threshold()
    gc.set_threshold(1, 1_000_000, 1_000_000)
    gc.callbacks.append(switch)
    yield
    gc.callbacks.remove(switch)
    gc.set_threshold(*thresholds)


@pytest.mark.usefixtures("thread_switches_while_parsing")
def test_threads_read_arrays_at_the_same_time(tmp_path):
    np.save(tmp_path / "one.npy", [1, 2])

    def read(_):
        return [*map_array(tmp_path / "one.npy")]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(12))) == [[1, 2]] * 12
