"""cli-eval accept: go through a run's changed replies."""

from collections.abc import Sequence
from contextlib import closing

import click

from cli_chat.app.accept import Review, latest_run
from cli_chat.cli.eval.broken import broken_lines, print_lines
from cli_chat.cli.output import say, show, show_json
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count
from cli_chat.core.workspace import Workspace
from cli_chat.evals.report.breakage import advice, described
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run

_ACTIONS = {"a": "accepted", "r": "rejected", "s": "skipped", "q": None}


def accept_command(run: Run | None, item: str | None, *, everything: bool, as_json: bool) -> None:
    workspace = Workspace.find()
    run = run or latest_run(workspace)
    with closing(Review(workspace, run)) as review:
        offered = review.open_changes(item)
        if item is None and not everything:
            decided = _review_each(review, offered)
        else:
            chosen = [each for each in offered if each.changed or item is not None]
            for result in chosen:
                _show(result)
            review.accept(chosen)
            decided = {result.id: "accepted" for result in chosen}
    ids: dict[str, list[str]] = {"accepted": [], "rejected": [], "skipped": []}
    for result in offered:
        ids[decided.get(result.id, "skipped")].append(result.id)
    if as_json:
        show_json({"run_id": run.run_id, **ids})
    elif offered:
        show(", ".join(f"{len(each):,} {action}" for action, each in ids.items()) + ".")
    if everything and ids["skipped"]:
        items = count(len(ids["skipped"]), "item")
        say(f"--all leaves {items} that the judge or a check failed. Run accept without it.")
    if not offered:
        say(f"The run {run.run_id} has no changed reply left to review.")
        for condition, command in advice(run):
            if command.startswith("cli-site"):
                say(f"{condition}: {command}")


def _review_each(review: Review, offered: Sequence[Result]) -> dict[str, str]:
    """Ask about each reply, and return what was decided, by the item's id."""
    decided = {}
    for number, result in enumerate(offered, start=1):
        _show(result)
        if (action := _ask(number, len(offered))) is None:
            break
        if action == "accepted":
            review.accept([result])
        elif action == "rejected":
            review.reject(result)
        decided[result.id] = action
    return decided


def _show(result: Result) -> None:
    print_lines(broken_lines(described(result), in_full=True), aside=True)


def _ask(number: int, total: int) -> str | None:
    """Return what the user chose to do with a reply, or None to stop."""
    while True:
        question = f"{number} of {total}: [a]ccept, [r]eject, [s]kip, [q]uit: "
        click.echo(question, nl=False, err=True)
        try:
            key = input().strip().lower()[:1]
        except EOFError:
            say()
            if number == 1:
                raise UsageError("Nobody answered. Add --all or --item TEXT.") from None
            return None
        if key in _ACTIONS:
            say()
            return _ACTIONS[key]
