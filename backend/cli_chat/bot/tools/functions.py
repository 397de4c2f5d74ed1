"""The functions of a skill's tools.py, as tools."""

import inspect
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from cli_chat.bot.bridge import Loop, in_thread
from cli_chat.bot.tools.authoring import DECLARATION, Declaration, ToolContext
from cli_chat.bot.tools.base import Caller, Start, Tool, ToolError
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.messages import ToolSpec
from cli_chat.site.code import load_module

_NO_PARAMETER_OF_ITS_OWN = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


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
                    f"carry, or begin its name with _. {describe(error)}"
                )
        return tools

    def close(self) -> None:
        if self._loop:
            self._loop.close(patience=1)

    def _tool(self, skill: str, name: str, function: Callable[..., Any], timeout: float) -> Tool:
        declared: Declaration = getattr(function, DECLARATION, Declaration())
        parameters = _Parameters.of(function)

        def bind(given: dict[str, Any]) -> Start:
            values = parameters.check(given)
            return lambda caller: self._start(function, parameters.bind(values, caller))

        return Tool(
            source=skill,
            spec=ToolSpec(name, inspect.getdoc(function) or "", parameters.schema()),
            read_only=declared.read_only,
            timeout=declared.timeout or timeout,
            bind=bind,
        )

    def _start(self, function: Callable[..., Any], given: inspect.BoundArguments) -> Future[str]:
        def call() -> Any:
            return function(*given.args, **given.kwargs)

        async def call_async() -> str:
            return _as_text(await call())

        if not inspect.iscoroutinefunction(inspect.unwrap(function)):
            return in_thread(lambda: _as_text(call()))
        with self._lock:
            self._loop = self._loop or Loop()
        return self._loop.start(call_async())


@dataclass(frozen=True)
class _Parameters:
    signature: inspect.Signature
    for_model: type[msgspec.Struct]
    for_context: list[str]

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "_Parameters":
        signature = inspect.signature(function)
        hints = get_type_hints(function, include_extras=True)
        fields, for_context = [], []
        for name, parameter in signature.parameters.items():
            hint = hints.get(name, Any)
            if _takes_context(name, hint):
                for_context.append(name)
            elif parameter.kind not in _NO_PARAMETER_OF_ITS_OWN:
                fields.append((name, hint, _field(parameter.default)))
        struct = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        return cls(signature, struct, for_context)

    def schema(self) -> dict[str, Any]:
        """Providers want an object at the top, where msgspec puts a reference to one."""
        whole = msgspec.json.schema(self.for_model)
        definitions = whole["$defs"]
        schema: dict[str, Any] = definitions.pop(whole["$ref"].rpartition("/")[2])
        del schema["title"]
        return schema | ({"$defs": definitions} if definitions else {})

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        try:
            return msgspec.structs.asdict(msgspec.convert(given, self.for_model, strict=False))
        except msgspec.ValidationError as error:
            raise ToolError(f"The arguments are wrong: {str(error).replace('$.', '')}.") from error

    def bind(self, values: dict[str, Any], caller: Caller) -> inspect.BoundArguments:
        bound = self.signature.bind_partial()
        bound.arguments.update(values, **dict.fromkeys(self.for_context, ToolContext(caller)))
        bound.apply_defaults()
        return bound


def _public_functions(module: ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Those that the file defines. One that it imports counts only if `tool` has marked it."""
    for name, value in list(vars(module).items()):
        if callable(value) and not name.startswith("_"):
            function = inspect.unwrap(value)
            is_own = inspect.isfunction(function) and function.__module__ == module.__name__
            if is_own or isinstance(getattr(value, DECLARATION, None), Declaration):
                yield name, value


def _takes_context(name: str, hint: Any) -> bool:
    is_mapping = (get_origin(hint) or hint) in (Any, dict, Mapping)
    return ToolContext in (hint, *get_args(hint)) or (name == "context" and is_mapping)


def _field(default: Any) -> Any:
    if default is inspect.Parameter.empty:
        return msgspec.field()
    if isinstance(default, list | dict | set):
        return msgspec.field(default_factory=lambda: default)
    return msgspec.field(default=default)


def _as_text(result: object) -> str:
    return result if isinstance(result, str) else msgspec.json.encode(result, enc_hook=str).decode()
