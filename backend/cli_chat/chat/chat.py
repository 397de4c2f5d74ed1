"""One conversation."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from cli_chat.bot.base import Request
from cli_chat.chat.logs import log_turn
from cli_chat.core.errors import CliChatError, HistoryError, UsageError, describe
from cli_chat.core.events import Event, Finished, Notice
from cli_chat.core.features import check_features
from cli_chat.core.names import check_session_id, new_session_id
from cli_chat.core.text import count, well_formed
from cli_chat.core.turn import State, Turn, transcript
from cli_chat.history.base import History

if TYPE_CHECKING:
    from cli_chat.chat.chatbot import Chatbot


class TurnFailedError(CliChatError):
    """The bot could not finish its answer. `turn` holds what there was."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn.error)
        self.turn = turn


class Chat:
    """Made by `Chatbot.chat`. Messages from several threads or processes take turns."""

    def __init__(self, chatbot: "Chatbot", id: str, history: History) -> None:
        self.chatbot = chatbot
        self.id = id
        self.history = history
        self.last_turn: Turn | None = None
        """The latest turn sent through this object, even if it was cancelled or not stored."""
        self._model = chatbot.model
        self._features = dict(chatbot.features)
        self._recent: list[Turn] = []

    @property
    def turns(self) -> list[Turn]:
        return self.history.turns(self.id)

    @property
    def model(self) -> str:
        """The model of the next turn: as set here, else as in the last turn, else the default."""
        return self._model_after(self._latest())

    @model.setter
    def model(self, name: str) -> None:
        self.chatbot.service.model(name)
        self._model = name

    @property
    def features(self) -> dict[str, bool]:
        """The flags that override site.toml in the next turn."""
        return self._features_after(self._latest())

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
            pending = self.chatbot.service.begin(self._request(message, cta))
            self.last_turn = pending.turn
            try:
                with closing(pending.events):
                    yield from pending.events
            finally:
                notices = self._keep(pending.turn)
        yield from notices
        yield Finished(pending.turn)

    def undo(self) -> Turn:
        """Drop the last turn, and return it."""
        with self.history.lock(self.id):
            if (last := self._latest()) is None:
                raise UsageError("There is no turn to undo. Send a message first.")
            self.history.truncate(self.id, last.number - 1)
            self.last_turn = None
            self._mark()
        return last

    def fork(self, *, at: int | None = None, id: str | None = None) -> "Chat":
        """A new conversation that begins with this one's first `at` turns, or all of them."""
        turns = self.turns
        if at is not None and not 1 <= at <= len(turns):
            raise UsageError(
                f"{self.id} has {count(len(turns), 'turn')}, so it cannot be forked at {at}. "
                "Choose one of its turns."
            )
        fork = self._sibling(self.chatbot, id)
        if turns:
            self.history.append([replace(turn, session_id=fork.id) for turn in turns[:at]])
            fork._mark()
        return fork

    def new(self) -> "Chat":
        """A fresh conversation on the same site, with the same model, flags and store."""
        fresh = self._sibling(self.chatbot, None)
        fresh._model, fresh._features = self.model, self.features
        return fresh

    def resume(self, id: str) -> "Chat":
        """Another conversation in the same store, on whichever site it is."""
        if (summary := self.history.summary(check_session_id(id))) is None:
            raise HistoryError(f"There is no conversation {id} in {self.history.name}.")
        other = Chat(self.chatbot.for_site(summary.site_name), id, self.history)
        other._mark()
        return other

    def _sibling(self, chatbot: "Chatbot", id: str | None) -> "Chat":
        id = new_session_id(chatbot.site.name) if id is None else check_session_id(id)
        sibling = Chat(chatbot, id, self.history)
        sibling._model, sibling._features = self._model, dict(self._features)
        return sibling

    def _latest(self) -> Turn | None:
        return next(iter(self.history.turns(self.id, last=1)), None)

    def _model_after(self, last: Turn | None) -> str:
        return self._model or (last.model if last else self.chatbot.service.default_model)

    def _features_after(self, last: Turn | None) -> dict[str, bool]:
        return (last.features if last else {}) | self._features

    def _request(self, message: str, cta: int | None) -> Request:
        site, last = self.chatbot.site, self._latest()
        if last and last.site_name != site.name:
            raise UsageError(
                f"The conversation {self.id} is on the site {last.site_name}, not {site.name}. "
                "Choose another id."
            )
        if cta is not None and not message.strip():
            message = site.button(cta).label
        recent = self._recent_turns(last, self.chatbot.service.bot(site).memory)
        return Request(
            site=site,
            message=well_formed(message).strip(),
            session_id=self.id,
            number=last.number + 1 if last else 1,
            history=transcript(recent),
            turns_left_out=recent[0].number - 1 if recent else 0,
            state=last.state if last else State(),
            features=self._features_after(last),
            cta=cta,
            model=self._model_after(last),
        )

    def _recent_turns(self, last: Turn | None, how_many: int | None) -> list[Turn]:
        """Read from the store only if someone else has changed the conversation."""
        if last is None or how_many == 0:
            self._recent = []
        elif not self._recent or self._recent[-1].id != last.id:
            self._recent = self.history.turns(self.id, last=how_many)
        elif how_many:
            del self._recent[:-how_many]
        return self._recent

    def _keep(self, turn: Turn) -> list[Notice]:
        """Store and log the turn. Whatever goes wrong here, the answer is not lost."""
        try:
            self.history.append([turn])
            self._recent.append(turn)
            stored = True
        except (CliChatError, OSError) as error:
            problem = f"The turn was not stored. {describe(error)}"
            turn.status, turn.error = "failed", " ".join(filter(None, [turn.error, problem]))
            stored = False
        log_turn(turn)
        if (journal := self.chatbot.service.journal) is None:
            return []
        try:
            if stored:
                self._mark()
            journal.write_turn(turn)
        except (CliChatError, OSError) as error:
            turn.notices.append(f"The log or .chat_session.json was not written. {describe(error)}")
            return [Notice(turn.notices[-1])]
        return []

    def _mark(self) -> None:
        if journal := self.chatbot.service.journal:
            journal.mark(self)
