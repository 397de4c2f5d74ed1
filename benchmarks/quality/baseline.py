"""A plain retriever to compare with: BM25 on stems and an embedding model, in equal parts."""

import math
import re
import textwrap
from collections import Counter
from pathlib import Path

import numpy as np
import Stemmer

from cli_chat.knowledge.embeddings import Embedder

CHUNK_CHARACTERS = 900
PREVIOUS_QUESTION_WEIGHT = 0.5
WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")  # a Chinese character counts as a word


class Baseline:
    def __init__(self, pages: Path, language: str, embedder: Embedder) -> None:
        self._stemmer = Stemmer.Stemmer("en" if language == "zh" else language)
        self._embedder = embedder
        self._pages, chunks = [], []
        for path in sorted(pages.glob("*.md")):
            text = path.read_text("utf-8")
            title = "".join(re.findall(r"\A# (.*\n)", text))
            for chunk in textwrap.wrap(text.removeprefix(f"# {title}"), CHUNK_CHARACTERS) or [""]:
                self._pages.append(path.stem)
                chunks.append(title + chunk)
        self._vectors = embedder.embed_passages(chunks)
        self._counts = [Counter(self._stems(chunk)) for chunk in chunks]
        lengths = np.array([each.total() for each in self._counts])
        self._saturation = 1.2 * (0.25 + 0.75 * lengths / lengths.mean())

    def pages(self, query: str, previous: str = "") -> list[str]:
        """Return the pages' names, best first."""
        scores = self._scores(query)
        if previous:
            scores += PREVIOUS_QUESTION_WEIGHT * self._scores(previous)
        return list(dict.fromkeys(self._pages[chunk] for chunk in np.argsort(-scores)))

    def _scores(self, query: str) -> np.ndarray:
        bm25 = np.zeros(len(self._counts))
        for stem in set(self._stems(query)):
            counts = np.array([each[stem] for each in self._counts])
            having = np.count_nonzero(counts)
            idf = math.log1p((len(counts) - having + 0.5) / (having + 0.5))
            bm25 += idf * counts / (counts + self._saturation)
        cosines = self._vectors @ self._embedder.embed([query])[0]
        return sum((each - each.min()) / (np.ptp(each) or 1) for each in (bm25, cosines))

    def _stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(WORD.findall(text.lower()))
