"""Stores as version 1 wrote them. Every later release must go on with them."""

import sqlite3
from contextlib import closing
from pathlib import Path

from cli_chat.core.decoding import read_jsonl
from tests.history.support import ids, take_turn

STORED = Path(__file__).with_name("version_1")


def assert_goes_on(history):
    assert [turn.response for turn in history.turns("a")] == ["49 €."]
    assert take_turn(history).number == 2
    assert ids(history.summaries(site_name="demo")) == history.session_ids("", limit=2) == ["a"]
    assert history.summary("a").first_query == "Ça coûte combien ?"


def test_sqlite(open_store, workspace):
    with closing(sqlite3.connect(workspace.folder() / "history.sqlite3")) as connection:
        connection.executescript((STORED / "sqlite.sql").read_text(encoding="utf-8"))
    assert_goes_on(open_store())


def test_redis(open_store, redis_url, shared_redis):
    for _, command in read_jsonl(STORED / "redis.jsonl"):
        shared_redis.client.execute_command(*command)
    assert_goes_on(open_store(REDIS_URL=redis_url))
