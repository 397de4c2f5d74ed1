"""From a reply's bytes to its JSON events.

httpx-sse is stricter than real servers: it needs a content type, drops llama.cpp's `error:`
lines, cannot read a server that ignores `stream`, and buffers a line without limit.
"""

import codecs
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from cli_chat.core import limits
from cli_chat.models.errors import RequestError

DONE = "[DONE]"

_WRONG_SERVER = "Check that the base URL is the model's API."
_FIELDS = (":", "data:", "event:", "id:", "retry:", "error:")


def read_events(chunks: Iterable[bytes]) -> Iterator[Any]:
    """Yield the data of each server-sent event. A body of plain JSON is one event."""
    lines = _lines(chunks)
    first = next(filter(str.strip, lines), None)
    if first is None:
        return
    if not first.startswith(_FIELDS):
        yield parse("\n".join(_bounded(chain([first], lines))))
        return
    # The empty line ends a last event that the server left open.
    lines = chain([first], lines, [""])
    for line in lines:
        if line:
            yield from _event(_bounded(chain([line], iter(lines.__next__, ""))))


def parse(text: str | bytes) -> Any:
    # Not orjson, which refuses the half of a surrogate pair that a token may end with.
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        detail = text if isinstance(text, str) else text.decode(errors="replace")
        raise RequestError("sent something that is not JSON", _WRONG_SERVER, detail) from None


def _event(lines: Iterable[str]) -> Iterator[Any]:
    data = []
    for line in lines:
        name, _, value = line.partition(":")
        if name == "data":
            data.append(value.strip(" "))
        elif name == "error":
            yield {"error": parse(value) if value.lstrip().startswith("{") else value}
        elif line.startswith("{"):  # A gateway that fails half-way drops the framing.
            data.append(line)
    if text := "\n".join(data).strip():
        yield DONE if text == DONE else parse(text)


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Split the bytes into lines at CR or LF only: U+2028 may stand inside a JSON string."""
    utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
    decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
    line = io.StringIO()
    for chunk in chunks:
        *ends, rest = decoder.decode(chunk).split("\n")
        for end in ends:
            yield line.getvalue() + end
            line = io.StringIO()
        line.write(rest)
        _check_size(line.tell())
    yield line.getvalue()


def _bounded(lines: Iterable[str]) -> Iterator[str]:
    size = 0
    for line in lines:
        size += len(line) + 1
        _check_size(size)
        yield line


def _check_size(size: int) -> None:
    if size > limits.LINE_BYTES:
        raise RequestError(
            f"sent more than {limits.LINE_BYTES:,} bytes in one piece", _WRONG_SERVER
        )
