"""The `History` protocol: a few operations that each store provides, and what is built on them."""

import math
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Protocol, TypedDict, Unpack

from msgspec import Struct, field
from msgspec.structs import replace

from cli_chat.core.clock import timestamp
from cli_chat.core.errors import HistoryError
from cli_chat.core.events import Notice
from cli_chat.core.text import count, well_formed
from cli_chat.core.turn import Turn
from cli_chat.history.lock_holder import describe_holder
from cli_chat.history.packing import PackedTurn, load_summaries, pack, unpack
from cli_chat.history.summary import Flag, Outline, Rating, Summary, TurnSummary

_ALL = 2**31
_NOTICE_SECONDS = 1
_PAGE_SIZE = 500
_EVERY_SITE = "all"


class Where(TypedDict, total=False):
    """Which conversations to list. With `site_name`, no filter reads what it does not select."""

    site_name: str | None
    since: datetime | None
    before: datetime | None
    """With `since`, the range of the last message's time."""
    flag: Flag | None
    visitors_only: bool
    commands_only: bool
    after: str | None
    """The `cursor` of the last summary on the page before."""


class Head(Struct, frozen=True):
    """A stored conversation's summary, and a token that changes with every write."""

    summary: Summary
    revision: str


class Change(Struct, frozen=True):
    """One write to a conversation. The turns past the new summary's count are dropped."""

    base: Head | None
    """The conversation as it was read. The change is refused if it has been written since."""
    summary: Summary
    turns: Sequence[PackedTurn] = ()
    """The turns to add or replace. A change that has any renews the conversation's expiry."""
    ttl: float | None = None
    rated: TurnSummary | None = None
    revision: str = field(default_factory=lambda: os.urandom(8).hex())

    @property
    def expected(self) -> str:
        return self.base.revision if self.base else ""


