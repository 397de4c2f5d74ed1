"""Find pages that disagree on opening hours, a phone number or a named thing's price.

Two statements are compared only if they have the same subject, so a kitchen may close before its
bar. Where the subject is in doubt nothing is reported, since a warning that is wrong stays.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from pathlib import Path

from cli_chat.app.disagreements import hours, phones, prices
from cli_chat.app.disagreements.statements import Line, Statement, Words, read_lines
from cli_chat.core.errors import CliChatError
from cli_chat.core.text import shorten
from cli_chat.site.check import Problem
from cli_chat.site.pages import FACTS_PAGE, page_files
from cli_chat.site.site import Site

# Keeps the cost linear where every page repeats a statement.
_MAX_PAGES_COMPARED = 40


def find_disagreements(folder: Path) -> list[Problem]:
    """Return a warning for each disagreement, with both places. Broken files are passed over."""
    lines: list[Line] = []
    with suppress(CliChatError, OSError):
        site = Site.load(folder)
        for name, entry in sorted(page_files(folder / "pages"), key=lambda each: each[0]):
            with suppress(CliChatError, OSError):
                lines += read_lines(name, Path(entry), site)
    problems: dict[Hashable, Problem] = {}
    for topic in (hours, phones, prices):
        for first, second in _conflicts(list(topic.statements(lines))):
            # Two lines that differ on five days are one problem.
            places = (first.topic, first.line.place, second.line.place)
            problems.setdefault(places, _problem(first, second))
    return list(problems.values())


def _conflicts(statements: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """Yield a conflict for each value that has one. Pages that share a value agree."""
    subjects: dict[Hashable, dict[str, list[Statement]]] = defaultdict(lambda: defaultdict(list))
    # The page of facts repeats the others. What it adds is from the header and the footer.
    stated = {v for each in statements if each.line.page.name != FACTS_PAGE for v in each.values}
    for each in statements:
        if each.line.page.name != FACTS_PAGE or stated.isdisjoint(each.values):
            subjects[each.subject][each.line.page.name].append(each)
    for by_page in subjects.values():
        distinct: dict[tuple[frozenset[Hashable], Words], list[Statement]] = {}
        for said in by_page.values():
            values = frozenset(value for each in said for value in each.values)
            distinct.setdefault((values, said[0].line.page.subject), said)
        pages = [
            (values, said) for (values, _), said in islice(distinct.items(), _MAX_PAGES_COMPARED)
        ]
        reported: set[frozenset[Hashable]] = set()
        for (ours, first), (theirs, second) in combinations(pages, 2):
            # A page that gives both values explains them, as one with two sizes or seasons does.
            if (
                not {ours, theirs} <= reported
                and first[0].is_comparable_with(second[0])
                and not any(ours & values and theirs & values for values, _ in pages)
            ):
                reported |= {ours, theirs}
                yield first[0], second[0]


def _problem(first: Statement, second: Statement) -> Problem:
    return Problem(
        "warning",
        first.line.page.file,
        f"{first.line.place} and {second.line.place} disagree on {first.topic}: "
        f'"{shorten(first.text, 80)}" and "{shorten(second.text, 80)}". '
        "Correct one, or say what each applies to.",
    )
