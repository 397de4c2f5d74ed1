"""The functions of a skill's tools.py, as tools."""

import inspect
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_core import to_json

from cli_chat.bot.bridge import Loop, in_thread
from cli_chat.bot.tools.authoring import DECLARATION, Declaration
from cli_chat.bot.tools.base import Start, Tool
from cli_chat.bot.tools.parameters import Parameters
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.messages import ToolSpec
from cli_chat.site.code import load_module


class Functions:
    """Async ones share an event loop, so that a client made in one call serves the next."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: Loop | None = None

    def load(self, skill: str, path: Path, timeout: float) -> Generator[Event, None, list[Tool]]:
        """What cannot be loaded is a notice."""
        try:
            module = in_thread(load_module, path).result(timeout)
        except TimeoutError:
            yield Notice(f"{path} did not load in {timeout:g} s. Move slow work into a function.")
            return []
        except (CliChatError, OSError) as error:
            yield Notice(f"The tools of {skill} did not load. {describe(error)}")
            return []
        tools = []
        for name, function in _public_functions(module):
            try:
                tools.append(self._tool(skill, name, function, timeout))
            except Exception as error:  # type hints are code too
                yield Notice(
                    f"{path}: {name} is left out. Give its parameters types that JSON can "
                    f"carry, or begin its name with _. {describe(error).partition('. ')[0]}"
                )
        return tools

    def close(self) -> None:
        if self._loop:
            self._loop.close(patience=1)

    def _tool(self, skill: str, name: str, function: Callable[..., Any], timeout: float) -> Tool:
        declared: Declaration = getattr(function, DECLARATION, Declaration())
        parameters = Parameters.of(function)

        def bind(given: dict[str, Any]) -> Start:
            values = parameters.check(given)
            return lambda caller: self._start(function, parameters.bind(values, caller))

        return Tool(
            source=skill,
            spec=ToolSpec(name, inspect.getdoc(function) or "", parameters.schema),
            read_only=declared.read_only,
            timeout=declared.timeout or timeout,
            bind=bind,
        )

    def _start(self, function: Callable[..., Any], given: inspect.BoundArguments) -> Future[str]:
        def call() -> Any:
            return function(*given.args, **given.kwargs)

        async def call_async() -> str:
            result = call()
            if inspect.isasyncgen(result):
                return _as_text([each async for each in result])
            return _as_text(await result)

        own = inspect.unwrap(function)
        if not (inspect.iscoroutinefunction(own) or inspect.isasyncgenfunction(own)):
            return in_thread(lambda: _as_text(call()))
        with self._lock:
            self._loop = self._loop or Loop()
        return self._loop.start(call_async())


def _public_functions(module: ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Those that the file defines. One that it imports counts only if `tool` has marked it."""
    for name, value in list(vars(module).items()):
        if callable(value) and not name.startswith("_"):
            function = inspect.unwrap(value)
            is_own = inspect.isfunction(function) and function.__module__ == module.__name__
            if is_own or isinstance(getattr(value, DECLARATION, None), Declaration):
                yield name, value


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    return to_json(result, fallback=_plainer).decode()


def _plainer(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)
