"""Putting a case into a dataset, in a file or in Langfuse, once."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from filelock import FileLock

from cli_chat.core import limits
from cli_chat.core.decoding import read_jsonl
from cli_chat.core.errors import DatasetError
from cli_chat.core.files import PRIVATE_FILE, digest, replacing
from cli_chat.core.workspace import Workspace
from cli_chat.evals.datasets.cases import Case, Outcome
from cli_chat.evals.datasets.items import VERSION

if TYPE_CHECKING:
    from cli_chat.langfuse import Langfuse


def add_to_file(workspace: Workspace, path: Path, case: Case) -> tuple[str, Outcome]:
    """The item's id, and what was done. Every other line stays byte for byte."""
    path = Path(os.path.realpath(path))
    with FileLock(workspace.folder("locks") / f"dataset-{digest(bytes(path))}.lock"):
        rows = 0
        for where, data in read_jsonl(path) if path.exists() else ():
            if case.is_same_as(stored := case.read(data, where)):
                if corrected := case.correct(data, stored):
                    _replace_row(path, rows, _line(corrected))
                return stored.id, "corrected" if corrected else "present"
            rows += 1
        if rows >= limits.DATASET_ITEMS:
            raise DatasetError(f"{path} is full, at {rows:,} items. Name another file.")
        _append(path, _line({**case.to_data(), "version": VERSION}))
    return case.item.id, "added"


def add_to_langfuse(
    langfuse: "Langfuse", name: str, case: Case, before_adding: Callable[[], None]
) -> tuple[str, Outcome]:
    # Ids are unique in a project, not only in a dataset.
    id = f"{case.item.id}-{digest(name)[:8]}"
    if (data := langfuse.datasets.item(id)) is None:
        before_adding()
        # That may have taken a minute, and writing replaces whatever has the id by now.
        data = langfuse.datasets.item(id)
    if data is None:
        langfuse.datasets.write(name, {**case.to_data(), "id": id}, source=case.turn)
        return id, "added"
    if data.pop("archived"):
        return id, "archived"
    if corrected := case.correct(data, case.read(data, f"{name}, item {id}")):
        langfuse.datasets.write(name, corrected)
    return id, "corrected" if corrected else "present"


def _line(data: dict[str, Any]) -> bytes:
    line = orjson.dumps(data)
    if len(line) >= limits.LINE_BYTES:
        raise DatasetError(
            f"The item is longer than {limits.LINE_BYTES:,} bytes. Keep an earlier turn."
        )
    return line


def _append(path: Path, line: bytes) -> None:
    """With the file's own line ends. A write that fails leaves no half line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(PRIVATE_FILE)
    with path.open("r+b") as file:
        line_end = b"\r\n" if file.readline().endswith(b"\r\n") else b"\n"
        size = file.seek(0, 2)
        file.seek(max(size - 1, 0))
        opening = b"" if file.read() in b"\r\n" else line_end
    content = opening + line + line_end
    with path.open("ab", buffering=0) as file:
        if file.write(content) != len(content):
            file.truncate(size)
            raise DatasetError(f"{path} cannot take the item. Free some disk space.")


def _replace_row(path: Path, row: int, line: bytes) -> None:
    lines = path.read_bytes().splitlines(keepends=True)
    place = [n for n, each in enumerate(lines) if each.decode("utf-8-sig").strip()][row]
    lines[place] = line + lines[place].removeprefix(lines[place].rstrip(b"\r\n"))
    with replacing(path) as temporary:
        temporary.touch(PRIVATE_FILE)
        temporary.write_bytes(b"".join(lines))
        temporary.chmod(path.stat().st_mode)
