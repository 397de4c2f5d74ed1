"""Sync sites on a schedule, while they are served.

Each sync runs in a process of its own, so that a crawl takes no time or memory from the answers.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from subprocess import PIPE, Popen

from cli_chat.core.errors import CliChatError, UsageError, describe
from cli_chat.core.text import some_of
from cli_chat.core.workspace import Workspace
from cli_chat.crawl.manifest import read_manifest
from cli_chat.site.catalog import find_site

Log = Callable[[str], None]

_WORKER = (sys.executable, "-P", "-X", "utf8", "-m", "cli_chat.app.sync_worker")
# A wait does not count the time that the machine sleeps, so the clock is read again this often.
_MAX_WAIT_SECONDS = 60
_NEVER = datetime.fromtimestamp(0, UTC)


@contextmanager
def syncing(
    workspace: Workspace, names: Sequence[str], every: timedelta, environment: str | None, log: Log
) -> Iterator[None]:
    """Sync the sites in the background, one at a time, until the block ends."""
    sourced = [name for name in names if read_manifest(find_site(workspace, name))]
    if not sourced:
        raise UsageError(
            f"There is no source to sync {some_of(list(names))} from. Leave out --sync-every, "
            f"or name one: cli-site sync {names[0]} --from URL_OR_FOLDER"
        )
    if others := [name for name in names if name not in sourced]:
        log(f"Not synced, for lack of a source: {some_of(others)}")
    schedule = _Schedule(workspace, sourced, every, environment, log)
    thread = threading.Thread(target=schedule.run, name="sync", daemon=True)
    thread.start()
    try:
        yield
    finally:
        schedule.stop()
        thread.join()


class _Schedule:
    def __init__(
        self,
        workspace: Workspace,
        names: list[str],
        every: timedelta,
        environment: str | None,
        log: Log,
    ) -> None:
        self._workspace = workspace
        self._every = every
        self._environment = environment
        self._log = log
        self._last = dict.fromkeys(names, _NEVER)
        """When each site was last synced, or that was last tried."""
        self._stopping = threading.Event()
        self._starting = threading.Lock()
        self._process: Popen[str] | None = None

    def run(self) -> None:
        while not self._stopping.is_set():
            name = min(self._last, key=self._last.__getitem__)
            wait = self._every - (datetime.now(UTC) - self._last[name])
            if wait > timedelta():
                self._stopping.wait(min(wait.total_seconds(), _MAX_WAIT_SECONDS))
            elif (synced := self._synced_at(name)) > self._last[name]:
                self._last[name] = synced  # by hand, by another server or before a restart
            else:
                try:
                    self._sync(name)
                except OSError as error:
                    self._log(f"{name} was not synced. {describe(error)}")
                self._last[name] = datetime.now(UTC)

    def stop(self) -> None:
        """End a sync that is under way. The next one completes it."""
        with self._starting:
            self._stopping.set()
            if self._process:
                self._process.kill()

    def _synced_at(self, name: str) -> datetime:
        with suppress(CliChatError, OSError, ValueError):  # the sync will say what is wrong
            if manifest := read_manifest(find_site(self._workspace, name)):
                synced = datetime.fromisoformat(manifest.synced_at).astimezone(UTC)
                if synced <= datetime.now(UTC):  # else another machine's clock is wrong
                    return synced
        return _NEVER

    def _sync(self, name: str) -> None:
        command = [*_WORKER, name, *filter(None, [self._environment])]
        with self._starting:
            if self._stopping.is_set():
                return
            # In a session of its own, so that Ctrl-C reaches only the server.
            process = self._process = Popen(
                command, stdin=PIPE, stdout=PIPE, encoding="utf-8", start_new_session=True
            )
        with process:
            for line in process.stdout or ():
                self._log(line.rstrip("\n"))
            if process.wait() and not self._stopping.is_set():
                self._log(f"The sync of {name} broke off. Try it: cli-site sync {name}")
