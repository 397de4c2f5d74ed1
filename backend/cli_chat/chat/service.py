"""The chatbot service: bots, models and the store, loaded once and shared by conversations."""

import os
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from msgspec import Struct

from cli_chat.bot import open_bot
from cli_chat.bot.base import UNREPORTED_MODEL, Bot, Request, ToolOptions
from cli_chat.chat.leads import Keeping, keeping_leads
from cli_chat.core import limits
from cli_chat.core.clock import timestamp
from cli_chat.core.context import secret_values
from cli_chat.core.errors import ModelAccessError, UsageError
from cli_chat.core.events import Event
from cli_chat.core.messages import Message
from cli_chat.core.recorder import Recorder
from cli_chat.core.secrets import Redactor
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed
from cli_chat.core.threads import run_ahead, with_value
from cli_chat.core.turn import OFFLINE, State, Turn, transcript
from cli_chat.history import open_history
from cli_chat.history.base import History
from cli_chat.models import open_model
from cli_chat.models.base import Model, turn_refusals
from cli_chat.site.catalog import find_site
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.history.leads.store import LeadStore

ModelOpener = Callable[[str, Settings], Model | None]


class ConversationFiles(Protocol):
    """What a command keeps in the workspace for each conversation: a log and a bookmark."""

    def open_log(self, session_id: str) -> Path:
        """Create the conversation's log, and make it the latest."""

    def write_turn(self, turn: Turn, debug_lines: Sequence[str]) -> None:
        """Append the turn to its conversation's log."""

    def mark(self, history: History, session_id: str, bot: str | None) -> None:
        """Make the conversation the last used, or forget it if no turn is left."""

    def bot_of(self, session_id: str) -> str | None:
        """Return the --bot that the conversation was last used with."""

    def erase(self, history: History, session_id: str) -> None:
        """Remove a deleted conversation's files, but not the bookmark of a copy elsewhere."""


class PendingTurn(Struct, frozen=True):
    """A turn that is filled in as its events are read."""

    turn: Turn
    events: Generator[Event, None, None]
    _recorder: Recorder
    _refusals: list[str]

    def raise_if_access_lost(self) -> None:
        """Raise if the key was refused or the quota spent, so that a batch of turns stops."""
        if isinstance(self._recorder.error, ModelAccessError):
            raise ModelAccessError(self.turn.error)
        if self._refusals:
            raise ModelAccessError(self._refusals[0])

    def finish(self) -> Turn:
        for _ in self.events:
            pass
        return self.turn


