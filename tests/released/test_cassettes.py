"""Cassettes of earlier releases open. A call plays only while its request is the same."""

import json
import shutil
from pathlib import Path

import pytest

from cli_chat.core.events import Text
from cli_chat.core.messages import Message
from cli_chat.models.cassette import Cassette

HERE = Path(__file__).parent
FIRST = HERE / "version_1" / "demo-cassette" / "tape.json"
SECOND = HERE / "version_2" / "cassette.json"


@pytest.mark.parametrize("path", [FIRST, SECOND], ids=["version 1", "version 2"])
def test_every_recorded_request_gets_its_reply(path, make_settings):
    model = Cassette(path, record=False).open_model("openai:x", make_settings())
    calls = json.loads(path.read_text())["calls"]

    for call in calls:
        asked = call["request"]["messages"]
        reply = model.stream([Message(each["role"], "\n".join(each["lines"])) for each in asked])
        assert Text(call["reply"]["text"]) in list(reply)
    assert calls


def test_a_call_with_an_earlier_prompt_is_refused_until_it_is_recorded_again(run, demo, llm):
    shutil.copy(FIRST, demo.root)
    ask = ("cli-chat", "How long is the trial?", "-s", "demo", "--model", "openai:x")
    ask += ("--cassette", "tape.json")
    llm.reply("It is free.")

    error = run(*ask, code=1).error
    run(*ask, "--record", env=llm.env)

    assert "the system prompt had" in error
    assert "Add --record to record it again" in error
    assert run(*ask, "--json").json["response"] == "It is free."
