"""Commands that move between conversations."""

import shutil
from collections.abc import Iterator, Sequence

from cli_chat.bot.base import BotSession
from cli_chat.cli.console.command import console_command
from cli_chat.cli.console.sitting import Sitting
from cli_chat.cli.output import aligned
from cli_chat.cli.wanted import expand_prefix, only_match
from cli_chat.core.clock import to_the_minute
from cli_chat.core.errors import BotError, CliChatError, UsageError, describe
from cli_chat.core.text import count, shorten

_LISTED = 15
_COMPLETED = 50
_NARROWEST = 12


@console_command
def new(sitting: Sitting) -> None:
    """Start afresh on the same site."""
    sitting.enter(sitting.chat.new())


@console_command
def sessions(sitting: Sitting) -> str:
    """List the latest conversations; * marks this one."""
    chat = sitting.chat
    latest = chat.history.summaries(limit=_LISTED + 1)
    listed, current = latest[:_LISTED], chat.history.summary(chat.id)
    if current and current not in listed:
        listed.append(current)
    rows = [] if current else [("*", chat.id, "", "0 turns", "")]
    rows += [
        (
            "*" if each.session_id == chat.id else "",
            each.session_id,
            to_the_minute(each.last_message_at),
            count(each.turn_count, "turn"),
            each.first_query,
        )
        for each in listed
    ]
    more = ["cli-session list has the older ones."] if len(latest) > _LISTED else []
    return "\n".join([*_fitted(rows), *more, *_kept_by_the_bot(sitting)])


def _kept_by_the_bot(sitting: Sitting) -> Iterator[str]:
    try:
        kept = sitting.chat.bot.sessions()
    except CliChatError as error:
        yield f"\n{describe(error)}"
        return
    if kept:
        current = sitting.chat.next_request().bot_session or sitting.started.bot_session
        yield "\nKept by the bot:"
        yield from _fitted([_row(each, each.id == current) for each in kept])


def _row(kept: BotSession, is_current: bool) -> tuple[str, ...]:
    return (
        "*" if is_current else "",
        kept.id,
        to_the_minute(kept.updated_at),
        kept.title,
    )


def _fitted(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table whose last column gives way to the terminal's width."""
    taken = max(map(len, aligned([(*row[:-1], "…") for row in rows])))
    room = max(shutil.get_terminal_size().columns - taken, _NARROWEST)
    return aligned([(*row[:-1], shorten(row[-1], room)) for row in rows])


def _ids(sitting: Sitting, typed: str) -> dict[str, str]:
    """The latest come first, each with its first message."""
    history = sitting.chat.history
    latest = {each.session_id: each.first_query for each in history.summaries(limit=_COMPLETED)}
    older = history.session_ids(typed, limit=_COMPLETED)
    return latest | {id: "" for id in older if id not in latest}


@console_command(complete=_ids)
def resume(sitting: Sitting, id: str) -> None:
    """Switch conversations; the start of an id will do."""
    chat = sitting.chat
    if chat.history.summary(ours := expand_prefix(chat.history, id)):
        sitting.enter(chat.resume(ours))
        recall(sitting)
        return
    try:
        theirs = only_match(id, sorted(each.id for each in chat.bot.sessions() or []))
    except BotError:  # a bot that cannot list its conversations may still take one up
        theirs = id
    if theirs is None:
        raise UsageError(f"No conversation starts with {shorten(id, 60)}. See /sessions.")
    sitting.enter(chat.new(bot_session=theirs))


def recall(sitting: Sitting) -> None:
    """Remind the user where the conversation had got to."""
    if last := sitting.latest():
        display = sitting.display
        display.gap()
        display.note(f"{count(last.number, 'turn')} so far. The last:")
        display.brief(f"Asked: {last.query}")
        display.brief(f"Answer: {last.response}" if last.status == "ok" else f"Turn {last.status}.")


@console_command
def fork(sitting: Sitting, n: str = "") -> None:
    """Go on in a copy, whole or of the first N turns."""
    original = sitting.chat
    sitting.require_latest()
    sitting.enter(original.fork(at=whole_number(n, "/fork") if n else None))
    sitting.display.note(f"This is a copy. For the original: /resume {original.id}")


def whole_number(text: str, command: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise UsageError(f"{command} takes a number, not {shorten(text, 40)!r}. Try {command} 1.")
    return int(text)
