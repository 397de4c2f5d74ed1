import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click
import httpx
import psutil

from benchmarks.quality.visitors import serving_files
from benchmarks.speed.timing import show
from tests.support.commands import BIN, OUR_VARIABLES
from tests.support.fixtures_redis import RedisServer

RECOVERY_SECONDS = 180
UNLIMITED = ["--messages-per-minute", "1000000", "--daily-model-calls", "1000000"]

Figures = dict[str, dict[str, float]]


@dataclass
class Rig:
    folder: Path
    questions: Path
    variables: dict[str, str]
    locust: str
    seconds: int
    kills: int
    url: str = ""

    @contextmanager
    def server(self, model: str, *options: str, **variables: str) -> Iterator[psutil.Process]:
        command = [BIN / "cli-site", "serve", "load", "--port", "0", "--model", model]
        with self.process(*command, *UNLIMITED, *options, **variables) as process:
            self.url = process.stdout.readline().strip()
            httpx.get(f"{self.url}/healthz", timeout=120).raise_for_status()
            yield psutil.Process(process.pid)

    @contextmanager
    def visitors(
        self,
        users: int,
        seconds: int | None,
        *,
        interval: float = 0,
        model: float = 1,
        attempts: int = 1,
    ) -> Iterator[subprocess.Popen]:
        with self.process(
            *(self.locust, "-f", Path(__file__).with_name("locustfile.py"), "--headless"),
            *("-H", self.url, "-u", users, "-r", users, "--stop-timeout", 60),
            *(("-t", seconds) if seconds else ()),
            *("--csv", "figures", "--only-summary", "--loglevel", "CRITICAL"),
            QUESTIONS=str(self.questions),
            MODEL_SECONDS=str(model),
            INTERVAL_SECONDS=str(interval),
            ATTEMPTS=str(attempts),
            quiet=True,
        ) as locust:
            yield locust

    def load(self, users: int, **options: float) -> Figures:
        with self.visitors(users, self.seconds, **options) as locust:
            locust.communicate()
        return self.figures()

    def figures(self) -> Figures:
        columns = {"count": "Request Count", "rate": "Requests/s", "p50": "50%", "p95": "95%"}
        figures: Figures = defaultdict(lambda: dict.fromkeys(columns, 0.0))
        with (self.folder / "figures_stats.csv").open() as file:
            for row in csv.DictReader(file):
                figures[row["Name"]] = {key: float(row[name]) for key, name in columns.items()}
        return figures

    @contextmanager
    def process(
        self, *command: object, quiet: bool = False, **variables: str
    ) -> Iterator[subprocess.Popen]:
        with subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=self.variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()


def _summary(figures: Figures) -> str:
    sent, added = figures["message"], figures["added"]
    return (
        f"{sent['count']:,.0f} messages, {sent['rate']:.1f} a second, "
        f"{figures['error']['count']:.0f} errors; "
        f"added {added['p50']:,.0f} ms, at the 95th percentile {added['p95']:,.0f} ms"
    )


def latency(rig: Rig) -> None:
    """One worker, and a model that takes a second"""
    with rig.server("openai:second") as server:
        show("idle", _summary(rig.load(1)))
        show("20 messages a second", _summary(rig.load(40, interval=2)))
        peak = 0
        with rig.visitors(200, rig.seconds) as locust:
            while locust.poll() is None:
                peak = max(peak, server.memory_info().rss)
                time.sleep(0.2)
        show("200 conversations at once", f"{_summary(rig.figures())}; {peak / 1e6:.0f} MB")


def offline(rig: Rig) -> None:
    """One worker, and the offline answerer"""
    with rig.server("offline"):
        show("8 visitors who never pause", _summary(rig.load(8, model=0)))


def kills(rig: Rig) -> None:
    """Two workers on Redis, killed in turn"""
    model_port = httpx.URL(rig.variables["OPENAI_BASE_URL"]).port

    def is_answering(worker: psutil.Process) -> bool:
        with suppress(psutil.Error):
            return any(x.raddr and x.raddr.port == model_port for x in worker.net_connections())
        return False

    def answering_worker(server: psutil.Process) -> psutil.Process:
        deadline = time.monotonic() + RECOVERY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if worker := next(filter(is_answering, server.children()), None):
                return worker
        raise click.ClickException(f"No worker called the model for {RECOVERY_SECONDS} s.")

    with ExitStack() as stack:
        redis = RedisServer(rig.folder)
        redis.start()
        stack.callback(redis.kill)
        server = stack.enter_context(
            rig.server("openai:second", "--workers", "2", REDIS_URL=redis.url)
        )
        locust = stack.enter_context(rig.visitors(20, None, attempts=200))
        for number in range(rig.kills):
            worker = answering_worker(server)
            time.sleep(0.8 + number % 10 / 10)  # before, while and after its turns are stored
            if locust.poll() is not None:
                raise click.ClickException(f"Locust ended after {number} kills.")
            worker.kill()
        answering_worker(server)  # so that the visitors can check what the last kill left
        locust.terminate()
        locust.communicate()
    counts = {name: f"{each['count']:,.0f}" for name, each in rig.figures().items()}
    names = ("message", "error", "abandoned", "intact", "damaged")
    show(f"{rig.kills} kills", ", ".join(f"{name}: {counts.get(name, 0)}" for name in names))


PARTS = {"latency": latency, "offline": offline, "kills": kills}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--locust", default="locust", help="Its command.")
@click.option("--seconds", default=40, help="How long each load lasts.")
@click.option("--kills", default=50, help="How many workers to kill, however long it takes.")
def main(data: Path, parts: tuple[str, ...], locust: str, seconds: int, kills: int) -> None:
    """Load a server, on loopback, with the site/ and the questions.jsonl in DATA."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        variables = {k: v for k, v in os.environ.items() if not k.startswith(OUR_VARIABLES)}
        rig = Rig(folder, data.absolute() / "questions.jsonl", variables, locust, seconds, kills)
        echo = [sys.executable, "-m", "benchmarks.speed.echo"]
        model = stack.enter_context(rig.process(*echo, PYTHONPATH=str(Path(__file__).parents[2])))
        variables["OPENAI_BASE_URL"] = model.stdout.readline().strip()
        with serving_files(data / "site") as url:
            # The site is also a proxy, which refuses the files that are on other hosts.
            proxy = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
            add = [BIN / "cli-site", "add", url, "--name", "load", "--no-index"]
            subprocess.run(add, cwd=folder, env=variables | proxy, check=True, capture_output=True)
        for name in parts or PARTS:
            print(f"\n{PARTS[name].__doc__}")
            PARTS[name](rig)


if __name__ == "__main__":
    main()
