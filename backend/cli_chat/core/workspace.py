"""The folder that holds a user's sites, conversations and caches."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cli_chat.core.files import PRIVATE_FOLDER, decode, write_atomically

_CONVERSATIONS = ("/logs/", "/.chat_session.json*")
_KEYS = (".env", ".env.*", "!.env.example")


@dataclass(frozen=True, slots=True)
class Workspace:
    root: Path

    @classmethod
    def find(cls) -> Self:
        """Return `CLI_CHAT_HOME`, or the nearest folder from here up that has a site, or here."""
        if home := os.environ.get("CLI_CHAT_HOME"):
            return cls(Path(home).expanduser().absolute())
        here = Path.cwd()
        with_sites = (each for each in (here, *here.parents) if any(each.glob("sites/*/site.toml")))
        return cls(next(with_sites, here))

    @property
    def sites(self) -> Path:
        return self.root / "sites"

    def log_file(self, session_id: str) -> Path:
        return self.root / "logs" / f"chat-{session_id}.log"

    @property
    def data(self) -> Path:
        """The folder of our own files. To write there, ask for a `folder`."""
        return self.root / ".cli-chat"

    def folder(self, *names: str) -> Path:
        """Make and return a folder of our own, private to the user and ignored by git."""
        data = self.data
        folder, ignore = data.joinpath(*names), data / ".gitignore"
        if not ignore.exists():
            data.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            write_atomically(ignore, b"*\n")
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def update_gitignore(self) -> None:
        """Add the conversations' files and those that hold keys to .gitignore, if it lacks them."""
        path = self.root / ".gitignore"
        with suppress(OSError):  # then the files themselves can hardly be written
            text = decode(path.read_bytes(), errors="replace") if path.exists() else ""
            lines = {line.rstrip() for line in text.splitlines()}
            names = {line.strip("/*") for line in lines}
            missing = [each for each in _CONVERSATIONS if each.strip("/*") not in names]
            if not lines.issuperset(_KEYS):
                missing += _KEYS  # all three, since the exception must come last
            if missing:
                heading = "\n" * bool(text) + "# cli-chat: keys, and what visitors wrote"
                with path.open("a", encoding="utf-8") as file:
                    file.write("\n".join([heading, *missing, ""]))

    def display(self, path: Path) -> str:
        """Return a path as the user would type it from the current folder."""
        return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
