"""Choosing a conversation, and what it leaves in the workspace."""

import json
import re
import stat
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.commands import finish
from tests.support.http import free_port

PRICE = "How much is the Team plan?"
CLICK = ("--click-cta", 1)
LEGACY = ("--feature", "enable_new_agentic_system=false")


def state_of(workspace):
    return json.loads((workspace.root / ".chat_session.json").read_text())


def test_a_first_run_answers_with_its_sources_and_says_the_rest_aside(run, workspace):
    result = run("cli-chat", PRICE, "--site", "demo")

    answer, sources = result.out.split("\n\nSources:\n")
    assert "$49" in answer
    assert "/pricing" in sources
    state = state_of(workspace)
    assert re.fullmatch(r"cli_demo_\d{8}T\d{6}_[0-9a-f]{6}", state["session_id"])
    assert result.err.startswith(f"Log: logs/chat-{state['session_id']}.log\n")
    assert "offline" in result.err
    assert "--model" in result.err
    assert (state["version"], state["site_name"], state["turn_count"]) == (1, "demo", 1)
    assert datetime.fromisoformat(state["last_message_at"]).tzinfo == UTC


def test_a_question_a_follow_up_and_a_booking_across_runs(run, chat, store_env):
    run.env |= store_env
    assert "$49" in chat(PRICE, "-s", "demo")["response"]
    assert "$490" in chat("And per year?", "-c")["response"]
    assert chat("-c", *CLICK)["state"]["booking"]["step"] == "awaiting_email"

    turn = chat("ann+shifts@example.org", "-c")

    booking = turn["state"]["booking"]
    assert (turn["number"], turn["route"], booking["step"]) == (4, "BOOKING", "complete")
    assert parse_qs(urlsplit(booking["redirect_url"]).query) == {"email": [booking["email"]]}
    assert booking["email"] == "ann+shifts@example.org"
    assert booking["redirect_url"] in turn["response"]


def test_continue_takes_the_last_used_and_names_it(run, chat):
    chat(*CLICK, "-s", "demo", "--session", "a")
    chat(*CLICK, "-s", "demo", "--session", "b")
    chat("no thanks", "--session", "a")

    result = run("cli-chat", *CLICK, "-c", "--json")

    assert (result.json["session_id"], result.json["number"]) == ("a", 3)
    assert "Session: a " in result.err
    assert chat(*CLICK, "-c", env={"CLI_CHAT_SESSION": "b"})["session_id"] == "b"


def test_continue_keeps_environment_model_and_flags_until_given_anew(run, chat, llm):
    run.write(".env.staging", "\n".join(f"{name}={value}" for name, value in llm.env.items()))
    chat(*CLICK, "-s", "demo", "--env", "staging", "--model", "openai:one", *LEGACY)

    kept = chat(PRICE, "-c")
    anew = chat(*CLICK, "-c", "--model", "offline", "--feature", "enable_new_agentic_system=yes")

    assert (kept["environment"], kept["model"], kept["system"]) == (
        "staging",
        "openai:one",
        "legacy",
    )
    assert llm.requests[0]["model"] == "one"
    assert (anew["environment"], anew["model"], anew["system"]) == ("staging", "offline", "new")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["Hi"], "--site"),
        (["-s", "demo"], "no message"),
        (["  ", "-s", "demo"], "empty"),
        (["Hi", "-c"], "no conversation yet"),
        (["--info"], "no conversation yet"),
        (["Hi", "--session", "new"], "--site"),
        (["Hi", "-s", "demo", "--session", "../../x"], "cannot be a conversation id"),
        (["Hi", "-s", "acme.com"], "demo. Add it with: cli-site add https://acme.com"),
        (["Hi", "-s", "../demo"], "There is no site"),
        (["Hi", "-s", "demo", "--env", "prod"], "Choose from: development"),
        (["Hi", "-s", "demo", "--feature", "model_clasifier=true"], "mean model_classifier?"),
        (["Hi", "-s", "demo", "--feature", "model_classifier=ture"], "mean true?"),
        (["Hi", "-s", "demo", "--model", "opnai:x"], "openai"),
        (["-s", "demo", "--click-cta", "3"], "1 (Book a demo)"),
        (["Hi", "--sight", "demo"], "--site"),
    ],
)
def test_a_mistake_is_one_line_and_starts_no_conversation(run, workspace, arguments, words):
    result = run("cli-chat", *arguments, code=1)

    assert words in result.error
    assert result.out == ""
    assert not (workspace.root / ".chat_session.json").exists()


