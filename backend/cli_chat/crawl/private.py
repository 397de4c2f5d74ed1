"""What a folder marks as not for the public: by .gitignore, robots.txt, name and front matter."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from pathspec import GitIgnoreSpec
from protego import Protego

from cli_chat.core import limits
from cli_chat.core.files import read_text
from cli_chat.crawl.html.links import BOT_NAME
from cli_chat.crawl.robots import FORBIDDEN
from cli_chat.crawl.urls import DOCUMENT_SUFFIXES
from cli_chat.site.frontmatter import split_source_front_matter

IGNORED = "ignored by .gitignore"
DRAFT = "a draft, or private"

_DRAFT_FOLDERS = ("draft", "drafts", "_draft", "_drafts", "_private")
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
_STATES = ("draft", "unpublished", "private")
_PRIVATE_VALUES = {
    **dict.fromkeys(("draft", "private"), _YES),
    **dict.fromkeys(("published", "publish", "public"), _NO),
    **dict.fromkeys(("status", "visibility"), _STATES),
}

_Rules = list[tuple[Path, GitIgnoreSpec]]
"""Each .gitignore with its folder, from the outermost in."""


@dataclass(frozen=True, slots=True)
class Mark:
    path: str
    """The file or folder that is marked, from the source's root."""
    reason: str


class PrivateFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._robots = Protego.parse(_text_of(folder / "robots.txt"))
        self._gitignore = cache(_read_gitignore)
        self._outer_rules = self._rules_above()

    def marks(self, key: str) -> Iterator[Mark]:
        """Yield each mark on a path and on the folders above it, and then those of a link's target.

        Raises FileError if the file's front matter cannot be read, since it may hold a mark.
        """
        path = PurePosixPath(key)
        steps = [*reversed(path.parents[:-1]), path]
        yield from self._ignored(steps)
        for step in steps:
            if step.name.lower() in _DRAFT_FOLDERS:
                yield Mark(str(step), DRAFT)
        if self._is_forbidden(path):
            yield Mark(str(next(filter(self._is_forbidden, steps))), FORBIDDEN)
        file = (self._folder / path).resolve()
        if not file.is_relative_to(self._folder):
            return
        if file != self._folder / path:
            target = file.relative_to(self._folder).as_posix()
            yield from (Mark(key, mark.reason) for mark in self.marks(target))
        elif _front_matter_says_private(file):
            yield Mark(key, DRAFT)

    def _ignored(self, steps: list[PurePosixPath]) -> Iterator[Mark]:
        rules = list(self._outer_rules)
        for step in steps:
            path = self._folder / step
            rules += self._gitignore(path.parent)
            if _ignores(rules, path):
                yield Mark(str(step), IGNORED)
                rules = []  # if the folder is brought back, only its own rules still count

    def _rules_above(self) -> _Rules:
        """Return the repository's rules above the folder, unless they ignore all of the folder."""
        rules: _Rules = []
        for folder in (self._folder, *self._folder.parents):
            if folder != self._folder:
                rules = self._gitignore(folder) + rules
            if (folder / ".git").exists():
                is_build = any(_ignores(rules, self._folder / n) for n in ("any", "index.html"))
                return [] if is_build else rules
        return []

    def _is_forbidden(self, path: PurePosixPath) -> bool:
        """True if robots.txt forbids an address that a web server would give the path."""
        if (self._folder / path).is_dir():
            addresses = [f"/{path}/"]
        else:
            stem = f"/{path.with_suffix('')}"
            pretty = stem.removesuffix("index") if path.stem == "index" else f"{stem}/"
            addresses = [f"/{path}", f"{stem}.html", pretty]
        return not all(self._robots.can_fetch(quote(each), BOT_NAME) for each in addresses)


def _ignores(rules: _Rules, path: Path) -> bool:
    """True if git would ignore the path. The innermost file with a matching line decides."""
    slash = "/" * path.is_dir() if rules else ""
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + slash).include
        if verdict is not None:
            return verdict
    return False


def _read_gitignore(folder: Path) -> _Rules:
    patterns: list[Any] = []
    for line in _text_of(folder / ".gitignore").splitlines():
        with suppress(ValueError):  # git also passes over a line that is no pattern
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(folder, GitIgnoreSpec(patterns))] if patterns else []


def _front_matter_says_private(file: Path) -> bool:
    if file.suffix.lower() in DOCUMENT_SUFFIXES:
        return False
    if not file.is_file() or file.stat().st_size > limits.PAGE_BYTES:
        return False
    keys, _ = split_source_front_matter(_text_of(file), file)
    return any(str(keys.get(key)).lower() in values for key, values in _PRIVATE_VALUES.items())


def _text_of(file: Path) -> str:
    """Return a file's text, or nothing if there is no such file."""
    return read_text(file, limits.PAGE_BYTES, "replace") if file.is_file() else ""
