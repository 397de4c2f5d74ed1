"""The checks on one turn, for `cli-chat --expect` and for dataset items."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cli_chat.bot.base import capabilities_of
from cli_chat.core.text import CITATION, mentions, shorten
from cli_chat.core.turn import Source, Turn

# Digits in groups of three are one figure, unless more groups make them a phone number.
FIGURE = re.compile(
    r"""(?<!\d\ ) \d{1,3} (?:[\ \u00a0\u202f'’]\d{3})+ (?![\ -]?\d) (?:[.,]\d+)?
    | \d+ (?:[.,]\d+)* (?:[kK]\b)?""",
    re.VERBOSE,
)
# $49 is not $49M, 10 is not 10:30, and 49 is not .49.
_WHOLE_FIGURE = re.compile(
    rf"""(?:(?<=[\s$€£])\.)? (?:{FIGURE.pattern}) (?::[0-5]\d)?
    (?: (?:M|bn)\b | \ (?i:[mb]illi?(?:on|ard|ón)[a-z]*) )?""",
    re.VERBOSE,
)
_THOUSANDS = re.compile(r"(?<=\d)[,\s'’](?=\d{3}(?!\d))")
_NO_CENTS = re.compile(r"[.,:]00$")
_BEST_SOURCES = 3


@dataclass(frozen=True, kw_only=True)
class Checks:
    contains: Sequence[str] = ()
    not_contains: Sequence[str] = ()
    intents: Sequence[str] = ()
    skills: Sequence[str] = ()
    pages: Sequence[Sequence[str]] = ()
    """The answer must cite one page of each group."""
    answerable: bool | None = None


@dataclass(frozen=True, slots=True)
class Miss:
    """A check that failed."""

    expected: str
    actual: str
    reason: str = ""
    """For a report that shows the answer already."""

    def __str__(self) -> str:
        return f"Expected {self.expected}. Actual: {self.actual}"


def check_turn(turn: Turn, checks: Checks, *, accept_retrieved: bool = False) -> Iterator[Miss]:
    """With `accept_retrieved`, an answer that cites nothing rests on its best sources."""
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


def holds(text: str, phrase: str) -> bool:
    """As `mentions`, but a figure matches only whole, and a citation's number is no figure."""

    def with_bounded_figures(words: str) -> str:
        words = unicodedata.normalize("NFKC", words)
        return _WHOLE_FIGURE.sub(lambda figure: f"\0{plain_figure(figure[0])}\0", words)

    if not FIGURE.search(phrase):
        return mentions(text, phrase)
    if not CITATION.search(phrase):
        text = CITATION.sub("", text)
    if "*" not in phrase:
        text = text.replace("**", "")
    return mentions(with_bounded_figures(text), with_bounded_figures(phrase))


def plain_figure(figure: str) -> str:
    """1,490.00 and 1 490 are both 1490, and 9:00 is 9."""
    return _NO_CENTS.sub("", _THOUSANDS.sub("", figure))


def _best_sources(turn: Turn) -> list[Source]:
    """Our own bot retrieves all of a small site, so that alone would prove nothing of a page."""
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
