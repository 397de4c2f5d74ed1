"""The words that an answer should have, and how many of them a text has."""

from collections.abc import Set

from cli_chat.knowledge.question import subjects_of
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import DURATION, PRICE, family, is_concept

_RELATED_WORD = 0.6
_ANY_DURATION = 0.5
"""An age or a deadline looks like the duration that was asked for, and proves little."""


class Wanted:
    def __init__(self, retrieval: Retrieval) -> None:
        question = retrieval.question
        self._weights = {
            subject: rarity * (_ANY_DURATION if subject == DURATION else 1)
            for subject, rarity in retrieval.rarity.items()
        }
        self.essentials = question.essentials
        self._asked = set(question.subjects)
        self._carried = [
            set(subjects_of(text, question.language)) - self._asked
            for text in (question.earlier if question.is_follow_up else [])
        ]
        self.subjects = self._asked.union(*self._carried[:1])
        """Of the question and, in a follow-up, of the one before."""

    @property
    def is_a_price(self) -> bool:
        """Asked outright, or carried over to a word or two, as in `And Team?`."""
        return PRICE in (self._asked if len(self._asked) > 1 else self.subjects)

    @property
    def is_one_plain_word(self) -> bool:
        """Which a text may well use in passing, or in another sense."""
        special = self.essentials or any(map(is_concept, self._asked))
        return len(self.subjects) == 1 and not special

    def fit(self, stems: Set[str]) -> float:
        return self.share_in(stems) + self.carried_share_in(stems)

    def share_in(self, stems: Set[str]) -> float:
        """How much of what was asked is there, rare words counting most."""
        return self._share(self._asked, stems)

    def carried_share_in(self, stems: Set[str]) -> float:
        """The same for the questions that a follow-up leans on, each half as much as the next."""
        return sum(self._share(each, stems) / 2**age for age, each in enumerate(self._carried, 1))

    def _share(self, subjects: Set[str], stems: Set[str]) -> float:
        related = {family(each) for each in stems}
        weights = {subject: self._weights[subject] for subject in sorted(subjects)}
        met = sum(
            weight * (1 if subject in stems else _RELATED_WORD * (family(subject) in related))
            for subject, weight in weights.items()
        )
        return met / sum(weights.values()) if weights else 0
