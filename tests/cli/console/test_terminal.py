"""The console as a person sees it."""

import re
import stat
from pathlib import Path

from tests.bot.outside.support import acp_bot
from tests.support.fixtures_terminal import CTRL_C, ENTER, TAB, UP


def test_a_sitting_with_a_model(terminal, run, demo, llm):
    run.env |= llm.env
    console = terminal("cli-chat", "-i", "-s", "demo", "--model", "openai:x")
    console.wait_for_prompt()
    session = re.search(r"Session: (\S+) \(sqlite\)", console.text)[1]
    for fact in (f"Log: logs/chat-{session}.log", "Model: openai:x", "Rotaberry\nHello! Ask me"):
        assert fact in console.text

    llm.reply("It is **$49** [1]. \x1b[2J[red]x[/red]", usage=(2000, 48))
    shown = console.ask("How much is the Team plan?")
    assert "It is $49 [1]. \\x1b[2J[red]x[/red]\n\n[1] Pricing - https://" in shown
    assert re.search(r"\d m?s · 2,000 tokens in, 48 out · \d+% of the [\d,]+-token window", shown)
    assert console.cell("$49").bold
    assert console.cell("[1].").fg == "cyan"

    llm.reply("Partly\nthere", hang=True)
    console.enter("And per year?")
    console.wait_for("Partly")
    console.press(CTRL_C)
    assert llm.hung_up.wait(60)
    console.wait_for("Partly\n\nCancelled.")

    llm.fail(400, "No such model")
    assert re.search("Error: .*No such model", console.ask("And the Starter plan?"))

    console.press("never sent" + CTRL_C)
    console.paste("Two\nlines")
    console.press(ENTER)
    console.wait_for("A scripted reply")
    console.wait_for_prompt()
    assert "never sent" not in console.text
    assert "Partly" not in llm.prompt()

    console.process.kill(9)
    turns = run("cli-session", "show", "--json").json["turns"]
    assert [turn["status"] for turn in turns] == ["ok", "cancelled", "failed", "ok"]
    assert turns[-1]["query"] == "Two\nlines"


def test_events_and_an_answer_taller_than_the_screen(terminal, run, eventful):
    console = terminal("cli-chat", "-i", "-s", "demo", "--bot", eventful, rows=8, columns=60)

    *lines, cost = console.ask("tour").split("\n")

    assert lines == [
        "Fetching",
        "Thought: Prices first. Hmm. Hmm. Hmm. Hmm. Hmm. Hmm. Hmm. …",
        "Plan, 1 of 2 done: Tell",
        "Warning: Cache [red]cold[/]",
        "",
        "Rotaberry",
        "Let me look.",
        'Tool: search {"for": "price"}',
        "✗ Tool failed: search: No \\x1b[31mindex",
        "Notice: A busy day.",
        "It is $49.",
        "",
    ]
    assert "tokens unknown · 25% of" in cost
    assert console.cell("✗").fg == "red"
    assert console.ask("/notices") == "- A busy day."

    console.enter("tall")
    console.wait_for("It begins")
    console.enter("typed ahead")
    run.write("go-on", "")
    console.wait_for("Heard 'typed ahead' after 2.")

    words = [f"word{n}{part}" for part in "ab" for n in range(60)]
    assert re.findall(r"word\d+[ab]", console.text) == words
    assert "Rotaberry\nIt begins here.\nA stray print.\nword0a" in console.text
    assert console.text.count("Kind") == 1
    console.leave()


def test_completion_history_and_themes(terminal, run, eventful, workspace):
    run.write("sites/shop/site.toml", f'bot = "{eventful}"\ntheme = "classic"\nline_length = 20')
    first = terminal("cli-chat", "-i", "-s", "shop", "--session", "alpha-1", prompt="You:")
    assert "Bot:\nHeard 'one two three\nfour' after 0." in first.ask("one two three four")
    assert first.cell("You:").fg == "cyan"
    first.ask("/sc authToken=hunter2,plan=pro")
    assert first.ask("/show-context") == "authToken=***\nplan=pro"
    for line in ("/set-contxt password=swordfish", "it is hunter2"):
        first.ask(line)
    first.ask("/new")
    first.press("/resu" + TAB)
    first.wait_until(lambda: first.cursor_line == "You: /resume")
    first.press(" al" + TAB)
    first.wait_until(lambda: first.cursor_line == "You: /resume alpha-1")
    first.press(ENTER)
    first.wait_for("2 turns so far. The last:\nAsked: it is ***")

    run.write("sites/shop/look.toml", 'user_label = "{title}?"\nuser = "red"')
    run.write("sites/shop/site.toml", f'bot = "{eventful}"\ntheme = "look.toml"')
    first.prompt = "shop?"
    first.enter("Q")
    first.finish()

    kept = Path(run.environment()["XDG_STATE_HOME"], "cli-chat/input-history.jsonl")
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    assert not re.search("hunter2|swordfish", kept.read_text())

    second = terminal(
        "cli-chat", "-i", "-c", "--no-thoughts", env={"NO_COLOR": "1"}, prompt="shop?"
    )
    assert "Thought" not in second.ask("tour")
    second.press(UP * 3)
    second.wait_until(lambda: second.cursor_line == "shop? /resume alpha-1")
    second.press(CTRL_C)
    second.leave()
    assert {cell.fg for row in second.rows for cell in row.values()} == {"default"}


def test_an_agent_keeps_its_own_sessions(terminal, workspace):
    console = terminal("cli-chat", "-i", "-s", "demo", "--bot", acp_bot("sdk_agent.py"))
    console.wait_for_prompt()
    assert "Model: owl" in console.text
    console.ask("apples")
    [first] = (workspace.root / "agent-sessions").iterdir()

    console.ask("/new")
    ours, theirs = console.ask("/sessions").split("Kept by the bot:")
    assert "0 turns" in ours
    assert re.search(rf"^   {first.name} +apples$", theirs, re.MULTILINE)
    assert theirs.count("*") == 1

    console.ask(f"/resume {first.name[:12]}")
    assert "Heard: apples | pears" in console.ask("pears")
    assert "cannot retry" in console.ask("/retry").replace("\n", " ")
    assert "Error: " in console.ask("/resume nothing")
    console.leave()
    heard = (workspace.root / "agent-heard.txt").read_text().replace("session/", "").split()
    assert heard[:5] == ["new", "new", "close", "resume", "close"]
