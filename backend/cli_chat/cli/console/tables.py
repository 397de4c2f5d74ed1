"""Markdown tables."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Column, Table
from rich.text import Text

from cli_chat.cli.console.inline import prose

_BAR = re.compile(r"(?<!\\)\|")
_DASHES = re.compile(r":?-+:?")
_NARROWEST_COLUMN = 7


def may_be_row(line: str) -> bool:
    return line.lstrip().startswith("|") or " | " in line


def is_divider(line: str) -> bool:
    """The line under the header."""
    return all(map(_DASHES.fullmatch, _cells(line)))


def draw_table(console: Console, lines: Sequence[str], *, header: bool) -> list[Text] | None:
    """None if the lines are no table, or if its columns cannot fit."""
    if len(lines) < 2 or not is_divider(lines[1]):
        return None
    titles, dashes, *rows = map(_cells, lines)
    width = max(map(len, [titles, *rows]))
    if width * _NARROWEST_COLUMN > console.width:
        return None
    padded = zip(titles + [""] * width, dashes + [""] * width, range(width), strict=False)
    table = Table(
        *(Column(prose(t), justify=_alignment(d), overflow="fold") for t, d, _ in padded),
        box=box.SIMPLE_HEAD,
        border_style="aside",
        show_header=header,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(prose, row))
    drawn = console.render_lines(table, pad=False)
    return [Text.assemble(*((part.text, part.style or "") for part in row)) for row in drawn]


def _cells(line: str) -> list[str]:
    inner = line.strip().removeprefix("|").removesuffix("|")
    return [cell.strip().replace(r"\|", "|") for cell in _BAR.split(inner)]


def _alignment(dashes: str) -> JustifyMethod:
    if dashes.endswith(":"):
        return "center" if dashes.startswith(":") else "right"
    return "left"
