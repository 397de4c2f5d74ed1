"""The files under a site's pages/, as a sync reads and writes them."""

from contextlib import suppress
from pathlib import Path

from cli_chat.core import limits
from cli_chat.core.errors import FileError
from cli_chat.core.files import digest, read_text, write_atomically
from cli_chat.site.conflicts import keep_version
from cli_chat.site.pages import Page, page_files, read_page

_TEMPORARY = f".{'[0-9a-f]' * 16}.tmp"  # as `write_atomically` names them


class PageStore:
    def __init__(self, site_folder: Path) -> None:
        self._folder = site_folder / "pages"
        self._paths = {name: Path(entry) for name, entry in page_files(self._folder)}
        self.names = sorted(self._paths)

    def __contains__(self, name: str) -> bool:
        return self._path(name).is_file()

    def text(self, name: str) -> str | None:
        """Return the file's text, or None if it is missing or is not text."""
        try:
            return read_text(self._path(name), limits.PAGE_BYTES)
        except (FileError, OSError):
            return None

    def digest(self, name: str) -> str | None:
        """Return the file's digest, or None if it is missing. Line ends and a BOM do not count."""
        if name not in self:
            return None
        return digest(self.text(name) or self._path(name).read_bytes())

    def page(self, name: str) -> Page:
        """Return the page, or an empty one if its file is missing or cannot be parsed."""
        try:
            return read_page(name, self._path(name))
        except (FileError, OSError):
            return Page(name, name, "")

    def write(self, name: str, text: str) -> None:
        write_atomically(self._path(name), text.encode())

    def keep_version(self, name: str) -> None:
        keep_version(self._path(name))

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
        with suppress(OSError):  # stops at the first folder that is not empty
            for folder in Path(name).parents[:-1]:
                (self._folder / folder).rmdir()

    def delete_temporary_files(self) -> None:
        """Delete what a killed sync was in the middle of writing."""
        for path in (*self._folder.parent.glob(_TEMPORARY), *self._folder.rglob(_TEMPORARY)):
            path.unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self._paths.get(name) or self._folder / f"{name}.md"
