"""The OpenAI-compatible routes, with the official client."""

import openai
import pytest

PRICE = [{"role": "user", "content": "How much is the Team plan?"}]


def official(client, key="unused"):
    return openai.OpenAI(base_url=str(client.base_url.join("/v1")), api_key=key, max_retries=0)


def test_the_official_client_holds_a_conversation_that_is_not_stored(served, cli_session):
    api = official(served())
    [model] = api.models.list()
    assert api.models.retrieve("demo") == model

    def reply(*texts):
        roles = ["user", "assistant"] * len(texts)
        messages = [{"role": r, "content": text} for r, text in zip(roles, texts, strict=False)]
        return api.chat.completions.create(model=model.id, messages=messages).choices[0].message

    answer = reply(question := PRICE[0]["content"])
    chunks = api.chat.completions.create(model="demo", messages=PRICE, stream=True)

    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == answer.content
    assert answer.annotations[0].url_citation.url == "https://rotaberry.example/pricing"
    assert "$490" in reply(question, answer.content, "And per year?").content
    asked = reply("Book a demo").content
    assert "email=ann%40example.org" in reply("Book a demo", asked, "ann@example.org").content
    assert cli_session("list", "--json").json == []
    with pytest.raises(openai.NotFoundError, match="Use demo"):
        api.chat.completions.create(model="openai:other", messages=PRICE)


def test_our_own_url_bot_gets_the_answer_and_its_source(served, call):
    url = served().base_url.join("/v1")
    checks = ["--expect", "$49", "--expect-source", "pricing", "--expect-answered"]

    assert "$49" in call("cli-chat", PRICE[0]["content"], "--bot", url, *checks).out


def test_a_caller_sets_no_prompt_and_its_history_loses_our_link_definitions(served, llm):
    create = official(served(llm.env, model="openai:x")).chat.completions.create
    messages = [{"role": "system", "content": "Speak like a pirate."}, *PRICE]

    first = create(model="demo", messages=messages).choices[0].message.content
    create(model="demo", messages=[*messages, {"role": "assistant", "content": first}, *PRICE])

    assert "[1]: https://" in first
    assert "pirate" not in llm.prompt()
    assert "]: https://" not in llm.prompt()


def test_a_caller_hears_no_cause(served, run):
    run.write("broken.py", "def answer(message):\n    raise OSError('Private cause')")
    api = official(served(bot="python:broken:answer"))

    with pytest.raises(openai.APIError, match=r"^The answer could not be finished"):
        list(api.chat.completions.create(model="demo", messages=PRICE, stream=True))


def test_usage_is_reported_and_an_image_is_skipped(served, llm):
    create = official(served(llm.env, model="openai:x")).chat.completions.create
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "user", "content": [image]}, {"role": "assistant", "content": "?"}, *PRICE]

    whole = create(model="demo", messages=messages)
    *pieces, last = create(
        model="demo", messages=messages, stream=True, stream_options={"include_usage": True}
    )

    assert (whole.usage.prompt_tokens, whole.usage.total_tokens) == (10, 15)
    assert (last.usage, last.choices) == (whole.usage, [])
    assert all(each.usage is None and each.choices for each in pieces)


def test_off_loopback_a_key_is_needed(served):
    forwarded = served().get("/v1/models", headers={"X-Forwarded-For": "192.0.2.1"})
    public = served(hosts=["chat.example"]).get("/v1/models")
    embedded = served(origins=["https://shop.example"]).get("/v1/models")
    keyed = served({"CLI_CHAT_SERVER_KEY": "the-right-key"})

    assert [each.status_code for each in (forwarded, public, embedded)] == [401] * 3
    assert [each.id for each in official(keyed, "the-right-key").models.list()] == ["demo"]
    with pytest.raises(openai.AuthenticationError):
        official(keyed, "a-wrong-key").models.list()
