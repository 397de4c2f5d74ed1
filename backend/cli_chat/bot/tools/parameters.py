"""A function's signature, as a schema for the model and a check of its arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from cli_chat.bot.tools.authoring import ToolContext
from cli_chat.bot.tools.base import Caller, ToolError

_NO_PARAMETER_OF_ITS_OWN = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
_RULES = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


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
    """A title only repeats the name, and takes room in the model's window."""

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
