"""Tell which approved answers state a figure that the site had, and has since changed.

A figure that the site never had is the owner's own word, and cannot go stale. So figures.json
notes where the site has each of the others, when an answer is saved and before each sync.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import orjson
from rapidfuzz import fuzz

from cli_chat.core import limits
from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import FileError
from cli_chat.core.files import read_text, write_atomically
from cli_chat.core.text import shorten
from cli_chat.knowledge.passages import context_of, split_page
from cli_chat.knowledge.terms import stem, words
from cli_chat.site.answers import ApprovedAnswer, readable_answers
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.site import Site
from cli_chat.text.evidence import evidence_of
from cli_chat.text.grounding import claims_in
from cli_chat.text.markdown import plain_text
from cli_chat.text.quantities import Quantity
from cli_chat.text.sentences import sentences
from cli_chat.text.values import Value

VERSION = 1
FILE = "figures.json"

_PLACES_NOTED = 3
_LINES_SEARCHED = 1_000
_SAME_LINE = 70
"""How alike in 100, apart from their digits, a line and its later version are at least."""
_DIGITS = re.compile(r"\d[\d.,]*")
_TELLING_DIGITS = 3


@dataclass(frozen=True, slots=True)
class Line:
    """A sentence, an item or a row of a page."""

    page: str
    heading: str
    text: str


@dataclass(frozen=True, slots=True)
class _Notes:
    version: int = VERSION
    answers: dict[str, dict[str, list[Line]]] = field(default_factory=dict)
    """By an answer's name and then by a figure as it is written there, the lines that had it."""


@dataclass(frozen=True, slots=True)
class ChangedFigure:
    figure: str
    page: str
    was: str
    now: str | None
    """The line as it is now, or None if the site has no such line any more."""

    def __str__(self) -> str:
        now = f"now says {shorten(self.now, 160)!r}" if self.now else "no longer does"
        return f"It says {self.figure}, and the page {self.page} {now}."


@dataclass(frozen=True, slots=True)
class StaleAnswer:
    name: str
    question: str
    figures: list[ChangedFigure]

    @property
    def why(self) -> str:
        return " ".join(map(str, self.figures))


def note_figures(site: Site, *, afresh: str | None = None) -> None:
    """Note where the site has each figure that has no note yet. Call it in `editing`.

    With `afresh`, only that answer's figures are noted, and as if they had no note.
    """
    pages, old = _Pages(site), _read_notes(site.folder).answers
    new = {name: notes for name, notes in old.items() if afresh and name != afresh}
    for answer in readable_answers(site.folder):
        if afresh in (None, answer.name):
            known = {} if afresh else old.get(answer.name, {})
            places = {
                figure.text: known.get(figure.text) or pages.places_of(figure, subject)
                for figure, subject in _figures_of(answer)
            }
            new[answer.name] = {figure: lines for figure, lines in places.items() if lines}
    if (new := {name: new[name] for name in sorted(new) if new[name]}) != old:
        layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        write_atomically(site.folder / FILE, orjson.dumps(_Notes(VERSION, new), option=layout))


def stale_answers(site: Site) -> list[StaleAnswer]:
    """Return the stale answers. While there is none, only the noted pages are read."""
    pages, notes, stale = _Pages(site), _read_notes(site.folder).answers, []
    for answer in readable_answers(site.folder) if notes else ():
        noted = notes.get(answer.name, {})
        changes = {
            figure.text: pages.change_of(figure, subject, noted[figure.text])
            for figure, subject in (_figures_of(answer) if noted else ())
            if figure.text in noted
        }
        if changed := list(filter(None, changes.values())):
            stale.append(StaleAnswer(answer.name, answer.question, changed))
    return stale


def _read_notes(folder: Path) -> _Notes:
    if not (path := folder / FILE).exists():
        return _Notes()
    data = parse_json(read_text(path, limits.PAGE_BYTES), path, "Correct it, or delete it.")
    return convert_stored(data, _Notes, path, version=VERSION)


def _figures_of(answer: ApprovedAnswer) -> Iterator[tuple[Value, str]]:
    """Yield each value of an answer, with the words that say what it is the value of."""
    for sentence in _sentences(answer.answer):
        for figure in claims_in(sentence):
            if figure.kind != "link":  # a page that stops linking somewhere changes no fact
                yield figure, f"{answer.question} {sentence.replace(figure.text, ' ')}"


