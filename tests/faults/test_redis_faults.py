"""Redis fails while the model is answering."""

import threading
from contextlib import closing

import pytest

from cli_chat.history import open_history
from tests.faults.support import ASK, MODEL, first_turn
from tests.support.fixtures_redis import RedisServer

ANSWER = "The answer that was paid for."


@pytest.fixture
def redis(run, start_redis):
    server = start_redis("appendonly yes", "appendfsync always")
    run.env["REDIS_URL"] = server.url
    return server


@pytest.fixture
def history(redis, make_settings):
    with closing(open_history(make_settings(REDIS_URL=redis.url))) as store:
        store.append([first_turn(MODEL)])
        yield store


def pause_for_longer_than_a_reply_may_take(server):
    server.pause()
    threading.Timer(2.5, server.resume).start()


def fill(server):
    server.configure(maxmemory=1)


@pytest.mark.parametrize("fault", [RedisServer.restart, pause_for_longer_than_a_reply_may_take])
def test_a_short_outage_is_waited_out(run, shop, model, redis, history, fault):
    model.respond = lambda _: fault(redis) or ANSWER

    assert ANSWER in run(*ASK).out
    assert [turn.response for turn in history.turns("a")] == ["Yes?", ANSWER]


@pytest.mark.parametrize(
    ("fault", "repair", "cause"),
    [
        (fill, lambda server: server.configure(maxmemory=0), "out of memory"),
        (
            RedisServer.make_read_only,
            lambda server: server.client.replicaof("NO", "ONE"),
            "read only",
        ),
        pytest.param(RedisServer.kill, RedisServer.start, "Cannot reach", marks=pytest.mark.stress),
        pytest.param(RedisServer.pause, RedisServer.restart, "Timeout", marks=pytest.mark.stress),
    ],
    ids=["full", "read-only", "gone", "paused"],
)
def test_an_answer_that_is_not_stored_is_still_shown(
    run, shop, model, redis, history, workspace, fault, repair, cause
):
    model.respond = lambda _: fault(redis) or ANSWER

    result = run(*ASK, code=1)

    assert ANSWER in result.out
    assert "not stored" in result.error
    assert cause in result.error
    assert ANSWER in workspace.log_file("a").read_text()
    repair(redis)
    assert history.turns("a") == [first_turn(MODEL)]
