"""The functions of a skill's tools.py, as tools."""

import inspect
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from cli_chat.bot.bridge import Loop, in_thread
from cli_chat.bot.tools.base import (
    DECLARATION,
    Caller,
    Start,
    Tool,
    ToolContext,
    ToolDeclaration,
    ToolError,
)
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.messages import ToolSpec
from cli_chat.site.code import load_module

_NO_PARAMETER_OF_ITS_OWN = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_RULES = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Functions:
    """Loads and runs Python tools. Async ones share a loop, so their clients can be reused."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: Loop | None = None

    def load(self, skill: str, path: Path, timeout: float) -> Generator[Event, None, list[Tool]]:
        """Return the file's tools, and yield a notice for each that cannot be loaded."""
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
        declared: ToolDeclaration = getattr(function, DECLARATION, ToolDeclaration())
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
    """Yield the functions that the file defines, and imported ones that `tool` marks."""
    for name, value in list(vars(module).items()):
        if callable(value) and not name.startswith("_"):
            function = inspect.unwrap(value)
            is_own = inspect.isfunction(function) and function.__module__ == module.__name__
            if is_own or isinstance(getattr(value, DECLARATION, None), ToolDeclaration):
                yield name, value


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    return to_json(result, fallback=_plainer).decode()


def _plainer(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


@dataclass(frozen=True)
class Parameters:
    signature: inspect.Signature
    for_model: type[BaseModel]
    for_context: list[str]
    schema: dict[str, Any]

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(function: Callable[..., Any]) -> "Parameters":
        signature = inspect.signature(function)
        hints = get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {}
        for_context = []
        for name, parameter in signature.parameters.items():
            hint = hints.get(name, Any)
            if _takes_context(name, hint):
                for_context.append(name)
            elif parameter.kind not in _NO_PARAMETER_OF_ITS_OWN:
                # Under another name, since a model keeps some for itself, such as `json`.
                fields[f"given_{name}"] = _field(parameter, hint)
        model = create_model("Arguments", __config__=_RULES, **fields)
        schema = model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        return Parameters(signature, model, for_context, schema)

    def check(self, given: dict[str, Any]) -> dict[str, Any]:
        try:
            checked = self.for_model.model_validate(given)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"The arguments are wrong. {'; '.join(faults)}.") from error
        return {name.removeprefix("given_"): value for name, value in checked}

    def bind(self, values: dict[str, Any], caller: Caller) -> inspect.BoundArguments:
        bound = self.signature.bind_partial()
        bound.arguments.update(values, **dict.fromkeys(self.for_context, ToolContext(caller)))
        bound.apply_defaults()
        return bound


class _Untitled(GenerateJsonSchema):
    """Makes schemas without titles, which only repeat the names and cost tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _takes_context(name: str, hint: Any) -> bool:
    is_mapping = (get_origin(hint) or hint) in (Any, dict, Mapping)
    return ToolContext in (hint, *get_args(hint)) or (name == "context" and is_mapping)


def _field(parameter: inspect.Parameter, hint: Any) -> tuple[object, object]:
    notes = [each for each in getattr(hint, "__metadata__", ()) if isinstance(each, str)]
    described: dict[str, Any] = {"description": " ".join(notes)} if notes else {}
    if parameter.default is None:  # `limit: int = None` is common, and a model will send null
        hint = hint | None
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, Field(alias=parameter.name, **described)], default
