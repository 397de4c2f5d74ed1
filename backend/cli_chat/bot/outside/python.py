"""`python:package.module:name`: a function in this process, as a bot."""

import asyncio
import importlib
import inspect
import queue
import sys
import sysconfig
import threading
import traceback
from collections.abc import AsyncIterable, Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import msgspec
import orjson

from cli_chat.bot.base import Bot, Events, Request
from cli_chat.bot.bridge import Loop
from cli_chat.core.errors import BotError, UsageError, describe, suggest
from cli_chat.core.events import Classified, Event, Finished, StageStarted, Text, Unanswered
from cli_chat.core.secrets import rewrite
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed
from cli_chat.site.code import describe_failure, load_module

_SECONDS_TO_CLEAN_UP = 2
_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_NOT_THE_USERS = (*_LIBRARIES, str(Path(__file__).parents[2]), "<")
_path_lock = threading.Lock()


class _HistoryMessage(dict[str, str]):
    """An earlier message: a dict, as providers' SDKs take it, that also reads like a `Message`."""

    @property
    def role(self) -> str:
        return self["role"]

    @property
    def content(self) -> str:
        return self["content"]


class PythonBot(Bot):
    def __init__(self, address: str, settings: Settings) -> None:
        self._address = Address.parse(address)
        self._name = f"{self._address.module}:{self._address.name}"
        self._settings = settings
        self._lock = threading.Lock()
        self._loop: Loop | None = None

    def respond(self, request: Request) -> Events:
        """Return the turn's events. A function that is missing raises before the turn begins."""
        call = self._bind(request)
        return self._classify(call) if request.classify_only else self._answer(call)

    def prepare(self, request: Request) -> Events:
        self._bind(request)
        yield from ()

    def close(self) -> None:
        if self._loop:
            self._loop.close(_SECONDS_TO_CLEAN_UP)

    def _bind(self, request: Request) -> partial[object]:
        function = self._address.find([request.site.folder, self._settings.workspace.root])
        offered = {
            "history": [
                _HistoryMessage(role=each.role, content=each.content) for each in request.history
            ],
            "session_id": request.session_id,
            "site": request.site.name,
            "context": dict(request.context),
            "env": dict(self._settings.variables),
        }
        try:
            given = _arguments(inspect.signature(function), request.message, offered)
        except (TypeError, ValueError) as error:
            raise BotError(
                f"{self._name} cannot be called with a message and a history: {error}. "
                f"Define it as (message), adding any of: {', '.join(offered)}."
            ) from error
        return partial(function, *given.args, **given.kwargs)

    def _answer(self, call: partial[object]) -> Events:
        yield StageStarted("answer")
        said_something = False
        with closing(self._pieces(call)) as pieces:
            for event in self._events(pieces):
                if isinstance(event, Unanswered) or (isinstance(event, Text) and event.text):
                    said_something = True
                yield event
        if not said_something:
            raise BotError(f"{self._name} gave no text. Return the answer, or yield its pieces.")

    def _classify(self, call: partial[object]) -> Events:
        """Yield the function's intent and skills. One that does not yield is not called."""
        if not _yields(call.func):
            return
        yield StageStarted("classify")
        with closing(self._pieces(call)) as pieces:
            for event in self._events(pieces):
                if not isinstance(event, Text):
                    yield event
                if isinstance(event, Classified):
                    return

    def _pieces(self, call: Callable[[], object]) -> Generator[object, None, None]:
        try:
            result = call()
            if inspect.isawaitable(result):
                result = self._shared_loop().run(result)
            if isinstance(result, AsyncIterable):
                yield from _pull(result, self._shared_loop())
            elif isinstance(result, Iterator):
                yield from result
            else:
                yield result
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise BotError(f"{self._name} failed. {where_it_failed(error)}.") from error

    def _shared_loop(self) -> Loop:
        """Return the one event loop of all turns, to which async clients are bound."""
        with self._lock:
            self._loop = self._loop or Loop()
            return self._loop

    def _events(self, pieces: Iterator[object]) -> Iterator[Event]:
        """Turn what the function yields into events. None, a chunk without text, is skipped."""
        return (self._as_event(piece) for piece in pieces if piece is not None)

    def _as_event(self, piece: object) -> Event:
        if isinstance(piece, str):
            return Text(piece)
        kind = type(piece)
        if not isinstance(piece, Event) or isinstance(piece, Finished):
            raise BotError(
                f"{self._name} gave a {kind.__name__}. "
                "Return text, or yield text and the events of cli_chat.events."
            )
        try:
            # Through JSON and back, so that what we store can be read again.
            stored = orjson.dumps(rewrite(piece, well_formed), option=orjson.OPT_SERIALIZE_NUMPY)
            return msgspec.json.decode(stored, type=type(piece))
        except (TypeError, msgspec.ValidationError) as error:
            problem = str(error).replace("$.", "")
            raise BotError(
                f"{self._name} gave a faulty {kind.__name__}: {problem}. Correct it."
            ) from error


