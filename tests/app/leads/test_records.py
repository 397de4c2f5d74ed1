"""Leads as records: listed, settled, moved, expired and erased."""

import csv
import json
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest
from redis import Redis

from cli_chat import Chatbot, TurnFailedError
from cli_chat.app.leads import erase_leads, list_leads, set_status
from cli_chat.chat.service import Service
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.history.leads.store import LeadStore
from tests.support.waiting import wait_until


def visit(bot, *messages, id=None, served=True):
    chat = bot.chat(id, persist=True)
    chat.is_served = served
    for message in messages:
        chat.prompt(message)
    return chat


def emails(service):
    return [lead.email for lead in list_leads(service)]


def test_leads_are_listed_once_settled_and_safe_in_a_spreadsheet(bot, cli_session):
    chat = visit(bot, "=1+1 Book a demo", "ann@example.org", "Thanks", "Can I talk to a human?")
    chat.fork(id="fork")
    visit(bot, "Can I talk to a human?", "tester@example.org", served=False)

    handoff, booking = cli_session("leads", "--visitors", "--json").json
    cli_session("leads", "--done", booking["id"][:14])
    rows = list(csv.DictReader(cli_session("leads", "--csv").out.splitlines()))

    assert [(each["kind"], each["turn"]) for each in (handoff, booking)] == [
        ("handoff", 4),
        ("booking", 2),
    ]
    assert [(row["source"], row["status"], row["delivered"]) for row in rows] == [
        ("command", "new", ""),
        ("visitor", "new", "False"),
        ("visitor", "done", "False"),
    ]
    assert rows[2]["first_message"] == "'=1+1 Book a demo"
    assert "Undelivered: 1 lead" in cli_session("leads").err
    assert "no lead 'x'" in cli_session("leads", "--done", "x", code=1).error


def test_an_undone_test_turn_leaves_no_lead(bot):
    visit(bot, "Can I talk to a human?", "tester@example.org", served=False).undo()

    assert emails(bot.service) == []


def test_an_export_carries_each_leads_status_and_an_old_one_its_turns(bot, cli_session, run):
    visit(bot, "Can I talk to a human?", "ann@example.org")
    [lead] = list_leads(bot.service)
    done = set_status(bot.service, lead.id, "done")
    rows = [json.loads(line) for line in cli_session("export", "--all").out.splitlines()]

    for text, status in ((rows, "done"), ([row | {"leads": []} for row in rows], "new")):
        cli_session("delete", "--all", "--yes")
        assert emails(bot.service) == []
        run.write("all.jsonl", "\n".join(map(json.dumps, text)))
        cli_session("import", "all.jsonl")

        [back] = list_leads(bot.service)
        assert (back.id, back.email, back.status) == (done.id, "ann@example.org", status)


def test_expiry_spares_an_undelivered_lead_and_erasing_does_not(
    demo, store_env, cli_session, monkeypatch
):
    for name, value in (store_env | {"CLI_CHAT_HISTORY_TTL": "600"}).items():
        monkeypatch.setenv(name, value)
    with Chatbot("demo") as bot:
        for name in ("ann", "bo"):
            visit(bot, "Can I talk to a human?", f"{name}@example.org", id=name)
        set_status(bot.service, list_leads(bot.service)[0].id, "done")
        later = time.time() + 601
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            for name in ("ann", "bo"):
                bot.service.history.delete(name)  # as the store does, telling no one
            assert emails(bot.service) == ["ann@example.org"]

        assert "cli-session delete ann" in cli_session("search", "ann@example.org").err
        cli_session("delete", "ann", "--yes")

        assert emails(bot.service) == []
    assert not any(b"@example.org" in path.read_bytes() for path in demo.data.glob("leads*"))


def test_a_lead_through_v1_is_kept_once_and_can_be_corrected(served, hook, cli_session):
    client, messages = served(hook.env), []

    def say(text):
        messages.append({"role": "user", "content": text})
        for _ in range(2):  # as a client does whose first reply was lost
            reply = client.post(
                "/v1/chat/completions", json={"model": "demo", "messages": messages}
            )
        messages.append(reply.json()["choices"][0]["message"])

    say("Can I talk to a human?")
    say("ann@exmaple.org")
    say("Is there a free trial?")
    say("Sorry, my address is ann@example.org")

    [lead] = cli_session("leads", "--json").json
    assert (lead["email"], lead["source"]) == ("ann@example.org", "visitor")
    wait_until(lambda: any(each["email"] == "ann@example.org" for each in hook.bodies))
    assert {each["id"] for each in hook.bodies} == {lead["id"]}
    cli_session("delete", "--all", "--yes")
    assert cli_session("leads", "--json").json == []


