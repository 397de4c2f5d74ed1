"""The questions that an owner has dismissed from the review queue: dismissed.jsonl."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import orjson

from cli_chat.core.decoding import convert_stored, read_jsonl
from cli_chat.core.files import write_atomically

VERSION = 1
FILE = "dismissed.jsonl"


@dataclass(frozen=True, slots=True, kw_only=True)
class Dismissal:
    version: int = VERSION
    at: str
    reasons: list[str]
    """What was wrong then. The same question comes back for any other reason."""
    wordings: list[str]
    """A digest of each wording. Git tracks the file, so it holds none of a visitor's words."""


def read_dismissals(site_folder: Path) -> list[Dismissal]:
    if not (path := site_folder / FILE).exists():
        return []
    return [
        convert_stored(row, Dismissal, where, version=VERSION) for where, row in read_jsonl(path)
    ]


def write_dismissals(site_folder: Path, dismissals: Iterable[Dismissal]) -> None:
    write_atomically(site_folder / FILE, b"".join(orjson.dumps(x) + b"\n" for x in dismissals))
