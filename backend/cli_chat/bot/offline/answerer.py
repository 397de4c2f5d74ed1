"""Deciding whether the site answers a question, and from which passage."""

from collections.abc import Sequence
from dataclasses import dataclass

from cli_chat.bot.offline.excerpt import Excerpt
from cli_chat.core.messages import Message
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import PRICE, words

_PASSAGES_READ = 5
_ENOUGH_EVIDENCE = 0.62
_STRONG_EVIDENCE = 0.8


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
    excerpts = [Excerpt(retrieval, at) for at in range(min(len(retrieval.sources), _PASSAGES_READ))]
    if question.wants_more:
        said = " ".join(" ".join(words(each.content)) for each in history[-6:])
        for excerpt in excerpts:
            excerpt.quotes = [
                quote for quote in excerpt.quotes if " ".join(words(plain(quote.text))) not in said
            ]
    excerpts = [excerpt for excerpt in excerpts if excerpt.quotes]
    if not excerpts:
        return Answer(reason="no passage matches the message")
    if retrieval.opens_site:
        return Answer(excerpts[0].text(from_the_top=True))
    if not question.subjects:
        return Answer(reason="the message names nothing to look for")

    evidence = {excerpt: _evidence(excerpt, retrieval) for excerpt in excerpts}
    able = [excerpt for excerpt in excerpts if evidence[excerpt] >= _ENOUGH_EVIDENCE]
    if not able:
        nearest = max(excerpts, key=evidence.__getitem__)
        return Answer(
            reason=f"the nearest passage, on {nearest.source.page}, has {nearest.coverage:.0%} of "
            f"what was asked; its evidence is {evidence[nearest]:.2f}, "
            f"and an answer needs {_ENOUGH_EVIDENCE}"
        )
    best = max(able, key=lambda excerpt: excerpt.source.score + excerpt.fit)
    shown = _with_other_cards(best, retrieval) if PRICE in question.subjects else [best]
    text = "\n\n".join(excerpt.text() for excerpt in shown)
    return Answer(text, confident=evidence[best] >= _STRONG_EVIDENCE)


def _evidence(excerpt: Excerpt, retrieval: Retrieval) -> float:
    """Nearness in meaning, plus the words in common. Without embeddings, the words alone."""
    if retrieval.similarities is None:
        return excerpt.coverage
    return retrieval.similarities[excerpt.number - 1] + 0.5 * excerpt.coverage**2


def _with_other_cards(best: Excerpt, retrieval: Retrieval) -> list[Excerpt]:
    """A question about prices that singles out no pricing card gets them all."""
    if not best.is_card:
        return [best]
    on_the_page = (
        Excerpt(retrieval, at)
        for at, source in enumerate(retrieval.sources)
        if source.page == best.source.page
    )
    return [each for each in on_the_page if each.is_card and each.fit >= best.fit - 0.01]
