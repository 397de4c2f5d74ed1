"""Reading and writing files, the same way everywhere."""

import codecs
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TypeVar

import webencodings

from cli_chat.core import limits
from cli_chat.core.errors import FileError

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700

T = TypeVar("T")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


EXCEL = "cli_chat.excel"
"""For `decode`: what is not UTF-8 is Windows-1252, in which Excel saves a plain CSV file."""
codecs.register_error(EXCEL, _as_windows_1252)


def decode(content: bytes, name: object = "The file", errors: str = "strict") -> str:
    """Return a user's bytes as text with plain line ends: UTF-8, or what a BOM says."""
    with utf8_required(name):
        text: str = webencodings.decode(content, webencodings.UTF8, errors)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, limit: int = limits.SETTINGS_FILE_BYTES, errors: str = "strict") -> str:
    """Read a user's text file, unless it is larger than `limit`."""
    if path.stat().st_size > limit:
        raise FileError(f"{path} is larger than {limit:,} bytes. Shorten or split it.")
    return decode(path.read_bytes(), path, errors)


def parsed_once(parse: Callable[[Path], T]) -> Callable[[Path], T]:
    """Cache what is parsed from a settings file for as long as its text stays the same."""
    latest: dict[Path, tuple[str, T]] = {}

    @wraps(parse)
    def read(path: Path) -> T:
        text = read_text(path)
        if path in latest and (kept := latest[path])[0] == text:
            return kept[1]
        parsed = parse(path)
        if read_text(path) == text:  # or else an edit came in between
            latest[path] = text, parsed
        return parsed

    return read


@contextmanager
def utf8_required(name: object) -> Iterator[None]:
    """Name the file when reading it in the block meets another encoding."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise FileError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose content then replaces `path` atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write a file so that readers see the old content or the new, never a part."""
    with replacing(path) as temporary:
        temporary.touch(PRIVATE_FILE if private else 0o666)
        temporary.write_bytes(content)


def append_privately(path: Path, text: str) -> None:
    """Add to a file that only the user can read, in one write so that writers do not mix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(PRIVATE_FILE)
    with path.open("ab") as file:
        file.write(text.encode())


def user_cache(name: str, variables: Mapping[str, str] = os.environ) -> Path:
    """Return a folder, perhaps not made yet, for what all of a user's workspaces can share."""
    return Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cli-chat", name)


def set_aside(path: Path) -> Path:
    """Move a damaged file out of the way, and return its new name."""
    return path.replace(path.with_name(f"{path.name}.damaged-{os.urandom(3).hex()}"))


def digest(content: str | bytes) -> str:
    """Return a short fingerprint, to tell whether something changed."""
    from hashlib import sha256

    return sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]
