"""Statements of a named thing's price: in a sentence, a list, a table or under its heading."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from cli_chat.app.disagreements.statements import Line, Statement, Words
from cli_chat.crawl.html.words import pattern
from cli_chat.text.money import find_amounts, has_amount

_MAX_NAME_WORDS = 6
_FORMER_PRICE = re.compile(r"\((\w+(?: \w+){0,2}):? [^()]*\d[^()]*\)")
_END_OF_TERMS = re.compile(r"[,;]|\s[–—-]\s")


@dataclass(frozen=True, slots=True)
class _Price(Statement):
    name: Words
    is_variant: bool
    """True for one word in a list, such as "Small" or "Adults", which needs its heading."""

    def is_comparable_with(self, other: Statement) -> bool:
        assert isinstance(other, _Price)
        ours, theirs = self.line.page, other.line.page
        if ours.is_branch or theirs.is_branch:
            return False
        if ours.subject and theirs.subject and ours.subject != theirs.subject:
            # A lunch menu and a dinner menu may differ, but not a list and the thing's own page.
            return self.name in (ours.subject, theirs.subject)
        if self.is_variant and other.is_variant:
            contexts = self._context(), other._context()
            return not all(contexts) or not contexts[0].isdisjoint(contexts[1])
        return True

    def _context(self) -> Words:
        return self.line.page.subject | self.line.page.naming(self.line.heading)


def statements(lines: Iterable[Line]) -> Iterator[Statement]:
    for _, section in groupby(lines, lambda line: (line.page.name, line.heading)):
        priced = [line for line in section if has_amount(line.text)]
        # Where each price has a line of text above it, that line is its name.
        has_labels = len(priced) > 1 and all(map(_label_above, priced))
        for line in priced:
            above = _label_above(line) if has_labels or not line.heading else line.heading
            if not line.columns:
                yield from _price(line, line.text, "", above)
            name, *cells = line.cells
            for column, cell in zip(line.columns[1:], cells, strict=False):
                yield from _price(line, f"{name}: {cell}", column, line.heading)


def _label_above(line: Line) -> str:
    return "" if has_amount(line.before) or line.before.endswith(".") else line.before


def _price(line: Line, text: str, column: str, above: str) -> Iterator[_Price]:
    """Yield the price that a text gives, if it gives exactly one, and says of what."""
    text = _FORMER_PRICE.sub(_unless_former, text) if "(" in text else text
    if len(amounts := find_amounts(text)) != 1:
        return
    [amount], page = amounts, line.page
    lead, tail = text[: amount.start], text[amount.end :]
    label = lead if page.naming(lead) else above
    doubts = f"{_label_above(line) if label != lead else ''} {lead} {column}"
    if pattern("not_a_price_words", "exception_words").search(doubts):
        return
    if 0 < len(name := page.naming(label)) <= _MAX_NAME_WORDS:
        terms = _terms(line, f"{column} {_END_OF_TERMS.split(tail)[0]}")
        subject = name, terms, amount.value.currency
        shown = line.text if label == lead else f"{label}: {line.text}"
        is_listed = label != line.heading and not pattern("costs_words").search(lead)
        values = frozenset([amount.value.number])
        yield _Price(line, shown, "a price", subject, values, name, is_listed and len(name) == 1)


def _unless_former(remark: re.Match[str]) -> str:
    return "" if pattern("old_price_words").fullmatch(remark[1]) else remark[0]


def _terms(line: Line, text: str) -> Words:
    """Return what a price is for, such as a month or a member, in one spelling."""
    text = pattern("monthly_words").sub("month", pattern("yearly_words").sub("year", text))
    return line.page.naming(pattern("in_stock_words", "sold_out_words").sub("", text))
