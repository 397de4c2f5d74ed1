"""Find the subject that a message leaves unsaid, such as a product named some turns ago."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cli_chat.knowledge.ranking import Ranker
from cli_chat.knowledge.terms import words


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


def without_old_subject(ranker: Ranker, previous: str, new_words: list[str]) -> str:
    """Take out of the previous question the names that a follow-up replaces with its own.

    After "How much is Starter?", "And Business?" keeps "How much is", and drops "Starter".
    """
    named = ranker.names(" ".join(new_words))
    if not named or len(named) < len(set(new_words)):  # it asks more than a name
        return previous
    new = np.concatenate(list(named.values()))
    old = {word for word, each in ranker.names(previous).items() if not np.isin(each, new).any()}
    return " ".join(typed for typed in previous.split() if old.isdisjoint(words(typed)))
