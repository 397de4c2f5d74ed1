"""Visitors' conversations, written straight into a store at any age."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from cli_chat.core.clock import timestamp
from cli_chat.core.turn import Source, Turn
from cli_chat.history.packing import pack


def answered(query, page="pricing", **fields):
    fields = {"response": "It is so. [1]", "answered": True, **fields}
    return said(query, sources=[Source(page, cited=True)], unanswered_reason=None, **fields)


def said(query, **fields):
    """A turn, which went unanswered unless the fields say otherwise."""
    fields = {"response": "I do not know.", "unanswered_reason": "no page has it", **fields}
    return Turn(session_id="", site_name="", number=0, query=query, route="ANSWER", **fields)


def conversation(site, turns, *, days_ago=0.0, rating=None, id=None):
    """Return the packed turns of one conversation. `rating` is that of the last."""
    id, start = id or f"web_{os.urandom(16).hex()}", datetime.now(UTC) - timedelta(days=days_ago)
    return [
        pack(
            replace(
                turn,
                id=os.urandom(16).hex(),
                session_id=id,
                site_name=site,
                number=number,
                served=id.startswith("web_"),
                created_at=timestamp(start - timedelta(seconds=20 * (len(turns) - number))),
            ),
            rating if number == len(turns) else None,
        )
        for number, turn in enumerate(turns, start=1)
    ]


def store(history, conversations):
    assert all(history.write([history.addition(None, each) for each in conversations]))
