"""Choosing, within one passage, the few quotes that answer."""

import re
from itertools import takewhile

from cli_chat.bot.offline.candidate import Candidate
from cli_chat.bot.offline.quotes import Quote, narrowed, written
from cli_chat.core.text import fold
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.terms import AMOUNT, PLAN, PRICE

_ENOUGH_CHARACTERS = 220
_MOST_CHARACTERS = 520
_REFERS_BACK = re.compile(
    r"\W*(?:it|its|this|that|these|those|they|their|but|otherwise|instead|then|next"
    r"|ils?(?! (?:faut|y|est|n|existe|suffit))|elles?|cela|ces?|cette|mais|sinon|ensuite)\b"
    r"|.*\b(?:however|cependant|toutefois)\b"
)


class Excerpt:
    """A choice of quotes is a list of their places in the passage."""

    def __init__(self, passage: Candidate) -> None:
        self._passage = passage
        self._quotes = passage.quotes

    def text(self, *, from_the_top: bool = False) -> str:
        passage = self._passage
        chosen = (
            self._quotes[at] for at in (self._run_from(0) if from_the_top else self._choose())
        )
        quotes = [narrowed(quote, passage.wanted.subjects, passage.language) for quote in chosen]
        return written(quotes, passage.number, passage.label if self._needs_label(quotes) else None)

    def _needs_label(self, quotes: list[Quote]) -> bool:
        """The heading goes before a fragment, and before a text or price that it alone names."""
        first = quotes[0]
        stands_alone = first.is_sentence or first.kind == "row"
        stands_alone |= first.introduces and len(first.text.split()) > 6
        named = self._passage.label_stems & self._passage.wanted.subjects - {PRICE, PLAN}
        naming = [first] if AMOUNT.search(first.text) else quotes
        unnamed = bool(named) and not any(named & quote.stems for quote in naming)
        return (unnamed or not stands_alone) and not self._passage.label.endswith("?")

    def _choose(self) -> list[int]:
        passage = self._passage
        best = passage.best_quote
        quote = self._quotes[best]
        if passage.is_card and passage.wanted.is_a_price:
            return [next(at for at, each in enumerate(self._quotes) if each.is_price_tag)]
        if quote.asks and best + 1 < len(self._quotes):
            return self._run_from(best + 1)
        if quote.kind == "row":
            return self._fitting(self._equals(best))
        if passage.matches_by_heading:
            return self._run_from(0)
        if quote.kind == "item":
            return self._around_item(best)
        start = best - self._needs_the_one_before(best)
        return self._fitting(sorted({start, *self._run_from(best, paragraph=True)}), 2)

    def _needs_the_one_before(self, at: int) -> bool:
        """It refers back, or the sentence before has the rest of the question."""
        if not at:
            return False
        before, quote = self._quotes[at - 1 : at + 1]
        rest = before.stems & (self._passage.wanted.subjects - quote.stems)
        completes = before.paragraph == quote.paragraph and bool(rest)
        return completes or quote.kind == "code" or bool(_REFERS_BACK.match(fold(quote.text)))

    def _around_item(self, best: int) -> list[int]:
        quote, lead_in = self._quotes[best], self._lead_in(best)
        # Steps and bare names make sense only among the rest of their list.
        needs_its_list = quote.text[0].isdigit() or not quote.is_sentence
        if needs_its_list and best in (whole := self._run_from(lead_in)):
            return whole
        items = [at for at in self._equals(best) if self._lead_in(at) == lead_in]
        kept = self._fitting([lead_in] * self._quotes[lead_in].introduces + items)
        return kept if best in kept else [best]

    def _equals(self, best: int) -> list[int]:
        """The quotes of its kind that have as much of the question."""
        fits, kind = self._passage.fits, self._quotes[best].kind
        alike = (at for at, quote in enumerate(self._quotes) if quote.kind == kind)
        return [at for at in alike if fits[at] > fits[best] - 0.01]

    def _run_from(self, start: int, *, paragraph: bool = False) -> list[int]:
        """Read on until enough is said; a list or a table is read to its end."""
        run = [start]
        for at in range(start + 1, len(self._quotes)):
            before, quote = self._quotes[at - 1], self._quotes[at]
            goes_on = before.introduces or before.kind == quote.kind != "sentence"
            may_end = paragraph and quote.paragraph != before.paragraph and before.is_sentence
            list_ended = before.kind != "sentence" and quote.kind == "sentence"
            if not goes_on and (may_end or list_ended or self._length(run) >= _ENOUGH_CHARACTERS):
                break
            run.append(at)
        return self._fitting(run)

    def _fitting(self, chosen: list[int], at_least: int = 1) -> list[int]:
        """As many as a visitor will read, and none that introduces what is left out."""
        at_least += self._quotes[chosen[0]].introduces
        kept = chosen[:at_least]
        kept += takewhile(
            lambda at: self._length([each for each in chosen if each <= at]) <= _MOST_CHARACTERS,
            chosen[at_least:],
        )
        while len(kept) > 1 and (self._quotes[kept[-1]].introduces or self._quotes[kept[-1]].asks):
            kept.pop()
        return kept

    def _lead_in(self, item: int) -> int:
        """Where the item's list starts: at the line that introduces it, if one does."""
        while item and self._quotes[item - 1].kind == "item":
            item -= 1
        return item - 1 if item and self._quotes[item - 1].introduces else item

    def _length(self, chosen: list[int]) -> int:
        return sum(len(plain(self._quotes[at].text)) for at in chosen)
