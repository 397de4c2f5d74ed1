"""A report as one self-contained HTML page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from math import ceil
from pathlib import Path
from typing import Any

import orjson
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cli_chat import __version__
from cli_chat.core.turn import Source, Turn
from cli_chat.evals.report import content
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
from cli_chat.evals.runs.differences import DiffPart, word_diff

_TEMPLATES = Path(__file__).with_name("templates")
_AXIS_ENDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 1.0)
# A word diff is slow, and the rows that need attention come first.
_CHARACTERS_DIFFED = 500_000
_SHARE_IN_COMMON = 0.25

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
        data=page_data(report.rows, cells),
    )


def _hash(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _axis_end(metrics: Sequence[Metric]) -> float:
    """Of the chart of changes, which has zero in its middle."""
    reach = max((max(-m.change.low, m.change.high) for m in metrics if m.change), default=0)
    return next(end for end in _AXIS_ENDS if end >= reach)


def page_data(rows: Sequence[ReportRow], cells: Sequence[Sequence[Place]]) -> str:
    """It holds no `<`, so no text can end its script element. A passage stands in it once."""
    passages: _Passages = {}
    items, characters = [], 0
    for row, places in zip(rows, cells, strict=True):
        items.append(_item(row, places, passages, diffed=characters < _CHARACTERS_DIFFED))
        characters += sum(len(side.text) for side in row.sides)
    data = orjson.dumps({"items": items, "passages": list(passages)})
    return data.decode().replace("<", r"\u003c")


def _item(
    row: ReportRow, places: Sequence[Place], passages: _Passages, *, diffed: bool
) -> dict[str, Any]:
    texts = [side.text for side in row.sides]
    pieces = _marked(*texts) if diffed and len(set(texts)) == 2 else _unmarked(*texts)
    return {
        "id": row.id,
        "query": row.query,
        "group": row.group,
        "tone": row.tone,
        "stage": row.stage,
        "remark": row.remark,
        "expected": row.expected,
        "history": row.history,
        "cells": sorted({cell_key(*place) for place in places}),
        "sides": [_side(*each, passages) for each in zip(row.sides, pieces, strict=True)],
    }


def _marked(before: str, after: str) -> list[list[DiffPart]]:
    """Texts with little in common read better unmarked."""
    diff = word_diff(before, after)
    shared = sum(len(text.strip()) for kind, text in diff if kind == "same")
    if shared < _SHARE_IN_COMMON * min(len(before), len(after)):
        return _unmarked(before, after)
    return [[piece for piece in diff if piece[0] != other] for other in ("added", "removed")]


def _unmarked(*texts: str) -> list[list[DiffPart]]:
    return [[("same", text)] for text in texts]


def _side(side: Side, pieces: list[DiffPart], passages: _Passages) -> dict[str, Any]:
    turn = side.turn()
    return {
        "title": side.title,
        "outcome": side.outcome,
        "tone": side.tone,
        "pieces": pieces,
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
    """Only a web address may become a link."""
    is_web = source.url and source.url.lower().startswith(("https://", "http://"))
    heading = source.heading.rpartition(" > ")[2]
    return source.page, heading, source.text, source.url if is_web else None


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
    """Of the matrices that any row is counted in."""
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
    """Of many labels, it keeps those of the commonest mistakes."""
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
