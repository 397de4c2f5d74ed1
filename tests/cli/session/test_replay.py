import signal

import pytest

from tests.support.commands import finish

PRICE = "How much is the Team plan?"
SKILL = "sites/shop/skills/pricing/SKILL.md"


@pytest.fixture
def shop(run, demo):
    """A copy of the demo that can be edited, with a pricing skill of its own."""
    run("cli-site", "init", "shop", "--from", "demo")
    run.write(SKILL, "---\nname: pricing\nalways_on: true\n---\nName the price.\n")


def edit(run, name, old, new):
    text = (run.folder / name).read_text()
    assert old in text
    run.write(name, text.replace(old, new))


def replay(run, *arguments, code):
    return run("cli-session", "replay", "--json", *arguments, code=code).json["turns"]


def test_an_edit_is_named_with_its_stage_and_the_original_is_left(run, chat, shop):
    chat(PRICE, "-s", "shop")
    chat("And per year?", "-c")
    stored = run("cli-session", "show", "--json").out
    explained = run("cli-session", "why", "--turn", 1, "--full").out
    assert run("cli-session", "replay").out.endswith("Nothing changed in 2 turns.\n")

    edit(run, SKILL, "Name the price", "Never name the price")
    first, _ = replay(run, code=2)
    assert (first["stage"], first["files"]) == ("prompt", ["skills/pricing/SKILL.md"])

    edit(run, "sites/shop/pages/pricing.md", "$49 ", "$59 ")
    shown = run("cli-session", "replay", "--html", "r.html", "--markdown", "r.md", code=2).out
    for report in ("r.html", "r.md"):
        assert "pages/pricing.md" in (run.folder / report).read_text()
    assert "First difference: retrieval" in shown
    assert "Edited: pages/pricing.md" in shown
    assert "[-$49-]{+$59+}" in shown

    assert run("cli-session", "show", "--json").out == stored
    assert len(run("cli-session", "list", "--json").out.split('"session_id"')) == 2
    assert run("cli-session", "why", "--turn", 1, "--full").out == explained
    assert "$49 " in explained


def test_a_change_cascades_only_when_free(run, chat, demo, llm):
    run.env |= llm.env
    chat(PRICE, "-s", "demo", "--model", "openai:x")
    chat("Is there a free trial?", "-c")

    llm.reply("Other words [1].")
    first, second = replay(run, code=2)
    assert first["stage"] == "answer"
    assert "only the model's words differ" in first["detail"]
    assert not second["changed"]
    assert "Other words" not in llm.prompt()

    llm.reply("Other words [1].")
    _, second = replay(run, "--free", code=2)
    assert second["stage"] in ("retrieval", "prompt")
    assert "Other words" in llm.prompt()

    llm.fail(400)
    assert "1 turn could not be replayed" in run("cli-session", "replay", code=1).error


def test_many_conversations_are_summed_up(run, chat, demo):
    assert "no finished turn" in run("cli-session", "replay", "--site", "demo", code=1).error
    chat("Who won the football last night?", "-s", "demo")
    chat("--click-cta", 1, "-s", "demo")
    chat("ada@example.com", "-c")

    legacy = ["--feature", "enable_new_agentic_system=false"]
    shown = run("cli-session", "replay", "--site", "demo", "--last", 5, *legacy, code=2).out

    assert "1 changed in 3 turns of 2 conversations" in shown
    assert "intent (was OFFTOPIC, now none)" in shown
    assert "ada@example.com" not in shown


def test_watching_survives_a_broken_file(run, chat, shop):
    chat(PRICE, "-s", "shop")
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
    assert shown.index("Nothing changed") < shown.index("{+$59+}")