def _sentences(markdown: str) -> Iterator[str]:
    return (each for line in plain_text(markdown).splitlines() for each in sentences(line))


class _Pages:
    """A site's pages as lines. Each page is read when it is first needed."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._read: dict[str, list[Line]] = {}

    def places_of(self, figure: Value, subject: str) -> list[Line]:
        """Return the lines that have the figure and are nearest to its subject."""
        wanted, least = self._stems(subject) - self._stems(figure.text), _words_needed(figure)
        scored = ((len(wanted & stems), line) for line, stems in self._everything)
        ranked = sorted((x for x in scored if x[0] >= least), key=lambda pair: -pair[0])
        digits = _DIGITS.findall(figure.text)
        best, places = 0, list[Line]()
        for at, (score, line) in enumerate(ranked):
            if score < best or len(places) == _PLACES_NOTED:
                break
            # Parsing is slow, so far from the subject only the same digits are worth it.
            is_likely = at < _LINES_SEARCHED or any(each in line.text for each in digits)
            if is_likely and _has(line, figure):
                best = score
                places.append(line)
        return places

    def change_of(self, figure: Value, subject: str, noted: Sequence[Line]) -> ChangedFigure | None:
        """Return how the site has changed a figure, or None if it still has it."""
        gone = [line for line in noted if line not in self._lines_of(line.page)]
        is_kept = len(gone) < len(noted)
        for old in gone:
            now = _later_version(old, self._lines_of(old.page))
            now = now or _later_version(old, (line for line, _ in self._everything))
            if now and _has(now, figure):
                is_kept = True
            elif now and _has_another(now, old, figure):
                return ChangedFigure(figure.text, now.page, old.text, now.text)
        if is_kept or not gone or self.places_of(figure, subject):
            return None
        return ChangedFigure(figure.text, gone[0].page, gone[0].text, None)

    @cached_property
    def _files(self) -> dict[str, Path]:
        return dict(sorted((name, Path(x)) for name, x in page_files(self._site.pages_folder)))

    @cached_property
    def _everything(self) -> list[tuple[Line, set[str]]]:
        lines = (line for name in self._files for line in self._lines_of(name))
        return [(line, self._stems(f"{line.heading} {line.text}")) for line in lines]

    def _lines_of(self, name: str) -> list[Line]:
        if name not in self._read:
            self._read[name] = []
            with suppress(KeyError, FileError, OSError):
                page = read_page(name, self._files[name])
                lines = (
                    Line(name, context_of(page.title, passage.heading), text)
                    for passage in split_page(page)
                    for text in (passage.heading.rpartition(" > ")[2], *_sentences(passage.text))
                )
                self._read[name] = [line for line in dict.fromkeys(lines) if line.text]
        return self._read[name]

    def _stems(self, text: str) -> set[str]:
        language = self._site.config.language
        skipped = self._site.locales[language].function_words
        kept = (word for word in words(text) if word not in skipped and not word.isdigit())
        return {stem(word, language) for word in kept}


def _words_needed(figure: Value) -> int:
    """Return how many words of its subject must stand by a figure, for it not to be chance."""
    if figure.kind in ("phone", "email"):
        return 0
    if isinstance(figure.value, Quantity) and figure.value.unit is None:
        return 2
    digits = re.sub(r"\D", "", figure.text).strip("0")
    return 0 if figure.kind == "amount" and len(digits) >= _TELLING_DIGITS else 1


def _has(line: Line, figure: Value) -> bool:
    return evidence_of(line.text).supports(figure)


def _has_another(now: Line, old: Line, figure: Value) -> bool:
    """True if the line has a value of the figure's kind that its earlier version lacked."""
    return any(x.kind == figure.kind and not _has(old, x) for x in evidence_of(now.text).values)


def _later_version(old: Line, lines: Iterable[Line]) -> Line | None:
    """Return the line that is most like the old one and under the likest heading, if any is."""
    text, heading = (_DIGITS.sub("0", each) for each in (old.text, old.heading))
    scored = [
        (likeness + fuzz.ratio(heading, _DIGITS.sub("0", line.heading)), line)
        for line in lines
        if (likeness := fuzz.ratio(text, _DIGITS.sub("0", line.text), score_cutoff=_SAME_LINE))
    ]
    # Among lines that differ only in their digits, the digits tell.
    return max(scored, key=lambda x: (x[0], fuzz.ratio(old.text, x[1].text)), default=(0, None))[1]
