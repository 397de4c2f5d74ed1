"""Train a scorer on labelled examples, and choose its default threshold."""

import re
from collections.abc import Generator, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from cli_chat.bot.builtin.classifier.features import Floats, TfidfIndex
from cli_chat.bot.builtin.classifier.ridge import Rows, Scorer, Similarities, blend, fit_ridge
from cli_chat.bot.builtin.classifier.training_data import SMALL_TALK, TrainingData
from cli_chat.core import limits
from cli_chat.core.errors import FileError
from cli_chat.core.events import Event, Progress
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.site.examples import Example

_BATCH = 128
MAX_NEGATIVE_SIMILARITY = 0.45
# An intent is the gist of a message; a skill often hangs on one word.
_EMBEDDING_WEIGHT = {
    "intents": 0.8,
    "skills": 0.65,
    "requests": 0.45,
    "contacts": 0.45,
    "names": 0.8,
}
_NARROW_GAIN = 1.1
"""The narrow kernel scores lower. With this factor, one threshold suits both kernels."""
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")

Labelled = dict[str, set[str]]
"""Each text once, with all its labels."""

# The best for overall accuracy when whole intents are held out of training, so that half of the
# messages are out of scope yet on the site's subject. TF-IDF alone gives lower scores.
_WITHOUT_NEGATIVES = 0.42
_WITHOUT_NEGATIVES_OR_EMBEDDINGS = 0.35
_WITH_NEGATIVES = 0.25
_ENOUGH_NEGATIVES = 100

_SKILL_THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5)


def learn(
    data: TrainingData, embedder: Embedder | None, known: Mapping[str, Floats]
) -> Generator[Event, None, Scorer]:
    """Train a scorer. `known` holds the vectors of texts that were embedded before."""
    activity = f"Learning the {data.subject}"
    packaged, own = _merged(data.packaged()), _merged(data.own())
    _check_size(own, data.subject)
    new_labels = _labels(own) - _labels(packaged)
    own = _merged(Example(_in_words(label), [label]) for label in sorted(new_labels)) | own
    examples = packaged | own
    texts = list(examples)
    vectors = yield from _embed(texts, embedder, known, activity)
    yield Progress(activity)

    # A packaged example with no label may only lack one that its writer did not know of.
    negatives = np.flatnonzero([text not in own and not examples[text] for text in texts])
    positives = np.flatnonzero([bool(examples[text] & new_labels) for text in texts])
    if positives.size:
        nearest = _similarities(texts, vectors, data.subject)(negatives)[:, positives].max(axis=1)
        kept = np.setdiff1d(np.arange(len(texts)), negatives[nearest > MAX_NEGATIVE_SIMILARITY])
        examples, vectors = {texts[row]: examples[texts[row]] for row in kept}, vectors[kept]
    return _train(examples, vectors, data.subject, _count_out_of_scope(own or packaged))


def _merged(examples: Iterable[Example]) -> Labelled:
    """Gather each text's labels. A label keeps the letter case that it first had."""
    spellings: dict[str, str] = {}
    merged: Labelled = {}
    for example in examples:
        labels = [spellings.setdefault(label.casefold(), label) for label in example.labels]
        if example.text:
            merged.setdefault(example.text, set()).update(labels)
    return merged


def _labels(examples: Labelled) -> set[str]:
    return set().union(*examples.values())


def _count_out_of_scope(examples: Labelled) -> int:
    """Count the examples with no label, or with an intent that stands for none."""
    return sum({label.upper() for label in labels} <= SMALL_TALK for labels in examples.values())


def _check_size(examples: Labelled, subject: str) -> None:
    if len(examples) > limits.EXAMPLES or len(_labels(examples)) > limits.LABELS:
        raise FileError(
            f"{subject}.jsonl has more than {limits.EXAMPLES:,} examples "
            f"or {limits.LABELS:,} labels. Remove some."
        )


def _in_words(label: str) -> str:
    """Spell a label as words, such as `order status`: often its most typical example."""
    return _BETWEEN_WORDS.sub(" ", label).strip().lower()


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


def _similarities(texts: list[str], vectors: Floats, subject: str) -> Similarities:
    index = TfidfIndex.of(texts)

    def similarities(rows: Rows) -> Floats:
        tfidf = np.array([index.similarity(texts[row]) for row in rows], np.float32)
        tfidf = tfidf.reshape(len(rows), len(texts))
        if not vectors.size:
            return tfidf
        return blend(vectors[rows] @ vectors.T, tfidf, _EMBEDDING_WEIGHT[subject])

    return similarities


def _train(examples: Labelled, vectors: Floats, subject: str, out_of_scope: int) -> Scorer:
    texts = list(examples)
    columns = {label: column for column, label in enumerate(sorted(_labels(examples)))}
    targets = np.zeros((len(texts), len(columns) + 1), np.float32)
    for row, labels in enumerate(examples.values()):
        targets[row, [columns[label] for label in labels] or -1] = 1
    # Most messages are no request, and are about things that no example mentions.
    is_narrow = subject == "requests" and vectors.size > 0
    similarities = _similarities(texts, vectors, subject)
    is_for_forms = subject not in ("intents", "skills")
    fit = fit_ridge(similarities, targets, narrow=is_narrow, held_out=not is_for_forms)
    truth = targets[:, :-1] > 0
    if is_for_forms:
        threshold = 0.0  # the forms have thresholds of their own
    elif subject == "intents":
        threshold = intent_threshold(out_of_scope, embeddings=vectors.size > 0)
    else:
        threshold = skill_threshold(fit.held_out[:, :-1], truth)

    order = np.append(fit.landmarks, np.setdiff1d(np.arange(len(texts)), fit.landmarks))
    texts = [texts[row] for row in order]
    encoded = [text.encode() for text in texts]
    return Scorer(
        labels=list(columns),
        threshold=threshold,
        embedding_weight=_EMBEDDING_WEIGHT[subject],
        is_narrow=is_narrow,
        weights=fit.weights * _NARROW_GAIN if is_narrow else fit.weights,
        members=np.ascontiguousarray(truth[order].T),
        texts=np.frombuffer(b"".join(encoded), np.uint8),
        text_starts=np.cumsum([0, *map(len, encoded)]),
        vectors=vectors[order],
        tfidf=TfidfIndex.of(texts),
    )


def intent_threshold(negatives: int, *, embeddings: bool) -> float:
    """Return the default threshold, which falls as out-of-scope examples take over rejecting.

    Cross-validation is no guide here: examples have near twins, and real messages do not.
    """
    highest = _WITHOUT_NEGATIVES if embeddings else _WITHOUT_NEGATIVES_OR_EMBEDDINGS
    threshold = np.interp(negatives, (0, _ENOUGH_NEGATIVES), (highest, _WITH_NEGATIVES))
    return round(float(threshold), 2)


def skill_threshold(scores: Floats, truth: NDArray[np.bool_]) -> float:
    """Return the threshold with the best micro F1; the lowest, if several are as good."""

    def f1(threshold: float) -> float:
        chosen = scores >= threshold
        return float(2 * (chosen & truth).sum() / max(chosen.sum() + truth.sum(), 1))

    return max(_SKILL_THRESHOLDS, key=f1)
