import re

import pytest

from cli_chat import Chatbot, CliChatError, Console, Renderer, Theme, console_command
from cli_chat.core.errors import HistoryError

COMMANDS = '''
from cli_chat import console_command

@console_command
def ask_twice(console, question):
    """Ask it twice."""
    console.send(question)
    return console.send(question)

@console_command("oops", "help")
def broken(console):
    return 1 / 0
'''


@pytest.fixture
def shop(run, llm, monkeypatch):
    """A small site with a model, and no classifier to learn."""
    for name, value in {**llm.env, "CLI_CHAT_EMBEDDINGS": "none"}.items():
        monkeypatch.setenv(name, value)
    run.write("sites/shop/site.toml", "[features]\nenable_new_agentic_system = false")
    run.write("sites/shop/pages/lamps.md", "# Lamps\n\nA lamp costs $20.")
    with Chatbot("shop", model="openai:x") as chatbot:
        yield chatbot


def test_looking_inside(feed, bot):
    chat = bot.chat()
    assert feed(chat, "/sources").error == "Error: There is no turn yet. Send a message first."
    assert "Did you mean /sessions?" in feed(chat, "/sess").error
    assert "See /help" in feed(chat, "/etc/passwd is what?").error
    assert "Write /resume ID." in feed(chat, "/resume").error
    assert "takes no argument" in feed(chat, "/undo 2").error
    assert "takes a number" in feed(chat, "/cta one").error
    assert "Did you mean model_classifier?" in feed(chat, "/feature model_clasifier=on").error
    assert re.search(r"\* [\d.]+  pricing", feed(chat, "/choose-goal How much is it?").out)
    assert chat.turns == []

    chat.prompt("How much is the Team plan?")

    assert re.search(r"\(cited\)\n    https://\S+/pricing\n", feed(chat, "/sources").out)
    assert "No prompt was sent" not in feed(chat, "/why").out
    assert "No prompt was sent" in feed(chat, "/WHY --full").out
    assert re.search(r"Turns: +1\n", feed(chat, "/info").out)
    assert feed(chat, "/cta").out.startswith("1  Book a demo")


def test_retry_and_undo_go_back_to_the_state_before(feed, bot):
    chat = bot.chat()

    feed(chat, "/cta 1", "/retry", "ann@example.com", "/retry")
    assert [(turn.cta, turn.state.booking.step) for turn in chat.turns] == [
        (1, "awaiting_email"),
        (None, "complete"),
    ]

    feed(chat, "/undo", "/feature enable_new_agentic_system=off", "bo@example.com")
    assert (chat.turns[1].state.booking.email, chat.turns[1].system) == ("bo@example.com", "legacy")


def test_edit_the_prompt_and_retry(feed, shop, run, llm):
    chat = shop.chat(persist=True)
    feed(chat, "First", "What does a lamp cost?")
    run.write("sites/shop/prompts/legacy.md", "Speak like a pirate.")
    llm.reply("Arr.")

    feed(chat, "/model anthropic:y", "/retry")

    assert "pirate" in llm.prompt()
    assert llm.prompt().count("A scripted reply") == 1
    assert [(turn.number, turn.model) for turn in chat.turns] == [
        (1, "openai:x"),
        (2, "anthropic:y"),
    ]
    assert chat.turns[1].response == "Arr."


def test_a_retry_that_does_not_finish_loses_nothing(feed, shop, run, llm, monkeypatch):
    chat = shop.chat(persist=True)
    before = [chat.prompt("What does a lamp cost?")]

    llm.fail(400)
    failed = feed(chat, "/retry")
    assert (failed.code, chat.turns) == (1, before)
    assert "Turn 1 stays as it was." in failed.err

    stream = chat.retry()
    next(stream)
    assert chat.turns == before  # so a crash here would lose nothing either
    stream.close()
    assert chat.turns == before

    def refuse(_turn):
        raise HistoryError("The disk is full.")

    chat.history.replace_last = refuse
    assert "The disk is full." in feed(chat, "/retry").error
    assert chat.turns == before


def test_a_notice_that_comes_again_is_cut_to_a_line(feed, run, workspace):
    notice = "yield events.Notice('Slow. ' * 50 + 'The end.')"
    run.write("mine.py", f"from cli_chat import events\ndef bot(m):\n {notice}\n yield m")

    with Chatbot("demo", bot="python:mine:bot") as bot:
        told = feed(bot.chat(), "one", "two").err

    assert (told.count("Notice: Slow."), told.count("The end.")) == (2, 1)


