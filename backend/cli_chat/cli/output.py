"""Printing. Standard output carries the result alone; everything else goes to standard error."""

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple, Self, TextIO

import click

from cli_chat.core.text import printable

write_errors: list[OSError] = []
held: dict[str, TextIO] = {}
"""Our own streams by name, once those of `sys` are left to a site's code."""


def stdout() -> TextIO:
    return held.get("stdout", sys.stdout)


def stderr() -> TextIO:
    return held.get("stderr", sys.stderr)


def show(text: str = "", *, end: str = "\n", colour: str | None = None) -> None:
    """Print a result."""
    _write(_styled(text, colour) + end)


class Span(NamedTuple):
    """A part of a line, in a style of its own."""

    text: str
    colour: str | None = None
    bold: bool = False


def show_spans(spans: Sequence[Span], *, aside: bool = False) -> None:
    """Print a line of a result, or with `aside` one that is no part of it."""
    line = "".join(_styled(span.text, span.colour, bold=span.bold) for span in spans)
    _write(f"{line}\n", aside=aside)


def show_json(result: object) -> None:
    """Print a result, which may hold dataclasses, as one line of JSON."""
    _write(json_line(result))


def json_line(result: object) -> str:
    import orjson

    # JSON allows these raw, but terminals obey them and line readers split at them.
    risky = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
    text = orjson.dumps(result).decode()
    return re.sub(risky, lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def _write(text: str, *, aside: bool = False) -> None:
    """Write text, and keep a failure for the end so that it does not cut the work short."""
    stream = stderr() if aside else stdout()
    try:
        click.echo(text, stream, nl=False, err=aside)
    except OSError as error:
        if not aside:
            write_errors.append(error)
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show_table(rows: Sequence[Sequence[object]]) -> None:
    """Print a result in aligned columns."""
    for line in aligned(rows):
        show(line)


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[" ".join(printable(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def say(text: str = "", *, colour: str | None = None, dim: bool = False) -> None:
    """Tell the user something that is no part of the result."""
    text = _styled(text, colour, dim)
    _write(f"{text}\n", aside=True)


def _styled(text: str, colour: str | None, dim: bool = False, *, bold: bool = False) -> str:
    if (colour or dim) and not os.environ.get("NO_COLOR"):
        return click.style(printable(text), fg=colour, dim=dim or None, bold=bold or None)
    return printable(text)


def warn(text: str) -> None:
    say(f"Notice: {text}", colour="yellow")


def can_ask() -> bool:
    """Return whether a person is there to answer a question."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


class StatusLine:
    """Shows progress in one line, which is rewritten in a terminal and said once elsewhere."""

    def __init__(self) -> None:
        self._text = ""

    def update(self, text: str, done: int | None = None, total: int | None = None) -> None:
        if sys.stderr.isatty():
            line = " ".join(printable(text + progress_bar(done, total)).split())
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            _write(f"\r\x1b[K{line[: columns - 1]}", aside=True)
        elif text != self._text:
            say(text)
        self._text = text

    def clear(self) -> None:
        if self._text and sys.stderr.isatty():
            _write("\r\x1b[K", aside=True)
        self._text = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()


def progress_bar(done: int | None, total: int | None, width: int = 20) -> str:
    if done is None or not total:
        return "" if done is None else f" {done:,}"
    filled = min(width * done // total, width)
    return f" {'━' * filled}{'·' * (width - filled)} {done:,}/{total:,}"
