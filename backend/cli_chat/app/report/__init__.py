"""The report on a period: its figures, its topics and what to fix first."""

import re
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from cli_chat.app.leads import list_leads
from cli_chat.app.report.figures import Figures, Period, Step, figures_of, steps_of
from cli_chat.app.review.meaning import group_by_meaning
from cli_chat.app.review.questions import (
    Asked,
    Scope,
    Scrubber,
    by_wording,
    is_question,
    turns_of,
)
from cli_chat.app.review.queue import Reason, review_queue
from cli_chat.chat.chat import Chatbot
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import FileError
from cli_chat.core.events import Event
from cli_chat.site.answers import FOLDER, readable_answers
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.site import Site
from cli_chat.text.personal_data import without_stand_ins

VERSION = 1

_LISTED = 8
_TO_FIX = 5
_TITLE_BREAK = re.compile(r" [-–—|·] ")


@dataclass(frozen=True, slots=True)
class Topic:
    question: str
    count: int
    answered: int


@dataclass(frozen=True, slots=True)
class CitedPage:
    page: str
    count: int
    title: str
    url: str | None = None


@dataclass(frozen=True, slots=True)
class Fix:
    id: str
    question: str
    count: int
    reasons: dict[Reason, int]
    detail: str | None
    """For a stale answer, what has changed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """It holds no visitor's contact, and no id of a conversation."""

    site: str
    title: str
    period: Period
    figures: Figures
    before: Figures
    """Of the period of the same length that ends where this one starts."""
    steps: list[Step]
    topics: list[Topic]
    pages: list[CitedPage]
    to_fix: list[Fix]
    open_items: int

    def to_data(self) -> dict[str, Any]:
        """Return it as JSON has it, with the period's figures at the top level."""
        lists = ("before", "steps", "topics", "pages", "to_fix", "open_items")
        return {
            "version": VERSION,
            "site": self.site,
            "since": timestamp(self.period.since),
            "until": timestamp(self.period.until),
            **asdict(self.figures),
            **{name: getattr(self, name) for name in lists},
        }


def make_report(
    chatbot: Chatbot, since: datetime, until: datetime | None = None, *, visitors_only: bool = True
) -> Generator[Event, None, Report]:
    """Report on a period, from the summaries of its turns and of the period before."""
    chatbot = chatbot.fixed_to(site := chatbot.site)
    period = Period.between(since, until or datetime.now(UTC), zone_of(site))
    earlier, service = period.previous, chatbot.service
    name, start = site.name, earlier.since
    stored = service.history.outlines(site_name=name, since=start, visitors_only=visitors_only)
    made = list_leads(service, site_name=name, since=start, visitors_only=visitors_only)
    turns, leads = list(turns_of(stored)), [each for each in made if each.status != "withdrawn"]

    def measured(part: Period) -> tuple[list[Asked], list[Asked], Figures]:
        has = part.holds
        asked = [each for each in turns if has(each.turn.created_at)]
        questions = [each for each in asked if is_question(each.turn, site)]
        return asked, questions, figures_of(asked, questions, sum(has(x.created_at) for x in leads))

    (asked, questions, figures), (asked_before, _, before) = measured(period), measured(earlier)
    scope = Scope(period.since, visitors_only)
    queue = yield from review_queue(chatbot, scope, limit=_TO_FIX, stale_first=True)
    to_fix = [
        Fix(x.id, without_stand_ins(x.question), x.count, x.reasons, x.why if x.stale else None)
        for x in queue.items
    ]
    return Report(
        site=site.name,
        title=site.title,
        period=period,
        figures=figures,
        before=before,
        steps=steps_of(period, asked, questions, asked_before),
        topics=(yield from _topics(chatbot, questions)),
        pages=_cited_most(site, asked),
        to_fix=to_fix,
        open_items=queue.total,
    )


def zone_of(site: Site) -> tzinfo:
    """Return the time zone in which a site's owner reads days and times."""
    return ZoneInfo(site.config.timezone) if site.config.timezone else UTC


def _topics(chatbot: Chatbot, questions: Sequence[Asked]) -> Generator[Event, None, list[Topic]]:
    groups = yield from group_by_meaning(chatbot, by_wording(questions))
    groups.sort(key=lambda group: -sum(len(each.asked) for each in group))
    scrubber, topics = Scrubber(chatbot), []
    for group in groups[:_LISTED]:
        turns = [each.turn for wording in group for each in wording.asked]
        question = without_stand_ins(scrubber.question(group[0].spellings()[0]))
        topics.append(Topic(question, len(turns), sum(turn.answered for turn in turns)))
    return topics


def _cited_most(site: Site, asked: Sequence[Asked]) -> list[CitedPage]:
    counts = Counter(page for each in asked if each.turn.answered for page in each.turn.pages)
    files = dict(page_files(site.pages_folder))
    answers = {f"{FOLDER}/{each.name}": each for each in readable_answers(site.folder)}

    def described(name: str, count: int) -> CitedPage:
        if name in answers:
            question = without_stand_ins(answers[name].question)
            return CitedPage(name, count, f"Approved answer: {question}")
        with suppress(KeyError, FileError, OSError):
            page = read_page(name, Path(files[name]))
            # Many sites put their name in every title.
            parts = [x for x in _TITLE_BREAK.split(page.title) if x != site.title]
            return CitedPage(name, count, " – ".join(parts) or page.title, page.url)
        # An outside bot may name a source by an address, whose query may be the visitor's.
        return CitedPage(name := name.partition("?")[0], count, name)

    return [described(*each) for each in counts.most_common(_LISTED)]
