"""Stopping the user's workers. Commands that are under way finish."""

import os
import signal
from pathlib import Path

from cli_chat.warm.address import private_folder


def stop_workers() -> int:
    """How many there were."""
    return sum(map(_stop, Path(private_folder()).glob("*.pid"))) if os.name == "posix" else 0


def _stop(pid_file: Path) -> bool:
    """A worker holds the lock for as long as it lives, so the number is never a stranger's."""
    import fcntl

    with pid_file.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if pid := lock.read():
                os.killpg(int(pid), signal.SIGKILL)
                fcntl.flock(lock, fcntl.LOCK_EX)
                return True
    return False
