"""A served site's settings, which follow its files for as long as those can be read."""

import threading
from collections.abc import Callable
from pathlib import Path

from cli_chat.app.visitors.log import log
from cli_chat.core.errors import CliChatError, describe
from cli_chat.site.locales import locale_files
from cli_chat.site.site import Site


class LiveSite:
    """Reloads site.toml, the locales and the skills after an edit, unless the edit breaks them."""

    def __init__(self, site: Site, check: Callable[[Site], None]) -> None:
        """Start from a sound site. `check` raises if edited settings parse but cannot serve."""
        self._check = check
        self._lock = threading.Lock()
        self._good = site.reopened()
        self._files: dict[Path, bytes] | None = None
        self.problem: str | None = None
        """Why the files, as last read, are not the ones in use."""

    def current(self) -> Site:
        """Return the site with its last good settings. Its pages are always the present ones."""
        with self._lock:
            try:
                self._reload_if_edited()
            except (CliChatError, OSError) as error:
                if self.problem != (problem := describe(error)):
                    log.warning("%s keeps its last good settings. %s", self._good.name, problem)
                self.problem = problem
            return self._good.reopened()

    def _reload_if_edited(self) -> None:
        folder, seen, self._files = self._good.folder, self._files, None
        paths = [folder / "site.toml", *locale_files(folder), *folder.glob("skills/*/*.*")]
        self._files = {path: path.read_bytes() for path in paths if _is_setting(path)}
        if self._files != seen:
            site = Site.load(folder).reopened()
            self._check(site)
            self._good, self.problem = site, None


def _is_setting(path: Path) -> bool:
    return path.suffix.lower() == ".toml" or path.name.lower() == "skill.md"
