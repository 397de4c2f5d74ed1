"""The Python API: `Chatbot` is one site's bot, and `Chat` is one conversation with it."""

import copy
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self, get_args

from cli_chat.bot.base import Bot, Permissions, Request, ToolOptions, capabilities_of, choose_bot
from cli_chat.chat.conversations import copy_turns, drop_last_turn, require_local_history
from cli_chat.chat.leads import undo_leads
from cli_chat.chat.logs import log_turn, turn_debug_lines
from cli_chat.chat.service import Service
from cli_chat.core.context import load_context
from cli_chat.core.errors import CliChatError, HistoryError, UsageError, describe
from cli_chat.core.events import Event, Finished, Notice
from cli_chat.core.features import check_features
from cli_chat.core.files import digest
from cli_chat.core.names import check_session_id, new_session_id
from cli_chat.core.prompter import Prompter
from cli_chat.core.settings import Settings
from cli_chat.core.threads import with_value
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.history.base import History
from cli_chat.history.sqlite import MemoryHistory
from cli_chat.site.site import Site


class Chatbot:
    """One site's bot. It is thread-safe and loads what it needs once, so make one and share it."""

    def __init__(
        self,
        site: str,
        *,
        model: str | None = None,
        features: Mapping[str, bool] | None = None,
        env: str | None = None,
        workspace: str | PathLike[str] | None = None,
        bot: str | None = None,
        context: Mapping[str, object] | None = None,
        open_tools: bool = False,
        permissions: Permissions | None = None,
        prompter: Prompter | None = None,
        service: Service | None = None,
    ) -> None:
        """Set up a site's bot. Those with one `service` share its models, store and settings."""
        if permissions not in (None, *(policies := get_args(Permissions))):
            raise UsageError(f"There is no policy {permissions!r}. Use {', '.join(policies)}.")
        if not isinstance(bot, str | None):
            raise UsageError(f"bot must be a name, not {bot!r}. Write python:package.module:name.")
        root = Workspace(Path(workspace).absolute()) if workspace else None
        self._choose_site(service or Service(Settings.load(env, root)), site)
        self.model = model
        self.features = check_features(features or {})
        self.bot = bot
        self.context = {key: str(value) for key, value in (context or {}).items()}
        self.tools = ToolOptions(offer_all=open_tools, permissions=permissions, prompter=prompter)
        if model:
            self.service.model(model)

    def _choose_site(self, service: Service, name: str) -> None:
        site = service.site(name)
        self.service = service.for_site(site.name)
        self._folder = site.folder
        self._fixed_site: Site | None = None

    @property
    def site(self) -> Site:
        """The site as its files are now."""
        return self._fixed_site or Site.load(self._folder)

    def for_site(self, site: str) -> Self:
        """Return a chatbot with the same choices, for another site."""
        other = copy.copy(self)
        other._choose_site(self.service, site)
        return other

    def fixed_to(self, site: Site) -> Self:
        """Return a chatbot that uses its site as already loaded, and sees no later edit."""
        other = copy.copy(self)
        other._fixed_site = site
        return other

    def prompt(self, message: str) -> Turn:
        """Ask one question, with no memory."""
        chat = self.chat()
        bot, chat._remembers = chat.bot, False
        try:
            return chat.prompt(message)
        finally:
            list(bot.leave(chat.id))  # an agent would keep a session open for every question

    def chat(self, id: str | None = None, *, persist: bool = False) -> "Chat":
        """Start a conversation. With `persist` it is stored, and continued if that id exists."""
        id = new_session_id(self._folder.name) if id is None else check_session_id(id)
        return Chat(self, id, self.service.history if persist else MemoryHistory())

    def close(self) -> None:
        """Release connections and child processes."""
        self.service.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class TurnFailedError(CliChatError):
    """The bot could not finish its answer. `turn` holds what there was."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn.error or "The turn was cancelled.")
        self.turn = turn


class Chat:
    """One conversation, made by `Chatbot.chat`. Messages from several threads take turns."""

    def __init__(self, chatbot: Chatbot, id: str, history: History) -> None:
        self.chatbot = chatbot
        self.id = id
        self.history = history
        self.tools = chatbot.tools
        self.last_turn: Turn | None = None
        """The latest turn sent through this object, even if it was cancelled or not stored."""
        self.is_served = False
        """Whether this is a visitor's conversation, whose turns have the server's time limit."""
        self._service = chatbot.service
        self._files = chatbot.service.files
        self._model = chatbot.model
        self._features = dict(chatbot.features)
        self._bot_session: str | None = None
        self._recent: list[Turn] = []
        self._remembers = True

    @property
    def turns(self) -> list[Turn]:
        return self.history.turns(self.id)

    @property
    def bot(self) -> Bot:
        return self._service.bot(choose_bot(self.chatbot.bot, self.chatbot.site))

    @property
    def model(self) -> str:
        """The model of the next turn: as set here, else as in the last turn, else the default."""
        return self.next_request().model

    @model.setter
    def model(self, name: str) -> None:
        self._service.model(name)
        self._model = name

    @property
    def features(self) -> dict[str, bool]:
        """The flags that override site.toml in the next turn."""
        return dict(self.next_request().features)

    @property
    def context(self) -> dict[str, str]:
        """What tools get in the next turn."""
        stored = load_context(self._service.settings.workspace) if self._files else {}
        return stored | self.chatbot.context

    def set_features(self, **features: bool) -> None:
        self._features |= check_features(features)

    def prompt(self, message: str = "", *, cta: int | None = None) -> Turn:
        """Send a message, or press the site's nth button. Raises `TurnFailedError` on failure."""
        [turn] = [each.turn for each in self.stream(message, cta=cta) if isinstance(each, Finished)]
        if turn.status != "ok":
            raise TurnFailedError(turn)
        return turn

    def stream(
        self, message: str = "", *, cta: int | None = None, idempotency_key: str | None = None
    ) -> Generator[Event, None, None]:
        """Yield the turn's events, ending in `Finished` even if it fails. Close it to cancel.

        A message that comes again with its key is stored once: its answer is given again, as
        `Finished` alone, or is made anew if it had failed.
        """
        with ExitStack() as held:
            yield from self.history.acquire(self.id, held)
            request = self._request_with_history(message, cta)
            if idempotency_key is None:
                ending = yield from self._take_turn(request)
            else:
                ending = yield from self._take_turn_once(request, idempotency_key)
        yield from ending

    def retry(self) -> Generator[Event, None, None]:
        """Send the last message again. Only a finished answer replaces the last turn."""
        with ExitStack() as held:
            yield from self.history.acquire(self.id, held)
            if not (earlier := self._earlier()):
                raise UsageError("There is no turn to retry. Send a message first.")
            require_local_history(last := earlier.pop(), "retry")
            again = self._request(self.chatbot.site, last.query, last.cta, last, earlier)
            ending = yield from self._take_turn(again, replacing=True)
        yield from ending

    def rank(self, message: str) -> Generator[Event, None, None]:
        """Yield the events up to the intent and the skills, and store nothing."""
        request = replace(self._request_with_history(message), classify_only=True)
        pending = self._service.begin(request)
        yield from pending.events
        yield Finished(pending.turn)

    def prepare(self) -> Generator[Event, None, None]:
        """Do now what the first message would otherwise wait for."""
        request = self.next_request()
        yield from map(self._service.redactor(request.context), self.bot.prepare(request))

    def undo(self, *, on_wait: Callable[[str], None] = lambda _: None) -> Turn:
        """Drop the last turn, and return it. The model and the flags stay as they are."""
        with self.history.lock(self.id, on_wait):
            request = self.next_request()  # they may be known from that turn alone
            last = drop_last_turn(self.history, self.id)
            if self._is_stored:
                undo_leads(self._service.leads, last)
            self._model, self._features = request.model, dict(request.features)
            self.last_turn = None
            self._mark()
        return last

    def fork(self, *, at: int | None = None, id: str | None = None) -> "Chat":
        """Start a conversation that begins with this one's first `at` turns, or all of them."""
        id = new_session_id(self.chatbot.site.name) if id is None else check_session_id(id)
        fork = self._sibling(id, self._model, self._features)
        if copy_turns(self.history, self.id, id, at):
            fork._mark()
        return fork

    def new(self, *, bot_session: str | None = None) -> "Chat":
        """Start an empty conversation with the same site, model, flags and store.

        With `bot_session`, it takes up a conversation that an outside bot has kept.
        """
        fresh = self._sibling(new_session_id(self.chatbot.site.name), self.model, self.features)
        fresh._bot_session = bot_session
        return fresh

    def resume(self, id: str) -> "Chat":
        """Open another conversation of the same store, on whichever site it is."""
        if (summary := self.history.summary(check_session_id(id))) is None:
            raise HistoryError(f"There is no conversation {id} in {self.history.name}.")
        chatbot = self.chatbot.for_site(summary.site_name)
        if self._files:
            chatbot.bot = self._files.bot_of(id)
        other = Chat(chatbot, id, self.history)
        other.tools = self.tools
        other._mark()
        return other

    def next_request(self, message: str = "", cta: int | None = None) -> Request:
        """Return what the bot would be given now, but with only the last of the earlier turns."""
        last = self._latest()
        return self._request(self.chatbot.site, message, cta, last, [last] if last else [])

    def _request_with_history(self, message: str, cta: int | None = None) -> Request:
        site = self.chatbot.site
        if last := self._latest():
            memory = self._service.bot(choose_bot(self.chatbot.bot, site)).memory
            needed = last.number if memory is None else min(max(memory, 1), last.number)
            if len(self._recent) < needed:
                self._recent = [last] if needed == 1 else self._earlier(needed)
            self._recent = self._recent[-needed:]
        return self._request(site, message, cta, last, self._recent)

    def _request(
        self, site: Site, message: str, cta: int | None, last: Turn | None, earlier: Sequence[Turn]
    ) -> Request:
        """Build the request, taking from the `last` turn what this object does not set."""
        context = self.context
        if last and last.site_name != site.name:
            raise UsageError(
                f"The conversation {self.id} is on the site {last.site_name}, not {site.name}. "
                "Choose another id."
            )
        model, features, bot_session = self._model, self._features, self._bot_session
        if last:
            features = last.features | features
            if capabilities_of(last.bot).uses_settings:
                model = model or last.model
            if last.bot == self._service.redactor(context)(choose_bot(self.chatbot.bot, site)):
                bot_session = last.bot_session
        return self._service.request(
            site,
            message,
            earlier=earlier,
            session_id=self.id,
            cta=cta,
            model=model,
            features=dict(features),
            bot=self.chatbot.bot,
            bot_session=bot_session,
            context=context,
            tools=self.tools,
            is_served=self.is_served,
        )

    def _earlier(self, last: int | None = None) -> list[Turn]:
        """Read the stored turns without the details that the next turn does not need."""
        return self.history.turns(self.id, last=last, details=False)

    @property
    def _is_stored(self) -> bool:
        return not isinstance(self.history, MemoryHistory)

    def _latest(self) -> Turn | None:
        """Return the last stored turn, and forget the remembered ones if it is another's."""
        last = next(iter(self._earlier(1)), None)
        if self._recent and (last is None or self._recent[-1].id != last.id):
            self._recent = []
        return last

    def _sibling(self, id: str, model: str | None, features: dict[str, bool]) -> "Chat":
        sibling = Chat(self.chatbot, id, self.history)
        sibling.tools, sibling._model, sibling._features = self.tools, model, dict(features)
        return sibling

    def _take_turn_once(self, request: Request, key: str) -> Generator[Event, None, list[Event]]:
        """Take the turn, unless the message with this key has been answered.

        The key becomes the turn's id, so no crash can store one without the other.
        """
        id = digest(f"{self.id} {key}") + digest(f"{key} {self.id}")
        turns = self._recent if len(self._recent) == request.number - 1 else self._earlier()
        if done := next((each for each in turns if each.id == id and each.status == "ok"), None):
            return [Finished(self.turns[done.number - 1])]
        if replacing := bool(turns) and turns[-1].id == id:
            request = self._request(
                request.site, request.message, request.cta, turns[-1], turns[:-1]
            )
        return (yield from self._take_turn(request, id, replacing=replacing))

    def _take_turn(
        self, request: Request, id: str | None = None, *, replacing: bool = False
    ) -> Generator[Event, None, list[Event]]:
        """Run and store the turn. Return the events to send once the lock is released."""
        pending = self._service.begin(request, id, keep_leads="stored" if self._is_stored else None)
        self.last_turn = pending.turn
        debug_lines: list[str] = []
        try:
            yield from with_value(turn_debug_lines, debug_lines, pending.events)
        finally:
            notices = self._store(pending.turn, debug_lines, replacing)
        return [*notices, Finished(pending.turn)]

    def _store(self, turn: Turn, debug_lines: list[str], replacing: bool) -> list[Notice]:
        """Store and log the turn. Whatever goes wrong here, the answer is not lost."""
        try:
            if self._remembers and not replacing:
                self.history.append([turn])
                self._recent.append(turn)
            elif replacing and turn.status == "ok":
                self.history.replace_last(turn)
                self._recent = []
            stored = True
        except (CliChatError, OSError) as error:
            problem = f"The turn was not stored. {describe(error)}"
            turn.status, turn.error = "failed", " ".join(filter(None, [turn.error, problem]))
            stored = False
        log_turn(turn)
        problems = []
        if files := self._files:
            if stored:
                problems += _attempt(self._mark, ".chat_session.json was not written.")
            problems += _attempt(
                lambda: files.write_turn(turn, debug_lines), "The log was not written."
            )
        turn.notices += problems
        return [Notice(problem) for problem in problems]

    def _mark(self) -> None:
        if self._files:
            self._files.mark(self.history, self.id, self.chatbot.bot)


def _attempt(action: Callable[[], None], failure: str) -> list[str]:
    """Run the action, and return a line about its failure if it fails."""
    try:
        action()
    except (CliChatError, OSError) as error:
        return [f"{failure} {describe(error)}"]
    return []
