"""Add and replace rows of a .jsonl dataset. Every other line stays byte for byte."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock

from cli_chat.core import limits
from cli_chat.core.errors import DatasetError
from cli_chat.core.files import PRIVATE_FILE, decode, digest, replacing
from cli_chat.core.workspace import Workspace


@contextmanager
def locked(workspace: Workspace, path: Path) -> Iterator[Path]:
    """Keep other commands from writing to the file, and yield its real path."""
    path = Path(os.path.realpath(path))
    with FileLock(workspace.folder("locks") / f"dataset-{digest(bytes(path))}.lock"):
        yield path


def append_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Append with the file's own line ends. A write that fails leaves no half line."""
    lines = list(map(_line, rows))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(PRIVATE_FILE)
    with path.open("r+b") as file:
        line_end = b"\r\n" if file.readline().endswith(b"\r\n") else b"\n"
        size = file.seek(0, 2)
        file.seek(max(size - 1, 0))
        opening = b"" if file.read() in b"\r\n" else line_end
    content = opening + b"".join(line + line_end for line in lines)
    with path.open("ab", buffering=0) as file:
        if file.write(content) != len(content):
            file.truncate(size)
            raise DatasetError(f"{path} cannot take the item. Free some disk space.")


def replace_rows(path: Path, rows: Mapping[int, dict[str, Any] | None]) -> None:
    """Replace rows by their number, from 0. None removes one. Empty lines are not counted."""
    lines = path.read_bytes().splitlines(keepends=True)
    places = [n for n, each in enumerate(lines) if decode(each, path).strip()]
    for row, data in rows.items():
        old = lines[places[row]]
        lines[places[row]] = _line(data) + old.removeprefix(old.rstrip(b"\r\n")) if data else b""
    with replacing(path) as temporary:
        temporary.touch(PRIVATE_FILE)
        temporary.write_bytes(b"".join(lines))
        temporary.chmod(path.stat().st_mode)


def _line(data: dict[str, Any]) -> bytes:
    line = orjson.dumps(data)
    if len(line) >= limits.LINE_BYTES:
        raise DatasetError(
            f"The item is longer than {limits.LINE_BYTES:,} bytes. Keep an earlier turn."
        )
    return line
