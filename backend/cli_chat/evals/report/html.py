"""A report as one self-contained HTML page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import Any

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it.tree import SyntaxTreeNode

from cli_chat import __version__
from cli_chat.core.turn import Source, Turn
from cli_chat.evals.grading.diff import Word, abridged, reply_diff
from cli_chat.evals.report import content
from cli_chat.evals.report.breakage import Broken
from cli_chat.evals.report.content import (
    Matrix,
    Metric,
    Place,
    Report,
    ReportRow,
    Side,
    duration,
    listed,
)
from cli_chat.text.markdown import parser, plain_text

_TEMPLATES = Path(__file__).with_name("templates")
_AXIS_ENDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0)
# A word diff is slow, and the rows that need attention come first.
_CHARACTERS_DIFFED = 200_000
_BROKEN_SHOWN = 30
_WEB = ("https://", "http://")

_DIFF_TAGS = {"same": "span", "removed": "del", "added": "ins"}

Node = str | list[Any]
"""Text, or an element as its tag followed by its children."""
_Passages = dict[tuple[str, str, str, str | None], int]
_LABELS_SHOWN = 16
_SHADES = 4


def to_html(report: Report) -> str:
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", "page.js"))
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(level=content.level, signed=content.signed, p=content.p_text)
    cells = [list(row.cells()) for row in report.rows]
    return environment.get_template("page.html").render(
        report=report,
        broken_left_out=max(len(report.broken) - _BROKEN_SHOWN, 0),
        version=__version__,
        style=style,
        script=script,
        policy=(
            f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'"
        ),
        axis_end=_axis_end(report.metrics),
        grids=grids_of(report.matrices, cells),
        groups=Counter((row.group, row.tone) for row in report.rows),
        data=page_data(report, cells),
    )


def _hash(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _axis_end(metrics: Sequence[Metric]) -> float:
    """Return where the chart of changes ends. It has zero in its middle."""
    reach = max((max(-m.change.low, m.change.high) for m in metrics if m.change), default=0)
    return next(end for end in _AXIS_ENDS if end >= reach)


def page_data(report: Report, cells: Sequence[Sequence[Place]]) -> str:
    """Return the JSON that the page's script shows. It has no `<`, so no text can end it."""
    passages: _Passages = {}
    items, characters = [], 0
    for row, places in zip(report.rows, cells, strict=True):
        items.append(_item(row, places, passages, diffed=characters < _CHARACTERS_DIFFED))
        characters += sum(len(side.text) for side in row.sides) * bool(items[-1]["diff"])
    broken = list(map(_broken, report.broken[:_BROKEN_SHOWN]))
    data = orjson.dumps({"broken": broken, "items": items, "passages": list(passages)})
    return data.decode().replace("<", r"\u003c")


def _broken(broken: Broken) -> dict[str, Any]:
    return {
        "title": broken.title,
        "tone": "unsure" if broken.outcome in ("changed", "error") else "bad",
        "question": broken.question,
        "reasons": broken.reasons,
        "diffs": [_diff(abridged(diff)) for diff in broken.diffs],
        "reply": _rendered(broken.reply),
    }


def _item(
    row: ReportRow, places: Sequence[Place], passages: _Passages, *, diffed: bool
) -> dict[str, Any]:
    texts = [side.text for side in row.sides]
    return {
        "id": row.id,
        "query": row.query,
        "group": row.group,
        "tone": row.tone,
        "stage": row.stage,
        "remark": row.remark,
        "expected": [(name, _rendered(text)) for name, text in row.expected],
        "history": [(role, _rendered(text)) for role, text in row.history],
        "cells": sorted({cell_key(*place) for place in places}),
        "diff": _diff(reply_diff(*texts)) if diffed and len(set(texts)) == 2 else [],
        "sides": [_side(side, passages) for side in row.sides],
    }


def _diff(diff: Sequence[Word]) -> list[Node]:
    nodes: list[Node] = []
    for change, words in groupby(diff, lambda word: word.change):
        parts: list[Node] = []
        for word in words:
            is_marked = word.is_figure and change != "same"
            parts += [["mark", word.text] if is_marked else word.text, word.after]
        nodes += [[_DIFF_TAGS[change], *parts[:-1]], parts[-1]]
    return nodes


