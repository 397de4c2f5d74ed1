"""The retrieve stage: find the passages for a question, or its approved answer."""

from collections.abc import Generator

from msgspec import Struct
from msgspec.structs import replace

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin.approved import ApprovedMatch, is_among, rewording_score
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.prompting import whole_site_characters
from cli_chat.bot.builtin.query import query_for
from cli_chat.bot.builtin.resources import Resources
from cli_chat.core.events import Event, FilesRead, Retrieved, StageStarted
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.knowledge.search import Hit, Query, Retrieval

NEAR = 0.2
"""The nearness from which a passage is worth showing."""


class Found(Struct, frozen=True):
    query: Query
    retrieval: Retrieval
    embedder: Embedder | None
    approved: ApprovedMatch | None = None
    """The approved answer to give, in place of any other."""

    @property
    def is_near(self) -> bool:
        """True if the site has something worth showing."""
        retrieval = self.retrieval
        has_value = self.query.answer_type and any(hit.has_type for hit in retrieval.hits[:1])
        return bool(self.approved or retrieval.nearness >= NEAR or has_value)

    @property
    def useful_hits(self) -> list[Hit]:
        """Return the hits that say something, and have the number or address that is asked for."""
        hits = [hit for hit in self.retrieval.hits if not hit.is_fragment] or self.retrieval.hits
        if self.query.answer_type not in ("phone", "email"):
            return hits
        return [hit for hit in hits if hit.has_type or hit.passage.source.approved]

    def report(self) -> Events:
        """Put the sources on the Turn."""
        if match := self.approved:
            yield FilesRead({match.file: match.file_digest}, "retrieval")
            yield Retrieved([match.source], round(match.similarity, 3))
        else:
            yield FilesRead(self.retrieval.digests, "retrieval")
            yield Retrieved(self.retrieval.sources, self.retrieval.confidence)


def retrieve(
    request: Request, language: Language, resources: Resources
) -> Generator[Event, None, Found]:
    site, message, model = request.site, request.message, resources.open_model(request.model)
    yield StageStarted("load")
    loaded = yield from resources.for_site(site)
    retriever, embedder = loaded.retriever, loaded.embedder
    yield from retriever.refresh(site)

    yield StageStarted("retrieve")
    # A cassette keeps the day of its recording, so that posts do not grow old under it.
    query = query_for(request, language, model.today(site.today()) if model else site.today())
    answers = [ApprovedMatch(*each) for each in (yield from retriever.approved(site))]
    # An answer to the question itself wins over one that has it as another wording.
    own = (each for each in answers if is_among(message, [each.approved.question], language))
    also = (each for each in answers if is_among(message, each.approved.also, language))
    if match := next(own, None) or next(also, None):
        return Found(query, Retrieval(), embedder, match)
    left_out = (each.file for each in answers if is_among(message, each.approved.not_for, language))
    query = replace(query, left_out=frozenset(left_out))

    if model:  # it reads all the sources itself, and can tell a rewording
        whole_up_to = whole_site_characters(model)
        return Found(query, (yield from retriever.search(site, query, None, whole_up_to)), embedder)
    # The reranker of an English site reads no other language.
    is_readable = language.code == "en" or site.config.language != "en"
    reranker = loaded.reranker if is_readable and not language.pleasantry(message) else None
    found = Found(query, (yield from retriever.search(site, query, reranker)), embedder)
    return _with_rewording(found, answers, message, language)


def _with_rewording(
    found: Found, answers: list[ApprovedMatch], message: str, language: Language
) -> Found:
    """Choose the approved answer that ranks first, if the message rewords its question."""
    first = [hit.passage.file for hit in found.retrieval.hits[:1]]
    match = next((each for each in answers if each.file in first), None)
    if match and (score := rewording_score(match.approved, message, language, found.embedder)):
        return replace(found, approved=replace(match, similarity=score, is_reworded=True))
    return found
