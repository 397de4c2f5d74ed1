"""The whole workbench, through the real commands, with a bot that is not ours."""

import json

from tests.bot.outside.support import acp_bot, has_ended
from tests.support.commands import finish
from tests.support.fixtures_terminal import CTRL_C
from tests.support.waiting import wait_until

PLAIN = """
print("Loading")

def answer(message, history):
    print("Thinking")
    return f"{message} comes after {len(history)} messages"
"""


def test_a_plain_function_gets_the_workbench(run, call, workspace, langfuse):
    run.write("sites/shop/site.toml", 'bot = "python:bot:answer"')
    run.write("sites/shop/bot.py", PLAIN)
    run.env |= langfuse.env

    first = run("cli-chat", "One", "-s", "shop", "--json", "--model", "offline")
    checks = ["--expect", "after 2", "--expect-intent", "LEARN", "--why"]
    second = run("cli-chat", "Two", "-c", "--trace", "--add-to-dataset", "a.jsonl", *checks, code=1)

    assert first.json["response"] == "One comes after 0 messages"
    assert "--model is for the built-in bot" in first.err
    assert "this bot reports no intents" in second.error
    assert "python:bot:answer" in second.out
    assert "Two comes after 2" in (workspace.root / "logs/chat-latest.log").read_text()
    assert [root.input for root in langfuse.roots] == [{"query": "Two"}]
    assert run("cli-eval", "--type", "e2e", "--dataset", "a.jsonl", "--json").json["passed"]
    assert "nothing to rank" in call("cli-chat", "Three", "-c", "--rank", code=1).error


def test_an_agent_in_the_console_then_continued(run, terminal, workspace):
    def heard():
        return (workspace.root / "agent-heard.txt").read_text().split()

    bot = acp_bot("sdk_agent.py", "--load-only")
    console = terminal("cli-chat", "-i", "-s", "demo", "--bot", bot)
    console.wait_for_prompt()
    assert "Model: owl" in console.text
    assert heard() == ["session/new"]

    console.enter("Book a meeting")
    console.wait_for("Choose 1-3")
    console.enter("1")
    console.wait_for("The booking completed.")
    console.wait_for_prompt()
    console.enter("Hang on")
    console.wait_for("Working on")
    console.press(CTRL_C)
    console.wait_for("Cancelled")
    assert "Heard: Book a meeting | Hello" in console.ask("Hello")
    console.leave()

    assert "A late word" not in console.text
    assert heard() == ["session/new", "allow_once-id", "session/cancel"]
    assert has_ended(workspace.root / "agent.pid")

    later = run("cli-chat", "Again", "-c", "--json", "--expect", "Hello")

    turn = later.json
    assert (turn["number"], turn["response"]) == (4, "Heard: Book a meeting | Hello | Again")
    assert "Model: owl" in later.err
    assert heard()[-1] == "session/load"


def test_a_signal_cancels_the_turn_and_leaves_no_process(run, bare, workspace):
    script = {
        "session/prompt": ["start a child", {"say": "Working"}],
        "session/cancel": [{"exit": 0}],
    }
    process = run.start("cli-chat", "Hi", "-s", "demo", "--bot", bare(script))
    assert process.stdout.read(7) == b"Working"

    process.terminate()

    assert "Cancelled" in finish(process, 143).err
    last = (workspace.root / "agent-heard.jsonl").read_text().splitlines()[-1]
    assert json.loads(last)["method"] == "session/cancel"
    assert has_ended(workspace.root / "agent.pid")
    wait_until(lambda: has_ended(workspace.root / "child.pid"), seconds=60)


def test_the_built_in_bot_imports_none_of_this(run):
    env = {"PYTHONPROFILEIMPORTTIME": "1", "CLI_CHAT_WARM": ""}

    imports = run("cli-chat", "--click-cta", 1, "-s", "demo", env=env).err

    assert "cli_chat.bot.builtin" in imports
    assert "cli_chat.bot.outside" not in imports
