"""Keeping keys and passwords out of everything that we show or store."""

import re
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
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
        # Longest first, so that a secret which holds another is masked whole.
        self.secrets = sorted(set(filter(None, secrets)), key=len, reverse=True)

    def __call__(self, value: T) -> T:
        """A copy of a string, or of any nest of lists, dicts and dataclasses."""
        return cast(T, self._mask(value)) if self.secrets else value

    def split_unfinished(self, text: str) -> tuple[str, str]:
        """Masked text that is safe to show, and its end if that may be the start of a secret."""
        text = self(text)
        longest = len(self.secrets[0]) if self.secrets else 0
        for start in range(max(len(text) - longest, 0), len(text)):
            if any(secret.startswith(text[start:]) for secret in self.secrets):
                return text[:start], text[start:]
        return text, ""

    def _mask(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self.secrets:
                value = value.replace(secret, MASK)
        elif isinstance(value, list):
            return [self._mask(each) for each in value]
        elif isinstance(value, dict):
            return {key: self._mask(each) for key, each in value.items()}
        elif is_dataclass(value) and not isinstance(value, type):
            masked = {each.name: self._mask(getattr(value, each.name)) for each in fields(value)}
            return replace(value, **masked)
        return value
