"""Find the subject that a message leaves unsaid, such as a product named some turns ago."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cli_chat.knowledge.ranking import Ranker


def unsaid_subject(
    ranker: Ranker, rivals: NDArray[np.bool_], message: str, earlier: Iterable[str]
) -> list[str]:
    """Return the words of earlier messages that choose among passages that fit equally well.

    `earlier` has the latest message first, so a subject holds until the visitor names another.
    """
    positions = np.flatnonzero(rivals)
    subject: list[str] = []
    for place, text in enumerate((message, *earlier)):
        if len(positions) < 2:
            break
        named = {word: np.isin(positions, each) for word, each in ranker.names(text).items()}
        counts = sum(named.values(), np.zeros(len(positions), np.intp))
        chosen = counts == counts.max()
        if place:
            subject += [w for w, has in named.items() if has[chosen].any() and not has.all()]
        positions = positions[chosen]
    return list(dict.fromkeys(subject))
