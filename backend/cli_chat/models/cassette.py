"""Model calls recorded in a file, and played back from it."""

import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

from cli_chat.core.errors import FileError, ModelError
from cli_chat.core.events import Notice, Text, Thought
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, ToolSpec, Usage
from cli_chat.core.secrets import rewrite
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed
from cli_chat.core.turn import OFFLINE
from cli_chat.models import open_model
from cli_chat.models.base import Delta, Model
from cli_chat.models.cassette_file import (
    CassetteFile,
    RecordedCall,
    RecordedReply,
    RecordedRequest,
    RecordedWindow,
    nearest_change,
)

_repeat = ContextVar("repeat", default=1)


class Cassette:
    """Plays recorded model calls. With `record`, any other call is made and added."""

    def __init__(self, path: Path, record: bool) -> None:
        if not (record or path.exists()):
            raise FileError(f"There is no cassette {path}. Add --record to make it.")
        self.path = path
        self.records = record
        self.tape = CassetteFile.read(path)
        self._lock = threading.Lock()
        self._calls = {call.request.key: call for call in self.tape.calls}
        self._added = CassetteFile()
        self._today = self.tape.today

    def open_model(self, name: str, settings: Settings) -> Model | None:
        if name.strip().lower() == OFFLINE:
            return None
        model = _CassetteModel(self, name, settings)
        model.window  # noqa: B018 - a model that cannot be had is refused before any turn
        return model

    @contextmanager
    def repeat(self, number: int) -> Iterator[None]:
        """Set the number of an item's repeat, each of which has a reply of its own."""
        token = _repeat.set(number)
        try:
            yield
        finally:
            _repeat.reset(token)

    def today(self, real: date) -> date:
        """Return the day of the first recording, so that a prompt with a date plays tomorrow."""
        with self._lock:
            self._today = self._today or real
            return self._today

    def find(self, request: RecordedRequest) -> RecordedReply | None:
        if call := self._calls.get(request.key):
            return call.reply
        if self.records:
            return None
        raise ModelError(
            f"{self.path} has no recording of this request: "
            f"{nearest_change(request, self.tape.calls)}. Add --record to record it again."
        )

    def add(self, call: RecordedCall, window: RecordedWindow) -> None:
        with self._lock:
            if self._calls.setdefault(call.request.key, call) is call:
                self._added.calls.append(call)
                self._added.models[call.request.model] = window

    def close(self) -> None:
        """Save what is new, beside whatever another run has saved meanwhile."""
        if self._added.calls:
            added = replace(self._added, today=self._today)
            CassetteFile.read(self.path).merged(added).write(self.path)
            self._added = CassetteFile()


class _CassetteModel:
    def __init__(self, cassette: Cassette, name: str, settings: Settings) -> None:
        self.name = name
        self._cassette = cassette
        self._settings = settings
        self._lock = threading.Lock()
        self._real: Model | None = None

    @cached_property
    def window(self) -> RecordedWindow:
        """The model's window when it was recorded, which decides what a prompt holds."""
        recorded = self._cassette.tape.models
        if window := recorded.get(self.name):
            return window
        if not self._cassette.records:
            raise ModelError(
                f"{self._cassette.path} has no calls to the model {self.name}, only to: "
                f"{', '.join(recorded) or 'none'}. Choose that, or add --record."
            )
        return RecordedWindow(self._open().context_window, self._open().reply_tokens)

    @property
    def context_window(self) -> int:
        return self.window.context_window

    @property
    def reply_tokens(self) -> int:
        return self.window.reply_tokens

    def prepare(self) -> None:
        """Do nothing: a recorded reply needs no connection."""

    def today(self, real: date) -> date:
        return self._cassette.today(real)

    def stream(
        self,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec] = (),
        *,
        max_silence: float | None = None,
    ) -> Generator[Delta, None, None]:
        redact = self._settings.redact
        request = RecordedRequest.of(self.name, redact(list(messages)), list(tools), _repeat.get())
        if reply := self._cassette.find(request):
            yield from _deltas_of(reply)
            return
        deltas = []
        with closing(self._open().stream(messages, tools, max_silence=max_silence)) as stream:
            for delta in stream:
                deltas.append(delta)
                yield delta
        reply = redact(rewrite(_reply_of(deltas), well_formed))
        self._cassette.add(RecordedCall(request, reply), self.window)

    def close(self) -> None:
        if self._real:
            self._real.close()

    def _open(self) -> Model:
        with self._lock:
            self._real = self._real or open_model(self.name, self._settings)
            assert self._real, "offline is never recorded"
            return self._real


def _reply_of(deltas: Sequence[Delta]) -> RecordedReply:
    return RecordedReply(
        thought="".join(each.text for each in deltas if isinstance(each, Thought)),
        text="".join(each.text for each in deltas if isinstance(each, Text)),
        tool_calls=[each for each in deltas if isinstance(each, ToolCall)],
        notices=[each.text for each in deltas if isinstance(each, Notice)],
        usage=next((each for each in deltas if isinstance(each, Usage)), None),
        details=next(each for each in deltas if isinstance(each, ReplyDetails)),
    )


def _deltas_of(reply: RecordedReply) -> Iterator[Delta]:
    if reply.thought:
        yield Thought(reply.thought)
    if reply.text:
        yield Text(reply.text)
    yield from reply.tool_calls
    yield from map(Notice, reply.notices)
    if reply.usage:
        yield reply.usage
    yield replace(reply.details, replayed=True, cost=0.0)
