"""cli-session replay."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from cli_chat.app.conversations import read_conversations, report_lost_details
from cli_chat.app.replay import ReplayOptions, replay_turns, watch_sites
from cli_chat.chat.service import Service
from cli_chat.cli import completion, options, reports
from cli_chat.cli.command import FELL_SHORT, report
from cli_chat.cli.output import say, show, show_json
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.cli.reports import write_reports
from cli_chat.cli.service import open_service
from cli_chat.cli.session import selection
from cli_chat.core.context import load_context
from cli_chat.core.errors import CliChatError, UsageError, describe
from cli_chat.core.text import count, shorten
from cli_chat.core.turn import Turn
from cli_chat.core.workspace import Workspace
from cli_chat.evals.runs.differences import Replayed, word_diff

VERSION = 1

_LAST = 10
_MARKS = {"same": ("{}", None), "removed": ("[-{}-]", "red"), "added": ("{{+{}+}}", "green")}
_INDENT = "    "


@click.command()
@selection.id_argument
@click.option(
    "-s",
    "--site",
    metavar="NAME",
    shell_complete=completion.sites,
    help="Replay this site's latest conversations.",
)
@click.option(
    "--last",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"How many of the latest conversations. With --site the default is {_LAST}.",
)
@options.model
@options.features
@options.bot
@click.option("--free", is_flag=True, help="Give each turn the new answers before it.")
@click.option("--watch", is_flag=True, help="Replay again whenever a file of the site is saved.")
@click.option("--run-tools", is_flag=True, help="Run tools, where their recorded results serve.")
@options.permissions
@options.context
@options.environment
@reports.html
@reports.markdown
@options.as_json
@options.debug
def replay(
    session_id: str | None,
    site: str | None,
    last: int | None,
    watch: bool,
    environment: str | None,
    html: Path | None,
    markdown: Path | None,
    as_json: bool,
    debug: bool,
    **given: Any,
) -> int | None:
    """Run a conversation again on today's site, and say what changed. Nothing is stored.

    Exits with 0 if nothing changed, and with 2 if something did.
    """
    damage = selection.DamageReport()
    with _open(session_id, site, last, environment, debug, damage) as (service, stored):
        conversations = [turns for turns in stored if any(turn.status == "ok" for turn in turns)]
        if not conversations:
            raise UsageError("There is no finished turn to replay. See cli-session list.")
        given["context"] = load_context(service.settings.workspace) | given["context"]

        def run() -> int | None:
            results = _replay_all(service, conversations, ReplayOptions(**given), quiet=as_json)
            changed = any(each.difference for each in results)
            if as_json:
                turns = [_as_data(each) for each in results]
                show_json({"version": VERSION, "changed": changed, "turns": turns})
            else:
                _show_summary(results, len(conversations))
            write_reports(results, html, markdown)
            if failed := [each.after for each in results if each.after.status != "ok"]:
                return report(
                    f"{count(len(failed), 'turn')} could not be replayed. {failed[0].error}"
                )
            return damage.exit_code or (FELL_SHORT if changed else None)

        if not watch:
            return run()
        for _ in watch_sites(service, {turns[0].site_name for turns in conversations}):
            try:
                run()
            except (CliChatError, OSError) as error:  # a file saved in the middle of an edit
                report(describe(error))
            say("Watching the site's files. Ctrl-C stops.\n", dim=True)
    return None


@contextmanager
def _open(
    session_id: str | None,
    site: str | None,
    last: int | None,
    environment: str | None,
    debug: bool,
    damage: selection.DamageReport,
) -> Iterator[tuple[Service, list[list[Turn]]]]:
    if not (site or last):
        with selection.open_conversation(session_id, environment, debug=debug) as conversation:
            report_lost_details(turns := conversation.turns(), damage.add)
            yield conversation.service, [turns]
        return
    if session_id:
        raise UsageError("Give either an id, or --site and --last.")
    with open_service(Workspace.find(), environment, debug=debug) as service:
        site_name = site and service.site(site).name
        summaries = service.history.summaries(site_name=site_name, limit=last or _LAST)
        yield service, list(read_conversations(service.history, summaries, damage.add))


def _replay_all(
    service: Service, conversations: Sequence[list[Turn]], options: ReplayOptions, *, quiet: bool
) -> list[Replayed]:
    """Replay the conversations. Of several, show only the turns that changed."""
    results, heading = [], None
    for turns in conversations:
        for result in replay_turns(service, turns, options, StatusRenderer().handle):
            results.append(result)
            if not quiet and (len(conversations) == 1 or result.difference):
                if heading != result.before.session_id:
                    show(heading := result.before.session_id)
                _show_turn(result)
    return results


def _show_summary(results: Sequence[Replayed], conversations: int) -> None:
    differences = [each.difference for each in results if each.difference]
    turns = count(len(results), "turn")
    if conversations > 1:
        turns += f" of {conversations:,} conversations"
    if not differences:
        show(f"Nothing changed in {turns}.")
        return
    stages = _tally(each.stage for each in differences)
    show(f"{len(differences):,} changed in {turns}. First stage that differs: {stages}.")
    if files := _tally(file for each in differences for file in each.files):
        show(f"Edited files: {files}.")


def _show_turn(result: Replayed) -> None:
    before, after, difference = result.before, result.after, result.difference
    title = f"  Turn {before.number}: {shorten(before.query, 60)}"
    if difference is None:
        show(f"{title} (same)")
        return
    show(title)
    show(f"{_INDENT}First difference: {difference.stage} ({difference.detail})", colour="yellow")
    if difference.files:
        show(f"{_INDENT}Edited: {', '.join(difference.files)}")
    if before.response == after.response:
        show(f"{_INDENT}The answer is the same.")
        return
    show(_INDENT, end="")
    for kind, text in word_diff(before.response, after.response):
        mark, colour = _MARKS[kind]
        show(mark.format(text).replace("\n", f"\n{_INDENT}"), end="", colour=colour)
    show()


def _as_data(result: Replayed) -> dict[str, object]:
    difference = asdict(result.difference) if result.difference else {}
    return {
        "session_id": result.before.session_id,
        "number": result.before.number,
        "changed": bool(difference),
        "stage": None,
        "detail": None,
        "files": [],
        **difference,
        "before": result.before,
        "after": result.after,
    }


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{name} ({times:,})" for name, times in Counter(names).most_common())
