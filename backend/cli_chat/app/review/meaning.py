"""Compare and group questions by their meaning: by embeddings, or else by their stems."""

from collections.abc import Generator, Sequence
from zlib import crc32

import numpy as np

from cli_chat.app.review.questions import Wording
from cli_chat.bot.builtin.language import Language
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.errors import ModelError
from cli_chat.core.events import Event, Notice, Progress
from cli_chat.core.files import digest
from cli_chat.knowledge.embeddings import Embedder, Vectors, load_embedder
from cli_chat.knowledge.terms import stem
from cli_chat.site.site import Site

_SAME_SUBJECT = 0.65
"""The cosine from which two questions are in one group."""
_STEM_BUCKETS = 1_024
_BATCH = 200
_MAX_REMEMBERED = 20_000

# In memory only: on disk, a vector would outlive the erasure of its visitor.
_remembered: dict[str, Vectors] = {}


def vectors_of(chatbot: Chatbot, texts: Sequence[str]) -> Generator[Event, None, Vectors]:
    """Return a vector of unit length for each text."""
    site = chatbot.site
    if texts and (
        embedder := (yield from load_embedder(chatbot.service.settings, site.config.language))
    ):
        try:
            return (yield from _embed(embedder, texts))
        except ModelError as error:
            yield Notice(f"The questions cannot be embedded, so their words are compared. {error}")
    return _bags_of_stems(texts, site)


def group_by_meaning(
    chatbot: Chatbot, wordings: Sequence[Wording]
) -> Generator[Event, None, list[list[Wording]]]:
    """Group wordings that come most frequent first. Past a limit, the rarest each stand alone.

    Each is compared only with the first of each group, so that subjects do not chain.
    """
    common, rare = wordings[: limits.GROUPED_QUESTIONS], wordings[limits.GROUPED_QUESTIONS :]
    vectors = yield from vectors_of(chatbot, [each.plain for each in common])
    groups: list[list[Wording]] = []
    leaders = np.empty_like(vectors)
    for wording, vector in zip(common, vectors, strict=True):
        cosines = leaders[: len(groups)] @ vector
        if groups and cosines.max() >= _SAME_SUBJECT:
            groups[cosines.argmax()].append(wording)
        else:
            leaders[len(groups)] = vector
            groups.append([wording])
    return [*groups, *([each] for each in rare)]


def nearest(
    chatbot: Chatbot, wordings: Sequence[Wording], texts: Sequence[str]
) -> Generator[Event, None, list[tuple[Wording, float]]]:
    """Pair each of the most frequent wordings with its highest cosine to a text, nearest first."""
    if not (texts and (wordings := wordings[: limits.GROUPED_QUESTIONS])):
        return []
    vectors = yield from vectors_of(chatbot, [*(each.plain for each in wordings), *texts])
    cosines = (vectors[: len(wordings)] @ vectors[len(wordings) :].T).max(axis=1)
    return sorted(zip(wordings, cosines.tolist(), strict=True), key=lambda pair: -pair[1])


def _embed(embedder: Embedder, texts: Sequence[str]) -> Generator[Event, None, Vectors]:
    keys = [digest(f"{embedder.name}\n{text}") for text in texts]
    known = {key: vector for key in keys if (vector := _remembered.get(key)) is not None}
    new = [pair for pair in dict(zip(keys, texts, strict=True)).items() if pair[0] not in known]
    for start in range(0, len(new), _BATCH):
        if len(new) > _BATCH:
            yield Progress("Comparing questions", start, len(new))
        batch = dict(new[start : start + _BATCH])
        known.update(zip(batch, embedder.embed(list(batch.values())), strict=True))
    if len(_remembered) > _MAX_REMEMBERED:
        _remembered.clear()
    _remembered.update(known)
    return np.stack([known[key] for key in keys])


def _bags_of_stems(texts: Sequence[str], site: Site) -> Vectors:
    bags = np.zeros((len(texts), _STEM_BUCKETS), np.float32)
    for bag, text in zip(bags, texts, strict=True):
        language = Language.of_texts(site, [text])
        stems = (stem(word, language.code) for word in language.content_words(text))
        bag[[crc32(each.encode()) % _STEM_BUCKETS for each in stems]] = 1
        bag /= np.linalg.norm(bag) or 1
    return bags
