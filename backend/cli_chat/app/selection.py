"""Work out which conversation is meant: by its id, a prefix of it, or the last used."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cli_chat.app.bookmarks import Bookmark, Bookmarks
from cli_chat.core.errors import HistoryError, UsageError
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.history.base import History
    from cli_chat.history.summary import Summary

_MATCHES_SHOWN = 3


@dataclass(frozen=True, slots=True)
class SelectedSession:
    """A conversation that the user asked for, which may or may not be in the store."""

    session_id: str
    bookmark: Bookmark | None

    def require(self, history: "History") -> "Summary":
        if summary := history.summary(self.session_id):
            return summary
        raise HistoryError(self.why_absent(history))

    def site_name(
        self,
        history: "History",
        given: str | None,
        warn: Callable[[str], None],
        *,
        may_create: bool,
    ) -> str:
        """Return the site to go on with. A `given` one must be the stored conversation's."""
        if summary := history.summary(self.session_id):
            if given not in (None, summary.site_name):
                raise UsageError(
                    f"The conversation {self.session_id} is on the site {summary.site_name}, not "
                    f"{given}. Leave out --site to go on with it, or give it alone to start anew."
                )
            return summary.site_name
        if not (given and may_create):
            raise HistoryError(self.why_absent(history))
        if self.bookmark:
            warn(f"{self.what_became_of_it(history)} It starts anew here.")
        return given

    def why_absent(self, history: "History") -> str:
        if self.bookmark is None:
            remedy = "See cli-session list, or add --site NAME to start it."
        elif self.bookmark.store != history.name:
            remedy = "Set REDIS_URL as it was then, or start anew with --site NAME."
        else:
            remedy = "Start anew with --site NAME."
        return f"{self.what_became_of_it(history)} {remedy}"

    def what_became_of_it(self, history: "History") -> str:
        name = f"The conversation {self.session_id}"
        if self.bookmark is None:
            return f"{name} is not in {history.name}."
        if self.bookmark.store != history.name:
            return f"{name} lives in another store: {self.bookmark.store}, not {history.name}."
        return f"{name} has expired or was deleted from {history.name}."


def select_session(
    workspace: Workspace, session_id: str | None, warn: Callable[[str], None]
) -> SelectedSession:
    """Select the given id, else the one in CLI_CHAT_SESSION, else the last used."""
    bookmarks = Bookmarks(workspace)
    try:
        if session_id is None:
            session_id = os.environ.get("CLI_CHAT_SESSION") or None
        if session_id is not None:
            return SelectedSession(session_id, bookmarks.get(session_id))
        if last := bookmarks.last():
            return SelectedSession(last.session_id, last)
    finally:
        for notice in bookmarks.notices:
            warn(notice)
    raise UsageError('There is no conversation yet. Start one with: cli-chat "Hello" --site demo')


def expand_prefix(history: "History", prefix: str) -> str:
    """Return the one stored id that starts with `prefix`, or `prefix` if none does."""
    return only_match(prefix, history.session_ids(prefix, limit=_MATCHES_SHOWN + 1)) or prefix


def only_match(prefix: str, ids: Iterable[str]) -> str | None:
    matches = [each for each in ids if each.startswith(prefix)]
    if prefix in matches:
        return prefix
    if len(matches) > 1:
        more = " and more" if len(matches) > _MATCHES_SHOWN else ""
        listed = ", ".join(matches[:_MATCHES_SHOWN]) + more
        raise UsageError(f"Several conversations start with {prefix}: {listed}. Give more of it.")
    return matches[0] if matches else None
