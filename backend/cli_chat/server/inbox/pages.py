"""The inbox's report, conversations, leads, and the pane to try the bot."""

import secrets
from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args

from starlette.responses import Response

from cli_chat.app.leads import leads_as_csv, list_leads, set_status
from cli_chat.app.owner import TRIAL_PREFIX, new_trial_id, try_message
from cli_chat.app.report import Report, make_report
from cli_chat.app.report.html import to_html
from cli_chat.app.search import TurnSearch, browse
from cli_chat.core.errors import UsageError
from cli_chat.core.text import fold
from cli_chat.history.leads.record import Lead, Status
from cli_chat.history.summary import Flag
from cli_chat.server.inbox.visit import Visit

_WEEK = 7
_LEADS_ON_A_PAGE = 25


def report(visit: Visit) -> Response:
    return visit.render("overview.html", report=_report(visit), days=visit.number("days") or _WEEK)


def report_file(visit: Visit) -> Response:
    return _download(visit, "report.html", to_html(_report(visit)), "text/html")


def _report(visit: Visit) -> Report:
    since = visit.since(_WEEK) or datetime.now(UTC)
    return visit.follow(make_report(visit.chatbot, since, visitors_only=visit.scope.visitors_only))


def conversations(visit: Visit) -> Response:
    words, scope = visit.text("q"), visit.scope
    page = browse(
        visit.chatbot.service.history,
        words,
        site_name=visit.chatbot.site.name,
        since=scope.since,
        visitors_only=scope.visitors_only,
        flag=next((each for each in get_args(Flag) if each == visit.text("show")), None),
        after=visit.text("after"),
    )
    search = TurnSearch(words) if fold(words).split() else None
    return visit.render("conversations.html", page=page, search=search)


def conversation(visit: Visit) -> Response:
    found = visit.conversation(visit.text("id"))
    leads = visit.chatbot.service.leads.of_conversation(found.summary.session_id)
    return visit.render("conversation.html", conversation=found, leads=leads)


def leads(visit: Visit) -> Response:
    found = _leads(visit, _LEADS_ON_A_PAGE + 1)
    shown = found[:_LEADS_ON_A_PAGE]
    older = shown[-1].created_at if found != shown else None
    return visit.render("leads.html", leads=shown, older=older)


def leads_file(visit: Visit) -> Response:
    # Without the byte order mark, Excel garbles accents.
    return _download(visit, "leads.csv", "\ufeff" + leads_as_csv(_leads(visit)), "text/csv")


def _leads(visit: Visit, limit: int | None = None) -> list[Lead]:
    before = None
    with suppress(ValueError, OverflowError):
        before = datetime.fromisoformat(visit.text("before")).astimezone(UTC)
    return list_leads(
        visit.chatbot.service,
        site_name=visit.chatbot.site.name,
        before=before,
        visitors_only=visit.scope.visitors_only,
        status=next((each for each in get_args(Status) if each == visit.text("status")), None),
        limit=limit,
    )


def mark_lead(visit: Visit) -> Response:
    status: Status = "done" if visit.text("mark") == "done" else "new"
    set_status(visit.chatbot.service, visit.text("id"), status, site_name=visit.chatbot.site.name)
    return visit.go_to("leads", status=visit.text("status"), before=visit.text("before"))


def trial(visit: Visit) -> Response:
    id, turns = visit.text("id"), []
    if id.startswith(TRIAL_PREFIX):
        with suppress(UsageError):
            turns = visit.conversation(id).turns
    id = id if turns else new_trial_id()
    return visit.render("try.html", id=id, turns=turns, key=secrets.token_hex(8))


def send(visit: Visit) -> Response:
    try_message(visit.chatbot, visit.text("id"), visit.text("message"), visit.text("key"))
    return visit.go_to("try", id=visit.text("id"))


def _download(visit: Visit, name: str, content: str, media_type: str) -> Response:
    site = visit.chatbot.site
    file = f"{site.name}-{datetime.now(UTC):%Y-%m-%d}-{name}".encode("ascii", "ignore").decode()
    headers = {"Content-Disposition": f'attachment; filename="{file}"'}
    return Response(content, headers=headers, media_type=media_type)


PAGES = {
    "GET": report,
    "GET report.html": report_file,
    "GET conversations": conversations,
    "GET conversation": conversation,
    "GET leads": leads,
    "GET leads.csv": leads_file,
    "POST leads": mark_lead,
    "GET try": trial,
    "POST try": send,
}
