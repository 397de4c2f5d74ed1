"""Put a report's figures into words, the same for the terminal and the page."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from cli_chat.app.report import Fix, Report
from cli_chat.app.report.figures import Period
from cli_chat.app.review.queue import LABELS
from cli_chat.core.text import count

Tone = Literal["good", "bad", "plain"]

UNKNOWN = "–"


@dataclass(frozen=True, slots=True)
class Measure:
    """One figure beside that of the period before."""

    label: str
    now: str
    before: str
    change: str
    """Such as `+12%`. It is empty where there is nothing to compare."""
    tone: Tone


def measures(report: Report) -> list[Measure]:
    def measure(label: str, name: str, written: Callable[[float], str], better: int) -> Measure:
        now, before = getattr(report.figures, name), getattr(report.before, name)
        texts = [UNKNOWN if each is None else written(each) for each in (now, before)]
        if None in (now, before) or not report.before.turns or texts[0] == texts[1]:
            return Measure(label, texts[0], texts[1], "", "plain")
        gain = (now - before) * better
        tone: Tone = "good" if gain > 0 else "bad" if gain < 0 else "plain"
        return Measure(label, texts[0], texts[1], _change(now, before, written), tone)

    return [
        measure("Conversations", "conversations", _whole, 1),
        measure("Questions answered", "share_answered", _percent, 1),
        measure("Leads", "leads", _whole, 1),
        measure("Thumbs up", "rated_up", _whole, 1),
        measure("Thumbs down", "rated_down", _whole, -1),
        measure("Claims stopped", "stopped", _whole, 0),
        measure("Failures", "failed", _whole, -1),
        measure("Time to answer", "median_ms", _duration, -1),
        measure("Model cost", "cost", _dollars, 0),
    ]


def headline(report: Report) -> str:
    figures = report.figures
    if not figures.turns:
        return "Nobody wrote to the assistant in this period."
    sentence = f"The assistant had {count(figures.conversations, 'conversation')}"
    if figures.questions:
        questions = count(figures.questions, "question")
        sentence += f" and answered {figures.questions_answered:,} of {questions}"
    leads = f" Visitors left {count(figures.leads, 'lead')}." if figures.leads else ""
    return f"{sentence}.{leads}"


def period_text(period: Period) -> str:
    """Return a period as `24 Dec – 31 Dec 2026`, with times if it is short."""
    since, last = period.since, period.until - timedelta(microseconds=1)
    if period.unit == "hour":
        return f"{day_text(since)}, {since:%H:%M} – {day_text(period.until)}, {period.until:%H:%M}"
    year = f" {since.year}" * (since.year != last.year)
    return f"{day_text(since)}{year} – {day_text(last)} {last.year}"


def day_text(moment: datetime) -> str:
    return f"{moment.day} {moment:%b}"


def reasons_text(fix: Fix) -> str:
    """Return why an item needs a person, as `Not answered 12 times, thumbs down once`."""
    times = {1: "once", 2: "twice"}
    parts = (f"{LABELS[each]} {times.get(n, f'{n:,} times')}" for each, n in fix.reasons.items())
    return fix.detail or ", ".join(parts).capitalize()


def _change(now: float, before: float, written: Callable[[float], str]) -> str:
    """Return the difference. A percentage of a small count would only mislead."""
    if written is _percent:
        points = round(now * 100) - round(before * 100)
        return f"{points:+} point{'s' * (abs(points) != 1)}"
    if written is _whole and (before < 20 or abs(now - before) * 100 < before):
        return f"{now - before:+,}"
    return f"{now / before - 1:+,.0%}" if before else ""


def _whole(number: float) -> str:
    return f"{number:,}"


def _percent(share: float) -> str:
    return f"{share:.0%}"


def _duration(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.{1 if milliseconds >= 1000 else 2}f} s"


def _dollars(amount: float) -> str:
    return f"${amount:,.{4 if 0 < amount < 0.01 else 2}f}"
