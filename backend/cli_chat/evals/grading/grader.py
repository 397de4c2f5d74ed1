"""Hold one turn against all that an item expects of it."""

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from cli_chat.bot.base import capabilities_of
from cli_chat.bot.prompt_source import PromptSource
from cli_chat.core.events import Event
from cli_chat.core.turn import Turn
from cli_chat.evals.asking import ModelUse
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.grading.assertions import failed_assertions
from cli_chat.evals.grading.checks import Checks, check_turn
from cli_chat.evals.grading.diff import changed_figures, reply_diff
from cli_chat.evals.grading.judge import Judge, Judgement, reply_case
from cli_chat.evals.grading.site_text import SiteText
from cli_chat.evals.grading.wording import denials_for, states
from cli_chat.site.site import Site


@dataclass(frozen=True, slots=True)
class Mismatch:
    """An expected text, and the one that stands in its place."""

    kind: Literal["changed", "incorrect", "rejected", "page"]
    """A reply that nobody judged; that the judge or a person found wrong; or a page's text."""
    expected: str
    actual: str
    turn: int | None = None
    """Which turn of a scenario, counted from 1."""


@dataclass(frozen=True, slots=True)
class Grade:
    score: float = 1.0
    """From 0 to 1, for the one thing that the run's type measures."""
    reasons: list[str] = field(default_factory=list)
    """Why the item fails. With none, it passes."""
    mismatches: list[Mismatch] = field(default_factory=list)
    checks_met: bool = True
    """Whether all else that the item expects is met."""

    @property
    def is_changed(self) -> bool:
        """True if the item fails only because a reply changed, which may be right or wrong."""
        return 0 < len(self.reasons) == sum(each.kind == "changed" for each in self.mismatches)


@dataclass(frozen=True, slots=True)
class Grader:
    """Grades the turns of one try of an item, and counts what the judge took for them."""

    site_text: SiteText
    judge: Judge | None
    prompts: PromptSource
    grounded: bool = False
    use: ModelUse = field(default_factory=ModelUse)
    verdicts: list[Judgement] = field(default_factory=list)

    def grade(self, item: Item, turn: Turn, measured: str) -> Generator[Event, None, Grade]:
        """Check everything that the item expects. `measured` is the field that gives the score."""
        grades = {"checks": self._checks(item, turn), "page": self._page(item)}
        if item.intent is not None:
            grades["intent"] = grade_intent(item.intent, turn)
        if item.skills is not None:
            grades["skills"] = grade_skills(item.skills, turn)
        is_sound = not any(each.reasons for each in grades.values())
        if item.response is not None and (is_sound or measured != "response"):
            grades["response"] = yield from self._response(item, item.response, turn)
        return Grade(
            grades.get(measured, Grade(float(is_sound))).score,
            [reason for each in grades.values() for reason in each.reasons],
            [mismatch for each in grades.values() for mismatch in each.mismatches],
            not any(each.reasons for name, each in grades.items() if name != measured),
        )

    @property
    def site(self) -> Site:
        return self.site_text.site

    def _checks(self, item: Item, turn: Turn) -> Grade:
        declined_wrongly = item.answerable and not turn.answered  # that says it all
        # `page_says` needs `pages` even for a bot that never names its sources.
        cannot_cite = item.page_says and not (
            turn.sources or capabilities_of(turn.bot).reports_decisions
        )
        unsupported = partial(self.site_text.unsupported, history=item.history)
        checks = Checks(
            contains=item.contains,
            not_contains=item.not_contains,
            answerable=item.answerable,
            pages=[item.pages] if item.pages and not (declined_wrongly or cannot_cite) else [],
            unsupported=unsupported if self.grounded or item.grounded else None,
        )
        misses = check_turn(turn, checks, accept_retrieved=True)
        return Grade(
            0.0, [miss.reason for miss in misses] + failed_assertions(item.assertions, turn)
        )

    def _page(self, item: Item) -> Grade:
        if not (text := item.page_says):
            return Grade()
        for page in (each for each in item.pages if not self.site_text.says(each, text)):
            now = self.site_text.nearest(page, text)
            figures = changed_figures(reply_diff(text, now)) if now else ""
            change = f"changed: {figures}" if figures else "no longer says this"
            return Grade(0.0, [f"The page {page!r} {change}."], [Mismatch("page", text, now)])
        return Grade()

    def _response(self, item: Item, expected: str, turn: Turn) -> Generator[Event, None, Grade]:
        """Pass a reply that is the same. Judge any other, or with no judge fail it as changed."""
        reply = turn.response
        if reply == expected or states(reply, expected, denials_for(self.site, reply)):
            return Grade()
        if not self.judge:
            figures = changed_figures(reply_diff(expected, reply))
            reason = f"The reply changed: {figures}." if figures else "The reply's words changed."
            return Grade(0.0, [reason], [Mismatch("changed", expected, reply)])
        prompt = yield from self.prompts.get(self.site, "judge")
        case = reply_case(item.query, expected, reply, item.history)
        instructions = prompt.render(site_title=self.site.title)
        verdict = yield from self.judge.decide(instructions, case, self.use)
        self.verdicts.append(verdict)
        if verdict.correct:
            return Grade()
        reason = f"The judge finds it incorrect. {verdict.reason}".strip()
        return Grade(0.0, [reason], [Mismatch("incorrect", expected, reply)])


def grade_intent(expected: str, turn: Turn) -> Grade:
    if expected.casefold() == (turn.intent or "").casefold():
        return Grade()
    if turn.intent is None:
        return Grade(0.0, [f"The intent should be {expected}, and the bot reports none."])
    return Grade(0.0, [f"The intent is {turn.intent}, not {expected}."])


def grade_skills(expected: list[str], turn: Turn) -> Grade:
    """Compare the skills with the expected ones. The score is the item's own F1."""
    wanted, chosen = ({name.casefold(): name for name in each} for each in (expected, turn.skills))
    reasons = [f"The skill {wanted[key]} is missing." for key in wanted if key not in chosen]
    reasons += [f"The skill {chosen[key]} is not expected." for key in chosen if key not in wanted]
    return Grade(1 - len(reasons) / (len(wanted) + len(chosen) or 1), reasons)
