"""The marks in a model's reply: citations, `[unknown]`, `[handoff]` and `[booking]`."""

import re
from collections.abc import Sequence

from cli_chat.core.patterns import lazy
from cli_chat.core.text import CITATION, numbers_in
from cli_chat.core.turn import Route

_WORD = r"(?i:(?:passages?|sources?|documents?|doc|ref|quelle|fuente|pasaje)[ :\#]{0,2})"
_NUMBERS = rf"\^?{_WORD}?\d{{1,3}}(?:(?:[ ]?[,;–-][ ]?|[ ]and[ ])\^?{_WORD}?\d{{1,3}}){{0,20}}"
_NEAR_FORM = lazy(
    rf"""(?P<space>[ ]?)(?:
        \\?\[\[?[ ]?(?P<square>{_NUMBERS})[ ]?\\?\]\]?(?:\(\#[^()\s]{{0,40}}\))?(?!\()
      | [\u3010\uff3b](?P<wide>{_NUMBERS})(?:[:†][^\u3011\n]{{0,60}})?[\u3011\uff3d]
      | \((?P<round>(?={_WORD}){_NUMBERS})\)
      | <sup>\[?(?P<raised>{_NUMBERS})\]?</sup>)""",
    re.VERBOSE,
)
_RANGE = lazy(r"(\d+)(?: ?[–-] ?(\d+))?")
# The prompts ask the model to open with this when the site does not say.
_UNKNOWN = lazy(r"(?P<bold>\*\*)?\[unknown\](?(bold)\*\*) ?", re.IGNORECASE)
_FORM = lazy(r" ?(?P<bold>\*\*)?\[(?P<form>handoff|booking)\](?![(\[])(?(bold)\*\*)", re.IGNORECASE)


def read_form_mark(text: str) -> tuple[str, Route | None]:
    """Return the text without `[handoff]` or `[booking]`, and the form that it asks for."""
    mark = _FORM.search(text)
    form: Route = "BOOKING" if mark and mark["form"].lower() == "booking" else "HANDOFF"
    return (_FORM.sub("", text), form) if mark else (text, None)


def read_marks(text: str, source_numbers: Sequence[int]) -> tuple[str, bool]:
    """Return the text with each citation as `[n]` of the Turn's sources, and if it says unknown.

    `source_numbers` has that number for each passage of the prompt. Other citations are dropped.
    """

    def plain(mark: re.Match[str]) -> str:
        ranges = _RANGE.findall(mark["square"] or mark["wide"] or mark["round"] or mark["raised"])
        cited = (n for low, high in ranges for n in range(int(low), int(high or low) + 1))
        real = dict.fromkeys(source_numbers[n - 1] for n in cited if 0 < n <= len(source_numbers))
        return f"{mark['space']}[{', '.join(map(str, real))}]" if real else ""

    parts = text.split("`")  # between backticks, `rows[1]` is code
    says_unknown = any(map(_UNKNOWN.search, parts[::2]))
    parts[::2] = [_NEAR_FORM.sub(plain, _UNKNOWN.sub("", part)) for part in parts[::2]]
    return "`".join(parts), says_unknown


def citations_in(text: str) -> list[tuple[int, list[int]]]:
    """Return where each citation stands, and its numbers. `[1][2]` is one citation."""
    found: list[tuple[int, list[int]]] = []
    end = 0
    for mark in CITATION.finditer(text):
        if text.count("`", 0, mark.start()) % 2:
            continue
        if found and not text[end : mark.start()].strip(" ,"):
            found[-1][1].extend(numbers_in(mark))
        else:
            found.append((mark.start(), numbers_in(mark)))
        end = mark.end()
    return found