def _arguments(
    signature: inspect.Signature, message: str, offered: Mapping[str, object]
) -> inspect.BoundArguments:
    """Bind the function's parameters: the message first, then the history or what they name."""
    by_place = [each for each in signature.parameters.values() if each.kind < each.KEYWORD_ONLY]
    named = {name: offered[name] for name in list(signature.parameters)[1:] if name in offered}
    second = by_place[1].name if len(by_place) > 1 else None
    if second in named:
        return signature.bind(message, named.pop(second), **named)
    if second or any(each.kind is each.VAR_POSITIONAL for each in by_place):
        return signature.bind(message, offered["history"], **named)
    return signature.bind(message, **named)


def _pull(stream: AsyncIterable[object], loop: Loop) -> Iterator[object]:
    """Iterate an async stream in one task, since timeouts and task groups belong to their task."""
    pieces: queue.SimpleQueue[tuple[object, Future[None]] | None] = queue.SimpleQueue()

    async def run() -> None:
        try:
            async for piece in stream:
                read: Future[None] = Future()
                pieces.put((piece, read))
                await asyncio.wrap_future(read)  # go no further than the reader asks
        finally:
            if inspect.isasyncgen(stream):
                await stream.aclose()

    running = loop.start(run())
    running.add_done_callback(lambda _: pieces.put(None))
    try:
        for piece, read in iter(pieces.get, None):
            yield piece
            with suppress(InvalidStateError):  # the stream was cancelled meanwhile
                read.set_result(None)
        running.result()
    finally:
        running.cancel()


def _yields(function: Any) -> bool:
    forms = (function, inspect.unwrap(function), type(function).__call__)
    return any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in forms)


@dataclass(frozen=True, slots=True)
class Address:
    module: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        module, _, name = (part.strip() for part in text.partition(":"))
        dotted = module.removesuffix(".py").replace("/", ".").strip(".")
        if not (dotted and name) or ":" in name:
            raise UsageError(f"python:{text} names no function. Write python:package.module:name.")
        if dotted != module or ".." in dotted:
            raise UsageError(f"python:{text} names a file, not a module. {_remedy(dotted, name)}")
        return cls(module, name)

    def find(self, folders: Sequence[Path]) -> Callable[..., Any]:
        """Find the function in the folders, in order, and then among the installed packages."""
        found: Any = self._import(folders)
        for part in self.name.split("."):
            if not hasattr(found, part):
                names = [name for name, each in _members(found).items() if callable(each)]
                raise BotError(f"{self.module} has no {self.name}. {suggest(part, names)}")
            found = getattr(found, part)
        if isinstance(found, type) or not callable(found):
            what = "a class" if isinstance(found, type) else f"of type {type(found).__name__}"
            raise BotError(
                f"{self.module}:{self.name} is {what}. Name a function of (message, history), "
                "or an object's method as object.method."
            )
        return found  # type: ignore[no-any-return]

    def _import(self, folders: Sequence[Path]) -> ModuleType:
        _make_importable(folders)
        for folder in folders:
            # A lone file is run again when it is edited, and two sites may each have a bot.py.
            if "." not in self.module and (path := folder / f"{self.module}.py").is_file():
                return load_module(path)
        try:
            module = importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            if missing and f"{self.module}.".startswith(f"{missing}."):
                raise BotError(
                    f"There is no module {self.module} in the site's folder, in {folders[-1]} or "
                    "among the installed packages. Correct the name, or install it."
                ) from None
            raise BotError(
                f"{self.module} cannot be imported. {where_it_failed(error)}. Correct it."
            ) from error
        self._refuse_namesake(module, folders)
        return module

    def _refuse_namesake(self, module: ModuleType, folders: Sequence[Path]) -> None:
        """Raise if another site's package of this name is loaded: it would answer instead."""
        files = (folder / f"{self.module.replace('.', '/')}.py" for folder in folders)
        meant = next(filter(Path.is_file, files), None)
        if meant and module.__file__ and not meant.samefile(module.__file__):
            raise BotError(f"{meant} is hidden by {module.__file__}. Rename one of the packages.")


def where_it_failed(error: BaseException) -> str:
    """Describe the error, with the last line of the user's own code that ran."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        files.append(error.filename)
    own = [file for file in files if not file.startswith(_NOT_THE_USERS)]
    return (describe_failure(error, Path(own[-1])) if own else describe(error)).rstrip(".")


def _make_importable(folders: Sequence[Path]) -> None:
    with _path_lock:
        if new := [str(folder) for folder in folders if str(folder) not in sys.path]:
            sys.path[:0] = new


def _members(holder: object) -> dict[str, object]:
    names = (name for name in dir(holder) if not name.startswith("_"))
    return {name: getattr(holder, name, None) for name in names}


def _remedy(dotted: str, name: str) -> str:
    return f"Write python:{dotted}:{name}, counting from the workspace or the site's folder."
