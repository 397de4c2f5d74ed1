"""Regular expressions that compile on first use, since a run needs few of those it imports."""

import re
from typing import cast

_all: list["_Pattern"] = []


class _Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def lazy(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return a stand-in for `re.compile(pattern, flags)`, for a module's constants."""
    _all.append(stand_in := _Pattern(pattern, flags))
    return cast(re.Pattern[str], stand_in)


def compile_all() -> None:
    """Compile them now, in a process that has time before its work."""
    for each in _all:
        re.compile(each.pattern, each._flags)
