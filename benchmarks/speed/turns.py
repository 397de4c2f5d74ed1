"""One whole turn: retrieve, classify, call the model, store and log."""

import shutil
import time
from itertools import count

import pexpect

from benchmarks.speed.stage import MESSAGE, SITE, Stage
from benchmarks.speed.timing import Command, interleaved, show, show_ratio, stopwatch
from tests.support.commands import BIN
from tests.support.fixtures_terminal import PROMPT
from tests.support.fixtures_warm import own_workers, start_worker


def commands(stage: Stage) -> None:
    """Whole commands"""
    with own_workers() as warm:
        start_worker(stage.variables | warm)
        subjects = {
            "--help": stage.command("cli-chat", "--help"),
            "--info": stage.command("cli-chat", "--info"),
            "import click": stage.command("python", "-c", "import click"),
            "cold, SQLite": stage.turn(),
            "warm, SQLite": stage.turn(**warm),
            "warm, straight after another": stage.turn(**warm),
            "cold, Redis": stage.turn(REDIS_URL=stage.redis_url),
            "warm, Redis": stage.turn(REDIS_URL=stage.redis_url, **warm),
        }
        times = interleaved(subjects | stage.others("llm", "mods"), stage.rounds)
    for store in ("SQLite", "Redis"):
        show_ratio(times, f"cold, {store}", "llm")
        show("  its memory", f"{subjects[f'cold, {store}'].seconds_and_megabytes()[1]:.0f} MB")
        show_ratio(times, f"warm, {store}", "mods")
    show_ratio(times, "warm, straight after another", "mods")
    show_ratio(times, "--help", "import click")
    show_ratio(times, "--info", "import click")


def offline(stage: Stage) -> None:
    """A cold turn with no model, which reranks"""
    other = shutil.copytree(stage.folder / "sites" / SITE, stage.folder / "sites/other")
    (other / "site.toml").write_text('language = "de"')
    # No two messages are alike, since the reranker's scores are cached.
    messages = (f"can i get back what was deleted {number} days ago" for number in count(2))

    def turn(site: str) -> Command:
        return stage.command("cli-chat", next(messages), "--site", site, "--model", "offline")

    sites = {"English models": SITE, "multilingual models": "other"}
    subjects = {name: lambda site=site: turn(site)() for name, site in sites.items()}
    times = interleaved(subjects | stage.others("llm"), stage.rounds)
    for name, site in sites.items():
        show_ratio(times, name, "llm")
        show("  its memory", f"{turn(site).seconds_and_megabytes()[1]:.0f} MB")


def resident(stage: Stage) -> None:
    """A turn in a process that is already running"""
    # No two messages are alike, since a repeated one would find its embedding remembered.
    messages = (f"{MESSAGE} It is number {number}." for number in count())
    console = pexpect.spawn(
        str(BIN / "cli-chat"),
        ["-i", "--site", SITE],
        cwd=stage.folder,
        env=stage.variables | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"},
        encoding="utf-8",
    )
    console.delaybeforesend = console.delayafterread = None

    def wait_for_footer() -> None:
        console.send("\r")
        console.expect(r"\d (ms|s)\b")

    def in_console() -> float:
        """From Enter to the line that ends the turn."""
        console.expect_exact(PROMPT)
        console.send(message := next(messages))
        console.expect_exact(message.split()[-1])
        return stopwatch(wait_for_footer)

    with stage.chatbot() as chatbot, console:
        chat = chatbot.chat(persist=True)
        subjects = {
            "console": in_console,
            "Python API": lambda: stopwatch(lambda: chat.prompt(next(messages))),
        }
        times = interleaved(subjects | stage.others("aichat"), stage.rounds)
    for name in subjects:
        show_ratio(times, name, "aichat")


def processor(stage: Stage) -> None:
    """Processor time of a stored turn in a running process, with a window of 128,000 tokens"""
    with stage.chatbot(CLI_CHAT_CONTEXT_WINDOW="128000") as chatbot:
        for site in ("demo", SITE):
            bot, numbers = chatbot.for_site(site), count()

            def turn(bot=bot, numbers=numbers) -> float:
                started = time.process_time()
                bot.chat(persist=True).prompt(f"How do I get back file {next(numbers)}?")
                return time.process_time() - started

            show(site, f"{interleaved({site: turn}, 10 * stage.rounds)[site]:.1f} ms")