class Service:
    """Opens bots, models and the store on first use, and starts turns. It is thread-safe.

    With `files`, stored chats also leave logs and bookmarks.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        files: ConversationFiles | None = None,
        model_opener: ModelOpener = open_model,
        on_secrets: Callable[[list[str]], None] = lambda _secrets: None,
    ) -> None:
        self.settings = settings
        self.files = files
        self._model_opener = model_opener
        self._on_secrets = on_secrets
        self._lock = threading.RLock()
        self._history: History | None = None
        self._leads: LeadStore | None = None
        self._models: dict[str, Model | None] = {}
        self._bots: dict[str, Bot] = {}
        self._parent: Service | None = None
        self._by_site: dict[str, Service] = {}

    def for_site(self, site_name: str) -> "Service":
        """Return the service that has the site's own settings and keys. All share one store."""
        if self._parent:
            return self._parent.for_site(site_name)
        with self._lock:
            if site_name not in self._by_site:
                self._by_site[site_name] = self._with(self.settings.for_site(site_name))
            return self._by_site[site_name]

    def _with(self, settings: Settings) -> "Service":
        if settings is self.settings:
            return self
        self._on_secrets(settings.redact.secrets)
        service = Service(
            settings, files=self.files, model_opener=self._model_opener, on_secrets=self._on_secrets
        )
        service._parent = self
        return service

    def model_for(self, site: Site) -> str:
        """Return the name of the model that answers on a site where none is asked for."""
        return site.model(self.for_site(site.name).settings)

    def bot_for(self, request: Request) -> Bot:
        return self.for_site(request.site.name).bot(request.bot_name)

    @property
    def leads(self) -> "LeadStore":
        from cli_chat.history.leads.store import LeadStore

        if self._parent:
            return self._parent.leads
        with self._lock:
            self._leads = self._leads or LeadStore(self.settings)
            return self._leads

    @property
    def history(self) -> History:
        if self._parent:
            return self._parent.history
        with self._lock:
            self._history = self._history or open_history(self.settings)
            return self._history

    @property
    def default_model(self) -> str:
        """The model of the settings alone. A site may name another: see `model_for`."""
        return self.settings.get("CLI_CHAT_MODEL") or OFFLINE

    def site(self, name_or_url: str) -> Site:
        """Load the site as its files are now."""
        return Site.load(find_site(self.settings.workspace, name_or_url))

    def model(self, name: str) -> Model | None:
        """Return the model of that name, or None for `offline`."""
        with self._lock:
            if name not in self._models:
                self._models[name] = self._model_opener(name, self.settings)
            return self._models[name]

    def bot(self, name: str) -> Bot:
        with self._lock:
            if name not in self._bots:
                self._bots[name] = open_bot(name, self.settings, self.model)
            return self._bots[name]

    def redactor(self, context: Mapping[str, str]) -> Redactor:
        redact = Redactor([*self.settings.redact.secrets, *secret_values(context)])
        self._on_secrets(redact.secrets)
        return redact

    def request(
        self,
        site: Site,
        message: str = "",
        *,
        earlier: Sequence[Turn] = (),
        history: Sequence[Message] = (),
        state: State | None = None,
        session_id: str = "",
        cta: int | None = None,
        model: str | None = None,
        features: Mapping[str, bool] | None = None,
        bot: str | None = None,
        bot_session: str | None = None,
        context: Mapping[str, str] | None = None,
        tools: ToolOptions | None = None,
        classify_only: bool = False,
        is_served: bool = False,
    ) -> Request:
        """Build what a bot is given for one turn.

        What came before is `earlier`, the conversation's latest turns, of which the bot gets as
        many as it can use. Where there are no Turns, it is `history` and `state`.
        """
        request = Request(
            site=site,
            message=message.strip() or (site.button(cta).label if cta is not None else ""),
            session_id=session_id,
            number=1 + sum(each.role == "user" for each in history),
            history=self.for_site(site.name).redactor(context or {})(list(history)),
            state=state or State(),
            features=features or {},
            cta=cta,
            model=model or self.model_for(site),
            bot=bot,
            bot_session=bot_session,
            context=context or {},
            tools=tools or ToolOptions(),
            classify_only=classify_only,
            is_served=is_served,
        )
        if not earlier:
            return request
        last, memory = earlier[-1], self.bot_for(request).memory
        recent = earlier if memory is None else earlier[max(len(earlier) - memory, 0) :]
        return replace(
            request,
            number=last.number + 1,
            state=last.state,
            history=transcript(recent),
            turns_left_out=last.number - len(recent),
        )

    def begin(
        self, request: Request, turn_id: str | None = None, *, keep_leads: Keeping | None = None
    ) -> PendingTurn:
        """Start a turn without storing it. An invalid request raises; a failure is in the Turn."""
        _check(request)
        bot, redact = self.bot_for(request), self.redactor(request.context)
        if uses_model := bot.capabilities.uses_settings:
            self.for_site(request.site.name).model(request.model)
        request = replace(request, message=redact(well_formed(request.message)))
        turn = Turn(
            id=turn_id or os.urandom(16).hex(),
            session_id=request.session_id,
            site_name=request.site.name,
            number=request.number,
            created_at=timestamp(),
            query=request.message,
            cta=request.cta,
            state=request.state,
            features=dict(request.features),
            environment=self.settings.environment,
            bot=redact(request.bot_name),
            bot_session=request.bot_session,
            model=request.model if uses_model else UNREPORTED_MODEL,
            open_tools=request.tools.offer_all,
            context_keys=sorted(request.context),
            served=request.is_served,
        )
        recorder, refusals = Recorder(turn, redact), list[str]()
        events = with_value(turn_refusals, refusals, bot.respond(request))
        if keep_leads:
            events = keeping_leads(events, request, turn, lambda: self.leads, keep_leads)
        if request.is_served:
            events = run_ahead(events, seconds=limits.SERVED_TURN_SECONDS)
        return PendingTurn(turn, recorder.record(events), recorder, refusals)

    def close(self) -> None:
        """Release the connections and child processes of every site. Each reopens when used."""
        root = self._parent or self
        for service in {root, *root._by_site.values()}:
            service._release()

    def _release(self) -> None:
        with self._lock:
            for part in (*self._bots.values(), *self._models.values(), self._history, self._leads):
                if part is not None:
                    part.close()
            self._bots, self._models, self._history, self._leads = {}, {}, None, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _check(request: Request) -> None:
    if not request.message.strip():
        raise UsageError("The message is empty. Write something to send.")
    if len(request.message) > limits.MESSAGE_CHARACTERS:
        raise UsageError(
            f"The message is longer than {limits.MESSAGE_CHARACTERS:,} characters. Shorten it."
        )
    if request.cta is not None:
        request.site.button(request.cta)
