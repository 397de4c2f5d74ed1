"""Choosing, within one passage, the few quotes that answer."""

import re
from collections.abc import Set
from itertools import takewhile

from cli_chat.bot.offline.quotes import Quote, narrowed, quotes_in, written
from cli_chat.core.text import fold
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.passages import context_of
from cli_chat.knowledge.question import subjects_of
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import AMOUNT, PRICE, family, stems

_ENOUGH_CHARACTERS = 220
_MOST_CHARACTERS = 520
_RELATED_WORD = 0.6
_REFERS_BACK = re.compile(
    r"\W*(?:it|its|this|that|these|those|they|their|however|but|otherwise|instead"
    r"|ils?(?! (?:faut|y|est|n|existe|suffit))|elles?|cela|ces?|cette|mais|sinon|cependant)\b"
)


class Excerpt:
    """One retrieved passage, weighed against the question."""

    def __init__(self, retrieval: Retrieval, position: int) -> None:
        question = retrieval.question
        self.number = position + 1
        self.source = source = retrieval.sources[position]
        self._language = source.language or question.language
        self._rarity = retrieval.rarity
        self._asked = set(question.subjects)
        carried = question.earlier if question.is_follow_up else []
        self._carried = [
            set(subjects_of(text, question.language)) - self._asked for text in carried
        ]
        self._label = source.heading.rpartition(" > ")[2] or source.title
        self._above = frozenset(stems(context_of(source.title, source.heading), self._language))
        self.quotes = quotes_in(source)

    @property
    def coverage(self) -> float:
        """How much of what was asked the passage mentions, rare words counting most."""
        return self._share(self._asked, self._above.union(*(each.stems for each in self.quotes)))

    @property
    def fit(self) -> float:
        return max(map(self._fit, self.quotes), default=0)

    @property
    def is_card(self) -> bool:
        """Whether it opens with a bare price, as a pricing card does."""
        return any(self._is_price_tag(quote) for quote in self.quotes[:2])

    def text(self, *, from_the_top: bool = False) -> str:
        chosen = self._run_from(0) if from_the_top else self._choose()
        subjects = self._asked.union(*self._carried[:1])
        quotes = [self.quotes[at] for at in chosen]
        quotes = [narrowed(q, subjects, self._language) if q.columns else q for q in quotes]
        stands_alone = quotes[0].is_sentence or quotes[0].kind == "row"
        stands_alone |= quotes[0].introduces and len(quotes[0].text.split()) > 6
        # A price is never given without the name above it.
        named = set(stems(self._label, self._language)) & subjects - {PRICE}
        unnamed_price = AMOUNT.search(quotes[0].text) and named and not named & quotes[0].stems
        labelled = (unnamed_price or not stands_alone) and not self._label.endswith("?")
        return written(quotes, self.number, self._label if labelled else None)

    def _choose(self) -> list[int]:
        fits = [self._fit(quote) for quote in self.quotes]
        best = fits.index(max(fits))
        quote = self.quotes[best]
        if self._is_price_tag(quote) and PRICE in self._asked.union(*self._carried[:1]):
            return [best]
        if quote.asks and best + 1 < len(fits):
            return self._run_from(best + 1)
        equals = [at for at, fit in enumerate(fits) if fit > fits[best] - 0.01]
        if quote.kind == "row":
            return self._fitting([at for at in equals if self.quotes[at].kind == "row"])
        if not quote.stems & (self._asked.union(*self._carried) - self._above):
            return self._run_from(0)  # the heading is what matched, so its section is the answer
        if quote.kind == "item":
            if quote.text[0].isdigit() and best in (steps := self._run_from(self._lead_in(best))):
                return steps
            items = [at for at in equals if self.quotes[at].kind == "item"]
            lead_in = self._lead_in(best)
            return self._fitting([lead_in] * self.quotes[lead_in].introduces + items)
        leans = best > 0 and (quote.kind == "code" or _REFERS_BACK.match(fold(quote.text)))
        return self._fitting(sorted({best - bool(leans), *self._run_from(best, paragraph=True)}), 2)

    def _run_from(self, start: int, *, paragraph: bool = False) -> list[int]:
        """Read on until enough is said; a list or a table is read to its end."""
        run = [start]
        for at in range(start + 1, len(self.quotes)):
            before, quote = self.quotes[at - 1], self.quotes[at]
            goes_on = before.introduces or before.kind == quote.kind != "sentence"
            may_end = paragraph and quote.paragraph != before.paragraph and before.is_sentence
            list_ended = before.kind != "sentence" and quote.kind == "sentence"
            if not goes_on and (may_end or list_ended or self._length(run) >= _ENOUGH_CHARACTERS):
                break
            run.append(at)
        return self._fitting(run)

    def _fitting(self, chosen: list[int], at_least: int = 1) -> list[int]:
        """As many as a visitor will read, and none that introduces what is left out."""
        at_least += self.quotes[chosen[0]].introduces
        kept = chosen[:at_least]
        kept += takewhile(
            lambda at: self._length([each for each in chosen if each <= at]) <= _MOST_CHARACTERS,
            chosen[at_least:],
        )
        while len(kept) > 1 and (self.quotes[kept[-1]].introduces or self.quotes[kept[-1]].asks):
            kept.pop()
        return kept

    def _lead_in(self, item: int) -> int:
        """Where the item's list starts: at the line that introduces it, if one does."""
        while item and self.quotes[item - 1].kind == "item":
            item -= 1
        return item - 1 if item and self.quotes[item - 1].introduces else item

    def _length(self, chosen: list[int]) -> int:
        return sum(len(plain(self.quotes[at].text)) for at in chosen)

    def _fit(self, quote: Quote) -> float:
        """The share of the question that a quote meets under its headings."""
        found = quote.stems | self._above
        fit = self._share(self._asked, found)
        for age, subjects in enumerate(self._carried, start=1):
            fit += self._share(subjects, found) / 2**age
        wants_a_price = PRICE in self._asked.union(*self._carried[:1])
        return fit + 0.25 * bool(wants_a_price and AMOUNT.search(quote.text))

    def _share(self, subjects: Set[str], found: Set[str]) -> float:
        related = {family(each) for each in found}
        met = sum(
            self._rarity[each] * (1 if each in found else _RELATED_WORD * (family(each) in related))
            for each in sorted(subjects)
        )
        return met / sum(self._rarity[each] for each in sorted(subjects)) if subjects else 0

    @staticmethod
    def _is_price_tag(quote: Quote) -> bool:
        short = quote.kind == "sentence" and len(quote.text.split()) <= 8
        return short and not quote.is_sentence and bool(AMOUNT.search(quote.text))
