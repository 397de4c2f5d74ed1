"""A report as a summary that fits a comment on a pull request."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from cli_chat.core.text import printable, shorten
from cli_chat.evals.grading.diff import Word, abridged
from cli_chat.evals.report.breakage import Broken
from cli_chat.evals.report.content import Report, figure_lines, metric_table
from cli_chat.text.markdown import plain_text

# With every text cut short too, this stays under GitHub's 65,536 characters.
_ROWS_LISTED = 20
_TEXT_WIDTH = 160
_SENTENCE_WIDTH = 600
_DIFF_WIDTH = 800
_DIFFS_SHOWN = 2
_DIFF_MARKS = {"same": "", "removed": "~~", "added": "**"}
_WORD = re.compile(r"(\(?)(\S+?)([).,:]*)(?!\S)")
_HARMLESS = re.compile(r"[^\W_]+|[+-]?[\d.,]+%?|…|[a-zA-Z]+['-][a-z]*")


def to_markdown(report: Report) -> str:
    more = len(report.broken) - _ROWS_LISTED
    blocks = [
        f"### {report.verdict}",
        *map(_broken, report.broken[:_ROWS_LISTED]),
        f"And {more:,} more, which `--html` lists." if more > 0 else "",
        "\n".join(
            f"- {step}: {_text(command, _SENTENCE_WIDTH)}" for step, command in report.advice
        ),
        f"{report.kind} of {_text(report.subject)}. {_prose(report.explanation)}",
        "\n".join(f"- {_prose(note)}" for note in report.notes),
        _table(metric_table(report.metrics, report.columns)),
        "\n".join(f"- {_prose(line)}" for line in figure_lines(report)),
        _folded(f"What differs ({len(report.notable):,})", _notable(report)),
        _folded("Setup", _setup(report)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _broken(broken: Broken) -> str:
    lines = [f"**{broken.title[0].upper() + broken.title[1:]}:** {_text(broken.question)}"]
    lines += [_prose(" ".join(broken.reasons))] * bool(broken.reasons)
    lines += [_diff(abridged(diff)) for diff in broken.diffs[:_DIFFS_SHOWN]]
    lines += [f"Reply: {_text(plain_text(broken.reply), _SENTENCE_WIDTH)}"] * bool(broken.reply)
    return "\\\n".join(lines)


def _diff(diff: Sequence[Word]) -> str:
    """Strike out the removed words, and make the added ones bold. A figure stands apart."""
    parts, room = [], _DIFF_WIDTH
    for (change, _), words in groupby(
        diff, lambda w: (w.change, w.is_figure and w.change != "same")
    ):
        text, mark = "".join(word.text + word.after for word in words), _DIFF_MARKS[change]
        parts.append(mark + _text(text, min(room, _SENTENCE_WIDTH)) + mark)
        if (room := room - len(parts[-1])) < 2:
            return " ".join([*parts, "…"])
    return " ".join(parts)


def _notable(report: Report) -> str:
    if not report.notable:
        return ""
    rows = [[row.group, _cell(row.query), _cell(row.remark)] for row in report.notable]
    table = _table([["Outcome", "Message", "Why"], *rows[:_ROWS_LISTED]])
    more = len(report.notable) - _ROWS_LISTED
    return f"{table}\n\nAnd {more:,} more, which `--html` lists." if more > 0 else table


def _setup(report: Report) -> str:
    rows = [[name, *map(_cell, values)] for name, values in report.setup.items()]
    return _table([["", *report.columns], *rows])


def _table(rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(line, [rows[0], ["---"] * len(rows[0]), *rows[1:]])) if rows else ""


def _folded(title: str, body: str) -> str:
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _text(text: str, width: int = _TEXT_WIDTH) -> str:
    """Return a code span, the one place where GitHub links no @name, #number or address."""
    line = shorten(printable(text), width)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return line and (f"{fence} {line} {fence}" if "`" in line else f"`{line}`")


def _cell(text: str) -> str:
    """Return a code span for a table, where a pipe would end the cell even inside it."""
    return _text(text).replace("|", r"\|")


def _prose(sentence: str) -> str:
    """Return a sentence of ours, with a code span around each id or name that it quotes."""

    def spell(match: re.Match[str]) -> str:
        opening, word, closing = match.groups()
        return match[0] if _HARMLESS.fullmatch(word) else opening + _text(word) + closing

    return _WORD.sub(spell, shorten(printable(sentence), _SENTENCE_WIDTH))
