"""Keeping keys and passwords out of everything that we show or store."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, cast

T = TypeVar("T")

MASK = "***"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(secret|token|password|passwd|passphrase|apikey)|key|pwd|pass|pin|jwt|bearer"
    r"|auth(ori[sz]ation)?|credentials?|cookie"
)


def names_a_secret(key: str) -> bool:
    """True for `authToken` and `api_key`; false for `author` and `keyboard`."""
    return any(_SECRET_WORD.fullmatch(word.lower()) for word in _WORDS.findall(key))


class Redactor:
    """Masks the given secrets wherever they stand."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        # Longest first, so that a secret which holds another is masked whole.
        self.secrets = sorted({*self.secrets, *filter(None, secrets)}, key=len, reverse=True)

    def __call__(self, value: T) -> T:
        """Return a masked copy of a string, or of any nest of lists, dicts and dataclasses."""
        return rewrite(value, self.mask) if self.secrets else value

    def mask(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, MASK)
        return text

    def split_unfinished(self, text: str) -> tuple[str, str]:
        """Mask the text, and split off its end if that may be the start of a secret."""
        text = self.mask(text)
        longest = len(self.secrets[0]) if self.secrets else 0
        for start in range(max(len(text) - longest, 0), len(text)):
            if any(secret.startswith(text[start:]) for secret in self.secrets):
                return text[:start], text[start:]
        return text, ""


def rewrite(value: T, change: Callable[[str], str]) -> T:
    """Return a copy with every string changed, however deep in lists, dicts and dataclasses."""

    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        if isinstance(part, list):
            return [visit(each) for each in part]
        if isinstance(part, dict):
            return {key: visit(each) for key, each in part.items()}
        changed = {}
        for name in _field_names(part.__class__):
            if (new := visit(old := getattr(part, name))) is not old and new != old:
                changed[name] = new
        return replace(part, **changed) if changed else part

    return cast(T, visit(value))


@cache
def _field_names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)] if is_dataclass(kind) else []