def test_a_site_is_found_by_its_address_and_keeps_its_conversations(run, chat):
    run.write("sites/acme.com/site.toml", '[[cta]]\nlabel = "Go"\nurl = "https://acme.example"')

    assert chat(*CLICK, "-s", "https://www.Acme.com/")["site_name"] == "acme.com"
    assert "is on the site acme.com" in run("cli-chat", "Hi", "-c", "-s", "demo", code=1).error


def test_history_that_is_elsewhere_or_expired_is_named(run, chat, redis_url, shared_redis):
    redis = {"REDIS_URL": redis_url}
    chat(*CLICK, "-s", "demo", env=redis)

    assert "another store: redis://" in run("cli-chat", "Hi", "-c", code=1).error
    shared_redis.client.flushall()
    assert "expired" in run("cli-chat", "Hi", "-c", env=redis, code=1).error


def test_an_unreachable_redis_is_an_error_but_info_needs_no_server(run, chat, workspace):
    turn = chat(*CLICK, "-s", "demo")
    run.env["REDIS_URL"] = f"redis://:sesame-open@127.0.0.1:{free_port()}"

    failed = run("cli-chat", "Hi", "-s", "demo", "--debug", code=1)
    info = run("cli-chat", "--info", "--json").json

    assert "Redis" in failed.error
    assert "sesame-open" not in failed.err
    assert (info["session_id"], info["turn_count"], info["store"]) == (
        turn["session_id"],
        1,
        "sqlite",
    )
    assert info["log"] == str(workspace.log_file(turn["session_id"]))


def test_the_log_tells_each_turn_in_full_and_is_private(run, demo, llm):
    run.env |= llm.env
    llm.reply("It is $49 [1].")
    llm.fail(401, f"Incorrect API key {llm.key}")
    first = run("cli-chat", PRICE, "-s", "demo", "--model", "openai:x")
    second = run("cli-chat", "And per year?", "-c", "--debug", "--json", code=1)

    latest = demo.root / "logs/chat-latest.log"
    log = latest.read_text()
    assert str(latest.readlink()) == f"chat-{second.json['session_id']}.log"
    for part in (PRICE, "It is $49 [1].", "intent: LEARN", "[1] pricing", "<passage", "retrieve:"):
        assert part in log
    assert second.json["error"] in log
    assert "Stage retrieve" in second.err
    assert "Stage retrieve" not in first.err + first.out + second.out
    assert llm.key not in log + second.err + second.out
    for path in (latest, demo.root / ".chat_session.json", demo.data):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_eight_first_runs_at_once(run, workspace, store_env):
    run.write("sites/shop/site.toml", "builtin_skills = false")
    run.write("sites/shop/intents.jsonl", '{"text": "When are you open?", "labels": ["HOURS"]}')
    run.write("sites/shop/pages/hours.md", "# Opening hours\n\nThe shop opens at nine on weekdays.")
    ask = ("cli-chat", "When does the shop open?", "-s", "shop", "--json")

    turns = [finish(each).json for each in [run.start(*ask, env=store_env) for _ in range(8)]]

    assert all("nine" in turn["response"] and not turn["notices"] for turn in turns)
    assert len({turn["session_id"] for turn in turns}) == 8
    assert (workspace.root / "logs/chat-latest.log").read_text().count("=== Turn 1") == 1
    assert run("cli-chat", "Thanks", "-c", "--json", env=store_env).json["number"] == 2


def test_a_damaged_state_file_is_set_aside_and_rebuilt(run, chat, workspace):
    first = chat(*CLICK, "-s", "demo")
    run.write(".chat_session.json", '{"session_id": "cli_de')

    result = run("cli-chat", *CLICK, "-c", "--json")

    assert result.json["session_id"] == first["session_id"]
    [kept] = workspace.root.glob(".chat_session.json.damaged-*")
    assert kept.read_text() == '{"session_id": "cli_de'
    assert kept.name in result.err


def test_a_state_file_from_a_later_release_is_refused_and_kept(run):
    path = run.write(".chat_session.json", '{"version": 2}')

    assert (
        ".chat_session.json has format version 2"
        in run("cli-chat", "Hi", "-s", "demo", code=1).error
    )
    assert path.read_text() == '{"version": 2}'


def test_a_log_that_cannot_be_linked_or_written_does_not_stop_the_chat(run, chat, workspace):
    (workspace.root / "logs/chat-latest.log").mkdir(parents=True)
    assert chat(*CLICK, "-s", "demo", "--session", "a")["notices"] == []

    (workspace.root / "logs/chat-b.log").mkdir()
    [notice] = chat(*CLICK, "-s", "demo", "--session", "b")["notices"]
    assert "log" in notice
    assert chat(*CLICK, "-c")["number"] == 2
