"""From JSON, TOML and YAML data to our dataclasses, with errors that say where."""

import re
from collections.abc import Collection, Iterator, Mapping
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec
import orjson

from cli_chat.core import limits
from cli_chat.core.errors import FileError, NewerFormatError, suggest
from cli_chat.core.files import read_text, utf8_required

T = TypeVar("T")


def convert(data: object, kind: type[T], where: object) -> T:
    """Check plain data against a type. Numbers and booleans may be written as strings."""
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise FileError(f"{where}: {str(error).replace('$.', '')}. Correct it.") from error


def convert_stored(data: object, kind: type[T], where: object, *, version: int) -> T:
    """Convert data that we stored. A later format version is refused by name."""
    found = data.get("version") if isinstance(data, dict) else None
    if isinstance(found, int) and found > version:
        raise NewerFormatError(where, found)
    return convert(data, kind, where)


def parse_json(text: str | bytes, where: object, remedy: str = "Correct it.") -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise FileError(f"{where} is not valid JSON ({error.msg}). {remedy}") from error


def read_jsonl(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield the place and the data of each row of a JSON Lines file. Skip empty lines."""
    with path.open("rb") as source:
        yield from read_jsonl_from(source, path)


def read_json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Read JSON Lines, or a .json file that holds one list of rows or one row."""
    if path.suffix.lower() != ".json":
        return read_jsonl(path)
    text = read_text(path, limits.TABLE_BYTES)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):
        return read_jsonl(path)
    data = parse_json(text, path)
    refuse_deep_nesting(data, path)
    rows = data if isinstance(data, list) else [data]
    return ((f"{path}, entry {number}", row) for number, row in enumerate(rows, start=1))


def read_jsonl_from(source: BinaryIO, name: object) -> Iterator[tuple[str, Any]]:
    """Read JSON Lines from an open stream, and close it."""
    with utf8_required(name), TextIOWrapper(source, encoding="utf-8-sig") as file:
        lines = iter(lambda: file.readline(limits.LINE_BYTES + 1), "")
        for number, line in enumerate(lines, start=1):
            where = f"{name}, line {number}"
            if len(line) > limits.LINE_BYTES:
                raise FileError(f"{where} is longer than {limits.LINE_BYTES:,} bytes. Shorten it.")
            if line.strip():
                row = parse_json(line, where, "Write one JSON object a line, and nothing else.")
                refuse_deep_nesting(row, where)
                yield where, row


def refuse_deep_nesting(data: object, where: object) -> None:
    level = [data]
    for _ in range(limits.NESTING_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [
            child
            for each in containers
            for child in (each.values() if isinstance(each, dict) else each)
        ]
    raise too_deep(where)


def too_deep(where: object) -> FileError:
    return FileError(f"{where} is nested more than {limits.NESTING_DEPTH} deep. Flatten it.")


def normal_keys(data: object, where: object) -> dict[str, Any]:
    """Return a mapping that people typed, with a key such as `Top-K` as `top_k`."""
    if not isinstance(data, Mapping):
        raise FileError(f"{where} should hold keys with values. Correct it.")
    return {
        str(key).strip().lower().replace("-", "_").replace(" ", "_"): value
        for key, value in data.items()
    }


def known_keys(data: object, known: Collection[str], where: object) -> dict[str, Any]:
    """Return the mapping with normal keys, or raise if one is not among `known`."""
    normal = normal_keys(data, where)
    for key in normal:
        if key not in known:
            raise FileError(f"{where}: unknown key {key!r}. {suggest(key, known)}")
    return normal
