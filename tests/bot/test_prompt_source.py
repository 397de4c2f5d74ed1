import pytest

from cli_chat.bot.prompt_source import PromptSource, uses_langfuse
from cli_chat.core.errors import LangfuseError, UsageError
from cli_chat.core.events import Notice
from cli_chat.core.settings import Settings
from cli_chat.site.catalog import find_site
from cli_chat.site.site import Site
from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until

KEYS = {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}
STALE = {"CLI_CHAT_PROMPT_TTL": "0"}


@pytest.fixture
def invoke(workspace, langfuse):
    """As one invocation in staging would: the prompt's text, and the notices of its last turn."""
    site = Site.load(find_site(workspace, "demo"))

    def invoke(turns=1, **variables):
        source = PromptSource(Settings(workspace, "staging", langfuse.env | variables))

        def turn():
            prompt = yield from source.get(site, "answer")
            yield "local" if prompt == site.prompt("answer") else prompt.text

        *events, text = [list(turn()) for _ in range(turns)][-1]
        source.close()
        return text, " ".join(event.text for event in events if isinstance(event, Notice))

    return invoke


@pytest.mark.parametrize(
    ("environment", "variables", "expected"),
    [
        ("production", KEYS, True),
        ("staging", KEYS, True),
        ("production", {}, False),
        ("development", KEYS, False),
        ("production", KEYS | {"IX_PROMPT_SOURCE": "local"}, False),
        ("development", {"IX_PROMPT_SOURCE": "Langfuse"}, True),
    ],
)
def test_the_source_follows_the_environment(workspace, environment, variables, expected):
    assert uses_langfuse(Settings(workspace, environment, variables)) is expected


def test_prompts_come_by_label_and_are_cached_between_invocations(langfuse, invoke):
    text, notice = invoke()
    assert text == "local"
    assert "cli-site prompts push demo --label staging" in notice

    langfuse.add_prompt("demo-answer", "Released", "production")
    assert invoke(**STALE) == ("Released", "")
    langfuse.add_prompt("demo-answer", "Staged", "staging")
    langfuse.requests.clear()
    assert invoke() == ("Released", "")
    assert langfuse.requests == []

    assert invoke(**STALE) == ("Staged", "")
    assert invoke(CLI_CHAT_PROMPT_LABEL="production") == ("Released", "")


def test_when_langfuse_is_down_the_copy_serves_else_the_file(langfuse, invoke, workspace):
    text, notice = invoke(**langfuse.refused_env)
    assert text == "local"
    assert "local file" in notice
    assert "cannot be reached" in notice

    langfuse.add_prompt("demo-answer", "Staged", "staging")
    invoke()
    langfuse.hang(times=1)
    text, notice = invoke(**STALE, LANGFUSE_TIMEOUT="0.2")
    assert text == "Staged"
    assert "cached copy (version 1)" in notice

    [copy] = workspace.data.glob("langfuse/*/prompts/*.json")
    copy.write_text("{damaged")
    langfuse.requests.clear()
    langfuse.fail(503)
    text, notice = invoke(turns=5)
    assert (text, "HTTP 503" in notice) == ("local", True)
    assert len(langfuse.requests) <= 3 + 1, "only the first turn tries; the hang may arrive late"


def test_mistakes_are_errors_even_with_a_fresh_copy(langfuse, invoke):
    langfuse.add_prompt("demo-answer", "Staged", "staging")
    langfuse.add_prompt("demo-answer", [{"role": "system", "content": "Hi"}], "chat")
    invoke()

    with pytest.raises(LangfuseError, match="HTTP 401"):
        invoke(LANGFUSE_SECRET_KEY="sk-lf-wrong")
    for variables, problem in [
        ({"IX_PROMPT_SOURCE": "langfuse", "LANGFUSE_PUBLIC_KEY": ""}, "needs keys"),
        ({"IX_PROMPT_SOURCE": "langfus"}, "Did you mean langfuse"),
        ({"CLI_CHAT_PROMPT_LABEL": "../x"}, "cannot be a prompt's label"),
        ({"CLI_CHAT_PROMPT_LABEL": "chat"}, "Make it a text prompt"),
    ]:
        with pytest.raises(UsageError, match=problem):
            invoke(**variables)


@pytest.mark.parametrize("status", [401, 403, None], ids=["new keys", "a firewall", "a hang"])
def test_a_visitor_gets_the_copy_while_it_is_refreshed(workspace, langfuse, status):
    site = Site.load(find_site(workspace, "demo"))
    source = PromptSource(Settings(workspace, "production", langfuse.env | STALE))

    def serve(name="answer"):
        def turn():
            yield (yield from source.get(site, name, is_served=True)).text

        return " ".join(getattr(each, "text", str(each)) for each in turn())

    langfuse.add_prompt("demo-answer", "First", "production")
    assert serve().endswith("First")
    langfuse.add_prompt("demo-answer", "Second", "production")
    if status is None:
        langfuse.hang()
        assert all(serve().endswith("First") for _ in range(4))
        return
    langfuse.fail(status, body="<html>", headers={"Content-Type": "text/html"})
    wait_until(lambda: f"HTTP {status}" in serve())
    assert serve().endswith("First")
    assert "local file" in serve("legacy")
    langfuse.recover()
    wait_until(lambda: serve().endswith("Second"))


def test_a_running_server_answers_though_its_keys_are_refused(served, langfuse, llm):
    langfuse.add_prompt("demo-answer", "From Langfuse. {{passages}}", "production")
    env = langfuse.env | llm.env | STALE | {"IX_PROMPT_SOURCE": "langfuse"}
    visitor = Visitor(served(env, model="openai:x"))
    visitor.say("How much is it?")
    langfuse.fail(401)

    for _ in range(2):
        visitor.say("How long is the trial?")

    assert [llm.prompt(n)[:13] for n in range(len(llm.requests))] == ["From Langfuse"] * 3
