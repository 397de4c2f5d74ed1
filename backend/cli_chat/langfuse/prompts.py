"""A site's prompts in Langfuse, and their cache on disk."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson

from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import FileError, NewerFormatError, UsageError
from cli_chat.core.files import digest, write_atomically
from cli_chat.core.prompts import Prompt
from cli_chat.langfuse.connection import Connection, unless_missing

VERSION = 1

_LABEL = re.compile(r"[a-z0-9_.-]{1,36}")
_DEFAULT_LABEL = "production"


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

    def fetch(self, name: str, labels: list[str]) -> Prompt | None:
        """Fetch the prompt by the first of the labels that it has, and cache it."""
        reply = next(filter(None, (self._get(name, label) for label in labels)), None)
        prompt = _as_prompt(name, reply) if reply else None
        with suppress(OSError):  # a read-only workspace still chats
            content = orjson.dumps(CachedPrompt(VERSION, time.time(), prompt))
            write_atomically(self._path(name, labels), content)
        return prompt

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

    def publish(self, name: str, text: str, label: str) -> tuple[int, bool]:
        """The version that now has the label, and whether it is new."""
        current = self._get(name, label)
        if current and current.prompt == text:
            return current.version, False
        from cli_chat.langfuse import sdk

        config = current.config if current else None
        request = sdk.api.CreateTextPromptRequest(
            name=name,
            prompt=text,
            type=sdk.api.CreateTextPromptType("text"),
            labels=[label],
            config=config or {},
        )
        with self._connection.api() as api:
            version = api.prompts.create(request=request).version
        for path in self._config.folder("prompts").glob(f"{digest(name)}-*"):
            path.unlink(missing_ok=True)
        return version, True

    def _get(self, name: str, label: str) -> _RemotePrompt | None:
        path = f"v2/prompts/{quote(name, safe='')}"
        return unless_missing(lambda: self._connection.fetch(path, _RemotePrompt, label=label))

    def _path(self, name: str, labels: list[str]) -> Path:
        return self._config.folder("prompts") / f"{digest(name)}-{'+'.join(labels)}.json"


def _as_prompt(name: str, reply: _RemotePrompt) -> Prompt:
    if not isinstance(reply.prompt, str):
        raise UsageError(f"{name} is a chat prompt in Langfuse. Make it a text prompt.")
    return Prompt(name, reply.prompt, str(reply.version), origin=f"(Langfuse) {name}")
