"""Remember which conversation the commands used last, and with which environment and bot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import orjson

from cli_chat.core.clock import timestamp
from cli_chat.core.errors import FileError, NewerFormatError, UsageError
from cli_chat.core.files import decode, digest, write_atomically
from cli_chat.core.names import check_session_id
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.history.base import Where

VERSION = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Bookmark:
    version: int = VERSION
    session_id: str
    site_name: str
    created_at: str
    turn_count: int
    last_message_at: str
    environment: str = "development"
    store: str = "sqlite"
    bot: str | None = None


class Bookmarks:
    """Reads and writes a workspace's bookmarks, one file for each conversation.

    `.chat_session.json` is a copy of the newest, so either can restore the other.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._last = workspace.root / ".chat_session.json"
        self._folder = workspace.data / "bookmarks"
        self.notices: list[str] = []

    def last(self) -> Bookmark | None:
        try:
            return _read(self._last)
        except _DamagedError as damage:
            newest = self._newest()
            self._replace_damaged(self._last, damage.content, newest)
            return newest

    def get(self, session_id: str) -> Bookmark | None:
        path = self._path(session_id)
        try:
            return _read(path)
        except _DamagedError as damage:
            self._replace_damaged(path, damage.content, None)
            return None

    def find(self, store: str, **where: "Unpack[Where]") -> Iterator[Bookmark]:
        """Yield the bookmarks of one store's conversations, by their site and last message."""
        since, before = where.get("since"), where.get("before")
        low, high = timestamp(since) if since else "", timestamp(before) if before else "~"
        for each in filter(None, (self.get(path.stem) for path in self._folder.glob("*.json"))):
            is_on_site = where.get("site_name") in (None, each.site_name)
            if each.store == store and is_on_site and low <= each.last_message_at < high:
                yield each

    def save(self, bookmark: Bookmark) -> None:
        """Write the bookmark, and make its conversation the last used."""
        self._workspace.folder(self._folder.name)
        self._workspace.update_gitignore()
        _write(self._path(bookmark.session_id), bookmark)
        _write(self._last, bookmark)

    def forget(self, session_id: str) -> None:
        self._path(session_id).unlink(missing_ok=True)
        if (last := self.last()) and last.session_id == session_id:
            self._last.unlink(missing_ok=True)

    def _path(self, session_id: str) -> Path:
        return self._folder / f"{check_session_id(session_id)}.json"

    def _newest(self) -> Bookmark | None:
        paths = self._folder.glob("*.json")
        newest = max(paths, key=lambda path: path.stat().st_mtime_ns, default=None)
        return self.get(newest.stem) if newest else None

    def _replace_damaged(self, path: Path, content: bytes, bookmark: Bookmark | None) -> None:
        """Set a damaged file aside, and put `bookmark` in its place.

        The content is copied, not moved, so that runs beside this one never miss the file.
        """
        kept = path.with_name(f"{path.name}.damaged-{digest(content)[:6]}")
        try:
            write_atomically(kept, content, private=True)
        except OSError as error:
            self.notices.append(
                f"{path.name} is damaged, and cannot be set aside: {error.strerror}."
            )
            return
        shown = self._workspace.display(kept)
        self.notices.append(f"{path.name} was damaged, and is set aside as {shown}.")
        if bookmark:
            _write(path, bookmark)
        else:
            path.unlink(missing_ok=True)


class _DamagedError(Exception):
    def __init__(self, content: bytes) -> None:
        self.content = content


def _write(path: Path, bookmark: Bookmark) -> None:
    content = orjson.dumps(bookmark, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    write_atomically(path, content, private=True)


def _read(path: Path) -> Bookmark | None:
    """Return the file's bookmark, or None if there is no file.

    The fields are checked by hand, since `--info` has no time to import a validator.
    """
    try:
        content = path.read_bytes()
        data = orjson.loads(decode(content))
        if data.get("version", VERSION) > VERSION:
            raise NewerFormatError(path, data["version"])
        bookmark = Bookmark(**{f.name: data[f.name] for f in fields(Bookmark) if f.name in data})
        check_session_id(bookmark.session_id)
    except FileNotFoundError:
        return None
    except NewerFormatError:
        raise
    except (ValueError, TypeError, AttributeError, FileError, UsageError) as error:
        raise _DamagedError(content) from error
    if not all(isinstance(getattr(bookmark, f.name), f.type) for f in fields(Bookmark)):  # type: ignore[arg-type]
        raise _DamagedError(content)
    return bookmark


def check_state_file(workspace: Workspace, warn: Callable[[str], None]) -> None:
    """Set a damaged `.chat_session.json` aside, and refuse one from a later release."""
    bookmarks = Bookmarks(workspace)
    try:
        bookmarks.last()
    finally:
        for notice in bookmarks.notices:
            warn(notice)
