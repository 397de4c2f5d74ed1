"""Choose, read and delete many stored conversations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from cli_chat.app.bookmarks import Bookmarks
from cli_chat.app.leads import erase_leads, open_leads, tidy_leads
from cli_chat.app.session_files import logged_ids
from cli_chat.chat.service import Service
from cli_chat.core.errors import UnknownSiteError, UsageError
from cli_chat.core.events import Progress
from cli_chat.core.text import count
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.history.base import History, Where
from cli_chat.history.leads.record import Lead
from cli_chat.history.packing import DETAILS_LOST, DamagedTurnError
from cli_chat.history.summary import Summary
from cli_chat.site.catalog import find_site

OnProgress = Callable[[Progress], None]
OnDamaged = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Filters:
    """Chooses conversations by their site, as a user names it, and by their last message."""

    site: str | None = None
    since: datetime | None = None
    older_than: datetime | None = None

    @property
    def site_name(self) -> str | None:
        """The site's name as conversations and leads store it."""
        return self.site and _stored_name(self.site)

    @property
    def where(self) -> Where:
        return Where(site_name=self.site_name, since=self.since, before=self.older_than)

    def leads(self, service: Service) -> list[Lead]:
        """Return the leads that were made on that site in that time, newest first."""
        return service.leads.find(
            site_name=self.site_name, since=self.since, before=self.older_than
        )

    def summaries(
        self, history: History, *, offset: int = 0, limit: int | None = None
    ) -> list[Summary]:
        return history.summaries(offset=offset, limit=limit, **self.where)

    def replace_ids(self, session_ids: Sequence[str], everything: bool) -> bool:
        """Return whether these or --all choose the conversations, and not ids or the default."""
        chosen = everything or self != Filters()
        if chosen and session_ids:
            raise UsageError("Give either ids, or --all, --site, --since and --older-than.")
        return chosen


def _stored_name(site: str) -> str:
    try:
        return find_site(Workspace.find(), site).name
    except UnknownSiteError:  # conversations outlive their site
        return site


def read_conversations(
    history: History, summaries: Iterable[Summary], on_damaged: OnDamaged
) -> Iterator[list[Turn]]:
    """Yield each conversation's turns. One that is damaged or missing is reported and skipped."""
    for summary in summaries:
        try:
            turns = history.turns(summary.session_id)
        except DamagedTurnError as error:
            on_damaged(str(error))
            continue
        if not turns:
            on_damaged(describe_missing(history, summary))
            continue
        report_lost_details(turns, on_damaged)
        yield turns


def describe_missing(history: History, summary: Summary) -> str:
    id = summary.session_id
    if summary.outcome != "missing":
        return f"{id} is missing: it expired, was deleted or was evicted while it was being read."
    return (
        f"{id} is missing from {history.name}, which has evicted it. See cli-chat --doctor, and "
        f"take it off the list with cli-session delete {id}."
    )


def report_lost_details(turns: Sequence[Turn], on_damaged: OnDamaged) -> None:
    if lost := sum(DETAILS_LOST in turn.notices for turn in turns):
        on_damaged(
            f"{turns[0].session_id} lacks the passages and prompts of {count(lost, 'turn')}, which "
            "the store has lost. The messages and answers are whole. See cli-chat --doctor."
        )


def require_turn(turns: Sequence[Turn], number: int) -> Turn:
    if number > len(turns):
        id = turns[0].session_id
        raise UsageError(
            f"{id} has {count(len(turns), 'turn')}, so there is no turn {number}. "
            f"See cli-session show {id}."
        )
    return turns[number - 1]


def chosen_turns(
    turns: list[Turn], numbers: Sequence[int], *, every_turn: bool, strict: bool
) -> Iterator[list[Turn]]:
    """Yield each chosen turn, after the turns before it. The default is the last turn.

    With `strict`, a number past the end is an error.
    """
    if strict and numbers:
        require_turn(turns, max(numbers))
    for number in numbers or range(1 if every_turn else len(turns), len(turns) + 1):
        if number <= len(turns):
            yield turns[:number]


@dataclass(frozen=True, slots=True)
class Deletion:
    service: Service
    session_id: str
    seen: Summary | None
    """The conversation when it was chosen, or None if only its log, bookmark or lead is left."""


def find_deletions(service: Service, filters: Filters) -> list[Deletion]:
    """Return the conversations that the filters choose, also those that left a log or a lead."""
    history, workspace = service.history, service.settings.workspace
    open_leads(service)  # it passes over a full Redis, for which deleting is the remedy
    history.tidy()
    found = [Deletion(service, each.session_id, each) for each in filters.summaries(history)]
    bookmarks = Bookmarks(workspace)
    ids = {each.session_id for each in bookmarks.find(history.name, **filters.where)}
    ids |= {each.session_id for each in filters.leads(service)}
    if filters == Filters():  # a log without a bookmark says nothing of its site or age
        ids |= {id for id in logged_ids(workspace) if bookmarks.get(id) is None}
    unlisted = sorted(ids - {each.session_id for each in found})
    found += [Deletion(service, id, None) for id in unlisted if history.summary(id) is None]
    if not found:  # no deletion will follow, but some conversations may have expired
        history.scrub()
    return found


def find_forks(deletions: Sequence[Deletion]) -> list[Deletion]:
    """Return the other conversations that were forked from the visitors' among these."""
    starts: defaultdict[tuple[Service, str], set[tuple[str, str]]] = defaultdict(set)
    for each in deletions:
        if (seen := each.seen) and seen.is_visitor:
            starts[each.service, seen.site_name].add((seen.created_at, seen.first_query))
    chosen = {each.session_id for each in deletions}
    # A fork has its original's first turn, down to the microsecond.
    return [
        Deletion(service, other.session_id, other)
        for (service, site_name), firsts in starts.items()
        for other in service.history.summaries(site_name=site_name, commands_only=True)
        if (other.created_at, other.first_query) in firsts and other.session_id not in chosen
    ]


def delete_conversations(
    deletions: Sequence[Deletion], on_progress: OnProgress
) -> tuple[list[str], list[str]]:
    """Return the ids deleted, and those kept because they were used after being chosen."""
    deleted, kept = [], []
    for done, each in enumerate(deletions):
        on_progress(Progress("Deleting", done, len(deletions)))
        history, files = each.service.history, each.service.files
        with history.lock(each.session_id, lambda text: on_progress(Progress(text))):
            if history.summary(each.session_id) not in (None, each.seen):
                kept.append(each.session_id)
                continue
            erase_leads(each.service, each.session_id)
            history.delete(each.session_id)
            if files:
                files.erase(history, each.session_id)
        deleted.append(each)
    for service in {each.service for each in deleted}:
        tidy_store(service)
        service.history.scrub()
    return [each.session_id for each in deleted], kept


def tidy_store(service: Service) -> None:
    """Erase what expired conversations have left in the store."""
    tidy_leads(service)
    service.history.tidy()
