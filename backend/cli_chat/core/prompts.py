"""Prompts: Markdown with {{variables}}."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from cli_chat.core.errors import FileError, suggest

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@dataclass(frozen=True, slots=True)
class Prompt:
    name: str
    text: str
    version: str
    """A digest of a file's text, or Langfuse's version number."""
    origin: str

    @property
    def variables(self) -> set[str]:
        return set(_VARIABLE.findall(self.text))

    def render(self, **values: str) -> str:
        """Fill the variables in one pass, so that braces inside a value stay as they are."""
        for unknown in sorted(self.variables - values.keys()):
            raise FileError(
                f"{self.origin}: there is no variable {{{{{unknown}}}}}. {suggest(unknown, values)}"
            )
        return _VARIABLE.sub(lambda match: values[match[1]], self.text).strip()

    def fixed_length(self, fixed: Collection[str], values: Mapping[str, str]) -> int:
        """Return the length of the rendered text up to its first variable that is not `fixed`."""
        varying = (each.start() for each in _VARIABLE.finditer(self.text) if each[1] not in fixed)
        return len(replace(self, text=self.text[: next(varying, None)]).render(**values))
