"""The verify stage: hold a model's text until it is checked, and then show it."""

import re
from collections.abc import Sequence
from contextlib import closing

from cli_chat.bot.base import Events
from cli_chat.bot.builtin.draft import Draft, ReplyEnded, ReplyStarted
from cli_chat.bot.builtin.language import Language
from cli_chat.core.events import (
    Text,
    Unanswered,
)
from cli_chat.core.text import CITATION, numbers_in

# The prompts ask the model to open with this when the site does not say.
_UNKNOWN_MARK = re.compile(r"\[unknown\] ?", re.IGNORECASE)
_SPACED_CITATION = re.compile(rf" ?{CITATION.pattern}")
_UNFINISHED = re.compile(r" ?(?:\[[\w, ]{0,40})?\Z")


def verify(draft: Draft, language: Language) -> Events:
    """Pass the draft on. A model's text is checked first; quotations need no check."""
    reply: ReplyFilter | None = None
    with closing(draft):
        for item in draft:
            if isinstance(item, ReplyStarted):
                reply = ReplyFilter(item.source_numbers)
            elif isinstance(item, ReplyEnded):
                yield from _finish(reply, item, language) if reply else ()
                reply = None
            elif reply and isinstance(item, Text):
                yield Text(reply.feed(item.text))
            else:
                yield item


def _finish(reply: "ReplyFilter", end: ReplyEnded, language: Language) -> Events:
    yield Text(reply.flush())
    if not end.is_last:
        yield Text("" if reply.is_empty else "\n\n")
    elif reply.is_empty or reply.says_unknown(language):
        yield Text(language.say("unknown") if reply.is_empty else "")
        yield Unanswered("the model found no answer in the passages")


class ReplyFilter:
    """Turns the prompt's passage numbers into source numbers, and drops the mark for "unknown"."""

    def __init__(self, source_numbers: Sequence[int]) -> None:
        self._source_numbers = dict(enumerate(source_numbers, start=1))
        self._held = ""
        self._in_code = False
        self._opening = ""
        self._marked_unknown = False
        self._cited = False

    def feed(self, piece: str) -> str:
        """The text that can be shown now. What may be the start of a mark waits."""
        text = self._held + piece
        unfinished = _UNFINISHED.search(text)
        cut = unfinished.start() if unfinished else len(text)
        self._held = text[cut:]
        return self._check(text[:cut])

    def flush(self) -> str:
        text, self._held = self._held, ""
        return self._check(text.rstrip())

    @property
    def is_empty(self) -> bool:
        return not self._opening

    def says_unknown(self, language: Language) -> bool:
        """Small models forget the mark, so an uncited admission counts too."""
        admitted = not self._cited and language.finds("not_knowing", self._opening)
        return self._marked_unknown or bool(admitted)

    def _check(self, text: str) -> str:
        parts = text.split("`")
        for place, part in enumerate(parts):
            self._in_code ^= place > 0
            if not self._in_code:
                part, marks = _UNKNOWN_MARK.subn("", part)
                self._marked_unknown |= marks > 0
                parts[place] = _SPACED_CITATION.sub(self._keep_real, part)
        checked = "`".join(parts) if self._opening else "`".join(parts).lstrip()
        self._opening = (self._opening + checked)[:300]
        return checked

    def _keep_real(self, citation: re.Match[str]) -> str:
        real = list(filter(None, map(self._source_numbers.get, numbers_in(citation))))
        self._cited |= bool(real)
        space = " " if citation[0].startswith(" ") else ""
        return f"{space}[{', '.join(map(str, real))}]" if real else ""
