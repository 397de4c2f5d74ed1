"""List what needs a person, grouped by meaning and most frequent first, and dismiss a group."""

from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import islice
from typing import Any, Literal, get_args

from cli_chat.app.answers import editing
from cli_chat.app.review.asking import ask_each
from cli_chat.app.review.meaning import group_by_meaning, nearest
from cli_chat.app.review.questions import (
    VISITORS,
    Asked,
    Scope,
    Scrubber,
    Wording,
    by_wording,
    is_question,
    read_recent,
)
from cli_chat.app.review.settled import Settled
from cli_chat.app.stale_answers import StaleAnswer, note_figures, stale_answers
from cli_chat.chat.chat import Chatbot
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import UsageError
from cli_chat.core.events import Event
from cli_chat.core.files import digest
from cli_chat.core.text import shorten, some_of
from cli_chat.core.turn import Turn
from cli_chat.history.summary import Outline, TurnSummary
from cli_chat.site.answers import FOLDER
from cli_chat.site.dismissals import Dismissal, read_dismissals, write_dismissals

Reason = Literal["unanswered", "down", "stopped", "failed", "stale"]

LABELS: dict[Reason, str] = {
    "unanswered": "not answered",
    "down": "thumbs down",
    "stopped": "claim stopped",
    "failed": "model failed",
    "stale": "answer out of date",
}
PAGE_SIZE = 20

_ID_LENGTH = 8
_SAME_QUESTION = 0.85
"""The cosine from which a new wording is dismissed with an old one. A mere neighbour is not."""
_WORDINGS_LISTED = 100
_WORDINGS_ASKED_AGAIN = 10

_Group = list[Wording]


class UnknownItemError(UsageError):
    """The queue has no item with that id."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """Turns that ask one thing, or an approved answer that is out of date."""

    id: str
    question: str
    """The commonest wording. It has stand-ins for the visitor's contacts, as `wordings` have."""
    count: int
    reasons: dict[Reason, int]
    why: str
    wordings: list[str]
    redirected: int = 0
    """How many of the turns the bot took for support or off-topic."""
    last_asked_at: str | None = None
    session_id: str | None = None
    turn: int | None = None
    """With `session_id`, where it was last asked."""
    stale: StaleAnswer | None = None
    is_dismissed: bool = False
    group: _Group = field(default_factory=list)

    @property
    def asked(self) -> list[Asked]:
        """Return the turns as visitors typed them, newest first."""
        return _newest_first(self.group)

    @property
    def conversations(self) -> list[Outline]:
        return list({each.session_id: each.conversation for each in self.asked}.values())

    def row(self) -> dict[str, Any]:
        """Return what scripts get, which leaves out the visitors' turns."""
        shown = (each.name for each in fields(self) if each.name not in ("group", "is_dismissed"))
        return {name: getattr(self, name) for name in shown}


@dataclass(frozen=True, slots=True)
class Queue:
    items: list[Item]
    """The part of it that was asked for."""
    total: int
    reasons: Counter[Reason]
    """How many open items have each reason, whichever reason was asked for."""
    reaches_back_to: str | None
    """The time of the oldest conversation that was read, if older ones were not."""


def review_queue(
    chatbot: Chatbot,
    scope: Scope = VISITORS,
    *,
    reason: Reason | None = None,
    dismissed: bool = False,
    offset: int = 0,
    limit: int | None = None,
    stale_first: bool = False,
) -> Generator[Event, None, Queue]:
    """Return the open items, or with `dismissed` the others, most frequent first."""
    reading = _Reading(chatbot, scope)
    groups = yield from reading.groups(dismissed=dismissed)
    if not dismissed:
        groups = yield from reading.without_newly_answered(groups, reason)
    entries: list[_Group | Item] = [*([] if dismissed else reading.stale_items()), *groups]
    reasons = Counter(each for entry in entries for each in _reasons_of(entry))
    wanted = sorted((x for x in entries if reason is None or reason in _reasons_of(x)), key=_rank)
    if stale_first:
        wanted.sort(key=lambda each: not isinstance(each, Item))
    items = [
        each if isinstance(each, Item) else reading.item(each, dismissed)
        for each in wanted[offset:][:limit]
    ]
    return Queue(items, len(wanted), reasons, reading.recent.reaches_back_to)


