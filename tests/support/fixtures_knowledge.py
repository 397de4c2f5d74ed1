"""A site whose pages a test writes, searched and answered in this process."""

from contextlib import closing

import pytest

from cli_chat import Chatbot
from cli_chat.bot.base import Request
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.query import query_for
from cli_chat.knowledge.retriever import Retriever
from cli_chat.site.site import Site
from tests.support.fixtures_classifier import WatchedEmbedder
from tests.support.fixtures_embeddings import drain


class Library:
    def __init__(self, workspace, embedder):
        self.workspace = workspace
        self.embedder = embedder
        self.folder = workspace.root / "sites" / "shop"
        self._retrievers = {}
        self.index = workspace.data / "index" / "shop"
        (self.folder / "pages").mkdir(parents=True)
        (self.folder / "site.toml").write_text("")

    def write(self, **pages):
        for name, text in pages.items():
            self.page(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def page(self, name):
        return self.folder / "pages" / f"{name}.md"

    def refresh(self):
        return self._retriever().refresh(Site.load(self.folder))

    def search(self, message, history=(), reranker=None):
        """`events` then holds those of the indexing and the search."""
        indexing = list(self.refresh())
        request = Request(site=Site.load(self.folder), message=message, history=history)
        query = query_for(request, Language.of(request), request.site.today())
        searching, retrieval = drain(self._retriever().search(request.site, query, reranker))
        self.events = indexing + searching
        return retrieval

    def pages(self, message, history=()):
        return list(dict.fromkeys(each.page for each in self.search(message, history).sources))

    def answer(self, *messages, **options):
        """The bot's Turn for the last message of a conversation."""
        with Chatbot("shop", **options) as bot:
            chat = bot.chat()
            return [chat.prompt(message) for message in messages][-1]

    def _retriever(self):
        """One for each embedder, kept between searches as the bot keeps it."""
        new = Retriever(self.workspace, self.folder, self.embedder)
        return self._retrievers.setdefault(id(self.embedder), new)

    def close(self):
        for retriever in self._retrievers.values():
            retriever.close()


@pytest.fixture(scope="session")
def remembering_embedder(embedder):
    return WatchedEmbedder(embedder)


@pytest.fixture
def library(demo, remembering_embedder):
    remembering_embedder.asked.clear()
    with closing(Library(demo, remembering_embedder)) as library:
        yield library
