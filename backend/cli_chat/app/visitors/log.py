"""The server's log, which the site's owner reads."""

import logging
import re
import time

_MAX_KINDS = 1_000
_REPEAT_SECONDS = 3_600

log = logging.getLogger("cli_chat.server")
_quiet_until: dict[tuple[str, str], float] = {}


def warn_once(text: str, site_name: str = "") -> None:
    """Log a warning, and then for an hour none that differs from it only in figures and ids."""
    kind, now = (site_name, re.sub(r"\w*\d\w*", "", text)), time.monotonic()
    if now >= _quiet_until.get(kind, 0):
        if len(_quiet_until) >= _MAX_KINDS:
            _quiet_until.clear()
        _quiet_until[kind] = now + _REPEAT_SECONDS
        log.warning("%s", f"{site_name}: {text}" if site_name else text)