def find_item(chatbot: Chatbot, id: str, scope: Scope = VISITORS) -> Generator[Event, None, Item]:
    """Return the open or dismissed item with that id. An id holds while its group grows."""
    reading, id = _Reading(chatbot, scope), id.strip().lower()
    if item := next((each for each in reading.stale_items() if each.id == id), None):
        return item
    for dismissed in (False, True):
        for group in (yield from reading.groups(dismissed=dismissed)):
            if any(each.key[:_ID_LENGTH] == id for each in group):
                return reading.item(group, dismissed)
    raise UnknownItemError(
        f"The queue has no item {shorten(id, 20)!r}. It may be answered by now: list it again."
    )


def dismiss(chatbot: Chatbot, item: Item) -> None:
    """Keep an item out of the queue for good. For a stale answer, this says that it is right."""
    with editing(chatbot.service.settings.workspace, chatbot.site.name) as folder:
        if item.stale:
            note_figures(chatbot.site, afresh=item.stale.name)
        elif not item.is_dismissed:
            keys = [each.key for each in item.group]
            new = Dismissal(at=timestamp()[:10], reasons=list(item.reasons), wordings=keys)
            write_dismissals(folder, [*read_dismissals(folder), new])


def restore(chatbot: Chatbot, item: Item) -> None:
    """Bring a dismissed item back into the queue."""
    if not item.is_dismissed:
        raise UsageError(f"{item.id} is not dismissed, so there is nothing to restore.")
    keys = {each.key for each in item.group}
    with editing(chatbot.service.settings.workspace, chatbot.site.name) as folder:
        write_dismissals(
            folder, [x for x in read_dismissals(folder) if keys.isdisjoint(x.wordings)]
        )


def ask_again(chatbot: Chatbot, item: Item) -> Generator[Event, None, list[Turn]]:
    """Put an item's commonest wordings to the bot. Those that it answers leave the queue."""
    scrubber, wordings = Scrubber(chatbot), item.group[:_WORDINGS_ASKED_AGAIN]
    questions = [scrubber.question(each.asked[0]) for each in wordings]
    turns = yield from ask_each(chatbot, questions or [item.question])
    settled = Settled(chatbot)
    for wording, turn in zip(wordings, turns, strict=False):
        settled.record(wording.key, turn)
    return turns


def explain(turn: TurnSummary) -> str:
    """Say why a turn needs a person. It is empty for a turn that does not."""
    flags, sentences = turn.flags, []
    if "failed" in flags:
        sentences.append(f"The model failed: {(turn.error or 'no cause is known').rstrip('.')}.")
    if "stopped" in flags:
        values = some_of([each.text for each in turn.unsupported])
        sentences.append(f"The check stopped {values}, which the site does not support.")
    if "unanswered" in flags and not sentences:
        sentences.append(f"Not answered: {turn.unanswered_reason or 'no cause is known'}.")
    if "down" in flags:
        sentences.append("The visitor gave the reply a thumb down.")
    return " ".join(sentences)


