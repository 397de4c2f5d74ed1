"""Make turns from another program's plain log of role and content messages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

import orjson

from cli_chat.bot.base import UNREPORTED_MODEL
from cli_chat.core.clock import timestamp
from cli_chat.core.decoding import convert, normal_keys
from cli_chat.core.errors import FileError, UsageError
from cli_chat.core.files import digest
from cli_chat.core.names import check_session_id
from cli_chat.core.turn import Turn

BOT = "imported"

_VISITOR = ("user", "human", "visitor", "customer")
_BOT = ("assistant", "bot", "ai", "agent", "model")
_UNSEEN = ("system", "developer", "tool", "function")
_ID_KEYS = ("session_id", "conversation_id", "thread_id", "sessionid", "conversationid")


@dataclass(frozen=True, slots=True)
class _Message:
    is_visitors: bool
    text: str
    time: str


def with_logs_as_turns(rows: Iterable[tuple[str, Any]], site: str) -> Iterator[tuple[str, Any]]:
    """Pass our own rows on, and turn rows of messages or whole conversations into turns."""
    logs: defaultdict[tuple[str, str], list[_Message]] = defaultdict(list)
    for where, row in rows:
        match row:
            case {"role": _}:
                # Messages that name no conversation are one for each file.
                id = _id_of(row, _ID_KEYS, where)
                logs[id, "" if id else where.rpartition(", ")[0]] += _read_message(row, where)
            case {"messages": list(messages)} | [*messages]:
                id = _id_of(row, (*_ID_KEYS, "id"), where) if isinstance(row, dict) else ""
                read = [each for data in messages for each in _read_message(data, where)]
                logs[id, "" if id else where] += read
            case _:
                yield where, row
    for (id, where), messages in logs.items():
        # The same log gives the same id, so that importing it again changes nothing.
        session_id = _session_id(id) if id else f"log_{digest(orjson.dumps([site, messages]))}"
        for turn in _turns(messages, session_id, site):
            yield where or id, orjson.loads(turn.to_json())


def _id_of(row: object, keys: Iterable[str], where: str) -> str:
    values = normal_keys(row, where)
    return next((str(values[key]) for key in keys if values.get(key) is not None), "")


def _session_id(given: str) -> str:
    with suppress(UsageError):
        return check_session_id(given)
    return f"log_{digest(given)}"


def _read_message(data: object, where: str) -> list[_Message]:
    """Return the message, or nothing if the visitor never saw it, as with a system prompt."""
    message = normal_keys(data, where)
    role, content = str(message.get("role")).lower(), message.get("content")
    if role in _UNSEEN:
        return []
    if role not in (*_VISITOR, *_BOT):
        raise FileError(f"{where}: the role {role[:40]!r} is unknown. Write user or assistant.")
    if "content" not in message and not message.get("tool_calls"):
        raise FileError(f"{where}: a message has no content. Put its text under that key.")
    if isinstance(content, list):
        parts = convert(content, list[dict[str, Any]], where)
        content = "\n".join(str(part["text"]) for part in parts if "text" in part)
    text = convert(content or "", str, f"{where}: content").strip()
    time = _time(message.get("timestamp") or message.get("created_at"))
    return [_Message(role in _VISITOR, text, time)] if text else []


def _time(given: object) -> str:
    """Return a timestamp for ISO 8601 or Unix seconds, and "" for anything else."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(given, int | float):
            return timestamp(datetime.fromtimestamp(given, UTC))
        moment = datetime.fromisoformat(str(given))
        return timestamp(moment.replace(tzinfo=moment.tzinfo or UTC))
    return ""


def _turns(messages: list[_Message], session_id: str, site: str) -> list[Turn]:
    """Pair messages into turns, joining those in a row from one side and dropping a greeting."""
    turns: list[Turn] = []
    for is_visitors, group in groupby(messages, lambda message: message.is_visitors):
        run = list(group)
        text = "\n\n".join(message.text for message in run)
        if is_visitors:
            number = len(turns) + 1
            turn = Turn(
                id=digest(f"{session_id} {number}") + digest(text),
                session_id=session_id,
                site_name=site,
                number=number,
                created_at=run[0].time,
                query=text,
                status="cancelled",
                bot=BOT,
                model=UNREPORTED_MODEL,
            )
            turns.append(turn)
        elif turns:
            turns[-1] = replace(turns[-1], response=text, status="ok", answered=True)
    return turns
