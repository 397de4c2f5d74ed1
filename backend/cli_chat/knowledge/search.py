"""Search an index once: rank the passages, rerank them if in doubt, and gather the sources."""

from dataclasses import replace
from datetime import date

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.core.turn import Source
from cli_chat.knowledge.answer_types import bit_of
from cli_chat.knowledge.confidence import Evidence, Method
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.index import Index, IndexedPassage
from cli_chat.knowledge.ranking import Ranker, Scores
from cli_chat.knowledge.sources import Run, best_runs, whole_sections, with_neighbours
from cli_chat.knowledge.subject import unsaid_subject, without_old_subject
from cli_chat.knowledge.terms import keywords, words
from cli_chat.site.site import Site

RERANKED_PASSAGES = 20
RERANK_BELOW = 0.95
"""The confidence under which the first ranking is in doubt."""

# The weights are relative to 1 for the embeddings.
RERANKER_WEIGHT = 0.06
ANSWER_TYPE_BONUS = 0.2
APPROVED_BONUS = 0.2
NEW_WORDS_BONUS = 0.2
FRAGMENT_PENALTY = 0.5
OTHER_LANGUAGE_PENALTY = 0.25
DEPTH_PENALTY = 0.04
"""It is taken for each level of an address, since main pages are near the top."""
OLD_POST_PENALTY, OLD_VALUE_PENALTY = 0.15, 0.4
"""The second is added if a price, a time or a contact is asked for, since those change."""
FOLLOW_UP_SHARE, NEW_SUBJECT_SHARE = 0.6, 0.35
"""The share of a score that comes from the message joined to the one before it."""
TIE = 0.2
"""Passages whose scores are this close fit a message equally well."""

_MAX_DEPTH = 3
_ELLIPSIS_WORDS = 5
"""A follow-up as short as "what about the Business plan" only swaps the subject."""
_DAYS_TO_GROW_OLD = 365
_MAX_QUERY_CHARACTERS = 1_000
_CANDIDATES_A_SOURCE = 2
_SOURCE_CHARACTERS, _FEW_SOURCES = 450, 20
_APPROVED_CHARACTERS = 4_000
"""Approved answers up to this length are sources, even if they seem far from the message."""
_UNRELATED_SCORE = 0.3
_FITTED_SIZES = 50, 2_000


class Query(Struct, frozen=True):
    text: str
    language: str
    today: date
    previous: str = ""
    """The question before, after those that it follows up."""
    earlier: tuple[str, ...] = ()
    """The visitor's questions so far, the latest first."""
    is_follow_up: bool = False
    wants_overview: bool = False
    """True if it asks what the site is about, which the home page opens with."""
    answer_type: str | None = None
    left_out: frozenset[str] = frozenset()
    """The files of approved answers that are marked as not for this question."""

    @property
    def asks_what_changes(self) -> bool:
        """True if it asks for a price, a time or a contact."""
        return self.answer_type not in (None, "number")


class Hit(Struct, frozen=True):
    passage: IndexedPassage
    score: float
    number: int
    """The number of the source that holds it, counting from 1."""
    word_share: float
    """The share of the question's words that it has."""
    names: int
    """How many of the question's words stand in its title, its headings or its row's name."""
    has_type: bool
    """True if it has the type of value that is asked for, or if none is."""
    is_old: bool
    is_fragment: bool
    """True if it only repeats its heading, or is only a button."""


class Retrieval(Struct, frozen=True):
    sources: list[Source] = []
    """Runs of passages, each from one section, best first."""
    hits: list[Hit] = []
    """The best passages of the sources, best first."""
    evidence: Evidence | None = None
    site_order: list[int] = []
    """If the sources are the whole site, their places in that list, page by page."""
    digests: dict[str, str] = {}
    """The digest of each file that a source comes from."""
    question: str = ""
    """The message as it was searched: respelt, and with any subject that it left unsaid."""
    listing: str | None = None
    """A digest that changes with any of the site's pages and locales."""

    @property
    def confidence(self) -> float:
        return self.evidence.confidence if self.evidence else 0.0

    @property
    def nearness(self) -> float:
        return self.evidence.nearness if self.evidence else 0.0


