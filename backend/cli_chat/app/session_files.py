"""Write the log and the bookmark that a command leaves for each conversation."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from cli_chat.app.bookmarks import Bookmark, Bookmarks
from cli_chat.chat.logs import TURN_LOGGER, SafeFormatter, format_turn, turn_debug_lines
from cli_chat.core.errors import UsageError
from cli_chat.core.files import append_privately, replacing
from cli_chat.core.names import check_session_id
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.history.base import History

_LATEST = "chat-latest.log"
_LOG_START = b"=== Turn "
_MAX_LINES_BETWEEN_TURNS = 200


def logged_ids(workspace: Workspace) -> Iterator[str]:
    """Yield the id of each conversation that has a log."""
    pattern = workspace.log_file("*")
    for path in pattern.parent.glob(pattern.name):
        with (
            suppress(UsageError, OSError),
            path.open("rb") as log,
        ):
            id = check_session_id(path.stem.removeprefix("chat-"))
            if log.read(len(_LOG_START)) == _LOG_START:
                yield id


class SessionFiles(logging.Handler):
    """Implements `ConversationFiles`. As a logging handler, it gathers each turn's debug lines."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.setFormatter(SafeFormatter(settings.redact))
        self._bookmarks = Bookmarks(settings.workspace)
        self._settings = settings
        self._between_turns: deque[str] = deque(maxlen=_MAX_LINES_BETWEEN_TURNS)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != TURN_LOGGER:
            lines = turn_debug_lines.get()
            (self._between_turns if lines is None else lines).append(self.format(record))

    def open_log(self, session_id: str) -> Path:
        path = self._settings.workspace.log_file(session_id)
        self._settings.workspace.update_gitignore()
        append_privately(path, "")
        try:
            with replacing(path.with_name(_LATEST)) as link:
                link.symlink_to(path.name)
        except OSError as error:  # some file systems have no symlinks
            logging.getLogger(__name__).debug("No %s: %s", _LATEST, error)
        return path

    def write_turn(self, turn: Turn, debug_lines: Sequence[str]) -> None:
        path = self.open_log(turn.session_id)
        # Lines that belong to no turn, such as those of opening the store, go with the next.
        loose, self._between_turns = self._between_turns, deque(maxlen=_MAX_LINES_BETWEEN_TURNS)
        append_privately(path, format_turn(turn, [*loose, *debug_lines]))

    def mark(self, history: History, session_id: str, bot: str | None) -> None:
        if (summary := history.summary(session_id)) is None:
            self._bookmarks.forget(session_id)
            return
        self._bookmarks.save(
            Bookmark(
                session_id=session_id,
                site_name=summary.site_name,
                created_at=summary.created_at,
                turn_count=summary.turn_count,
                last_message_at=summary.last_message_at,
                environment=self._settings.environment,
                store=history.name,
                bot=bot,
            )
        )

    def bot_of(self, session_id: str) -> str | None:
        bookmark = self._bookmarks.get(session_id)
        return bookmark.bot if bookmark else None

    def erase(self, history: History, session_id: str) -> None:
        log = self._settings.workspace.log_file(check_session_id(session_id))
        log.unlink(missing_ok=True)
        if not (latest := log.with_name(_LATEST)).exists():  # a link to that log now dangles
            latest.unlink(missing_ok=True)
        bookmark = self._bookmarks.get(session_id)
        if bookmark is None or bookmark.store == history.name:
            self._bookmarks.forget(session_id)
