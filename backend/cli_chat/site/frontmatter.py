"""Markdown files that may begin with YAML between two `---` lines."""

import re
import tomllib
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from cli_chat.core.decoding import normal_keys
from cli_chat.core.errors import FileError

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TOML_FRONT_MATTER = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_JSON_FRONT_MATTER = re.compile(r"\s*\{[ \t]*\n.*?^\}[ \t]*$", re.DOTALL | re.MULTILINE)


def split_front_matter(text: str, where: object) -> tuple[dict[str, Any], str]:
    """Return the keys and the body. Values stay strings, so `language: no` is Norwegian."""
    match = _FRONT_MATTER.match(text)
    keys = _parse(match[1], str(where)) if match else None
    if match is None or isinstance(keys, str | list):  # a page may open with a horizontal rule
        return {}, text.strip()
    return normal_keys(keys or {}, where), text[match.end() :].strip()


def split_source_front_matter(text: str, where: object) -> tuple[dict[str, Any], str]:
    """Split a static site's file, whose front matter may also be TOML or JSON, as in Hugo."""
    if match := _JSON_FRONT_MATTER.match(text):
        with suppress(orjson.JSONDecodeError):  # a page may open with a brace
            return normal_keys(orjson.loads(match[0]), where), text[match.end() :].strip()
    if not (match := _TOML_FRONT_MATTER.match(text)):
        return split_front_matter(text, where)
    try:
        return normal_keys(tomllib.loads(match[1]), where), text[match.end() :].strip()
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(f"{where}: the front matter is not valid TOML. Correct it.") from error


def join_front_matter(keys: dict[str, Any], body: str) -> str:
    from cli_chat.site import yaml_io

    head = yaml_io.dump(keys)
    return f"---\n{head}---\n\n{body.strip()}\n" if keys else f"{body.strip()}\n"


@lru_cache(maxsize=256)
def _parse(head: str, where: str) -> object:
    from cli_chat.site import yaml_io

    return yaml_io.load(head, where)
