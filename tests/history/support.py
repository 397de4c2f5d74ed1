"""What the tests of the stores share. Run as a program, it is another user of a store."""

import os
import resource
import sys
import time
from datetime import UTC, datetime, timedelta

from cli_chat.core.clock import timestamp
from cli_chat.core.errors import HistoryError
from cli_chat.core.messages import Message
from cli_chat.core.settings import Settings
from cli_chat.core.turn import ModelCall, Source, Turn
from cli_chat.history import open_history

NOBODY = 65534


def minute(number):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=number)


def turn(number=1, session_id="a", *, at=None, **fields):
    defaults = {
        "id": os.urandom(8).hex(),
        "site_name": "demo",
        "query": f"Question {number}",
        "created_at": timestamp(minute(number if at is None else at)),
    }
    return Turn(session_id=session_id, number=number, **defaults | fields)


def detailed(number=1, session_id="a", **fields):
    """A turn with passages and a prompt, which every such turn repeats."""
    sources = [Source(f"page-{n}", text=f"Passage {n} says this. " * 20) for n in range(3)]
    prompt = [Message("system", "Answer from the passages. " * 20), Message("user", session_id)]
    calls = [ModelCall("answer", "openai:x", prompt)]
    return turn(number, session_id, sources=sources, model_calls=calls, **fields)


def take_turn(history, session_id="a"):
    """As a chat does. The response names the turn before, to show what history it saw."""
    with history.lock(session_id):
        earlier = history.turns(session_id, last=1)
        new = turn(earlier[0].number + 1 if earlier else 1, session_id)
        new.response = earlier[0].id if earlier else ""
        history.append([new])
    return new


def assert_unbroken(turns):
    assert [each.number for each in turns] == list(range(1, len(turns) + 1))
    assert [each.response for each in turns[1:]] == [each.id for each in turns[:-1]]


def ids(summaries):
    return [summary.session_id for summary in summaries]


def main(action, count=1):
    history = open_history(Settings.load())
    history.summary("a")
    print("ready", flush=True)
    sys.stdin.readline()
    if action == "hold":
        with history.lock("a"):
            print("held", flush=True)
            time.sleep(60)
    if action.endswith("full-disk"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    if action == "unprivileged" and os.getuid() == 0:
        import hashlib  # noqa: F401  Python's own files may be out of nobody's reach.

        os.setuid(NOBODY)
    try:
        history.check()
        for _ in range(0 if action.startswith("check") else int(count)):
            print(take_turn(history).id, flush=True)
    except HistoryError as error:
        print(f"{len(history.turns('a'))} stored. {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
