"""What must not be lost in silence, and what must not stay once it is erased."""

import json
import random
import re
import socket
import sqlite3
import threading
from contextlib import closing, suppress

import pytest

from cli_chat import Chatbot
from cli_chat.app.doctor import diagnose
from cli_chat.history.packing import DETAILS_LOST, pack
from tests.history.support import detailed, ids, take_turn, turn
from tests.support.fixtures_redis import HOST
from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until

KEYS = "cli-chat:{main}"


@pytest.fixture
def stored(open_store, redis_url, monkeypatch):
    """Three conversations in a Redis that the commands use too."""
    monkeypatch.setenv("REDIS_URL", redis_url)
    history = open_store(REDIS_URL=redis_url)
    for id in "abc":
        history.append([detailed(1, id)])
    return history


def exported(result):
    return [json.loads(line)["session_id"] for line in result.out.splitlines()]


def test_an_evicted_conversation_is_named(stored, shared_redis, cli_session):
    shared_redis.client.delete(f"{KEYS}:conversation:b")

    export = cli_session("export", "--all", code=1)

    assert exported(export) == ["a", "c"]
    assert export.error.startswith("Error: b is missing")
    assert "b is missing" in cli_session("search", "question", code=1).error
    assert "(evicted)" in cli_session("list").out.splitlines()[2]
    cli_session("delete", "b", "--yes")
    assert exported(cli_session("export", "--all")) == ["a", "c"]


def test_evicted_lists_are_made_again(stored, shared_redis, cli_session):
    shared_redis.client.delete(f"{KEYS}:lists")
    stored.append([turn(1, "d")])

    assert exported(cli_session("export", "--all")) == ["a", "b", "c", "d"]
    shared_redis.client.delete(f"{KEYS}:lists")
    cli_session("delete", "--all", "--yes")
    assert not shared_redis.client.keys(f"{KEYS}:[cp]*")


def test_evicted_passages_cost_no_message(stored, shared_redis, cli_session):
    shared_redis.client.delete(f"{KEYS}:pieces")

    [left] = stored.turns("a")
    assert (left.query, left.sources, left.notices) == ("Question 1", [], [DETAILS_LOST])
    assert "a lacks the passages" in cli_session("export", "a", code=1).error

    stored.append([detailed(1, "d")])  # the same site again
    stored.delete("b")
    assert all(stored.turns(id)[0].sources for id in "acd")


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-random"])
def test_under_real_eviction_each_is_whole_or_named(start_redis, open_store, cli_session, policy):
    server = start_redis(f"maxmemory-policy {policy}")
    history, noise = open_store(REDIS_URL=server.url), random.Random(0)
    turns = [detailed(1, f"c{n}", at=n, response=noise.randbytes(20_000).hex()) for n in range(40)]
    for each in turns:
        history.append([each])
    server.configure(maxmemory=server.client.info("memory")["used_memory"] - 700_000)
    wait_until(lambda: server.client.info("stats")["evicted_keys"])
    server.configure(maxmemory=0)
    listed = ids(history.summaries())

    result = cli_session("export", "--all", env={"REDIS_URL": server.url}, code=None)

    lines = {line.encode() for line in result.out.splitlines()}
    whole = {each.session_id for each in turns if each.to_json() in lines}
    named = {line.split()[1] for line in result.err.splitlines()}
    assert len(whole) < 40
    assert set(listed) <= whole | named
    assert result.code == bool(named)


def test_the_doctor_and_the_server_say_what_is_at_risk(start_redis, make_settings, run):
    server = start_redis("maxmemory-policy allkeys-lru", "user ada on >hers ~* +@all -@dangerous")

    def finding(url=server.url):
        found = next(x for x in diagnose(make_settings(REDIS_URL=url), "demo") if x.name == "store")
        return f"{found.status} {found.message}"

    with run.start(
        "cli-site", "serve", "demo", "--port", 0, env={"REDIS_URL": server.url}
    ) as serve:
        serve.stdout.readline()
        serve.terminate()
        for text in (finding(), serve.stderr.read().decode()):
            assert "evict conversations and leads" in text
            assert "a restart loses every conversation" in text
    assert "does not show its settings" in finding(f"redis://ada:hers@{server.address}")
    server.configure(maxmemory_policy="volatile-lru", save="60 1")
    assert finding().startswith("warn ")
    assert "evict locks" in finding()
    assert "since its last snapshot" in finding()
    server.configure(maxmemory_policy="noeviction", appendonly="yes")
    assert finding() == f"ok {server.url}"


