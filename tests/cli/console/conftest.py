import io

import pytest

from cli_chat import Console
from tests.support.commands import Result

EVENTFUL_BOT = """
import time
from pathlib import Path

from cli_chat import events

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)

def answer(message, history):
    if message == "tour":
        yield events.Progress("Fetching", 1, 3)
        yield events.Progress("Fetching", 2, 3)
        yield events.Thought("Prices\\n")
        yield events.Thought("first. " + "Hmm. " * 200)
        steps = [events.PlanStep("Look", "completed"), events.PlanStep("Tell", "in_progress")]
        yield events.Plan(steps)
        yield events.Log("Cache [red]cold[/]", "warning")
        yield "Let me look."
        yield events.ToolCalled("1", "search", '{"for": "price"}')
        yield events.ToolReturned("1", "search", "No \\x1b[31mindex", failed=True)
        yield events.Notice("A busy day.")
        yield events.ContextUsed(2000, 8000)
        yield "It is **$49**."
    elif message == "tall":
        yield "It **begins"
        wait_for("go-on")
        yield "** here.\\n"
        print("A stray print.")
        for n in range(60):
            yield f"word{n}a " + "and so on " * 12
            time.sleep(0.005)
        yield "\\n\\n| Row | Kind |\\n|---|---|\\n"
        for n in range(60):
            yield f"| word{n}b | {'x' * (n // 3)} |\\n"
            time.sleep(0.005)
    else:
        yield f"Heard {message!r} after {len(history) // 2}."
"""


@pytest.fixture
def eventful(run):
    """The name of a bot that sends every kind of event."""
    run.write("eventful.py", EVENTFUL_BOT)
    return "python:eventful:answer"


@pytest.fixture
def feed(monkeypatch, capsys):
    """Runs a console in this process, on piped lines."""

    def run(chat, *lines, **options):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
        code = Console(chat, **options).run()
        return Result(code, *capsys.readouterr())

    return run