def test_a_lead_is_on_disk_before_the_model_is_called(demo, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.env["OPENAI_BASE_URL"])
    seen = []
    llm.respond = lambda _: seen.extend(LeadStore(Settings.load()).find()) or "14 days [1]."

    with Chatbot("demo", model="openai:x") as bot:
        visit(bot, "Can I talk to a human?", "ann@example.org. How long is the free trial?")

    assert [lead.email for lead in seen] == ["ann@example.org"]


def test_nothing_is_confirmed_that_could_not_be_written(bot, demo):
    chat = visit(bot, "Can I talk to a human?")
    (demo.data / "leads.sqlite3").write_text("This is no database, whatever its name says.")

    with pytest.raises(TurnFailedError, match=r"leads\.sqlite3.*move it away") as failure:
        chat.prompt("ann@example.org")

    assert failure.value.turn.response == ""


def test_a_lost_file_is_made_again_from_the_conversations(bot, demo):
    visit(bot, "Can I talk to a human?", "ann@exmaple.org", "I meant ann@example.org")
    [lead] = list_leads(bot.service)
    (demo.data / "leads.sqlite3").unlink()

    assert [(each.id, each.email) for each in list_leads(bot.service)] == [(lead.id, lead.email)]
    with closing(sqlite3.connect(demo.data / "leads.sqlite3")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)


def test_machines_share_leads_and_restore_what_redis_loses(
    demo, start_redis, tmp_path, monkeypatch
):
    redis = start_redis()
    monkeypatch.setenv("REDIS_URL", redis.url)

    def machine(name):
        return Service(Settings.load(workspace=Workspace(tmp_path / name)))

    with Chatbot("demo") as bot, machine("second") as second, machine("third") as third:
        for name in ("ann", "bo"):
            visit(bot, "Can I talk to a human?", f"{name}@example.org", id=name)
        assert emails(second) == ["bo@example.org", "ann@example.org"]
        erase_leads(second, "bo")
        set_status(second, list_leads(second)[0].id, "done")

        redis.restart()
        assert len(emails(bot.service)) == 2  # it has not heard of the erasure
        list_leads(second)

        for service in (bot.service, third):
            [lead] = list_leads(service)
            assert (lead.email, lead.status) == ("ann@example.org", "done")


def test_a_full_or_absent_redis_hides_no_lead(demo, start_redis, cli_session, monkeypatch):
    redis = start_redis()
    monkeypatch.setenv("REDIS_URL", redis.url)
    with Chatbot("demo") as bot:
        chat = visit(bot, "Can I talk to a human?")
        redis.configure(maxmemory=1)
        with pytest.raises(TurnFailedError, match="not stored"):
            chat.prompt("ann@example.org")

    for fault in (lambda: None, redis.kill):
        fault()
        listing = cli_session("leads", code=1)

        assert "ann@example.org" in listing.out
        assert "this machine" in listing.err


def test_an_export_carries_a_lead_whose_conversation_is_gone(bot, cli_session, run):
    visit(bot, "Can I talk to a human?", "ann@example.org", id="ann")
    [lead] = list_leads(bot.service)
    bot.service.history.delete("ann")  # as expiry does

    run.write("all.jsonl", cli_session("export", "--all").out)
    cli_session("delete", "--all", "--yes")
    assert emails(bot.service) == []

    assert cli_session("import", "all.jsonl", "--json").json["imported"] == ["ann"]
    assert list_leads(bot.service) == [lead]


def test_no_byte_of_an_erased_lead_stays_in_a_file_whose_rows_have_moved(bot, demo):
    visit(bot, "Can I talk to a human?", "ann@example.org")
    store, [first] = bot.service.leads, list_leads(bot.service)
    leads = [
        replace(first, id=f"{n * 7919 % 600}", email=f"{kind}@example.org", request="x" * (n * 9))
        for n, kind in enumerate(["erased", "kept"] * 300)
    ]
    store.add_missing(leads)

    store.erase(leads[::2])

    assert len(emails(bot.service)) == 301
    assert not any(b"erased@" in path.read_bytes() for path in demo.data.glob("leads*"))
    assert store.mark("erased") == ""


def test_an_export_saves_the_lead_of_an_evicted_conversation(
    demo, start_redis, cli_session, monkeypatch
):
    monkeypatch.setenv("REDIS_URL", (server := start_redis()).url)
    with Chatbot("demo") as bot, Redis.from_url(server.url) as client:
        visit(bot, "Can I talk to a human?", "ann@example.org", id="evicted")
        client.delete(*client.keys("*evicted*"))

    export = cli_session("export", "--all", code=1)

    assert [lead["email"] for lead in json.loads(export.out)["leads"]] == ["ann@example.org"]
