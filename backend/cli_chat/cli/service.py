"""Opening the chatbot service for a command."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cli_chat.app.selection import SelectedSession
from cli_chat.app.session_files import SessionFiles
from cli_chat.chat.logs import SafeFormatter, logging_through
from cli_chat.chat.service import Service
from cli_chat.cli.output import say
from cli_chat.cli.plugin_output import redirect_plugin_output
from cli_chat.core.errors import UsageError
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.models import open_model

if TYPE_CHECKING:
    from cli_chat.models.cassette import Cassette


@contextmanager
def open_service(
    workspace: Workspace,
    environment: str | None,
    selected: SelectedSession | None = None,
    *,
    debug: bool = False,
    cassette: "Cassette | None" = None,
) -> Iterator[Service]:
    """Open the service in the given environment, else in the conversation's own."""
    if environment is None and selected and selected.bookmark:
        environment = selected.bookmark.environment
    settings = Settings.load(environment, workspace)
    files = SessionFiles(settings)
    with ExitStack() as stack:
        stack.enter_context(logging_through(files))
        if debug:
            stack.enter_context(debug_logging(settings))
        yield stack.enter_context(hosted_service(settings, cassette, files))


@contextmanager
def hosted_service(
    settings: Settings, cassette: "Cassette | None" = None, files: SessionFiles | None = None
) -> Iterator[Service]:
    """Open a service whose tools and Python bots may print without spoiling the result."""
    with redirect_plugin_output() as plugin_output:
        plugin_output.mask(settings.redact.secrets)
        opener = cassette.open_model if cassette else open_model
        with Service(
            settings, files=files, model_opener=opener, on_secrets=plugin_output.mask
        ) as service:
            yield service


@contextmanager
def open_cassette(path: Path | None, record: bool) -> Iterator["Cassette | None"]:
    """Open the cassette of --cassette and --record, and save it however the run ends."""
    if path is None:
        if record:
            raise UsageError("--record needs a file to record in. Add --cassette FILE.")
        yield None
        return
    from cli_chat.models.cassette import Cassette

    with closing(Cassette(path, record)) as cassette:
        yield cassette


class _StderrHandler(logging.Handler):
    """Looks standard error up each time, so that the console can make room for the line."""

    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def debug_logging(settings: Settings) -> Iterator[None]:
    handler = _StderrHandler()
    handler.setFormatter(SafeFormatter(settings.redact))
    with logging_through(handler):
        yield
