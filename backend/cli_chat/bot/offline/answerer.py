"""Deciding whether the site answers a question, and from which passage."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from cli_chat.bot.offline.candidate import Candidate
from cli_chat.bot.offline.excerpt import Excerpt
from cli_chat.bot.offline.quotes import Quote, quotes_in
from cli_chat.core.errors import ModelError
from cli_chat.core.messages import Message
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import PLAN, PRICE, words

_PASSAGES_READ = 5
_MESSAGES_RECALLED = 6
_LEAST_EVIDENCE, _EVIDENCE_PER_TENFOLD, _MOST_EVIDENCE = 0.25, 0.07, 0.48
_MARGIN = 0.12
"""Evidence this far above what is needed is clear; this far below, a passage is no rival."""

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = ""
    """Markdown that cites `[n]`; empty when the site does not say."""
    reason: str | None = None
    """Why there is no text, for the developer."""
    confident: bool = False
    """The site answers this well."""


def answer(retrieval: Retrieval, history: Sequence[Message]) -> Answer:
    question = retrieval.question
    if not (question.subjects or retrieval.opens_site):
        return Answer(reason="the message names nothing to look for")
    candidates = _read(retrieval, history[-_MESSAGES_RECALLED:] if question.wants_more else [])
    if not candidates:
        return Answer(reason="no passage matches the message")
    if retrieval.opens_site:
        return Answer(Excerpt(candidates[0]).text(from_the_top=True))

    needed = _evidence_needed(retrieval.passage_count)
    nearest = max(candidates, key=lambda each: each.evidence)
    if nearest.evidence < needed:
        return Answer(
            reason=f"the nearest passage, on {nearest.source.page}, has {nearest.coverage:.0%} of "
            f"what was asked; its evidence is {nearest.evidence:.2f}, "
            f"and an answer needs {needed:.2f}"
        )
    able = [each for each in candidates if each.evidence >= needed - _MARGIN]
    best = max(able, key=lambda each: (each.has_the_price_asked, each.has_essentials, each.merit))
    names_no_plan = set(question.subjects) - {PLAN} == {PRICE} and not best.follows_on
    if names_no_plan and (card := next((each for each in able if each.is_card), None)):
        text = "\n\n".join(Excerpt(each).text() for each in _cards_beside(card, retrieval))
    else:
        text = Excerpt(_section_start(best, candidates)).text()
    # One word met in passing is too little to overrule an intent.
    on_topic = len(question.subjects) > 1 or best.matches_by_heading
    return Answer(text, confident=on_topic and nearest.evidence >= needed + _MARGIN)


def _evidence_needed(passage_count: int) -> float:
    """The more passages a site has, the nearer the best of them comes by chance."""
    return min(_LEAST_EVIDENCE + _EVIDENCE_PER_TENFOLD * math.log10(passage_count), _MOST_EVIDENCE)


def _read(retrieval: Retrieval, not_to_repeat: Sequence[Message]) -> list[Candidate]:
    said = " ".join(" ".join(words(each.content)) for each in not_to_repeat)

    def is_new(quote: Quote) -> bool:
        return " ".join(words(plain(quote.text))) not in said

    sources = retrieval.sources[:_PASSAGES_READ]
    passages = [list(filter(is_new, quotes_in(source))) for source in sources]
    nearness = _nearness(retrieval, [plain(quote.text) for each in passages for quote in each])
    return [Candidate(retrieval, at, each, nearness) for at, each in enumerate(passages) if each]


def _nearness(retrieval: Retrieval, texts: list[str]) -> dict[str, float]:
    if retrieval.meaning is None:
        return {}
    try:
        return dict(zip(texts, retrieval.meaning.of(texts), strict=True))
    except ModelError as error:
        _log.warning("The quotes cannot be embedded, so their words serve alone. %s", error)
        return {}


def _section_start(best: Candidate, candidates: list[Candidate]) -> Candidate:
    """When the heading is what matched, the answer starts where its section does."""
    if not best.matches_by_heading:
        return best
    section = best.source.page, best.source.heading
    parts = [each for each in candidates if (each.source.page, each.source.heading) == section]
    return min(parts, key=lambda each: each.position)


def _cards_beside(card: Candidate, retrieval: Retrieval) -> list[Candidate]:
    on_the_page = (
        Candidate(retrieval, at, quotes_in(source), {})
        for at, source in enumerate(retrieval.sources)
        if source.page == card.source.page
    )
    return sorted((each for each in on_the_page if each.is_card), key=lambda each: each.position)
