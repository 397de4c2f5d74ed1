"""A broken test in a terminal: its question, its reason and its diff."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cli_chat.cli.output import Span, show_spans
from cli_chat.core.text import shorten
from cli_chat.evals.grading.diff import Word, abridged, bracketed
from cli_chat.evals.report.breakage import Broken
from cli_chat.text.markdown import plain_text

_CHARACTERS_SHOWN = 300
_INDENT = " " * 9
_OUTCOME_COLOURS = {"pass": "green", "error": "yellow", "changed": "yellow"}
_CHANGE_COLOURS = {"removed": "red", "added": "green"}


class Line(NamedTuple):
    text: str = ""
    colour: str | None = None
    more: Sequence[Span] = ()
    """What follows the text, in styles of its own."""


def print_lines(lines: Iterable[Line], *, aside: bool = False) -> None:
    for line in lines:
        show_spans([Span(line.text, line.colour), *line.more], aside=aside)


def screen_width() -> int:
    return min(max(shutil.get_terminal_size((100, 0)).columns, 40), 120)


def broken_lines(broken: Broken, *, in_full: bool) -> Iterator[Line]:
    width = screen_width()
    label = f" ({broken.label})" if broken.label else ""
    title = f"{broken.outcome.upper()}{label}: {broken.question}"
    yield Line(
        title if in_full else shorten(title, width), _OUTCOME_COLOURS.get(broken.outcome, "red")
    )
    if broken.reasons:
        yield _row("why", " ".join(broken.reasons), width)
    for diff in broken.diffs:
        yield Line(
            "  diff".ljust(len(_INDENT)), more=[*_spans(diff if in_full else abridged(diff), width)]
        )
    if reply := plain_text(broken.reply):
        yield _row("reply", reply if in_full else shorten(reply, _CHARACTERS_SHOWN), width)
    if broken.id != broken.question:
        yield _row("id", broken.id, width)
    yield Line()


def _row(label: str, text: str, width: int) -> Line:
    lines = textwrap.wrap(" ".join(text.split()), width - len(_INDENT), break_on_hyphens=False)
    return Line(f"  {label}".ljust(len(_INDENT)) + f"\n{_INDENT}".join(lines))


def _spans(diff: Sequence[Word], width: int) -> Iterator[Span]:
    """Yield the words in their colours, wrapped. A figure that changed is bold."""
    column, gap = len(_INDENT), ""
    for word in bracketed(diff):
        tail = " ".join(f".{word.after}".split())[1:]
        if gap and column + len(gap + word.text + tail) > width:
            column, gap = 0, f"\n{_INDENT}"
        colour = _CHANGE_COLOURS.get(word.change)
        yield from (Span(gap), Span(word.text, colour, word.is_figure and bool(colour)), Span(tail))
        column += len(gap + word.text + tail)
        gap = " " if word.after[-1:].isspace() else ""
