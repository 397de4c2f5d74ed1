"""Cut a passage down to the sentence or row that answers, and put the wanted value in bold."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from cli_chat.bot.builtin.language import Language
from cli_chat.core.errors import ModelError
from cli_chat.knowledge.answer_types import find_answers
from cli_chat.knowledge.blocks import ITEM_MARK
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.knowledge.passages import row_name
from cli_chat.knowledge.terms import keywords, stem
from cli_chat.text.links import MARKDOWN_LINK
from cli_chat.text.markdown import plain_text
from cli_chat.text.sentences import sentence_ends

CODE = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]*`", re.DOTALL)

# The weights are relative to 1 for the cosine of a sentence and the question.
_WORD_WEIGHT, _VALUE_WEIGHT = 0.15, 0.3
_MAX_BOLD_VALUES = 4
_LINE_CHARACTERS = 25
"""A shorter piece counts as this long, so that an excerpt is no column of scraps."""
_LONG_SENTENCE = 80
"""A piece that overshoots the limit by more than this is cut."""
_MARKED = re.compile(
    rf"{CODE.pattern}|\*\*[^*]{{1,800}}\*\*|<?https?://\S+|(?m:^ *\d{{1,3}}[.)] )", re.DOTALL
)
# A long line that stops in the middle of a sentence was only wrapped.
_LINE_END = re.compile(r"(?<![^\n]{60}[\w,])\n+|\n(?=\s|[-*+>]|\d+[.)])\n*")
_PERIOD = re.compile(r"(?:[.,][-–])?(?: ?/ ?| (?:an?|per|par|pro|por|al) )[^\W\d]+")


@dataclass(frozen=True, slots=True)
class _Piece:
    """A sentence, a line, a row or a block of code."""

    start: int
    end: int
    length: int
    words: int
    """How many of the question's words it has."""
    has_value: bool
    is_bullet: bool
    """True for a table's row, or an item of a list without numbers."""


class Excerpter:
    """Makes excerpts for one question."""

    def __init__(
        self, question: str, answer_type: str | None, language: Language, embedder: Embedder | None
    ) -> None:
        self._question, self._answer_type = question, answer_type
        self._language, self._embedder = language, embedder
        self._asked = self._stems(question)

    def excerpt(self, markdown: str, heading: str, limit: int, *, may_cut: bool = False) -> str:
        """Return the best piece of a passage, with its neighbours up to `limit` characters.

        With `may_cut`, the end of a very long sentence is left out.
        """
        spans = [each for each in pairwise(_cuts(markdown)) if markdown[slice(*each)].strip()]
        texts = [plain_text(markdown[start:end].strip()) for start, end in spans]
        asked = self._asked - self._stems(heading)
        pieces = [
            _Piece(
                *span,
                length=max(len(text), _LINE_CHARACTERS),
                words=len(asked & self._stems(text)),
                has_value=bool(self._answer_type and find_answers(self._answer_type, text)),
                is_bullet=markdown[slice(*span)].lstrip().startswith(("- ", "* ", "+ ")),
            )
            for span, text in zip(spans, texts, strict=True)
        ]
        first, last = _window(pieces, self._scores(pieces, texts), limit)
        text = markdown[pieces[first].start : pieces[last].end].strip()
        is_cut = first < last and bool(ITEM_MARK.match(markdown, pieces[last].end))
        if may_cut and pieces[first].length > limit + _LONG_SENTENCE:
            end = _without_markup(text).rfind(" ", 0, limit + _LONG_SENTENCE)
            text, is_cut = (text[:end], True) if end > limit / 2 else (text, is_cut)
        return self._with_bold_values(text) + (" …" if is_cut else "")

    def _scores(self, pieces: list[_Piece], texts: list[str]) -> list[float]:
        cosines = [0.0] * len(pieces)
        if self._embedder and len(pieces) > 1:
            with suppress(ModelError):  # the search has reported it
                vectors = self._embedder.embed([self._question, *texts])
                cosines = (vectors[1:] * vectors[0]).sum(axis=1).tolist()
        return [
            cosine + _WORD_WEIGHT * piece.words + _VALUE_WEIGHT * piece.has_value
            for cosine, piece in zip(cosines, pieces, strict=True)
        ]

    def _with_bold_values(self, text: str) -> str:
        """Embolden the wanted values. In a row, only those of the cells that fit best."""
        answer_type = self._answer_type
        if not answer_type or answer_type == "address":  # a postcode is only a part of one
            return text
        hidden = _without_markup(text)
        spans = find_answers(answer_type, hidden)
        links = (each for each in MARKDOWN_LINK.finditer(text) if "**" not in text)
        spans += [each.span() for each in links if find_answers(answer_type, each["label"])]
        spans.sort()
        if row_name(text):
            fits = [len(self._asked & self._stems(_cell_at(text, start))) for start, _ in spans]
            spans = [span for span, fit in zip(spans, fits, strict=True) if fit == max(fits)]
        merged: list[list[int]] = []
        for start, end in spans:
            period = _PERIOD.match(hidden, end) if answer_type == "price" else None
            end = period.end() if period else end
            if merged and hidden[merged[-1][1] : start].strip(" -–") in ("", "to"):
                merged[-1][1] = max(end, merged[-1][1])  # a range is one value
            else:
                merged.append([start, end])
        for start, end in reversed(merged if len(merged) <= _MAX_BOLD_VALUES else []):
            if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                text = f"{text[:start]}**{text[start:end]}**{text[end:]}"
        return text

    def _stems(self, text: str) -> set[str]:
        language = self._language
        return {
            stem(word, language.code) for word in keywords(text, language.locale.function_words)
        }


def _window(pieces: list[_Piece], scores: list[float], limit: int) -> tuple[int, int]:
    """Return the first and the last piece to show: the best, widened towards better neighbours."""
    first = last = scores.index(max(scores))
    best, length = pieces[first], pieces[first].length

    def fits(place: int) -> bool:
        piece = pieces[place]
        both_answer = piece.has_value and best.has_value
        if piece.words < best.words and (both_answer or (piece.is_bullet and best.is_bullet)):
            return False  # it is about another thing, such as another plan
        # Half a week's opening hours would mislead, so equal answers get more room.
        return length + piece.length <= limit * (2 if both_answer else 1)

    while near := [
        each for each in (last + 1, first - 1) if 0 <= each < len(pieces) and fits(each)
    ]:
        place = max(near, key=scores.__getitem__)
        first, last, length = min(first, place), max(last, place), length + pieces[place].length
    return first, last


def _cuts(markdown: str) -> list[int]:
    """Return where pieces begin and end. None is inside markup, a row, or after an introduction."""
    hidden = _without_markup(markdown)
    line_ends = (match for match in _LINE_END.finditer(markdown) if hidden[match.start()] == "\n")
    line_starts = [0, *(match.end() for match in line_ends), len(hidden)]
    cuts = set(line_starts)
    for start, end in pairwise(line_starts):
        if not row_name(markdown[start:end]):
            cuts.update(start + each for each in sentence_ends(hidden[start:end]))
    inner = (each for each in cuts if not markdown[:each].rstrip("* \n").endswith((":", "?")))
    return sorted({0, *inner, len(markdown)})


def _without_markup(markdown: str) -> str:
    """Cover links, code, bold text and the numbers of a list with a filler of the same length."""
    for pattern in (MARKDOWN_LINK, _MARKED):
        markdown = pattern.sub(lambda match: "\0" * len(match[0]), markdown)
    return markdown


def _cell_at(row: str, place: int) -> str:
    return re.split(r"; | — |\n", row[:place])[-1] + re.split(r"; | — |\n", row[place:])[0]
