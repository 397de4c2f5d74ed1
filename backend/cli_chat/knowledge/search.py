"""One search of an index: rank the passages, rerank if in doubt, and gather the best as sources."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cli_chat.core.turn import Source
from cli_chat.knowledge.answer_types import bit_of
from cli_chat.knowledge.confidence import Evidence, Method
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index, IndexedPassage
from cli_chat.knowledge.passages import is_table_row
from cli_chat.knowledge.ranking import Ranker, Scores
from cli_chat.knowledge.terms import words
from cli_chat.site.site import Site

RERANKED_PASSAGES = 20
RERANK_BELOW = 0.8
"""The confidence under which the first ranking is in doubt."""

# Against 1 for the embeddings.
_RERANKER_WEIGHT = 0.06
_ANSWER_TYPE_BONUS = 0.2
_NEW_WORDS_BONUS = 0.2
_OPENING_BONUS = 0.07
_FRAGMENT_PENALTY = 0.5
_DEPTH_PENALTY, _MAX_DEPTH = 0.04, 3
"""For each level of an address: a blog post has many of the words, a main page the answer."""
_FOLLOW_UP_SHARE, _NEW_SUBJECT_SHARE = 0.6, 0.35
"""Of the message joined to the one before it, against the message alone."""
_OTHER_LANGUAGE_PENALTY = 0.25
_MAX_QUERY_CHARACTERS = 1_000
_SOURCES_WITH_NEIGHBOURS = 5
_CANDIDATES_A_SOURCE = 3
_UNRELATED_SCORE = 0.3
_FITTED_SIZES = 50, 2_000


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    language: str
    previous: str = ""
    """What the visitor asked before."""
    is_follow_up: bool = False
    wants_overview: bool = False
    """It asks what the site is about, which the home page opens with."""
    answer_type: str | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    passage: IndexedPassage
    score: float
    number: int
    """Of the source that holds it, counting from 1."""
    is_full_match: bool
    """It has every word of the question, and the kind of answer that is wanted."""


@dataclass(frozen=True, slots=True)
class Retrieval:
    sources: list[Source] = field(default_factory=list)
    """Best first. Each is a run of passages from one section."""
    hits: list[Hit] = field(default_factory=list)
    """The passages of the sources, best first."""
    evidence: Evidence | None = None
    site_order: list[int] = field(default_factory=list)
    """If the sources are the whole site: their places in that list, page by page."""
    has_wanted_type: bool = False
    """A price, a phone number or the like was asked for, and the best passage has one."""

    @property
    def confidence(self) -> float:
        return self.evidence.confidence if self.evidence else 0.0

    @property
    def nearness(self) -> float:
        return self.evidence.nearness if self.evidence else 0.0

    @property
    def page_digests(self) -> dict[str, str]:
        passages = (hit.passage for hit in self.hits)
        return {f"pages/{each.source.page}.md": each.file_digest for each in passages}


class Search:
    """Reads all that it needs at once, so that the index is not held open while reranking."""

    def __init__(
        self,
        index: Index,
        site: Site,
        query: Query,
        vectors: tuple[Embedder, Vectors] | None,
        whole_up_to: int,
    ) -> None:
        self._query, self._top_k = query, site.config.top_k
        self._sections = index.layout["section"]
        self._is_whole = 0 < index.summary.characters <= whole_up_to
        self._logits: dict[int, float] = {}
        self._order: list[int] = []
        if len(index.layout):
            self._rank(index, site, vectors)
        wanted = (
            range(len(self._sections)) if self._is_whole else self._with_neighbours(self._order)
        )
        self._passages = {position: index.passage(position) for position in wanted}

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._order) and self._evidence().confidence < RERANK_BELOW

    def to_rerank(self) -> tuple[str, list[str]]:
        """The question, and the texts that `rerank` wants a logit for."""
        best = self._order[:RERANKED_PASSAGES]
        return self._question, [self._passages[position].searched_text for position in best]

    def rerank(self, logits: Vectors) -> None:
        best = self._order[:RERANKED_PASSAGES]
        self._logits = dict(zip(best, logits.tolist(), strict=True))
        # Counted from the lowest, so that none falls below a passage that was not reranked.
        self._scores[best] += _RERANKER_WEIGHT * (logits - logits.min())
        self._order.sort(key=lambda position: -self._scores[position])

    def result(self) -> Retrieval:
        if not self._passages:
            return Retrieval()
        runs = self._whole_sections() if self._is_whole else self._best_runs()
        full = (self._asked.stem_share == 1) & self._has_type
        hits = [
            Hit(
                self._passages[position],
                float(self._scores[position]),
                number,
                bool(full[position]),
            )
            for number, run in enumerate(runs, start=1)
            for position in run
        ]
        return Retrieval(
            sources=[self._source(run) for run in runs],
            hits=sorted(hits, key=lambda hit: -hit.score),
            evidence=self._evidence() if self._order else None,
            has_wanted_type=bool(self._query.answer_type and self._has_type[self._order[:1]].any()),
            site_order=sorted(range(len(runs)), key=runs.__getitem__) if self._is_whole else [],
        )

    def _rank(self, index: Index, site: Site, vectors: tuple[Embedder, Vectors] | None) -> None:
        query = self._query
        language = next(
            each
            for each in (query.language, site.config.language, *index.languages)
            if each in index.languages
        )
        ranker = Ranker(index, language, site.locales[language], vectors)
        text = ranker.respell(_bounded(query.text))
        joined = f"{ranker.respell(_bounded(query.previous))} {text}".strip()
        self._alone = ranker.score(text)
        in_context = ranker.score(joined) if query.previous else self._alone
        self._question, self._asked = (
            (joined, in_context) if query.is_follow_up else (text, self._alone)
        )

        share = _FOLLOW_UP_SHARE if query.is_follow_up else _NEW_SUBJECT_SHARE
        self._scores = self._alone.total + share * (in_context.total - self._alone.total)
        if query.wants_overview and (opening := index.opening(language)) is not None:
            self._scores[opening : opening + 2] = self._scores.max() + 1
        matches = np.flatnonzero((self._scores > 0) & bool(words(text)))
        wanted = bit_of(query.answer_type) if query.answer_type else 0
        self._has_type = index.layout["answer_types"] & wanted == wanted
        self._scores += _prior(index.layout, language) + _ANSWER_TYPE_BONUS * self._has_type
        if query.is_follow_up:  # the words that it adds are what it asks about
            self._scores += _NEW_WORDS_BONUS * self._alone.stem_share
        order = matches[np.argsort(-self._scores[matches], kind="stable")]
        self._order = order[: max(RERANKED_PASSAGES, _CANDIDATES_A_SOURCE * self._top_k)].tolist()

    def _evidence(self) -> Evidence:
        top, *runners_up = self._order[:10]
        best_two = self._order[:2]
        # Two passages of one section confirm each other; two rows of a table are rivals.
        shares_section = np.diff(self._sections[best_two]).tolist() == [0]
        # On a site too small to have ten, the missing rivals count as unrelated passages.
        rivals = [*self._scores[runners_up], *[_UNRELATED_SCORE] * (9 - len(runners_up))]
        features = {
            "margin": self._scores[top] - np.mean(rivals),
            "embedding": self._asked.embeddings.max(),
            "keywords": self._asked.keywords.max(),
            "known_words": self._alone.known if self._asked.keywords.any() else 0,
            "has_every_word": self._alone.stem_share[best_two].max() == 1,
            "has_answer_type": self._has_type[best_two].any(),
            "one_section": shares_section and not is_table_row(self._passages[top].source.text),
            # The more passages there are, the nearer the best of them comes by chance.
            "log_passages": np.log(np.clip(len(self._scores), *_FITTED_SIZES)),
        }
        if self._logits:
            features["logit"] = self._logits[top]
            features["logit_margin"] = self._logits[top] - np.median(list(self._logits.values()))
        method: Method = "embeddings" if self._alone.embeddings.any() else "keywords"
        method = "reranker" if self._logits else method
        return Evidence(method, {name: float(value) for name, value in features.items()})

    def _whole_sections(self) -> list[list[int]]:
        starts = np.flatnonzero(np.diff(self._sections, prepend=-1, append=-1)).tolist()
        sections = [list(range(start, end)) for start, end in pairwise(starts)]
        return sorted(sections, key=lambda run: -self._scores[run].max())

    def _best_runs(self) -> list[list[int]]:
        """The best passages, the first few with their neighbours. Those that touch are one run."""
        runs: list[set[int]] = []
        for position in self._order:
            around = self._with_neighbours([position])
            if any(position in run for run in runs):
                continue
            if touched := next((run for run in runs if run & around), None):
                touched.add(position)
            elif len(runs) < self._top_k:
                runs.append(around if len(runs) < _SOURCES_WITH_NEIGHBOURS else {position})
        return [sorted(run) for run in runs]

    def _with_neighbours(self, positions: Iterable[int]) -> set[int]:
        return {
            other
            for position in positions
            for other in range(max(position - 1, 0), min(position + 2, len(self._sections)))
            if self._sections[other] == self._sections[position]
        }

    def _source(self, run: list[int]) -> Source:
        top = max(run, key=lambda position: self._scores[position])
        keywords, embeddings = self._alone.keywords, self._alone.embeddings
        return replace(
            join(self._passages[position] for position in run),
            score=round(float(self._scores[top]), 4),
            keyword_rank=_rank_of(top, keywords) if keywords[top] > 0 else None,
            embedding_rank=_rank_of(top, embeddings) if embeddings.any() else None,
        )


def join(passages: Iterable[IndexedPassage]) -> Source:
    """Passages of one section, in order, as one source. An ellipsis stands for any between them."""
    run = list(passages)
    text = run[0].source.text
    for before, each in pairwise(run):
        gap = each.gap if each.position == before.position + 1 else "\n\n…\n\n"
        text += gap + each.source.text
    return replace(run[0].source, text=text)


def _prior(layout: NDArray[np.void], language: str) -> Scores:
    """What speaks for a passage before any word of the message is read."""
    opens_section = np.diff(layout["section"], prepend=-1)
    depth = np.minimum(layout["depth"] - layout["depth"].min(), _MAX_DEPTH)
    is_foreign = layout["language"] != language
    return np.asarray(
        _OPENING_BONUS * opens_section
        - _FRAGMENT_PENALTY * layout["is_fragment"]
        - _DEPTH_PENALTY * depth
        - _OTHER_LANGUAGE_PENALTY * is_foreign
    )


def _rank_of(position: int, scores: Scores) -> int:
    return int((scores > scores[position]).sum()) + 1


def _bounded(text: str) -> str:
    """In a long message, the question comes first or last."""
    half = _MAX_QUERY_CHARACTERS // 2
    return text if len(text) <= _MAX_QUERY_CHARACTERS else f"{text[:half]} {text[-half:]}"
