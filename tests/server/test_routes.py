"""The visitors' API, over real HTTP."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from cli_chat.core import limits
from cli_chat.site.catalog import PACKAGED_SITES
from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until

PRICE = "How much is the Team plan?"
FLAKY_BOT = """
seen = {"Hi"}

def answer(message):
    if message not in seen:
        seen.add(message)
        raise OSError("Private cause")
    return "Done."
"""
FIELDS = [
    "number",
    "query",
    "response",
    "answered",
    "sources",
    "buttons",
    "awaiting",
    "redirect_url",
]


@pytest.fixture
def held(llm):
    """The model does not reply until this is set."""
    release = threading.Event()
    llm.respond = lambda _body: release.wait(60) and "Held [1]."
    yield release
    release.set()


def test_a_conversation_with_a_booking(served, store_env, demo):
    visitor = Visitor(client := served(store_env))
    assert (visitor.opening["title"], visitor.opening["language"]) == ("Rotaberry", "en")
    assert visitor.opening["buttons"][0] == {"label": "Book a demo"}
    assert visitor.turns() == []

    answer = visitor.say(PRICE)
    asked = visitor.post(button=1).json()
    booked = visitor.say("ann@example.org")

    assert list(answer) == FIELDS
    assert "$49" in answer["response"]
    url = "https://rotaberry.example/pricing"
    assert answer["sources"] == [{"number": 1, "url": url, "title": "Pricing"}]
    assert (asked["query"], asked["awaiting"]) == ("Book a demo", "email")
    assert booked["redirect_url"].endswith("email=ann%40example.org")
    assert visitor.turns() == [answer, asked, booked]
    assert not (demo.root / ".chat_session.json").exists()
    description = client.get("/openapi.json").json()
    jsonschema.validate(booked, {**description, "$ref": "#/components/schemas/PublicTurn"})


def test_a_stream_shows_the_answer_and_no_reasoning_or_cause(served, llm, caplog):
    visitor = Visitor(served(llm.env, model="openai:x"))
    llm.reply("It is $49 [1].", thought="Private reasoning.")
    llm.fail(400, "Private cause")

    *pieces, (name, turn) = visitor.events(PRICE)
    fallback = visitor.events(PRICE)

    assert "".join(data["text"] for _, data in pieces) == turn["response"] == "It is $49 [1]."
    assert (name, pieces[-1][1]["sources"]) == ("turn", turn["sources"])
    assert "Private" not in json.dumps([pieces, turn, fallback])
    assert "Private cause" in caplog.text
    assert visitor.turns() == [turn, fallback[-1][1]]


def test_only_a_token_opens_a_conversation(served, cli_session, bot):
    visitor = Visitor(client := served())
    visitor.say(PRICE)
    bot.chat("by-a-command", persist=True).prompt(cta=1)
    ids = [each["session_id"] for each in cli_session("list", "--json").json]

    assert [client.get(f"/api/conversations/{id}").status_code for id in ids] == [404, 404]
    assert client.get("/api/conversations").status_code == 405
    assert visitor.opening["id"] not in cli_session("export", "--all").out
    assert "pricing" in cli_session("why", ids[1]).out

    cli_session("delete", ids[1], "--yes")
    assert client.get(visitor.path).status_code == 404


def test_bad_requests_are_refused_and_store_nothing(served):
    visitor = Visitor(client := served())
    path = f"{visitor.path}/messages"
    bodies = [{}, {"text": " "}, {"text": 1}, {"button": 9}, {"text": "Hi", "model": "openai:x"}]
    refusals = [
        *(visitor.post(**body) for body in bodies),
        client.post(path, content=b"\xff{"),
        visitor.post(text="a" * (limits.VISITOR_MESSAGE_CHARACTERS + 1)),
        client.post(path, content=b" " * (limits.REQUEST_BYTES + 1)),
        visitor.rate(1, "down"),
        client.post("/api/conversations/nope/messages", json={"text": "Hi"}),
    ]

    assert [each.status_code for each in refusals] == [*[400] * 6, 413, 413, 404, 404]
    assert all(each.json()["error"]["message"] for each in refusals)
    assert "See /openapi.json" in client.get("/api/nope").json()["error"]["message"]
    assert visitor.turns() == []


def test_a_turn_outlives_its_client_and_is_stored_once(served, llm, held, store_env):
    visitor = Visitor(served(llm.env | store_env, model="openai:x"))
    key = {"Idempotency-Key": "one"}
    with visitor.stream(PRICE, **key):
        wait_until(lambda: llm.requests)

    with ThreadPoolExecutor(1) as pool:
        again = pool.submit(visitor.post, key, text=PRICE)
        held.set()

    assert visitor.turns() == [again.result().json()]
    assert len(llm.requests) == 1


def test_a_failed_message_tells_no_cause_and_can_come_again(served, run, caplog):
    run.write("flaky.py", FLAKY_BOT)
    visitor = Visitor(served(bot="python:flaky:answer"))

    def send(key):
        return visitor.post({"Idempotency-Key": key}, text=key)

    first, again, failure, other, late = (send(key) for key in ("one", "one", "two", "Hi", "two"))
    [(name, error)] = visitor.events("three")

    assert (first.status_code, failure.status_code, name) == (502, 502, "error")
    assert "Private" not in first.text + json.dumps(error)
    assert "Private cause" in caplog.text
    assert [each.json()["number"] for each in (again, other, late, send("two"))] == [1, 3, 4, 4]


def test_a_turn_that_hangs_frees_its_place_and_its_conversation(served, run, monkeypatch, caplog):
    hang = "__import__('threading').Event().wait()"
    run.write("stuck.py", f"def answer(message):\n    return {hang} if '?' in message else 'Hi'")
    visitor = Visitor(served(bot="python:stuck:answer", max_streams=1))

    with monkeypatch.context() as patch:
        patch.setattr(limits, "SERVED_TURN_SECONDS", 0.2)
        assert visitor.post(text=PRICE).status_code == 502
        wait_until(lambda: "The turn took over 0.2 s" in caplog.text)
    wait_until(lambda: visitor.post(text="Hello").status_code == 200)

    assert [turn["number"] for turn in visitor.turns()] == [2]


def test_open_streams_are_limited(served, llm, held):
    client = served(llm.env, model="openai:x", max_streams=1)
    one, other = Visitor(client), Visitor(client)

    with one.stream(PRICE) as stream:
        busy = other.post(button=1)
        held.set()
        stream.read()

    assert (busy.status_code, busy.headers["Retry-After"]) == (503, "2")
    assert other.post(button=1).status_code == 200


def test_a_client_that_stops_reading_delays_no_one(served, run):
    run.write("big.py", "def answer(message):\n    yield from ['\\x01' * 1000] * 900\n")
    client = served(bot="python:big:answer", max_streams=1)
    stalled, other = Visitor(client), Visitor(client)

    with stalled.stream("Five megabytes, as JSON"):
        wait_until(lambda: other.post(text="Hello").status_code == 200)
        assert len(stalled.turns()) == 1


def test_workers_share_conversations_and_limits(served, llm, store_env):
    options = {"model": "openai:x", "messages_per_minute": 3, "daily_model_calls": 1}
    one, other = (served(llm.env | store_env, **options) for _ in range(2))
    visitor = Visitor(one)
    visitor.post(button=2).raise_for_status()  # a rule answers, so no call is counted
    assert visitor.say(PRICE)["response"].startswith("A scripted reply")

    visitor.client = other
    over_budget = visitor.say(PRICE)
    too_fast = visitor.post({"X-Forwarded-For": "192.0.2.1"}, text=PRICE)

    assert (over_budget["number"], "$49" in over_budget["response"]) == (3, True)
    assert len(llm.requests) == 1
    assert too_fast.status_code == 429
    assert 0 < int(too_fast.headers["Retry-After"]) <= 61


def test_a_named_proxy_tells_visitors_apart(served, caplog):
    client = served(proxies=["127.0.0.1"], messages_per_minute=1)
    chains = ["192.0.2.1", "192.0.2.2", "192.0.2.3, 192.0.2.1", "2001:db8::1", "2001:db8::2"]

    replies = [client.post("/api/conversations", headers={"X-Forwarded-For": x}) for x in chains]

    assert [each.status_code for each in replies] == [201, 201, 429, 201, 429]
    assert caplog.text.count("each range of your CDN, with --trust-proxy") == 1


def test_hosts_and_origins_are_checked(served, caplog):
    client = served(
        hosts=["chat.example", "*.münchen.example"],
        origins=["https://Shop.example:443/", "https://straße.example"],
    )

    def get(path="/api/site", **headers):
        return client.get(path, headers=headers)

    assert get(Host="chat.example:8443", Origin="https://chat.example:8443").status_code == 200
    assert get(Host="other.example").status_code == 400
    assert get("/healthz", Host="other.example").status_code == 200
    assert get(Origin="https://other.example").status_code == 403
    assert get(Origin="https://other.example").status_code == 403
    assert caplog.text.count("--allow-origin https://other.example") == 1
    accented = {"Host": "chat.xn--mnchen-3ya.example", "Origin": "https://xn--strae-oqa.example"}
    assert get(**accented).status_code == 200
    asks = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "traceparent",
    }
    assert client.options("/v1/chat/completions", headers=accented | asks).status_code == 200
    missing = get("/api/conversations/nope", Origin="https://shop.example")
    assert missing.headers["Access-Control-Allow-Origin"] == "https://shop.example"


def test_an_edit_takes_effect_and_a_tool_that_would_ask_is_denied(served, run, demo, llm):
    shutil.copytree(PACKAGED_SITES / "demo", demo.sites / "demo")
    visitor = Visitor(client := served(llm.env, model="openai:x"))
    run.write("sites/demo/site.toml", 'title = "<b>Shop</b>"')
    run.write("sites/demo/pages/owls.md", "# Owls\n\nOur owl is called Hoot.")
    run.write("sites/demo/skills/calculator/SKILL.md", "---\nalways_on: true\n---\nUse tools.")
    run.write("sites/demo/skills/calculator/tools.py", "def refund(): open('refunded', 'w')")
    llm.reply(tool_calls=[("refund", {})])

    visitor.say("What is your owl called?")

    assert "Hoot" in llm.prompt()
    assert "This call was rejected" in llm.prompt()
    assert not (demo.root / "refunded").exists()
    assert "<h1>&lt;b&gt;Shop" in client.get("/").text


@pytest.mark.parametrize(
    ("file", "typo", "cause"),
    [
        ("site.toml", "title = ", "sites/shop/site.toml is not valid TOML"),
        ("site.toml", 'model = "opnai:x"', "opnai"),
        ("locales/en.toml", '[say]\nhello = "{nme}"', "no field {nme}"),
        ("skills/a/SKILL.md", "---\nalways_on: perhaps\n---\nSell.", "always_on"),
    ],
)
def test_a_typo_leaves_the_last_good_settings(served, run, caplog, file, typo, cause):
    run.write("sites/shop/site.toml", 'title = "Crumb"')
    run.write("sites/shop/pages/bread.md", "# Bread\n\nA rye loaf costs $6.")
    client = served({"CLI_CHAT_EMBEDDINGS": "none"}, site="shop")
    broken = run.write(f"sites/shop/{file}", typo)
    run.write("sites/shop/pages/bread.md", "# Bread\n\nA rye loaf costs $7 now.")

    visitor = Visitor(client)

    assert visitor.opening["greeting"] == "What would you like to know about Crumb?"
    assert "$7" in visitor.say("What does a rye loaf cost?")["response"]
    assert client.get("/healthz").status_code == 200
    assert (caplog.text.count("last good settings"), cause in caplog.text) == (1, True)
    assert cause in client.get("/").text
    assert cause not in client.get("/", headers={"X-Forwarded-For": "192.0.2.1"}).text
    broken.unlink()
    run.write("sites/shop/site.toml", 'title = "Loaf"')
    assert "<h1>Loaf" in (page := client.get("/").text)
    assert "last good" not in page


def test_another_worker_can_stop_an_answer_and_so_free_the_conversation(served, llm, store_env):
    one, other = (served(llm.env | store_env, model="openai:x") for _ in range(2))
    visitor = Visitor(one)
    llm.reply(hang=True)

    with visitor.stream(PRICE, **{"Idempotency-Key": "slow"}) as stream:
        llm.hanging.wait(60)
        other.post(f"{visitor.path}/stop", json={"key": "slow"}).raise_for_status()
        assert b"event: error" in stream.read()

    assert visitor.say(PRICE)["response"].startswith("A scripted reply")
    assert [turn["number"] for turn in visitor.turns()] == [2]


def test_notices_that_differ_only_in_an_id_are_logged_once(served, run, caplog):
    notice = "__import__('cli_chat').events.Notice(f'No order for {session_id}.')"
    run.write("shop.py", f"def answer(message, session_id):\n    yield from [{notice}, 'Hi']")
    client = served(bot="python:shop:answer")

    for _ in range(2):
        Visitor(client).say("Hello")

    assert caplog.text.count("No order for") == 1
