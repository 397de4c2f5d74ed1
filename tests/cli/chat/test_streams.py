"""Pipes, signals and text that is not what it should be."""

import signal
import subprocess

import pytest

from cli_chat import Chatbot
from cli_chat.core import limits
from tests.support.commands import finish

MODEL = ("-s", "demo", "--session", "a", "--model", "openai:x")


@pytest.fixture(autouse=True)
def _with_a_model(run, demo, llm):
    run.env |= llm.env


def stored():
    with Chatbot("demo") as bot:
        return bot.chat("a", persist=True).turns


def test_an_open_pipe_is_not_read_when_there_is_a_message(run):
    with run.start("cli-chat", "Hi", *MODEL, stdin=subprocess.PIPE) as process:
        assert process.wait(120) == 0


@pytest.mark.parametrize("arguments", [["-"], []])
def test_the_message_can_be_piped(chat, arguments):
    assert chat(*arguments, *MODEL, stdin="\ufeffTwo\nlines\n")["query"] == "Two\nlines"


def test_a_message_past_the_limit_is_refused(run, llm):
    result = run("cli-chat", "-", *MODEL, stdin="a" * (limits.MESSAGE_CHARACTERS + 9), code=1)

    assert "longer than 100,000 characters" in result.error
    assert llm.requests == []


def test_any_bytes_under_any_locale(run, demo, llm):
    llm.reply("Voilà\u2028“ça”")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    result = run("cli-chat", "“Café” ".encode() + b"\xff", *MODEL, "--json", env=ascii_only)

    assert (result.json["query"], result.json["response"]) == ("“Café” \ufffd", "Voilà\u2028“ça”")
    assert len(result.out.splitlines()) == 1
    assert "“Café”" in demo.log_file("a").read_text(encoding="utf-8")


def test_escape_sequences_reach_neither_the_terminal_nor_the_log(run, demo, llm):
    llm.reply("Plain \x1b]0;title\x07\x1b[2J\x9b1m\rtext")

    result = run("cli-chat", "Hi \x1b[31m", *MODEL, "-p", "-r", "--debug")

    assert "Plain" in result.out
    shown = result.out + result.err + demo.log_file("a").read_bytes().decode()
    assert not set(shown) & set("\x1b\x07\x9b\r")


def test_ctrl_c_stores_a_cancelled_turn_that_the_model_never_sees(run, chat, llm):
    llm.reply("Half\nan answer", hang=True)
    process = run.start("cli-chat", "First question", *MODEL)
    assert process.stdout.read(4) == b"Half"

    process.send_signal(signal.SIGINT)

    finish(process, code=130)
    assert llm.hung_up.wait(30)
    assert [(turn.status, turn.response) for turn in stored()] == [("cancelled", "Half")]
    assert chat("Second question", "-c")["number"] == 2
    assert "Half" not in llm.prompt()


def test_a_stream_that_stops_is_a_failed_turn(run, llm):
    llm.reply("Half an answer", break_off=True)

    result = run("cli-chat", "Hi", *MODEL, "--json", code=1)

    assert (result.json["status"], result.json["answered"]) == ("failed", False)
    assert result.error == f"Error: {result.json['error']}"
    assert [turn.status for turn in stored()] == ["failed"]


def test_a_closed_output_pipe_loses_no_turn(run, llm):
    llm.reply("A whole answer")
    with run.start("cli-chat", "Hi", *MODEL) as process:
        process.stdout.close()
        complaint = process.stderr.read().decode()

    assert process.returncode == 1
    assert "Broken pipe" in complaint
    assert "Traceback" not in complaint
    assert [(turn.status, turn.response) for turn in stored()] == [("ok", "A whole answer")]
