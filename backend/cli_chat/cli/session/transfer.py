"""cli-session export, import and push, and transcripts as text or Markdown."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from cli_chat.app.conversations import Filters, report_lost_details
from cli_chat.app.transfer import (
    Transcript,
    find_transcripts,
    import_conversations,
    transcript_of,
    write_export,
)
from cli_chat.cli import options
from cli_chat.cli.command import FAILED, report
from cli_chat.cli.output import StatusLine, json_line, show, show_json, write_errors
from cli_chat.cli.rendering import cited_sources
from cli_chat.cli.session.selection import (
    DamageReport,
    all_option,
    filter_options,
    id_argument,
    ids_argument,
    open_conversation,
    open_store,
)
from cli_chat.core.clock import to_the_minute
from cli_chat.core.decoding import read_json_rows, read_jsonl_from
from cli_chat.core.errors import FileError, UsageError
from cli_chat.core.text import count, printable
from cli_chat.core.turn import Turn
from cli_chat.history.summary import Rating, time_of
from cli_chat.site.catalog import REMOTE_SITE

_STANDARD_STREAM = Path("-")
_MARGIN = 9


@click.command()
@ids_argument
@all_option
@filter_options
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    metavar="FILE",
    help="Write a file that only you can read, and not standard output.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown", "md"], case_sensitive=False),
    help="The default is jsonl, or markdown for a FILE that ends in .md.",
)
@options.environment
@options.as_json
def export(
    session_ids: tuple[str, ...],
    everything: bool,
    output: Path,
    form: str | None,
    environment: str | None,
    as_json: bool,
    **given: Any,
) -> int | None:
    """Write conversations as JSON Lines, which import reads, or as Markdown."""
    filters = Filters(**given)
    markdown = form != "jsonl" if form else _is_markdown(output)
    if markdown and as_json and output == _STANDARD_STREAM:
        raise UsageError("Standard output cannot be both Markdown and JSON. Add --output FILE.")
    damage = DamageReport()
    if filters.replace_ids(session_ids, everything):
        with open_store(environment) as service:
            stored = find_transcripts(service, filters, damage.add, lone_leads=not markdown)
            _export(stored, output, markdown=markdown, as_json=as_json)
        return damage.exit_code
    conversations = {}
    for session_id in session_ids or [None]:
        with open_conversation(session_id, environment) as conversation:
            report_lost_details(turns := conversation.turns(), damage.add)
            history, leads = conversation.service.history, conversation.service.leads
            leads.try_to_sync()
            conversations[conversation.id] = transcript_of(history, turns, leads)
    _export(conversations.values(), output, markdown=markdown, as_json=as_json)
    return damage.exit_code


def _export(
    conversations: Iterable[Transcript], output: Path, *, markdown: bool, as_json: bool
) -> None:
    texts = (
        as_markdown(each.turns, each.ratings) if markdown else "".join(map(json_line, each.rows()))
        for each in conversations
    )
    if output == _STANDARD_STREAM:
        for text in texts:
            show(text, end="")
            if write_errors:
                break
        return
    written = write_export(output, texts)
    if as_json:
        show_json({"file": str(output), "conversations": written})
    else:
        show(f"Exported {count(written, 'conversation')} to {output}.")


@click.command("import")
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
)
@click.option("-s", "--site", metavar="NAME", default=REMOTE_SITE, help="The site of a plain log.")
@options.environment
@options.as_json
def import_files(
    files: tuple[Path, ...], site: str, environment: str | None, as_json: bool
) -> int | None:
    """Store an export, or a plain log of role and content messages. - is standard input."""
    with open_store(environment) as service, StatusLine() as status:
        rows = (row for path in files for row in _rows(path))
        outcomes = import_conversations(
            service,
            rows,
            lambda each: status.update(each.text, each.done, each.total),
            service.site(site).name,
        )
    for session_id in outcomes["conflicting"]:
        report(
            f"{session_id} differs from the stored conversation of that id, which is left as it "
            "is. To import it, delete the stored one; to keep both, fork that first."
        )
    if as_json:
        show_json(outcomes)
    else:
        totals = ", ".join(f"{len(ids):,} {outcome}" for outcome, ids in outcomes.items() if ids)
        show(f"{count(sum(map(len, outcomes.values())), 'conversation')}: {totals}.")
    return FAILED if outcomes["conflicting"] else None


def _is_markdown(path: Path) -> bool:
    return path.suffix.lower() in (".md", ".markdown")


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    if path == _STANDARD_STREAM:
        return read_jsonl_from(sys.stdin.buffer, "Standard input")
    if _is_markdown(path):
        raise FileError(f"{path} is Markdown, which is for reading. Export with --format jsonl.")
    return read_json_rows(path)


@click.command()
@id_argument
@click.option(
    "--turn", "number", type=click.IntRange(min=1), metavar="N", help="Send only this turn."
)
@options.environment
@options.as_json
@options.debug
def push(
    session_id: str | None, number: int | None, environment: str | None, as_json: bool, debug: bool
) -> None:
    """Send a conversation's turns to Langfuse, but for those that it has."""
    from cli_chat.app.save_turn import TurnExporter
    from cli_chat.cli.saving import SaveProgress

    with open_conversation(session_id, environment, debug=debug) as conversation:
        turns = [conversation.turn(number)] if number else conversation.turns()
        settings = conversation.service.settings.for_site(turns[0].site_name)
        with (
            SaveProgress() as progress,
            closing(TurnExporter(settings, progress.handle)) as exporter,
        ):
            sent = exporter.push(turns, conversation.turns() if number else turns)
    skipped = len(turns) - len(sent)
    if as_json:
        show_json({"session_id": conversation.id, "sent": sent, "already_sent": skipped})
        return
    for trace in sent:
        show(f"Turn {trace.turn}: {trace.url}")
    show(f"Sent {count(len(sent), 'turn')} of {conversation.id}; Langfuse had {skipped} already.")


