"""Choosing, within one passage, the few quotes that answer."""

import re
from collections.abc import Mapping
from itertools import takewhile

from cli_chat.bot.offline.quotes import Quote, narrowed, written
from cli_chat.bot.offline.wanted import Wanted
from cli_chat.core.text import fold
from cli_chat.knowledge.markdown import plain
from cli_chat.knowledge.passages import context_of
from cli_chat.knowledge.retriever import Retrieval
from cli_chat.knowledge.terms import AMOUNT, PLAN, PRICE, stems

_ENOUGH_CHARACTERS = 220
_MOST_CHARACTERS = 520
_WORDS_ALONE = 0.7
"""Without embeddings, the evidence of a passage that has every word."""
_MISSING_NAME = 0.15
_OWN_HEADING, _WHOLE_SENTENCE = 0.25, 0.15
_REFERS_BACK = re.compile(
    r"\W*(?:it|its|this|that|these|those|they|their|but|otherwise|instead"
    r"|ils?(?! (?:faut|y|est|n|existe|suffit))|elles?|cela|ces?|cette|mais|sinon)\b"
    r"|.*\b(?:however|cependant|toutefois)\b"
)


class Excerpt:
    """One retrieved passage, weighed against the question."""

    def __init__(
        self, retrieval: Retrieval, rank: int, quotes: list[Quote], nearness: Mapping[str, float]
    ) -> None:
        self.source = source = retrieval.sources[rank]
        self.position = retrieval.positions[rank]
        self.quotes = quotes
        self._number = rank + 1
        self._language = source.language or retrieval.question.language
        self._label = source.heading.rpartition(" > ")[2] or source.title
        self._above = frozenset(stems(context_of(source.title, source.heading), self._language))
        self._wanted = wanted = Wanted(retrieval)

        found = self._above.union(*(quote.stems for quote in quotes))
        self.coverage = wanted.share_in(found)
        self._fits = [wanted.fit(quote.stems | self._above) for quote in quotes]
        near = [nearness.get(plain(quote.text), 0.0) for quote in quotes]
        merits = [
            fit + nearness + _WHOLE_SENTENCE * (quote.is_sentence or quote.kind == "row")
            for quote, fit, nearness in zip(quotes, self._fits, near, strict=True)
        ]
        self._best = merits.index(max(merits)) if quotes else 0
        in_label = wanted.share_in(set(stems(self._label, self._language)))
        # A card may mention other plans, but its price is that of the plan in its heading.
        label_weight = 1 if self.is_card and wanted.is_a_price else _OWN_HEADING
        self.merit = source.score + max(merits, default=0) + label_weight * in_label

        in_words = self.coverage + (wanted.carried_share_in(found) if self.coverage == 1 else 0)
        if retrieval.meaning and nearness:
            self.evidence = (in_words + retrieval.meaning.of_sources[rank] + max(near)) / 3
        else:
            self.evidence = _WORDS_ALONE * in_words
        self.evidence -= _MISSING_NAME * wanted.lacks_a_name(found)

    @property
    def is_card(self) -> bool:
        """Whether it opens with a bare price, as a pricing card does."""
        return any(quote.is_price_tag for quote in self.quotes[:2])

    @property
    def matches_by_heading(self) -> bool:
        """The headings have most of the question, and the best quote adds nothing to them."""
        adds = self.quotes[self._best].stems & (self._wanted.subjects - self._above)
        return not adds and self._wanted.share_in(self._above) > 0.5

    def text(self, *, from_the_top: bool = False) -> str:
        chosen = self._run_from(0) if from_the_top else self._choose()
        subjects = self._wanted.subjects
        quotes = [self.quotes[at] for at in chosen]
        quotes = [narrowed(q, subjects, self._language) if q.columns else q for q in quotes]
        return written(quotes, self._number, self._label if self._needs_label(quotes) else None)

    def _needs_label(self, quotes: list[Quote]) -> bool:
        """The heading goes before a fragment, and before a text or price that it alone names."""
        first = quotes[0]
        stands_alone = first.is_sentence or first.kind == "row"
        stands_alone |= first.introduces and len(first.text.split()) > 6
        named = set(stems(self._label, self._language)) & self._wanted.subjects - {PRICE, PLAN}
        naming = [first] if AMOUNT.search(first.text) else quotes
        unnamed = bool(named) and not any(named & quote.stems for quote in naming)
        return (unnamed or not stands_alone) and not self._label.endswith("?")

    def _choose(self) -> list[int]:
        best, quote = self._best, self.quotes[self._best]
        if self.is_card and self._wanted.is_a_price:
            return [next(at for at, each in enumerate(self.quotes) if each.is_price_tag)]
        if quote.asks and best + 1 < len(self.quotes):
            return self._run_from(best + 1)
        equals = [
            at
            for at, fit in enumerate(self._fits)
            if fit > self._fits[best] - 0.01 and self.quotes[at].kind == quote.kind
        ]
        if quote.kind == "row":
            return self._fitting(equals)
        if self.matches_by_heading:
            return self._run_from(0)
        if quote.kind == "item":
            lead_in = self._lead_in(best)
            # Steps and bare names make sense only among the rest of their list.
            needs_its_list = quote.text[0].isdigit() or not quote.is_sentence
            if needs_its_list and best in (whole := self._run_from(lead_in)):
                return whole
            items = [at for at in equals if self._lead_in(at) == lead_in]
            kept = self._fitting([lead_in] * self.quotes[lead_in].introduces + items)
            return kept if best in kept else [best]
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
