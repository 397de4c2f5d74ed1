"""The process of one scheduled sync. It writes the lines for the server's log."""

import os
import sys
import threading
from collections.abc import Iterator

from cli_chat.app.sites import index_site, sync_site
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.events import Notice
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, some_of

MAX_NOTICES = 10


def _sync(name: str, environment: str | None = None) -> Iterator[str]:
    try:
        settings = Settings.load(environment)
        report = sync_site(settings.workspace, name)
    except (CliChatError, OSError) as error:
        yield f"{name} was not synced. {describe(error)} (cli-site sync {name})"
        return
    yield f"Synced {name}: {report.totals}."
    if report.unsettled:
        yield f"{name}: Your edits conflict with the source. To settle them: cli-site check {name}"
    if report.unreached:
        yield f"{name}: Not read this time, and kept as they were: {some_of(report.unreached)}"
    yield from (f"{name}: {notice}" for notice in report.notices[:MAX_NOTICES])
    try:
        events = index_site(settings, name)
        yield from (f"{name}: {event.text}" for event in events if isinstance(event, Notice))
    except (CliChatError, OSError) as error:
        yield f"{name}: The pages are saved, but not indexed. {describe(error)}"


def _end_with_the_server() -> None:
    """Exit when standard input closes, as it does even if the server is killed."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    for line in _sync(*sys.argv[1:]):
        sys.stdout.write(f"{' '.join(printable(line).split())}\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
