"""The verify stage: show a model's draft as it is checked, and replace one that cannot be shown."""

import re
from collections.abc import Generator, Iterable
from contextlib import closing
from typing import TYPE_CHECKING

from cli_chat.bot.base import Events
from cli_chat.bot.builtin.contact import contact_line, find_contact
from cli_chat.bot.builtin.draft import Draft
from cli_chat.bot.builtin.offline import answer_offline
from cli_chat.core.errors import ModelError
from cli_chat.core.events import Event, ModelFailed, Notice, Routed, Text, Unanswered, Withheld
from cli_chat.core.text import cited_numbers, some_of
from cli_chat.core.turn import Unsupported

if TYPE_CHECKING:
    from cli_chat.bot.builtin.gate import Gate

_OPENING_CHARACTERS = 300
_BLOCK_MARK = re.compile(r"\s*(?:(?P<row>\|)|(?P<item>(?:[-*+]|\d+[.)]) )|(?P<other>#|```|>))?")


def verify(draft: Draft | Events) -> Events:
    """Show the answer. The site's own words and the bot's fixed sentences need no check."""
    return _Answer(draft).show() if isinstance(draft, Draft) else draft


class _Answer:
    """What the visitor gets of a model's drafts. Text is only ever added, never taken back."""

    def __init__(self, draft: Draft) -> None:
        # Only a model's turn loads the check.
        from cli_chat.bot.builtin.gate import Gate
        from cli_chat.text.grounding import Checker

        self._draft = draft
        self._language = draft.findings.language
        self._checker = Checker(draft.grounds())
        self._gate = Gate(self._checker, [])
        self._pieces: list[str] = []
        self._gap = ""
        self._is_resuming = False
        """True from the request for a second draft until that adds any text."""
        self._emergency_numbers: list[str] = []

    def show(self) -> Events:
        try:
            problem = yield from self._attempt()
            if stopped := list(dict.fromkeys(each.text for each in self._gate.stopped)):
                yield Notice(f"Nothing supports {some_of(stopped)}, so the model is asked again.")
                self._draft.correct(stopped, self._shown)
                self._is_resuming = True
                problem = yield from self._attempt()
        except ModelError as error:
            if not self._draft.request.is_served:
                raise
            problem = str(error)
            yield Notice(f"{problem} The visitor got the offline reply.")
        if problem:
            yield ModelFailed(problem)
        if problem or self._gate.stopped or self._is_left_unfinished():
            yield from self._give_way()
        else:
            yield from self._conclude()
        if lost := [each for each in self._emergency_numbers if each not in self._shown]:
            numbers = " / ".join(dict.fromkeys(lost))
            yield from self._add_paragraph(self._language.say("emergency", numbers=numbers))

    @property
    def _shown(self) -> str:
        return "".join(self._pieces)

    def _is_left_unfinished(self) -> bool:
        """True if the second draft added nothing to the part of the first that was shown."""
        return self._is_resuming and bool(self._pieces) and not self._gate.form

    def _attempt(self) -> Generator[Event, None, str | None]:
        """Show one draft, with its tool calls. Return why it is not whole, if it is not."""
        from cli_chat.bot.builtin.gate import Gate

        draft = self._draft
        gate = Gate(self._checker, [], self._shown, draft.redact)
        self._gate = gate
        try:
            while True:
                gate.source_numbers = yield from draft.compose()
                with closing(draft.ask()) as stream:
                    for event in stream:
                        if isinstance(event, Text):
                            yield from self._add(gate.feed(event.text))
                        else:
                            yield event
                yield from self._add(gate.finish(is_whole=not draft.is_cut_off))
                if not (results := (yield from draft.run_tools())):
                    break
                for result in results:
                    self._checker.trust(result)
                self._gap = "\n\n"
        except ModelError:
            yield from self._add(gate.finish(is_whole=False))
            yield from _withheld_by(gate)
            raise
        finally:
            self._emergency_numbers += gate.emergency_numbers
        yield from _withheld_by(gate)
        return "The model's reply was cut off." if draft.is_cut_off else None

    def _add(self, pieces: Iterable[str]) -> Events:
        """Show text. The space after it waits, so that the answer never ends in any."""
        for piece in pieces:
            if text := piece.rstrip():
                if self._is_resuming and _block_of(text) != _block_of(
                    self._shown.rpartition("\n")[2]
                ):
                    self._gap = "\n\n"  # or a sentence would become a row of the table before it
                self._is_resuming = False
                text = self._gap + text if self._pieces else text.lstrip()
                self._pieces.append(text)
                self._gap = piece[len(piece.rstrip()) :]
                yield Text(text)
            else:
                self._gap += piece

    def _add_paragraph(self, text: str) -> Events:
        self._gap = "\n\n"
        yield from self._add([text])

    def _conclude(self) -> Events:
        """Say whether a sound draft answered. Small models forget the mark for "unknown"."""
        if form := self._gate.form:
            yield Routed(form, "the model recognised a request")
            return
        shown, findings = self._shown, self._draft.findings
        is_cited = bool(cited_numbers(shown))
        admits = not is_cited and self._language.finds("not_knowing", shown[:_OPENING_CHARACTERS])
        if not shown:
            yield from self._add([self._language.say("unknown")])
        if findings.route == "REDIRECT" and not is_cited:
            yield findings.redirected
        elif self._gate.says_unknown or admits or not shown:
            yield Unanswered("the model found no answer in the passages")

    def _give_way(self) -> Events:
        """End with the offline reply and the way to a person."""
        request, language = self._draft.request, self._language
        is_unsupported = bool(self._gate.stopped) or self._is_resuming
        if self._shown.count("```") % 2:
            self._gap = "\n"
            yield from self._add(["```"])
        if self._pieces:
            yield from self._add_paragraph(language.say("interrupted"))
        self._gap = "\n\n"
        # The model found the place and misread it. Other passages would only add other prices.
        among = self._gate.cited_when_stopped
        for event in answer_offline(request, self._draft.findings, among):
            yield from self._add([event.text]) if isinstance(event, Text) else [event]
        if (find_contact(request.site, language) or "") not in self._shown:
            yield from self._add_paragraph(contact_line(request.site, language))
        if is_unsupported:
            yield Unanswered("nothing supports a value in the model's answer")


def _withheld_by(gate: "Gate") -> Events:
    if withheld := [*gate.dropped_links, *gate.stopped]:
        yield Withheld([Unsupported(each.kind, each.text) for each in withheld])


def _block_of(line: str) -> str | None:
    """Return the kind of Markdown block that a line begins, or None for a paragraph."""
    mark = _BLOCK_MARK.match(line)
    return mark.lastgroup if mark else None
