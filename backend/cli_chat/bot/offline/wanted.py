"""The words that an answer should have, and how many of them a text has."""

from collections.abc import Set

from cli_chat.knowledge.question import subjects_of
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import PRICE, family

_RELATED_WORD = 0.6


class Wanted:
    def __init__(self, retrieval: Retrieval) -> None:
        question = retrieval.question
        self._rarity = retrieval.rarity
        self._names = question.names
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

    def fit(self, stems: Set[str]) -> float:
        return self.share_in(stems) + self.carried_share_in(stems)

    def share_in(self, stems: Set[str]) -> float:
        """How much of what was asked is there, rare words counting most."""
        return self._share(self._asked, stems)

    def carried_share_in(self, stems: Set[str]) -> float:
        """The same for the questions that a follow-up leans on, each half as much as the next."""
        return sum(self._share(each, stems) / 2**age for age, each in enumerate(self._carried, 1))

    def lacks_a_name(self, stems: Set[str]) -> bool:
        """Other words have synonyms, but a text about Slack does not answer for Salesforce."""
        return not self._names <= stems

    def _share(self, subjects: Set[str], stems: Set[str]) -> float:
        related = {family(each) for each in stems}
        weights = {subject: self._rarity[subject] for subject in sorted(subjects)}
        met = sum(
            weight * (1 if subject in stems else _RELATED_WORD * (family(subject) in related))
            for subject, weight in weights.items()
        )
        return met / sum(weights.values()) if weights else 0
