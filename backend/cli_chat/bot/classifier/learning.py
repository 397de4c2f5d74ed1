"""From labelled examples to a model and its threshold."""

from collections.abc import Generator, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from cli_chat.bot.classifier import ridge
from cli_chat.bot.classifier.lessons import Lesson
from cli_chat.bot.classifier.model import Model, blend
from cli_chat.bot.classifier.wording import Floats, Wording
from cli_chat.core.events import Event, Progress
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.site.examples import Example

_BATCH = 128
_RESEMBLANCE = 0.45
_RIGHT_INTENTS_REFUSED = 0.01
_INTENT_THRESHOLDS = (0.2, 0.35)
_SKILL_THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5)


def learn(
    lesson: Lesson, embedder: Embedder | None, known: Mapping[str, Floats]
) -> Generator[Event, None, Model]:
    """`known` holds the vectors of texts that were embedded before."""
    activity = f"Learning the {lesson.subject}"
    own, borrowed = _merged(lesson.own()), _merged(lesson.borrowed())
    examples = borrowed | own
    texts = list(examples)
    vectors = yield from _embed(texts, embedder, known, activity)
    yield Progress(activity)

    similarities = _similarities(texts, vectors)
    borrowed_labels = set().union(*borrowed.values())
    is_own = np.array([bool(examples[text] - borrowed_labels) for text in texts])
    doubtful = np.flatnonzero([text not in own and not examples[text] for text in texts])
    nearest_own = similarities(doubtful)[:, is_own].max(axis=1, initial=0)
    kept = np.setdiff1d(np.arange(len(texts)), doubtful[nearest_own > _RESEMBLANCE])
    texts, vectors = [texts[row] for row in kept], vectors[kept]

    labels = sorted({label for each in examples.values() for label in each})
    members = np.array([[label in examples[text] for text in texts] for label in labels], bool)
    members = members.reshape(len(labels), len(texts))
    targets = np.vstack([members, ~members.any(axis=0)]).T.astype(np.float32)
    fit = ridge.fit(_similarities(texts, vectors), targets)
    choose = _intent_threshold if lesson.subject == "intents" else _skill_threshold

    order = np.append(fit.landmarks, np.setdiff1d(np.arange(len(texts)), fit.landmarks))
    texts = [texts[row] for row in order]
    encoded = [text.encode() for text in texts]
    return Model(
        labels=labels,
        threshold=choose(fit.held_out[:, :-1], members.T),
        weights=fit.weights,
        members=members[:, order],
        texts=np.frombuffer(b"".join(encoded), np.uint8),
        text_starts=np.cumsum([0, *map(len, encoded)]),
        vectors=vectors[order],
        wording=Wording.of(texts),
    )


def _merged(examples: Iterable[Example]) -> dict[str, set[str]]:
    """Each text once, with all its labels. A label keeps the letter case that it first had."""
    spellings: dict[str, str] = {}
    merged: dict[str, set[str]] = {}
    for example in examples:
        if example.text:
            labels = (spellings.setdefault(label.casefold(), label) for label in example.labels)
            merged.setdefault(example.text, set()).update(labels)
    return merged


def _embed(
    texts: list[str], embedder: Embedder | None, known: Mapping[str, Floats], activity: str
) -> Generator[Event, None, Floats]:
    if embedder is None:
        return np.empty((len(texts), 0), np.float32)
    vectors = dict(known)
    new = [text for text in texts if text not in known]
    for start in range(0, len(new), _BATCH):
        yield Progress(activity, start, len(new))
        batch = new[start : start + _BATCH]
        vectors.update(zip(batch, embedder.embed(batch), strict=True))
    return np.stack([vectors[text] for text in texts])


def _similarities(texts: list[str], vectors: Floats) -> ridge.Similarities:
    index = Wording.of(texts)

    def similarities(rows: ridge.Rows) -> Floats:
        wording = np.array([index.similarity(texts[row]) for row in rows], np.float32)
        wording = wording.reshape(len(rows), len(texts))
        return blend(vectors[rows] @ vectors.T, wording) if vectors.size else wording

    return similarities


def _intent_threshold(scores: Floats, truth: NDArray[np.bool_]) -> float:
    """As high as it can be while refusing hardly any example that would have been right."""
    best = scores.max(axis=1, initial=0)
    right = best[(truth & (scores == best[:, np.newaxis])).any(axis=1)]
    threshold = np.quantile(right, _RIGHT_INTENTS_REFUSED) if right.size else 0
    return round(float(np.clip(threshold, *_INTENT_THRESHOLDS)), 2)


def _skill_threshold(scores: Floats, truth: NDArray[np.bool_]) -> float:
    """The one with the best micro F1; the lowest, if several are as good."""

    def f1(threshold: float) -> float:
        chosen = scores >= threshold
        return float(2 * (chosen & truth).sum() / max(chosen.sum() + truth.sum(), 1))

    return max(_SKILL_THRESHOLDS, key=f1)
