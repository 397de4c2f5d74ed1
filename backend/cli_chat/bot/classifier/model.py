"""What is learned from one set of examples, and how it scores a message."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cli_chat.bot.classifier.ridge import Rows, kernel
from cli_chat.bot.classifier.wording import Floats, Wording
from cli_chat.core.turn import Score

_EXPLAINED_LABELS = 3
_NEAREST_EXAMPLES = 3


def blend(meaning: Floats, wording: Floats, meaning_share: float) -> Floats:
    """One similarity from the cosines of embeddings and of words."""
    return meaning_share * meaning + (1 - meaning_share) * wording


@dataclass(frozen=True, slots=True)
class Model:
    """Its examples are in rows, with the landmarks first."""

    labels: list[str]
    threshold: float
    meaning_share: float
    weights: Floats
    """A row for each landmark; a column for each label, and a last one for having none."""
    members: NDArray[np.bool_]
    """A row for each label: which examples have it."""
    texts: NDArray[np.uint8]
    """The examples in UTF-8, end to end."""
    text_starts: Rows
    vectors: Floats
    """With no columns when there is no embedder."""
    wording: Wording

    def rank(self, message: str, vector: Floats) -> tuple[list[Score], float]:
        """Every label, best first; and the score for having none."""
        wording = self.wording.similarity(message)

        def similarity(rows: Rows | slice) -> Floats:
            if not vector.size:
                return wording[rows]
            return blend(self.vectors[rows] @ vector, wording[rows], self.meaning_share)

        def nearest(label: int) -> list[str]:
            rows = np.flatnonzero(self.members[label])
            order = np.argsort(-similarity(rows), kind="stable")
            return [self.text(row) for row in rows[order[:_NEAREST_EXAMPLES]]]

        raw = kernel(similarity(slice(len(self.weights)))) @ self.weights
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

    def text(self, row: int) -> str:
        return self.texts[self.text_starts[row] : self.text_starts[row + 1]].tobytes().decode()
