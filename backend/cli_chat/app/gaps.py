"""Group the questions that went unanswered: each group is a page that the site lacks."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from zlib import crc32

import numpy as np

from cli_chat.app.conversations import read_conversations
from cli_chat.app.coverage import items_for, untouched_pages
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.routing import CONTEXT
from cli_chat.chat.service import Service
from cli_chat.core import limits
from cli_chat.core.events import Event
from cli_chat.core.turn import Turn
from cli_chat.knowledge.embeddings import Embedder, Vectors, load_embedder
from cli_chat.knowledge.terms import stem, words
from cli_chat.site.published import anonymizer_of
from cli_chat.site.site import Site

# The cosine from which two questions ask the same thing.
_MIN_COSINE = 0.65
_STEM_BUCKETS = 1_024


@dataclass(frozen=True, slots=True)
class Gap:
    question: str
    """The wording that was used most."""
    count: int
    redirected: int
    """How many of them the bot took for support or off-topic."""
    wordings: list[str]
    last_asked_at: str
    session_id: str
    turn: int
    """With `session_id`, where it was last asked."""


@dataclass(frozen=True, slots=True)
class UnansweredQuestion:
    """What grouping needs of an unanswered turn."""

    query: str
    redirected: bool
    at: str
    session_id: str
    turn: int


def find_gaps(
    service: Service,
    site: Site,
    datasets: Sequence[str],
    since: datetime | None,
    on_damaged: Callable[[str], None],
) -> Generator[Event, None, tuple[list[Gap], list[str] | None]]:
    """Returns the gaps and, given datasets, the pages that none of their items touches."""
    untouched = None
    if datasets:
        items = [item for each in datasets for item in items_for(site, each, service.settings)]
        untouched = yield from untouched_pages(service, items, site)
    summaries = service.history.summaries(site_name=site.name, since=since)
    conversations = read_conversations(service.history, summaries, on_damaged)
    if not (asked := _unanswered(chain.from_iterable(conversations), site)):
        return [], untouched
    embedder = yield from load_embedder(service.settings, site.config.language)
    # A gap's question goes into an approved answer, and so into git.
    anonymize = anonymizer_of(site).anonymize
    gaps = _cluster(asked, embedder, site)
    return [replace(gap, question=anonymize(gap.question)) for gap in gaps], untouched


def _unanswered(turns: Iterable[Turn], site: Site) -> list[UnansweredQuestion]:
    """Each once, however often its conversation was forked."""
    asked = {
        (turn.id, turn.created_at, turn.query): UnansweredQuestion(
            turn.query, turn.route == "REDIRECT", turn.created_at, turn.session_id, turn.number
        )
        for turn in turns
        if turn.status == "ok" and not turn.answered and _seeks_an_answer(turn, site)
    }
    return list(asked.values())


def _seeks_an_answer(turn: Turn, site: Site) -> bool:
    language = Language.of_texts(site, [turn.query])
    only_tells = turn.intent == CONTEXT and not language.is_question(turn.query)
    return turn.route != "BOOKING" and not only_tells


def _cluster(
    asked: Sequence[UnansweredQuestion], embedder: Embedder | None, site: Site
) -> list[Gap]:
    """Most frequent first. Past the limit, the rarest wordings each stand alone."""
    by_wording: dict[str, list[UnansweredQuestion]] = {}
    for each in asked:
        by_wording.setdefault(" ".join(words(each.query)), []).append(each)
    groups = sorted(by_wording.values(), key=len, reverse=True)
    common, rare = groups[: limits.GAP_QUESTIONS], groups[limits.GAP_QUESTIONS :]
    questions = [group[0].query for group in common]
    vectors = embedder.embed(questions) if embedder else _bags_of_stems(questions, site)
    gaps = map(_gap, [*_merge(common, vectors), *rare])
    return sorted(gaps, key=lambda gap: (-gap.count, gap.redirected))


def _merge(
    groups: Sequence[list[UnansweredQuestion]], vectors: Vectors
) -> list[list[UnansweredQuestion]]:
    """Each joins the nearest leader. Comparing only with leaders keeps topics from chaining."""
    merged: list[list[UnansweredQuestion]] = []
    leaders = np.empty_like(vectors)
    for group, vector in zip(groups, vectors, strict=True):
        likeness = leaders[: len(merged)] @ vector
        if merged and likeness.max() >= _MIN_COSINE:
            merged[likeness.argmax()] += group
        else:
            leaders[len(merged)] = vector
            merged.append(list(group))
    return merged


def _bags_of_stems(questions: Sequence[str], site: Site) -> Vectors:
    bags = np.zeros((len(questions), _STEM_BUCKETS), np.float32)
    for bag, question in zip(bags, questions, strict=True):
        language = Language.of_texts(site, [question])
        stems = (stem(word, language.code) for word in language.content_words(question))
        bag[[crc32(each.encode()) % _STEM_BUCKETS for each in stems]] = 1
        bag /= np.linalg.norm(bag) or 1
    return bags


def _gap(group: Sequence[UnansweredQuestion]) -> Gap:
    wordings = [query for query, _ in Counter(each.query for each in group).most_common()]
    last = max(group, key=lambda each: each.at)
    redirected = sum(each.redirected for each in group)
    return Gap(wordings[0], len(group), redirected, wordings, last.at, last.session_id, last.turn)
