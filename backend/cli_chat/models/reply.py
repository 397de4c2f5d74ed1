"""From a protocol's pieces to a checked reply: whole tool calls, a size limit, a proper end."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cli_chat.core import limits
from cli_chat.core.events import Notice, Text, Thought
from cli_chat.core.messages import ToolCall, Usage
from cli_chat.core.text import well_formed
from cli_chat.models.base import Delta
from cli_chat.models.dialect import CallPiece, Piece, Stop
from cli_chat.models.failures import RequestError
from cli_chat.models.thinking import ThinkSplitter

_CUTS = {
    Stop.TOKEN_LIMIT: ("the token limit", "Raise CLI_CHAT_MAX_TOKENS, or ask for less."),
    Stop.FILTERED: ("the provider's content filter", "Reword the message."),
}


def assemble(pieces: Iterable[Piece]) -> Iterator[Delta]:
    """Text and thought as they come; tool calls only once the reply is known to be whole."""
    splitter, calls = ThinkSplitter(), _Calls()
    usage = stop = None
    for piece in _within_limit(pieces):
        match piece:
            case Text(text):
                yield from splitter.feed(well_formed(text))
            case Thought(text):
                yield Thought(well_formed(text))
            case CallPiece():
                calls.add(piece)
            case Usage():
                usage = piece
            case Stop():
                stop = stop if stop in _CUTS else piece
    if stop is None:
        raise RequestError("stopped before the end of its reply", transient=True)
    yield from splitter.flush()
    if usage:
        yield usage
    if stop in _CUTS:
        cutter, remedy = _CUTS[stop]
        if calls.drafts or not splitter.answering:
            when = "in a tool call" if calls.drafts else "before it answered"
            raise RequestError(f"was cut off by {cutter} {when}", remedy)
        yield Notice(f"The reply was cut short by {cutter}. {remedy}")
    elif not (splitter.answering or calls.drafts):
        raise RequestError("sent an empty reply", "Try again, or choose another model.")
    yield from calls.whole()


def _within_limit(pieces: Iterable[Piece]) -> Iterator[Piece]:
    size = 0
    for piece in pieces:
        if isinstance(piece, Text | Thought):
            size += len(piece.text)
        elif isinstance(piece, CallPiece):
            size += len(piece.id) + len(piece.name) + len(piece.arguments) or 1
        if size > limits.REPLY_CHARACTERS:
            cause = f"sent more than {limits.REPLY_CHARACTERS:,} characters"
            raise RequestError(cause, "Set CLI_CHAT_MAX_TOKENS to bound its replies.")
        yield piece


@dataclass
class _Draft:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class _Calls:
    def __init__(self) -> None:
        self.drafts: list[_Draft] = []
        self._by_index: dict[int | None, _Draft] = {}

    def add(self, piece: CallPiece) -> None:
        draft = self._by_index.get(piece.index)
        if draft is None or _starts_another(piece, draft):
            if len(self.drafts) == limits.REPLY_TOOL_CALLS:
                raise RequestError(f"asked for more than {limits.REPLY_TOOL_CALLS} tool calls")
            draft = self._by_index[piece.index] = _Draft(piece.id)
            self.drafts.append(draft)
        draft.id = draft.id or piece.id
        draft.name = draft.name or piece.name
        draft.arguments.append(piece.arguments)

    def whole(self) -> Iterator[ToolCall]:
        """Each has an id of its own, by which its result is matched, even if the server's lack."""
        taken = {""}
        for draft in self.drafts:
            call_id = f"call_{os.urandom(8).hex()}" if draft.id in taken else draft.id
            taken.add(call_id)
            arguments = "".join(draft.arguments).strip() or "{}"
            yield ToolCall(*map(well_formed, (call_id, draft.name, arguments)))


def _starts_another(piece: CallPiece, draft: _Draft) -> bool:
    """Some servers give every call the same index, or none. Others keep repeating the name."""
    if not (piece.name and draft.name):
        return False
    return piece.id != draft.id if piece.id else piece.index is None
