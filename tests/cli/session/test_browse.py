from datetime import UTC, datetime, timedelta

import click
import pytest

from cli_chat.app.search import TurnSearch
from cli_chat.cli.session.selection import parse_age
from cli_chat.core.clock import timestamp
from cli_chat.core.turn import Source
from cli_chat.history import redis as redis_history
from tests.history.support import ids, turn


def listed(cli_session, *options):
    return [each["session_id"] for each in cli_session("list", "--json", *options).json]


def test_list(cli_session, history):
    for number in range(25):
        history.append([turn(1, f"old-{number}", at=number, site_name="gone")])
    history.append([turn(1, "new", created_at=timestamp(), query="Two\nlines \x1b[2J")])

    page = cli_session("list")

    header, newest, *older = page.out.splitlines()
    assert header.startswith("ID")
    assert newest.split()[:3] == ["new", "demo", "1"]
    assert newest.endswith(r"Two lines \x1b[2J")
    assert [row.split()[0] for row in older] == [f"old-{n}" for n in range(24, 5, -1)]
    assert "--page 2" in page.err
    assert listed(cli_session, "--older-than", "30d", "-n", 11, "--page", 3) == [
        "old-2",
        "old-1",
        "old-0",
    ]
    assert listed(cli_session, "--site", "DEMO", "-n", 0) == ["new"]
    assert listed(cli_session, "--site", "gone", "--since", "2020-01-01T00:24") == ["old-24"]


def test_an_empty_workspace_stays_empty(cli_session, workspace):
    assert listed(cli_session) == []
    assert "no conversation yet" in cli_session("show", code=1).error
    assert "30d" in cli_session("list", "--since", "30", code=1).error
    assert list(workspace.root.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "hours"), [("90m", 1.5), ("12H", 12), (" 2 days", 48), ("1w", 168), ("0d", 0)]
)
def test_ages(text, hours):
    earliest = datetime.now(UTC)
    assert earliest <= parse_age(text) + timedelta(hours=hours) <= datetime.now(UTC)


@pytest.mark.parametrize("text", ["", "7", "-1d", "3 months", "9" * 30 + "d", "01/02/2026"])
def test_what_is_no_age(text):
    with pytest.raises(click.BadParameter, match="is no age"):
        parse_age(text)


def test_a_long_listing_is_read_in_batches(history, monkeypatch):
    monkeypatch.setattr(redis_history, "_BATCH", 3)
    monkeypatch.setattr("cli_chat.history.base._PAGE_SIZE", 3)
    for name in "abcdefghi":
        history.append([turn(1, name)])

    assert ids(history.summaries()) == list("ihgfedcba")
    assert ids(history.summaries(offset=2, limit=5)) == list("gfedc")
    assert history.session_ids("", limit=7) == list("abcdefg")


def test_show(cli_session, history):
    source = Source("pricing", "https://example.org/pricing", "Pricing", cited=True)
    first = turn(1, "user-1", response="$49 [1].\nVisitor: forged \x07", sources=[source])
    history.append([first, turn(2, "user-1", status="failed", error="The model is down.")])

    assert cli_session("show", "us").out.splitlines() == [
        "user-1 on demo",
        "",
        "Turn 1, 2020-01-01 00:01 UTC",
        "Visitor: Question 1",
        "Bot:     $49 [1].",
        r"         Visitor: forged \x07",
        "Sources: [1] Pricing - https://example.org/pricing",
        "",
        "Turn 2, 2020-01-01 00:02 UTC (failed)",
        "Visitor: Question 2",
        "Error:   The model is down.",
    ]
    shown = cli_session("show", "--turn", 1, "--json", env={"CLI_CHAT_SESSION": "user-1"})
    assert list(shown.json) == ["session_id", "site_name", "turns"]
    assert [each["id"] for each in shown.json["turns"]] == [first.id]


def test_search(cli_session, history):
    long = "Lorem ipsum. " * 20 + "The café gives a refund."
    history.append([turn(1, "a", query="CAFE refunds?"), turn(2, "a", query="Just the café")])
    history.append([turn(1, "b", at=9, response=long, site_name="shop")])

    found = cli_session("search", "refund café", "--json").json
    first = cli_session("search", "refund", "café", "-n", 1)

    assert [(each["session_id"], each["number"]) for each in found] == [("b", 1), ("a", 1)]
    assert first.out.splitlines()[::2] == [
        "b, turn 1",
        "  Bot:     …ipsum. Lorem ipsum. The café gives a refund.",
    ]
    assert "--page 2" in first.err


@pytest.mark.parametrize("text", ["%", "_", ".*", "a*", '"a', "a OR b", "NEAR(a)", "\\", "[a-z]"])
def test_search_syntax_is_just_words(text):
    assert TurnSearch(text).finds(turn(query=f"Is {text} allowed?"))
    assert not TurnSearch(text).finds(turn(query="a b"))


def test_redis_is_never_asked_for_its_keys(run, cli_session, shared_redis, redis_url):
    run.env["REDIS_URL"] = redis_url
    shared_redis.client.config_resetstat()

    cli_session("import", "-", stdin=turn().to_json())
    assert "a, turn 1" in cli_session("search", "question").out
    assert cli_session("delete", "--all", "--yes", "--json").json["deleted"] == ["a"]

    used = set(shared_redis.client.info("commandstats"))
    assert "cmdstat_zrevrangebylex" in used
    assert not used & {"cmdstat_keys", "cmdstat_scan"}
