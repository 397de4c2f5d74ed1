"""Where the built-in bot's prompts come from: the site's files, or Langfuse."""

import threading
import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cli_chat.core.errors import LangfuseError, UsageError, suggest
from cli_chat.core.events import Event, FilesRead, Notice
from cli_chat.core.prompts import Prompt
from cli_chat.core.settings import Settings
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.langfuse import Langfuse

_SOURCES = ("local", "langfuse")
_FRESH_SECONDS = 60


def uses_langfuse(settings: Settings) -> bool:
    """True if IX_PROMPT_SOURCE says so; by default, in staging and production with keys."""
    if source := settings.get("IX_PROMPT_SOURCE"):
        if source.lower() not in _SOURCES:
            raise UsageError(f"IX_PROMPT_SOURCE cannot be {source!r}. {suggest(source, _SOURCES)}")
        return source.lower() == "langfuse"
    if settings.environment not in ("staging", "production"):
        return False
    from cli_chat.langfuse import has_keys

    return has_keys(settings)


@dataclass(frozen=True, slots=True)
class _Outage:
    """Remembered for a while, so that not every turn waits for the same timeout."""

    cause: str
    until: float


class PromptSource:
    """Supplies the bot's prompts. It is safe to share among threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._langfuse: Langfuse | None = None
        self._outage: _Outage | None = None

    def get(self, site: Site, name: str) -> Generator[Event, None, Prompt]:
        prompt = None
        if uses_langfuse(self._settings):
            with self._lock:
                prompt, notice = self._from_langfuse(site, name)
            if notice:
                yield Notice(notice)
        prompt = prompt or site.prompt(name)
        read = {prompt.origin: prompt.version}
        if name == "classify":
            yield from (FilesRead(read, "intent"), FilesRead(read, "skills"))
        else:
            yield FilesRead(read)
        return prompt

    def close(self) -> None:
        if self._langfuse:
            self._langfuse.close()

    def _from_langfuse(self, site: Site, name: str) -> tuple[Prompt | None, str | None]:
        """The prompt, unless the local file must serve; and what the user should know."""
        from cli_chat.langfuse import connect
        from cli_chat.langfuse.config import WrongKeysError
        from cli_chat.langfuse.prompts import remote_name

        self._langfuse = self._langfuse or connect(self._settings)
        prompts, remote = self._langfuse.prompts, remote_name(site.name, name)
        labels = prompts.labels()
        copy = prompts.copy(remote, labels)
        prompt = copy.prompt if copy else None
        fresh_seconds = self._settings.number("CLI_CHAT_PROMPT_TTL", _FRESH_SECONDS)
        if not (copy and copy.is_younger_than(fresh_seconds)):
            if self._outage is None or time.monotonic() >= self._outage.until:
                try:
                    prompt, self._outage = prompts.fetch(remote, labels), None
                except WrongKeysError:
                    raise
                except LangfuseError as error:
                    self._outage = _Outage(str(error), time.monotonic() + fresh_seconds)
            if self._outage:
                served = f"cached copy (version {prompt.version})" if prompt else "local file"
                return prompt, f"The {served} of the prompt {name} served. {self._outage.cause}"
        if prompt is None:
            return None, (
                f"Langfuse has no prompt {remote} with the label {' or '.join(labels)}, so the "
                f"local file served. Add it with: cli-site prompts push {site.name} "
                f"--label {labels[0]}"
            )
        return prompt, None
