"""cli-site answer: approve, list and remove answers."""

import click

from cli_chat.cli import completion, options
from cli_chat.cli.output import say, show, show_json, show_table
from cli_chat.core.errors import UsageError
from cli_chat.core.text import shorten
from cli_chat.core.workspace import Workspace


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
