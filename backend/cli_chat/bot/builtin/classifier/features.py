"""TF-IDF features over character n-grams, words and word pairs, in any language."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Self
from zlib import crc32

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.core.text import fold

_WORD = re.compile(r"\w+|[?%$€£]")
_DIGIT = re.compile(r"\d")
MAX_CHARACTERS = 2_000
_NGRAM_SIZES = (3, 4, 5)
_STEM_LENGTH = 5

Floats = NDArray[np.float32]
Terms = NDArray[np.uint32]


class TfidfIndex(Struct, frozen=True):
    """An inverted index of TF-IDF vectors, so that a comparison reads only the shared terms."""

    terms: Terms
    """Hashed and sorted."""
    starts: NDArray[np.intp]
    """The entries of the nth term in `rows` and `values` run from the nth start to the next."""
    rows: NDArray[np.int32]
    values: Floats
    size: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        by_text = [_terms(text) for text in texts]
        every = np.concatenate(by_text)
        terms, counts = np.unique(every, return_counts=True)
        values = [_weigh(each, counts[terms.searchsorted(each)], len(texts)) for each in by_text]
        rows = np.arange(len(texts), dtype=np.int32).repeat([len(each) for each in by_text])
        order = every.argsort(kind="stable")
        starts = np.append(0, counts.cumsum())
        return cls(terms, starts, rows[order], np.concatenate(values)[order], len(texts))

    def similarity(self, text: str) -> Floats:
        """Return the text's cosine with each indexed text. Unknown words lower them all."""
        terms = _terms(text)
        starts = self.starts[self.terms.searchsorted(terms, "left")]
        counts = self.starts[self.terms.searchsorted(terms, "right")] - starts
        entries = np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)
        products = self.values[entries] * _weigh(terms, counts, self.size).repeat(counts)
        return np.bincount(self.rows[entries], products, self.size).astype(np.float32)


@lru_cache(maxsize=256)  # several scorers read each message
def _terms(text: str) -> Terms:
    """Return hashed terms: even numbers for character n-grams, odd for words and word pairs."""
    plain = _DIGIT.sub("0", fold(text[:MAX_CHARACTERS]))
    words = _WORD.findall(plain) or plain.split()
    ngrams = {
        spaced[start : start + length]
        for spaced in (f" {word} " for word in words)
        for length in _NGRAM_SIZES
        for start in range(len(spaced) - length + 1)
    }
    stems = [word[:_STEM_LENGTH] for word in words]
    phrases = {*stems, *map(" ".join, pairwise(["", *stems, ""]))}
    hashes = {_hash(ngram) & ~1 for ngram in ngrams} | {_hash(phrase) | 1 for phrase in phrases}
    return np.array(sorted(hashes), np.uint32)


def _hash(term: str) -> int:
    return crc32(term.encode(errors="replace"))


def _weigh(terms: Terms, counts: NDArray[np.intp], size: int) -> Floats:
    """Return IDF weights as a unit vector, in which n-grams count for as much as words."""
    idf = 1 + np.log((1 + size) / (1 + counts))
    kinds = terms & 1
    return np.asarray(idf / np.sqrt(2 * np.bincount(kinds, idf**2)[kinds]), np.float32)