def _rendered(markdown: str) -> list[Node]:
    return list(map(_node, SyntaxTreeNode(parser().parse(markdown)).children))


def _node(node: SyntaxTreeNode) -> Node:
    """Return a piece of Markdown as elements with no attributes. A link's address is shown."""
    match node.type:
        case "text" | "image":
            return node.content
        case "softbreak" | "hardbreak":
            return ["br"]
        case "fence" | "code_block":
            return ["pre", node.content]
        case "code_inline":
            return ["code", node.content]
        case "link":
            label: Node = ["u", *map(_node, node.children)]
            return ["span", label, ["small", f" ({node.attrs['href']})"]]
    tag = "h4" if node.type == "heading" else "span" if node.hidden else node.tag or "span"
    return [tag, *map(_node, node.children)]


def _side(side: Side, passages: _Passages) -> dict[str, Any]:
    turn = side.turn()
    return {
        "title": side.title,
        "outcome": side.outcome,
        "tone": side.tone,
        "reply": _rendered(side.text),
        "reasons": side.reasons,
        "facts": _facts(turn) if turn else {},
        "sources": [
            (passages.setdefault(_passage(source), len(passages)), source.cited)
            for source in (turn.sources if turn else [])
        ],
    }


def _facts(turn: Turn) -> dict[str, str]:
    time = turn.timings_ms.get("total")
    facts = {
        "Intent": turn.intent,
        "Skills": listed(turn.skills),
        "Route": turn.route,
        "Tools": listed(use.name for use in turn.tool_calls),
        "Time": time and duration(time),
        "Tokens": turn.usage and f"{turn.usage.input:,} in, {turn.usage.output:,} out",
    }
    return {name: str(value) for name, value in facts.items() if value}


def _passage(source: Source) -> tuple[str, str, str, str | None]:
    """Return a passage for the page. Only a web address may become a link."""
    is_web = source.url and source.url.lower().startswith(_WEB)
    heading = source.heading.rpartition(" > ")[2]
    return source.page, heading, plain_text(source.text), source.url if is_web else None


@dataclass(frozen=True, slots=True)
class Cell:
    count: int
    key: str
    tone: str
    shade: int


@dataclass(frozen=True, slots=True)
class Grid:
    matrix: Matrix
    columns: list[str]
    rows: dict[str, list[Cell]]
    labels_left_out: int


def grids_of(matrices: Sequence[Matrix], cells: Sequence[Sequence[Place]]) -> list[Grid]:
    """Return a grid for each matrix that any row is counted in."""
    grids = []
    for matrix in matrices:
        pairs = [place[1:] for places in cells for place in places if place[0] == matrix.title]
        spelling = {label.casefold(): label for pair in reversed(pairs) for label in reversed(pair)}
        if counts := Counter((spelling[a.casefold()], spelling[b.casefold()]) for a, b in pairs):
            grids.append(_grid(matrix, counts))
    return grids


def cell_key(matrix: str, row: str, column: str) -> str:
    return f"{matrix}: {row.casefold()} → {column.casefold()}"


def _grid(matrix: Matrix, counts: Counter[tuple[str, str]]) -> Grid:
    """Lay the counts out. Of many labels, those of the commonest mistakes are kept."""
    totals: Counter[str] = Counter()
    for (row, _), amount in counts.items():
        totals[row] += amount
    mistakes_first = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair]))
    every = list(dict.fromkeys(label for pair in mistakes_first for label in pair))
    labels = sorted(every[:_LABELS_SHOWN], key=lambda x: (x.startswith("("), x.casefold()))

    def cell(row: str, column: str) -> Cell:
        amount = counts[row, column]
        tone = "agrees" if row == column else matrix.tones.get(column, "unsure")
        shade = ceil(_SHADES * amount / totals[row])
        return Cell(amount, cell_key(matrix.title, row, column), tone, shade)

    rows = {row: [cell(row, column) for column in labels] for row in labels if totals[row]}
    return Grid(matrix, labels, rows, len(every) - len(labels))
