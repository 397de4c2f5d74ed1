"""The stores, the server's state and an export as f5875aa wrote them."""

import json
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import redis

from cli_chat.core.errors import HistoryError
from cli_chat.history import open_history, redis_upgrade
from tests.history.servers import start_cluster
from tests.history.support import take_turn
from tests.released.test_version_1 import holds

STORED = Path(__file__).with_name("f5875aa")
RATED = "web_e612ca0726c9dec7fa93febc5d1147bf"
BOOKED = "web_da424ba985883f6cbf09b7c2be3a8a00"


def rows(name):
    return [json.loads(line) for line in (STORED / name).read_text("utf-8").splitlines()]


def load_sqlite(workspace, *edits):
    for name, more in (("history", edits), ("server", ())):
        with closing(sqlite3.connect(workspace.folder() / f"{name}.sqlite3")) as database:
            database.executescript((STORED / f"{name}.sql").read_text("utf-8") + ";".join(more))
    return rows("export.jsonl")


def load_redis(client, *, sharded=False):
    """Returns the turns. A cluster has the same keys, under the tag of each conversation."""
    for command, key, *values in rows("redis.jsonl"):
        if sharded and key.endswith(":version"):
            for shard in range(16):
                client.set(key.replace("main", str(shard)), 1)
            continue
        if sharded:
            named = {"RPUSH": key.split(":")[-1], "ZADD": values[-1].split("\t")[-1]}
            id = named.get(command, values[0])
            key = key.replace("main", str(zlib.crc32(id.encode()) % 16))
        client.execute_command(command, key, *values)
    return [json.loads(row[2]) for row in rows("redis.jsonl") if row[0] == "RPUSH"]


def assert_whole(history, then):
    for turn in then:
        now = history.turns(turn["session_id"])[turn["number"] - 1]
        assert holds(json.loads(now.to_json()), turn)
    visitors = history.summaries(site_name="bakery", visitors_only=True)
    assert [(each.outcome, each.rating) for each in visitors] == [
        ("lead", None),
        ("lead", None),
        ("unanswered", "down"),
    ]
    assert [each.rating for each in history.turn_summaries(RATED)] == ["up", "down"]
    assert take_turn(history, "owner").number == 2


def test_sqlite_is_upgraded_once_by_many(workspace, make_settings):
    then = load_sqlite(workspace)
    with pytest.raises(HistoryError, match="earlier format"):
        open_history(make_settings(), glance=True).summaries()

    with ThreadPoolExecutor(4) as pool:
        listings = pool.map(lambda _: open_history(make_settings()).summaries(), range(4))

    assert list(map(len, listings)) == [4] * 4
    assert_whole(open_history(make_settings()), then)
    assert RATED.encode() not in (workspace.data / "server.sqlite3").read_bytes()


def test_an_upgrade_keeps_damage_and_expiry_to_their_conversations(workspace, make_settings):
    load_sqlite(
        workspace,
        "UPDATE turns SET turn = '{' WHERE session_id = 'owner'",
        f"UPDATE conversations SET expires_at = 1 WHERE session_id = '{BOOKED}'",
    )
    history = open_history(make_settings())

    assert len(history.turns(RATED)) == 2
    assert history.summary("owner").first_query == "When do you bake?"
    with pytest.raises(HistoryError, match="turn of owner is damaged"):
        history.turns("owner")
    assert b"ada@example.com" not in (workspace.data / "history.sqlite3").read_bytes()


def test_a_full_redis_is_upgraded_after_an_interruption(start_redis, make_settings, monkeypatch):
    server = start_redis()
    then = load_redis(server.client)
    server.client.zadd("cli-chat:{main}:expiry", {BOOKED: 9e12})
    server.client.hdel("cli-chat:{main}:summaries", "owner")  # as eviction would
    server.configure(maxmemory=1)
    settings = make_settings(REDIS_URL=server.url)
    with monkeypatch.context() as patch, closing(open_history(settings)) as history:
        twice = [redis_upgrade.write_arguments] * 2
        patch.setattr(redis_upgrade, "_BATCH", 1)
        patch.setattr(redis_upgrade, "write_arguments", lambda changes: twice.pop()(changes))
        with pytest.raises(IndexError):
            history.summaries()

    with closing(open_history(settings)) as history:
        assert len(history.summaries()) == 4
        server.configure(maxmemory=0)
        assert_whole(history, then)

    kinds = {key.decode().split(":")[2] for key in server.client.keys("cli-chat:{*")}
    assert kinds == {"version", "lists", "pieces", "conversation"}
    assert not server.client.exists("cli-chat:server:v1:ratings")
    assert server.client.ttl(f"cli-chat:{{main}}:conversation:{BOOKED}") > 0


def test_a_cluster_is_upgraded_by_several_at_once(start_redis, make_settings):
    [node] = start_cluster(start_redis, "cluster-announce-ip 127.0.0.1", masters=1)
    with closing(redis.Redis("127.0.0.1", node.port)) as client:
        then = load_redis(client, sharded=True)
    settings = make_settings(REDIS_URL=f"redis+cluster://{node.address}")

    with closing(open_history(settings)) as history, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: len(history.summaries()), range(3))) == [4] * 3
        assert_whole(history, then)


def test_an_export_imports_and_is_exported_with_its_ratings(cli_session, workspace, redis_url):
    then = load_sqlite(workspace)

    again = cli_session("import", STORED / "export.jsonl")
    exported = cli_session("export", "--all").out
    cli_session("import", "-", stdin=exported, env={"REDIS_URL": redis_url})

    assert again.out == "4 conversations: 4 unchanged.\n"
    now = [json.loads(line) for line in exported.splitlines()]
    assert holds(now, then)
    assert [each["rating"] for each in now if "rating" in each] == ["up", "down"]
    assert cli_session("export", "--all", env={"REDIS_URL": redis_url}).out == exported


def test_leads_are_listed_and_the_unsent_still_wait(cli_session, workspace, store_env, monkeypatch):
    if url := store_env.get("REDIS_URL"):
        monkeypatch.setenv("REDIS_URL", url)
        with closing(redis.Redis.from_url(url)) as client:
            then = load_redis(client)
    else:
        then = load_sqlite(workspace)
    made_by = {turn["query"]: turn["id"] for turn in then}

    listed = cli_session("leads", "--json").json

    assert [(each["id"], each["email"], each["delivered"]) for each in listed] == [
        (f"handoff_{made_by['bob@example.com']}", "bob@example.com", False),
        (f"booking_{made_by['ada@example.com']}", "ada@example.com", False),
    ]
    assert "book a demo" in listed[1]["request"]
    assert cli_session("leads", "--json").json == listed
