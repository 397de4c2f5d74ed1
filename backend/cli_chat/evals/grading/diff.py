"""A word diff of two replies as a reader sees them, in which figures stand out."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal

from cli_chat.core.text import shorten, some_of
from cli_chat.evals.grading.wording import normal_form, without_citations
from cli_chat.text.links import MARKDOWN_LINK, find_links
from cli_chat.text.markdown import plain_text
from cli_chat.text.values import find_values

Change = Literal["same", "removed", "added"]

# Matching takes quadratic time, and texts that differ at such length are better read whole.
_MAX_WORDS_MATCHED = 2_000
_CONTEXT_WORDS = 8
_CHANGED_WORDS = 40
_FIGURES_NAMED = 4
_BRACKETS = {"same": ("", ""), "removed": ("[-", "-]"), "added": ("{+", "+}")}


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    after: str
    """The punctuation and the space that follow it."""
    is_figure: bool = False
    """It is an amount, a quantity, a time, a date, a contact or a link."""
    change: Change = "same"
    key: Hashable = None
    """Equal for words that count as the same."""


def reply_diff(expected: str, actual: str) -> list[Word]:
    """Return the words of both texts in reading order, each marked as same, removed or added."""
    texts = [without_citations(text) for text in (expected, actual)]
    if len({frozenset(link.value for link in find_links(text)) for text in texts}) > 1:
        texts = [MARKDOWN_LINK.sub(r"\1 \2", text) for text in texts]  # so that the addresses show
    old, new = (_words(plain_text(text) or text) for text in texts)
    if max(len(old), len(new)) > _MAX_WORDS_MATCHED:
        return [*_marked(old, "removed"), *_marked(new, "added")]
    keys = [word.key for word in old], [word.key for word in new]
    diff = []
    for tag, a, b, c, d in SequenceMatcher(None, *keys, autojunk=False).get_opcodes():
        changed = [*_marked(old[a:b], "removed"), *_marked(new[c:d], "added")]
        diff += new[c:d] if tag == "equal" else changed
    return diff


def changed_figures(diff: Sequence[Word]) -> str:
    """Name the figures that only one text has, as in `$49 is now $59`. Empty if there are none."""
    old, new = (
        {
            word.key: shorten(word.text, 60)
            for word in diff
            if word.is_figure and word.change != other
        }
        for other in ("added", "removed")
    )
    gone = [text for key, text in old.items() if key not in new]
    added = [text for key, text in new.items() if key not in old]
    was, now = (some_of(texts, _FIGURES_NAMED) for texts in (gone, added))
    verb = "is" if len(gone or added) == 1 else "are"
    if gone and added:
        return f"{was} {verb} now {now}"
    return f"{was} {verb} gone" if gone else f"{now} {verb} new" if added else ""


def abridged(diff: Sequence[Word]) -> list[Word]:
    """Return the diff with the middle of each long stretch left out."""
    words: list[Word] = []
    for change, group in groupby(diff, lambda word: word.change):
        run, kept = list(group), _CONTEXT_WORDS if change == "same" else _CHANGED_WORDS // 2
        if len(run) > 2 * kept + 1:
            run[kept:-kept] = [Word("…", " ", change=change)]
        words += run
    return words


def bracketed(diff: Sequence[Word]) -> Iterator[Word]:
    """Yield the words in git's notation, `[-old-] {+new+}`. A figure has brackets of its own."""
    for (change, _), group in groupby(diff, lambda word: (word.change, word.is_figure)):
        run, (opening, closing) = list(group), _BRACKETS[change]
        run[0] = replace(run[0], text=opening + run[0].text)
        run[-1] = replace(run[-1], text=run[-1].text + closing)
        yield from run


def as_text(diff: Sequence[Word]) -> str:
    """Return the diff as one line, in git's notation."""
    return " ".join("".join(word.text + word.after for word in bracketed(diff)).split())


def _marked(words: Sequence[Word], change: Change) -> list[Word]:
    return [replace(word, change=change) for word in words]


def _words(text: str) -> list[Word]:
    """Split a text at its spaces and around its values. Punctuation goes with the word before."""
    words: list[Word] = []
    place = 0
    for value in [*find_values(text := f"{text} "), None]:
        for piece in re.findall(r"\S+|\s+", text[place : value.start if value else None]):
            if key := normal_form(piece):
                word = piece.rstrip(".,;:!?") or piece
                words.append(Word(word, piece[len(word) :], key=key))
            elif words:
                words[-1] = replace(words[-1], after=words[-1].after + piece)
        if value:
            words.append(Word(value.text, "", is_figure=True, key=value.value))
            place = value.end
    return words
