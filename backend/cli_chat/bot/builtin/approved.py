"""Find the approved answer whose question a message asks, in whatever words."""

import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from cli_chat.bot.builtin.language import Language
from cli_chat.core.errors import FileError, ModelError
from cli_chat.core.events import Event, Notice
from cli_chat.core.files import digest, replacing
from cli_chat.core.text import fold
from cli_chat.core.turn import Source
from cli_chat.knowledge.arrays import read_array
from cli_chat.knowledge.embeddings import Embedder, Vectors
from cli_chat.knowledge.ranking import nearest_spelling
from cli_chat.knowledge.terms import stem, words
from cli_chat.knowledge.vectors import matrix_of, similarities
from cli_chat.site.answers import FOLDER, ApprovedAnswer, answer_files, read_answer
from cli_chat.site.site import Site

# Similarities, chosen on benchmarks/quality/approved-pairs.txt.
_SAME_QUESTION = 0.6
_SAME_BUT_FOR_A_WORD = 0.81
"""Two questions that differ in one word are always near, so more is asked of them."""
_SYNONYMS = 0.72
_SAME_IN_FEWER_WORDS = 0.75
_PAGE_LEAD = 0.1
"""A passage that is this much nearer to the message than to the question tells them apart."""
_CANDIDATES = 3
_MAX_CHARACTERS = 1_000
_KINDS = ("asks_why", "asks_price")
_LONG_WORD = re.compile(r"\b[^\W\d]{5,40}\b")
_INNER_WORD = re.compile(r"(?<=[\w,] )\w[\w+#]+")


@dataclass(frozen=True, slots=True)
class ApprovedMatch:
    approved: ApprovedAnswer
    path: Path
    similarity: float

    @property
    def source(self) -> Source:
        page, approved = f"{FOLDER}/{self.approved.name}", self.approved
        score = round(self.similarity, 4)
        return Source(
            page, None, "Approved answer", approved.answer, score, heading=approved.question
        )


def find_approved(
    site: Site, message: str, language: Language, embedder: Embedder | None, cache_folder: Path
) -> Generator[Event, None, ApprovedMatch | None]:
    wordings: dict[str, tuple[ApprovedAnswer, Path]] = {}
    for name, path in answer_files(site.folder).items():
        try:
            approved = read_answer(name, path)
        except FileError as error:
            yield Notice(f"An approved answer is skipped. {error}")
        else:
            wordings |= dict.fromkeys([approved.question, *approved.also], (approved, path))
    asked = words(message)
    if same := next((each for each in wordings if words(each) == asked), None):
        return ApprovedMatch(*wordings[same], 1.0)
    if not wordings or language.pleasantry(message):
        return None

    with suppress(ModelError):  # the search that follows reports it
        candidates = _nearest(message, list(wordings), embedder, cache_folder)
        scored = [
            (question_similarity(each, message, language, embedder), each) for each in candidates
        ]
        score, question = max(scored)
        approved, path = wordings[question]
        rivals = (
            question_similarity(each, message, language, embedder) for each in approved.not_for
        )
        if score and all(rival < score for rival in rivals):
            return ApprovedMatch(approved, path, score)
    return None


def question_similarity(
    question: str, message: str, language: Language, embedder: Embedder | None
) -> float:
    """From 0 to 1; 0 unless both ask the same thing."""
    message = _without_slips(message, question, embedder)
    approved, asked = (
        {stem(word, language.code): word for word in language.content_words(text)}
        for text in (question, message)
    )
    dropped = [approved[each] for each in approved if each not in asked]
    added = [asked[each] for each in asked if each not in approved]
    if not asked or _differ_in_a_detail(question, message, dropped, added, language):
        return 0.0
    if embedder is None:
        return float(not dropped and not added)

    similarity = partial(_similarity, embedder)
    whole = similarity(question, message)
    swaps_one_word = (
        len(dropped) == len(added) == 1 and len(set(words(question)) ^ set(words(message))) <= 3
    )
    if swaps_one_word and whole < _SAME_BUT_FOR_A_WORD and similarity(*dropped, *added) < _SYNONYMS:
        return 0.0
    if dropped and not added and whole < _SAME_IN_FEWER_WORDS:
        return 0.0
    score = (whole + similarity(" ".join(approved.values()), " ".join(asked.values()))) / 2
    return min(score, 1.0) if score >= _SAME_QUESTION else 0.0


def is_asked_of_a_page(
    match: ApprovedMatch, message: str, passage: str, embedder: Embedder | None
) -> bool:
    """Whether the message's own words are the passage's: "in the city", against "abroad"."""
    question = match.approved.question
    own = set(words(message)) - set(words(question))
    if (
        embedder is None
        or match.similarity >= _SAME_BUT_FOR_A_WORD
        or not own & set(words(passage))
    ):
        return False
    with suppress(ModelError):
        to_message, to_question = (
            _similarity(embedder, passage, each) for each in (message, question)
        )
        return to_message - to_question >= _PAGE_LEAD
    return False


def _similarity(embedder: Embedder, one: str, other: str) -> float:
    return float(similarities(matrix_of(embedder, [one]), embedder.embed([other])[0])[0])


def _without_slips(message: str, question: str, embedder: Embedder | None) -> str:
    known = {word: word for word in words(question)}

    def spelling(match: re.Match[str]) -> str:
        if fold(match[0]) in known or (embedder and embedder.has_word(match[0])):
            return match[0]
        return nearest_spelling(fold(match[0]), known) or match[0]

    return _LONG_WORD.sub(spelling, message[:_MAX_CHARACTERS])


def _differ_in_a_detail(
    question: str, message: str, dropped: list[str], added: list[str], language: Language
) -> bool:
    """Embeddings hardly tell figures, days, names or a negation apart."""
    locale = language.locale
    negations = locale.word_set("negation")
    if negations.isdisjoint(words(question)) != negations.isdisjoint(words(message)):
        return True
    if any(language.finds(kind, message) > language.finds(kind, question) for kind in _KINDS):
        return True
    dates = {stem(word, language.code) for word in locale.word_set("dates")}
    if any(word.isdigit() or stem(word, language.code) in dates for word in dropped + added):
        return True
    capitalised = " ".join(word for word in _INNER_WORD.findall(question) if not word.islower())
    return not locale.capitalises_nouns and not set(words(capitalised)).isdisjoint(dropped)


def _nearest(
    message: str, questions: list[str], embedder: Embedder | None, cache_folder: Path
) -> list[str]:
    if embedder is None or len(questions) <= _CANDIDATES:
        return questions
    scores = similarities(_matrix(questions, embedder, cache_folder), embedder.embed([message])[0])
    return [questions[place] for place in np.argsort(-scores, kind="stable")[:_CANDIDATES]]


def _matrix(questions: list[str], embedder: Embedder, cache_folder: Path) -> Vectors:
    """Cached, so that a turn does not embed every question."""
    path = cache_folder / f"answers-{digest(repr([embedder.name, questions]))}.npz"
    with suppress(Exception):  # missing or damaged: the zip has checksums
        return read_array(path, "matrix")
    matrix = matrix_of(embedder, questions)
    with suppress(OSError):
        for outdated in cache_folder.glob("answers-*.npz"):
            outdated.unlink()
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, matrix=matrix)
    return matrix
