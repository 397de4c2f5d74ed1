"""Markdown files that may begin with YAML between two `---` lines."""

import re
import tomllib
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from cli_chat.core.decoding import normal_keys
from cli_chat.core.errors import FileError
from cli_chat.core.files import digest, user_cache, write_atomically

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_TOML_FRONT_MATTER = re.compile(r"\s*\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
_JSON_FRONT_MATTER = re.compile(r"\s*\{[ \t]*\n.*?^\}[ \t]*$", re.DOTALL | re.MULTILINE)
_CACHE = "front-matter/1"
# It is missing, damaged or read-only, or the user has no home.
_NO_CACHE = OSError, ValueError, TypeError, RuntimeError


def split_front_matter(
    text: str, where: object, *, cached: bool = False
) -> tuple[dict[str, Any], str]:
    """Return the keys and the body. Values stay strings, so `language: no` is Norwegian.

    `cached` is for the files that every turn reads: a later run then needs no YAML parser.
    """
    match = _FRONT_MATTER.match(text)
    keys = (_parse_cached if cached else _parse)(match[1], str(where)) if match else None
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
def _parse_cached(head: str, where: str) -> object:
    with suppress(*_NO_CACHE):
        return orjson.loads((user_cache(_CACHE) / digest(head)).read_bytes())
    keys = _parse(head, where)
    with suppress(*_NO_CACHE):
        write_atomically(user_cache(_CACHE) / digest(head), orjson.dumps(keys), private=True)
    return keys


@lru_cache(maxsize=256)
def _parse(head: str, where: str) -> object:
    from cli_chat.site import yaml_io

    return yaml_io.load(head, where)