def as_text(turns: Sequence[Turn], ratings: Mapping[int, Rating] = {}) -> str:
    """Return a transcript. Quoted text is indented, so that it cannot pass for a label."""
    lines = [f"{turns[0].session_id} on {turns[0].site_name}"]
    for turn in turns:
        lines += ["", _title(turn, ratings)]
        for label, text in _parts(turn):
            lines.append(f"{label}:".ljust(_MARGIN) + text.replace("\n", "\n" + " " * _MARGIN))
    return "\n".join(lines)


def as_markdown(turns: Sequence[Turn], ratings: Mapping[int, Rating]) -> str:
    """Return a transcript with quoted text fenced, so no viewer runs its HTML or loads images."""
    blocks = [
        f"# `{turns[0].session_id}`",
        f"{count(len(turns), 'turn')} on `{turns[0].site_name}`",
    ]
    for turn in turns:
        blocks.append(f"## {_title(turn, ratings)}")
        for label, text in _parts(turn):
            fence = "`" * max(len(run) + 1 for run in ["``", *re.findall("`+", text)])
            blocks += [f"**{label}**", f"{fence}text\n{text}\n{fence}"]
    return "\n\n".join([*blocks, ""])


def _title(turn: Turn, ratings: Mapping[int, Rating]) -> str:
    status = "" if turn.status == "ok" else f" ({turn.status})"
    rated = f", rated {ratings[turn.number]}" if turn.number in ratings else ""
    return f"Turn {turn.number}, {to_the_minute(time_of(turn))} UTC{status}{rated}"


def _parts(turn: Turn) -> Iterator[tuple[str, str]]:
    parts = {
        "Visitor": turn.query,
        "Bot": turn.response,
        "Sources": "\n".join(cited_sources(turn)),
        "Error": turn.error,
    }
    return ((label, printable(text)) for label, text in parts.items() if text)
