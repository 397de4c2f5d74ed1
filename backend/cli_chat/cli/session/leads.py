"""cli-session leads."""

from collections.abc import Sequence
from typing import Any

import click

from cli_chat.app.conversations import Filters
from cli_chat.app.leads import find_lead, leads_as_csv, list_leads, resend, set_status, tidy_leads
from cli_chat.chat.service import Service
from cli_chat.cli import options
from cli_chat.cli.output import say, show, show_json, show_table, warn
from cli_chat.cli.session.selection import DamageReport, filter_options, open_store
from cli_chat.core.clock import to_the_minute
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count, shorten
from cli_chat.history.leads.record import Lead

_REQUEST_WIDTH = 50
_HEADER = ("WHEN (UTC)", "ID", "SITE", "STATUS", "DELIVERY", "CONTACT", "REQUEST")


@click.command()
@filter_options
@click.option("--visitors", is_flag=True, help="Leave out those of test conversations.")
@click.option("--done", metavar="ID", help="Mark a lead as dealt with. The id's start will do.")
@click.option("--resend", "unsent", metavar="ID", help="Have the server try a delivery again.")
@click.option("--erase", metavar="ID", help="Erase a lead. Its conversation stays.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe in a spreadsheet.")
@options.environment
@options.as_json
def leads(
    visitors: bool,
    done: str | None,
    unsent: str | None,
    erase: str | None,
    as_csv: bool,
    environment: str | None,
    as_json: bool,
    **filters: Any,
) -> int | None:
    """List the visitors who asked for a booking or a reply, newest first."""
    if as_csv and as_json:
        raise UsageError("--csv and --json each choose a format. Give only one.")
    if (changes := 3 - (done, unsent, erase).count(None)) > 1:
        raise UsageError("--done, --resend and --erase each change a lead. Give only one.")
    damage, wanted = DamageReport(), Filters(**filters)
    with open_store(environment) as service:
        if changes:
            found = [_change(service, done, unsent, erase)]
        else:
            found = list_leads(
                service,
                site_name=wanted.site_name,
                since=wanted.since,
                before=wanted.older_than,
                visitors_only=visitors,
                on_damaged=damage.add,
            )
    if as_json:
        show_json([lead.row() for lead in found])
    elif as_csv:
        show(leads_as_csv(found), end="")
    elif not found:
        say("There is no lead.", dim=True)
    elif not changes:
        show_table([_HEADER, *map(_row, found)])
        _warn_of_undelivered(found)
    return damage.exit_code


def _change(service: Service, done: str | None, unsent: str | None, erase: str | None) -> Lead:
    if done is not None:
        lead, outcome = set_status(service, done, "done"), "is done"
    elif unsent is not None:
        lead, outcome = resend(service, unsent), "will be sent again by cli-site serve"
    else:
        lead, outcome = find_lead(service, erase or ""), "is erased"
        service.leads.erase([lead])
        tidy_leads(service)
    say(f"{lead.id} {outcome}.")
    return lead


def _row(lead: Lead) -> tuple[str, ...]:
    delivery = {True: "delivered", False: "undelivered", None: "-"}[lead.delivered]
    return (
        to_the_minute(lead.created_at),
        lead.id[: len(lead.kind) + 9],
        lead.site_name,
        lead.status,
        "test" if lead.source == "command" else delivery,
        lead.contact or "-",
        shorten(lead.request, _REQUEST_WIDTH),
    )


def _warn_of_undelivered(found: Sequence[Lead]) -> None:
    if waiting := [lead for lead in found if lead.is_undelivered]:
        advice = "cli-site serve sends them to CLI_CHAT_NOTIFY_URL and CLI_CHAT_WEBHOOK_URL."
        cause = next(filter(None, (lead.delivery_error for lead in waiting)), advice)
        warn(f"Undelivered: {count(len(waiting), 'lead')}. {cause}")
