"""Export conversations with all that belongs to them, and import them into any store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

from cli_chat.app.conversations import (
    Filters,
    OnDamaged,
    OnProgress,
    read_conversations,
    tidy_store,
)
from cli_chat.app.leads import read_leads
from cli_chat.app.message_logs import with_logs_as_turns
from cli_chat.chat.service import Service
from cli_chat.core.decoding import convert, convert_stored
from cli_chat.core.errors import FileError, HistoryError, UsageError
from cli_chat.core.events import Progress
from cli_chat.core.files import PRIVATE_FILE, replacing
from cli_chat.core.names import check_session_id, check_site_name
from cli_chat.core.turn import Turn
from cli_chat.history.base import History
from cli_chat.history.leads.record import VERSION as LEAD_VERSION
from cli_chat.history.leads.record import Lead
from cli_chat.history.leads.store import LeadStore
from cli_chat.history.packing import DamagedTurnError, PackedTurn, pack
from cli_chat.history.summary import Rating
from cli_chat.site.catalog import REMOTE_SITE

Outcome = Literal["imported", "extended", "unchanged", "conflicting"]

_BATCH = 200


@dataclass(frozen=True, slots=True)
class Transcript:
    """A conversation's turns, the visitor's rating of each turn that has one, and its leads.

    It has no turns if only leads are left of it, as after expiry or a request through `/v1`.
    """

    turns: list[Turn]
    ratings: dict[int, Rating]
    leads: Sequence[Lead] = ()

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield each turn as an export holds it: with its `rating`, and the last with `leads`."""
        if not self.turns:
            yield {"leads": list(self.leads)}
        for turn in self.turns:
            row = {field.name: getattr(turn, field.name) for field in fields(turn)}
            if rating := self.ratings.get(turn.number):
                row["rating"] = rating
            if self.leads and turn is self.turns[-1]:
                row["leads"] = list(self.leads)
            yield row


def transcript_of(
    history: History, turns: list[Turn], leads: LeadStore | None = None
) -> Transcript:
    """Return some turns of one stored conversation, with their ratings and the store's leads."""
    summaries = history.turn_summaries(turns[0].session_id)
    ratings = {each.number: each.rating for each in summaries if each.rating}
    return Transcript(turns, ratings, leads.of_conversation(turns[0].session_id) if leads else ())


def find_transcripts(
    service: Service, filters: Filters, on_damaged: OnDamaged, *, lone_leads: bool = True
) -> Iterator[Transcript]:
    """Return the conversations that the filters choose, oldest first, to be read one by one.

    With `lone_leads`, the leads follow whose conversation is gone, evicted or damaged.
    """
    history, unwritten = service.history, defaultdict[str, list[Lead]](list)
    with suppress(HistoryError):  # a store that takes no writes can still be exported
        tidy_store(service)
    summaries = filters.summaries(history)
    chosen = {each.session_id for each in summaries}
    for lead in reversed(filters.leads(service) if lone_leads else []):
        if lead.session_id in chosen or history.summary(lead.session_id) is None:
            unwritten[lead.session_id].append(lead)
    if not (summaries or unwritten):
        raise UsageError(f"No conversation was found in {history.name}. See cli-session list.")

    def transcripts() -> Iterator[Transcript]:
        for turns in read_conversations(history, reversed(summaries), on_damaged):
            unwritten.pop(turns[0].session_id, None)
            yield transcript_of(history, turns, service.leads)
        yield from (Transcript([], {}, leads) for leads in unwritten.values())

    return transcripts()


def write_export(path: Path, texts: Iterable[str]) -> int:
    """Write the texts to a private file, and return how many there were.

    An earlier file stays until the new one is whole.
    """
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file. Leave out --output, and use > instead.")
    try:
        with replacing(path.resolve()) as temporary:
            temporary.touch(PRIVATE_FILE)
            with temporary.open("wb") as file:
                return len([file.write(text.encode()) for text in texts])
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def import_conversations(
    service: Service,
    rows: Iterable[tuple[str, Any]],
    on_progress: OnProgress,
    site: str = REMOTE_SITE,
) -> dict[str, list[str]]:
    """Store an export's rows, each given after its place, and return the ids by outcome.

    `site` is that of the conversations in a plain log of messages.
    """
    history, leads = service.history, defaultdict[str, list[Lead]](list)
    rows = _noting_leads(with_logs_as_turns(rows, site), leads)
    if not ((conversations := gather(rows, on_progress)) or leads):
        raise FileError("There is no turn to import. Make a file with cli-session export.")
    outcomes: dict[str, list[str]] = {outcome: [] for outcome in get_args(Outcome)}
    for done in range(0, len(conversations), _BATCH):
        on_progress(Progress(f"Importing into {history.name}", done, len(conversations)))
        batch = conversations[done : done + _BATCH]
        were_new = history.write([history.addition(None, turns) for turns in batch])
        found: list[Lead] = []
        for turns, was_new in zip(batch, were_new, strict=True):
            outcome = "imported" if was_new else _merge(history, turns, on_progress)
            outcomes[outcome].append(id := turns[0].session_id)
            has_leads = id in leads or any(turn.summary.has_lead for turn in turns)
            if has_leads and outcome != "conflicting":
                found += leads[id] or read_leads(service, [turn.unpack() for turn in turns])
        if found:
            service.leads.add_missing(found, even_if_erased=True)
    for id in sorted(leads.keys() - {turns[0].session_id for turns in conversations}):
        known = {lead.id for lead in service.leads.of_conversation(id)}
        outcomes["imported" if {lead.id for lead in leads[id]} - known else "unchanged"].append(id)
        service.leads.add_missing(leads[id], even_if_erased=True)
    return outcomes


