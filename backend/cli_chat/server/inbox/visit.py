"""One request of a logged-in owner: what it asks for, and the ways to reply."""

import re
from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TypeVar
from urllib.parse import urlencode

from starlette.datastructures import MultiDict
from starlette.responses import RedirectResponse, Response

from cli_chat.app.report import zone_of
from cli_chat.app.review.questions import Scope
from cli_chat.chat.chat import Chatbot
from cli_chat.core.errors import UsageError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.history.summary import Outline
from cli_chat.server.inbox.rendering import render

T = TypeVar("T")

_MAX_DAYS = 3_650
_DONE = {
    "kept": "The answer is saved, and so is its test. Visitors get it from now on.",
    "dismissed": "Dismissed for good. You can bring it back under Dismissed.",
    "confirmed": "The answer stays as it is.",
    "restored": "It is back in the queue.",
    "removed": "The answer is removed, and so is its test.",
}


@dataclass(slots=True)
class Visit:
    chatbot: Chatbot
    page: str
    values: MultiDict
    """From the address, and then from the form."""
    form_token: str
    notices: list[str] = field(default_factory=list)

    def text(self, name: str) -> str:
        return str(self.values.get(name, "")).replace("\r\n", "\n").strip()

    def lines(self, name: str) -> list[str]:
        lines = (line.strip() for each in self.values.getlist(name) for line in each.split("\n"))
        return list(filter(None, lines))

    def number(self, name: str, default: int = 0) -> int:
        return int(text) if re.fullmatch("[0-9]{1,6}", text := self.text(name)) else default

    def since(self, default_days: int = 0) -> datetime | None:
        days = min(self.number("days") or default_days, _MAX_DAYS)
        return datetime.now(UTC) - timedelta(days) if days else None

    @property
    def scope(self) -> Scope:
        return Scope(self.since(), visitors_only=not self.text("tests"))

    def conversation(self, session_id: str) -> Outline:
        """Return a conversation of this site. That of another site does not exist here."""
        history = self.chatbot.service.history
        summary = history.summary(session_id) if session_id else None
        if summary is None or summary.site_name != self.chatbot.site.name:
            raise UsageError("There is no such conversation. It may have been erased.")
        return Outline(summary, history.turn_summaries(session_id))

    def follow(self, work: Generator[Event, None, T]) -> T:
        """Run some work to its end, and keep its notices for the page."""
        try:
            while True:
                if isinstance(event := next(work), Notice):
                    self.notices.append(self.explained(event.text))
        except StopIteration as end:
            result: T = end.value
            return result

    def explained(self, problem: str | Exception) -> str:
        """Return a problem without any key, or the workspace's place on the server."""
        settings = self.chatbot.service.settings
        text = problem if isinstance(problem, str) else describe(problem)
        return settings.redact(text).replace(f"{settings.workspace.root}/", "")

    def url(self, page: str, /, **values: object) -> str:
        """Return a relative address. It keeps the choice to include test conversations."""
        values = {"tests": self.text("tests"), **values}
        query = urlencode({name: value for name, value in values.items() if value})
        return f"./{page}?{query}" if query else f"./{page}"

    def when(self, stamp: str) -> str:
        """Return a timestamp in the site's time zone, as `24 Dec, 17:05`."""
        zone = zone_of(self.chatbot.site)
        moment = datetime.fromisoformat(stamp).astimezone(zone)
        year = f" {moment.year}" * (moment.year != datetime.now(zone).year)
        return f"{moment.day} {moment:%b}{year}, {moment:%H:%M}"

    def render(self, template: str, status: int = 200, **values: object) -> Response:
        shared = {"visit": self, "url": self.url, "site": self.chatbot.site, "problem": None}
        return render(template, status, **shared | values, done=_DONE.get(self.text("done")))

    def refuse(self, problem: str | Exception, status: int) -> Response:
        return self.render("refused.html", status, problem=self.explained(problem))

    def go_to(self, page: str, **values: object) -> Response:
        return RedirectResponse(self.url(page, **values), 303)
