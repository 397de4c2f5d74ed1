"""Where workers listen, and which of them may serve this process."""

import os
import sys
from zlib import crc32

# The interpreter and its libraries read these as they load, too early for a fork to change them.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "DYLD_", "OMP_", "OPENBLAS_", "ORT_")


def private_folder() -> str:
    """Raises `OSError` unless it is ours alone."""
    parent = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    folder = f"{parent}/cli-chat-{os.geteuid()}"
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is open to other users.")
    return folder


def socket_path() -> str:
    """Processes that differ in what a fork cannot take on each get a worker of their own."""
    import resource

    variables = sorted(each for each in os.environ.items() if each[0].startswith(_READ_AT_START))
    limits = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
    identity = (
        (sys.executable, sys.version, __file__),
        (variables, os.getegid(), os.getgroups(), list(map(resource.getrlimit, limits))),
    )
    return f"{private_folder()}/{crc32(ascii(identity).encode()):08x}"
