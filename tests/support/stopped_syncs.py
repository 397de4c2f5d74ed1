"""Run as a script: sync copies of a workspace, and stop each sync one write later than the last."""

import errno
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from cli_chat.app.sites import sync_site
from cli_chat.core.errors import SiteError
from cli_chat.core.workspace import Workspace


def sync_until(write, fault, root):
    """Exits with 0 only if the sync needed fewer writes."""
    writes = count()

    def stop(event, arguments):
        is_write = event in ("os.rename", "os.remove") and "/sites/" in str(arguments[0])
        if is_write and os.path.exists(arguments[0]) and next(writes) == write:  # noqa: PTH110
            if fault == "ENOSPC":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            signal.raise_signal(signal.Signals[fault])

    sys.addaudithook(stop)
    try:
        sync_site(Workspace(root), "s", force=True)
    except SiteError as error:
        sys.exit(str(error))
    sys.exit(0)


if __name__ == "__main__":
    original, copies, fault = sys.argv[1:]
    for write in range(100):
        root = shutil.copytree(original, Path(copies, str(write)))
        if os.fork() == 0:
            sync_until(write, fault, root)
        if os.wait()[1] == 0:
            break
