"""Crawl saved sites from loopback, and search them for their visitors' questions."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import click

from benchmarks.quality.bench import SITE, Bench, Row, read_rows
from cli_chat.bot.base import Request
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.query import query_for
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.messages import Message
from cli_chat.core.settings import Settings
from cli_chat.core.threads import result_of
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.confidence import Method
from cli_chat.knowledge.embeddings import load_embedder
from cli_chat.knowledge.reranker import Reranker
from cli_chat.knowledge.retriever import Retriever
from cli_chat.site.site import Site

REPLY_READ, SOURCES_READ = 700, 8_000

keep_option = click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the crawled sites, their indexes and the reranker's scores here for the next run.",
)


def crawled_sites(data: Path, keep: Path | None) -> Iterator[tuple[str, Site, list[list[Row]]]]:
    """Yield the name, the crawled site and the conversations of each set in DATA/visitors."""
    with ExitStack() as stack:
        root = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for file in sorted(data.resolve().glob("visitors/*/questions.jsonl")):
            (workspace := root.resolve() / file.parent.name).mkdir(parents=True, exist_ok=True)
            if not (bench := Bench(workspace)).site.exists():
                add_site(file.parent, bench)
            yield workspace.name, Site.load(bench.site), [row["turns"] for row in read_rows(file)]


def add_site(folder: Path, bench: Bench) -> None:
    with serving_files(folder / "site") as url:
        # Files on other hosts are no part of the data, so the site is a proxy that refuses them.
        proxy = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": "127.0.0.1"}
        bench.run("cli-site", "add", url, "--name", SITE, "--no-index", **proxy)


def searches(
    site: Site, conversations: list[list[Row]], method: Method
) -> Iterator[tuple[Row, Language, Found]]:
    """Search the site for each turn, as the bot with no model does."""
    workspace = Workspace(site.folder.parents[1])
    settings, code = Settings(workspace, variables=dict(os.environ)), site.config.language
    embedder = None if method == "keywords" else result_of(load_embedder(settings, code))
    reranker = Reranker(settings, code) if method == "reranker" else None
    with closing(Retriever(workspace, site.folder, embedder)) as retriever:
        list(retriever.refresh(site))
        for turns in conversations:
            history = [
                Message(each["role"], each["content"]) for each in turns[0].get("history", [])
            ]
            for turn in turns:
                request = Request(site=site, message=turn["query"], history=history)
                query = query_for(request, language := Language.of(request), site.today())
                retrieval = result_of(retriever.search(site, query, reranker))
                history = [*history, Message("user", turn["query"]), Message("assistant", "")]
                yield turn, language, Found(query, retrieval, embedder)


def holds(markdown: str, fact: str | None, length: int = REPLY_READ) -> bool:
    """True if the start of the visible text matches the regular expression `fact`."""
    visible = re.sub(r"\]\([^)]*\)|[*`\[]", "", markdown)
    return bool(fact and re.search(fact, visible[:length], re.IGNORECASE))


class _Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        file = super().translate_path(path)
        return file if Path(file).exists() else f"{file}.html"

    def list_directory(self, path: object) -> None:
        self.send_error(404)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving_files(root: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
