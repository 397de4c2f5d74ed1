"""How much room a stored turn takes, and how long an import does."""

import shutil
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import redis

from benchmarks.speed.stage import SITE, Stage
from benchmarks.speed.timing import interleaved, show, show_ratio
from cli_chat.core.turn import Handoff, State, Turn


def space(stage: Stage) -> None:
    """Room for a turn, in conversations of one turn each, with their lists and shared text"""
    for count in 200, 4_000:
        export = _export(stage, _sample(stage, count), count)
        show(f"as JSON, {count:,} turns", f"{export.stat().st_size / count / 1000:.1f} kB")
        for store in ("SQLite", "Redis"):
            variables = _empty(stage, store)
            stage.command("cli-session", "import", export, **variables).output()
        with closing(redis.Redis.from_url(variables["REDIS_URL"])) as client:
            sizes = {
                "SQLite": (stage.folder / "SQLite/.cli-chat/history.sqlite3").stat().st_size,
                "Redis": sum(client.memory_usage(key, samples=0) for key in client.scan_iter()),
            }
        for store, size in sizes.items():
            show(f"{store}, {count:,} turns", f"{size / count / 1000:.1f} kB")


def importing(stage: Stage) -> None:
    """cli-session import of conversations of one turn each"""
    turns = _sample(stage)
    for size in (1_000, 10_000):
        export = _export(stage, turns, size)
        for store in ("SQLite", "Redis"):
            command = stage.command("cli-session", "import", export, **_empty(stage, store))
            seconds, megabytes = command.seconds_and_megabytes()
            show(f"{store}, {size:,}", f"{seconds:.1f} s, {megabytes:.0f} MB")
        export.unlink()


def listing_leads(stage: Stage) -> None:
    """cli-session leads, with 100,000 conversations against 10,000; one in 100 has a lead"""
    with stage.chatbot() as chatbot:
        turn = replace(chatbot.prompt("Hello"), sources=[], model_calls=[])
    lead = replace(turn, state=State(handoff=Handoff("complete", "ann@example.org")))
    for store in ("SQLite", "Redis"):
        subjects = {}
        for database, size in enumerate((10_000, 100_000), start=10):
            variables = {"CLI_CHAT_HOME": str(stage.folder / f"leads-{store}-{size}")}
            if store == "Redis":
                variables["REDIS_URL"] = f"{stage.redis_url.removesuffix('0')}{database}"
            turns = [turn if n % 100 else replace(lead, id=f"{n:032}") for n in range(size)]
            stage.command(
                "cli-session", "import", _export(stage, turns, size), **variables
            ).output()
            subjects[f"{store}, {size:,}"] = stage.command("cli-session", "leads", **variables)
        show_ratio(interleaved(subjects, stage.rounds), f"{store}, 100,000", f"{store}, 10,000")


def _sample(stage: Stage, count: int = 200) -> list[Turn]:
    """Ask about lines from all over the site, so that the turns retrieve different passages."""
    pages = sorted((stage.folder / "sites" / SITE / "pages").rglob("*.md"))
    lines = (line for page in pages for line in page.read_text("utf-8").splitlines())
    subjects = list(dict.fromkeys(" ".join(line.strip("# ").split()[:6]) for line in lines))
    spread = subjects[:: max(len(subjects) // count, 1)][:count]
    with stage.chatbot(CLI_CHAT_CONTEXT_WINDOW="128000") as chatbot:  # a small site goes whole
        return [chatbot.prompt(f"What can you tell me about {each}?") for each in spread]


def _export(stage: Stage, turns: list[Turn], size: int) -> Path:
    path = stage.folder / "export.jsonl"
    with path.open("wb") as file:
        for number, turn in enumerate(islice(cycle(turns), size)):
            file.write(replace(turn, session_id=f"web_{number:032}").to_json() + b"\n")
    return path


def _empty(stage: Stage, store: str) -> dict[str, str]:
    """Return the variables that choose an empty store of that kind."""
    shutil.rmtree(home := stage.folder / store, ignore_errors=True)
    if store == "SQLite":
        return {"CLI_CHAT_HOME": str(home)}
    url = f"{stage.redis_url.removesuffix('0')}9"
    with closing(redis.Redis.from_url(url)) as client:
        client.flushdb()
    return {"CLI_CHAT_HOME": str(home), "REDIS_URL": url}
