"""Where each conversation lives, and which was used last. Reading these needs no store."""

from dataclasses import dataclass, fields
from pathlib import Path

import orjson

from cli_chat.core.errors import FileError, NewerFormatError, UsageError
from cli_chat.core.files import set_aside, write_atomically
from cli_chat.core.names import check_session_id
from cli_chat.core.workspace import Workspace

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
    """`.chat_session.json` is a copy of the newest bookmark, so either can restore the other."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._last = workspace.root / ".chat_session.json"
        self._folder = workspace.data / "bookmarks"
        self.notices: list[str] = []

    def last(self) -> Bookmark | None:
        try:
            return _read(self._last)
        except _DamagedError:
            self._set_aside(self._last)
            return self._restore_last()

    def get(self, session_id: str) -> Bookmark | None:
        path = self._path(session_id)
        try:
            return _read(path)
        except _DamagedError:
            self._set_aside(path)
            return None

    def save(self, bookmark: Bookmark) -> None:
        """Also makes it the last used."""
        content = orjson.dumps(bookmark, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        self._workspace.folder(self._folder.name)
        write_atomically(self._path(bookmark.session_id), content, private=True)
        write_atomically(self._last, content, private=True)

    def forget(self, session_id: str) -> None:
        self._path(session_id).unlink(missing_ok=True)
        if (last := self.last()) and last.session_id == session_id:
            self._last.unlink(missing_ok=True)

    def _path(self, session_id: str) -> Path:
        return self._folder / f"{check_session_id(session_id)}.json"

    def _set_aside(self, path: Path) -> None:
        kept = self._workspace.display(set_aside(path))
        self.notices.append(f"{path.name} was damaged, and is set aside as {kept}.")

    def _restore_last(self) -> Bookmark | None:
        paths = self._folder.glob("*.json")
        newest = max(paths, key=lambda path: path.stat().st_mtime_ns, default=None)
        if newest and (bookmark := self.get(newest.stem)):
            self.save(bookmark)
            return bookmark
        return None


class _DamagedError(FileError):
    pass


def _read(path: Path) -> Bookmark | None:
    """Checked by hand, since `--info` has no time to import a validator."""
    try:
        data = orjson.loads(path.read_text(encoding="utf-8-sig"))
        if data.get("version", VERSION) > VERSION:
            raise NewerFormatError(path, data["version"])
        bookmark = Bookmark(**{f.name: data[f.name] for f in fields(Bookmark) if f.name in data})
        check_session_id(bookmark.session_id)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, AttributeError, UsageError) as error:
        raise _DamagedError from error
    if not all(isinstance(getattr(bookmark, f.name), f.type) for f in fields(Bookmark)):  # type: ignore[arg-type]
        raise _DamagedError
    return bookmark
