"""A site's own model and .env."""

import pytest

from cli_chat import Chatbot, evaluate
from cli_chat.core.errors import FileError, UsageError
from cli_chat.site.catalog import init_site

KEY, TOKEN = "sk-the-bakerys-own-key", "crm-7f3a9c"
QUESTION = "What does a loaf cost?"


@pytest.fixture(autouse=True)
def sites(run, llm, monkeypatch):
    for name, value in {**llm.env, "CLI_CHAT_EMBEDDINGS": "none"}.items():
        monkeypatch.setenv(name, value)
    run.write(".env", "CLI_CHAT_MODEL=openai:shared")
    for name, settings in (("bakery", 'model = "openai:own"'), ("mill", "")):
        run.write(f"sites/{name}/site.toml", settings)
        run.write(f"sites/{name}/pages/bread.md", "# Bread\n\nA loaf costs $6.")
    run.write("sites/bakery/.env", f"\ufeffOPENAI_API_KEY={KEY}\r\nCRM_TOKEN={TOKEN}\r\n")


def asked(llm):
    """The model and the key of each request."""
    keys = (each["Authorization"].removeprefix("Bearer ") for each in llm.headers)
    return [(body["model"], key) for body, key in zip(llm.requests, keys, strict=True)]


def test_each_site_has_its_model_and_key_in_one_store(llm):
    with Chatbot("bakery") as bakery:
        mill = bakery.for_site("mill")
        for chatbot in (bakery, mill, mill.for_site("bakery")):
            chatbot.chat(persist=True).prompt(QUESTION)

        assert len(mill.service.history.summaries()) == 3
    assert asked(llm) == [("own", KEY), ("shared", llm.key), ("own", KEY)]


def test_an_option_wins_over_the_sites_env_which_wins_over_its_toml(run):
    run.write("sites/bakery/.env.staging", "CLI_CHAT_MODEL=openai:trial")

    assert Chatbot("bakery", env="staging").chat().model == "openai:trial"
    assert Chatbot("bakery", env="staging", model="offline").chat().model == "offline"


def test_its_secrets_are_masked_and_reach_no_prompt_or_copy(run, llm, workspace):
    llm.reply(f"It says {KEY} and {TOKEN}.")

    result = run("cli-chat", f"Is {TOKEN} in CRM_TOKEN?", "-s", "bakery", "--debug", "--json")

    assert "It says *** and ***." in llm.prompt() + result.json["model_calls"][0]["reply"]
    kept = [path.read_bytes() for path in workspace.root.glob("[l.]*/**/*") if path.is_file()]
    for secret in (KEY, TOKEN):
        assert secret not in result.out + result.err + llm.prompt()
        assert not any(secret.encode() in content for content in kept)
    assert not (init_site(workspace, "copy", "bakery") / ".env").exists()


def test_a_run_takes_the_model_of_its_one_site(run, llm):
    row = '{"query": "What does a loaf cost?", "site": "%s", "contains": "scripted"}\n'
    one, both = run.write("a.jsonl", row % "bakery"), run.write("b.jsonl", row % "mill")

    assert evaluate(one).setup.model == "openai:own"
    assert set(asked(llm)) == {("own", KEY)}
    with pytest.raises(UsageError, match="bakery has openai:own, mill has openai:shared"):
        evaluate(one, both)


def test_a_site_cannot_have_a_store_of_its_own(run):
    run.write("sites/mill/.env", "REDIS_URL=redis://127.0.0.1:1/0")

    with pytest.raises(FileError, match="Move the line to the workspace's"):
        Chatbot("mill")
