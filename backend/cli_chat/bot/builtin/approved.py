"""Tell whether a message asks the question of an approved answer.

In any other case the answer is only a passage, which the search ranks above the pages.
"""

import re
from contextlib import suppress
from functools import lru_cache

from msgspec import Struct

from cli_chat.bot.builtin.language import Language
from cli_chat.core.errors import ModelError
from cli_chat.core.turn import Source
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.knowledge.terms import stem, words
from cli_chat.knowledge.vectors import similarity
from cli_chat.site.answers import FOLDER, TITLE, ApprovedAnswer

# Both were chosen on benchmarks/quality/approved-pairs.txt.
_REWORDING = 0.6
_SYNONYMS = 0.72

_MAX_CHARACTERS = 1_000
_KINDS = ("asks_why", "asks_price")
_INNER_WORD = re.compile(r"(?<=[\w,] )\w[\w+#]+")


class ApprovedMatch(Struct, frozen=True):
    approved: ApprovedAnswer
    file_digest: str
    similarity: float = 1.0
    is_reworded: bool = False
    """True if only a model of meaning says that the message asks this question."""

    @property
    def file(self) -> str:
        return f"{FOLDER}/{self.approved.name}.md"

    @property
    def source(self) -> Source:
        return Source(
            self.file.removesuffix(".md"),
            title=TITLE,
            heading=self.approved.question,
            text=self.approved.answer,
            score=round(self.similarity, 4),
            approved=True,
        )


def is_among(message: str, questions: list[str], language: Language) -> bool:
    """True if the message is one of the questions, apart from case, endings, signs and padding."""
    return len(message) <= _MAX_CHARACTERS and any(
        _wording(each, language) == _wording(message, language) for each in questions
    )


def rewording_score(
    approved: ApprovedAnswer, message: str, language: Language, embedder: Embedder | None
) -> float:
    """Return how surely the message asks the answer's question in other words, or 0 if not."""

    def best(questions: list[str]) -> float:
        scores = (question_similarity(each, message, language, embedder) for each in questions)
        return max(scores, default=0.0)

    with suppress(ModelError):  # the search has reported it
        if (score := best([approved.question, *approved.also])) > best(approved.not_for):
            return score
    return 0.0


def question_similarity(
    question: str, message: str, language: Language, embedder: Embedder | None
) -> float:
    """Return a similarity up to 1 if both ask the same thing, and otherwise 0."""
    corrected = _without_swapped_letters(message[:_MAX_CHARACTERS], question)
    approved, asked = (
        {stem(word, language.code): word for word in language.content_words(text)}
        for text in (question, corrected)
    )
    dropped = [approved[each] for each in approved if each not in asked]
    added = [asked[each] for each in asked if each not in approved]
    if not asked or _differ_in_a_detail(question, message, dropped, added, language):
        return 0.0
    if not dropped and not added:
        # It may leave small words out, but not change them: "before" is not "after".
        remaining = iter(_wording(question, language))
        return float(all(word in remaining for word in _wording(corrected, language)))
    # A word more or fewer makes a narrower or a wider question: Northern Ireland is not Ireland.
    if embedder is None or not (dropped and added):
        return 0.0
    # Two questions that differ in one word are always near, so the words must be too.
    if len(dropped) == len(added) == 1 and similarity(embedder, *dropped, *added) < _SYNONYMS:
        return 0.0
    whole = similarity(embedder, question, message)
    by_words = similarity(embedder, " ".join(approved.values()), " ".join(asked.values()))
    return min(score, 1.0) if (score := (whole + by_words) / 2) >= _REWORDING else 0.0


def _wording(text: str, language: Language) -> tuple[str, ...]:
    """Return the stems of all the words but the padding, in order."""
    return _stems(text, language.code, language.locale.words.get("padding", ""))


@lru_cache(maxsize=4_096)
def _stems(text: str, language: str, padding: str) -> tuple[str, ...]:
    skipped = set(words(padding))
    kept = [word for word in words(text) if word not in skipped] or words(text)
    return tuple(stem(word, language) for word in kept)


def _without_swapped_letters(message: str, question: str) -> str:
    """Read `invioce` as the question's `invoice`. Other typos may be words: Iceland, Ireland."""
    swaps = {
        word[:at] + word[at + 1] + word[at] + word[at + 2 :]: word
        for word in words(question)
        for at in range(1, len(word) - 1)
        if len(word) > 5 and word.isalpha()
    }
    return " ".join(swaps.get(word, word) for word in words(message))


def _differ_in_a_detail(
    question: str, message: str, dropped: list[str], added: list[str], language: Language
) -> bool:
    """True if they differ in a figure, a day, a name or a negation, which embeddings hardly see."""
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
