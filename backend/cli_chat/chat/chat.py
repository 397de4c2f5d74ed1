"""One conversation."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from cli_chat.bot.base import BUILTIN, Bot, Request
from cli_chat.chat.editing import copy_turns, drop_last_turn, require_our_memory
from cli_chat.chat.logs import log_turn
from cli_chat.core.context import load_context
from cli_chat.core.errors import CliChatError, HistoryError, UsageError, describe
from cli_chat.core.events import Event, Finished, Notice
from cli_chat.core.features import check_features
from cli_chat.core.names import check_session_id, new_session_id
from cli_chat.core.turn import State, Turn, transcript
from cli_chat.history.base import History

if TYPE_CHECKING:
    from cli_chat.chat.chatbot import Chatbot


class TurnFailedError(CliChatError):
    """The bot could not finish its answer. `turn` holds what there was."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn.error or "The turn was cancelled.")
        self.turn = turn


class Chat:
    """Made by `Chatbot.chat`. Messages from several threads or processes take turns."""

    def __init__(self, chatbot: "Chatbot", id: str, history: History) -> None:
        self.chatbot = chatbot
        self.id = id
        self.history = history
        self.tools = chatbot.tools
        self.last_turn: Turn | None = None
        """The latest turn sent through this object, even if it was cancelled or not stored."""
        self._service = chatbot.service
        self._journal = chatbot.service.journal
        self._model = chatbot.model
        self._features = dict(chatbot.features)
        self._bot_session: str | None = None
        self._recent: list[Turn] = []

    @property
    def turns(self) -> list[Turn]:
        return self.history.turns(self.id)

    @property
    def bot(self) -> Bot:
        return self._service.bot(self.next_request().bot_name)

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
        stored = load_context(self._service.settings.workspace) if self._journal else {}
        return stored | self.chatbot.context

    def set_features(self, **features: bool) -> None:
        self._features |= check_features(features)

    def prompt(self, message: str = "", *, cta: int | None = None) -> Turn:
        """Send a message, or press the site's nth button. Raises `TurnFailedError` on failure."""
        [turn] = [each.turn for each in self.stream(message, cta=cta) if isinstance(each, Finished)]
        if turn.status != "ok":
            raise TurnFailedError(turn)
        return turn

    def stream(self, message: str = "", *, cta: int | None = None) -> Generator[Event, None, None]:
        """The turn's events, ending in `Finished`, also when it fails. Close it to cancel."""
        with self.history.lock(self.id):
            ending = yield from self._take_turn(self._with_history(self.next_request(message, cta)))
        yield from ending

    def retry(self) -> Generator[Event, None, None]:
        """`stream` for the last message again. Only a finished answer replaces the last turn."""
        with self.history.lock(self.id):
            if not (earlier := self.turns):
                raise UsageError("There is no turn to retry. Send a message first.")
            require_our_memory(last := earlier.pop(), "retry")
            request = self.next_request(last.query, last.cta)
            memory = self._service.bot(request.bot_name).memory
            recent = earlier if memory is None else earlier[max(len(earlier) - memory, 0) :]
            again = replace(
                request,
                number=last.number,
                state=earlier[-1].state if earlier else State(),
                history=transcript(recent),
                turns_left_out=len(earlier) - len(recent),
            )
            ending = yield from self._take_turn(again, replacing=True)
        yield from ending

    def rank(self, message: str) -> Generator[Event, None, None]:
        """Like `stream`, but it stops at the intent and the skills, and stores nothing."""
        request = replace(self._with_history(self.next_request(message)), classify_only=True)
        pending = self._service.begin(request)
        yield from pending.events
        yield Finished(pending.turn)

    def prepare(self) -> Generator[Event, None, None]:
        """Do now what the first message would otherwise wait for."""
        request = self.next_request()
        yield from map(self._service.redactor(request.context), self.bot.prepare(request))

    def undo(self) -> Turn:
        """Drop the last turn, and return it."""
        with self.history.lock(self.id):
            last = drop_last_turn(self.history, self.id)
            self.last_turn = None
            self._mark()
        return last

    def fork(self, *, at: int | None = None, id: str | None = None) -> "Chat":
        """A new conversation that begins with this one's first `at` turns, or all of them."""
        id = new_session_id(self.chatbot.site.name) if id is None else check_session_id(id)
        fork = self._sibling(id, self._model, self._features)
        if copy_turns(self.history, self.id, id, at):
            fork._mark()
        return fork

    def new(self, *, bot_session: str | None = None) -> "Chat":
        """A fresh conversation with the same site, model, flags and store.

        With `bot_session`, it takes up a conversation that an outside bot has kept.
        """
        fresh = self._sibling(new_session_id(self.chatbot.site.name), self.model, self.features)
        fresh._bot_session = bot_session
        return fresh

    def resume(self, id: str) -> "Chat":
        """Another conversation in the same store, on whichever site it is."""
        if (summary := self.history.summary(check_session_id(id))) is None:
            raise HistoryError(f"There is no conversation {id} in {self.history.name}.")
        chatbot = self.chatbot.for_site(summary.site_name)
        if self._journal and (bookmark := self._journal.bookmarks.get(id)):
            chatbot.bot = bookmark.bot
        other = Chat(chatbot, id, self.history)
        other.tools = self.tools
        other._mark()
        return other

    def next_request(self, message: str = "", cta: int | None = None) -> Request:
        """What the bot would be given now, but for the earlier turns."""
        site, last = self.chatbot.site, self._latest()
        if last and last.site_name != site.name:
            raise UsageError(
                f"The conversation {self.id} is on the site {last.site_name}, not {site.name}. "
                "Choose another id."
            )
        inherited_model = last.model if last and last.bot == BUILTIN else None
        request = Request(
            site=site,
            message=message.strip() or (site.button(cta).label if cta is not None else ""),
            session_id=self.id,
            number=last.number + 1 if last else 1,
            state=last.state if last else State(),
            features=(last.features if last else {}) | self._features,
            cta=cta,
            model=self._model or inherited_model or self._service.default_model,
            bot=self.chatbot.bot,
            bot_session=self._bot_session,
            context=self.context,
            tools=self.tools,
        )
        if last and last.bot == self._service.redactor(request.context)(request.bot_name):
            return replace(request, bot_session=last.bot_session)
        return request

    def _latest(self) -> Turn | None:
        """Also drops the remembered turns if someone else has changed the conversation."""
        last = next(iter(self.history.turns(self.id, last=1)), None)
        if self._recent and (last is None or self._recent[-1].id != last.id):
            self._recent = []
        return last

    def _with_history(self, request: Request) -> Request:
        memory = self._service.bot(request.bot_name).memory
        if memory == 0 or request.number == 1:
            return request
        wanted = min(memory or request.number, request.number - 1)
        if len(self._recent) < wanted:
            self._recent = self.history.turns(self.id, last=wanted)
        recent = self._recent = self._recent[-wanted:]
        left_out = request.number - 1 - wanted
        return replace(request, history=transcript(recent), turns_left_out=left_out)

    def _sibling(self, id: str, model: str | None, features: dict[str, bool]) -> "Chat":
        sibling = Chat(self.chatbot, id, self.history)
        sibling.tools, sibling._model, sibling._features = self.tools, model, dict(features)
        return sibling

    def _take_turn(
        self, request: Request, *, replacing: bool = False
    ) -> Generator[Event, None, list[Event]]:
        """Returns the last events, which are to be sent once the lock is released."""
        pending = self._service.begin(request)
        self.last_turn = pending.turn
        try:
            with closing(pending.events):
                yield from pending.events
        finally:
            notices = self._keep(pending.turn, replacing)
        return [*notices, Finished(pending.turn)]

    def _keep(self, turn: Turn, replacing: bool) -> list[Notice]:
        """Store and log the turn. Whatever goes wrong here, the answer is not lost."""
        try:
            if not replacing:
                self.history.append([turn])
                self._recent.append(turn)
            elif turn.status == "ok":
                self.history.replace_last(turn)
            stored = True
        except (CliChatError, OSError) as error:
            problem = f"The turn was not stored. {describe(error)}"
            turn.status, turn.error = "failed", " ".join(filter(None, [turn.error, problem]))
            stored = False
        log_turn(turn)
        problems = []
        if journal := self._journal:
            if stored:
                problems += _attempt(self._mark, ".chat_session.json was not written.")
            problems += _attempt(lambda: journal.write_turn(turn), "The log was not written.")
        turn.notices += problems
        return [Notice(problem) for problem in problems]

    def _mark(self) -> None:
        if self._journal:
            self._journal.mark(self.history, self.id, self.chatbot.bot)


def _attempt(action: Callable[[], None], failure: str) -> list[str]:
    """What went wrong, if anything did."""
    try:
        action()
    except (CliChatError, OSError) as error:
        return [f"{failure} {describe(error)}"]
    return []
