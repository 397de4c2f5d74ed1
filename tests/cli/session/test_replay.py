import json
import os
import shutil
import signal

import pytest

from cli_chat.bot.outside.python import PythonBot
from tests.support.commands import finish

PRICE = "How much is the Team plan?"
SKILL = "sites/shop/skills/pricing/SKILL.md"


@pytest.fixture
def shop(run, call, demo):
    """A copy of the demo that can be edited, with a pricing skill of its own."""
    call("cli-site", "init", "shop", "--from", "demo")
    run.write(SKILL, "---\nname: pricing\nalways_on: true\n---\nName the price.\n")


def edit(run, name, old, new):
    text = (run.folder / name).read_text()
    assert old in text
    run.write(name, text.replace(old, new))


def replay(call, *arguments, code):
    return call("cli-session", "replay", "--json", *arguments, code=code).json["turns"]


def test_an_edit_is_named_with_its_stage_and_the_original_is_left(run, call, shop):
    call("cli-chat", PRICE, "-s", "shop")
    call("cli-chat", "And per year?", "-c")
    stored = call("cli-session", "show", "--json").out
    explained = call("cli-session", "why", "--turn", 1, "--full").out
    assert call("cli-session", "replay").out.endswith("Nothing changed in 2 turns.\n")

    edit(run, SKILL, "Name the price", "Never name the price")
    first, _ = replay(call, code=2)
    assert (first["stage"], first["files"]) == ("prompt", ["skills/pricing/SKILL.md"])

    edit(run, "sites/shop/pages/pricing.md", "$49 ", "$59 ")
    shown = call("cli-session", "replay", "--html", "r.html", "--markdown", "r.md", code=2).out
    for report in ("r.html", "r.md"):
        assert "pages/pricing.md" in (run.folder / report).read_text()
    assert "First difference: retrieval" in shown
    assert "Edited: pages/pricing.md" in shown
    assert "[-$49-]{+$59+}" in shown

    assert call("cli-session", "show", "--json").out == stored
    assert len(call("cli-session", "list", "--json").out.split('"session_id"')) == 2
    assert call("cli-session", "why", "--turn", 1, "--full").out == explained
    assert "$49 " in explained


@pytest.mark.parametrize("copied", [False, True])
def test_only_edited_pages_are_named_even_in_a_fresh_copy(run, call, copied):
    run.env["CLI_CHAT_EMBEDDINGS"] = "none"
    texts = {"a": "Bread costs $4.", "b": "Bread is baked here daily.", "c": "We like bread a lot."}
    run.write("sites/s/site.toml", "top_k = 2\n[features]\nenable_new_agentic_system = false")
    for name, text in texts.items():
        os.utime(run.write(f"sites/s/pages/{name}.md", text), (1, 1))
    [first, second] = call("cli-chat", "Bread?", "-s", "s", "--json").json["sources"]
    original = shutil.copytree("sites/s", "original")

    def named(changes):
        shutil.rmtree("sites/s")
        shutil.copytree(original, "sites/s", copy_function=shutil.copy if copied else shutil.copy2)
        for name, text in changes.items():
            path = run.write(f"sites/s/{name}", text)
            if not text:
                path.unlink()
        [turn] = replay(call, code=2)
        assert turn["stage"] == "retrieval"
        return turn["files"]

    one, other = (f"pages/{source['page']}.md" for source in (first, second))
    for changes in (
        {one: ""},
        {one: "Cake.", other: "Bread rolls."},
        {one: f"---\ntitle: Loaves\n---\n{first['text']}"},
        {"pages/new.md": "Bread, bread."},
        {"site.toml": "top_k = 3\n[features]\nenable_new_agentic_system = false"},
    ):
        assert named(changes) == sorted(changes)


def test_the_classifiers_prompt_and_a_tools_code_are_named(run, call, shop, llm):
    run.env |= llm.env
    tools = run.write(SKILL.replace("SKILL.md", "tools.py"), "def stock():\n    'Old.'")
    verdict = {"intent": "LEARN"}
    llm.respond = lambda body: tools.read_text() if "tools" in body else json.dumps(verdict)
    call("cli-chat", PRICE, "-s", "shop", "--model", "openai:x", "--feature", "model_classifier=1")

    edit(run, tools, "Old", "New")
    [turn] = replay(call, code=2)
    assert (turn["stage"], turn["files"]) == ("answer", ["skills/pricing/tools.py"])
    assert "inputs were the same" not in turn["detail"]

    run.write("sites/shop/prompts/classify.md", "Say CONTEXT.")
    verdict["intent"] = "CONTEXT"
    [turn] = replay(call, code=2)
    assert (turn["stage"], turn["files"]) == ("intent", ["prompts/classify.md"])


def test_an_outside_bot_runs_only_if_it_was_named_here_and_is_left(run, call, monkeypatch):
    left = []
    monkeypatch.setattr(PythonBot, "leave", lambda _, id: left.append(id) or ())
    run.write("echo.py", "def reply(message, history): return message")
    call("cli-chat", "Hi", "-s", "demo", "--session", "mine", "--bot", "python:echo:reply")
    left.clear()

    [turn] = replay(call, code=0)
    assert left == [turn["after"]["session_id"]]

    run.write("theirs.jsonl", json.dumps({**turn["before"], "session_id": "theirs"}))
    call("cli-session", "import", "theirs.jsonl")
    assert "Name the bot with --bot" in call("cli-session", "replay", "theirs", code=1).error


def test_a_change_cascades_only_when_free(run, call, demo, llm):
    run.env |= llm.env
    call("cli-chat", PRICE, "-s", "demo", "--model", "openai:x")
    call("cli-chat", "Is there a free trial?", "-c")

    llm.reply("Other words [1].")
    first, second = replay(call, code=2)
    assert first["stage"] == "answer"
    assert "only the model's words differ" in first["detail"]
    assert not second["changed"]
    assert "Other words" not in llm.prompt()

    llm.reply("Other words [1].")
    _, second = replay(call, "--free", code=2)
    assert second["stage"] in ("retrieval", "prompt")
    assert "Other words" in llm.prompt()

    llm.fail(400)
    assert "1 turn could not be replayed" in call("cli-session", "replay", code=1).error


def test_many_conversations_are_summed_up(call, demo):
    assert "no finished turn" in call("cli-session", "replay", "--site", "demo", code=1).error
    call("cli-chat", "Who won the football last night?", "-s", "demo")
    call("cli-chat", "--click-cta", 1, "-s", "demo")
    call("cli-chat", "ada@example.com", "-c")

    legacy = ["--feature", "enable_new_agentic_system=false"]
    shown = call("cli-session", "replay", "--site", "demo", "--last", 5, *legacy, code=2).out

    assert "1 changed in 3 turns of 2 conversations" in shown
    assert "intent (was OFFTOPIC, now none)" in shown
    assert "ada@example.com" not in shown


def test_watching_survives_a_broken_file(run, call, shop):
    call("cli-chat", PRICE, "-s", "shop")
    process = run.start("cli-session", "replay", "--watch")

    def until_it_watches():
        said = b""
        while b"Watching" not in said:
            said += (line := process.stderr.readline())
            assert line, said
        return said

    try:
        until_it_watches()
        run.write("sites/shop/site.toml", "title = ")
        assert b"site.toml" in until_it_watches()
        edit(run, "sites/shop/pages/pricing.md", "$49 ", "$59 ")
        run.write("sites/shop/site.toml", "")
        until_it_watches()
    finally:
        process.send_signal(signal.SIGINT)

    shown = finish(process, code=130).out
    assert shown.index("Nothing changed") < shown.index("$59+}")
