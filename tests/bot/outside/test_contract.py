"""What every kind of bot must do. Each is scripted to repeat what it knows, fail or hang."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cli_chat import Chatbot, Turn, TurnFailedError, events
from tests.support.fixtures_models import Raw, Reply

PYTHON_BOT = """
import asyncio

async def answer(message, history):
    if message.startswith("Fail"):
        raise RuntimeError("Scripted failure")
    if message.startswith("Hang"):
        yield "Working on it"
        await asyncio.Event().wait()
    yield "Heard: "
    yield " | ".join([*(each["content"] for each in history if each["role"] == "user"), message])
"""
TEMPLATE = """
[http_bot]
body = { messages = "{{messages}}" }
answer = "choices.0.delta.content"
"""
FIRST, SECOND = "What does the Team plan cost?", "And is there a free trial?"


def scripted_model(body):
    said = [each["content"] for each in body["messages"] if each["role"] == "user"]
    if said[-1].startswith("Fail"):
        return Raw({"error": {"message": "Scripted failure"}}, 400)
    if said[-1].startswith("Hang"):
        return Reply("Working\non it", hang=True)
    return "Heard: " + " | ".join(said)


@pytest.fixture(params=["builtin", "python", "acp", "openai-url", "template-url"])
def chatbot(request, workspace, run, monkeypatch):
    if request.param == "acp":
        yield request.getfixturevalue("sdk_chatbot")
        return
    if request.param == "python":
        run.write("mine.py", PYTHON_BOT)
        options = {"bot": "python:mine:answer"}
    elif request.param.endswith("url"):
        llm = request.getfixturevalue("llm")
        llm.respond = scripted_model
        options = {"bot": f"{llm.url}/v1"}
        if request.param == "template-url":
            run.write("sites/demo/site.toml", TEMPLATE)
            options = {"bot": f"{llm.url}/chat"}
    else:
        request.getfixturevalue("demo")
        llm = request.getfixturevalue("llm")
        llm.respond = scripted_model
        for name, value in llm.env.items():
            monkeypatch.setenv(name, value)
        options = {"model": "openai:any"}
    with Chatbot("demo", **options) as chatbot:
        yield chatbot


def test_a_turn_streams_its_text_and_is_stored_whole(chatbot):
    chat = chatbot.chat(persist=True)
    assert not any(isinstance(each, events.Text) for each in chat.prepare())

    *told, finished = chat.stream(f"{FIRST} “É” \u2028 🙂")

    turn, pieces = finished.turn, [each.text for each in told if isinstance(each, events.Text)]
    assert len(pieces) > 1
    assert "".join(pieces) == turn.response == f"Heard: {FIRST} “É” \u2028 🙂"
    assert (turn.status, turn.answered, turn.number) == ("ok", True, 1)
    assert turn.bot == (chatbot.bot or "builtin")
    assert "answer" in turn.timings_ms
    assert chat.turns == [turn] == [Turn.from_json(turn.to_json())]


def test_a_conversation_is_remembered_even_after_leaving_it(chatbot):
    chat = chatbot.chat(persist=True)
    chat.prompt(FIRST)
    assert list(chat.bot.leave(chat.id)) == []

    assert chat.new().prompt(SECOND).response == f"Heard: {SECOND}"
    assert chat.resume(chat.id).prompt(SECOND).response == f"Heard: {FIRST} | {SECOND}"


def test_a_failure_is_one_line_and_the_conversation_goes_on(chatbot):
    chat = chatbot.chat()

    with pytest.raises(TurnFailedError, match="Scripted failure") as raised:
        chat.prompt("Fail to price the Team plan")

    assert "\n" not in str(raised.value)
    assert chat.prompt(FIRST).response == f"Heard: {FIRST}"
    assert [turn.status for turn in chat.turns] == ["failed", "ok"]


def test_closing_the_stream_cancels_and_nothing_leaks_into_the_next_turn(chatbot):
    chat = chatbot.chat()
    stream = chat.stream("Hang while you price the Team plan")
    next(each for each in stream if isinstance(each, events.Text))

    stream.close()

    assert chat.last_turn.status == "cancelled"
    assert chat.last_turn.response.startswith("Working")
    assert chat.prompt(FIRST).response == f"Heard: {FIRST}"


def test_ranking_answers_nothing_and_leaves_no_trace(chatbot):
    chat = chatbot.chat()

    *_, finished = chat.rank(FIRST)

    assert (finished.turn.status, finished.turn.response, chat.turns) == ("ok", "", [])
    assert chat.prompt(SECOND).response == f"Heard: {SECOND}"


def test_threads_share_one_bot_and_do_not_mix(chatbot):
    def converse(number):
        chat = chatbot.chat()
        chat.prompt(f"{FIRST} {number}")
        return chat.prompt(SECOND).response

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(converse, range(6)))

    assert answers == [f"Heard: {FIRST} {number} | {SECOND}" for number in range(6)]


def test_a_secret_that_the_bot_repeats_is_masked(chatbot):
    secretive = Chatbot(
        "demo",
        bot=chatbot.bot,
        model=chatbot.model,
        context={"authToken": "Heard"},
        service=chatbot.service,
    )

    assert secretive.prompt(FIRST).response == f"***: {FIRST}"
