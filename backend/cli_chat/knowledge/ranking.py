"""Scoring every passage against a message."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cli_chat.core.messages import Message
from cli_chat.core.turn import Source
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index
from cli_chat.knowledge.terms import terms


@dataclass(frozen=True, slots=True)
class Retrieval:
    sources: list[Source] = field(default_factory=list)
    page_digests: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def rank(
    index: Index,
    matrix: Vectors | None,
    embedder: Embedder | None,
    message: str,
    history: Sequence[Message],
    language: str,
    top_k: int,
) -> Retrieval:
    layout = index.layout
    if not len(layout):
        return Retrieval()
    scores = np.zeros(len(layout))
    norm = 1.2 * (0.25 + 0.75 * layout["length"] / max(layout["length"].mean(), 1))
    earlier = [each.content for each in history if each.role == "user"][-1:]
    for text, weight in zip([message, *earlier], [1, 0.4], strict=False):
        for term in sorted(set(terms(text[:2000], language))):
            counts = index.counts(term)
            scores += (
                weight
                * 0.05
                * np.log(len(layout) / (np.count_nonzero(counts) + 0.5) + 1)
                * counts
                / (counts + norm)
            )
        if embedder and matrix is not None:
            scores += weight * (matrix @ embedder.embed([text])[0])
    scores[layout["language"] != language] *= 0.7
    found = [
        (*index.source(int(at)), float(scores[at]))
        for at in np.argsort(-scores)[:top_k]
        if scores[at] > 0
    ]
    return Retrieval(
        [replace(source, score=round(score, 4)) for source, _, score in found],
        {f"pages/{source.page}.md": digest for source, digest, _ in found},
    )
