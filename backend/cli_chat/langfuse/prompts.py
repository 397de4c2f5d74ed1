"""A site's prompts in Langfuse, and their cache on disk."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import orjson

from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import FileError, LangfuseError, NewerFormatError, UsageError
from cli_chat.core.files import digest, write_atomically
from cli_chat.core.prompts import Prompt
from cli_chat.langfuse.connection import Connection, unless_missing

VERSION = 1

PublishOutcome = Literal["pushed", "labelled", "unchanged"]

_LABEL = re.compile(r"[a-z0-9_.-]{1,36}")
_DEFAULT_LABEL = "production"
_INCLUDE = re.compile(r"@@@langfusePrompt:name=([^|@]+)\|(label|version)=([^|@]+)@@@")
_VERSIONS_SEARCHED = 20


@dataclass(frozen=True, slots=True)
class CachedPrompt:
    """A fetched prompt on disk. With no `prompt`, it records that Langfuse has none."""

    version: int
    fetched_at: float
    prompt: Prompt | None

    def is_younger_than(self, seconds: float) -> bool:
        return 0 <= time.time() - self.fetched_at < seconds


@dataclass(frozen=True, slots=True)
class _RemotePrompt:
    version: int
    prompt: Any
    config: Any = None


def remote_name(site_name: str, name: str) -> str:
    """Return a prompt's name in Langfuse. It has no slash: some proxies refuse `%2F`."""
    return f"{site_name}-{name}"


class Prompts:
    """Reads and publishes prompts, by their `remote_name`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._config = connection.config

    def labels(self, chosen: str | None = None) -> list[str]:
        """Return the label that is chosen or set; else the environment's, then `production`."""
        settings = self._config.settings
        if not (label := chosen or settings.get("CLI_CHAT_PROMPT_LABEL")):
            return list(dict.fromkeys([settings.environment, _DEFAULT_LABEL]))
        if not _LABEL.fullmatch(label):
            raise UsageError(
                f"{label[:60]!r} cannot be a prompt's label. "
                "Use up to 36 lower-case letters, digits and . _ -"
            )
        return [label]

    def fetch(self, name: str, labels: list[str]) -> CachedPrompt:
        """Fetch the prompt by the first of the labels that it has, and cache it."""
        reply = next(filter(None, (self._get(name, label=label) for label in labels)), None)
        copy = CachedPrompt(VERSION, time.time(), _as_prompt(name, reply) if reply else None)
        with suppress(OSError):  # a read-only workspace still chats
            write_atomically(self._path(name, labels), orjson.dumps(copy))
        return copy

    def copy(self, name: str, labels: list[str]) -> CachedPrompt | None:
        """Return the cached copy, or None if it is missing or damaged."""
        try:
            path = self._path(name, labels)
            return convert_stored(
                parse_json(path.read_bytes(), path), CachedPrompt, path, version=VERSION
            )
        except NewerFormatError:
            raise
        except (FileError, OSError):
            return None

    def publish(self, name: str, text: str, label: str) -> tuple[int, PublishOutcome]:
        """Put the label on a version with this text, new if need be, and return its number."""
        current = self._get(name, label=label, resolve="false")
        if current and text == current.prompt:
            return current.version, "unchanged"
        latest = self._get(name, label="latest", resolve="false")
        if base := current or latest:
            text = self._with_includes(name, text, base, required=base is current)
        if current and text == current.prompt:
            return current.version, "unchanged"
        from cli_chat.langfuse import sdk

        same = self._version_with(name, text, latest) if latest else None
        with self._connection.api() as api:
            if same:
                made = api.prompt_version.update(quote(name, safe=""), same, new_labels=[label])
            else:
                request = sdk.api.CreateTextPromptRequest(
                    name=name,
                    prompt=text,
                    type=sdk.api.CreateTextPromptType("text"),
                    labels=[label],
                    config=(base and base.config) or {},
                )
                made = api.prompts.create(request=request)
        for path in self._config.folder("prompts").glob(f"{digest(name)}-*"):
            path.unlink(missing_ok=True)
        return made.version, "labelled" if same else "pushed"

    def _version_with(self, name: str, text: str, latest: _RemotePrompt) -> int | None:
        """Return the newest of the recent versions that has this text."""
        numbers = range(latest.version - 1, 0, -1)[:_VERSIONS_SEARCHED]
        earlier = (self._get(name, version=str(number), resolve="false") for number in numbers)
        versions = filter(None, chain([latest], earlier))
        return next((each.version for each in versions if each.prompt == text), None)

    def _with_includes(self, name: str, text: str, base: _RemotePrompt, *, required: bool) -> str:
        """Put back the references to other prompts, which were pulled as those prompts' text."""
        for tag in _INCLUDE.finditer(base.prompt if isinstance(base.prompt, str) else ""):
            part = self._get(tag[1], **{tag[2]: tag[3]})
            included = str(part.prompt).replace("\r\n", "\n") if part else ""
            if included and included in text:
                text = text.replace(included, tag[0], 1)
            elif required and tag[0] not in text:
                raise LangfuseError(
                    f"In Langfuse, {name} includes the prompt {tag[1]}, whose text your file "
                    "lacks. Change that part in Langfuse, and pull before you edit."
                )
        return text

    def _get(self, name: str, /, **query: str) -> _RemotePrompt | None:
        path = f"v2/prompts/{quote(name, safe='')}"
        return unless_missing(lambda: self._connection.fetch(path, _RemotePrompt, **query))

    def _path(self, name: str, labels: list[str]) -> Path:
        return self._config.folder("prompts") / f"{digest(name)}-{'+'.join(labels)}.json"


def _as_prompt(name: str, reply: _RemotePrompt) -> Prompt:
    if not isinstance(reply.prompt, str):
        raise UsageError(f"{name} is a chat prompt in Langfuse. Make it a text prompt.")
    return Prompt(name, reply.prompt, str(reply.version), origin=f"(Langfuse) {name}")
