"""promptfoo's assertions on text, as its CSV writes them: `not-icontains:free`."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from cli_chat.core.errors import UsageError
from cli_chat.core.text import shorten
from cli_chat.core.turn import Turn
from cli_chat.evals.grading.wording import holds


def _contains(answer: str, text: str) -> bool:
    """True if the answer holds the text, as `holds` finds it, and in the same letter case."""
    return holds(answer, text, keep_case=True)


def _starts_with(answer: str, text: str) -> bool:
    return answer.startswith(text) and holds(f"^{answer}", f"^{text}")


def _listed(value: str) -> list[str]:
    return [
        text.strip() for text in next(csv.reader([value], skipinitialspace=True)) if text.strip()
    ]


_TESTS: dict[str, Callable[[Turn, str], object]] = {
    "equals": lambda turn, value: turn.response.strip() == value,
    "contains": lambda turn, value: _contains(turn.response, value),
    "icontains": lambda turn, value: holds(turn.response, value),
    "contains-all": lambda turn, value: all(_contains(turn.response, t) for t in _listed(value)),
    "icontains-all": lambda turn, value: all(holds(turn.response, t) for t in _listed(value)),
    "contains-any": lambda turn, value: any(_contains(turn.response, t) for t in _listed(value)),
    "icontains-any": lambda turn, value: any(holds(turn.response, t) for t in _listed(value)),
    "starts-with": lambda turn, value: _starts_with(turn.response, value),
    "regex": lambda turn, value: re.search(value, turn.response),
    "is-refusal": lambda turn, _value: not turn.answered,
}
# A type stands before a colon. Alone, it has a hyphen or a threshold, and so is no answer.
_TYPED = re.compile(
    r"(not-)?(?!https?:|mailto:)([a-z][a-z0-9-]*)(?:\([\d.]*\))?:(.*)"
    r"|(not-)?((?:is|contains|context|answer|perplexity)-[a-z-]+|[a-z-]+(?=\()|moderation)"
    r"(?:\([\d.]*\))?()",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Assertion:
    type: str
    value: str
    is_negated: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an assertion. Text with no type is an `equals`."""
        if not (match := _TYPED.fullmatch(text := text.strip())):
            return cls("equals", text)
        negation, kind, value = match.groups()[:3] if match[2] else match.groups()[3:]
        value = value.strip()
        if kind not in _TESTS:
            raise UsageError(
                f"cli-chat has no assertion {kind}. Remove it, or use: {', '.join(_TESTS)}."
            )
        if value.startswith("file://") or "{{" in value:
            raise UsageError(f"{shorten(text, 60)!r} needs a file or a variable. Write it out.")
        if kind != "is-refusal" and not value.strip(", "):
            raise UsageError(f"The assertion {kind} has no value. Write one after the colon.")
        try:
            if kind == "regex":
                re.compile(value)
            elif kind.endswith(("-all", "-any")):
                _listed(value)
        except (re.error, csv.Error, RecursionError, OverflowError) as error:
            raise UsageError(f"{shorten(text, 60)!r} is faulty ({error}). Correct it.") from error
        return cls(kind, value, bool(negation))

    def is_met_by(self, turn: Turn) -> bool:
        return bool(_TESTS[self.type](turn, self.value)) != self.is_negated


def failed_assertions(assertions: list[str], turn: Turn) -> list[str]:
    """Return a reason for each assertion that the turn fails."""
    return [
        f"The answer fails {shorten(text, 100)!r}."
        for text in assertions
        if not Assertion.parse(text).is_met_by(turn)
    ]
