"""What every store must do."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta, timezone
from typing import get_args

import pytest

from cli_chat.core.clock import timestamp
from cli_chat.core.errors import HistoryError, NewerFormatError
from cli_chat.core.turn import Handoff, Source, State, Unsupported
from cli_chat.history import store_name
from cli_chat.history.packing import pack
from cli_chat.history.sqlite import MemoryHistory
from cli_chat.history.summary import Flag, Summary
from tests.history.support import assert_unbroken, detailed, ids, minute, take_turn, turn
from tests.support.waiting import wait_until

LASTING = ["sqlite", "redis", "cluster", "sentinel"]
lasting_stores = pytest.mark.parametrize("kind", LASTING)


@pytest.fixture(params=["memory", *LASTING])
def kind(request):
    return request.param


@pytest.fixture
def env(kind, request):
    return (
        {}
        if kind in ("memory", "sqlite")
        else {"REDIS_URL": request.getfixturevalue(f"{kind}_url")}
    )


@pytest.fixture
def history(kind, env, open_store):
    return MemoryHistory() if kind == "memory" else open_store(**env)


def test_an_empty_store(history):
    history.append([])
    history.truncate("a", 0)
    history.truncate("a", 1)
    assert history.summary("a") is None
    assert history.turns("a") == history.summaries() == history.session_ids("", limit=5) == []


def test_turns_come_back_as_they_were(history):
    text = "L’été\u2028\x00 '; -- \\ / {x} 🙂"
    turns = [turn(1, query=text), turn(2, status="failed", response="x" * 1_000_000), turn(3)]
    history.append(turns[:2])
    history.append(turns[2:])
    assert history.turns("a") == history.turns("a", last=9) == turns
    assert history.turns("a", last=2) == turns[1:]
    assert history.turns("a", last=0) == []
    flags = ["failed", "review", "unanswered"]
    assert history.summary("a") == Summary(
        "a", "demo", turns[0].created_at, turns[2].created_at, 3, text.replace("\u2028", " "), flags
    )


def test_a_long_conversation_is_stored_in_one_go(history):
    history.append([turn(1, query="word " * 99), *(turn(number) for number in range(2, 9001))])
    assert [each.number for each in history.turns("a", last=2)] == [8999, 9000]
    assert len(history.summary("a").first_query) == 120


@pytest.mark.parametrize("numbers", [[1], [2, 3], [4], [0], [-1], [3, 5], [3, 3]], ids=str)
def test_numbers_that_do_not_follow_on_store_nothing(history, numbers):
    stored = [turn(1), turn(2)]
    history.append(stored)
    with pytest.raises(HistoryError, match=r"Turn -?\d of a "):
        history.append([turn(number) for number in numbers])
    assert history.turns("a") == stored


def test_a_conversation_starts_at_one_and_is_stored_alone(history):
    for turns in ([turn(2)], [turn(1, "a"), turn(2, "b")]):
        with pytest.raises(HistoryError):
            history.append(turns)
    assert history.summaries() == []


def test_a_repeated_append_changes_nothing(history):
    turns = [turn(1), turn(2), turn(3, id="")]
    history.append(turns)
    for repeat in (turns, turns[2:], [replace(turns[0], response="Later")]):
        history.append(repeat)
    with pytest.raises(HistoryError):
        history.append([turn(3, id="", query="Another turn without an id")])
    assert history.turns("a") == turns


def test_replacing_the_last_turn(history):
    first, second = turn(1, query="Anew", at=2), turn(2, at=9)
    history.append([turn(1)])
    history.replace_last(first)
    history.append([turn(2, at=3)])
    history.append([turn(1, "b", at=5)])
    for _ in range(2):  # as when Redis's reply is lost
        history.replace_last(second)
    for misfit in (turn(0), turn(1), turn(3), turn(1, "absent")):
        with pytest.raises(HistoryError):
            history.replace_last(misfit)

    assert history.turns("a") == [first, second]
    assert history.summary("a") == Summary(
        "a", "demo", first.created_at, second.created_at, 2, "Anew", ["review", "unanswered"]
    )
    assert ids(history.summaries()) == ["a", "b"]


def test_truncating(history):
    first = turn(1)
    history.append([first, turn(2), turn(3, at=9)])
    history.append([turn(1, "b", at=5)])
    history.truncate("a", 7)
    assert ids(history.summaries()) == ["a", "b"]

    history.truncate("a", 1)
    assert history.turns("a") == [first]
    assert history.summary("a").last_message_at == first.created_at
    assert ids(history.summaries(site_name="demo")) == ["b", "a"]
    assert take_turn(history).number == 2

    history.truncate("a", 0)
    assert history.summary("a") is None
    assert ids(history.summaries()) == history.session_ids("", limit=9) == ["b"]
    assert take_turn(history).number == 1


def test_listing(history):
    for number in (3, 0, 5, 1, 4, 2):
        history.append([turn(1, f"c{number}", at=number, site_name=["demo", "demo2"][number % 2])])

    def listed(**filters):
        return "".join(ids(history.summaries(**filters))).replace("c", "")

    assert listed() == "543210"
    assert listed(site_name="demo") == "420"
    assert listed(site_name="dem") == listed(limit=0) == listed(offset=6) == ""
    assert listed(offset=1, limit=3) == "432"
    assert listed(offset=4) == "10"
    assert listed(since=minute(2), before=minute(5)) == "432"
    assert listed(since=minute(4).astimezone(timezone(timedelta(hours=9)))) == "54"
    assert listed(site_name="demo2", before=minute(5), offset=1, limit=5) == "1"


def test_pages_of_equal_times_neither_skip_nor_repeat(history):
    names = [f"c{number:02}" for number in range(20)]
    for name in names:
        history.append([turn(1, name)])
    pages = [history.summaries(offset=offset, limit=7) for offset in (0, 7, 14)]
    assert [name for page in pages for name in ids(page)] == names[::-1]


def test_imported_times_of_any_form_sort(history):
    times = {"a": "2020-01-01T09:01:00+09:00", "b": "2020-01-01 00:02", "c": ""}
    for name, created_at in times.items():
        history.append([turn(1, name, created_at=created_at)])
    assert ids(history.summaries()) == ["b", "a", "c"]
    assert history.summary("a").created_at == timestamp(minute(1))
    assert history.turns("a")[0].created_at == times["a"]


def test_a_prefix_is_plain_text(history):
    for name in ("axb", "a_c", "a_b", "A_b", "a", "b"):
        history.append([turn(1, name)])
    assert history.session_ids("a", limit=3) == ["a", "a_b", "a_c"]
    assert history.session_ids("a_", limit=9) == ["a_b", "a_c"]
    for pattern in ("%", "*", "a?", "[a]", "é", "\udcff"):
        assert history.session_ids(pattern, limit=9) == history.summaries(site_name=pattern) == []


def test_numbers_of_any_size_are_taken(history):
    huge = 10**30
    take_turn(history)
    history.truncate("a", huge)
    assert len(history.turns("a", last=huge)) == len(history.summaries(limit=huge)) == 1
    assert history.summaries(offset=huge) == []


def test_a_turn_from_a_later_release_is_refused(history):
    history.append([turn(version=2)])
    with pytest.raises(NewerFormatError, match="version 2"):
        history.turns("a")


def test_sixteen_threads_take_turns(history):
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda _: take_turn(history), range(32)))
    assert history.summary("a").turn_count == 32
    assert_unbroken(history.turns("a"))


def test_a_holder_that_comes_again_goes_behind_those_who_wait(history):
    with ThreadPoolExecutor(1) as pool:
        with history.lock("a"):
            waiter = pool.submit(take_turn, history)
            assert take_turn(history, "b").number == 1
            time.sleep(0.3)
            assert not waiter.done()
        assert take_turn(history).number == 2


def test_another_thread_may_release_the_lock(history):
    lock = history.lock("a")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lock.__enter__).result()
    lock.__exit__(None, None, None)
    assert take_turn(history).number == 1


def test_the_blocks_error_comes_through(history):
    with pytest.raises(OSError, match="mine"), history.lock("a"):
        raise OSError("mine")
    assert take_turn(history).number == 1


def test_a_waiter_is_told_the_holder_and_may_give_up(history, monkeypatch):
    monkeypatch.setattr("cli_chat.history.base._NOTICE_SECONDS", 0)
    with history.lock("a"), ExitStack() as held, closing(history.acquire("a", held)) as waiting:
        assert f"another turn in this process ({os.getpid()})" in next(waiting).text
    assert take_turn(history).number == 1


def test_ctrl_c_ends_a_wait(history):
    ctrl_c = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with history.lock("a"):
        ctrl_c.start()
        with pytest.raises(KeyboardInterrupt):
            take_turn(history)
    signal.signal(signal.SIGINT, before)
    assert take_turn(history).number == 1


@lasting_stores
def test_the_name_is_known_without_opening(history, env, make_settings):
    assert history.name == store_name(make_settings(**env))


@lasting_stores
def test_expiry(history, env, open_store):
    brief, long = (open_store(**env, CLI_CHAT_HISTORY_TTL=ttl) for ttl in ("0.05", "1e30"))
    long.append([turn(1, "kept")])
    history.append([turn(2, "kept")])
    long.append([turn(1, "long", at=0)])
    long.append([turn(1, "gone")])
    brief.append([turn(2, "gone", at=9)])

    wait_until(lambda: history.summary("gone") is None)
    assert history.turns("gone") == []
    assert ids(history.summaries(limit=2)) == ["kept", "long"]
    assert ids(history.summaries(site_name="demo", offset=1)) == ["long"]
    assert history.session_ids("", limit=2) == ["kept", "long"]

    history.append([turn(1, "gone", query="Anew")])
    assert history.summary("gone").first_query == "Anew"
    assert len(history.summaries()) == 3


def test_a_summary_follows_its_turns_and_ratings(history):
    def facts():
        summary = history.summary("web_a")
        listed = [
            flag
            for flag in get_args(Flag)
            if history.summaries(site_name="demo", visitors_only=True, flag=flag)
        ]
        assert sorted(listed) == summary.flags
        return summary.outcome, summary.rating, "review" in listed

    cited = [Source("pricing", cited=True), Source("faq"), Source("pricing", cited=True)]
    history.append([turn(1, "web_a", answered=True, sources=cited, cost=0.0)])
    assert facts() == ("answered", None, False)
    assert history.rate("web_a", 1, "down")
    assert facts() == ("answered", "down", True)
    history.rate("web_a", 1, "up")
    history.append([turn(2, "web_a", answered=True, unsupported=[Unsupported("amount", "$9")])])
    assert facts() == ("stopped", "up", True)
    history.rate("web_a", 2, "down")
    history.replace_last(turn(2, "web_a", answered=True, model_error="It is down."))
    assert facts() == ("failed", "up", True)
    history.append([turn(3, "web_a", state=State(handoff=Handoff("complete", "a@example.org")))])
    assert facts() == ("lead", "up", True)
    history.truncate("web_a", 1)
    history.rate("web_a", 1, None)
    assert facts() == ("answered", None, False)

    [only] = history.turn_summaries("web_a")
    assert (only.pages, only.cost) == (["pricing"], 0.0)
    assert not any(history.rate(*each, "up") for each in [("web_a", 0), ("web_a", 2), ("b", 1)])


def test_ratings_and_turns_at_once_all_count(history):
    history.append([turn(number) for number in range(1, 9)])
    with ThreadPoolExecutor(9) as pool:
        adding = pool.submit(lambda: [take_turn(history) for _ in range(4)])
        assert all(pool.map(lambda number: history.rate("a", number, "up"), range(1, 9)))
        adding.result()
    assert [each.rating for each in history.turn_summaries("a")] == ["up"] * 8 + [None] * 4


def test_filtered_pages_follow_a_cursor(history):
    for number in range(12):
        id = f"{'web' if number % 2 else 'cli'}_{number:02}"
        history.append([turn(1, id, at=number // 4, answered=number % 3 > 0)])

    for site_name in ("demo", None):
        where = {"site_name": site_name, "flag": "answered"}
        first = history.summaries(limit=3, visitors_only=True, **where)
        rest = history.outlines(page_size=2, after=first[-1].cursor, **where)
        assert ids(first) == ["web_11", "web_07", "web_05"]
        assert [(each.summary.session_id, len(each.turns)) for each in rest] == [
            ("cli_04", 1),
            ("web_01", 1),
            ("cli_02", 1),
        ]


def test_shared_text_lasts_as_long_as_a_turn_uses_it(history):
    first, second, other = detailed(1, "a"), detailed(2, "a"), detailed(1, "b")
    digests = list(pack(first).pieces)
    history.append([first, second])
    history.append([other])
    history.replace_last(second)
    assert history.turns("a") == [first, second]
    assert history.turns("a", details=False)[0].response == first.response

    history.truncate("a", 1)
    history.delete("b")
    assert history.turns("a") == [first]
    history.delete("a")
    assert history.read_pieces("a", digests) == history.read_pieces("b", digests) == {}
