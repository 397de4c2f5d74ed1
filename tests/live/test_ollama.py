"""The protocols against a real server. The model is too small to judge by what it says."""

from contextlib import closing

import pytest

from cli_chat.core.errors import ModelError
from cli_chat.core.events import Notice, Text
from cli_chat.core.messages import Message, Usage
from cli_chat.models import open_model
from tests.live.conftest import MODEL

pytestmark = pytest.mark.live


def test_a_conversation_of_two_turns(ollama, model_name, run):
    run.env = {**ollama, "CLI_CHAT_MAX_TOKENS": "40", "CLI_CHAT_TIMEOUT": "170"}
    question = "How much is the Team plan?"
    first = run("cli-chat", question, "-s", "demo", "--model", model_name, "--json").json
    second = run("cli-chat", "And per year?", "-c", "--json").json

    assert second["session_id"] == first["session_id"]
    for number, turn in enumerate([first, second], start=1):
        assert (turn["number"], turn["status"], turn["model"]) == (number, "ok", model_name)
        assert turn["response"].strip()
        assert turn["usage"]["input"] > 100
        # The check may have asked for a second draft.
        assert 0 < turn["usage"]["output"] <= 40 * len(turn["model_calls"])


def test_a_reply_streams_until_the_token_limit(ollama, model_name, make_settings):
    settings = make_settings(**ollama, CLI_CHAT_MAX_TOKENS="8")
    with closing(open_model(model_name, settings)) as model:
        *texts, usage, notice, details = model.stream([Message("user", "Tell me a long story.")])
    assert len(texts) > 1
    assert {type(each) for each in texts} == {Text}
    assert (type(usage), usage.output) == (Usage, 8)
    assert type(notice) is Notice
    assert details.model == model_name.partition(":")[2]


def test_a_missing_model_is_named(ollama, model_name, make_settings):
    with (
        closing(open_model(f"{model_name}-absent", make_settings(**ollama))) as model,
        pytest.raises(ModelError, match=r"HTTP 404: .*not found.*Check the model's name"),
    ):
        list(model.stream([Message("user", "Hi")]))


@pytest.mark.parametrize("protocol", ["chat"])
def test_the_server_is_a_bot_with_no_site(ollama, run):
    run.env = {"CLI_CHAT_MAX_TOKENS": "20", "CLI_CHAT_TIMEOUT": "170"}
    first = run("cli-chat", "Hello", "--bot", ollama["OPENAI_BASE_URL"], "--json").json
    second = run("cli-chat", "Who are you?", "-c", "--json").json

    assert first["response"].strip()
    assert second["usage"]["input"] > first["usage"]["input"]


@pytest.mark.parametrize("protocol", ["chat"])
def test_its_own_api_is_a_bot_through_a_template(ollama, run):
    body = f'{{ model = "{MODEL}", messages = "{{{{messages}}}}", stream = false, '
    body += "options = { num_predict = 20 } }"
    run.write("sites/s/site.toml", f'[http_bot]\nbody = {body}\nanswer = "message.content"\n')
    url = ollama["OPENAI_BASE_URL"].replace("/v1", "/api/chat")

    assert run("cli-chat", "Hello", "-s", "s", "--bot", url, "--json").json["response"].strip()