class Search:
    """Reads all that it needs at once, so that the index is free while the reranker runs."""

    def __init__(
        self,
        index: Index,
        site: Site,
        query: Query,
        vectors: tuple[Embedder, Vectors] | None,
        whole_up_to: int,
    ) -> None:
        self._query, self._top_k = query, site.config.top_k
        if whole_up_to:  # a small context window has no room for more
            self._top_k = min(self._top_k, max(whole_up_to // _SOURCE_CHARACTERS, _FEW_SOURCES))
        self._layout = index.layout
        self._sections = index.sections
        self._listing = index.summary.listing
        self._is_whole = 0 < index.summary.characters <= whole_up_to
        self._logits: dict[int, float] = {}
        self._order: list[int] = []
        self._approved: list[int] = []
        if len(self._layout):
            self._rank(index, site, vectors)
        wanted = with_neighbours(self._order + self._approved, self._sections)
        self._passages = index.everything if self._is_whole else index.passages(wanted)
        self._order = [each for each in self._order if self._is_allowed(each)]

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._order) and self._evidence().confidence < RERANK_BELOW

    def to_rerank(self) -> tuple[str, list[str]]:
        """Return the question, and the texts that `rerank` wants a logit for."""
        best = self._order[:RERANKED_PASSAGES]
        return self._question, [self._passages[position].searched_text for position in best]

    def rerank(self, logits: Vectors) -> None:
        best = self._order[:RERANKED_PASSAGES]
        self._logits = dict(zip(best, logits.tolist(), strict=True))
        # Counted from the lowest, so that none falls below a passage that was not reranked.
        self._scores[best] += RERANKER_WEIGHT * (logits - logits.min())
        self._order.sort(key=lambda position: -self._scores[position])

    def result(self) -> Retrieval:
        if not self._passages:
            return Retrieval()
        runs = self._runs()
        numbers = {position: number for number, run in enumerate(runs, 1) for position in run}
        passages = (self._passages[run[0]] for run in runs)
        best = [position for position in self._order if position in numbers][:RERANKED_PASSAGES]
        return Retrieval(
            sources=self._sources(runs),
            hits=[self._hit(position, numbers[position]) for position in best],
            evidence=self._evidence() if self._order else None,
            site_order=sorted(range(len(runs)), key=runs.__getitem__) if self._is_whole else [],
            digests={each.file: each.file_digest for each in passages},
            question=self._text,
            listing=self._listing,
        )

    def _rank(self, index: Index, site: Site, vectors: tuple[Embedder, Vectors] | None) -> None:
        query, layout = self._query, self._layout
        language = next(
            each
            for each in (query.language, site.config.language, *index.languages)
            if each in index.languages
        )
        ranker = Ranker(index, language, site.locales[language], vectors)
        wanted = bit_of(query.answer_type) if query.answer_type else 0
        self._has_type = layout["answer_types"] & wanted == wanted
        old_before = query.today.toordinal() - _DAYS_TO_GROW_OLD
        self._is_old = (layout["day"] > 0) & (layout["day"] < old_before)
        prior = self._prior(language)

        text, previous = (ranker.respell(_bounded(each)) for each in (query.text, query.previous))
        if query.is_follow_up and len(words(text)) <= _ELLIPSIS_WORDS:
            own_words = keywords(text, site.locales[language].function_words)
            previous = without_old_subject(ranker, previous, own_words)
        scores = self._score(ranker, text, previous)
        # The words that a follow-up adds are what it asks about: "what does it include?"
        prior += NEW_WORDS_BONUS * query.is_follow_up * self._alone.stem_share
        if query.earlier:
            fit = scores if query.is_follow_up else self._alone.total
            rivals = _rivals(fit + prior, self._alone.stem_share)
            if subject := unsaid_subject(ranker, rivals, text, map(_bounded, query.earlier)):
                text = " ".join([text, *subject])
                scores = self._score(ranker, text, without_old_subject(ranker, previous, subject))
        self._names = ranker.count_names(text)

        if query.wants_overview and (opening := index.opening(language)) is not None:
            scores[opening : opening + 2] = scores.max() + 1
        self._scores = scores + prior
        order = np.argsort(-self._scores, kind="stable")
        matches = order[(scores[order] > 0) & bool(words(text))]
        self._order = matches[: max(RERANKED_PASSAGES, _CANDIDATES_A_SOURCE * self._top_k)].tolist()
        self._approved = order[layout["is_approved"][order]][: self._top_k].tolist()

    def _score(self, ranker: Ranker, text: str, previous: str) -> Scores:
        """Score a message alone and after the question before it, and return their blend."""
        is_follow_up, joined = self._query.is_follow_up, f"{previous} {text}"
        alone = ranker.score(text)
        in_context = ranker.score(joined) if previous else alone
        self._text, self._alone = text, alone
        self._question, self._asked = (joined, in_context) if is_follow_up else (text, alone)
        share = FOLLOW_UP_SHARE if is_follow_up else NEW_SUBJECT_SHARE
        return alone.total + share * (in_context.total - alone.total)

    def _prior(self, language: str) -> Scores:
        """Return the part of each score that does not depend on the message's words."""
        layout = self._layout
        old_penalty = OLD_POST_PENALTY + OLD_VALUE_PENALTY * self._query.asks_what_changes
        return np.asarray(
            ANSWER_TYPE_BONUS * self._has_type
            + APPROVED_BONUS * layout["is_approved"]
            - old_penalty * self._is_old
            - FRAGMENT_PENALTY * layout["is_fragment"]
            - DEPTH_PENALTY * np.minimum(layout["depth"], _MAX_DEPTH)
            - OTHER_LANGUAGE_PENALTY * (layout["language"] != language)
        )

    def _evidence(self) -> Evidence:
        top, *runners_up = self._order[:10]
        scores, asked, alone = self._scores, self._asked, self._alone
        # On a site too small to have ten, the missing rivals count as unrelated passages.
        rivals = [*scores[runners_up], *[_UNRELATED_SCORE] * (9 - len(runners_up))]
        elsewhere = [each for each in runners_up if self._sections[each] != self._sections[top]]
        features = {
            "margin": scores[top] - np.mean(rivals),
            "lead": min(scores[top] - max(scores[elsewhere], default=_UNRELATED_SCORE), 2 * TIE),
            "embedding": asked.embeddings.max(),
            "embedding_lag": asked.embeddings.max() - asked.embeddings[top],
            "keywords": asked.keywords.max(),
            "known_words": alone.known if asked.keywords.any() else 0,
            "word_share": alone.stem_share[top],
            # "How much is it?" has no keyword either, but its type of value says what it wants.
            "matches_no_word": not (alone.keywords.any() or self._query.asks_what_changes),
            "has_answer_type": self._has_type[top],
            # The more passages there are, the nearer the best of them comes by chance.
            "log_passages": np.log(np.clip(len(scores), *_FITTED_SIZES)),
        }
        if self._logits:
            features["logit_margin"] = self._logits[top] - np.median(list(self._logits.values()))
        method: Method = "embeddings" if alone.embeddings.any() else "keywords"
        method = "reranker" if self._logits else method
        return Evidence(method, {name: float(value) for name, value in features.items()})

    def _is_allowed(self, position: int) -> bool:
        return self._passages[position].file not in self._query.left_out

    def _runs(self) -> list[Run]:
        if self._is_whole:
            scores = self._scores.tolist()
            runs = whole_sections(self._sections)
            runs.sort(key=lambda run: -max(scores[position] for position in run))
        else:
            runs, room = best_runs(self._order, self._sections, self._top_k), _APPROVED_CHARACTERS
            for position in self._approved:
                room -= len(self._passages[position].searched_text)
                if room >= 0 and [position] not in runs:
                    runs.append([position])
        return [run for run in runs if self._is_allowed(run[0])]

    def _hit(self, position: int, number: int) -> Hit:
        return Hit(
            self._passages[position],
            float(self._scores[position]),
            number,
            word_share=float(self._alone.stem_share[position]),
            names=int(self._names[position]),
            has_type=bool(self._has_type[position]),
            is_old=bool(self._is_old[position]),
            is_fragment=bool(self._layout["is_fragment"][position]),
        )

    def _sources(self, runs: list[Run]) -> list[Source]:
        tops = [max(run, key=self._scores.item) for run in runs]
        alone = self._alone
        keyword_ranks = (_ranks(alone.keywords, tops) * (alone.keywords[tops] > 0)).tolist()
        embedding_ranks = (_ranks(alone.embeddings, tops) * alone.embeddings.any()).tolist()
        sources = []
        for place, run in enumerate(runs):
            first, *others = (self._passages[position] for position in run)
            sources.append(
                replace(
                    first.source,
                    text=first.source.text + "".join(p.gap + p.source.text for p in others),
                    score=round(self._scores.item(tops[place]), 4),
                    keyword_rank=keyword_ranks[place] or None,
                    embedding_rank=embedding_ranks[place] or None,
                )
            )
        return sources


def _rivals(scores: Scores, stem_share: Scores) -> NDArray[np.bool_]:
    """Mark the best passage, and those that score as well and have as many of the words."""
    best = scores.argmax()
    rivals = (scores >= scores[best] - TIE) & (stem_share >= stem_share[best])
    return np.asarray(rivals & (stem_share > 0))


def _ranks(scores: Scores, positions: list[int]) -> NDArray[np.intp]:
    """Return the rank, from 1, of the scores at those positions. Equal scores share a rank."""
    return np.asarray(np.searchsorted(np.sort(-scores), -scores[positions]) + 1)


def _bounded(text: str) -> str:
    """Keep the start and the end of a long message, since the question stands in one of them."""
    half = _MAX_QUERY_CHARACTERS // 2
    return text if len(text) <= _MAX_QUERY_CHARACTERS else f"{text[:half]} {text[-half:]}"
