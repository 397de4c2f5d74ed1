"""cli-site gaps and answer: unanswered questions, and approved answers to them."""

import shlex
from datetime import datetime
from typing import TYPE_CHECKING

import click

from cli_chat.cli import completion, options
from cli_chat.cli.output import say, show, show_json, show_table
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.cli.session import selection
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count, shorten
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.app.gaps import Gap


_WORDINGS_SHOWN = 3


@click.command()
@click.argument("name", shell_complete=completion.sites)
@click.option("--question", metavar="TEXT", help="The question, as a visitor might put it.")
@click.option("--answer", "text", metavar="TEXT", help="Its answer. Replaces an earlier one.")
@click.option("--handoff", is_flag=True, help="End it in an offer to pass the question on.")
@click.option("--remove", is_flag=True, help="Remove the answer to --question.")
@options.as_json
def answer(
    name: str, question: str | None, text: str | None, handoff: bool, remove: bool, as_json: bool
) -> None:
    """Approve an answer that wins over the pages. With no option, list them."""
    from cli_chat.app.answers import approve_answer, remove_answer

    workspace = Workspace.find()
    if question is None and text is None and not remove:
        _list(workspace, name, as_json)
    elif question is None or remove == (text is not None):
        raise UsageError("Give --question, with either --answer or --remove.")
    elif text is None:
        path = remove_answer(workspace, name, question)
        if as_json:
            show_json({"file": str(path), "removed": True})
        else:
            show(f"Removed {workspace.display(path)}.")
    else:
        approved, path = approve_answer(workspace, name, question, text, handoff=handoff)
        if as_json:
            show_json({"file": str(path), "question": approved.question, "answer": approved.answer})
        else:
            show(f"Saved {workspace.display(path)}. Edit it at any time.")


def _list(workspace: Workspace, name: str, as_json: bool) -> None:
    from cli_chat.app.answers import list_answers

    answers = list_answers(workspace, name)
    if as_json:
        show_json(answers)
    elif answers:
        rows = [
            (each.name, shorten(each.question, 50), shorten(each.answer, 50)) for each in answers
        ]
        show_table([("NAME", "QUESTION", "ANSWER"), *rows])
    else:
        say("There is no approved answer yet. Add one with --question and --answer.")


@click.command()
@click.argument("name", shell_complete=completion.sites)
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME_OR_FILE",
    multiple=True,
    help="Also list the pages that no item of this dataset touches. Repeatable.",
)
@selection.since_option
@options.environment
@options.as_json
def gaps(
    name: str,
    datasets: tuple[str, ...],
    since: datetime | None,
    environment: str | None,
    as_json: bool,
) -> int | None:
    """Group the stored questions that went unanswered, most frequent first."""
    from cli_chat.app.gaps import find_gaps

    damage = selection.DamageReport()
    with selection.open_store(environment) as service:
        site = service.site(name)
        found, untouched = StatusRenderer().follow(
            find_gaps(service, site, datasets, since, damage.add)
        )
    if as_json:
        show_json({"site": site.name, "gaps": found, "untouched_pages": untouched})
    else:
        _show_gaps(site.name, found)
        if untouched is not None:
            show(
                f"\n{count(len(untouched), 'page')} that no test touches{':' if untouched else '.'}"
            )
            show_table([("", page) for page in untouched])
    return damage.exit_code


def _show_gaps(site: str, found: "list[Gap]") -> None:
    if not found:
        show(f"No stored question about {site} went unanswered.")
        return
    rows: list[tuple[object, ...]] = [("ASKED", "REDIRECTED", "LAST", "QUESTION")]
    for gap in found:
        first, *others = (shorten(each, 70) for each in gap.wordings[:_WORDINGS_SHOWN])
        rows.append((gap.count, gap.redirected or "", gap.last_asked_at[:10], first))
        rows += [("", "", "", f"or: {each}") for each in others]
    show_table(rows)
    show("\nTo approve an answer:")
    for gap in found:
        question = shlex.quote(" ".join(gap.question.split()))
        show(f"  cli-site answer {shlex.quote(site)} --question {question} --answer '...'")
    say(f"To see why: cli-session why {found[0].session_id} --turn {found[0].turn}", dim=True)
