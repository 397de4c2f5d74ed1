"""Read NumPy files from any thread."""

from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy parses a file's header with `ast`, which early releases of Python 3.11 cannot do on two
# threads at once: https://github.com/python/cpython/issues/106905
_header_lock = Lock()


def map_array(path: Path) -> NDArray[Any]:
    """Map a .npy file into memory."""
    with _header_lock:
        return np.asarray(np.load(path, mmap_mode="r"))
