"""Name the process that holds a conversation's lock."""

import os
import re
from contextlib import suppress
from platform import node


def process_tag() -> str:
    """Return this process as `PID@HOST`, which ends the name of each of its tickets."""
    return f"{os.getpid()}@{_host()}"


def describe_holder(ticket: str) -> str:
    """Name the process that made the ticket, with advice if it is suspended."""
    start, _, host = ticket.partition("@")
    pid = int(start.rpartition("-")[2])
    if host != _host():
        return f"process {pid} on {host}"
    if pid == os.getpid():
        return f"another turn in this process ({pid})"
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        is_stopped = process.status() == psutil.STATUS_STOPPED
        advice = ", which is suspended: resume it with fg, or end it" if is_stopped else ""
        return f"process {pid} ({process.name()}){advice}"
    return f"process {pid}"


def _host() -> str:
    return re.sub(r"[^\w.-]", "", node(), flags=re.ASCII)[:64]
