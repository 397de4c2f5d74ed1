"""Score every passage against a text, by keywords and embeddings. See docs/retrieval.md."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index, Postings
from cli_chat.knowledge.spelling import respell
from cli_chat.knowledge.terms import name_terms, stem_term, terms_of, words
from cli_chat.knowledge.vectors import similarities
from cli_chat.site.locales import Locale

Scores = NDArray[np.floating]

# The weights are relative to 1 for the embeddings.
STEM_WEIGHT, NGRAM_WEIGHT, PAGE_WEIGHT = 0.5, 0.5, 0.2
NAMESAKE_PENALTY = 0.5

_K1, _B = 1.2, 0.75  # BM25's usual parameters
# Added to a query's total idf, so that matching one common word is not a full match.
_STEM_SMOOTHING, _NGRAM_SMOOTHING = 4.0, 16.0
_FEW_PASSAGES = 10


class TextScores(Struct, frozen=True):
    """Says how well each passage matches one text."""

    total: Scores
    keywords: Scores
    embeddings: Scores
    stem_share: Scores
    """The share of the text's stems that each passage has, or 1 if the text has none."""
    known: float
    """The share of the text's stems, weighted by idf, that are anywhere on the site."""


class Ranker:
    """Ranks by keywords and, given an embedder with its matrix, by embeddings."""

    def __init__(
        self, index: Index, language: str, locale: Locale, vectors: tuple[Embedder, Vectors] | None
    ) -> None:
        self._index = index
        self._language = language
        self._skipped = locale.function_words
        self._vectors = vectors
        self._size = len(index.layout)

    def respell(self, text: str) -> str:
        is_word = self._vectors[0].has_word if self._vectors else lambda word: False
        return respell(text, self._index, self._language, self._skipped, is_word)

    def score(self, text: str) -> TextScores:
        terms = sorted(set(terms_of(text, self._language, self._skipped)))
        postings = dict(zip(terms, self._index.postings(terms), strict=True))
        stems = [postings[term] for term in terms if term & 1]
        ngrams = [postings[term] for term in terms if not term & 1]
        keywords = (
            STEM_WEIGHT * self._bm25(stems, _STEM_SMOOTHING)
            + NGRAM_WEIGHT * self._bm25(ngrams, _NGRAM_SMOOTHING)
            + PAGE_WEIGHT * self._bm25(stems, _STEM_SMOOTHING, self._index.layout["page"])
        )
        embeddings = self._similarities(text)
        total = keywords + embeddings - NAMESAKE_PENALTY * self._namesakes(text)

        stem_share = 1 - (len(stems) - self._count(stems)) / (len(stems) or 1)
        having = np.array([each.shape[1] for each in stems])
        idf = _idf(having, self._size)
        known = 1 - idf[having == 0].sum() / (idf.sum() or 1)
        return TextScores(total, keywords, embeddings, stem_share, float(known))

    def names(self, text: str) -> dict[str, NDArray[np.int32]]:
        """Return the words of a text that stand in a title, a heading or a row's first cell.

        Each comes with the positions of the passages that it names.
        """
        terms = name_terms(text, self._language, self._skipped)
        postings = zip(terms, self._index.postings(terms.values()), strict=True)
        return {word: positions for word, (positions, _) in postings if positions.size}

    def count_names(self, text: str) -> NDArray[np.intp]:
        """Return how many words of a text name each passage."""
        terms = name_terms(text, self._language, self._skipped)
        return self._count(self._index.postings(set(terms.values())))

    def _count(self, postings: Iterable[Postings]) -> NDArray[np.intp]:
        """Return how many of the terms each passage has."""
        having = np.concatenate([np.empty(0, np.int32), *(each[0] for each in postings)])
        return np.bincount(having, minlength=self._size)

    def _namesakes(self, text: str) -> NDArray[np.bool_]:
        """Mark the passages about `Care+` alone when the text says `Care`, and the reverse."""
        marked = np.zeros(self._size, np.bool_)
        for word in sorted(set(words(text)) - self._skipped):
            others = {word.rstrip("+#") + sign for sign in ("", "+", "++", "#")} - {word}
            terms = [stem_term(each, self._language) for each in (word, *others)]
            own, *namesakes = self._index.postings(terms)
            if own.size and any(each.size for each in namesakes):
                marked |= (self._count(namesakes) > 0) & (self._count([own]) == 0)
        return marked

    def _similarities(self, text: str) -> Scores:
        if self._vectors is None:
            return np.zeros(self._size, np.float32)
        embedder, matrix = self._vectors
        scores = similarities(matrix, embedder.embed([text])[0])
        # To an English model all French is alike, so each language is measured from its own floor.
        if len(by_language := self._index.languages.values()) > 1:
            floors = [np.sort(scores[rows])[len(rows) // 4] for rows in by_language]
            for rows, floor in zip(by_language, floors, strict=True):
                scores[rows] -= (floor - min(floors)) * len(rows) / (len(rows) + _FEW_PASSAGES)
        return scores

    def _bm25(
        self, postings: Sequence[Postings], smoothing: float, pages: NDArray[np.int32] | None = None
    ) -> Scores:
        """Return the BM25 of each passage or of its page, as a share of the highest possible."""
        if not (postings := [each for each in postings if each.size]):
            return np.zeros(self._size)
        # All the terms are scored at once, with a cell for each term in each document that has it.
        document, frequency = np.concatenate(postings, axis=1)
        term = np.arange(len(postings)).repeat([each.shape[1] for each in postings])
        lengths: NDArray[Any] = self._index.layout["length"].astype(np.float64)
        if pages is not None:
            lengths = np.bincount(pages, lengths)
            cells, cell_of = np.unique(term * len(lengths) + pages[document], return_inverse=True)
            term, document = np.divmod(cells, len(lengths))
            frequency = np.bincount(cell_of, frequency)
        saturation = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
        idf = _idf(np.bincount(term), len(lengths))
        gains = idf[term] * frequency / (frequency + saturation[document])
        scores = np.bincount(document, gains, minlength=len(lengths)) / (idf.sum() + smoothing)
        return np.asarray(scores if pages is None else scores[pages])


def _idf(having: NDArray[np.integer], documents: int) -> Scores:
    return np.asarray(np.log1p((documents - having + 0.5) / (having + 0.5)))
