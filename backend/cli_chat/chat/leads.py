"""Turn the changes of a conversation's booking and handoff into leads."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import astuple, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cli_chat.bot.base import Events, Request
from cli_chat.core.events import StateChanged
from cli_chat.core.files import digest
from cli_chat.core.text import shorten
from cli_chat.core.turn import Booking, Form, State, Turn
from cli_chat.history.leads.record import Kind, Lead
from cli_chat.history.summary import time_of

if TYPE_CHECKING:
    from cli_chat.history.leads.store import LeadStore

_FIRST_MESSAGE_CHARACTERS = 200
_REQUEST_CHARACTERS = 1_000
_CONTACT = ("email", "phone", "name")


Keeping = Literal["stored", "stateless"]
"""Whether the conversation is in the store, or is brought along by its caller each time."""


def keeping_leads(
    events: Events,
    request: Request,
    turn: Turn,
    open_store: Callable[[], "LeadStore"],
    how: Keeping,
) -> Events:
    """Pass a bot's events on, and store each lead before the bot may go on to confirm it."""
    state = request.state
    said = [*(each.content for each in request.history if each.role == "user"), request.message]
    with closing(events):
        for event in events:
            if isinstance(event, StateChanged):
                for change in _changes(state, event.state):
                    if how == "stored":
                        _store(open_store(), change, turn, said, request.is_served)
                    elif session_id := _stateless_id(change, turn.site_name, said):
                        alone = replace(turn, session_id=session_id)
                        _store(open_store(), change, alone, said, request.is_served)
                state = event.state
            yield event


def leads_in(turns: Sequence[Turn], *, is_visitor: bool, ttl: float | None) -> list[Lead]:
    """Read the leads of a conversation that has no records of them. None is due to be sent."""
    leads: dict[str, Lead] = {}
    before, said = State(), []
    for turn in turns:
        said.append(turn.query)
        for change in _changes(before, turn.state):
            _apply(change, leads, turn, said, is_visitor)
        before = turn.state
    expires_at = ttl and turns and datetime.fromisoformat(time_of(turns[-1])).timestamp() + ttl
    return [replace(lead, delivered=None, expires_at=expires_at or None) for lead in leads.values()]


def undo_leads(store: "LeadStore", undone: Turn) -> None:
    """Erase the test leads that a dropped turn had made. A visitor's lead stays."""
    made = store.of_conversation(undone.session_id)
    store.erase(lead for lead in made if (lead.turn, lead.source) == (undone.number, "command"))


class _Change(NamedTuple):
    kind: Kind
    old: Form | None
    """The form as it was, if it was complete."""
    new: Form | None
    """The complete form; None if the visitor withdrew it."""


def _changes(before: State, after: State) -> Iterator[_Change]:
    kinds: tuple[Kind, ...] = ("booking", "handoff")
    for kind in kinds:
        old, new = getattr(before, kind), getattr(after, kind)
        old = old if old and old.step == "complete" else None
        # As tuples, since a form's own comparison leaves some fields out.
        differs = (new and astuple(new)) != (old and astuple(old))
        if differs and (new is None or new.step == "complete"):
            yield _Change(kind, old, new)


def _stateless_id(change: _Change, site_name: str, said: list[str]) -> str | None:
    """Name a conversation by its messages up to the lead, which every later request repeats.

    Without contact details, two visitors' messages could be the same, so there is no name.
    """
    form = change.new or change.old
    if form and (form.email or form.phone):
        return f"api_{digest(repr([site_name, said[: form.number or None]]))}"
    return None


def _store(store: "LeadStore", change: _Change, turn: Turn, said: list[str], served: bool) -> None:
    store.try_to_sync()
    stored = {lead.id: lead for lead in store.of_conversation(turn.session_id)}
    leads = dict(stored)
    _apply(change, leads, turn, said, served)
    for lead in leads.values():
        if lead != stored.get(lead.id):
            store.save(replace(lead, expires_at=store.ttl and time.time() + store.ttl))


def _apply(
    change: _Change, leads: dict[str, Lead], turn: Turn, said: list[str], served: bool
) -> None:
    """Bring a conversation's leads, given by their ids, up to date with one change."""
    kind, old, new = change
    own = [lead for lead in leads.values() if lead.kind == kind]
    if new is None:
        leads |= {lead.id: lead.revised(status="withdrawn") for lead in own[-1:]}
        return
    number = new.number or len(said)
    if same := next((lead for lead in own if lead.number == number), None):
        # A detail that was wrong here was wrong in the visitor's earlier requests too.
        for lead in own if old and old.number == number else ():
            wrong = (name for name in _CONTACT if getattr(lead, name) == getattr(old, name))
            leads[lead.id] = lead.revised(**{name: getattr(new, name) for name in wrong})
        leads[same.id] = same.revised(**_details(new, said), status="new")
        return
    made_at = time_of(turn)
    lead = Lead(
        id=f"{kind}_{turn.id or digest(f'{made_at} {turn.query}')}",
        kind=kind,
        created_at=made_at,
        updated_at=made_at,
        site_name=turn.site_name,
        session_id=turn.session_id,
        turn=turn.number,
        number=number,
        first_message=shorten(said[0], _FIRST_MESSAGE_CHARACTERS),
        source="visitor" if served else "command",
        **_details(new, said),
    )
    leads[lead.id] = lead.unsent()


def _details(form: Form, said: list[str]) -> dict[str, Any]:
    return {
        **{name: getattr(form, name) for name in _CONTACT},
        "redirect_url": form.redirect_url if isinstance(form, Booking) else None,
        # An outside bot's form does not say what the visitor wanted, nor does an old one.
        "request": form.request or ("" if form.number else "\n".join(said)[-_REQUEST_CHARACTERS:]),
    }
