"""Statements of a phone number: the business's own, or that of a named person or department."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

from cli_chat.app.disagreements.statements import Line, Statement, Words
from cli_chat.crawl.html.words import pattern
from cli_chat.site.pages import FACTS_PAGE
from cli_chat.text.contacts import find_phones

_MAX_LABEL = 40
_COMPARED_DIGITS = 7  # a local number is often written without its area code


def statements(lines: Iterable[Line]) -> Iterator[Statement]:
    found = [each for line in lines for each in _numbers(line)]
    on_page: defaultdict[str, set[Hashable]] = defaultdict(set)
    for line, _, number in found:
        on_page[line.page.name].add(number)
    # A page that also gives the other page's number, under whatever label, agrees with it.
    values = {name: frozenset(numbers) for name, numbers in on_page.items() if name != FACTS_PAGE}
    main = next((number for line, _, number in found if line.page.name == FACTS_PAGE), None)
    for line, lead, number in found:
        numbers = values.get(line.page.name, frozenset([number]))
        # The main number is the business's own, whatever stands before it.
        for subject in dict.fromkeys([_subject(line, lead), *[Words()] * (number == main)]):
            yield Statement(line, line.text, "a phone number", subject, numbers)


def _numbers(line: Line) -> Iterator[tuple[Line, str, str]]:
    """Yield each number's last digits, with the words that lead up to it."""
    start = 0
    for phone in find_phones(line.text):
        lead, start = line.text[start : phone.start], phone.end
        if not lead.strip() and len(line.before) < _MAX_LABEL and not find_phones(line.before):
            lead = line.before
        # One run of digits may as well be a company's or a grant's number.
        is_called_one = pattern("phone_words", "call_us_words").search(f"{line.heading} {lead}")
        if is_called_one or not phone.text.isdigit():
            yield line, lead, phone.value.national[-_COMPARED_DIGITS:]


def _subject(line: Line, lead: str) -> Words:
    """Return whose number it is, which is no word for the business itself."""
    page = line.page
    if call := pattern("call_us_words").search(lead):
        return page.naming(lead[call.end() :]) | _purpose(line, lead[: call.start()])
    return page.naming(lead) or page.subject | page.naming(line.heading)


def _purpose(line: Line, opening: str) -> Words:
    """Return `emergency` for "In an emergency, call us", as that may be another line."""
    named = pattern("department_words").findall(f"{line.heading} {opening}")
    return line.page.naming(" ".join(named))