def test_moving_between_conversations(feed, shop):
    for id in ("alpha-1", "alpha-2"):
        shop.chat(id, persist=True).prompt(f"I am {id}")
    chat = shop.chat("beta", persist=True)

    assert "alpha-1, alpha-2. Give more" in feed(chat, "/resume alp").error
    assert "No conversation starts with z" in feed(chat, "/resume z").error
    listed = feed(chat, "one", "two", "/fork 1", "three", "/resume be", "/sessions").out

    assert re.findall(r"^\* +(\S+)", listed, re.MULTILINE) == ["beta"]
    [fork] = re.findall(r"cli_shop_\S+", listed)
    assert [turn.query for turn in chat.resume(fork).turns] == ["one", "three"]
    assert [turn.query for turn in chat.turns] == ["one", "two"]


def test_undoing_the_only_turn_keeps_its_model(feed, shop):
    shop.chat("one", persist=True).prompt("Hello")
    chat = Chatbot("shop", service=shop.service).chat("one", persist=True)

    assert feed(chat, "/undo", "/model").out == "Model: openai:x\n"


def test_a_sites_commands_follow_their_file(feed, shop, run):
    path = run.write("sites/shop/commands.py", COMMANDS)
    chat = shop.chat()

    @console_command
    def edit(_console, text):
        path.write_text(text)

    lines = ["/help", "/ask-twice Why?", "/oops", "/edit def (", "/notices"]
    result = feed(chat, *lines, commands=[edit])

    assert re.search(r"/ask-twice QUESTION +Ask it twice\.", result.out)
    assert [turn.query for turn in chat.turns] == ["Why?", "Why?"]
    assert re.search(r"/oops failed\. \S+commands.py, line 12: ZeroDivisionError", result.error)
    assert "- /help is built in" in result.out
    assert re.search(r"- The site's commands are not loaded\. .*line 1: SyntaxError", result.out)


def test_a_packages_commands(feed, shop, run, monkeypatch):
    run.write("lib/acme_console.py", COMMANDS)
    run.write("lib/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1")
    entries = "[cli_chat.commands]\ntwice = acme_console:ask_twice\nlost = acme_lost"
    run.write("lib/acme-1.dist-info/entry_points.txt", entries)
    monkeypatch.syspath_prepend(run.folder / "lib")

    result = feed(shop.chat(), "/help")

    assert "/ask-twice" in result.out
    assert "/oops" not in result.out
    assert "Notice: The command lost (acme_lost) is not loaded." in result.err


def test_a_broken_site_file_can_be_mended_without_leaving(feed, shop, run):
    @console_command
    def write(_console, text):
        run.write("sites/shop/site.toml", text)

    chat = shop.chat()
    mend = "/write features.enable_new_agentic_system = false"
    result = feed(chat, "/write [", "one", mend, "two", commands=[write])

    assert "not valid TOML" in result.error
    assert [turn.query for turn in chat.turns] == ["two"]


def test_a_programs_own_console(feed, shop, workspace):
    class Shouting(Renderer):
        def on_text(self, event):
            print(event.text.upper(), end="")

    @console_command
    def leak(console):
        return f" {console.chat.context}"

    options = {"welcome": "Ahoy", "theme": Theme(user="red"), "renderer": Shouting()}
    result = feed(shop.chat(), "/sc token=hunter2", "lamp", "/leak", commands=[leak], **options)

    assert result.out == "The context has: token.\nA SCRIPTED REPLY [1]. {'token': '***'}\n"
    assert result.err.endswith("Model: openai:x\nAhoy\n")
    assert {path.name for path in workspace.root.iterdir()} == {"sites", ".cli-chat"}
    assert not (workspace.data / "context.json").exists()


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("clasic", "", "Did you mean classic?"),
        ("gone.toml", "", "There is no theme file"),
        ("Mine", 'user = "blurple"', "user cannot be 'blurple'"),
        ("mine", '\ufeffBase = "mono"\r\nUser-Lable = ">"', "Did you mean user_label?"),
        ("mine", "user = 3", "Expected `str`"),
        ("mine", "version = 2", "format version 2"),
    ],
)
def test_a_faulty_theme_is_named(shop, run, name, content, problem):
    run.write("../config/cli-chat/themes/mine.toml", content)

    with pytest.raises(CliChatError, match=re.escape(problem)):
        Console(shop.chat(), theme=name)
