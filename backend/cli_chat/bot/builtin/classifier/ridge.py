"""Kernel ridge regression: a label's score is a weighted sum of similarities to the examples.

The fit and its leave-one-out predictions have closed forms, which spares us cross-validation.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.bot.builtin.classifier.features import Floats, TfidfIndex
from cli_chat.core.turn import Score

MAX_LANDMARKS = 3_000

_REGULARISATION = 0.1
_INTERCEPT = 0.1
_JITTER = 1e-3
_BLOCK = 250
_EXPLAINED_LABELS = 3
_NEAREST_EXAMPLES = 3

Rows = NDArray[np.intp]
Similarities = Callable[[Rows], Floats]
"""Returns a row for each given example: its similarity to every example."""
_ToExamples = Callable[[Rows | slice], Floats]
"""Returns one message's similarity to each given example."""


class Fit(Struct, frozen=True):
    landmarks: Rows
    """The examples that a message is compared with: all of them, unless there are very many."""
    weights: Floats
    """A row for each landmark, a column for each label."""
    held_out: Floats
    """Each example's scores, as if it had been left out."""


def kernel(similarity: Floats) -> Floats:
    """Return a quadratic kernel: close examples count for more, and words in combination."""
    return np.asarray(_INTERCEPT + similarity * (1 + similarity) / 2, np.float32)


def narrow_kernel(similarity: Floats) -> Floats:
    """Return a kernel that fades with distance, so a message unlike any example scores 0."""
    return np.square(similarity, dtype=np.float32)


def fit_ridge(
    similarities: Similarities, targets: Floats, *, narrow: bool = False, held_out: bool = True
) -> Fit:
    """Fit the targets. Past `MAX_LANDMARKS` examples, only the hardest become landmarks.

    Without `held_out`, a fit is several times quicker, and has no such scores.
    """

    def kernels(rows: Rows) -> Floats:
        return (narrow_kernel if narrow else kernel)(similarities(rows))

    size = len(targets)
    if size <= MAX_LANDMARKS and not held_out:
        gram = np.concatenate([kernels(np.arange(size)[block]) for block in _blocks(size)])
        gram[np.diag_indices_from(gram)] += _REGULARISATION
        return Fit(np.arange(size), np.linalg.solve(gram, targets), targets[:0])
    if size <= MAX_LANDMARKS:
        return _fit_on(np.arange(size), kernels, targets)
    sample = np.random.default_rng(0).permutation(size)[: MAX_LANDMARKS // 3]
    errors = np.square(_fit_on(sample, kernels, targets).held_out - targets).sum(axis=1)
    errors[sample] = np.inf
    hardest = np.sort(np.argsort(-errors, kind="stable")[:MAX_LANDMARKS])
    return (_fit_on if held_out else _solve_on)(hardest, kernels, targets)


def _features(landmarks: Rows, kernels: Similarities, examples: int) -> Floats:
    features = np.empty((len(landmarks), examples), np.float32)
    for block in _blocks(len(landmarks)):
        features[block] = kernels(landmarks[block])
    return features


def _solve_on(landmarks: Rows, kernels: Similarities, targets: Floats) -> Fit:
    """Find the weights of `_fit_on` from its normal equations, which need double precision."""
    features = _features(landmarks, kernels, len(targets)).astype(np.float64)
    gram = _REGULARISATION * features[:, landmarks]
    gram[np.diag_indices_from(gram)] += _REGULARISATION * _JITTER
    gram += features @ features.T
    return Fit(landmarks, np.linalg.solve(gram, features @ targets).astype(np.float32), targets[:0])


def _fit_on(landmarks: Rows, kernels: Similarities, targets: Floats) -> Fit:
    """Fit by Nyström's method: linear ridge regression in the space that the landmarks span."""
    features = _features(landmarks, kernels, len(targets))
    to_space = _whiten(features, features[:, landmarks], _JITTER)
    to_ridge = _whiten(features, features @ features.T, _REGULARISATION)
    # In these coordinates the hat matrix is features.T @ features.
    solution = features @ targets
    leverage = np.einsum("ij,ij->j", features, features)[:, np.newaxis]
    held_out = (features.T @ solution - leverage * targets) / (1 - leverage)
    return Fit(landmarks, to_space.T @ (to_ridge.T @ solution), held_out)


def _whiten(features: Floats, gram: Floats, ridge: float) -> Floats:
    """Change `features`, in place, to coordinates in which `gram + ridge` is the identity."""
    gram[np.diag_indices_from(gram)] += ridge
    change = np.linalg.inv(np.linalg.cholesky(gram))
    for block in _blocks(features.shape[1]):
        features[:, block] = change @ features[:, block]
    return np.asarray(change, np.float32)


def _blocks(size: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]


def blend(embedding: Floats, tfidf: Floats, embedding_weight: float) -> Floats:
    """Return the weighted mean of two cosine similarities."""
    return embedding_weight * embedding + (1 - embedding_weight) * tfidf


class Scorer(Struct, frozen=True):
    """A trained kernel ridge model. Its examples are in rows, with the landmarks first."""

    labels: list[str]
    threshold: float
    embedding_weight: float
    is_narrow: bool
    weights: Floats
    """A row for each landmark; a column for each label, and a last one for having none."""
    members: NDArray[np.bool_]
    """A row for each label: which examples have it."""
    texts: NDArray[np.uint8]
    """The examples in UTF-8, end to end."""
    text_starts: Rows
    vectors: Floats
    """With no columns when there is no embedder."""
    tfidf: TfidfIndex

    def scores(self, message: str, vector: Floats) -> dict[str, float]:
        """Return each label's score, which may stray a little outside 0 to 1."""
        raw = self._predict(self._similarity(message, vector))
        return dict(zip(self.labels, raw[:-1].tolist(), strict=True))

    def rank(self, message: str, vector: Floats) -> tuple[list[Score], float]:
        """Return every label, best first, and the score for having none."""
        similarity = self._similarity(message, vector)

        def nearest(label: int) -> list[str]:
            rows = np.flatnonzero(self.members[label])
            order = np.argsort(-similarity(rows), kind="stable")
            return [self.text(row) for row in rows[order[:_NEAREST_EXAMPLES]]]

        raw = self._predict(similarity)
        scores = [round(score, 3) for score in raw.clip(0, 1).tolist()]
        best_first = np.argsort(-raw[:-1], kind="stable").tolist()
        ranking = [
            Score(
                self.labels[label],
                scores[label],
                nearest(label) if place < _EXPLAINED_LABELS else [],
            )
            for place, label in enumerate(best_first)
        ]
        return ranking, scores[-1]

    def _similarity(self, message: str, vector: Floats) -> _ToExamples:
        tfidf = self.tfidf.similarity(message)

        def similarity(rows: Rows | slice) -> Floats:
            if not vector.size:
                return tfidf[rows]
            return blend(np.vecdot(self.vectors[rows], vector), tfidf[rows], self.embedding_weight)

        return similarity

    def _predict(self, similarity: _ToExamples) -> Floats:
        to_landmarks = similarity(slice(len(self.weights)))
        return (narrow_kernel if self.is_narrow else kernel)(to_landmarks) @ self.weights

    def text(self, row: int) -> str:
        return self.texts[self.text_starts[row] : self.text_starts[row + 1]].tobytes().decode()