class _Reading:
    """One reading of the store and the site's files."""

    def __init__(self, chatbot: Chatbot, scope: Scope) -> None:
        self._chatbot = chatbot = chatbot.fixed_to(site := chatbot.site)
        self._scrubber = Scrubber(chatbot)
        self.recent = read_recent(chatbot, scope, "review")
        self._answered = read_recent(chatbot, scope, "answered").asked
        self._settled = Settled(chatbot, self._answered)
        needy = (
            each
            for each in self.recent.asked
            if _reasons([each.turn]).keys() != {"unanswered"} or is_question(each.turn, site)
        )
        self._wordings = _most_frequent_first(map(self._settled.still_open, by_wording(needy)))

    def groups(self, *, dismissed: bool) -> Generator[Event, None, list[_Group]]:
        covered = yield from self._dismissed_reasons()

        def part(wording: Wording) -> Wording | None:
            reasons = covered.get(wording.key, set())
            asked = [x for x in wording.asked if (reasons >= set(_reasons([x.turn]))) == dismissed]
            return Wording(wording.key, wording.plain, asked) if asked else None

        wordings = _most_frequent_first(map(part, self._wordings))
        return (yield from group_by_meaning(self._chatbot, wordings))

    def _dismissed_reasons(self) -> Generator[Event, None, dict[str, set[str]]]:
        """Return the reasons for which each wording is dismissed, by its key."""
        covered: dict[str, set[str]] = {}
        for dismissal in read_dismissals(self._chatbot.site.folder):
            for key in dismissal.wordings:
                covered.setdefault(key, set()).update(dismissal.reasons)
        new = [each for each in self._wordings if each.key not in covered]
        old = [(x.plain, covered[x.key]) for x in self._wordings if x.key in covered]
        for reason in LABELS:
            texts = [text for text, reasons in old if reason in reasons]
            for wording, cosine in (yield from nearest(self._chatbot, new, texts)):
                if cosine >= _SAME_QUESTION:
                    covered.setdefault(wording.key, set()).add(reason)
        return covered

    def without_newly_answered(
        self, groups: list[_Group], reason: Reason | None
    ) -> Generator[Event, None, list[_Group]]:
        """Ask the first page's questions again where the site has changed since."""
        kept, settled = 0, self._settled
        for group in sorted(groups, key=_rank):
            if kept < PAGE_SIZE and (reason is None or reason in _reasons_of(group)):
                while group and settled.is_due(first := group[0]):
                    yield from settled.try_again(first, self._scrubber.question(first.asked[0]))
                    if left := settled.still_open(first):
                        group[0] = left
                        break
                    del group[0]
                kept += bool(group)
        return list(filter(None, groups))

    def item(self, group: _Group, is_dismissed: bool) -> Item:
        asked, scrub = _newest_first(group), self._scrubber.question
        spellings = islice((x for each in group for x in each.spellings()), _WORDINGS_LISTED)
        texts = [(scrub(each), each.turn.query) for each in spellings]
        # A wording with no stand-in makes the better question.
        texts.sort(key=lambda pair: pair[0] != " ".join(pair[1].split()))
        wordings, last = list(dict.fromkeys(text for text, _ in texts)), asked[0]
        return Item(
            id=group[0].key[:_ID_LENGTH],
            question=wordings[0],
            count=len(asked),
            reasons=_reasons(each.turn for each in asked),
            why=self._scrubber.text(explain(last.turn), last.conversation),
            wordings=wordings,
            redirected=sum(each.turn.route == "REDIRECT" for each in asked),
            last_asked_at=last.turn.created_at,
            session_id=last.session_id,
            turn=last.turn.number,
            is_dismissed=is_dismissed,
            group=group,
        )

    def stale_items(self) -> list[Item]:
        """Return an item for each stale answer. Its count is how often it was given, or 1."""
        items = []
        for stale in stale_answers(self._chatbot.site):
            page = f"{FOLDER}/{stale.name}"
            given = by_wording(each for each in self._answered if page in each.turn.pages)
            count = max(len(asked := _newest_first(given)), 1)
            item = Item(
                id=digest(page)[:_ID_LENGTH],
                question=stale.question,
                count=count,
                reasons={"stale": count},
                why=stale.why,
                wordings=[stale.question],
                last_asked_at=asked[0].turn.created_at if asked else None,
                session_id=asked[0].session_id if asked else None,
                turn=asked[0].turn.number if asked else None,
                stale=stale,
                group=given,
            )
            items.append(item)
        return items


def _reasons(turns: Iterable[TurnSummary]) -> dict[Reason, int]:
    counts: Counter[str] = Counter(flag for turn in turns for flag in turn.flags)
    return {reason: counts[reason] for reason in get_args(Reason) if counts[reason]}


def _reasons_of(entry: _Group | Item) -> dict[Reason, int]:
    if isinstance(entry, Item):
        return entry.reasons
    return _reasons(each.turn for wording in entry for each in wording.asked)


def _rank(entry: _Group | Item) -> tuple[int, int]:
    """Order by frequency. Among equals a stale answer is first, and what is off-topic last."""
    if isinstance(entry, Item):
        return -entry.count, -1
    turns = [each.turn for wording in entry for each in wording.asked]
    return -len(turns), sum(turn.route == "REDIRECT" for turn in turns)


def _most_frequent_first(wordings: Iterable[Wording | None]) -> list[Wording]:
    return sorted(filter(None, wordings), key=lambda each: -len(each.asked))


def _newest_first(group: Sequence[Wording]) -> list[Asked]:
    asked = (each for wording in group for each in wording.asked)
    return sorted(asked, key=lambda each: each.turn.created_at, reverse=True)
