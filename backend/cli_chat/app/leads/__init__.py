"""List, settle, move and erase the leads that visitors leave."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from cli_chat.chat.leads import leads_in
from cli_chat.chat.service import Service
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import HistoryError, UsageError
from cli_chat.core.text import mentions, printable
from cli_chat.core.turn import Turn
from cli_chat.history.leads.record import COLUMNS, Lead, Status
from cli_chat.history.leads.store import LeadStore
from cli_chat.history.old_server_state import open_old_tables
from cli_chat.history.packing import DamagedTurnError
from cli_chat.history.summary import VISITOR_PREFIX

OnDamaged = Callable[[str], None]

_FORMULA_STARTS = ("=", "+", "-", "@")


def tidy_leads(service: Service, on_damaged: OnDamaged = lambda _problem: None) -> None:
    """Get in step with Redis, take in older conversations' leads, and erase what has expired."""
    store = service.leads
    store.sync()
    if not store.mark("adopted"):
        _adopt_old_leads(service, on_damaged)
    expired = store.past_their_time()
    store.erase(lead for lead in expired if service.history.summary(lead.session_id) is None)
    store.scrub()


def open_leads(service: Service, on_problem: OnDamaged = lambda _problem: None) -> LeadStore:
    """Return the store of leads, tidied if possible. It can be read while Redis is down or full."""
    try:
        tidy_leads(service, on_problem)
    except HistoryError as error:
        on_problem(f"{error} Only the leads that this machine knows of are shown.")
    return service.leads


def list_leads(
    service: Service,
    *,
    site_name: str | None = None,
    since: datetime | None = None,
    before: datetime | None = None,
    visitors_only: bool = False,
    status: Status | None = None,
    limit: int | None = None,
    on_damaged: OnDamaged = lambda _problem: None,
) -> list[Lead]:
    """Return the leads, newest first."""
    return open_leads(service, on_damaged).find(
        site_name=site_name,
        since=since,
        before=before,
        visitors_only=visitors_only,
        status=status,
        limit=limit,
    )


def find_lead(service: Service, id: str, *, site_name: str | None = None) -> Lead:
    """Return the lead with that id, or the only one whose id starts so."""
    found = open_leads(service).starting_with(id) if id else []
    found = [lead for lead in found if site_name in (None, lead.site_name)]
    found = [lead for lead in found if lead.id == id] or found
    if len(found) != 1:
        problem = "Several leads' ids start with" if found else "There is no lead"
        raise UsageError(f"{problem} {id!r}. See cli-session leads.")
    return found[0]


def set_status(service: Service, id: str, status: Status, *, site_name: str | None = None) -> Lead:
    """Record the owner's decision on a lead. Receivers are not told of it."""
    lead = find_lead(service, id, site_name=site_name)
    change = lambda old: replace(old, status=status, updated_at=timestamp())  # noqa: E731
    return service.leads.update(lead.id, change) or lead


def resend(service: Service, id: str) -> Lead:
    """Have the server try a lead's delivery again, from the first attempt."""
    lead = find_lead(service, id)
    if not lead.is_undelivered:
        raise UsageError(f"{lead.id} is not waiting to be delivered. See cli-session leads.")
    return service.leads.update(lead.id, Lead.unsent) or lead


def erase_leads(service: Service, session_id: str) -> None:
    """Erase a conversation's leads, delivered or not. Call `tidy_leads` after the last."""
    store = service.leads
    store.try_to_sync()
    store.erase(store.of_conversation(session_id))


def leads_without_conversation(service: Service, words: Sequence[str]) -> list[str]:
    """Return the session ids of leads whose contact has all the words, and that have no turns."""
    service.leads.try_to_sync()
    contacts = ((lead.session_id, lead.contact) for lead in service.leads.find())
    ids = (id for id, contact in contacts if all(mentions(contact, word) for word in words))
    return [id for id in dict.fromkeys(ids) if service.history.summary(id) is None]


def leads_as_csv(leads: Iterable[Lead]) -> str:
    """Return CSV in which a cell that a spreadsheet would run has an apostrophe in front."""

    def cell(value: object) -> str:
        text = printable("" if value is None else str(value)).strip().replace("\n", " / ")
        return f"'{text}" if text.startswith(_FORMULA_STARTS) else text

    file = io.StringIO()
    # Quoted throughout, for the spreadsheets that would also split a cell at a semicolon.
    writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(COLUMNS)
    writer.writerows(map(cell, lead.row().values()) for lead in leads)
    return file.getvalue()


def read_leads(service: Service, turns: Sequence[Turn]) -> list[Lead]:
    """Return the leads of a conversation that has no records of them."""
    is_visitor = bool(turns) and turns[0].session_id.startswith(VISITOR_PREFIX)
    return leads_in(turns, is_visitor=is_visitor, ttl=service.leads.ttl)


def _adopt_old_leads(service: Service, on_damaged: OnDamaged) -> None:
    """Make records for the leads that an earlier release kept only in conversations."""
    history, store = service.history, service.leads
    # A fork has copies of its original's turns, and so of its leads' ids. The original goes first:
    # no visitor's conversation is a fork, and the ids that commands make sort by age.
    ids = [summary.session_id for summary in history.summaries(flag="lead")]
    if not (ids or history.summaries(limit=1)):
        return  # and an empty workspace gets no file
    ids.sort(key=lambda id: (not id.startswith(VISITOR_PREFIX), id))
    leads: list[Lead] = []
    for id in ids:
        try:
            found = read_leads(service, history.turns(id, details=False))
        except DamagedTurnError as error:
            on_damaged(str(error))
        else:
            known = {(lead.kind, lead.number) for lead in store.of_conversation(id)}
            leads += [lead for lead in found if (lead.kind, lead.number) not in known]
    with open_old_tables(service.settings) as old:
        tables = {f"outbox:{lead.site_name}" for lead in leads}
        unsent = {key.partition(" ")[2] for table in tables for key in old.read(table)}
        store.add_missing(
            lead.unsent() if lead.id.partition("_")[2] in unsent else lead for lead in leads
        )
        store.set_mark("adopted", timestamp())
        for table in tables:
            old.drop(table)
