"""Find stored conversations and turns by their words or ratings, from their summaries alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Unpack

from cli_chat.app.conversations import OnDamaged, describe_missing
from cli_chat.core.errors import UsageError
from cli_chat.core.text import fold, shorten
from cli_chat.history.base import History, Where
from cli_chat.history.summary import Outline, Rating, Summary, TurnSummary

_WORDS_BEFORE = 4
_SEARCHED_FOR_A_PAGE = 2_000


class TurnSearch:
    """Matches a turn whose message and answer hold every word. No character is special."""

    def __init__(self, text: str) -> None:
        self._words = fold(text).split()
        if not self._words:
            raise UsageError("There is nothing to search for. Give one or more words.")

    def finds(self, turn: TurnSummary) -> bool:
        text = fold(f"{turn.query}\n{turn.response}")
        return all(word in text for word in self._words)

    def excerpt(self, text: str, width: int) -> str:
        """Return one line of the text, from just before its first match."""
        words = text.split()
        matches = (at for at, each in enumerate(map(fold, words)) if self._is_in(each))
        start = max(next(matches, 0) - _WORDS_BEFORE, 0) if len(text) > width else 0
        return shorten("…" * bool(start) + " ".join(words[start:]), width)

    def _is_in(self, folded: str) -> bool:
        return any(word in folded for word in self._words)


def search_turns(
    history: History, search: TurnSearch, on_damaged: OnDamaged, **where: Unpack[Where]
) -> Iterator[tuple[Summary, TurnSummary]]:
    """Yield each matching turn after its conversation's summary, newest conversation first."""
    for each in history.outlines(**where):
        if each.summary.outcome == "missing":
            on_damaged(describe_missing(history, each.summary))
        yield from ((each.summary, turn) for turn in each.turns if search.finds(turn))


def find_rated(history: History, rating: Rating, **where: Unpack[Where]) -> Iterator[Outline]:
    """Yield the conversations that have a turn with that rating, each with only those turns."""
    where["flag"] = rating
    for each in history.outlines(**where):
        yield Outline(each.summary, [turn for turn in each.turns if turn.rating == rating])


@dataclass(frozen=True, slots=True)
class Page:
    conversations: list[Outline]
    after: str | None
    """Where the next page starts, or None if this is the last."""


def browse(history: History, text: str = "", *, size: int = 25, **where: Unpack[Where]) -> Page:
    """Return a page of conversations, newest first: with `text`, those with a matching turn.

    One call searches a bounded number of conversations, so a short page may have a next one.
    """
    search = TurnSearch(text) if fold(text).split() else None
    if search is None:
        found = list(islice(history.outlines(page_size=size + 1, **where), size + 1))
        return Page(found[:size], found[size - 1].summary.cursor if found[size:] else None)
    found = []
    for searched, each in enumerate(history.outlines(**where), start=1):
        if any(map(search.finds, each.turns)):
            found.append(each)
        if len(found) == size or searched == _SEARCHED_FOR_A_PAGE:
            return Page(found, each.summary.cursor)
    return Page(found, None)
