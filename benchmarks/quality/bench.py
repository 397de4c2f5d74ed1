"""A workspace with one site, driven through the installed commands."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import click

from cli_chat.core.settings import Settings
from cli_chat.core.threads import result_of
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.embeddings import Embedder, load_embedder

Row = dict[str, Any]
Outcome = tuple[Row, Row]
"""A labelled row, and the Turn that the bot gave for it."""

SITE = "measured"

_SETTINGS_KEPT_OUT = ("CLI_CHAT_", "LANGFUSE_", "IX_", "REDIS_")


class Figure(NamedTuple):
    measure: str
    percent: float
    rows: int
    part: str = "all"

    def __str__(self) -> str:
        return f"{self.measure:40}{self.part:10}{self.percent:5.1f}  of {self.rows:,}"


class Bench:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self.site = workspace / "sites" / SITE
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_SETTINGS_KEPT_OUT)
            or name in ("CLI_CHAT_EMBEDDINGS", "CLI_CHAT_RERANKER")
        } | {"CLI_CHAT_HOME": str(workspace)}

    def write(self, name: str, text: str) -> None:
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")

    def run(self, command: str, *arguments: object, **variables: str) -> bytes:
        done = subprocess.run(
            [Path(sys.executable).with_name(command), *map(str, arguments)],
            cwd=self._workspace,
            env=self._environment | variables,
            capture_output=True,
        )
        # 2 says that the run was sound, and fell short of a pass mark.
        if done.returncode not in (0, 2):
            raise click.ClickException(f"{command} failed:\n{done.stderr.decode()[-2000:]}")
        return done.stdout

    def embedder(self, language: str) -> Embedder | None:
        settings = Settings(Workspace(self._workspace), variables=self._environment)
        return result_of(load_embedder(settings, language))

    def evaluate(self, kind: str, rows: list[Row], items: Iterable[Row]) -> list[Outcome]:
        """Put each row's dataset item to the bot."""
        dataset = self._workspace / "dataset.jsonl"
        lines = (json.dumps({"id": str(at), **item}) + "\n" for at, item in enumerate(items))
        dataset.write_text("".join(lines), encoding="utf-8")
        run = self.run("cli-eval", "--type", kind, "--dataset", dataset, "--site", SITE, "--json")
        turns = {item["id"]: item["turn"] for item in json.loads(run)["items"]}
        # Such as that the embedding model is missing: the figures would not be the product's.
        for notice in {notice for turn in turns.values() for notice in turn["notices"]}:
            print(f"Notice: {notice}", file=sys.stderr)
        return [(row, turns[str(at)]) for at, row in enumerate(rows)]


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def share(measure: str, hits: Iterable[bool], part: str = "all") -> list[Figure]:
    """Return the share of hits as a list of one figure, or of none if there are no rows."""
    hits = list(hits)
    return [Figure(measure, 100 * sum(hits) / len(hits), len(hits), part)] if hits else []