class History(Protocol):
    """A store of conversations, which exist while they have a turn. It is thread-safe.

    Every method raises `HistoryError` when the store fails.
    """

    name: str
    """Which store this is, for people and for comparing. It holds no password."""
    ttl: float | None
    """The seconds that a conversation lasts after its last turn, or None for ever."""

    # What each store provides.

    def join_queue(self, session_id: str, held: ExitStack) -> Iterator[str]:
        """Put the conversation's lock in `held`, yielding the holder's ticket while it waits."""

    def read_heads(self, session_ids: Sequence[str], *, to_write: bool = False) -> dict[str, Head]:
        """Return the heads of those that exist. A read `to_write` waits as long as a write."""

    def read_page(self, lists: Sequence[str], low: str, high: str, limit: int) -> list[Summary]:
        """Return the newest summaries on those lists with `low <= cursor < high`."""

    def read_turn_summaries(self, session_ids: Sequence[str]) -> dict[str, list[bytes]]: ...

    def read_records(self, session_id: str, last: int) -> list[bytes]: ...

    def read_pieces(self, session_id: str, digests: Collection[str]) -> Mapping[str, bytes]: ...

    def write(self, changes: Sequence[Change]) -> list[bool]:
        """Apply each change whole or not at all, and return which were applied."""

    def delete(self, session_id: str) -> None: ...

    def session_ids(self, prefix: str, *, limit: int) -> list[str]:
        """Return the ids that start with `prefix`, in alphabetical order."""

    def tidy(self) -> None:
        """Erase all that is left of expired conversations, and list any that lost their entry."""

    def scrub(self, *, if_quick: bool = False) -> None:
        """Leave no trace of what was erased. With `if_quick`, not if that would hold up turns."""

    def check(self) -> None:
        """Raise unless a turn could be stored now."""

    def risks(self) -> list[str]:
        """Describe each setting of the store under which it can lose conversations."""

    def close(self) -> None: ...

    # Locking.

    def acquire(self, session_id: str, held: ExitStack) -> Iterator[Notice]:
        """Put the conversation's lock in `held`. After a second, a notice names its holder."""
        notice_at = time.monotonic() + _NOTICE_SECONDS
        for ticket in self.join_queue(session_id, held):
            if time.monotonic() > notice_at:
                notice_at = math.inf
                holder = describe_holder(ticket)
                yield Notice(f"Waiting for the conversation {session_id}. It is held by {holder}.")

    @contextmanager
    def lock(
        self, session_id: str, on_wait: Callable[[str], None] = lambda _: None
    ) -> Iterator[None]:
        """Wait until no other thread or process works on this conversation."""
        with ExitStack() as held:
            for notice in self.acquire(session_id, held):
                on_wait(notice.text)
            yield

    # Reading.

    def summary(self, session_id: str) -> Summary | None:
        head = self.read_heads([session_id]).get(session_id)
        return head.summary if head else None

    def turns(
        self, session_id: str, *, last: int | None = None, details: bool = True
    ) -> list[Turn]:
        """Return all the turns or the last few, oldest first.

        Without `details` they lack sources, prompts, rankings and tool calls, and are read faster.
        """
        records = self.read_records(session_id, clamp_count(last))
        return unpack(
            records, session_id, partial(self.read_pieces, session_id) if details else None
        )

    def turn_summaries(self, session_id: str) -> list[TurnSummary]:
        stored = self.read_turn_summaries([session_id])
        return load_summaries(stored.get(session_id, []), session_id)

    def summaries(
        self, *, offset: int = 0, limit: int | None = None, **where: Unpack[Where]
    ) -> list[Summary]:
        """List conversations by the time of their last message, newest first."""
        start = clamp_count(offset)
        end = start + clamp_count(limit)
        pages = self._pages(where, min(end, _PAGE_SIZE))
        return list(islice((each for page in pages for each in page), start, end))

    def outlines(self, *, page_size: int = _PAGE_SIZE, **where: Unpack[Where]) -> Iterator[Outline]:
        """Yield conversations with their turns' summaries, newest first, read a page at a time."""
        for page in self._pages(where, page_size):
            stored = self.read_turn_summaries([each.session_id for each in page])
            for each in page:
                yield Outline(
                    each, load_summaries(stored.get(each.session_id, []), each.session_id)
                )

    # Writing.

    def append(self, turns: Sequence[Turn | PackedTurn]) -> None:
        """Store one conversation's next turns, all or none. Their numbers must follow on.

        Turns that are stored already are accepted, and change nothing.
        """
        if not turns:
            return
        packed = [each if isinstance(each, PackedTurn) else pack(each) for each in turns]
        _check_numbers(packed)
        id, new = packed[0].session_id, [each.summary for each in packed]

        def plan(head: Head | None) -> Change | None:
            if new[0].number == 1 + (head.summary.turn_count if head else 0):
                return self.addition(head, packed)
            stored = self.turn_summaries(id)[new[0].number - 1 : new[-1].number]
            if list(map(_identity, stored)) != list(map(_identity, new)):
                raise _conflict(packed[0], head)
            return None

        self._change(id, plan)

    def addition(self, head: Head | None, turns: Sequence[PackedTurn]) -> Change:
        """Return the change that adds turns which follow on from `head`."""
        first, new = turns[0], [each.summary for each in turns]
        if head is None:
            return Change(None, Summary.of(first.session_id, first.site_name, new), turns, self.ttl)
        return Change(head, head.summary.extended(new), turns, self.ttl)

    def replace_last(self, turn: Turn) -> None:
        """Put the turn in the place of the last, whose number it must have."""
        packed, id = pack(turn), turn.session_id

        def plan(head: Head | None) -> Change:
            if head is None or head.summary.turn_count != turn.number:
                raise _conflict(packed, head)
            turns = [*self.turn_summaries(id)[:-1], packed.summary]
            return Change(head, Summary.of(id, turn.site_name, turns), [packed], self.ttl)

        self._change(id, plan)

    def truncate(self, session_id: str, keep: int) -> None:
        """Drop all turns after the first `keep`. With 0, the conversation is gone."""

        def plan(head: Head | None) -> Change | None:
            if head is None or len(turns := self.turn_summaries(session_id)) <= keep:
                return None
            return Change(head, Summary.of(session_id, head.summary.site_name, turns[:keep]))

        if keep > 0:
            self._change(session_id, plan)
        else:
            self.delete(session_id)

    def rate(self, session_id: str, number: int, rating: Rating | None) -> bool:
        """Set a turn's rating, or take it back with None. Return False if there is no such turn."""

        def plan(head: Head | None) -> Change | None:
            turns = self.turn_summaries(session_id)
            if head is None or not 1 <= number <= len(turns):
                return None
            rated = turns[number - 1] = replace(turns[number - 1], rating=rating)
            return Change(head, Summary.of(session_id, head.summary.site_name, turns), rated=rated)

        return self._change(session_id, plan)

    def _change(self, session_id: str, plan: Callable[[Head | None], Change | None]) -> bool:
        """Write what `plan` makes of the conversation, planning again if another write wins."""
        while change := plan(self.read_heads([session_id], to_write=True).get(session_id)):
            if all(self.write([change])):
                return True
        return False

    def _pages(self, where: Where, size: int) -> Iterator[list[Summary]]:
        site, flag = where.get("site_name"), where.get("flag")
        since, before = where.get("since"), where.get("before")
        left_out = {True: where.get("commands_only"), False: where.get("visitors_only")}
        audiences = [is_visitor for is_visitor, is_left_out in left_out.items() if not is_left_out]
        lists = [_EVERY_SITE] if site is None else [_list(site, each, flag) for each in audiences]
        low = timestamp(since) if since else ""
        high = min(timestamp(before) if before else "~", well_formed(where.get("after") or "~"))
        while size and (page := self.read_page(lists, low, high, size)):
            if site is None:
                wanted = (each for each in page if flag is None or flag in each.flags)
                yield [each for each in wanted if each.is_visitor in audiences]
            else:
                yield page
            if len(page) < size:
                return
            high = page[-1].cursor


def lists_of(summary: Summary) -> list[str]:
    """Name the lists that a conversation is on."""
    flags: list[Flag | None] = [None, *summary.flags]
    return [_EVERY_SITE, *(_list(summary.site_name, summary.is_visitor, each) for each in flags)]


def clamp_count(number: int | None) -> int:
    """Return a count that SQLite and Redis can take. None is as many as there are."""
    return _ALL if number is None else max(0, min(number, _ALL))


def _list(site_name: str, is_visitor: bool, flag: Flag | None) -> str:
    return f"{well_formed(site_name)}/{'web' if is_visitor else 'cli'}/{flag or ''}"


def _identity(turn: TurnSummary) -> object:
    return turn.id or replace(turn, rating=None)


def _check_numbers(turns: Sequence[PackedTurn]) -> None:
    id = turns[0].session_id
    for number, turn in enumerate(turns, start=max(turns[0].summary.number, 1)):
        if (turn.session_id, turn.summary.number) != (id, number):
            raise HistoryError(
                f"Turn {turn.summary.number} of {turn.session_id} stands where turn {number} of "
                f"{id} should. Number a conversation's turns 1, 2, 3 and so on."
            )


def _conflict(turn: PackedTurn, head: Head | None) -> HistoryError:
    has = count(head.summary.turn_count if head else 0, "turn")
    return HistoryError(
        f"Turn {turn.summary.number} of {turn.session_id} was not stored, because the "
        f"conversation now has {has}: it changed or expired meanwhile. Try again."
    )
