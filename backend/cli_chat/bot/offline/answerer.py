"""Choosing what to quote, and whether the site answers at all."""

from collections.abc import Sequence
from dataclasses import dataclass

from cli_chat.core.messages import Message
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.knowledge.markdown import plain, sentences
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import terms


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = ""
    reason: str | None = None
    confident: bool = False


def answer(
    message: str,
    history: Sequence[Message],
    retrieval: Retrieval,
    language: str,
    embedder: Embedder | None,
) -> Answer:
    asked = set(terms(message, language))
    found = [
        (len(asked & set(terms(f"{source.heading} {sentence}", language))), -number, sentence)
        for number, source in enumerate(retrieval.sources[:3], start=1)
        for line in plain(source.text).split("\n")
        for sentence in sentences(line)
    ]
    shared, number, sentence = max(found, default=(0, 0, ""))
    if 2 * shared <= len(asked):
        return Answer(reason="no passage has most of the question's words")
    return Answer(f"{sentence} [{-number}]", confident=shared == len(asked) > 1)
