"""cli-site review and gaps: the queue of what needs a person."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import click

from cli_chat.cli import completion, options
from cli_chat.cli.command import Command
from cli_chat.cli.output import can_ask, say, show, show_json, show_table
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.cli.session import selection
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count, shorten

if TYPE_CHECKING:
    from cli_chat.app.review.queue import Queue, Reason
    from cli_chat.chat.chat import Chatbot

_WORDINGS_SHOWN = 3
_GAP_FIELDS = ("id", "question", "count", "redirected", "wordings", "last_asked_at", "session_id")
_SECTIONS = {
    "The list": "--reason --since --include-tests --dismissed --limit --interactive",
    "With an ID": "--answer --question --not-for --handoff --yes --ask --dismiss --restore",
}

name_argument = click.argument("name", shell_complete=completion.sites)
tests_option = click.option(
    "--include-tests", is_flag=True, help="Also count the conversations that commands made."
)
_limit = click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="List only the first N. The default is 20, and all with --json.",
)


@contextmanager
def open_chatbot(
    name: str, environment: str | None, model: str | None = None
) -> "Iterator[Chatbot]":
    from cli_chat.chat.chat import Chatbot

    with selection.open_store(environment) as service:
        chatbot = Chatbot(name, model=model, service=service)
        yield chatbot.fixed_to(chatbot.site)


@click.command(cls=Command, sections=_SECTIONS)
@name_argument
@click.argument("id", required=False)
@click.option(
    "--reason",
    type=click.Choice(["unanswered", "down", "stopped", "failed", "stale"], case_sensitive=False),
    help="Only the items with this reason.",
)
@selection.since_option
@tests_option
@click.option("--dismissed", is_flag=True, help="List what was dismissed instead.")
@_limit
@click.option("-i", "--interactive", is_flag=True, help="Go through the items one by one.")
@click.option("--answer", metavar="TEXT", help="Approve this answer, after seeing what it changes.")
@click.option("--question", metavar="TEXT", help="Save it under this question.")
@click.option("--not-for", metavar="TEXT", multiple=True, help="A question that must not get it.")
@click.option("--handoff", is_flag=True, help="End it in an offer to pass the question on.")
@click.option("--yes", "-y", is_flag=True, help="Keep it without asking, whatever it changes.")
@click.option("--ask", is_flag=True, help="Ask the bot again. What it answers leaves the queue.")
@click.option("--dismiss", is_flag=True, help="Keep the item out of the queue for good.")
@click.option("--restore", is_flag=True, help="Bring a dismissed item back.")
@options.model
@options.environment
@options.as_json
def review(
    name: str,
    id: str | None,
    reason: "Reason | None",
    since: datetime | None,
    include_tests: bool,
    dismissed: bool,
    limit: int | None,
    interactive: bool,
    answer: str | None,
    question: str | None,
    not_for: tuple[str, ...],
    handoff: bool,
    yes: bool,
    ask: bool,
    dismiss: bool,
    restore: bool,
    model: str | None,
    environment: str | None,
    as_json: bool,
) -> None:
    """List what needs a person, most frequent first. With an ID, show, answer or dismiss it."""
    from cli_chat.app.review.questions import Scope
    from cli_chat.app.review.queue import PAGE_SIZE, find_item, review_queue
    from cli_chat.cli.site.review_item import ItemReview

    actions = sum([answer is not None, ask, dismiss, restore])
    if actions > 1 or (actions and id is None):
        raise UsageError("Give an item's ID, and one of --answer, --ask, --dismiss and --restore.")
    if answer is None and (question or not_for or handoff):
        raise UsageError("--question, --not-for and --handoff describe an answer. Add --answer.")
    if interactive and (as_json or actions or not can_ask()):
        raise UsageError("--interactive asks at a terminal what to do. Give it no other action.")
    scope, follow = Scope(since, not include_tests), StatusRenderer().follow
    with open_chatbot(name, environment, model) as chatbot:
        if id is None:
            limit = limit or (None if as_json else PAGE_SIZE)
            queue = follow(
                review_queue(chatbot, scope, reason=reason, dismissed=dismissed, limit=limit)
            )
            if as_json:
                show_json([each.row() for each in queue.items])
            elif not (interactive and queue.items):
                command = f"cli-site review {shlex.quote(name)}{' --include-tests' * include_tests}"
                _show_queue(queue, command, hints=not (reason or dismissed))
            else:
                all(ItemReview(chatbot, each, scope).converse() for each in queue.items)
            _say_reach(queue)
            return
        item = ItemReview(chatbot, follow(find_item(chatbot, id, scope)), scope, as_json)
        if answer is not None:
            item.answer(answer, question=question, not_for=not_for, handoff=handoff, yes=yes)
        elif actions:
            (item.ask if ask else item.dismiss if dismiss else item.restore)()
        else:
            (item.converse if interactive else item.show)()


def _show_queue(queue: "Queue", command: str, *, hints: bool) -> None:
    from cli_chat.app.review.queue import LABELS

    if not queue.items:
        show("Nothing needs a person." if hints else "There is no such item.")
        if hints and not command.endswith("--include-tests"):
            say("Only visitors' conversations count. To add your own: --include-tests", dim=True)
        return
    rows: list[tuple[object, ...]] = [("ID", "ASKED", "LAST", "WHY", "QUESTION")]
    for item in queue.items:
        why = ", ".join(LABELS[each] for each in item.reasons)
        others = f" (+{len(item.wordings) - 1})" if item.wordings[1:] else ""
        question = shorten(item.question, 60) + others
        rows.append((item.id, item.count, (item.last_asked_at or "")[:10], why, question))
    show_table(rows)
    _say_rest(queue)
    if hints and queue.reasons["stale"] > sum(bool(each.stale) for each in queue.items):
        say(f"Out of date: {count(queue.reasons['stale'], 'answer')}. See --reason stale.")
    say(f"To see why: {command} {queue.items[0].id}. To go through them: {command} -i", dim=True)


def _say_rest(queue: "Queue") -> None:
    if more := queue.total - len(queue.items):
        say(f"And {more:,} more. --limit {queue.total} lists them all.", dim=True)


def _say_reach(queue: "Queue") -> None:
    if day := queue.reaches_back_to:
        say(f"This reaches back to {day[:10]}. --since reads further.", dim=True)


@click.command()
@name_argument
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME_OR_FILE",
    multiple=True,
    help="Also list the pages that no item of this dataset touches. Repeatable.",
)
@selection.since_option
@click.option("--visitors", is_flag=True, help="Leave out the conversations that commands made.")
@_limit
@options.environment
@options.as_json
def gaps(
    name: str,
    datasets: tuple[str, ...],
    since: datetime | None,
    visitors: bool,
    limit: int | None,
    environment: str | None,
    as_json: bool,
) -> None:
    """Group the stored questions that went unanswered, most frequent first."""
    from cli_chat.app.gaps import find_gaps
    from cli_chat.app.review.questions import Scope
    from cli_chat.app.review.queue import PAGE_SIZE

    limit = limit or (None if as_json else PAGE_SIZE)
    with open_chatbot(name, environment) as chatbot:
        finding = find_gaps(chatbot, Scope(since, visitors), datasets, limit)
        queue, untouched = StatusRenderer().follow(finding)
        site = chatbot.site.name
    if as_json:
        rows = [{key: getattr(x, key) for key in (*_GAP_FIELDS, "turn")} for x in queue.items]
        show_json({"site": site, "gaps": rows, "untouched_pages": untouched})
    else:
        _show_gaps(site, queue)
        if untouched is not None:
            pages = count(len(untouched), "page")
            show(f"\n{pages} that no test touches{':' if untouched else '.'}")
            show_table([("", page) for page in untouched])
    _say_reach(queue)


def _show_gaps(site: str, queue: "Queue") -> None:
    if not queue.items:
        show(f"No stored question about {site} went unanswered.")
        return
    rows: list[tuple[object, ...]] = [("ASKED", "REDIRECTED", "LAST", "QUESTION")]
    for gap in queue.items:
        first, *others = (shorten(each, 70) for each in gap.wordings[:_WORDINGS_SHOWN])
        rows.append((gap.count, gap.redirected or "", (gap.last_asked_at or "")[:10], first))
        rows += [("", "", "", f"or: {each}") for each in others]
    show_table(rows)
    _say_rest(queue)
    show("\nTo approve an answer:")
    for gap in queue.items:
        question = shlex.quote(gap.question)
        show(f"  cli-site answer {shlex.quote(site)} --question {question} --answer '...'")
    first_gap = queue.items[0]
    say(f"To see why: cli-session why {first_gap.session_id} --turn {first_gap.turn}", dim=True)
