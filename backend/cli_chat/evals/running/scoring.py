"""Holding a Turn against what its item expects."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from cli_chat.core.text import mentions
from cli_chat.core.turn import Turn
from cli_chat.evals.datasets.items import Item

SIMILAR_ENOUGH = 0.70


@dataclass(frozen=True, slots=True)
class Grade:
    score: float
    reasons: list[str] = field(default_factory=list)
    """Why the item fails. With none, it passes."""


def grade_intent(expected: str, turn: Turn) -> Grade:
    if expected.casefold() == (turn.intent or "").casefold():
        return Grade(1.0)
    return Grade(0.0, [f"The intent is {turn.intent}, not {expected}."])


def grade_skills(expected: list[str], turn: Turn) -> Grade:
    """The score is the item's own F1."""
    wanted, chosen = ({name.casefold(): name for name in each} for each in (expected, turn.skills))
    reasons = [f"The skill {wanted[key]} is missing." for key in wanted if key not in chosen]
    reasons += [f"The skill {chosen[key]} is not expected." for key in chosen if key not in wanted]
    return Grade(1 - len(reasons) / (len(wanted) + len(chosen) or 1), reasons)


def grade_wording(expected: str, turn: Turn, language: str) -> Grade:
    from cli_chat.evals.running.similarity import missing_details, similarity

    if missing := missing_details(expected, turn.response):
        return Grade(0.0, [f"The answer lacks {', '.join(missing)} from the expected one."])
    score = similarity(expected, turn.response, language)
    if score < SIMILAR_ENOUGH:
        return Grade(score, [f"The answer holds only {score:.0%} of the expected words."])
    return Grade(score)


def missed_checks(item: Item, turn: Turn) -> Iterator[str]:
    for text in item.contains:
        if not mentions(turn.response, text):
            yield f"The answer lacks {text!r}."
    for text in item.not_contains:
        if mentions(turn.response, text):
            yield f"The answer holds {text!r}, and should not."
    if item.answerable is True and not turn.answered:
        yield f"The bot should answer, and did not ({turn.unanswered_reason})."
    if item.answerable is False and turn.answered:
        yield "The bot should report that it has no answer, and did not."
    if item.pages and (turn.answered or not item.answerable):
        yield from _missed_pages(item.pages, turn)


def _missed_pages(pages: list[str], turn: Turn) -> Iterator[str]:
    """One of them is enough. An answer that cites nothing rests on all that was retrieved."""
    used = [each for each in turn.sources if each.cited] or (turn.sources if turn.answered else [])
    if not any(source.is_from(page) for source in used for page in pages):
        actual = ", ".join(dict.fromkeys(source.page for source in used))
        found = f"it rests on {actual}" if actual else "the bot reports no source for it"
        yield f"The answer should rest on {' or '.join(pages)}, but {found}."
