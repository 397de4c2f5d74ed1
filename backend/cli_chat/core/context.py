"""Context: key-value pairs that reach tools, and never the model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import FileError, NewerFormatError, UsageError
from cli_chat.core.files import read_text, set_aside, write_atomically
from cli_chat.core.secrets import MASK, names_a_secret
from cli_chat.core.workspace import Workspace

VERSION = 1
CLEAR = "clear"

_FILE = "context.json"
_KEY = r"\s*\w[\w.-]*\s*"


@dataclass(frozen=True, slots=True)
class _Stored:
    version: int
    values: dict[str, str]


def parse_context(text: str) -> dict[str, str]:
    """Read `k=v,k2=v2`. A comma that no `key=` follows is part of the value."""
    if not re.match(f"{_KEY}=", text):
        # The text is not repeated: it may be a secret whose key was forgotten.
        raise UsageError("Context must begin with a key and =. Write it as key=value,key2=value2.")
    pairs = (pair.partition("=") for pair in re.split(f",(?={_KEY}=)", text.rstrip(", ")))
    return {key.strip(): value.strip() for key, _, value in pairs}


def secret_values(context: Mapping[str, str]) -> list[str]:
    """Return the values to mask, each also as JSON spells it in a tool's result."""
    values = [value for key, value in context.items() if names_a_secret(key)]
    return values + [orjson.dumps(value).decode()[1:-1] for value in values]


def masked(context: Mapping[str, str]) -> dict[str, str]:
    return {key: MASK if names_a_secret(key) else value for key, value in context.items()}


def load_context(workspace: Workspace) -> dict[str, str]:
    path = workspace.data / _FILE
    if not path.exists():
        return {}
    try:
        data = parse_json(read_text(path), path)
        return convert_stored(data, _Stored, path, version=VERSION).values
    except NewerFormatError:
        raise
    except FileError as error:
        raise FileError(
            f"The stored context was damaged, and is set aside as {set_aside(path)}. "
            "Set it again with --set-context."
        ) from error


def update_context(workspace: Workspace, text: str) -> dict[str, str]:
    """Add pairs to the workspace's context, or empty it with `clear`. Returns all of it."""
    stored = load_context(workspace)
    values = {} if text.strip().lower() == CLEAR else stored | parse_context(text)
    content = orjson.dumps(_Stored(VERSION, values))
    write_atomically(workspace.folder() / _FILE, content, private=True)
    return values
