"""Conversation ids and site names. Both become file names, so both are checked here."""

import os
import re
import time

from cli_chat.core.errors import UsageError

_SESSION_ID = re.compile(r"\w[\w.@+=-]{0,199}", re.ASCII)
_SITE_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


def new_session_id(site_name: str) -> str:
    timestamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
    return f"cli_{site_name}_{timestamp}_{os.urandom(3).hex()}"


def check_session_id(session_id: str) -> str:
    if session_id.lower() == "latest":
        raise UsageError("The id 'latest' is taken by logs/chat-latest.log. Choose another.")
    if not _SESSION_ID.fullmatch(session_id):
        raise UsageError(
            f"{session_id[:60]!r} cannot be a conversation id. Use up to 200 ASCII letters, "
            "digits and . _ - @ + =, starting with a letter or a digit."
        )
    return session_id


def check_site_name(name: str) -> str:
    if not _SITE_NAME.fullmatch(name):
        raise UsageError(
            f"{name[:60]!r} cannot be a site's name. Use up to 100 ASCII letters, "
            "digits and . _ -, starting with a letter or a digit."
        )
    return name


def site_name_from(address: str) -> str:
    """Name a site for its address: `https://www.Acme.com/pricing` gives `acme.com`."""
    host = re.split(r"[/?#]", address.strip().split("://")[-1])[0].rpartition("@")[2]
    return host.lower().removeprefix("www.").replace(":", "-")
