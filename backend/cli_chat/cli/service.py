"""Opening the chatbot service for a command."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cli_chat.chat.journal import Journal
from cli_chat.chat.logs import SafeFormatter, logging_through
from cli_chat.chat.service import ModelOpener, Service
from cli_chat.cli.wanted import Wanted
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.models import open_model


@contextmanager
def open_service(
    workspace: Workspace,
    environment: str | None,
    wanted: Wanted | None = None,
    *,
    debug: bool = False,
    model_opener: ModelOpener = open_model,
) -> Iterator[Service]:
    """The service in the given environment, else in the conversation's own."""
    if environment is None and wanted and wanted.bookmark:
        environment = wanted.bookmark.environment
    settings = Settings.load(environment, workspace)
    journal = Journal(settings)
    with ExitStack() as stack:
        stack.enter_context(logging_through(journal))
        if debug:
            stack.enter_context(debug_logging(settings))
        yield stack.enter_context(Service(settings, journal=journal, model_opener=model_opener))


@contextmanager
def debug_logging(settings: Settings) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(SafeFormatter(settings.redact))
    with logging_through(handler):
        yield
