import os
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import click
from click.testing import CliRunner
from starlette.testclient import TestClient

from benchmarks.week.stores import RECENT, SITE, Past
from cli_chat import Chatbot
from cli_chat.cli import session, site
from cli_chat.server.inbox import create_local_app
from tests.support.commands import OUR_VARIABLES
from tests.support.fixtures_redis import RedisServer

_STEPS_A_TICK = 10
_WARM_UPS = 3
_PAGES = ["", "review", "conversations", "conversations?show=down", "conversations?q=zeppelin"]
_PAGES += ["leads", "leads?status=done", "answers", "try"]

Cost = tuple[float, int, int]
"""Milliseconds, SQLite's steps and Redis's commands."""


@click.command()
@click.option("--store", "stores", type=click.Choice(["sqlite", "redis"]), multiple=True)
@click.option("--sizes", nargs=2, type=click.IntRange(RECENT), default=(10_000, 100_000))
@click.option("--rounds", default=5, help="How many times each is timed.")
def main(stores: tuple[str, ...], sizes: tuple[int, int], rounds: int) -> None:
    """Compare two sizes of store that have the same last two weeks. Exit with 1 past twice."""
    for variable in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
        del os.environ[variable]
    worst = 0.0
    for store in stores or ("sqlite", "redis"):
        small, large = _costs(store, sizes, rounds)
        print(f"\n{store}, {sizes[0]:,} and {sizes[1]:,} conversations")
        print(f"{'':34}{'milliseconds':>22}{'SQLite steps':>26}{'Redis commands':>22}")
        for name in small:
            pairs = list(zip(small[name], large[name], strict=True))
            cells = [f"{a:,.0f} {b:,.0f} {b / a:.2f}x" if a else f"0 {b}" for a, b in pairs]
            print(f"{name:34}{cells[0]:>22}{cells[1]:>26}{cells[2]:>22}")
            worst = max(worst, *(b / max(a, 1) for a, b in pairs))
    raise SystemExit(worst > 2)


def _costs(store: str, sizes: tuple[int, int], rounds: int) -> list[dict[str, Cost]]:
    with ExitStack() as stack:
        folder, redis = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        stack.enter_context(chdir(folder))
        if store == "redis":
            (redis := RedisServer(folder)).start()
            stack.callback(redis.kill)
            stack.enter_context(patch.dict(os.environ, REDIS_URL=redis.url))
        _run(site.command, "init", SITE, "--from", "demo")
        past = Past(chatbot := Chatbot(SITE))
        app = create_local_app(chatbot, "token")
        browser = stack.enter_context(TestClient(app, base_url="http://localhost"))
        browser.get("/inbox/?token=token")

        def view(page: str) -> None:
            browser.get(f"/inbox/{page}").raise_for_status()

        costs = []
        for size in sizes:
            past.grow_to(size)
            first = _run(site.command, "review", SITE).splitlines()[1].split()[0]
            pages = {page: page for page in _PAGES}
            pages |= {
                "item": f"item?item={first}",
                "conversation": f"conversation?id={past.latest}",
            }
            work = {
                "cli-site report": partial(_run, site.command, "report", SITE),
                "cli-site review": partial(_run, site.command, "review", SITE),
                "cli-session leads --since 7d": partial(
                    _run, session.command, "leads", "--since", "7d"
                ),
                **{f"/inbox/{name}": partial(view, page) for name, page in pages.items()},
            }
            costs.append({name: _cost(each, rounds, redis) for name, each in work.items()})
        return costs


def _run(command: click.Command, *arguments: str) -> str:
    """Run a command in this process, so that start-up does not hide any growth."""
    ended = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert ended.exit_code == 0, ended.output
    return ended.stdout


def _cost(work: Callable[[], object], rounds: int, redis: RedisServer | None) -> Cost:
    def commands() -> int:
        counts = redis.client.info("commandstats") if redis else {}
        return sum(each["calls"] for name, each in counts.items() if name != "cmdstat_info")

    for _ in range(_WARM_UPS):  # these embed the questions, and ask again what the site now answers
        work()
    before, times = commands(), []
    with _counting_steps() as ticks:
        work()
    sent = commands() - before
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return median(times or [0]), len(ticks) * _STEPS_A_TICK, sent


@contextmanager
def _counting_steps() -> Iterator[list[None]]:
    """Count the steps of SQLite's virtual machine, which a scan cannot hide from."""
    ticks, connect = list[None](), sqlite3.connect

    def counted(*arguments, **options) -> sqlite3.Connection:
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: ticks.append(None), _STEPS_A_TICK)
        return connection

    with patch("sqlite3.connect", counted):
        yield ticks


if __name__ == "__main__":
    main()
