"""One retrieved passage, weighed against the question."""

from collections.abc import Mapping
from functools import cached_property

from cli_chat.bot.offline.quotes import Quote
from cli_chat.bot.offline.wanted import Wanted
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.passages import context_of
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import AMOUNT, PLAN, PRICE, stems

_WORDS_ALONE = 0.7
"""Without embeddings, the evidence of a passage that has every word."""
_IN_PASSING = 0.6
_MISSING_ESSENTIAL = 0.2
_SHARED_HEADING, _NAMED_HEADING = 0.25, 0.75
_WHOLE_SENTENCE = 0.15
_AMOUNT_GIVEN = 0.3


class Candidate:
    def __init__(
        self, retrieval: Retrieval, rank: int, quotes: list[Quote], nearness: Mapping[str, float]
    ) -> None:
        """`nearness` is to the question in meaning, by each quote's plain text. It may be empty."""
        self.source = source = retrieval.sources[rank]
        self.number = rank + 1
        self.position = retrieval.positions[rank]
        self.quotes = quotes
        self.language = source.language or retrieval.question.language
        self.wanted = Wanted(retrieval)
        self.label = source.heading.rpartition(" > ")[2] or source.title
        self.label_stems = set(stems(self.label, self.language))

        self._above = set(stems(context_of(source.title, source.heading), self.language))
        if self.is_card:
            self._above.add(PLAN)
        self._found = self._above.union(*(quote.stems for quote in quotes))
        self._near = [nearness.get(plain(quote.text), 0.0) for quote in quotes]
        meaning = retrieval.meaning if nearness else None
        self._near_as_a_whole = meaning.of_sources[rank] if meaning else None

    @property
    def is_card(self) -> bool:
        """Whether it opens with a bare price, as a pricing card does."""
        return any(quote.is_price_tag for quote in self.quotes[:2])

    @property
    def has_the_price_asked(self) -> bool:
        """Other cards may mention a plan, but only its own has its price."""
        named = self.wanted.share_in(self.label_stems - {PLAN, PRICE}) > 0
        return named and self.is_card and self.wanted.is_a_price

    @property
    def has_essentials(self) -> bool:
        """Other words have synonyms, but a text about Slack does not answer for Salesforce."""
        return self.wanted.essentials <= self._found

    @property
    def follows_on(self) -> bool:
        """It has all of a follow-up, and most of the question before."""
        return self.coverage == 1 and self.wanted.carried_share_in(self._found) > 0.25

    @property
    def coverage(self) -> float:
        return self.wanted.share_in(self._found)

    @cached_property
    def evidence(self) -> float:
        """That it answers: the mean of its words, its meaning and its nearest quote's meaning."""
        wanted, in_words = self.wanted, self.coverage
        if in_words == 1:
            in_words += wanted.carried_share_in(self._found)
        if wanted.is_one_plain_word and not wanted.share_in(self._above):
            in_words *= _IN_PASSING
        if self._near_as_a_whole is None:
            evidence = _WORDS_ALONE * in_words
        else:
            evidence = (in_words + self._near_as_a_whole + max(self._near)) / 3
        return evidence if self.has_essentials else evidence - _MISSING_ESSENTIAL

    @property
    def merit(self) -> float:
        """How good an answer it would give, beside the others."""
        weight = _NAMED_HEADING if self.label_stems <= self.wanted.subjects else _SHARED_HEADING
        in_label = weight * self.wanted.share_in(self.label_stems)
        return self.source.score + max(self._merits) + in_label

    @cached_property
    def fits(self) -> list[float]:
        """How much of the question's words each quote has, under its headings."""
        return [self.wanted.fit(quote.stems | self._above) for quote in self.quotes]

    @property
    def best_quote(self) -> int:
        return self._merits.index(max(self._merits))

    @property
    def matches_by_heading(self) -> bool:
        """The headings have most of the question, and the best quote adds nothing to them."""
        adds = self.quotes[self.best_quote].stems & (self.wanted.subjects - self._above)
        return not adds and self.wanted.share_in(self._above) > 0.5

    @cached_property
    def _merits(self) -> list[float]:
        """Asked for a price, a quote that gives one beats a quote that speaks of prices."""
        for_an_amount = _AMOUNT_GIVEN * self.wanted.is_a_price
        return [
            fit
            + near
            + _WHOLE_SENTENCE * (quote.is_sentence or quote.kind == "row")
            + for_an_amount * bool(AMOUNT.search(quote.text))
            for quote, fit, near in zip(self.quotes, self.fits, self._near, strict=True)
        ]