@pytest.fixture
def forwarder():
    """An address that leads each new connection to `ports[-1]`, as a managed Redis's name does."""
    ports = []

    def pump(source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection((HOST, ports[-1]))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"redis://{HOST}:{listener.getsockname()[1]}", ports


def test_a_server_follows_a_failover_behind_one_address(start_redis, forwarder, served):
    (url, ports), first = forwarder, start_redis()
    second = start_redis(f"replicaof {HOST} {first.port}")
    ports.append(first.port)
    visitor = Visitor(client := served({"REDIS_URL": url}))
    visitor.post(button=1).raise_for_status()
    wait_until(lambda: second.client.keys("*:conversation:*"))

    second.client.replicaof("NO", "ONE")
    first.client.replicaof(HOST, second.port)
    assert client.get("/healthz").status_code == 503
    second.client.replicaof(HOST, first.port)
    first.client.replicaof("NO", "ONE")
    assert client.get("/healthz").status_code == 200
    wait_until(lambda: second.client.info("replication")["master_link_status"] == "up")

    second.client.replicaof("NO", "ONE")
    first.client.replicaof(HOST, second.port)
    ports.append(second.port)
    assert visitor.say("ann@example.org")["number"] == 2
    assert client.get("/healthz").status_code == 200


def test_a_full_disk_fails_the_health_check(open_store, start_users):
    take_turn(history := open_store())
    history.check()
    [user] = start_users("check-full-disk")
    assert "Cannot write " in user.stdout.read()


def test_an_expired_visitor_is_gone_after_delete_all(call, cli_session, workspace):
    call("cli-chat", "--click-cta", 1, "-s", "demo", env={"CLI_CHAT_HISTORY_TTL": "1000"})
    call("cli-chat", "ada@example.com", "-c", env={"CLI_CHAT_HISTORY_TTL": "1000"})
    call("cli-chat", "--click-cta", 1, "-s", "demo")
    call("cli-chat", "ada@example.com", "-c")
    for _ in range(2):
        cli_session("undo")  # which leaves the log
    with closing(sqlite3.connect(workspace.data / "history.sqlite3")) as database, database:
        database.execute("UPDATE conversations SET expires_at = 1")

    cli_session("delete", "--all", "--yes")

    files = [path for path in workspace.root.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"ada@example.com" in path.read_bytes()] == []


def test_no_erased_words_stay_in_a_busy_file(open_store, workspace):
    """SQLite's secure_delete alone leaves a few of them."""
    history, chance, kept = open_store(), random.Random(2), set()

    def add(number):
        query = f"visitor{number}@example.org " + "x" * chance.randrange(600)
        return history.addition(None, [pack(turn(1, f"c{number}", query=query))])

    for start in range(0, 2_400, 300):
        history.write([add(number) for number in range(start, start + 300)])
        kept |= set(range(start, start + 300))
        gone = chance.sample(sorted(kept), len(kept) // 2)
        kept -= set(gone)
        with closing(sqlite3.connect(path := workspace.data / "history.sqlite3")) as file, file:
            expire = "UPDATE conversations SET expires_at = 1 WHERE session_id = 'c' || ?"
            file.executemany(expire, zip(gone))
    history.tidy()
    history.scrub()

    assert set(map(int, re.findall(rb"visitor(\d+)@", path.read_bytes()))) == kept


@pytest.mark.parametrize("window", ["128000", "10000"], ids=["whole site", "best passages"])
def test_a_second_turn_adds_little(run, llm, monkeypatch, window):
    for name, value in (llm.env | {"CLI_CHAT_CONTEXT_WINDOW": window}).items():
        monkeypatch.setenv(name, value)
    with Chatbot("demo", model="openai:x") as chatbot:
        turns = [chatbot.prompt(f"How much is the {plan} plan?") for plan in ("Team", "Business")]
    first, second = map(pack, turns)

    new_pieces = [piece for name, piece in second.pieces.items() if name not in first.pieces]
    assert turns[1].model_calls[0].messages[0].cache.whole_site == (window == "128000")
    assert len(turns[1].to_json()) > 20_000
    assert len(second.record) + sum(map(len, new_pieces)) < 5_500
    assert second.unpack() == turns[1]
