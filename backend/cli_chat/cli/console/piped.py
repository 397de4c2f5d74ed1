"""Input with no terminal behind it."""

import sys
from collections.abc import Iterator

from cli_chat.core import limits


def piped_lines() -> Iterator[str]:
    """Each as soon as it arrives. Of an endless one, just enough to have it refused."""
    enough = limits.MESSAGE_CHARACTERS + 3
    while sys.stdin and (line := sys.stdin.readline(enough)):
        yield line.removeprefix("\ufeff")
        while len(line) == enough and not line.endswith("\n"):
            line = sys.stdin.readline(enough)
