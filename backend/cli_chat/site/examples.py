"""Labelled messages: intents.jsonl and skills.jsonl."""

from itertools import islice
from pathlib import Path

from msgspec import Struct

from cli_chat.core import limits
from cli_chat.core.decoding import convert, normal_keys, read_jsonl
from cli_chat.core.errors import FileError


class Example(Struct, frozen=True):
    text: str
    labels: list[str]
    """The message's labels. It has none if it is out of scope, or needs no skill."""


def read_examples(path: Path) -> list[Example]:
    rows = islice(read_jsonl(path), limits.EXAMPLES + 1)
    examples = [_example(row, where) for where, row in rows]
    if len(examples) > limits.EXAMPLES:
        raise FileError(f"{path} has more than {limits.EXAMPLES:,} examples. Remove some.")
    return examples


def _example(row: object, where: str) -> Example:
    keys = normal_keys(row, where)
    if isinstance(keys.get("labels"), str):
        keys["labels"] = [keys["labels"]]
    example = convert(keys, Example, where)
    return Example(example.text.strip(), [each.strip() for each in example.labels if each.strip()])
