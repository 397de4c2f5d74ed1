"""cli-site report."""

import shlex
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cli_chat.cli import options
from cli_chat.cli.output import say, show, show_json, show_table
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.cli.session.selection import parse_age
from cli_chat.cli.site.review import name_argument, open_chatbot, tests_option
from cli_chat.core.files import write_atomically
from cli_chat.core.text import shorten

if TYPE_CHECKING:
    from cli_chat.app.report import Report

_WIDTH = 70


@click.command()
@name_argument
@click.option(
    "--since",
    type=parse_age,
    default="7d",
    metavar="AGE",
    help="Where the period starts: 12h, 30d, 2w or a date. The default is 7d.",
)
@click.option("--until", type=parse_age, metavar="AGE", help="Where it ends. The default is now.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write it as one file with charts, fit to send to a client.",
)
@tests_option
@options.environment
@options.as_json
def report(
    name: str,
    since: datetime,
    until: datetime | None,
    html: Path | None,
    include_tests: bool,
    environment: str | None,
    as_json: bool,
) -> None:
    """Report how a period went, beside the one before, and what to fix first."""
    from cli_chat.app.report import make_report

    with open_chatbot(name, environment) as chatbot:
        making = make_report(chatbot, since, until, visitors_only=not include_tests)
        made = StatusRenderer().follow(making)
    if html:
        from cli_chat.app.report.html import to_html

        write_atomically(html, to_html(made).encode())
    if as_json:
        show_json(made.to_data())
    else:
        _show(made)
        if made.to_fix:
            command = f"cli-site review {shlex.quote(name)}{' --include-tests' * include_tests}"
            say(f"\nTo see why: {command} {made.to_fix[0].id}", dim=True)
        elif not (made.figures.turns or include_tests):
            say("Only visitors' conversations count. To add your own: --include-tests", dim=True)
    if html:
        say(f"Wrote {html}.")


def _show(made: "Report") -> None:
    from cli_chat.app.report import wording

    show(f"{made.title}, {wording.period_text(made.period)}\n{wording.headline(made)}\n")
    rows = [(each.label, each.now, each.before, each.change) for each in wording.measures(made)]
    show_table([("", "NOW", "BEFORE", "CHANGE"), *rows])
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("ASKED", "ANSWERED", "TOP TOPICS"): [
            (each.count, each.answered, shorten(each.question, _WIDTH)) for each in made.topics
        ],
        ("CITED", "PAGE"): [(each.count, each.page) for each in made.pages],
        ("ID", "FIX FIRST", "WHY"): [
            (each.id, shorten(each.question, 50), shorten(wording.reasons_text(each), _WIDTH))
            for each in made.to_fix
        ],
    }
    for heading, table in tables.items():
        if table:
            show()
            show_table([heading, *table])
