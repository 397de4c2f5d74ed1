"""Read, export, import and delete many stored conversations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from cli_chat.app.feedback import erase_feedback
from cli_chat.app.leads import erase_leads
from cli_chat.chat.conversations import Outcome, gather, merge
from cli_chat.chat.message_logs import with_logs_as_turns
from cli_chat.chat.service import Service
from cli_chat.core.errors import FileError, UsageError
from cli_chat.core.events import Progress
from cli_chat.core.files import PRIVATE_FILE, replacing
from cli_chat.core.turn import Turn
from cli_chat.history.base import DamagedTurnError, History, Summary
from cli_chat.site.catalog import REMOTE_SITE

OnProgress = Callable[[Progress], None]


def read_conversations(
    history: History, summaries: Iterable[Summary], on_damaged: Callable[[str], None]
) -> Iterator[list[Turn]]:
    """A damaged conversation is reported, and does not stop the rest."""
    for summary in summaries:
        try:
            if turns := history.turns(summary.session_id):
                yield turns
        except DamagedTurnError as error:
            on_damaged(str(error))


def write_export(path: Path, texts: Iterable[str]) -> int:
    """An earlier file stays until the new one is whole. Returns how many texts there were."""
    if path.exists() and not path.is_file():
        raise UsageError(f"{path} is not a regular file. Leave out --output, and use > instead.")
    try:
        with replacing(path.resolve()) as temporary:
            temporary.touch(PRIVATE_FILE)
            with temporary.open("wb") as file:
                return len([file.write(text.encode()) for text in texts])
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def import_conversations(
    history: History,
    rows: Iterable[tuple[str, Any]],
    on_progress: OnProgress,
    site: str = REMOTE_SITE,
) -> dict[str, list[str]]:
    """Store an export's rows, each given after its place. Returns the ids by outcome.

    `site` is that of the conversations in a plain log of messages.
    """
    if not (conversations := gather(with_logs_as_turns(rows, site))):
        raise FileError("There is no turn to import. Make a file with cli-session export.")
    outcomes: dict[str, list[str]] = {outcome: [] for outcome in get_args(Outcome)}
    for done, turns in enumerate(conversations):
        on_progress(Progress(f"Importing into {history.name}", done, len(conversations)))
        outcome = merge(history, turns, lambda text: on_progress(Progress(text)))
        outcomes[outcome].append(turns[0].session_id)
    return outcomes


@dataclass(frozen=True, slots=True)
class Deletion:
    service: Service
    session_id: str
    seen: Summary | None
    """As it was when it was chosen. None if only its log or its bookmark is left."""


def delete_conversations(
    deletions: Sequence[Deletion], on_progress: OnProgress
) -> tuple[list[str], list[str]]:
    """Returns the ids deleted, and those kept because they were used after being chosen."""
    deleted, kept = [], []
    for done, each in enumerate(deletions):
        on_progress(Progress("Deleting", done, len(deletions)))
        history, files = each.service.history, each.service.files
        with history.lock(each.session_id, lambda text: on_progress(Progress(text))):
            if history.summary(each.session_id) not in (None, each.seen):
                kept.append(each.session_id)
                continue
            erase_leads(each.service, each.session_id)
            history.truncate(each.session_id, 0)
            if files:
                files.erase(history, each.session_id)
        deleted.append(each)
    for service in {each.service for each in deleted}:
        gone = [each for each in deleted if each.service is service]
        erase_feedback(service, {each.session_id for each in gone})
    return [each.session_id for each in deleted], kept
