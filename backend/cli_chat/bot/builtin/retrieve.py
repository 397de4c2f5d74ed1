"""The retrieve stage: find the passages for a question, or its approved answer."""

from collections.abc import Generator
from dataclasses import dataclass

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin.approved import ApprovedMatch, find_approved, is_asked_of_a_page
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.prompting import whole_site_characters
from cli_chat.bot.builtin.query import query_for
from cli_chat.bot.builtin.resources import Resources, SiteResources
from cli_chat.core.events import Event, FilesRead, Retrieved, StageStarted
from cli_chat.knowledge.search import Retrieval
from cli_chat.models.base import Model

NEAR = 0.2
"""The nearness from which a passage is worth showing."""


@dataclass(frozen=True, slots=True)
class Found:
    retrieval: Retrieval
    approved: ApprovedMatch | None
    digests: dict[str, str]
    """The digest of each file that the answer rests on."""

    @property
    def is_near(self) -> bool:
        """True if the site has something worth showing."""
        retrieval = self.retrieval
        return bool(self.approved) or retrieval.nearness >= NEAR or retrieval.has_wanted_type

    def report(self) -> Events:
        """Put the sources on the Turn."""
        yield FilesRead(self.digests, "retrieval")
        if self.approved:
            yield Retrieved([self.approved.source], round(self.approved.similarity, 3))
        else:
            yield Retrieved(self.retrieval.sources, self.retrieval.confidence)


def retrieve(
    request: Request, language: Language, resources: Resources
) -> Generator[Event, None, Found]:
    site, message, model = request.site, request.message, resources.open_model(request.model)
    yield StageStarted("load")
    loaded = yield from resources.for_site(site)
    yield from loaded.retriever.refresh(site)

    yield StageStarted("retrieve")
    embedder = loaded.embedder
    match = yield from find_approved(site, message, language, embedder, loaded.retriever.folder)
    retrieval = yield from _search(request, language, loaded, model)
    best = "".join(hit.passage.searched_text for hit in retrieval.hits[:1])
    if match and not is_asked_of_a_page(match, message, best, embedder):
        return Found(retrieval, match, site.digests(match.path))
    return Found(retrieval, None, retrieval.page_digests)


def _search(
    request: Request, language: Language, resources: SiteResources, model: Model | None
) -> Generator[Event, None, Retrieval]:
    """A language model reads all the sources itso only the offline answer reranks."""
    site, query = request.site, query_for(request, language)
    if model:
        whole_up_to = whole_site_characters(model)
        return (yield from resources.retriever.search(site, query, whole_up_to=whole_up_to))
    # The reranker of an English site reads no other language.
    is_readable = language.code == "en" or site.config.language != "en"
    reranker = (
        resources.reranker if is_readable and not language.pleasantry(request.message) else None
    )
    return (yield from resources.retriever.search(site, query, reranker))
