"""Scoring every passage against a question. docs/retrieval.md explains the sum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cli_chat.core.turn import Source
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index
from cli_chat.knowledge.question import Question, subjects_of
from cli_chat.knowledge.terms import families, pairs

Scores = NDArray[np.floating]
Found = tuple[float, NDArray[np.intp], Scores]
"""A term's rarity, the passages that have it, and how strongly each has it."""

_SATURATION, _LENGTH_DISCOUNT = 1.2, 0.75  # BM25's usual k1 and b
_HEADING_WEIGHT = 0.5
_FAMILY_WEIGHT = 0.5
_PAIR_WEIGHT = 0.4
_SHORT_TEXT_DISCOUNT = 2.0
"""Added to the weight of a text's terms, so that matching one common word is not a full match."""
_EARLIER_WEIGHTS = (0.6, 0.3)
"""Of the visitor's last two messages, against 1 for the last reply."""
_CONTEXT_WEIGHT, _FOLLOW_UP_CONTEXT_WEIGHT = 0.15, 0.6
_OTHER_LANGUAGE = 0.6


@dataclass(frozen=True, slots=True)
class Meaning:
    """How near texts are to the question: 0 is like any passage of the site, and 1 the same."""

    of_sources: list[float]
    of: Callable[[Sequence[str]], list[float]]


@dataclass(frozen=True, slots=True)
class Retrieval:
    question: Question
    sources: list[Source] = field(default_factory=list)
    page_digests: dict[str, str] = field(default_factory=dict)
    passage_count: int = 0
    """Of the whole site."""
    positions: list[int] = field(default_factory=list)
    """Of each source, in the order of the site's pages."""
    meaning: Meaning | None = None
    """None when keywords serve alone."""
    rarity: dict[str, float] = field(default_factory=dict)
    """The weight of each subject of the question and of the earlier messages."""
    opens_site: bool = False
    """The first source is the start of the home page, as the question is about the whole site."""
    notices: list[str] = field(default_factory=list)


class Ranker:
    """Ranks by keywords and, given an embedder with its vectors, by meaning."""

    def __init__(
        self, index: Index, vectors: tuple[Embedder, Vectors] | None, found: dict[str, Found]
    ) -> None:
        """`found` has the terms that were looked up in this index before, and gains the others."""
        self._index = index
        self._vectors = vectors
        self._size = len(index.layout)
        self._found = found

    def retrieve(self, question: Question, top_k: int) -> Retrieval:
        if not self._size:
            return Retrieval(question)
        by_words = self._by_words(_terms_of(question))
        by_meaning = self._by_meaning(question.text)
        scores = by_words + by_meaning.clip(min=0) + self._context(question)
        preferred = self._index.layout["language"] == question.language
        scores[~preferred] *= _OTHER_LANGUAGE
        opening = self._index.opening(question.language) if question.wants_overview else None
        if opening is not None:
            scores[opening] = scores.max() + 1

        best = [int(at) for at in np.argsort(-scores, kind="stable")[:top_k] if scores[at] > 0]
        sources, digests = [], {}
        for at in best:
            source, file_digest = self._index.source(at)
            digests[f"pages/{source.page}.md"] = file_digest
            source = replace(
                source,
                score=round(float(scores[at]), 4),
                keyword_rank=_rank(by_words, at),
                embedding_rank=_rank(by_meaning, at),
            )
            sources.append(source)
        earlier = (subjects_of(text, question.language) for text in question.earlier)
        subjects = set(question.subjects).union(*earlier)
        return Retrieval(
            question,
            sources,
            digests,
            passage_count=self._size,
            positions=best,
            meaning=self._meaning(question, by_meaning, best),
            rarity={subject: self._lookup(subject)[0] for subject in subjects},
            opens_site=opening is not None,
        )

    def _context(self, question: Question) -> Scores:
        """What the conversation adds. It is bounded, so that a new subject can always win."""
        scores = np.zeros(self._size)
        past = [(question.last_reply, 1.0), *zip(question.earlier, _EARLIER_WEIGHTS, strict=False)]
        for text, weight in past:
            if text:
                subjects = dict.fromkeys(subjects_of(text, question.language), 1.0)
                scores += weight * (self._by_words(subjects) + self._by_meaning(text).clip(min=0))
        weight = _FOLLOW_UP_CONTEXT_WEIGHT if question.is_follow_up else _CONTEXT_WEIGHT
        return weight * scores / max(float(scores.max()), 1.0)

    def _by_words(self, terms: dict[str, float]) -> Scores:
        """BM25 of the text and of the headings, as a share of what the terms could reach."""
        scores, reachable = np.zeros(self._size), _SHORT_TEXT_DISCOUNT
        for term, weight in terms.items():
            rarity, positions, strengths = self._lookup(term)
            scores[positions] += weight * rarity * strengths
            reachable += weight * rarity if len(positions) else 0
        return scores / reachable

    def _lookup(self, term: str) -> Found:
        return self._found.get(term) or self._found.setdefault(term, self._read(term))

    def _read(self, term: str) -> Found:
        positions, counts = self._index.counts(term)
        rarity = np.log1p((self._size - len(positions) + 0.5) / (len(positions) + 0.5))
        length = 1 - _LENGTH_DISCOUNT + _LENGTH_DISCOUNT * self._index.layout["lengths"][positions]
        whole, heading = (counts / (counts + _SATURATION * length)).T
        return float(rarity), positions, whole + _HEADING_WEIGHT * heading

    def _by_meaning(self, text: str) -> Scores:
        if self._vectors is None:
            return np.zeros(self._size)
        embedder, matrix = self._vectors
        cosines = _cosines(matrix, embedder.embed([text])[0])
        if not (abs(cosines) < 1.01).all():
            raise ValueError("the stored vectors are damaged")
        return cosines

    def _meaning(self, question: Question, cosines: Scores, best: list[int]) -> Meaning | None:
        """Cosines above the site's floor: to an English model, all French is somewhat alike."""
        if self._vectors is None or not best:
            return None
        languages = self._index.layout["language"]
        others = np.sort(cosines[languages == languages[best[0]]])
        # A few passages, all on one subject, say little about what is unrelated.
        floor = max(float(others[len(others) // 4]), 0) * len(others) / (len(others) + 10)
        embed = self._vectors[0].embed

        def above_floor(scores: Scores) -> list[float]:
            return [(float(score) - floor) / (1 - floor) for score in scores]

        return Meaning(
            above_floor(cosines[best]),
            lambda texts: above_floor(_cosines(embed(texts), embed([question.text])[0])),
        )


def _cosines(rows: Vectors, vector: Vectors) -> Scores:
    # Not `@`: that would wake BLAS's threads, and round differently with their number.
    return np.asarray(np.einsum("ij,j->i", rows, vector)) if len(rows) else np.zeros(0)


def _terms_of(question: Question) -> dict[str, float]:
    return {
        **dict.fromkeys(pairs(question.text, question.language), _PAIR_WEIGHT),
        **dict.fromkeys(families(question.text, question.language), _FAMILY_WEIGHT),
        **dict.fromkeys(question.subjects, 1.0),
    }


def _rank(scores: Scores, position: int) -> int | None:
    return int((scores > scores[position]).sum()) + 1 if scores[position] > 0 else None
