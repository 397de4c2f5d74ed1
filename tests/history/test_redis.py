"""One Redis server, and what can go wrong with it."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli_chat.core.errors import HistoryError, NewerFormatError
from cli_chat.history.redis import RedisHistory
from cli_chat.history.redis_url import parse_redis_url
from tests.history.support import ids, minute, take_turn, turn
from tests.support.fixtures_redis import HOST
from tests.support.http import free_port
from tests.support.waiting import wait_until


def hasty(url):
    return RedisHistory(parse_redis_url(url), lease_seconds=0.6, append_seconds=0)


@pytest.mark.parametrize("form", ["redis://{}", "redis+cluster://{}", "redis+sentinel://{}/chats"])
def test_an_absent_redis_is_an_error_and_no_switch(open_store, workspace, form):
    history = open_store(REDIS_URL=form.format(f":s3cret@{HOST}:{free_port()}"))
    with pytest.raises(HistoryError, match=r"^Cannot reach Redis at .*unset.*\.$") as caught:
        take_turn(history)
    assert "s3cret" not in str(caught.value)
    assert list(workspace.root.iterdir()) == []


def test_a_silent_redis_is_tried_once(open_store):
    with socket.create_server((HOST, 0)) as silent:
        history = open_store(REDIS_URL=f"redis://{HOST}:{silent.getsockname()[1]}")
        with pytest.raises(HistoryError, match=r"`make redis`.*unset REDIS_URL"):
            take_turn(history)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_restart_in_mid_turn_is_waited_out(start_redis, open_store):
    server = start_redis("appendonly yes", "appendfsync always")
    history = open_store(REDIS_URL=server.url)
    first, second = take_turn(history), turn(2)
    with history.lock("a"), ThreadPoolExecutor(1) as pool:
        server.kill()
        storing = pool.submit(history.append, [second])
        server.start()
        storing.result()
    assert history.turns("a") == [first, second]


def test_a_restart_that_lost_the_data_leaves_no_gap(start_redis, open_store):
    server = start_redis()
    history = open_store(REDIS_URL=server.url)
    take_turn(history)
    server.restart()
    with pytest.raises(HistoryError, match="now has 0 turns"):
        history.append([turn(2)])


def test_a_turn_whose_reply_was_lost_is_stored_once(start_redis, open_store):
    server = start_redis()
    history = open_store(REDIS_URL=server.url)
    take_turn(history)
    server.client.config_resetstat()
    server.pause()
    with ThreadPoolExecutor(1) as pool:
        storing = pool.submit(history.append, [turn(2)])
        time.sleep(2)
        server.resume()
        storing.result()
    assert server.client.info("commandstats")["cmdstat_eval"]["calls"] >= 2
    assert [each.number for each in history.turns("a")] == [1, 2]


def test_a_failed_release_does_not_hide_the_blocks_error(start_redis):
    server = start_redis()

    def fail_without_redis():
        with hasty(server.url).lock("a"):
            server.kill()
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        fail_without_redis()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda server: server.configure(maxmemory=1), "out of memory"),
        (lambda server: server.make_read_only(), "read only.*the master"),
        (lambda server: server.configure(min_replicas_to_write=1), "replicas back"),
    ],
    ids=["full", "read-only", "alone"],
)
def test_a_redis_that_takes_no_writes_is_still_read(start_redis, fault, message):
    server = start_redis()
    history = hasty(server.url)
    first = take_turn(history)
    fault(server)
    with history.lock("a"), pytest.raises(HistoryError, match=message):
        history.append([turn(2)])
    with pytest.raises(HistoryError, match=message):
        history.check()
    assert history.turns("a") == [first]
    assert [summary.turn_count for summary in history.summaries()] == [1]


def test_a_full_redis_lets_conversations_be_deleted(start_redis, open_store):
    server = start_redis()
    history = open_store(REDIS_URL=server.url)
    history.append([turn(1), turn(2)])
    server.configure(maxmemory=1)
    for keep in (1, 0):
        history.truncate("a", keep)
        assert len(history.turns("a")) == keep


def test_a_lock_outlasts_its_lease(redis_url):
    history = hasty(redis_url)
    with ThreadPoolExecutor(1) as pool, history.lock("a"):
        waiter = pool.submit(take_turn, history)
        time.sleep(1)
        history.append([turn(1)])
    assert waiter.result().number == 2


def test_waiters_are_served_in_order(redis_url, shared_redis, open_store):
    history, waiters = open_store(REDIS_URL=redis_url), []
    with ThreadPoolExecutor(16) as pool, history.lock("a"):
        for _ in range(16):
            waiters.append(pool.submit(take_turn, history))
            wait_until(lambda: shared_redis.client.llen("cli-chat:{main}:queue:a") > len(waiters))
    assert [waiter.result().number for waiter in waiters] == list(range(1, 17))


def test_nothing_expires_unasked_and_nothing_is_left_behind(redis_url, shared_redis, open_store):
    history, client = open_store(REDIS_URL=redis_url), shared_redis.client
    take_turn(open_store(REDIS_URL=redis_url, CLI_CHAT_HISTORY_TTL="0.001"), "brief")
    wait_until(lambda: history.summary("brief") is None)
    take_turn(history)
    assert {client.ttl(key) for key in client.scan_iter()} == {-1}
    history.truncate("a", 0)
    assert sorted(client.scan_iter()) == [b"cli-chat:{main}:lists", b"cli-chat:{main}:version"]
    assert client.zrange("cli-chat:{main}:lists", 0, -1) == [b"complete"]


def test_a_newer_layout_is_refused_and_left_alone(redis_url, shared_redis, open_store):
    history = open_store(REDIS_URL=redis_url)
    shared_redis.client.set("cli-chat:{main}:version", 3)
    for use in (history.summaries, lambda: history.append([turn()])):
        with pytest.raises(NewerFormatError, match=f"{redis_url} has format version 3"):
            use()
    assert shared_redis.client.dbsize() == 1


def test_a_listing_takes_no_more_commands_as_the_store_grows(redis_url, shared_redis, open_store):
    history = open_store(REDIS_URL=redis_url)

    def commands(numbers):
        for number in numbers:
            history.append([turn(1, f"c{number}", at=number, site_name="x" if number else "rare")])
        shared_redis.client.config_resetstat()
        assert len(history.summaries(limit=5)) == len(history.session_ids("c", limit=5)) == 5
        assert ids(history.summaries(site_name="rare", limit=5)) == ["c0"]
        assert history.summaries(site_name="x", flag="down") == []
        latest = history.outlines(site_name="x", flag="review", since=minute(numbers[-3]))
        assert len(list(latest)) == 3
        history.tidy()
        counts = shared_redis.client.info("commandstats")
        return {name: each["calls"] for name, each in counts.items()}

    few = commands(range(10))
    assert commands(range(10, 600)) == few
    assert not {"cmdstat_keys", "cmdstat_scan"} & few.keys()
    assert len(set(ids(history.summaries()))) == 600