def _noting_leads(
    rows: Iterable[tuple[str, Any]], leads: defaultdict[str, list[Lead]]
) -> Iterator[tuple[str, Any]]:
    """Pass on the rows of turns, and put the leads that they hold in `leads`, by conversation."""
    for where, row in rows:
        if isinstance(row, dict) and "leads" in row:
            for data in convert(row["leads"], list[object], f"{where}: leads"):
                lead = convert_stored(data, Lead, f"{where}: leads", version=LEAD_VERSION)
                leads[lead.session_id].append(lead)
            if len(row) == 1:
                continue
        yield where, row


def gather(
    rows: Iterable[tuple[str, Any]], on_progress: OnProgress = lambda _: None
) -> list[list[PackedTurn]]:
    """Return whole conversations from rows in any order, each a Turn or `{"turns": [...]}`.

    Turns are packed as they are read, so a large export takes little memory.
    """
    found: defaultdict[str, dict[int, PackedTurn]] = defaultdict(dict)
    for done, (where, row) in enumerate(rows):
        if done % _BATCH == 0:
            on_progress(Progress(f"Reading {where}"))
        several = isinstance(row, dict) and "turns" in row
        for data in convert(row["turns"], list[object], where) if several else [row]:
            turn = _read_turn(data, where)
            id, number = turn.session_id, turn.summary.number
            if found[id].setdefault(number, turn).record != turn.record:
                raise FileError(
                    f"{where} is a second, different turn {number} of {id}. Remove one of them."
                )
    return [_in_order(session_id, turns) for session_id, turns in found.items()]


def _merge(history: History, turns: Sequence[PackedTurn], on_progress: OnProgress) -> Outcome:
    """Store the turns and ratings that a conversation lacks, and change none that it has."""
    id = turns[0].session_id
    try:
        stored, summaries = history.turns(id), history.turn_summaries(id)
    except DamagedTurnError:
        return "conflicting"
    if any(ours != theirs.unpack() for ours, theirs in zip(stored, turns, strict=False)):
        return "conflicting"
    pairs = zip(summaries, turns, strict=False)
    rated = [new.summary for old, new in pairs if new.summary.rating and not old.rating]
    for each in rated:
        history.rate(id, each.number, each.rating)
    if later := turns[len(stored) :]:
        with history.lock(id, lambda text: on_progress(Progress(text))):
            history.append(later)
    return "extended" if later or rated else "unchanged"


def _read_turn(data: Any, where: str) -> PackedTurn:
    turn = Turn.from_data(data, where)
    rating: Rating | None = convert(data.get("rating"), Rating | None, f"{where}: rating")  # type: ignore[arg-type]
    try:
        check_session_id(turn.session_id)
        check_site_name(turn.site_name)
    except UsageError as error:
        raise FileError(f"{where}: {error}") from error
    try:
        # Numbers may be written as text, and JSON has no way to write "nan" or "1e99" back.
        Turn.from_json(turn.to_json())
    except (FileError, TypeError) as error:
        raise FileError(f"{where} holds a number that is out of range. Correct it.") from error
    if turn.number < 1:
        raise FileError(f"{where} is turn {turn.number}. Number the turns from 1.")
    return pack(turn, rating)


def _in_order(session_id: str, by_number: dict[int, PackedTurn]) -> list[PackedTurn]:
    numbers = range(1, len(by_number) + 1)
    if missing := [number for number in numbers if number not in by_number]:
        raise FileError(f"Turn {missing[0]} of {session_id} is missing. Export it again, whole.")
    if len({turn.site_name for turn in by_number.values()}) > 1:
        raise FileError(f"The turns of {session_id} name several sites. Give each its own id.")
    return [by_number[number] for number in numbers]
