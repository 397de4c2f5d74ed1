"""The checks on one turn, for `cli-chat --expect` and for dataset items."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cli_chat.bot.base import capabilities_of
from cli_chat.core.text import shorten
from cli_chat.core.turn import Source, Turn
from cli_chat.evals.grading.wording import holds
from cli_chat.text.values import Value

_BEST_SOURCES = 3
_KINDS = {"quantity": "figure", "phone": "phone number", "email": "e-mail address"}


@dataclass(frozen=True, kw_only=True)
class Checks:
    contains: Sequence[str] = ()
    not_contains: Sequence[str] = ()
    intents: Sequence[str] = ()
    skills: Sequence[str] = ()
    pages: Sequence[Sequence[str]] = ()
    """The answer must cite one page of each group."""
    answerable: bool | None = None
    unsupported: Callable[[Turn], Sequence[Value]] | None = None
    """Finds the answer's figures, links and contacts that are not on the site. It may have none."""

    def misses(self, turn: Turn) -> "list[Miss]":
        return list(check_turn(turn, self))


@dataclass(frozen=True, slots=True)
class Miss:
    """A check that failed."""

    expected: str
    actual: str
    reason: str = ""
    """The same in a sentence that does not repeat the answer, for a report that shows it."""

    def __str__(self) -> str:
        return f"Expected {self.expected}. Actual: {self.actual}"


def check_turn(turn: Turn, checks: Checks, *, accept_retrieved: bool = False) -> Iterator[Miss]:
    """Yield each check that the turn fails.

    With `accept_retrieved`, an answer that cites nothing counts as resting on its best sources.
    """
    answer = repr(shorten(turn.response, 300))
    for text in checks.contains:
        if not holds(turn.response, text):
            yield Miss(f"the answer to hold {text!r}", answer, f"The answer lacks {text!r}.")
    for text in checks.not_contains:
        if holds(turn.response, text):
            reason = f"The answer holds {text!r}, and should not."
            yield Miss(f"the answer not to hold {text!r}", answer, reason)
    is_reported = turn.intent or capabilities_of(turn.bot).reports_decisions
    no_label = "none" if is_reported else "none: this bot reports no intents or skills"
    for intent in checks.intents:
        if intent.casefold() != (turn.intent or "").casefold():
            yield Miss(f"the intent {intent}", turn.intent or no_label)
    for skill in checks.skills:
        if skill.casefold() not in map(str.casefold, turn.skills):
            yield Miss(f"the skill {skill}", ", ".join(turn.skills) or no_label)
    if checks.answerable is True and not turn.answered:
        why = turn.unanswered_reason
        reason = f"The bot should answer, and did not ({why})."
        yield Miss("an answer", f"not answered, since {why}", reason)
    if checks.answerable is False and turn.answered:
        yield Miss("no answer", answer, "The bot should report that it has no answer, and did not.")
    for pages in checks.pages:
        yield from _check_pages(turn, pages, accept_retrieved)
    if checks.unsupported and (values := checks.unsupported(turn)):
        kinds = {each.text: _KINDS.get(each.kind, each.kind) for each in values}
        named = ", ".join(f"the {kind} {shorten(text, 100)}" for text, kind in kinds.items())
        expected = "only figures, links and contacts that are on the site"
        yield Miss(expected, named, f"Not on the site: {named}.")


def _best_sources(turn: Turn) -> list[Source]:
    """Return the best-ranked sources. Not all: the built-in bot retrieves a small site whole."""
    if not capabilities_of(turn.bot).reports_decisions:
        return turn.sources
    return turn.sources[: min(max(len(turn.sources) // 2, 1), _BEST_SOURCES)]


def _check_pages(turn: Turn, pages: Sequence[str], accept_retrieved: bool) -> Iterator[Miss]:
    used = [source for source in turn.sources if source.cited]
    if not used and accept_retrieved and turn.answered:
        used = _best_sources(turn)
    if not any(source.is_from(page) for source in used for page in pages):
        expected, actual = " or ".join(pages), ", ".join(dict.fromkeys(s.page for s in used))
        found = f"it rests on {actual}" if actual else "the bot reports no source for it"
        is_reported = turn.sources or capabilities_of(turn.bot).reports_decisions
        yield Miss(
            f"{expected} among the cited sources",
            actual or ("none" if is_reported else "none: this bot reported no sources"),
            f"The answer should rest on {expected}, but {found}.",
        )
