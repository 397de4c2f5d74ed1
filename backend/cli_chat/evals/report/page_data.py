"""A page's items, as the JSON from which its script draws those in view."""

from collections.abc import Sequence
from typing import Any

import orjson

from cli_chat.core.turn import Source, Turn
from cli_chat.evals.comparing.differences import Piece, word_diff
from cli_chat.evals.report.content import Place, Row, Side, duration, listed
from cli_chat.evals.report.grids import cell_key

# A word diff is slow, and the rows that need attention come first.
_CHARACTERS_DIFFED = 500_000
_SHARE_IN_COMMON = 0.25

_Passages = dict[tuple[str, str, str, str | None], int]


def page_data(rows: Sequence[Row], cells: Sequence[Sequence[Place]]) -> str:
    """It holds no `<`, so no text can end its script element. A passage stands in it once."""
    passages: _Passages = {}
    items, characters = [], 0
    for row, places in zip(rows, cells, strict=True):
        items.append(_item(row, places, passages, diffed=characters < _CHARACTERS_DIFFED))
        characters += sum(len(side.text) for side in row.sides)
    data = orjson.dumps({"items": items, "passages": list(passages)})
    return data.decode().replace("<", r"\u003c")


def _item(
    row: Row, places: Sequence[Place], passages: _Passages, *, diffed: bool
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


def _marked(before: str, after: str) -> list[list[Piece]]:
    """Texts with little in common read better unmarked."""
    diff = word_diff(before, after)
    shared = sum(len(text.strip()) for kind, text in diff if kind == "same")
    if shared < _SHARE_IN_COMMON * min(len(before), len(after)):
        return _unmarked(before, after)
    return [[piece for piece in diff if piece[0] != other] for other in ("added", "removed")]


def _unmarked(*texts: str) -> list[list[Piece]]:
    return [[("same", text)] for text in texts]


def _side(side: Side, pieces: list[Piece], passages: _Passages) -> dict[str, Any]:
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
