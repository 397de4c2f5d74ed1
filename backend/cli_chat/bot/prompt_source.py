"""Where the built-in bot's prompts come from: the site's files, or Langfuse."""

import threading
import time
from collections.abc import Generator
from typing import TYPE_CHECKING

from msgspec import Struct

from cli_chat.core.errors import LangfuseError, UsageError, suggest
from cli_chat.core.events import Event, FilesRead, Notice
from cli_chat.core.prompts import Prompt
from cli_chat.core.settings import Settings
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.langfuse import Langfuse
    from cli_chat.langfuse.prompts import CachedPrompt, Prompts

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


class _Outage(Struct, frozen=True):
    """A failed fetch. It is remembered, so that not every turn waits for the same timeout."""

    cause: str
    until: float


class PromptSource:
    """Supplies the bot's prompts. It is safe to share among threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._opening, self._fetching = threading.Lock(), threading.Lock()
        self._langfuse: Langfuse | None = None
        self._copies: dict[str, CachedPrompt] = {}
        self._outage: _Outage | None = None

    def get(
        self, site: Site, name: str, *, is_served: bool = False
    ) -> Generator[Event, None, Prompt]:
        """Return a prompt. A served visitor's turn never fails because of Langfuse."""
        prompt = None
        if uses_langfuse(self._settings):
            prompt = yield from self._from_langfuse(site, name, is_served)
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

    @property
    def _prompts(self) -> "Prompts":
        from cli_chat.langfuse import connect

        with self._opening:
            self._langfuse = self._langfuse or connect(self._settings)
        return self._langfuse.prompts

    @property
    def _fresh_seconds(self) -> float:
        return self._settings.number("CLI_CHAT_PROMPT_TTL", _FRESH_SECONDS)

    def _from_langfuse(
        self, site: Site, name: str, is_served: bool
    ) -> Generator[Event, None, Prompt | None]:
        """Return Langfuse's prompt, or None if the local file must serve."""
        from cli_chat.langfuse.prompts import remote_name

        remote, labels = remote_name(site.name, name), self._prompts.labels()
        copy = self._copy(remote)
        if self._is_due(copy):
            if is_served and (copy or self._outage):
                self._refresh_in_background(remote)
            else:
                with self._fetching:
                    self._refresh(remote, is_served)
                copy = self._copy(remote)
        prompt = copy.prompt if copy else None
        if (outage := self._outage) and not self._is_fresh(copy):
            served = f"cached copy (version {prompt.version})" if prompt else "local file"
            yield Notice(f"The {served} of the prompt {name} served. {outage.cause}")
        elif prompt is None:
            yield Notice(
                f"Langfuse has no prompt {remote} with the label {' or '.join(labels)}, so the "
                f"local file served. Add it with: cli-site prompts push {site.name} "
                f"--label {labels[0]}"
            )
        return prompt

    def _copy(self, remote: str) -> "CachedPrompt | None":
        """Return the newer of the copy on disk, which processes share, and this one's own."""
        copies = self._prompts.copy(remote, self._prompts.labels()), self._copies.get(remote)
        return max(filter(None, copies), key=lambda copy: copy.fetched_at, default=None)

    def _is_fresh(self, copy: "CachedPrompt | None") -> bool:
        return copy is not None and copy.is_younger_than(self._fresh_seconds)

    def _is_due(self, copy: "CachedPrompt | None") -> bool:
        outage = self._outage
        return not self._is_fresh(copy) and (outage is None or time.monotonic() >= outage.until)

    def _refresh(self, remote: str, is_served: bool) -> None:
        from cli_chat.langfuse.config import WrongKeysError

        if not self._is_due(self._copy(remote)):  # another thread has just asked
            return
        try:
            self._copies[remote] = self._prompts.fetch(remote, self._prompts.labels())
            self._outage = None
        except (LangfuseError, UsageError) as error:
            # A command should stop at a mistake. For a server, a 403 may be only a firewall's.
            if isinstance(error, WrongKeysError | UsageError) and not is_served:
                raise
            self._outage = _Outage(str(error), time.monotonic() + self._fresh_seconds)

    def _refresh_in_background(self, remote: str) -> None:
        def refresh() -> None:
            try:
                self._refresh(remote, is_served=True)
            finally:
                self._fetching.release()

        if self._fetching.acquire(blocking=False):
            threading.Thread(target=refresh, daemon=True).start()
