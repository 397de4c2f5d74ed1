"""Statements of opening hours: one for each day that a line names."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from cli_chat.app.disagreements.statements import Line, Statement, Words
from cli_chat.crawl.html.hours import days_in
from cli_chat.crawl.html.words import pattern
from cli_chat.text.dates import find_dates
from cli_chat.text.numbers import TO
from cli_chat.text.times import find_times

_BARE_TIME = re.compile(r"(?<![\w$€£.,:/])([01]?\d|2[0-4])(?:\.([0-5]\d))?(?![\w:%/]|[.,]\d)")
_JOINED = re.compile(rf"{TO}| \| ")
_NO_LABEL = re.compile(r"\.$|[\d@]")  # a sentence, an address or a contact
_MAX_LABEL = 60

_Hours = tuple[int, ...]
"""The opening and closing time, or nothing for a closed day.

Times are minutes on a 12-hour clock, so that `9 to 5` equals `09:00–17:00`.
"""


@dataclass(frozen=True, slots=True)
class _Span:
    start: int
    end: int
    hours: _Hours


def statements(lines: Iterable[Line]) -> Iterator[Statement]:
    for _, section in groupby(lines, lambda line: (line.page.name, line.heading)):
        yield from _of_section(section)


def _of_section(lines: Iterable[Line]) -> Iterator[Statement]:
    label = ""
    first_hours: dict[Hashable, _Hours] = {}
    for line in lines:
        text = line.text
        if not (spans := _spans(text)):
            if not days_in(text):
                label = text if len(text) < _MAX_LABEL and not _NO_LABEL.search(text) else ""
            continue
        if not days_in(text) and len(line.before) < _MAX_LABEL and not _spans(line.before):
            spans = _spans(text := f"{line.before} {text}")
        edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(text)]
        gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        if (subject := _subject(line, " ".join(gaps), label)) is None:
            continue
        for day, hours in _by_day(spans, gaps).items():
            # A morning and an afternoon may have a line each.
            whole_day = first_hours.setdefault((subject, day), hours)[:1] + hours[1:]
            values = frozenset([(day, hours), (day, whole_day)])
            yield Statement(line, text, "opening hours", (subject, day), values)


def _subject(line: Line, words: str, label: str) -> Words | None:
    """Return what is open, which is no word for the business itself.

    Returns None for the times of something else, such as a class, and for those of a season.
    """
    page, says_open = line.page, pattern("open_words").search
    words = " ".join([words, *line.columns[1:]])
    around = f"{line.heading} {label} {words}"
    if pattern("exception_words").search(around) or find_dates(around):
        return None
    if we := pattern("we_are_open_words").search(words):
        subject = page.naming(words[we.end() :])
    elif says_open(words):
        subject = page.subject | page.naming(words)
    elif says_open(label):
        subject = page.subject | page.naming(f"{label} {words}")
    elif says_open(line.heading) or not page.subject:
        subject = page.subject | page.naming(around)
    else:
        return None
    return Words(word for word in subject if not days_in(word))


def _spans(text: str) -> list[_Span]:
    """Return each range of times, and each word for "closed"."""
    spans = [_Span(*word.span(), ()) for word in pattern("closed_words").finditer(text)]
    if not any(map(str.isdigit, text)):
        return spans
    times = [(at.start, at.end, at.value.hour, at.value.minute) for at in find_times(text)]
    times += [
        (*bare.span(), int(bare[1]), int(bare[2] or 0))
        for bare in _BARE_TIME.finditer(text)
        if not any(start <= bare.start() < end for start, end, *_ in times)
    ]
    minutes = sorted((start, end, hour % 12 * 60 + minute) for start, end, hour, minute in times)
    taken = 0
    for (start, gap, opens), (after, end, closes) in pairwise(minutes):
        if start >= taken and _JOINED.fullmatch(text, gap, after):
            spans.append(_Span(start, taken := end, (opens, closes)))
    return sorted(spans, key=lambda span: span.start)


def _by_day(spans: list[_Span], gaps: list[str]) -> dict[int, _Hours]:
    """Return each day's first opening and last closing. Days stand before or after their hours."""
    by_day: dict[int, _Hours] = {}
    named = [days_in(gap) for gap in gaps]
    leading: set[int] = set()
    for number, span in enumerate(spans):
        hours = span.hours
        if named[number]:
            days = leading = named[number]
        elif leading and hours:  # after a break
            days, hours = leading, by_day[min(leading)][:1] + hours[1:]
        elif named[number + 1]:
            days, leading, named[number + 1] = named[number + 1], set(), set()
        else:
            return {}
        by_day |= dict.fromkeys(days, hours)
    return by_day
